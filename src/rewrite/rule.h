/* A rule matches, guards, builds and replaces. The driver owns the walk, types, names, origins and dead nodes. */
#pragma once

#include "base/map.h"
#include "ops/ops.h"
#include "rewrite/rewrite.h"

/* What rules have noted of the nodes before the root, in one sweep over one graph. */
typedef struct {
    Arena *arena;
    VEC(bool) is_passed; /* by a node's id: no rule wanted it */
    Map results;         /* by a hash of what they compute */
    Map constants;       /* by a hash of their elements */
    Map narrowed;        /* half-precision values that stand for an f32 result */
    Map fatal_zeros;     /* by a size: whether the graph fails when that is 0 */
} Notes;

typedef struct {
    Builder *b; /* inserts before the root, and folds constants; what it built is dropped unless the rule fires */
    DimPool *dims;
    const Target *target;
    const char *declined;
    Arena *scratch; /* until the rule returns */
    Notes *notes;
    bool is_late; /* the late rules have joined in */
} Rewriter;

typedef enum { NO_MATCH, DECLINED, REWRITTEN } Outcome;

enum { MAX_ROOTS = 12 };

struct Rule {
    const char *name, *summary;
    const OpDef *roots[MAX_ROOTS]; /* none: it is tried on every node */
    bool rounds;                   /* it changes float rounding; other rules are exact */
    /* It waits until the other rules have settled, because it would break up or hide their patterns. */
    bool is_late;
    bool serves_kernels; /* without it the tuned kernels would not take the node */
    /* The root has passed its type rule, but its types may be unranked or unknown. */
    Outcome (*apply)(Rewriter *rw, Node *root);
};

#define GUARD(rw, condition, reason)                                                                                   \
    do {                                                                                                               \
        if (!(condition)) return (rw)->declined = (reason), DECLINED;                                                  \
    } while (0)

/* Gives the uses of the node's outputs to the replacements, after checking that their types agree. A replacement is
 * NULL for an output without uses. Each replacement is defined before the node. */
Outcome rw_replace_all(Rewriter *rw, Node *node, Value *const *replacements);
/* The same, where only the first output has uses. */
Outcome rw_replace(Rewriter *rw, Node *node, Value *replacement);

#define RULE(name) extern const Rule rule_##name;
#include "rewrite/rules/rules.def"
#undef RULE
