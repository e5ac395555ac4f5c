#include "backend/cpu/steps/step.h"

#include "ops/shape/operands.h"
#include "ops/shape/transpose.h"

/* In cycles. Handing work to another core costs about a fifth of the first; a task of the second size is small enough
 * for a late worker's share to be taken over. */
enum { LEAST_SHARED = 16000, TASK_CYCLES = 100000, MOST_TASKS_PER_THREAD = 4 };

Elements elements_of(DType dtype) {
    switch (dtype) {
    case DT_F32: return ELEMENTS_F32;
    case DT_F16: return ELEMENTS_F16;
    case DT_BF16: return ELEMENTS_BF16;
    case DT_I32: return ELEMENTS_I32;
    case DT_I8: return ELEMENTS_I8;
    default: return ELEMENTS_U8;
    }
}

int axis_among(const Node *node, int rank, int64_t fallback) {
    const int64_t axis = attr_int(node->attrs, "axis", fallback);
    return (int)(axis < 0 ? axis + rank : axis);
}

InferCtx plan_context(const PlanCtx *c, const Node *node) {
    const Tensor **in = NEW_ARRAY(c->arena, const Tensor *, node->in_count);
    for (int i = 0; i < node->in_count; i++)
        in[i] = plan_tensor(c, node->in[i]);
    return eval_context(
        &(EvalCtx){node->op, node->attrs, node->in_count, node->out_count, in, .scratch = c->arena, .diag = c->diag});
}

Ranges ranges_for(int threads, int64_t count, double cycles) {
    const double shares = cycles * 2 / LEAST_SHARED, rounds = cycles / TASK_CYCLES / threads;
    if (threads == 1 || shares < 2) return (Ranges){count, 1};
    if (shares < threads) return (Ranges){count, min_i64(count, (int64_t)shares)};
    const int64_t each = rounds < MOST_TASKS_PER_THREAD ? max_i64((int64_t)rounds, 1) : MOST_TASKS_PER_THREAD;
    return (Ranges){count, min_i64(count, each * threads)};
}

typedef struct {
    const RunCtx *c;
    Ranges ranges;
    RangeTask task;
    const void *job;
} RangeJob;

static void run_range(const void *context, int64_t index, int worker) {
    const RangeJob *job = context;
    const Ranges r = job->ranges;
    job->task(job->job, r.count * index / r.tasks, r.count * (index + 1) / r.tasks, worker_scratch(job->c, worker));
}

void run_ranges(const RunCtx *c, Ranges ranges, RangeTask task, const void *job) {
    if (ranges.tasks > 1 && c->pool)
        pool_run(c->pool, ranges.tasks, run_range, &(RangeJob){c, ranges, task, job});
    else if (ranges.count)
        task(job, 0, ranges.count, worker_scratch(c, 0));
}

static void perm_of(const Node *transpose, int64_t *perm) {
    Diag unused;
    transpose_perm(&unused, transpose->attrs, value_rank(transpose->in[0]), perm);
}

bool is_own_transpose(const Node *node, const Value *value) {
    return producer_if(value, &op_Transpose) == node && has_one_use(value) && is_f32(node->in[0]);
}

bool keeps_last_axis(const Node *transpose) {
    int64_t perm[MAX_RANK];
    perm_of(transpose, perm);
    const int last = value_rank(transpose->in[0]) - 1;
    return last >= 0 && perm[last] == last;
}

View input_view(const PlanCtx *c, const Region *region, const Value *value) {
    const Tensor *tensor = plan_tensor(c, value);
    if (!region_has(region, value->producer)) return (View){tensor, tensor->shape, dense_strides(&tensor->shape)};
    int64_t perm[MAX_RANK];
    perm_of(value->producer, perm);
    const Tensor *source = plan_tensor(c, value->producer->in[0]);
    return (View){source, tensor->shape, permuted_strides(&source->shape, perm)};
}

View output_view(const PlanCtx *c, const Region *region, const Value *value) {
    const Tensor *tensor = plan_tensor(c, value);
    const Node *reader = only_reader(value);
    if (!region_has(region, reader)) return (View){tensor, tensor->shape, dense_strides(&tensor->shape)};
    int64_t perm[MAX_RANK];
    perm_of(reader, perm);
    View view = {plan_tensor(c, reader->out[0]), tensor->shape};
    const Strides dense = dense_strides(&view.tensor->shape);
    for (int i = 0; i < view.shape.rank; i++)
        view.strides.of[perm[i]] = dense.of[i];
    return view;
}

Strides view_strides(const View *view, int rank) {
    Strides strides = {0};
    for (int i = 0; i < view->shape.rank; i++)
        strides.of[i + rank - view->shape.rank] = view->shape.dims[i] == 1 ? 0 : view->strides.of[i];
    return strides;
}
