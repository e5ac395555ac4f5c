/* MaxPool and AveragePool on a channels-last image: one pass for the last two axes, and one for each axis before. */
#include "backend/cpu/steps/image.h"

/* The items are the output's rows. */
typedef struct {
    FlatWindow window;
    const float *row_factors, *column_factors; /* NULL for MaxPool */
    Ranges rows;
} Pass;

typedef struct {
    const CpuKernels *kernels;
    const Tensor *x, *y;
    Pass passes[MAX_SPATIAL];
    int count;
} PoolPlan;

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

static int64_t pass_size(const PoolPlan *p, const Pass *pass) {
    return pass->rows.count * pass->window.across.output * last_dim(&p->y->shape);
}

static void add_pass(PlanCtx *c, PoolPlan *p, const Node *node, int64_t images, FlatWindow window) {
    if (p->count) c->scratch_bytes += float_bytes(pass_size(p, &p->passes[p->count - 1]));
    Pass *pass = &p->passes[p->count++];
    *pass = (Pass){window, .rows = {images * window.down.output}};
    if (node->op == &op_AveragePool) {
        const bool counts_padding = attr_int(node->attrs, "count_include_pad", 0);
        pass->row_factors = averaging_factors(c->arena, &window.down, counts_padding);
        pass->column_factors = averaging_factors(c->arena, &window.across, counts_padding);
    }
    const double taps = (double)window.down.kernel * (double)window.across.kernel;
    pass->rows = ranges_for(c->threads, pass->rows.count, (double)pass_size(p, pass) * taps / p->kernels->lanes);
}

static Status plan_pool(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    PoolPlan *p = NEW(c->arena, PoolPlan);
    *plan = p;
    *p = (PoolPlan){kernels_of(c->backend_state), plan_tensor(c, node->in[0]), plan_tensor(c, node->out[0])};
    Window window;
    TRY(image_window(c->diag, node, &p->x->shape, &window));
    const int leading = (int)max_i64(window.rank - 2, 0);
    add_pass(c, p, node, shape_span(&p->x->shape, 0, 1 + leading), flat_window(&window));
    for (int axis = leading - 1; axis >= 0; axis--) {
        const int64_t pixels = shape_span(&p->y->shape, axis + 2, window.rank + 1);
        add_pass(c, p, node, shape_span(&p->x->shape, 0, 1 + axis),
                 (FlatWindow){window.axes[axis], {1, 1, 1, pixels, pixels}});
    }
    return OK;
}

typedef struct {
    const PoolPlan *plan;
    const Pass *pass;
    float *from, *to;
} PassJob;

static void pool_rows(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const PassJob *job = context;
    const Pass *pass = job->pass;
    const int64_t channels = last_dim(&job->plan->y->shape), height = pass->window.down.output;
    WindowRow row = window_row(&pass->window, channels);
    row.column_factors = pass->column_factors;
    for (int64_t r = first; r < end; r++) {
        row.x = job->from + r / height * pass->window.down.input * row.width * channels;
        row.y.data = job->to + r * row.y.rows * channels;
        row.y_ahead = r + 1 < end ? row.y.rows * channels : 0;
        if (pass->row_factors) row.row_factor = pass->row_factors[r % height];
        aim_window_row(&row, &pass->window, r % height);
        job->plan->kernels->window(&row);
    }
}

static Status run_pool(const RunCtx *c, const void *plan) {
    const PoolPlan *p = plan;
    PassJob job = {p, .from = floats_of(p->x)};
    float *spare = c->scratch;
    for (int i = 0; i < p->count; i++, job.from = job.to) {
        job.pass = &p->passes[i];
        job.to = i == p->count - 1 ? floats_of(p->y) : spare;
        if (job.to == spare) spare += pass_size(p, job.pass);
        run_ranges(c, job.pass->rows, pool_rows, &job);
    }
    return OK;
}

const Kernel pool_step = {
    .name = "pool", .seeds = pool_seeds, .plan = plan_pool, .run = run_pool, .objects = padding_objection};
