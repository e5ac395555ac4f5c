/* From a module as it was read to a program that runs. */
#pragma once

#include "runtime/program.h"

typedef struct {
    const char *backend; /* "cpu" or "reference", which also applies no rule; NULL means "cpu" */
    int threads;         /* 0 means as many as this process may use */
    const char *const *skip;
    int skip_count;
} PrepareOptions;

Status prepare_program(Diag *diag, Module *module, const PrepareOptions *options, Program **program);
