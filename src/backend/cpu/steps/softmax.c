#include "backend/cpu/steps/step.h"

enum { COLUMN_BLOCK = 64, SHORT_ROW = 16 };

/* The items are rows, or blocks of columns if the axis is not the last. */
typedef struct {
    const CpuKernels *kernels;
    const Tensor *x, *y;
    AxisView view;
    bool is_log;
    Ranges ranges;
} SoftmaxPlan;

static bool softmax_seeds(const Node *node) {
    return (node->op == &op_Softmax || node->op == &op_LogSoftmax) && is_f32(node->in[0]);
}

static Status plan_softmax(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    const Tensor *x = plan_tensor(c, node->in[0]);
    const AxisView view = axis_view(&x->shape, axis_among(node, x->shape.rank, -1));
    const Ranges ranges = ranges_for(c->threads, view.outer * ceil_div(view.inner, COLUMN_BLOCK), (double)x->count);
    const SoftmaxPlan p = {kernels_of(c->backend_state), x,     plan_tensor(c, node->out[0]), view,
                           node->op == &op_LogSoftmax,   ranges};
    *plan = arena_copy(c->arena, &p, sizeof p);
    c->overwritable[0] = x;
    return OK;
}

/* Rows that would leave most lanes idle are turned into columns. */
static void softmax_short_rows(const SoftmaxPlan *p, const float *x, float *y, int64_t rows) {
    const int64_t length = p->view.length;
    _Alignas(DATA_ALIGNMENT) float turned[SHORT_ROW * COLUMN_BLOCK];
    for (int64_t row = 0; row < rows; row += COLUMN_BLOCK) {
        const Block columns = {turned, length, min_i64(COLUMN_BLOCK, rows - row), COLUMN_BLOCK};
        p->kernels->transpose(&columns, x + row * length, length);
        p->kernels->softmax_columns(&columns, turned, p->is_log);
        p->kernels->transpose(&(Block){y + row * length, columns.columns, length, length}, turned, COLUMN_BLOCK);
    }
}

static void softmax_items(const void *job, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const SoftmaxPlan *p = job;
    const int64_t length = p->view.length, inner = p->view.inner, blocks = ceil_div(inner, COLUMN_BLOCK);
    const float *x = floats_of(p->x);
    float *y = floats_of(p->y);
    if (inner == 1 && length <= SHORT_ROW && end - first >= SHORT_ROW) {
        softmax_short_rows(p, x + first * length, y + first * length, end - first);
        return;
    }
    if (inner == 1) {
        p->kernels->softmax_rows(&(SoftmaxRows){
            {y + first * length, end - first, length, length}, x + first * length, 1, .is_log = p->is_log});
        return;
    }
    for (int64_t item = first; item < end; item++) {
        const int64_t column = item % blocks * COLUMN_BLOCK, offset = item / blocks * length * inner + column;
        p->kernels->softmax_columns(&(Block){y + offset, length, min_i64(COLUMN_BLOCK, inner - column), inner},
                                    x + offset, p->is_log);
    }
}

static Status run_softmax(const RunCtx *c, const void *plan) {
    run_ranges(c, ((const SoftmaxPlan *)plan)->ranges, softmax_items, plan);
    return OK;
}

const Kernel softmax_step = {.name = "softmax", .seeds = softmax_seeds, .plan = plan_softmax, .run = run_softmax};
