/* Operators that work along axes: reductions, softmax and norms. */
#include "formats/tflite/read/reader.h"

/* TFLite lets an axis repeat. */
static Status distinct_axes(const Operator *op, Value **axes) {
    if (!is_const(stored_in(op, 1))) return *axes = vector_in(op, 1), OK;
    Ints given;
    TRY(known_in(op, 1, &given));
    int64_t listed[MAX_RANK];
    int count = 0;
    for (uint32_t i = 0, seen = 0; i < (uint32_t)given.count && rank_in(op, 0); i++) {
        int axis;
        TRY(checked_axis(op->diag, given.items[i], rank_in(op, 0), &axis));
        if (!(seen & BIT(axis))) listed[count++] = axis;
        seen |= BIT(axis);
    }
    *axes = count ? build_ints(op->b, (Ints){listed, count}) : NULL;
    return OK;
}

static Status reduce(Operator *op) {
    Value *x = real_in(op, 0), *axes;
    TRY(distinct_axes(op, &axes));
    if (!axes) return give(op, x);
    if (x->type.dtype == DT_BOOL) x = build_cast(op->b, x, DT_I32);
    const Attr attrs[] = {int_attr("keepdims", option(op, Reducer_keep_dims) != 0),
                          int_attr("noop_with_empty_axes", 1)};
    return give(op, build_outputs(op->b, op->core, (Attrs){attrs, is_const(axes) ? 1 : 2}, VALUES(x, axes), 1)[0]);
}

static Status arg_extreme(Operator *op) {
    int64_t axis;
    TRY(known_scalar_in(op, 1, &axis));
    Value *x = op->in[0]->dtype == DT_BOOL ? build_cast(op->b, stored_in(op, 0), DT_I32) : real_in(op, 0);
    return give(
        op, build_outputs(op->b, op->core, ATTRS(int_attr("axis", axis), int_attr("keepdims", 0)), VALUES(x), 1)[0]);
}

static Status cumulative_sum(Operator *op) {
    const Attrs attrs = ATTRS(int_attr("exclusive", option(op, Cumsum_exclusive) != 0),
                              int_attr("reverse", option(op, Cumsum_reverse) != 0));
    return give(op, EMIT_WITH(op->b, CumSum, attrs, real_in(op, 0), build_as_scalar(op->b, indices_in(op, 1))));
}

static Status top_k(Operator *op) {
    return give_all(op, build_outputs(op->b, &op_TopK, NO_ATTRS, VALUES(real_in(op, 0), vector_in(op, 1)), 2));
}

static Status softmax(Operator *op) {
    const double beta = op->code == BUILTIN_SOFTMAX ? flat_float(op->options, Softmax_beta) : 1;
    return give(op, build_outputs(op->b, op->core, NO_ATTRS, VALUES(build_scaled(op->b, real_in(op, 0), beta)), 1)[0]);
}

static Status l2_normalization(Operator *op) {
    Builder *b = op->b;
    Value *x = real_in(op, 0), *norm = EMIT(b, ReduceL2, x, build_ints(b, INTS(-1)));
    Value *y = EMIT(b, Div, x, EMIT(b, Max, norm, build_scalar(b, x->type.dtype, 1e-6)));
    return give_activated(op, L2Norm_fused_activation_function, y);
}

/* ONNX's alpha is divided by the size of the window. */
static Status local_response_normalization(Operator *op) {
    TRY(check_rank_in(op, 0, 4));
    const int64_t size = 2 * option(op, LocalResponseNormalization_radius) + 1;
    const Attrs attrs =
        ATTRS(int_attr("size", size),
              float_attr("alpha", flat_float(op->options, LocalResponseNormalization_alpha) * (double)size),
              float_attr("beta", flat_float(op->options, LocalResponseNormalization_beta)),
              float_attr("bias", flat_float(op->options, LocalResponseNormalization_bias)));
    Value *y = EMIT_WITH(op->b, LRN, attrs, build_channels_first(op->b, real_in(op, 0), 4));
    return give(op, build_channels_last(op->b, y, 4));
}

/* One number may serve all the channels. */
static Value *per_channel(const Operator *op, int i, Value *channels) {
    Value *flat = EMIT(op->b, Reshape, weights_in(op, i, (Ints){0}), build_ints(op->b, INTS(-1)));
    return EMIT(op->b, Expand, flat, channels);
}

/* Images have their channels last, but a tensor of rank 3 is [batch, channels, length]. */
static Status instance_norm(Operator *op) {
    Builder *b = op->b;
    const bool is_image = rank_in(op, 0) != 3;
    if (is_image) TRY(check_rank_in(op, 0, 4));
    Value *x = is_image ? build_channels_first(b, real_in(op, 0), 4) : real_in(op, 0);
    Value *channels = build_sizes(b, x, 1, 2);
    const Attr epsilon = float_attr("epsilon", flat_float(op->options, InstanceNorm_epsilon));
    Value *y = EMIT_WITH(b, InstanceNormalization, ATTRS(epsilon), x, per_channel(op, 1, channels),
                         per_channel(op, 2, channels));
    return give_activated(op, InstanceNorm_fused_activation_function, is_image ? build_channels_last(b, y, 4) : y);
}

static Status rms_norm(Operator *op) {
    const Attr epsilon = float_attr("epsilon", flat_float(op->options, RmsNorm_epsilon));
    if (slot_in(op, 2)) return unsupported(op->diag, "a bias");
    Value *x = real_in(op, 0), *width = build_sizes(op->b, x, -1, MAX_RANK);
    return give(op, EMIT_WITH(op->b, RMSNormalization, ATTRS(epsilon), x, per_channel(op, 1, width)));
}

/* x cos + turned(x) sin, with an entry of the tables for each element, not for each pair. */
static Status rope(Operator *op) {
    Builder *b = op->b;
    const int64_t mode = option(op, RoPE_mode);
    if (mode != RoPEMode_GPT_NEOX && mode != RoPEMode_GPT_J) return unsupported(op->diag, "mode %" PRId64, mode);
    int64_t width;
    TRY(size_in(op, 0, -1, &width));
    if (width % 2) return fail(op->diag, "%" PRId64 " elements cannot turn in pairs", width);
    const bool is_interleaved = mode == RoPEMode_GPT_J;
    const int axis = is_interleaved ? -1 : -2;
    Value *x = real_in(op, 0), *pairs = build_ints(b, is_interleaved ? INTS(width / 2, 2) : INTS(2, width / 2));
    Value **halves = build_outputs(b, &op_Split, ATTRS(int_attr("axis", axis), int_attr("num_outputs", 2)),
                                   VALUES(build_with_sizes(b, x, VALUES(build_sizes(b, x, 0, -1), pairs))), 2);
    Value *turned = build_concat(b, VALUES(EMIT(b, Neg, halves[1]), halves[0]), axis);
    turned = build_with_sizes(b, turned, VALUES(EMIT(b, Shape, x)));
    return give(op, EMIT(b, Add, EMIT(b, Mul, x, real_in(op, 2)), EMIT(b, Mul, turned, real_in(op, 1))));
}

const Translator tflite_reductions[] = {
    {BUILTIN_MEAN, reduce, 2, &op_ReduceMean},
    {BUILTIN_SUM, reduce, 2, &op_ReduceSum},
    {BUILTIN_REDUCE_PROD, reduce, 2, &op_ReduceProd},
    {BUILTIN_REDUCE_MAX, reduce, 2, &op_ReduceMax},
    {BUILTIN_REDUCE_MIN, reduce, 2, &op_ReduceMin},
    {BUILTIN_REDUCE_ANY, reduce, 2, &op_ReduceSum},
    {BUILTIN_REDUCE_ALL, reduce, 2, &op_ReduceMin},
    {BUILTIN_ARG_MAX, arg_extreme, 2, &op_ArgMax},
    {BUILTIN_ARG_MIN, arg_extreme, 2, &op_ArgMin},
    {BUILTIN_CUMSUM, cumulative_sum, 2},
    {BUILTIN_TOPK_V2, top_k, 2, .outputs = 2},
    {BUILTIN_SOFTMAX, softmax, 1, &op_Softmax},
    {BUILTIN_LOG_SOFTMAX, softmax, 1, &op_LogSoftmax},
    {BUILTIN_L2_NORMALIZATION, l2_normalization, 1},
    {BUILTIN_LOCAL_RESPONSE_NORMALIZATION, local_response_normalization, 1},
    {BUILTIN_INSTANCE_NORM, instance_norm, 3},
    {BUILTIN_RMS_NORM, rms_norm, 2},
    {BUILTIN_ROPE, rope, 3},
    {0},
};
