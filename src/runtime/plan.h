/* A stage made ready for one set of input shapes. Making one runs the type rules and the kernels' own planning, and
 * assigns offsets; nothing is packed. A plan belongs to one session, so its tensors may point at that run's memory. */
#pragma once

#include "runtime/routine.h"

typedef struct {
    const Step *step;
    const Kernel *kernel;
    const Tensor *output; /* the first */
    const void *plan;
    const char *name;
    double flops;
    size_t scratch_offset;
} Call;

/* A tensor that has to be pointed at its memory before the calls run. */
typedef struct {
    const Value *value;
    Tensor *tensor;
    size_t offset;        /* for HOME_STAGE */
    const Tensor *source; /* a view's input, or the graph output that the caller gives memory for */
} Binding;

typedef VEC(Binding) Bindings;

typedef struct {
    Arena *arena;
    Tensor *inputs;   /* as the stage lists them */
    Tensor *keys;     /* the same, with the data that the plan was made for, if it depends on it */
    Bindings offsets; /* what lies in the stage's memory, views of it included */
    Bindings per_run; /* what lies elsewhere: owners before their views */
    Bindings exports; /* what later stages or the caller read */
    VEC(Call) calls;
    size_t bytes, worker_stride; /* the workers' scratch follows the stage's memory */
    const char *base;            /* where `offsets` point at present */
} Plan;

typedef struct {
    const Program *program;
    const Routine *routine;
    Tensor **tensors; /* working tables, by value id */
    size_t *offsets;
    Arena *scratch;
    Diag *diag;
} Planner;

/* `current` holds the tensors of the stage's inputs, by value id. The plan's arena must be empty. */
Status plan_stage(const Planner *planner, const Stage *stage, const Tensor *const *current, Plan *plan);
bool plan_matches(const Plan *plan, const Stage *stage, const Tensor *const *current);

/* Runs a node's type rule on tensors, and describes its outputs. An input counts as known if it has data. Outputs that
 * only evaluation can size get what is known of them, with 0 for the other dimensions. */
Status describe_outputs(Diag *diag, Arena *scratch, const Node *node, const Tensor *const *in, Tensor *out);
