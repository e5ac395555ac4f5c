/* Rewrites a module into a smaller and faster equivalent that a target takes. */
#pragma once

#include "ir/builder.h"

typedef struct Target Target;
struct Target {
    /* Whether the target takes an operator whole. Others are decomposed, and no pattern is raised to them. */
    bool (*takes)(const Target *target, const OpDef *op);
    bool runs;          /* the result is executed, not written */
    bool channels_last; /* it wants images that way */
    /* The version of ONNX's operators that is written, or 0. A form that is newer than it costs further nodes. */
    int64_t opset;
};

static inline bool target_takes(const Target *target, const OpDef *op) { return target->takes(target, op); }
static inline bool target_has_opset(const Target *target, int64_t opset) {
    return !target->opset || target->opset >= opset;
}

typedef struct Rule Rule;

typedef struct {
    const Target *target;
    bool legalize_only; /* decompose, and apply no rule */
    const char *const *skip;
    int skip_count;
    int64_t *fired; /* may be NULL; counts for each rule, in the order of rule_at() */
    /* May be NULL. Hears of each rule that matched: `declined` is the failed guard's reason, or NULL if it fired. */
    void (*trace)(void *context, const Rule *rule, const Node *root, const char *declined);
    void *trace_context;
    bool keeps_kernel_rules; /* under legalize_only, still apply the rules that serve the tuned kernels */
    int64_t *firings_left;   /* may be NULL; counts down, and at 0 no further rule fires */
} RewriteOptions;

/* Applies the rules to a fixed point, in bodies too. Fails on an unknown name in `skip`. */
Status rewrite_module(Diag *diag, Module *module, const RewriteOptions *options);
/* Fails with one error that lists every operator that the target does not take. */
Status check_legal(Diag *diag, const Module *module, const Target *target);

int rule_count(void);
const Rule *rule_at(int index);
Status find_rule(Diag *diag, const char *name, int *index);
