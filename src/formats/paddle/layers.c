/* Convolutions, pools, norms and the other layers with weights. */
#include "formats/paddle/canon.h"

enum { EXPLICIT, SAME, VALID };

static int padding_algorithm(Canon *c) { return foreign_choice(c, "padding_algorithm", "EXPLICIT SAME VALID"); }

/* In ONNX's order, from one number for each axis or a pair for each. */
static Ints window_pads(Canon *c, int spatial) {
    const Ints given = foreign_ints(c, "paddings"), pads = repeated_ints(c->arena, 0, 2 * spatial);
    if (padding_algorithm(c) != EXPLICIT || !given.count) return pads;
    if (given.count != spatial && given.count != pads.count)
        foreign_fail(c, ERROR_MODEL, "it has %d paddings", given.count);
    for (int i = 0; i < pads.count && !foreign_failed(c); i++)
        ((int64_t *)pads.items)[i] = given.items[given.count == spatial ? i % spatial : i % spatial * 2 + i / spatial];
    return pads;
}

static Ints per_axis(Canon *c, const char *name, int spatial) {
    const Ints given = foreign_ints(c, name);
    return given.count > 1 ? given : repeated_ints(c->arena, ints_at(given, 0, 1), spatial);
}

/* Under SAME, Paddle drops the dilations. */
static Attrs conv_attrs(Canon *c, int spatial) {
    const bool is_same = padding_algorithm(c) == SAME;
    const Ints pads = window_pads(c, spatial), dilations = per_axis(c, "dilations", spatial);
    const Attrs attrs = ATTRS(ints_attr("strides", per_axis(c, "strides", spatial)),
                              ints_attr("dilations", is_same ? repeated_ints(c->arena, 1, spatial) : dilations),
                              is_same ? string_attr("auto_pad", "SAME_UPPER") : ints_attr("pads", pads));
    return attrs_with(c->arena, attrs, int_attr("group", max_i64(foreign_int(c, "groups", 1), 1)));
}

static Value *conv(Canon *c) {
    const int spatial = (int)c->entry->variant;
    Value *y = EMIT_WITH(c->b, Conv, conv_attrs(c, spatial), pd_image(c, spatial + 2), pd_input(c, "1 Filter"),
                         pd_optional(c, "Bias"));
    return pd_restored(c, y);
}

static Value *conv_transpose(Canon *c) {
    const int spatial = (int)c->entry->variant;
    if (padding_algorithm(c) == SAME) return foreign_refuse(c, "padding_algorithm 'SAME' is not supported");
    Value *x = pd_image(c, spatial + 2), *weights = foreign_with_rank(c, pd_input(c, "1 Filter"), spatial + 2);
    Attrs attrs = conv_attrs(c, spatial);
    const Ints wanted = pd_ints(c, "2 output_size");
    Ints extra = foreign_ints(c, "output_padding");
    if (wanted.count) {
        const Value *plain = EMIT_WITH(c->b, ConvTranspose, attrs, x, weights);
        extra = repeated_ints(c->arena, 0, spatial);
        for (int i = 0; i < spatial; i++)
            ((int64_t *)extra.items)[i] = max_i64(ints_at(wanted, i, 0), 0) - foreign_size(c, plain, i + 2);
    }
    if (extra.count) attrs = attrs_with(c->arena, attrs, ints_attr("output_padding", extra));
    return pd_restored(c, EMIT_WITH(c->b, ConvTranspose, attrs, x, weights, pd_optional(c, "Bias")));
}

static Value *deformable_conv(Canon *c) {
    const Attrs attrs =
        attrs_with(c->arena, conv_attrs(c, 2), int_attr("offset_group", foreign_int(c, "deformable_groups", 1)));
    return EMIT_WITH(c->b, DeformConv, attrs, pd_x(c), pd_input(c, "2 Filter"), pd_input(c, "1 Offset"), NULL,
                     pd_optional(c, "3 Mask"));
}

/* Paddle rounds its count of windows toward zero, so an input that is a little too small still has one. */
static void pad_to_one_window(const Value *x, const Pooling *p) {
    const int spatial = p->pads.count / 2;
    for (int i = 0; i < spatial && i + 2 < value_rank(x); i++) {
        if (!dim_is_const(x->type.shape.dims[i + 2])) continue;
        int64_t *after = (int64_t *)&p->pads.items[spatial + i];
        const double lack = (double)ints_at(p->kernel, i, 0) - (double)x->type.shape.dims[i + 2] -
                            (double)p->pads.items[i] - (double)*after;
        if (lack > 0 && lack < (double)min_i64(ints_at(p->strides, i, 1), INT32_MAX) && *after < INT32_MAX)
            *after += (int64_t)lack;
    }
}

static Value *pool(Canon *c) {
    const int spatial = (int)c->entry->variant;
    const bool takes_max = !foreign_choice(c, "pooling_type", "max avg");
    Pooling p = {takes_max ? &op_MaxPool : &op_AveragePool,
                 pd_ints(c, "1 kernel_size ksize"),
                 per_axis(c, "strides", spatial),
                 window_pads(c, spatial),
                 padding_algorithm(c) == SAME,
                 foreign_int(c, "ceil_mode", 0),
                 !foreign_int(c, "exclusive", 1)};
    const bool is_global = foreign_int(c, "global_pooling", 0), is_adaptive = foreign_int(c, "adaptive", 0);
    Value *x = pd_image(c, spatial + 2);
    if (is_global || is_adaptive)
        return pd_restored(
            c, layer_adaptive_pool(c, x, is_global ? repeated_ints(c->arena, 1, spatial) : p.kernel, takes_max));
    if (!p.rounds_up && !p.pads_to_same) pad_to_one_window(x, &p);
    /* Paddle counts as much padding after the input as before it. */
    const bool is_uneven =
        p.pads_to_same || memcmp(p.pads.items, p.pads.items + spatial, (size_t)spatial * sizeof(int64_t)) != 0;
    if (!takes_max && p.counts_padding && is_uneven)
        return foreign_refuse(c, "exclusive=false with uneven padding is not supported");
    return pd_restored(c, layer_pool(c, x, p));
}

static int channel_axis(Canon *c, const Value *x) { return pd_is_channels_last(c) ? foreign_axis(c, x, -1) : 1; }

static Value *batch_norm(Canon *c) {
    Value *x = pd_x(c);
    const int axis = channel_axis(c, x);
    Value *const parameters[] = {layer_default(c, pd_optional(c, "3 Scale"), x, axis, 1),
                                 layer_default(c, pd_optional(c, "4 Bias"), x, axis, 0), pd_input(c, "1 Mean"),
                                 pd_input(c, "2 Variance")};
    return layer_batch_norm(c, x, parameters, axis, foreign_real(c, "epsilon", 1e-5));
}

static Value *affine_channel(Canon *c) {
    return layer_scale_shift(c, pd_x(c), pd_input(c, "1 Scale"), pd_input(c, "2 Bias"), channel_axis(c, pd_x(c)));
}

static Value *channel_norm(Canon *c) {
    Value *x = pd_image(c, foreign_rank(c, pd_x(c)));
    Attrs attrs = attrs_with(c->arena, NO_ATTRS, float_attr("epsilon", foreign_real(c, "epsilon", 1e-5)));
    if (c->entry->op == &op_GroupNormalization)
        attrs = attrs_with(c->arena, attrs, int_attr("num_groups", foreign_int(c, "groups", 1)));
    const Values in = VALUES(x, layer_default(c, pd_optional(c, "1 Scale"), x, 1, 1),
                             layer_default(c, pd_optional(c, "2 Bias"), x, 1, 0));
    return pd_restored(c, build_outputs(c->b, c->entry->op, attrs, in, 1)[0]);
}

/* The scale and the bias are stored flat. */
static Value *layer_norm(Canon *c) {
    Builder *b = c->b;
    Value *x = pd_x(c), *scale = pd_optional(c, "1 Scale"), *bias = pd_optional(c, "2 Bias");
    const int rank = foreign_rank(c, x), axis = foreign_axis(c, x, foreign_int(c, "begin_norm_axis", 1));
    Value *sizes = build_sizes(c->b, x, axis, rank);
    if (scale && axis < rank - 1) scale = build_reshape_to(b, scale, VALUES(sizes));
    if (bias && axis < rank - 1) bias = build_reshape_to(b, bias, VALUES(sizes));
    if (!scale) scale = build_fill(b, sizes, build_scalar_like(b, x, 1));
    const Attr epsilon = float_attr("epsilon", foreign_real(c, "epsilon", 1e-5));
    return EMIT_WITH(b, LayerNormalization, ATTRS(int_attr("axis", axis - rank), epsilon), x, scale, bias);
}

/* Its alpha is not divided by the window's size. */
static Value *local_response_norm(Canon *c) {
    const int64_t size = foreign_int(c, "n", 5);
    const Attrs attrs =
        ATTRS(int_attr("size", size), float_attr("alpha", foreign_real(c, "alpha", 1e-4) * (double)size),
              float_attr("beta", foreign_real(c, "beta", 0.75)), float_attr("bias", foreign_real(c, "k", 2)));
    return pd_restored(c, EMIT_WITH(c->b, LRN, attrs, pd_image(c, 4)));
}

static Value *prelu(Canon *c) {
    enum { ALL, CHANNEL, ELEMENT };
    Value *x = pd_x(c), *slope = pd_input(c, "1 Alpha");
    const int mode = foreign_choice(c, "mode", "all channel element"), axis = channel_axis(c, x);
    if (mode != ELEMENT) slope = build_reshape(c->b, slope, INTS(mode == ALL ? 1 : -1));
    return EMIT(c->b, PRelu, x, mode == CHANNEL ? layer_aligned(c, slope, axis, foreign_rank(c, x)) : slope);
}

static Value *dropout(Canon *c) {
    Value *x = pd_x(c), *rate = pd_scalar(c, "2 p dropout_prob", x->type.dtype);
    if (foreign_choice(c, pd_name(c, "mode dropout_implementation"), "downgrade_in_infer upscale_in_train")) return x;
    return EMIT(c->b, Mul, x, EMIT(c->b, Sub, build_scalar_like(c->b, x, 1), rate));
}

static Value *rnn(Canon *c) {
    static const OpDef *const ops[] = {&op_LSTM, &op_GRU, &op_RNN, &op_RNN};
    const int mode = foreign_choice(c, "mode", "LSTM GRU RNN_TANH RNN_RELU");
    const Values states = pd_inputs(c, "1 PreState");
    Recurrent r = {ops[mode],
                   mode == 3 ? "Relu" : "Tanh",
                   foreign_int(c, "num_layers", 1),
                   foreign_int(c, "is_bidirec", 0) ? 2 : 1,
                   foreign_int(c, "hidden_size", 0),
                   pd_inputs(c, "2 WeightList"),
                   states.count ? states.items[0] : NULL,
                   states.count > 1 ? states.items[1] : NULL,
                   pd_optional(c, "3 SequenceLength")};
    Value *y = layer_recurrent(c, pd_x(c), &r);
    pd_set(c, "2 State", VALUES(r.state, r.cell));
    return y;
}

const Canonicalizer paddle_layers[] = {
    {"conv2d depthwise_conv2d", conv, "use_addto", .variant = 2},
    {"conv3d", conv, "use_addto", .variant = 3},
    {"conv2d_transpose depthwise_conv2d_transpose", conv_transpose, .variant = 2},
    {"conv3d_transpose", conv_transpose, .variant = 3},
    {"deformable_conv deformable_conv_v1", deformable_conv, "im2col_step"},
    {"pool2d", pool, .variant = 2},
    {"pool3d", pool, .variant = 3},
    {"max_pool2d_with_index", pool, "dilations=1", .variant = 2},
    {"max_pool3d_with_index", pool, "dilations=1", .variant = 3},
    {"batch_norm sync_batch_norm", batch_norm, "momentum MomentumTensor use_global_stats trainable_statistics"},
    {"affine_channel", affine_channel},
    {"instance_norm", channel_norm, NULL, &op_InstanceNormalization},
    {"group_norm", channel_norm, NULL, &op_GroupNormalization},
    {"layer_norm", layer_norm},
    {"lrn", local_response_norm},
    {"prelu", prelu},
    {"dropout", dropout, "1 Seed seed fix_seed"},
    {"rnn", rnn, "4 dropout_prob input_size seed"},
    {0},
};
