/* Convolutions, pools, norms, activations, and the heads of losses. */
#include "formats/mxnet/canon.h"

#include <float.h>

static Ints both_sides(Canon *c, Ints pads) {
    const Ints both = repeated_ints(c->arena, 0, 2 * pads.count);
    for (int i = 0; i < both.count; i++)
        ((int64_t *)both.items)[i] = pads.items[i % pads.count];
    return both;
}

static int spatial_rank(Canon *c) { return (int)clamp_i64(foreign_ints(c, "kernel").count, 1, 3); }

static Attrs conv_attrs(Canon *c, Ints pads) {
    const int spatial = spatial_rank(c);
    foreign_choice(c, "layout", "NCHW NCW NCDHW");
    const Attrs attrs =
        ATTRS(ints_attr("strides", mx_tuple(c, "stride", spatial, 1)),
              ints_attr("dilations", mx_tuple(c, "dilate", spatial, 1)), ints_attr("pads", both_sides(c, pads)));
    return attrs_with(c->arena, attrs, int_attr("group", foreign_int(c, "num_group", 1)));
}

static Value *conv(Canon *c) {
    const int spatial = spatial_rank(c);
    return EMIT_WITH(c->b, Conv, conv_attrs(c, mx_tuple(c, "pad", spatial, 0)),
                     foreign_with_rank(c, mx_x(c), spatial + 2), mx_y(c), foreign_optional_input(c, 2));
}

/* A target shape takes the place of the padding and the adjustment. */
static Value *deconv(Canon *c) {
    const int spatial = spatial_rank(c);
    Value *x = foreign_with_rank(c, mx_x(c), spatial + 2);
    Ints pads = mx_tuple(c, "pad", spatial, 0), extra = mx_tuple(c, "adj", spatial, 0);
    const Ints target = mx_tuple(c, "target_shape", spatial, 0);
    int64_t crops[3], odd[3];
    if (target.items[0] > 0) {
        const Value *whole =
            EMIT_WITH(c->b, ConvTranspose, conv_attrs(c, repeated_ints(c->arena, 0, spatial)), x, mx_y(c));
        for (int i = 0; i < spatial; i++) {
            const int64_t excess = foreign_size(c, whole, i + 2) - max_i64(target.items[i], 0);
            crops[i] = ceil_div(excess, 2), odd[i] = excess % 2;
        }
        pads.items = crops, extra.items = odd;
    }
    const Attrs attrs = attrs_with(c->arena, conv_attrs(c, pads), ints_attr("output_padding", extra));
    return EMIT_WITH(c->b, ConvTranspose, attrs, x, mx_y(c), foreign_optional_input(c, 2));
}

static Value *deformable_conv(Canon *c) {
    const Attr groups = int_attr("offset_group", foreign_int(c, "num_deformable_group", 1));
    const Attrs attrs = attrs_with(c->arena, conv_attrs(c, mx_tuple(c, "pad", 2, 0)), groups);
    return EMIT_WITH(c->b, DeformConv, attrs, mx_x(c), foreign_input(c, 3), mx_y(c), foreign_optional_input(c, 4),
                     foreign_input(c, 2));
}

static Value *fully_connected(Canon *c) {
    Builder *b = c->b;
    Value *x = mx_x(c), *bias = foreign_optional_input(c, 2);
    if (foreign_int(c, "flatten", 1) && value_rank(x) != 2) x = EMIT(b, Flatten, x);
    if (value_rank(x) == 2) return EMIT_WITH(b, Gemm, ATTRS(int_attr("transB", 1)), x, mx_y(c), bias);
    Value *product = EMIT(b, MatMul, x, build_transpose(b, mx_y(c), INTS(1, 0)));
    return bias ? EMIT(b, Add, product, bias) : product;
}

enum { MAX_POOL, AVERAGE_POOL, SUM_POOL, LP_POOL };

static Value *global_pool(Canon *c, Value *x, int type) {
    if (type <= AVERAGE_POOL) return type == MAX_POOL ? EMIT(c->b, GlobalMaxPool, x) : EMIT(c->b, GlobalAveragePool, x);
    const int rank = (int)max_i64(foreign_rank(c, x), 2);
    return build_reduce(c->b, type == SUM_POOL ? &op_ReduceSum : &op_ReduceL2, x,
                        (Ints){counted_ints(c->arena, rank).items + 2, rank - 2}, true);
}

static Value *window_pool(Canon *c, Value *x, int type) {
    static const OpDef *const ops[] = {&op_MaxPool, &op_AveragePool, &op_AveragePool, &op_LpPool};
    const int spatial = spatial_rank(c);
    const bool rounds_up = foreign_choice(c, "pooling_convention", "valid full");
    const Pooling p = {ops[type],
                       mx_tuple(c, "kernel", spatial, 1),
                       mx_tuple(c, "stride", spatial, 1),
                       both_sides(c, mx_tuple(c, "pad", spatial, 0)),
                       .rounds_up = rounds_up,
                       .counts_padding = foreign_int(c, "count_include_pad", 1) || type == SUM_POOL,
                       .power = 2};
    if (type == SUM_POOL && rounds_up)
        return foreign_refuse(c, "sums with pooling_convention 'full' are not supported");
    double taps = 1;
    for (int i = 0; i < spatial && type == SUM_POOL; i++)
        taps *= (double)p.kernel.items[i];
    return build_scaled(c->b, layer_pool(c, x, p), taps);
}

static Value *pool(Canon *c) {
    enum { FIRST_WITH_CHANNELS_LAST = 3 };
    const int type = foreign_choice(c, "pool_type", "max avg sum lp");
    if (type == LP_POOL) foreign_choice(c, "p_value", "2");
    const bool is_global = foreign_int(c, "global_pool", 0);
    const bool is_last = foreign_choice(c, "layout", "NCHW NCW NCDHW NHWC NWC NDHWC") >= FIRST_WITH_CHANNELS_LAST;
    Value *x = is_global ? mx_x(c) : foreign_with_rank(c, mx_x(c), spatial_rank(c) + 2);
    if (is_last) x = build_channels_first(c->b, x, foreign_rank(c, x));
    x = is_global ? global_pool(c, x, type) : window_pool(c, x, type);
    return is_last ? build_channels_last(c->b, x, foreign_rank(c, x)) : x;
}

static Value *batch_norm(Canon *c) {
    Value *x = mx_x(c), *shift = foreign_input(c, 2);
    const int axis = foreign_axis(c, x, foreign_int(c, "axis", 1));
    Value *const parameters[] = {layer_default(c, foreign_int(c, "fix_gamma", 1) ? NULL : mx_y(c), shift, 0, 1), shift,
                                 foreign_input(c, 3), foreign_input(c, 4)};
    Value *y = layer_batch_norm(c, x, parameters, axis, foreign_real(c, "eps", 1e-3));
    return c->entry->variant ? EMIT(c->b, Relu, y) : y;
}

static Value *instance_norm(Canon *c) {
    return build_outputs(c->b, &op_InstanceNormalization, ATTRS(float_attr("epsilon", foreign_real(c, "eps", 1e-3))),
                         mx_inputs(c), 1)[0];
}

static Value *layer_norm(Canon *c) {
    const int64_t axis = foreign_int(c, "axis", -1);
    Value *x = axis == -1 ? mx_x(c) : layer_swap_axes(c, mx_x(c), axis, -1);
    x = EMIT_WITH(c->b, LayerNormalization, ATTRS(float_attr("epsilon", foreign_real(c, "eps", 1e-5))), x, mx_y(c),
                  foreign_input(c, 2));
    return axis == -1 ? x : layer_swap_axes(c, x, axis, -1);
}

/* MXNet 1 has a scale and a shift for each group, and MXNet 2 for each channel. */
static Value *group_norm(Canon *c) {
    Value *x = mx_x(c);
    const int64_t repeats = foreign_size(c, x, 1) / max_i64(foreign_size(c, mx_y(c), 0), 1);
    const Attrs attrs = ATTRS(int_attr("num_groups", foreign_int(c, "num_groups", 1)),
                              float_attr("epsilon", foreign_real(c, "eps", 1e-5)));
    return EMIT_WITH(c->b, GroupNormalization, attrs, x, layer_repeat(c, mx_y(c), 0, repeats),
                     layer_repeat(c, foreign_input(c, 2), 0, repeats));
}

static Value *l2_norm(Canon *c) {
    enum { INSTANCE, CHANNEL, SPATIAL };
    const int mode = foreign_choice(c, "mode", "instance channel spatial"), first = mode == SPATIAL ? 2 : 1;
    const int end = mode == CHANNEL ? 2 : (int)max_i64(foreign_rank(c, mx_x(c)), first + 1);
    return layer_l2_normalize(c, mx_x(c), (Ints){counted_ints(c->arena, end).items + first, end - first},
                              foreign_real(c, "eps", 1e-10));
}

static Value *local_response_norm(Canon *c) {
    const Attrs attrs =
        ATTRS(int_attr("size", foreign_int(c, "nsize", 0)), float_attr("alpha", foreign_real(c, "alpha", 1e-4)),
              float_attr("beta", foreign_real(c, "beta", 0.75)), float_attr("bias", foreign_real(c, "knorm", 2)));
    return EMIT_WITH(c->b, LRN, attrs, foreign_with_rank(c, mx_x(c), 4));
}

static Value *activation(Canon *c) {
    static const OpDef *const ops[] = {&op_Relu, &op_Sigmoid, &op_Tanh, &op_Softplus, &op_Softsign};
    return build_outputs(c->b, ops[foreign_choice(c, "act_type", "relu sigmoid tanh softrelu softsign")], NO_ATTRS,
                         VALUES(mx_x(c)), 1)[0];
}

static Value *leaky_relu(Canon *c) {
    enum { LEAKY, RANDOM, ELU, SELU, GELU, LEARNED };
    Builder *b = c->b;
    Value *x = mx_x(c);
    const int type = foreign_choice(c, "act_type", "leaky rrelu elu selu gelu prelu");
    const double middle = (foreign_real(c, "lower_bound", 0.125) + foreign_real(c, "upper_bound", 0.334)) / 2;
    const double slope = foreign_real(c, "slope", 0.25);
    if (type == LEARNED)
        return EMIT(b, PRelu, x, value_rank(mx_y(c)) == 1 ? layer_aligned(c, mx_y(c), 1, foreign_rank(c, x)) : mx_y(c));
    if (type >= SELU) return type == SELU ? EMIT(b, Selu, x) : EMIT(b, Gelu, x);
    return build_outputs(b, type == ELU ? &op_Elu : &op_LeakyRelu,
                         ATTRS(float_attr("alpha", type == RANDOM ? middle : slope)), VALUES(x), 1)[0];
}

/* Past its length, a row is zero. */
static Value *softmax(Canon *c) {
    Builder *b = c->b;
    const int64_t axis = foreign_int(c, "axis", -1);
    Value *x = build_cast(b, mx_x(c), mx_dtype(c, mx_x(c)->type.dtype)), *counts = NULL;
    x = build_scaled(b, x, c->entry->variant / foreign_real(c, "temperature", 1));
    if (foreign_int(c, "use_length", 0)) {
        counts = mx_within_lengths(c, x, foreign_axis(c, x, axis), build_unsqueeze(b, mx_indices(c, 1), INTS(axis)));
        x = EMIT(b, Where, counts, x, build_scalar_like(b, x, -FLT_MAX));
    }
    x = build_outputs(b, c->entry->op, ATTRS(int_attr("axis", axis)), VALUES(x), 1)[0];
    return counts ? EMIT(b, Where, counts, x, build_scalar_like(b, x, 0)) : x;
}

/* By default, over all the axes but the first. */
static Value *softmax_head(Canon *c) {
    Value *x = mx_x(c);
    const bool over_channels = foreign_int(c, "multi_output", 0);
    const bool over_last = foreign_int(c, "preserve_shape", 0);
    if (over_channels || over_last || value_rank(x) == 2) return EMIT_AXIS(c->b, Softmax, over_channels ? 1 : -1, x);
    return build_reshape_to(c->b, EMIT(c->b, Softmax, EMIT(c->b, Flatten, x)), VALUES(EMIT(c->b, Shape, x)));
}

static Value *softmax_layer(Canon *c) {
    return EMIT_AXIS(c->b, Softmax, foreign_choice(c, "mode", "instance channel") ? 1 : -1, mx_x(c));
}

static Value *logistic_head(Canon *c) { return EMIT(c->b, Sigmoid, mx_x(c)); }

#define CONV_SIZES "num_filter no_bias im2col_step"
#define STATISTICS "momentum use_global_stats output_mean_var ndev key"
#define LABEL .ignored_inputs = BIT(1)

const Canonicalizer mxnet_layers[] = {
    {"Convolution Convolution_v1", conv, CONV_SIZES},
    {"Deconvolution", deconv, CONV_SIZES},
    {"_contrib_ModulatedDeformableConvolution", deformable_conv, CONV_SIZES},
    {"FullyConnected", fully_connected, "num_hidden no_bias"},
    {"Pooling Pooling_v1", pool, "kernel stride pad pooling_convention count_include_pad p_value"},
    {"BatchNorm BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm", batch_norm, STATISTICS},
    {"_contrib_BatchNormWithReLU", batch_norm, STATISTICS, .variant = true},
    {"InstanceNorm", instance_norm},
    {"LayerNorm", layer_norm, "output_mean_var"},
    {"GroupNorm", group_norm, "output_mean_var"},
    {"L2Normalization", l2_norm},
    {"LRN", local_response_norm},
    {"Activation", activation},
    {"LeakyReLU", leaky_relu},
    {"Dropout", foreign_identity, "p axes mode=training"},
    {"softmax", softmax, NULL, &op_Softmax, 1},
    {"softmin", softmax, NULL, &op_Softmax, -1},
    {"log_softmax", softmax, NULL, &op_LogSoftmax, 1},
    {"SoftmaxOutput Softmax", softmax_head, "grad_scale ignore_label use_ignore normalization out_grad smooth_alpha",
     LABEL},
    {"SoftmaxActivation", softmax_layer},
    {"LogisticRegressionOutput", logistic_head, "grad_scale", LABEL},
    {"LinearRegressionOutput MAERegressionOutput SVMOutput MakeLoss make_loss", foreign_identity,
     "grad_scale margin regularization_coefficient use_linear valid_thresh normalization", LABEL},
    {0},
};
