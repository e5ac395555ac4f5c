/* A stage made ready for one set of input shapes. Making one runs the type rules and the kernels' own planning, and
 * assigns offsets; nothing is packed. A plan belongs to one session, so its tensors may point at that run's memory. */
#pragma once

#include "runtime/offsets.h"
#include "runtime/routine.h"

enum { NO_SLOT = -1 };

typedef struct {
    const Step *step;
    const Kernel *kernel;
    const Tensor *output; /* the first */
    const void *plan;
    const char *name;
    double flops;
    int scratch_slot;
} Call;

/* A tensor that has to be pointed at its memory before the calls run. */
typedef struct {
    const Value *value;
    Tensor *tensor;
    int slot;             /* for HOME_STAGE */
    const Tensor *source; /* a view's input, or the graph output that the caller gives memory for */
} Binding;

typedef VEC(Binding) Bindings;

/* What a revision has to know of a step. */
typedef struct {
    int call;                  /* -1 if it has none */
    int first_slot;            /* of those that its outputs open */
    const Tensor *overwritten; /* the input whose memory its first output takes over; may be NULL */
} StepPlan;

typedef struct {
    Arena *arena;
    Arena *revision_arena; /* holds the kernels' plans of the revised steps */
    Tensor *inputs;        /* as the stage lists them */
    Tensor *keys;          /* the same, with the data that the plan was made for, if it depends on it */
    Bindings in_block;     /* what lies in the stage's memory, views of it included */
    Bindings per_run;      /* what lies elsewhere: owners before their views */
    Bindings exports;      /* what later stages or the caller read */
    VEC(Call) calls;
    StepPlan *steps; /* these two count from the stage's first step */
    bool *is_revised;
    Offsets offsets;
    size_t worker_stride; /* the workers' scratch follows the stage's memory */
    const char *base;     /* where `in_block` point at present */
} Plan;

static inline size_t slot_offset(const Plan *plan, int slot) {
    return slot == NO_SLOT ? 0 : plan->offsets.slots.items[slot].offset;
}

typedef struct {
    const Program *program;
    const Routine *routine;
    Tensor **tensors; /* working tables, by value id */
    int *slots;
    Arena *scratch;
    Diag *diag;
} Planner;

/* `current` holds the tensors of the stage's inputs, by value id. The plan's arena must be empty. */
Status plan_stage(const Planner *planner, const Stage *stage, const Tensor *const *current, Plan *plan);
/* Whether a plan that was made for one of its keys holds for this tensor. */
static inline bool key_matches(const Tensor *key, const Tensor *given) {
    return key->data ? tensor_same_bytes(key, given) : shape_equal(&key->shape, &given->shape);
}
bool plan_matches(const Plan *plan, const Stage *stage, const Tensor *const *current);
/* Whether the plan's inputs have only grown, as those of a decoder do from step to step. */
bool plan_is_outgrown(const Plan *plan, const Stage *stage, const Tensor *const *current);
/* Fits an outgrown plan to the current inputs by planning only the steps whose operands change. It must be the last
 * plan that was made for the stage. If this fails, the plan is spoilt. */
bool plan_revise(const Planner *planner, const Stage *stage, const Tensor *const *current, Plan *plan);

/* For making and revising plans. Describes the outputs of the node in `out`, which becomes their place. */
Status plan_node(const Planner *planner, const Node *node, Tensor *out);
/* Has the step's kernel plan it. A call without an output has nothing to do; that of a planned step has been run. */
Status plan_call(const Planner *planner, Plan *plan, const Step *step, Arena *arena, PlanCtx *c, Call *call);

/* Runs a node's type rule on tensors, and describes its outputs. An input counts as known if it has data. Outputs that
 * only evaluation can size get what is known of them, with 0 for the other dimensions. */
Status describe_outputs(Diag *diag, Arena *scratch, const Node *node, const Tensor *const *in, Tensor *out);
