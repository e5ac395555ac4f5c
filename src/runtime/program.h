/* A compiled model. It is immutable, apart from its caches, and may be run from many threads at once. */
#pragma once

#include "backend/backend.h"

#include <stdatomic.h>

typedef struct Program Program;

/* Takes over a legal module. The program lives in the module's arena. The graph stays, with its types and defaults,
 * but the module's weights are gone when this returns, and so are the files that they were borrowed from. */
Status program_compile(Diag *diag, Module *module, const Backend *backend, int threads, Program **program);

typedef struct {
    const char *backend, *kernel;
    const Node *const *nodes; /* what the step computes, the principal one first */
    int node_count;
    int64_t calls;
    double seconds, flops; /* summed over the calls */
    Tensor output;         /* describes the first output of the latest call; the data is gone */
} StepProfile;

/* Steps in the order of their first call, those of bodies included. Zero but for the arena is the empty profile;
 * further runs add to it. The time of a control-flow step leaves out that of its bodies' steps. */
typedef struct {
    Arena *arena;
    VEC(StepProfile) steps;
    Map step_indices;
} Profile;

typedef struct {
    /* One for each input of the graph, of its dtype, rank and constant dimensions, and aligned to its element size.
     * NULL stands for the input's default value. */
    const Tensor *const *inputs;
    Tensor *outputs; /* one for each output of the graph, filled in */
    /* Gives memory for an output once its shape is known, by setting tensor->data, aligned to the element size.
     * If this is NULL, and always for strings and sequences, the output goes in the arena. */
    Status (*allocate)(Diag *diag, void *context, int output, Tensor *tensor);
    void *context;
    Arena *arena;
    const atomic_bool *cancel; /* may be NULL; checked between steps */
    Profile *profile;          /* may be NULL */
    int64_t most_elements;     /* unless it is 0, a step with a larger result fails instead of running */
} RunRequest;

/* Catches running out of memory by itself. */
Status program_run(Diag *diag, Program *program, const RunRequest *request);
