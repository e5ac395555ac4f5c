#include "backend/cpu/steps/step.h"

#include "ops/shape/operands.h"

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

bool is_own_transpose(const Node *node, const Value *value) {
    return producer_if(value, &op_Transpose) == node && has_one_use(value) && is_f32(node->in[0]);
}

int axis_among(const Node *node, int rank, int64_t fallback) {
    const int64_t axis = attr_int(node->attrs, "axis", fallback);
    return (int)(axis < 0 ? axis + rank : axis);
}

InferCtx plan_context(const PlanCtx *c, const Node *node) {
    EvalCtx eval = plan_evaluation(c, node);
    eval.scratch = c->arena;
    eval.diag = c->diag;
    return eval_context(&eval);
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
    const Span share = share_of(job->ranges.count, index, job->ranges.tasks);
    job->task(job->job, share.first, share.end, worker_scratch(job->c, worker));
}

void run_ranges(const RunCtx *c, Ranges ranges, RangeTask task, const void *job) {
    if (ranges.tasks > 1 && c->pool)
        pool_run(c->pool, ranges.tasks, run_range, &(RangeJob){c, ranges, task, job});
    else if (ranges.count)
        task(job, 0, ranges.count, worker_scratch(c, 0));
}
