/* Reductions, and the operators that work along one axis. */
#include "ops/reduce/reduce.h"

#include "formats/tflite/write/select.h"
#include "ops/norm/moments.h"

#include <math.h>

static Status reduced_axes(Choice *c, Ints *axes, bool *keeps_dims) {
    Reduction reduction;
    if (!reduction_of(c->node, &reduction)) return refuse(c, "`axes` must be a constant");
    int64_t *items = NEW_ARRAY(c->scratch, int64_t, MAX_RANK);
    *axes = (Ints){items};
    for (int i = 0; i < value_rank(c->in[0]); i++) {
        if (!(reduction.axes & BIT(i))) continue;
        if (shape_of(c->in[0])->dims[i] == 0) return refuse(c, "it cannot reduce an empty axis");
        items[axes->count++] = i;
    }
    *keeps_dims = reduction.keeps_dims;
    return OK;
}

static Status select_reduction(Choice *c) {
    Ints axes;
    bool keeps_dims;
    TRY(reduced_axes(c, &axes, &keeps_dims));
    if (!axes.count) return give(c, c->in[0]);
    return give_builtin(c, c->row->code, OPTIONS(Reducer_keep_dims, keeps_dims),
                        VALUES(c->in[0], build_i32s(c->b, axes)));
}

static Value *build_reduced(Choice *c, const OpDef *op, Value *x) {
    return build_outputs(c->b, op, c->node->attrs, VALUES(x, c->in[1]), 1)[0];
}

static Status select_sum_of(Choice *c) {
    Builder *b = c->b;
    const OpDef *op = c->node->op;
    Value *x = c->in[0];
    if (op == &op_ReduceL1) x = EMIT(b, Abs, x);
    if (op == &op_ReduceL2 || op == &op_ReduceSumSquare) x = EMIT(b, Mul, x, x);
    Value *sum = build_reduced(c, &op_ReduceSum, x);
    return give(c, op == &op_ReduceL2 ? EMIT(b, Sqrt, sum) : op == &op_ReduceLogSum ? EMIT(b, Log, sum) : sum);
}

static Status select_log_sum_exp(Choice *c) {
    Builder *b = c->b;
    Ints axes;
    bool keeps_dims;
    TRY(reduced_axes(c, &axes, &keeps_dims));
    Value *x = c->in[0];
    if (!axes.count) return give(c, x);
    /* Finite, so that infinities do not cancel. */
    Value *peak = EMIT(b, Clip, build_reduce(b, &op_ReduceMax, x, axes, true), number(b, x, -3e38), number(b, x, 3e38));
    Value *sum = build_reduce(b, &op_ReduceSum, EMIT(b, Exp, EMIT(b, Sub, x, peak)), axes, true);
    Value *y = EMIT(b, Add, EMIT(b, Log, sum), peak);
    return give(c, keeps_dims ? y : EMIT(b, Squeeze, y, build_ints(b, axes)));
}

static Status select_arg_max(Choice *c) {
    Builder *b = c->b;
    const int axis = chosen_axis(c, 0);
    const bool takes_last = attr_int(c->node->attrs, "select_last_index", 0);
    Value *x = c->in[0], *axes = build_ints(b, INTS(axis));
    if (takes_last) x = build_flipped(b, x, axis);
    const Shape shape = reduced_shape(shape_of(c->in[0]), (Reduction){BIT(axis)});
    Value *y = emit(b, c->row->code, OPTIONS(ArgMax_output_type, TensorType_INT64),
                    VALUES(x, build_i32(b, SCALAR_SHAPE, &(int64_t){axis})), DT_I64, &shape);
    if (takes_last) y = EMIT(b, Sub, EMIT(b, Sub, build_length(b, x, axis), build_int(b, 1)), y);
    return give(c, attr_int(c->node->attrs, "keepdims", 1) ? EMIT(b, Unsqueeze, y, axes) : y);
}

static Status select_softmax(Choice *c) {
    const int axis = chosen_axis(c, -1);
    Value *x = build_swapped(c->b, c->in[0], axis);
    const Ints options = c->row->code == BUILTIN_SOFTMAX ? OPTIONS(Softmax_beta, flat_float_bits(1)) : NO_OPTIONS;
    return give(c, build_swapped(c->b, emit(c->b, c->row->code, options, VALUES(x), DT_F32, shape_of(x)), axis));
}

static Status select_hardmax(Choice *c) {
    Builder *b = c->b;
    const int axis = chosen_axis(c, -1);
    Value *x = c->in[0];
    /* An empty axis has no largest element. */
    if (!dim_at_least(b->graph->module->dims, shape_of(x)->dims[axis], 1))
        x = EMIT(b, Pad, x, build_ints(b, INTS(0, 1)), number(b, x, -INFINITY), build_ints(b, INTS(axis)));
    Value *best = EMIT_WITH(b, ArgMax, ATTRS(int_attr("axis", axis)), x);
    return give(c, build_cast(b, EMIT(b, Equal, best, build_axis_positions(b, c->in[0], axis)), DT_F32));
}

static Status select_cumulative_sum(Choice *c) {
    const Attrs attrs = c->node->attrs;
    return give_builtin(c, BUILTIN_CUMSUM,
                        OPTIONS(Cumsum_exclusive, attr_int(attrs, "exclusive", 0) != 0, Cumsum_reverse,
                                attr_int(attrs, "reverse", 0) != 0),
                        VALUES(c->in[0], build_cast(c->b, EMIT(c->b, Squeeze, c->in[1]), DT_I32)));
}

/* Reverses the order of numbers, and is its own inverse. The lowest integer has no negative. */
static Value *build_opposite(Builder *b, Value *x) {
    return dtype_is_int(x->type.dtype) ? EMIT(b, Sub, number(b, x, -1), x) : EMIT(b, Neg, x);
}

static Status select_top_k(Choice *c) {
    Builder *b = c->b;
    const int axis = chosen_axis(c, -1);
    const bool is_largest = attr_int(c->node->attrs, "largest", 1);
    Value *x = build_swapped(b, is_largest ? c->in[0] : build_opposite(b, c->in[0]), axis);
    Node *top =
        emit_node(b, BUILTIN_TOPK_V2, NO_OPTIONS, VALUES(x, build_cast(b, EMIT(b, Squeeze, c->in[1]), DT_I32)), 2);
    Shape shape = *shape_of(x);
    shape.dims[shape.rank - 1] = shape_of(c->node->out[0])->dims[axis];
    top->out[0]->type = tensor_type(x->type.dtype, shape);
    top->out[1]->type = tensor_type(DT_I32, shape);
    if (c->node->out_count > 1) c->out[1] = build_cast(b, build_swapped(b, top->out[1], axis), DT_I64);
    Value *y = build_swapped(b, top->out[0], axis);
    return give(c, is_largest ? y : build_opposite(b, y));
}

static Status select_lp_norm(Choice *c) {
    Builder *b = c->b;
    Value *x = c->in[0];
    const OpDef *op = attr_int(c->node->attrs, "p", 2) == 1 ? &op_ReduceL1 : &op_ReduceL2;
    Value *norm = build_reduce(b, op, x, INTS(chosen_axis(c, -1)), true);
    return give(c, EMIT(b, Div, x, EMIT(b, Where, EMIT(b, Equal, norm, number(b, x, 0)), number(b, x, 1), norm)));
}

static Status select_instance_norm(Choice *c) {
    Builder *b = c->b;
    const int rank = value_rank(c->in[0]);
    const bool is_last = is_channels_last(c->node->attrs);
    if (rank < 3) return refuse(c, "the input has no spatial axes");
    if (c->lowered->is_circle && is_last && rank == 4)
        return give_builtin(c, BUILTIN_INSTANCE_NORM,
                            OPTIONS(InstanceNorm_epsilon, flat_float_bits(norm_epsilon(c->node->attrs))),
                            node_inputs(c->node));
    int64_t spatial[MAX_RANK], trailing[MAX_RANK];
    for (int i = 0; i < rank - 2; i++) {
        spatial[i] = i + (is_last ? 1 : 2);
        trailing[i] = i + 1;
    }
    Value *scale = c->in[1], *bias = c->in[2];
    if (!is_last) {
        scale = EMIT(b, Unsqueeze, scale, build_ints(b, (Ints){trailing, rank - 2}));
        bias = EMIT(b, Unsqueeze, bias, build_ints(b, (Ints){trailing, rank - 2}));
    }
    const MomentValues moments = build_moments(b, c->in[0], (Ints){spatial, rank - 2});
    Value *factor = EMIT(b, Div, scale, build_deviation(b, moments.variance, c->node->attrs));
    return give(c, EMIT(b, Add, EMIT(b, Mul, moments.centered, factor), bias));
}

static Status select_lrn(Choice *c) {
    const Attrs attrs = c->node->attrs;
    const int64_t size = attr_int(attrs, "size", 1);
    if (size % 2 == 0 || value_rank(c->in[0]) != 4) return refuse(c, "it needs four axes and an odd size");
    Value *x = build_transpose(c->b, c->in[0], INTS(0, 2, 3, 1));
    const Ints options = OPTIONS(LocalResponseNormalization_radius, size / 2, LocalResponseNormalization_bias,
                                 flat_float_bits(attr_float(attrs, "bias", 1)), LocalResponseNormalization_alpha,
                                 flat_float_bits(attr_float(attrs, "alpha", 1e-4f) / (float)size),
                                 LocalResponseNormalization_beta, flat_float_bits(attr_float(attrs, "beta", 0.75f)));
    Value *y = emit(c->b, BUILTIN_LOCAL_RESPONSE_NORMALIZATION, options, VALUES(x), DT_F32, shape_of(x));
    return give(c, build_transpose(c->b, y, INTS(0, 3, 1, 2)));
}

const Selection reduce_selections[] = {
    {&op_ReduceMax, select_reduction, ARITHMETIC, BUILTIN_REDUCE_MAX},
    {&op_ReduceMean, select_reduction, ARITHMETIC, BUILTIN_MEAN},
    {&op_ReduceMin, select_reduction, ARITHMETIC, BUILTIN_REDUCE_MIN},
    {&op_ReduceProd, select_reduction, ARITHMETIC, BUILTIN_REDUCE_PROD},
    {&op_ReduceSum, select_reduction, ARITHMETIC, BUILTIN_SUM},
    {&op_ReduceL1, select_sum_of, ARITHMETIC},
    {&op_ReduceL2, select_sum_of, F32},
    {&op_ReduceLogSum, select_sum_of, F32},
    {&op_ReduceSumSquare, select_sum_of, ARITHMETIC},
    {&op_ReduceLogSumExp, select_log_sum_exp, F32},
    {&op_ArgMax, select_arg_max, F32_I32, BUILTIN_ARG_MAX},
    {&op_ArgMin, select_arg_max, F32_I32, BUILTIN_ARG_MIN},
    {&op_Softmax, select_softmax, F32, BUILTIN_SOFTMAX},
    {&op_LogSoftmax, select_softmax, F32, BUILTIN_LOG_SOFTMAX},
    {&op_Hardmax, select_hardmax, F32},
    {&op_CumSum, select_cumulative_sum, ARITHMETIC},
    {&op_TopK, select_top_k, ARITHMETIC},
    {&op_LpNormalization, select_lp_norm, F32},
    {&op_InstanceNormalization, select_instance_norm, F32, .data = ALL_INPUTS},
    {&op_LRN, select_lrn, F32},
    {0},
};
