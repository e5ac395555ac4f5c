/* What the CPU back end's steps share. A step selects nodes, packs their weights, cuts the work into tasks, and calls
 * the kernels. Sizes and strides count floats. */
#pragma once

#include "backend/backend.h"
#include "backend/cpu/kernels/integer.h"
#include "ir/walk.h"
#include "ops/ops.h"

extern const Kernel attention_step, byte_pool_step, coded_matmul_step, conv_step, copy_step, depthwise_step,
    dynamic_quantize_step, elementwise_step, gather_step, gather_elements_step, grid_sample_step,
    integer_depthwise_step, integer_product_step, lp_norm_step, matmul_step, norm_step, pool_step, recurrent_step,
    reduce_step, resize_step, roi_align_step, shuffle_step, softmax_step;

/* The back end's state. */
typedef struct {
    const CpuKernels *kernels;
    const IntegerKernels *integers;
    int64_t cache; /* the floats that one core's second-level cache holds */
    bool pairs;    /* the paired GEMM gains by its pairs */
    bool narrows;  /* products may run in int16 */
} Machine;

static inline const CpuKernels *kernels_of(const void *backend_state) {
    return ((const Machine *)backend_state)->kernels;
}
static inline size_t float_bytes(int64_t count) { return (size_t)count * sizeof(float); }
static inline float *floats_of(const Tensor *tensor) { return tensor ? tensor->data : NULL; }
static inline Dim last_dim(const Shape *shape) { return shape->rank > 0 ? shape->dims[shape->rank - 1] : 1; }

static inline bool is_f32(const Value *value) { return value->type.dtype == DT_F32 && is_ranked(&value->type); }
/* For a type that the kernels can widen. */
Elements elements_of(DType dtype);
/* A constant whose data is there to be packed. */
static inline bool is_weight(const Value *value) { return is_const(value) && !value->producer; }
/* The node that alone reads the value; NULL if there are several, or it is an output of the graph. */
static inline const Node *only_reader(const Value *value) {
    return has_one_use(value) && value->uses->user->op ? value->uses->user : NULL;
}
/* Whether the node is a Transpose that gives this value to one reader. */
bool is_own_transpose(const Node *node, const Value *value);
/* For a node that has passed its type rule, which checks the attribute. */
int axis_among(const Node *node, int rank, int64_t fallback);
/* For resolving a node's operands as its type rule does, on the plan's shapes. */
InferCtx plan_context(const PlanCtx *c, const Node *node);

typedef struct {
    int64_t first, end;
} Span;

/* One of `shares` nearly equal shares of [0, count). */
static inline Span share_of(int64_t count, int64_t index, int64_t shares) {
    return shares == 1 ? (Span){0, count} : (Span){count * index / shares, count * (index + 1) / shares};
}

/* Items [0, count), dealt into tasks of nearly equal size. */
typedef struct {
    int64_t count, tasks;
} Ranges;

/* Work that takes less than sharing it would stays in one task. */
Ranges ranges_for(int threads, int64_t count, double cycles);
/* `scratch` is the worker's own. */
typedef void (*RangeTask)(const void *job, int64_t first, int64_t end, void *scratch);
void run_ranges(const RunCtx *c, Ranges ranges, RangeTask task, const void *job);
