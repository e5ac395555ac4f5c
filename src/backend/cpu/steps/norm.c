/* LayerNormalization, RMSNormalization and InstanceNormalization. */
#include "backend/cpu/steps/step.h"
#include "ops/norm/moments.h"

#include <math.h>

enum { COLUMN_BLOCK = 64 };

/* It normalizes along the view's axis. The items are rows, or blocks of columns for a channels-last image. */
typedef struct {
    const CpuKernels *kernels;
    const Tensor *x, *scale, *bias, *y;
    AxisView view;
    int64_t channels; /* if each row has a scale and a bias of its own, how many rows until they repeat; else 0 */
    float epsilon;
    bool is_centred, is_by_columns;
    Ranges ranges;
} NormPlan;

static bool spans_row(const Value *operand, const Shape *x, int axis) {
    if (!operand) return true;
    if (!is_f32(operand)) return false;
    const Shape *shape = &operand->type.shape;
    bool is_row = shape->rank >= x->rank - axis, is_single = true;
    for (int i = 1; i <= shape->rank; i++) {
        is_row &= dim_equal(shape->dims[shape->rank - i], x->rank - i >= axis ? x->dims[x->rank - i] : 1);
        is_single &= shape->dims[shape->rank - i] == 1;
    }
    return is_row || is_single;
}

static bool norm_seeds(const Node *node) {
    if (node->op == &op_InstanceNormalization) return is_f32(node->in[0]);
    if ((node->op != &op_LayerNormalization && node->op != &op_RMSNormalization) || node->out_count > 1 ||
        !is_f32(node->in[0]))
        return false;
    const Shape *x = &node->in[0]->type.shape;
    const int axis = axis_among(node, x->rank, -1);
    return spans_row(node->in[1], x, axis) && spans_row(node_input(node, 2), x, axis);
}

static Status plan_norm(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    NormPlan *p = NEW(c->arena, NormPlan);
    *plan = p;
    *p = (NormPlan){kernels_of(c->backend_state),
                    plan_tensor(c, node->in[0]),
                    plan_tensor(c, node->in[1]),
                    plan_tensor(c, node_input(node, 2)),
                    plan_tensor(c, node->out[0]),
                    .epsilon = norm_epsilon(node->attrs),
                    .is_centred = node->op != &op_RMSNormalization,
                    .is_by_columns = is_channels_last(node->attrs)};
    const Shape *x = &p->x->shape;
    const bool is_by_instance = node->op == &op_InstanceNormalization;
    const int first = p->is_by_columns ? 1
                      : is_by_instance ? 2
                                       : axis_among(node, x->rank, -1),
              end = x->rank - p->is_by_columns;
    p->view = (AxisView){shape_span(x, 0, first), shape_span(x, first, end), shape_span(x, end, x->rank)};
    p->channels = is_by_instance ? p->scale->count : 0;
    p->ranges = ranges_for(c->threads, p->view.outer * ceil_div(p->view.inner, COLUMN_BLOCK), (double)p->x->count / 3);
    c->overwritable[0] = p->x;
    return OK;
}

static RowOperand row_operand(const NormPlan *p, const Tensor *tensor, int64_t row) {
    if (!tensor) return (RowOperand){NULL};
    return p->channels ? (RowOperand){floats_of(tensor) + row % p->channels, 1, true}
                       : (RowOperand){tensor->data, 0, tensor->count == 1};
}

static void normalize_rows(const void *job, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const NormPlan *p = job;
    const int64_t length = p->view.length;
    for (int64_t row = first, rows; row < end; row += rows) {
        rows = p->channels ? min_i64(end - row, p->channels - row % p->channels) : end - row;
        p->kernels->norm_rows(&(NormRows){{floats_of(p->y) + row * length, rows, length, length},
                                          floats_of(p->x) + row * length,
                                          row_operand(p, p->scale, row),
                                          row_operand(p, p->bias, row),
                                          p->epsilon,
                                          p->is_centred});
    }
}

static void normalize_columns(const void *job, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const NormPlan *p = job;
    const CpuKernels *kernels = p->kernels;
    const int64_t length = p->view.length, channels = p->view.inner, blocks = ceil_div(channels, COLUMN_BLOCK);
    for (int64_t item = first; item < end; item++) {
        const int64_t column = item % blocks * COLUMN_BLOCK, offset = item / blocks * length * channels + column;
        const Block x = {floats_of(p->x) + offset, length, min_i64(COLUMN_BLOCK, channels - column), channels};
        Block y = x;
        y.data = floats_of(p->y) + offset;
        float found[COLUMN_BLOCK];
        kernels->fold_columns(FOLD_SUM, &x, 1 / (float)length, found);
        kernels->pointwise((PointFunction){POINT_SUB}, &y, (RowOperand[]){{x.data, channels}, {found}});
        kernels->fold_columns(FOLD_SUM_OF_SQUARES, &y, 1 / (float)length, found);
        for (int64_t i = 0; i < y.columns; i++)
            found[i] = floats_of(p->scale)[column + i] / sqrtf(found[i] + p->epsilon);
        kernels->pointwise((PointFunction){POINT_MULTIPLY_ADD}, &y,
                           (RowOperand[]){{y.data, channels}, {found}, {floats_of(p->bias) + column}});
    }
}

static Status run_norm(const RunCtx *c, const void *plan) {
    const NormPlan *p = plan;
    run_ranges(c, p->ranges, p->is_by_columns ? normalize_columns : normalize_rows, p);
    return OK;
}

const Kernel norm_step = {.name = "norm", .seeds = norm_seeds, .plan = plan_norm, .run = run_norm};
