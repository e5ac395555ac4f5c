/* From a module as it was read to a program that runs. */
#pragma once

#include "convert/census.h"
#include "rewrite/rewrite.h"
#include "runtime/program.h"

typedef struct {
    const char *backend; /* "cpu", "onednn", or "reference", which also applies no rule; NULL means "cpu" */
    int threads;         /* 0 means as many as this process may use */
    const char *const *skip;
    int skip_count;
    bool applies_no_rule; /* run the graph as it stands, whatever the back end */
    bool is_fast;         /* the precision "fast" */
    bool is_bf16;
    int64_t *fired;    /* may be NULL; as in RewriteOptions */
    Census *rewritten; /* may be NULL; takes the census of what is compiled */
} PrepareOptions;

Status check_backend_name(Diag *diag, const char *name);
Status prepare_program(Diag *diag, Module *module, const PrepareOptions *options, Program **program);
/* Its first step. The target in the options is replaced. */
Status rewrite_for_running(Diag *diag, Module *module, RewriteOptions options);
