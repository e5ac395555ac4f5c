/* Convolutions, pools and norms. Each is wrapped in Transposes if its channels come last. */
#include "formats/tensorflow/ops/ops.h"

static bool has_channels_last(Canon *c) { return foreign_choice(c, "data_format", "NHWC NDHWC NCHW NCDHW") < 2; }

typedef struct {
    int rank;
    bool is_last; /* the channels */
    enum { VALID, SAME, EXPLICIT } padding;
    Ints strides, dilations;
    int64_t pads[2 * MAX_RANK];
} Window;

/* Of a list with an entry for each axis, those for the spatial ones. */
static Ints spatial_part(Canon *c, const Window *w, Ints list, const char *name) {
    const Ints ones = repeated_ints(c->arena, 1, w->rank - 2);
    if (!list.count) return ones;
    bool fits = list.count == w->rank;
    for (int i = 0; i < list.count; i++)
        fits &= list.items[i] >= 1 && list.items[i] <= INT32_MAX;
    if (!fits)
        foreign_fail(c, ERROR_MODEL, "its %s do not make a window", name);
    else if (list.items[0] != 1 || list.items[w->is_last ? w->rank - 1 : 1] != 1)
        foreign_refuse(c, "%s across the batch or the channels are not supported", name);
    return foreign_failed(c) ? ones : (Ints){list.items + (w->is_last ? 1 : 2), w->rank - 2};
}

static Window read_window(Canon *c, Ints strides) {
    Window w = {(int)c->entry->variant, has_channels_last(c), foreign_choice(c, "padding", "VALID SAME EXPLICIT")};
    w.strides = spatial_part(c, &w, strides, "strides");
    w.dilations = spatial_part(c, &w, foreign_ints(c, "dilations"), "dilations");
    const Ints given = foreign_ints(c, "explicit_paddings");
    if (given.count != (w.padding == EXPLICIT ? 2 * w.rank : 0))
        foreign_fail(c, ERROR_MODEL, "its padding does not fit");
    for (int i = 0; i < given.count && !foreign_failed(c); i++) {
        const int axis = i / 2 - (w.is_last ? 1 : 2);
        if (axis >= 0 && axis < w.rank - 2)
            w.pads[axis + i % 2 * (w.rank - 2)] = given.items[i];
        else if (given.items[i])
            foreign_refuse(c, "padding across the batch or the channels is not supported");
    }
    return w;
}

static Value *enter(Canon *c, const Window *w, Value *x) {
    x = foreign_with_rank(c, x, w->rank);
    return w->is_last ? build_channels_first(c->b, x, w->rank) : x;
}

static Value *leave(Canon *c, const Window *w, Value *x) {
    return w->is_last ? build_channels_last(c->b, x, w->rank) : x;
}

/* Amounts are plainer than a mode, where they do not depend on the input's size. */
static Attr padding_attr(Window *w, const Value *x, const int64_t *kernel) {
    const int spatial = w->rank - 2;
    for (int i = 0; i < spatial && w->padding == SAME; i++) {
        const int64_t stride = w->strides.items[i];
        const Dim size = stride == 1 ? 1 : is_ranked(&x->type) ? x->type.shape.dims[i + 2] : DIM_UNKNOWN;
        if (!dim_is_const(size) || !dim_is_const(kernel[i]) || kernel[i] > INT32_MAX)
            return string_attr("auto_pad", "SAME_UPPER");
        const int64_t total =
            max_i64((kernel[i] - 1) * w->dilations.items[i] + 1 - (size % stride ? size % stride : stride), 0);
        w->pads[i] = total / 2;
        w->pads[spatial + i] = total - total / 2;
    }
    return ints_attr("pads", (Ints){w->pads, 2 * spatial});
}

/* From [spatial..., a, b] to [b, a, spatial...]. */
static Value *reorder_filter(Canon *c, Value *filter, int rank) {
    return build_transpose(c->b, filter, rank == 4 ? INTS(3, 2, 0, 1) : INTS(4, 3, 0, 1, 2));
}

static Value *convolve(Canon *c, Window *w, Value *x, Value *filter, int64_t groups) {
    if (value_rank(filter) != w->rank) foreign_fail(c, ERROR_MODEL, "its filter does not have rank %d", w->rank);
    if (foreign_failed(c)) return x;
    const Attrs attrs = ATTRS(ints_attr("strides", w->strides), ints_attr("dilations", w->dilations),
                              int_attr("group", groups), padding_attr(w, x, filter->type.shape.dims));
    return leave(c, w, EMIT_WITH(c->b, Conv, attrs, x, reorder_filter(c, filter, w->rank)));
}

/* Groups are implied by a filter with fewer channels than the input. */
static Value *convolution(Canon *c) {
    Window w = read_window(c, foreign_ints(c, "strides"));
    Value *x = enter(c, &w, IN(0));
    const Dim channels = is_ranked(&x->type) ? x->type.shape.dims[1] : DIM_UNKNOWN;
    const Dim each = value_rank(IN(1)) == w.rank ? IN(1)->type.shape.dims[w.rank - 2] : DIM_UNKNOWN;
    return convolve(c, &w, x, IN(1),
                    dim_is_const(channels) && dim_is_const(each) && each ? max_i64(channels / each, 1) : 1);
}

static Value *depthwise(Canon *c) {
    Window w = read_window(c, foreign_ints(c, "strides"));
    Value *filter = build_reshape(c->b, IN(1), INTS(foreign_size(c, IN(1), 0), foreign_size(c, IN(1), 1), 1, -1));
    return convolve(c, &w, enter(c, &w, IN(0)), filter, foreign_size(c, IN(1), 2));
}

/* The size that a transposed convolution is asked for along an axis: a constant, or an expression of the input's. */
static Dim asked_size(Canon *c, int axis) {
    const Tensor *sizes = is_const(IN(0)) ? IN(0)->type.constant : IN(0)->type.contents;
    return sizes && dtype_is_int(sizes->dtype) && axis < sizes->count ? tensor_int(sizes, axis) : DIM_UNKNOWN;
}

/* For sizes that only a run shows: a result that is large enough, cropped. */
static Value *crop_transposed(Canon *c, const Window *w, Value *full, const int64_t *slack) {
    Builder *b = c->b;
    const int spatial = w->rank - 2, first = w->is_last ? 1 : 2;
    Value *sizes = build_slice(b, tf_index_input(c, 0), 0, first, first + spatial);
    Value *starts = build_ints(b, (Ints){w->pads, spatial});
    if (w->padding == SAME) {
        Value *reach =
            EMIT(b, Sub, EMIT_WITH(b, Shape, ATTRS(int_attr("start", 2)), full), build_ints(b, (Ints){slack, spatial}));
        Value *excess = build_cast(b, EMIT(b, Max, EMIT(b, Sub, reach, sizes), build_int(b, 0)), DT_I32);
        starts = build_cast(b, EMIT(b, Div, excess, build_scalar(b, DT_I32, 2)), DT_I64);
    }
    return EMIT(b, Slice, full, starts, EMIT(b, Add, starts, sizes),
                build_ints(b, (Ints){counted_ints(c->arena, w->rank).items + 2, spatial}));
}

static Value *transposed_convolution(Canon *c) {
    DimPool *dims = c->b->graph->module->dims;
    Window w = read_window(c, foreign_ints(c, "strides"));
    Value *x = enter(c, &w, IN(2)), *filter = reorder_filter(c, IN(1), w.rank);
    const int spatial = w.rank - 2;
    const Dim channels = asked_size(c, w.is_last ? w.rank - 1 : 1);
    if (dim_conflict(channels, foreign_size(c, filter, 1))) return foreign_refuse(c, "groups are not supported");
    int64_t pads[2 * MAX_RANK], extra[MAX_RANK], slack[MAX_RANK];
    bool is_known = is_ranked(&x->type);
    for (int i = 0; i < spatial; i++)
        slack[i] = w.strides.items[i] - 1;
    for (int i = 0; i < spatial && is_known; i++) {
        const Dim span = dim_add(dims, dim_mul(dims, foreign_size(c, filter, i + 2) - 1, w.dilations.items[i]), 1);
        const Dim reach =
            dim_add(dims, dim_mul(dims, dim_sub(dims, x->type.shape.dims[i + 2], 1), w.strides.items[i]), span);
        const Dim excess = dim_sub(dims, reach, asked_size(c, i + (w.is_last ? 1 : 2)));
        if (!(is_known = dim_is_const(excess) && excess > -INT32_MAX && w.pads[i] >= 0 && w.pads[i] < INT32_MAX)) break;
        pads[i] = w.padding == SAME ? max_i64(excess, 0) / 2 : w.pads[i];
        pads[spatial + i] = max_i64(excess - pads[i], 0);
        extra[i] = max_i64(pads[i] - excess, 0);
    }
    const Attrs attrs =
        ATTRS(ints_attr("strides", w.strides), ints_attr("dilations", w.dilations),
              ints_attr("pads", is_known ? (Ints){pads, 2 * spatial} : repeated_ints(c->arena, 0, 2 * spatial)),
              ints_attr("output_padding", (Ints){is_known ? extra : slack, spatial}));
    Value *y = EMIT_WITH(c->b, ConvTranspose, attrs, x, filter);
    return leave(c, &w, is_known ? y : crop_transposed(c, &w, y, slack));
}

static Value *pool(Canon *c) {
    const bool has_inputs = c->node->inputs.count > 1;
    Window w = read_window(c, has_inputs ? foreign_known_ints(c, IN(2), "the strides") : foreign_ints(c, "strides"));
    const Ints kernel = spatial_part(
        c, &w, has_inputs ? foreign_known_ints(c, IN(1), "the window") : foreign_ints(c, "ksize"), "windows");
    Value *x = enter(c, &w, IN(0));
    const Attrs attrs =
        ATTRS(ints_attr("kernel_shape", kernel), ints_attr("strides", w.strides), padding_attr(&w, x, kernel.items));
    return leave(c, &w, build_outputs(c->b, c->entry->op, attrs, VALUES(x), 1)[0]);
}

static Value *add_bias(Canon *c) {
    return EMIT(c->b, Add, IN(0), has_channels_last(c) ? IN(1) : layer_aligned(c, IN(1), 1, foreign_rank(c, IN(0))));
}

/* In training it uses the batch's own statistics, which is also how instance norms are written. */
static Value *batch_norm(Canon *c) {
    Builder *b = c->b;
    const Window w = {foreign_choice(c, "data_format", "NHWC NDHWC NCHW NCDHW") % 2 ? 5 : 4, has_channels_last(c)};
    Value *x = enter(c, &w, build_cast(b, IN(0), IN(1)->type.dtype)), *mean = IN(3), *variance = IN(4);
    if (foreign_int(c, "is_training", 1)) {
        const Ints axes = w.rank == 4 ? INTS(0, 2, 3) : INTS(0, 2, 3, 4);
        mean = build_reduce(b, &op_ReduceMean, x, axes, false);
        Value *deviation = EMIT(b, Sub, x, layer_aligned(c, mean, 1, w.rank));
        variance = build_reduce(b, &op_ReduceMean, EMIT(b, Mul, deviation, deviation), axes, false);
    }
    Value *y = layer_batch_norm(c, x, (Value *[]){IN(1), IN(2), mean, variance}, 1, foreign_real(c, "epsilon", 1e-4));
    return build_cast(b, leave(c, &w, y), IN(0)->type.dtype);
}

static Value *local_response_norm(Canon *c) {
    const Window w = {4, true};
    const int64_t size = 2 * clamp_i64(foreign_int(c, "depth_radius", 5), -1, INT32_MAX) + 1;
    const Attrs attrs =
        ATTRS(int_attr("size", size), float_attr("alpha", foreign_real(c, "alpha", 1) * (double)size),
              float_attr("beta", foreign_real(c, "beta", 0.5)), float_attr("bias", foreign_real(c, "bias", 1)));
    return leave(c, &w, EMIT_WITH(c->b, LRN, attrs, enter(c, &w, IN(0))));
}

static Value *move_blocks(Canon *c) {
    const Window w = {4, has_channels_last(c)};
    const Attrs attrs = ATTRS(int_attr("blocksize", foreign_int(c, "block_size", 0)));
    return leave(c, &w, build_outputs(c->b, c->entry->op, attrs, VALUES(enter(c, &w, IN(0))), 1)[0]);
}

/* SAME padding of an image with its channels last, by hand. `spans` are those of the dilated window. */
static Value *pad_to_same(Builder *b, Value *x, Ints spans, Ints strides) {
    Value *one = build_int(b, 1), *none = build_ints(b, INTS(0));
    Value *rest = EMIT(b, Mod, EMIT(b, Sub, build_sizes(b, x, 1, 3), one), build_ints(b, strides));
    Value *total = EMIT(b, Max, EMIT(b, Sub, EMIT(b, Sub, build_ints(b, spans), one), rest), none);
    Value *before = build_cast(b, EMIT(b, Div, build_cast(b, total, DT_I32), build_scalar(b, DT_I32, 2)), DT_I64);
    return EMIT(b, Pad, x, build_size_list(b, VALUES(none, before, none, none, EMIT(b, Sub, total, before), none)));
}

static Value *extract_patches(Canon *c) {
    const Window w = read_window(c, foreign_ints(c, "strides"));
    const int64_t *rates = spatial_part(c, &w, foreign_ints(c, "rates"), "rates").items,
                  *taps = spatial_part(c, &w, foreign_ints(c, "ksizes"), "windows").items;
    if (!w.is_last || w.padding == EXPLICIT) return foreign_fail(c, ERROR_MODEL, "its layout or padding does not fit");
    Value *x = foreign_with_rank(c, IN(0), 4);
    if (w.padding == SAME)
        x = pad_to_same(c->b, x, INTS((taps[0] - 1) * rates[0] + 1, (taps[1] - 1) * rates[1] + 1), w.strides);
    for (int i = 0; i < 2; i++)
        x = layer_windows(c, x, 1 + 2 * i, taps[i], rates[i], w.strides.items[i]);
    return layer_join_axes(c, build_transpose(c->b, x, INTS(0, 2, 4, 1, 3, 5)), 3, 6);
}

/* For those with a window, the variant is the rank. */
const Canonicalizer tf_layers[] = {
    {"AvgPool", pool, .op = &op_AveragePool, .variant = 4},
    {"AvgPool3D", pool, .op = &op_AveragePool, .variant = 5},
    {"BiasAdd BiasAddV1", add_bias},
    {"Conv2D", convolution, "use_cudnn_on_gpu", .variant = 4},
    {"Conv2DBackpropInput", transposed_convolution, "use_cudnn_on_gpu", .variant = 4},
    {"Conv3D", convolution, .variant = 5},
    {"Conv3DBackpropInputV2", transposed_convolution, .variant = 5},
    {"DepthToSpace", move_blocks, .op = &op_DepthToSpace},
    {"DepthwiseConv2dNative", depthwise, .variant = 4},
    {"ExtractImagePatches", extract_patches, .variant = 4},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batch_norm, "U exponential_avg_factor"},
    {"LRN", local_response_norm},
    {"MaxPool MaxPoolV2", pool, .op = &op_MaxPool, .variant = 4},
    {"MaxPool3D", pool, .op = &op_MaxPool, .variant = 5},
    {"SpaceToDepth", move_blocks, .op = &op_SpaceToDepth},
    {0},
};
