/* Gather, with its indices checked first and its slices then shared among the threads. */
#include "backend/cpu/steps/step.h"
#include "ops/index/slices.h"

/* The items are the indices, for each outer index. */
typedef struct {
    const Tensor *x, *indices, *y;
    AxisView view;
    Ranges ranges;
} GatherPlan;

typedef struct {
    const GatherPlan *plan;
    const int64_t *positions;
} GatherJob;

static bool gather_seeds(const Node *node) { return node->op == &op_Gather; }

static Status plan_gather(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    GatherPlan *p = NEW(c->arena, GatherPlan);
    *plan = p;
    *p = (GatherPlan){plan_tensor(c, node->in[0]), plan_tensor(c, node->in[1]), plan_tensor(c, node->out[0])};
    p->view = axis_view(&p->x->shape, axis_among(node, p->x->shape.rank, 0));
    const int64_t items = p->view.outer * p->indices->count;
    p->ranges = ranges_for(c->threads, items, (double)items + (double)tensor_bytes(p->y) / 16);
    c->scratch_bytes = (size_t)p->indices->count * sizeof(int64_t);
    return OK;
}

static void gather_items(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const GatherJob *job = context;
    const GatherPlan *p = job->plan;
    const int64_t count = p->indices->count, inner = p->view.inner;
    while (first < end) {
        const int64_t index = first % count, whole = index ? 0 : (end - first) / count;
        const Positions positions = {job->positions + index, min_i64(count - index, end - first)};
        const AxisView view = {max_i64(whole, 1), p->view.length, inner};
        gather_along(tensor_at(p->y, first * inner), tensor_at(p->x, first / count * view.length * inner), view,
                     positions, tensor_element_size(p->x));
        first += view.outer * positions.count;
    }
}

static Status run_gather(const RunCtx *c, const void *plan) {
    const GatherPlan *p = plan;
    int64_t *positions = c->scratch;
    load_ints(p->indices->dtype, p->indices->data, 1, p->indices->count, positions);
    for (int64_t i = 0; i < p->indices->count; i++)
        TRY(checked_index(c->diag, positions[i], p->view.length, &positions[i]));
    run_ranges(c, p->ranges, gather_items, &(GatherJob){p, positions});
    return OK;
}

const Kernel gather_step = {.name = "gather", .seeds = gather_seeds, .plan = plan_gather, .run = run_gather};
