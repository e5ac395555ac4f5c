/* GridSample on channels-last images: each point blends whole pixels. */
#include "backend/cpu/steps/step.h"
#include "ops/image/grid.h"

/* The items are the points, for each image. */
typedef struct {
    const CpuKernels *kernels;
    const Tensor *x, *grid, *y;
    Sampler sampler;
    Ranges ranges;
} GridPlan;

static bool grid_seeds(const Node *node) {
    return node->op == &op_GridSample && is_f32(node->in[0]) && is_channels_last(node->attrs);
}

static Status plan_grid(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    GridPlan *p = NEW(c->arena, GridPlan);
    *plan = p;
    *p = (GridPlan){kernels_of(c->backend_state), plan_tensor(c, node->in[0]), plan_tensor(c, node->in[1]),
                    plan_tensor(c, node->out[0])};
    const Shape *x = &p->x->shape;
    TRY(sampler_resolve(c->diag, node->attrs, (Ints){x->dims + 1, x->rank - 2}, p->grid->dtype, &p->sampler));
    const int64_t points = p->y->count / last_dim(x), vectors = ceil_div(last_dim(x), p->kernels->lanes);
    p->ranges = ranges_for(c->threads, points, (double)points * (double)(p->sampler.taps * (4 + vectors)));
    c->worker_bytes = (size_t)(p->sampler.longest_run * p->sampler.taps) * (sizeof(int64_t) + sizeof(double));
    return OK;
}

static void sample_points(const void *job, int64_t first, int64_t end, void *scratch) {
    const GridPlan *p = job;
    const Sampler *s = &p->sampler;
    const int64_t batch = p->x->shape.dims[0], channels = last_dim(&p->x->shape);
    const int64_t points = p->ranges.count / batch;
    int64_t *pixels = scratch;
    double *weights = (double *)(pixels + s->longest_run * s->taps);
    for (int64_t count; first < end; first += count) {
        count = min_i64(min_i64(end - first, points - first % points), s->longest_run);
        grid_taps(s, p->grid, first, count, pixels, weights);
        p->kernels->blend(&(Blend){{floats_of(p->y) + first * channels, count, channels, channels},
                                   floats_of(p->x) + first / points * (p->x->count / batch),
                                   channels,
                                   s->taps,
                                   pixels,
                                   weights,
                                   .row_step = 1,
                                   .tap_step = count});
    }
}

static Status run_grid(const RunCtx *c, const void *plan) {
    run_ranges(c, ((const GridPlan *)plan)->ranges, sample_points, plan);
    return OK;
}

const Kernel grid_sample_step = {.name = "grid sample", .seeds = grid_seeds, .plan = plan_grid, .run = run_grid};
