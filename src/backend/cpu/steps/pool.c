/* MaxPool and AveragePool on a channels-last image: one pass for the last two axes, and one for each axis before. */
#include "backend/cpu/steps/image.h"
#include "backend/cpu/steps/passes.h"

/* The items are the output's rows. */
typedef struct {
    FlatWindow window;
    int64_t channels;
    const float *row_factors, *column_factors; /* NULL for MaxPool */
} PoolPass;

static bool pool_seeds(const Node *node) {
    return (node->op == &op_MaxPool || node->op == &op_AveragePool) && node->out_count == 1 &&
           is_channels_last(node->attrs) && is_f32(node->in[0]);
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

static void pool_rows(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const PassJob *job = context;
    const PoolPass *pass = job->details;
    const int64_t channels = pass->channels, height = pass->window.down.output;
    WindowRow row = window_row(&pass->window, channels);
    row.column_factors = pass->column_factors;
    for (int64_t r = first; r < end; r++) {
        row.x = job->from + r / height * pass->window.down.input * row.width * channels;
        row.y.data = job->to + r * row.y.rows * channels;
        row.y_ahead = r + 1 < end ? row.y.rows * channels : 0;
        if (pass->row_factors) row.row_factor = pass->row_factors[r % height];
        aim_window_row(&row, &pass->window, r % height);
        job->kernels->window(&row);
    }
}

static void add_pass(PlanCtx *c, Passes *p, const Node *node, int64_t images, FlatWindow window) {
    PoolPass pass = {window, last_dim(&p->y->shape)};
    if (node->op == &op_AveragePool) {
        const bool counts_padding = attr_int(node->attrs, "count_include_pad", 0);
        pass.row_factors = averaging_factors(c->arena, &window.down, counts_padding);
        pass.column_factors = averaging_factors(c->arena, &window.across, counts_padding);
    }
    const int64_t rows = images * window.down.output, size = rows * window.across.output * pass.channels;
    const double taps = (double)window.down.kernel * (double)window.across.kernel;
    const Ranges ranges = ranges_for(c->threads, rows, (double)size * taps / p->kernels->lanes);
    append_pass(c, p, (Pass){arena_copy(c->arena, &pass, sizeof pass), ranges, size});
}

static Status plan_pool(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    Passes *p = NEW(c->arena, Passes);
    *plan = p;
    *p = start_passes(c, node, pool_rows);
    Window window;
    TRY(image_window(c->diag, node, &p->x->shape, &window));
    const int leading = (int)max_i64(window.rank - 2, 0);
    add_pass(c, p, node, shape_span(&p->x->shape, 0, 1 + leading), flat_window(&window));
    for (int axis = leading - 1; axis >= 0; axis--) {
        const int64_t pixels = shape_span(&p->y->shape, axis + 2, window.rank + 1);
        add_pass(c, p, node, shape_span(&p->x->shape, 0, 1 + axis),
                 (FlatWindow){window.axes[axis], pointwise_axis(pixels)});
    }
    return OK;
}

const Kernel pool_step = {
    .name = "pool", .seeds = pool_seeds, .plan = plan_pool, .run = run_passes, .objects = padding_objection};
