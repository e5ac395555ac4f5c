/* A back end is a list of kernels. Each claims regions of the graph, packs their weights once, plans them for each
 * input shape, and runs them. What no kernel claims runs on the reference back end. */
#pragma once

#include "base/map.h"
#include "base/pool.h"
#include "ir/graph.h"

typedef struct Kernel Kernel;
typedef struct Backend Backend;

enum { MAX_REGION_NODES = 32, MAX_OVERWRITABLE = 4 };

/* Nodes that run as one step. */
typedef struct {
    const Kernel *kernel; /* NULL if none claimed the node */
    const Node *seed;
    const Node **nodes; /* in the graph's order */
    int node_count;
    /* The boundary, without repeats; set once all regions are final. A region of one node gives all its outputs. */
    VEC(const Value *) inputs;
    VEC(const Value *) outputs;
    const Backend *backend; /* the kernel's */
    const char *objection;  /* the first that a kernel raised against a seed among these nodes; may be NULL */
    const bool *is_taken;   /* only while it grows: by node id, the nodes that it will not be offered */
} Region;

static inline bool region_has(const Region *region, const Node *node) {
    for (int i = 0; i < region->node_count; i++)
        if (region->nodes[i] == node) return true;
    return false;
}
/* The nodes, with the seed moved to the front. */
const Node **seed_first(Arena *arena, const Region *region);

/* The only time that a kernel may read a constant through its Value. The data may be unaligned. */
typedef struct CompileCtx CompileCtx;
struct CompileCtx {
    Arena *arena;   /* lives as long as the model */
    Arena *scratch; /* until the kernel's compile returns */
    Pool *pool;     /* may be NULL */
    int threads;
    const void *backend_state;
    VEC(const Value *) absorbed;
    Map packings;
};

/* Says that the step has taken what it needs from a constant, so that the model need not keep its data. */
void compile_absorb(CompileCtx *c, const Value *constant);
/* Absorbs the constant, and gives the place of its packed form `variant`, which holds NULL unless an earlier step has
 * packed the same data, of the same shape, that way. Valid until the next call. */
void **compile_packing(CompileCtx *c, const Value *constant, int64_t variant);

typedef struct {
    Arena *arena; /* lives as long as the plan */
    Tensor *const *tensors;
    int threads;
    const void *backend_state;
    Diag *diag;
    /* What the kernel says of its step. All come zeroed. */
    const char *name; /* for profiles, if more telling than the kernel's */
    double flops;
    size_t scratch_bytes, worker_bytes;
    /* Inputs whose memory the first output may take over, if nothing needs them later. */
    const Tensor *overwritable[MAX_OVERWRITABLE];
} PlanCtx;

/* The concrete shape of any value in or around the region, or NULL for NULL. The tensor stays valid with the plan, and
 * that of a boundary value has its data while the step runs. Shape inputs have theirs already. */
static inline Tensor *plan_tensor(const PlanCtx *c, const Value *value) { return value ? c->tensors[value->id] : NULL; }

/* The node's operands on the plan's tensors, without any of a run's arenas. */
EvalCtx plan_evaluation(const PlanCtx *c, const Node *node);

typedef struct {
    Pool *pool;
    void *scratch;        /* scratch_bytes of it */
    char *worker_scratch; /* worker_bytes for each worker */
    size_t worker_stride;
    Arena *eval_scratch, *heap; /* as in EvalCtx */
    uint64_t *random;
    Diag *diag;
} RunCtx;

static inline void *worker_scratch(const RunCtx *c, int worker) {
    return c->worker_scratch + (size_t)worker * c->worker_stride;
}

struct Kernel {
    const char *name;
    /* The selector. A region starts at a seed and grows by one neighbour at a time, so each region on the way must be
     * one that the kernel can run. It has no state but the region, so a refused neighbour can be offered again. */
    bool (*seeds)(const Node *node);
    bool (*takes_producer)(const Region *region, const Node *producer); /* these two may be NULL */
    bool (*takes_consumer)(const Region *region, const Node *consumer);

    const void *(*compile)(CompileCtx *c, const Region *region); /* may be NULL */
    /* The nodes have passed their type rules, and some output has elements. */
    Status (*plan)(PlanCtx *c, const Region *region, const void *compiled, const void **plan);
    Status (*run)(const RunCtx *c, const void *plan);
    /* May be NULL. Why the kernel turns down a node that it `seeds`, as a clause for users, or NULL if it takes it. */
    const char *(*objects)(const void *backend_state, const Node *seed);
};

struct Backend {
    const char *name;
    const Kernel *const *kernels; /* the first has the first pick */
    int kernel_count;
    const void *state;
    const Backend *rest; /* is offered what these kernels leave; may be NULL */
};
