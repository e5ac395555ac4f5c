/* MaxPool and AveragePool over one or two axes of a channels-last image. */
#include "backend/cpu/steps/image.h"

typedef struct {
    const CpuKernels *kernels;
    const Tensor *x, *y;
    FlatWindow window;
    const float *row_factors, *column_factors; /* NULL for MaxPool */
    Ranges rows;
} PoolPlan;

static bool pool_seeds(const Node *node) {
    return (node->op == &op_MaxPool || node->op == &op_AveragePool) && node->out_count == 1 &&
           is_channels_last(node->attrs) && is_f32(node->in[0]) && value_rank(node->in[0]) <= 4;
}

static const float *averaging_factors(Arena *arena, const WindowAxis *axis, bool counts_padding) {
    float *factors = arena_data(arena, float_bytes(axis->output));
    const int64_t start = counts_padding ? 0 : -axis->pad_before;
    const int64_t size = axis->input + (counts_padding ? axis->pad_before + axis->pad_after : 0);
    for (int64_t i = 0; i < axis->output; i++)
        factors[i] =
            1 / (float)max_i64(steps_inside(start + i * axis->stride, axis->dilation, axis->kernel, size).count, 1);
    return factors;
}

static Status plan_pool(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    PoolPlan *p = NEW(c->arena, PoolPlan);
    *plan = p;
    *p = (PoolPlan){kernels_of(c->backend_state), plan_tensor(c, node->in[0]), plan_tensor(c, node->out[0])};
    TRY(flat_window(c, node, &p->window));
    if (node->op == &op_AveragePool) {
        const bool counts_padding = attr_int(node->attrs, "count_include_pad", 0);
        p->row_factors = averaging_factors(c->arena, &p->window.down, counts_padding);
        p->column_factors = averaging_factors(c->arena, &p->window.across, counts_padding);
    }
    const double taps = (double)p->window.down.kernel * (double)p->window.across.kernel;
    p->rows = ranges_for(c->threads, p->y->shape.dims[0] * p->window.down.output,
                         (double)p->y->count * taps / p->kernels->lanes);
    return OK;
}

static void pool_rows(const void *job, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const PoolPlan *p = job;
    const int64_t channels = last_dim(&p->y->shape), height = p->window.down.output;
    WindowRow row = window_row(&p->window, channels);
    row.column_factors = p->column_factors;
    for (int64_t r = first; r < end; r++) {
        row.x = floats_of(p->x) + r / height * p->window.down.input * row.width * channels;
        row.y.data = floats_of(p->y) + r * row.y.rows * channels;
        if (p->row_factors) row.row_factor = p->row_factors[r % height];
        row.y_ahead = r + 1 < end ? row.y.rows * channels : 0;
        aim_window_row(&row, &p->window, r % height);
        p->kernels->window(&row);
    }
}

static Status run_pool(const RunCtx *c, const void *plan) {
    run_ranges(c, ((const PoolPlan *)plan)->rows, pool_rows, plan);
    return OK;
}

const Kernel pool_step = {.name = "pool", .seeds = pool_seeds, .plan = plan_pool, .run = run_pool};
