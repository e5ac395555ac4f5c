/* LpNormalization. A line whose sum is too large or too small for a float is done again in double. */
#include "ops/norm/lp_norm.h"

#include "backend/cpu/steps/step.h"

enum { MOST_LINES = 256, BLOCK_AREA = 4096 };

/* The items are blocks of adjacent lines, which are rows, or columns if the axis is not the last. */
typedef struct {
    const CpuKernels *kernels;
    const Tensor *x, *y;
    AxisView view;
    bool is_euclidean;
    int64_t lines; /* in a block */
    Ranges ranges;
} LpNormPlan;

static bool lp_norm_seeds(const Node *node) { return node->op == &op_LpNormalization && is_f32(node->in[0]); }

static Status plan_lp_norm(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    const Tensor *x = plan_tensor(c, node->in[0]);
    const AxisView view = axis_view(&x->shape, axis_among(node, x->shape.rank, -1));
    const int64_t lines = view.inner > 1 ? MOST_LINES : clamp_i64(BLOCK_AREA / view.length, 1, MOST_LINES);
    const int64_t blocks = view.inner > 1 ? view.outer * ceil_div(view.inner, lines) : ceil_div(view.outer, lines);
    const LpNormPlan p = {kernels_of(c->backend_state),
                          x,
                          plan_tensor(c, node->out[0]),
                          view,
                          attr_int(node->attrs, "p", 2) == 2,
                          lines,
                          ranges_for(c->threads, blocks, (double)x->count / 3)};
    *plan = arena_copy(c->arena, &p, sizeof p);
    c->worker_bytes = (size_t)view.length * sizeof(Number);
    return OK;
}

static void normalize_in_double(const LpNormPlan *p, int64_t offset, Number *line) {
    load_reals(DT_F32, floats_of(p->x) + offset, p->view.inner, p->view.length, &line->real);
    divide_by_norm(line, p->view.length, &p->is_euclidean);
    for (int64_t i = 0; i < p->view.length; i++)
        floats_of(p->y)[offset + i * p->view.inner] = (float)line[i].real;
}

static void normalize_block(const LpNormPlan *p, int64_t offset, int64_t lines, Number *spare) {
    const int64_t length = p->view.length;
    const bool is_by_rows = p->view.inner == 1;
    float *from = floats_of(p->x) + offset, sums[MOST_LINES], factors[MOST_LINES];
    const Block x = is_by_rows ? (Block){from, lines, length, length} : (Block){from, length, lines, p->view.inner};
    (is_by_rows ? p->kernels->fold_rows
                : p->kernels->fold_columns)(p->is_euclidean ? FOLD_SUM_OF_SQUARES : FOLD_SUM_OF_SIZES, &x, 1, sums);
    p->kernels->pointwise((PointFunction){p->is_euclidean ? POINT_INVERSE_ROOT : POINT_RECIPROCAL},
                          &(Block){factors, 1, lines}, &(RowOperand){sums});
    p->kernels->pointwise((PointFunction){POINT_MUL}, &(Block){floats_of(p->y) + offset, x.rows, x.columns, x.stride},
                          (RowOperand[]){{from, x.stride}, {factors, is_by_rows, is_by_rows}});
    for (int64_t i = 0; i < lines; i++)
        if (!(sums[i] > 1e-24f && sums[i] < 1e37f))
            normalize_in_double(p, offset + i * (is_by_rows ? length : 1), spare);
}

static void normalize_blocks(const void *job, int64_t first, int64_t end, void *scratch) {
    const LpNormPlan *p = job;
    const AxisView view = p->view;
    const int64_t across = ceil_div(view.inner, p->lines);
    for (int64_t item = first; item < end; item++) {
        const int64_t outer = view.inner > 1 ? item / across : item * p->lines, column = item % across * p->lines;
        const int64_t left = view.inner > 1 ? view.inner - column : view.outer - outer;
        normalize_block(p, outer * view.length * view.inner + column, min_i64(left, p->lines), scratch);
    }
}

static Status run_lp_norm(const RunCtx *c, const void *plan) {
    run_ranges(c, ((const LpNormPlan *)plan)->ranges, normalize_blocks, plan);
    return OK;
}

const Kernel lp_norm_step = {.name = "lp norm", .seeds = lp_norm_seeds, .plan = plan_lp_norm, .run = run_lp_norm};
