/* Convolutions and pools. TFLite's are channels-last and two-dimensional, and pad either not at all or as SAME_UPPER.
 */
#include "ops/nn/window.h"

#include "formats/tflite/write/select.h"

#include <math.h>

static int64_t extent_of(const WindowAxis *axis) { return (axis->kernel - 1) * axis->dilation + 1; }
static bool is_convolution(const Node *node) { return node->op == &op_Conv || node->op == &op_ConvTranspose; }

static Status rebuild_channels_last(Choice *c) {
    Builder *b = c->b;
    const int rank = value_rank(c->in[0]);
    int64_t there[MAX_RANK], back[MAX_RANK];
    channels_last_perm(rank, there);
    channels_first_perm(rank, back);
    const Attrs attrs = attrs_with(c->scratch, c->node->attrs, int_attr("channels_last", 1));
    Value *x = build_transpose(b, c->in[0], (Ints){there, rank});
    Value *y = build_outputs(b, c->node->op, attrs, VALUES(x, c->in[1], c->in[2]), 1)[0];
    return give(c, build_transpose(b, y, (Ints){back, rank}));
}

/* One spatial axis becomes the width of an image of one row. */
static Status rebuild_as_row(Choice *c) {
    static const char *const lists[] = {"kernel_shape", "strides",        "dilations",
                                        "output_shape", "output_padding", "pads"};
    Builder *b = c->b;
    Attrs attrs = c->node->attrs;
    for (int i = 0; i < COUNT_OF(lists); i++) {
        const Ints old = attr_ints(attrs, lists[i]);
        if (!old.count) continue;
        const bool is_pads = same_text(lists[i], "pads");
        const int64_t list[] = {!strstr(lists[i], "pad"), old.items[is_pads ? 0 : old.count - 1], 0,
                                old.items[old.count - 1]};
        attrs = attrs_with(c->scratch, attrs,
                           ints_attr(lists[i], (Ints){arena_copy(c->scratch, list, sizeof list), is_pads ? 4 : 2}));
    }
    Value *height = build_ints(b, INTS(1)), *x = EMIT(b, Unsqueeze, c->in[0], height);
    Value *weights = c->in[1] ? build_unsqueeze(b, c->in[1], INTS(2)) : NULL;
    return give(c, EMIT(b, Squeeze, build_outputs(b, c->node->op, attrs, VALUES(x, weights, c->in[2]), 1)[0], height));
}

static Status resolve(const Choice *c, Attrs attrs, Window *window) {
    const Shape *x = shape_of(c->in[0]);
    const Ints kernel = is_convolution(c->node) ? spatial_dims(shape_of(c->in[1])) : attr_ints(attrs, "kernel_shape");
    return (c->node->op == &op_ConvTranspose ? window_resolve_transposed : window_resolve)(
        c->b->diag, c->b->graph->module->dims, attrs, (Ints){x->dims + 1, x->rank - 2}, kernel, window);
}

/* Whether the windows are those of one of TFLite's paddings. */
static bool pads_as(const Choice *c, const Window *window, const char *auto_pad) {
    const Attrs attrs =
        attrs_without(c->scratch, attrs_without(c->scratch, c->node->attrs, "ceil_mode"), "output_shape");
    Window other;
    if (resolve(c, attrs_with(c->scratch, attrs, string_attr("auto_pad", auto_pad)), &other) != OK) return false;
    for (int i = 0; i < window->rank; i++)
        if (!dim_equal(window->axes[i].output, other.axes[i].output) ||
            !dim_equal(window->axes[i].pad_before, other.axes[i].pad_before))
            return false;
    return true;
}

/* Pads so that the windows, even those that overhang under ceil_mode, are VALID ones. */
static Status build_padded(Choice *c, const Window *window, double fill, Value **x) {
    const int rank = window->rank + 2;
    int64_t pads[2 * MAX_RANK] = {0};
    for (int i = 0; i < window->rank; i++) {
        const WindowAxis *axis = &window->axes[i];
        if (!dim_is_const(axis->pad_before) || !dim_is_const(axis->pad_after))
            return refuse(c, "the padding depends on the input's size");
        const bool overhangs = attr_int(c->node->attrs, "ceil_mode", 0);
        pads[1 + i] = axis->pad_before;
        pads[rank + 1 + i] = overhangs ? min_i64(axis->pad_after + axis->stride, extent_of(axis)) - 1 : axis->pad_after;
    }
    *x = EMIT(c->b, Pad, *x, build_ints(c->b, (Ints){pads, 2 * rank}), number(c->b, *x, fill));
    return OK;
}

static Status choose_padding(Choice *c, const Window *window, double fill, Value **x, Padding *padding) {
    const bool is_valid = pads_as(c, window, "VALID");
    *padding = !is_valid && pads_as(c, window, "SAME_UPPER") ? Padding_SAME : Padding_VALID;
    return is_valid || *padding == Padding_SAME ? OK : build_padded(c, window, fill, x);
}

/* Runtimes differ in whether it may be omitted. */
static Value *build_bias(Choice *c) {
    const Shape *y = shape_of(c->node->out[0]);
    const int64_t count = y->dims[y->rank - 1];
    return c->in[2] ? c->in[2] : build_reals(c->b, DT_F32, SHAPE(count), NEW_ARRAY(c->scratch, double, count));
}

static Status select_conv(Choice *c, const Window *window) {
    Value *x = c->in[0], *bias = build_bias(c);
    const int64_t groups = attr_int(c->node->attrs, "group", 1);
    const WindowAxis *h = &window->axes[window->rank - 2], *w = h + 1;
    const Shape *filter = shape_of(c->in[1]);
    if (window->rank > 3 || (window->rank == 3 && groups > 1))
        return refuse(c, "it has two spatial axes, or three without groups");
    Padding padding;
    TRY(choose_padding(c, window, 0, &x, &padding));
    if (window->rank == 3)
        return give_builtin(c, BUILTIN_CONV_3D,
                            OPTIONS(Conv3D_padding, padding, Conv3D_stride_d, window->axes[0].stride, Conv3D_stride_h,
                                    h->stride, Conv3D_stride_w, w->stride, Conv3D_dilation_dfactor,
                                    window->axes[0].dilation, Conv3D_dilation_hfactor, h->dilation,
                                    Conv3D_dilation_wfactor, w->dilation),
                            VALUES(x, build_weight_transpose(c, c->in[1], INTS(2, 3, 4, 1, 0)), bias));
    if (groups > 1 && filter->dims[1] == 1)
        return give_builtin(c, BUILTIN_DEPTHWISE_CONV_2D,
                            OPTIONS(DepthwiseConv2D_padding, padding, DepthwiseConv2D_stride_h, h->stride,
                                    DepthwiseConv2D_stride_w, w->stride, DepthwiseConv2D_dilation_hfactor, h->dilation,
                                    DepthwiseConv2D_dilation_wfactor, w->dilation, DepthwiseConv2D_depth_multiplier,
                                    filter->dims[0] / groups),
                            VALUES(x, build_weight_transpose(c, c->in[1], INTS(1, 2, 3, 0)), bias));
    return give_builtin(c, BUILTIN_CONV_2D,
                        OPTIONS(Conv2D_padding, padding, Conv2D_stride_h, h->stride, Conv2D_stride_w, w->stride,
                                Conv2D_dilation_hfactor, h->dilation, Conv2D_dilation_wfactor, w->dilation),
                        VALUES(x, build_weight_transpose(c, c->in[1], INTS(0, 2, 3, 1)), bias));
}

/* Puts stride - 1 zeros after each element along an axis. */
static Value *build_spread(Builder *b, Value *x, int axis, int64_t stride) {
    const int rank = value_rank(x);
    if (stride == 1 || b->status != OK) return x;
    Value *one = build_ints(b, INTS(1)), *sizes[MAX_RANK];
    Value *rows =
        build_reshape_to(b, x, VALUES(build_extent(b, x, 0, axis + 1), one, build_extent(b, x, axis + 1, rank)));
    for (int i = 0; i < rank; i++)
        sizes[i] = build_size(b, x, i);
    sizes[axis] = EMIT(b, Mul, sizes[axis], build_int(b, stride));
    return build_reshape_to(b, EMIT(b, Pad, rows, build_ints(b, INTS(0, 0, 0, 0, stride - 1, 0))),
                            (Values){sizes, rank});
}

/* As a plain convolution of the spread input with the mirrored weights. */
static Status spell_out_transposed_conv(Choice *c, const Window *window) {
    Builder *b = c->b;
    const int rank = window->rank + 2;
    const int64_t groups = attr_int(c->node->attrs, "group", 1);
    Value *x = c->in[0], *weights = c->in[1];
    Shape filter = *shape_of(weights);
    int64_t pads[2 * MAX_RANK] = {0}, dilations[MAX_SPATIAL];
    for (int i = 0; i < window->rank; i++) {
        const WindowAxis *axis = &window->axes[i];
        x = build_spread(b, x, 1 + i, axis->stride);
        pads[1 + i] = extent_of(axis) - 1 - axis->pad_before;
        pads[rank + 1 + i] = extent_of(axis) - axis->stride - axis->pad_after;
        dilations[i] = axis->dilation;
    }
    const int64_t inputs = filter.dims[0] / groups, outputs = filter.dims[1];
    weights = EMIT(b, Reshape, weights, build_ints(b, INTS(groups, inputs, outputs, -1)));
    weights = build_flipped(b, build_transpose(b, weights, INTS(0, 2, 1, 3)), 3);
    filter.dims[0] = groups * outputs;
    filter.dims[1] = inputs;
    weights = EMIT(b, Reshape, weights, build_ints(b, shape_dims(&filter)));
    const Attrs attrs = ATTRS(int_attr("channels_last", 1), int_attr("group", groups),
                              ints_attr("dilations", (Ints){dilations, window->rank}));
    return give(c,
                EMIT_WITH(b, Conv, attrs, EMIT(b, Pad, x, build_ints(b, (Ints){pads, 2 * rank})), weights, c->in[2]));
}

static Status select_transposed_conv(Choice *c, const Window *window) {
    Builder *b = c->b;
    bool is_plain = window->rank == 2 && attr_int(c->node->attrs, "group", 1) == 1, is_same = true;
    for (const WindowAxis *axis = window->axes; axis < window->axes + window->rank; axis++) {
        if (!dim_is_const(axis->pad_before) || !dim_is_const(axis->pad_after))
            return refuse(c, "the padding depends on the input's size");
        const int64_t excess = axis->kernel - axis->stride;
        is_plain &= axis->dilation == 1 && axis->pad_after >= 0;
        is_same &= axis->pad_before == excess / 2 && axis->pad_after == excess - excess / 2;
    }
    if (!is_plain) return spell_out_transposed_conv(c, window);

    DimPool *dims = b->graph->module->dims;
    Shape whole = *shape_of(c->node->out[0]);
    Value *x = c->in[0], *sizes[] = {build_size(b, x, 0), NULL, NULL, build_ints(b, INTS(whole.dims[3]))};
    int64_t crops[8] = {0};
    for (int i = 0; i < 2; i++) {
        const WindowAxis *axis = &window->axes[i];
        const int64_t excess = is_same ? 0 : axis->kernel - axis->stride;
        whole.dims[1 + i] = dim_add(dims, dim_mul(dims, axis->input, axis->stride), excess);
        sizes[1 + i] =
            EMIT(b, Add, EMIT(b, Mul, build_size(b, x, 1 + i), build_int(b, axis->stride)), build_int(b, excess));
        crops[1 + i] = is_same ? 0 : -axis->pad_before;
        crops[5 + i] = is_same ? 0 : -axis->pad_after;
    }
    Value *in[] = {build_cast(b, build_size_list(b, (Values){sizes, 4}), DT_I32),
                   build_weight_transpose(c, c->in[1], INTS(1, 2, 3, 0)), x, build_bias(c)};
    const Ints options = OPTIONS(TransposeConv_padding, is_same ? Padding_SAME : Padding_VALID, TransposeConv_stride_h,
                                 window->axes[0].stride, TransposeConv_stride_w, window->axes[1].stride);
    Value *y = emit(b, BUILTIN_TRANSPOSE_CONV, options, (Values){in, COUNT_OF(in)}, DT_F32, &whole);
    return give(c, EMIT(b, Pad, y, build_ints(b, (Ints){crops, COUNT_OF(crops)})));
}

static bool has_builtin_pool(const Window *window) {
    return window->rank == 2 && window->axes[0].dilation == 1 && window->axes[1].dilation == 1;
}

static Value *build_pool(Choice *c, Builtin code, const Window *window, Value *x, Padding padding) {
    const WindowAxis *h = window->axes, *w = h + 1;
    const Ints options = OPTIONS(Pool2D_padding, padding, Pool2D_stride_h, h->stride, Pool2D_stride_w, w->stride,
                                 Pool2D_filter_height, h->kernel, Pool2D_filter_width, w->kernel);
    return emit(c->b, code, options, VALUES(x), x->type.dtype, shape_of(c->node->out[0]));
}

/* Any other pool of a padded input: along each axis in turn, combines a slice for each tap. */
static Value *build_tapped(Choice *c, const OpDef *op, const Window *window, Value *x) {
    Builder *b = c->b;
    for (int i = 0; i < window->rank; i++) {
        const WindowAxis *axis = &window->axes[i];
        Value **taps = NEW_ARRAY(c->scratch, Value *, axis->kernel);
        for (int64_t k = 0; k < axis->kernel; k++) {
            const int64_t later = (axis->kernel - 1 - k) * axis->dilation;
            taps[k] = EMIT(b, Slice, x, build_ints(b, INTS(k * axis->dilation)),
                           build_ints(b, INTS(later ? -later : INT64_MAX)), build_ints(b, INTS(1 + i)),
                           build_ints(b, INTS(axis->stride)));
        }
        x = build_outputs(b, op, NO_ATTRS, (Values){taps, (int)axis->kernel}, 1)[0];
    }
    return x;
}

static Status select_max_pool(Choice *c, const Window *window) {
    Value *x = c->in[0];
    const DType dtype = x->type.dtype;
    /* XNNPACK pads only with zeros. */
    const bool is_rectified = made_by(x, BUILTIN_RELU) || made_by(x, BUILTIN_RELU6);
    const double lowest = is_rectified ? 0 : dtype == DT_F32 ? -INFINITY : (double)dtype_int_min(dtype);
    if (!has_builtin_pool(window)) {
        TRY(build_padded(c, window, lowest, &x));
        return give(c, build_tapped(c, &op_Max, window, x));
    }
    Padding padding;
    TRY(choose_padding(c, window, lowest, &x, &padding));
    return give(c, build_pool(c, BUILTIN_MAX_POOL_2D, window, x, padding));
}

static double count_taps(const Window *window) {
    double taps = 1;
    for (int i = 0; i < window->rank; i++)
        taps *= (double)window->axes[i].kernel;
    return taps;
}

/* The mean of each window, with zeros for all that lies outside. */
static Status build_padded_mean(Choice *c, const Window *window, Value *x, Value **mean) {
    TRY(build_padded(c, window, 0, &x));
    *mean = has_builtin_pool(window) ? build_pool(c, BUILTIN_AVERAGE_POOL_2D, window, x, Padding_VALID)
                                     : build_scaled(c->b, build_tapped(c, &op_Sum, window, x), 1 / count_taps(window));
    return OK;
}

static Status select_average_pool(Choice *c, const Window *window) {
    Builder *b = c->b;
    const bool counts_padding = attr_int(c->node->attrs, "count_include_pad", 0),
               is_valid = pads_as(c, window, "VALID");
    if (has_builtin_pool(window) && (is_valid || (!counts_padding && pads_as(c, window, "SAME_UPPER"))))
        return give(c,
                    build_pool(c, BUILTIN_AVERAGE_POOL_2D, window, c->in[0], is_valid ? Padding_VALID : Padding_SAME));
    Value *y;
    TRY(build_padded_mean(c, window, c->in[0], &y));
    if (is_valid || (counts_padding && !attr_int(c->node->attrs, "ceil_mode", 0))) return give(c, y);

    /* Along each axis, corrects for the taps that do not count. */
    for (int i = 0; i < window->rank; i++) {
        const WindowAxis *axis = &window->axes[i];
        if (!dim_is_const(axis->input)) return refuse(c, "this padding needs an input of fixed size");
        const int64_t before = counts_padding ? 0 : axis->pad_before;
        const int64_t size = axis->input + (counts_padding ? axis->pad_before + axis->pad_after : 0);
        double *factors = NEW_ARRAY(c->scratch, double, axis->output);
        for (int64_t at = 0; at < axis->output; at++)
            factors[at] =
                (double)axis->kernel /
                fmax((double)steps_inside(at * axis->stride - before, axis->dilation, axis->kernel, size).count, 1);
        Shape shape = {window->rank + 1 - i, {axis->output}};
        for (int j = 1; j < shape.rank; j++)
            shape.dims[j] = 1;
        y = EMIT(b, Mul, y, build_reals(b, DT_F32, shape, factors));
    }
    return give(c, y);
}

static Status select_lp_pool(Choice *c, const Window *window) {
    Builder *b = c->b;
    const double power = (double)attr_int(c->node->attrs, "p", 2);
    Value *x = c->in[0], *mean;
    TRY(build_padded_mean(c, window, EMIT(b, Pow, EMIT(b, Abs, x), number(b, x, power)), &mean));
    return give(c, EMIT(b, Pow, build_scaled(b, mean, count_taps(window)), number(b, x, 1 / power)));
}

static Status select_window(Choice *c) {
    const Node *node = c->node;
    if (node->out_count > 1 && node->out[1]->uses) return refuse(c, "it gives no indices");
    if (is_convolution(node) && !shape_is_static(shape_of(c->in[1])))
        return refuse(c, "the weights must have a fixed shape");
    if (!is_channels_last(node->attrs)) return rebuild_channels_last(c);
    if (value_rank(c->in[0]) == 3) return rebuild_as_row(c);
    Window window;
    TRY(resolve(c, node->attrs, &window));
    return (node->op == &op_Conv            ? select_conv
            : node->op == &op_ConvTranspose ? select_transposed_conv
            : node->op == &op_MaxPool       ? select_max_pool
            : node->op == &op_AveragePool   ? select_average_pool
                                            : select_lp_pool)(c, &window);
}

const Selection window_selections[] = {
    {&op_Conv, select_window, F32, .data = ALL_INPUTS},
    {&op_ConvTranspose, select_window, F32, .data = ALL_INPUTS},
    {&op_MaxPool, select_window, F32 | BYTE_TYPES},
    {&op_AveragePool, select_window, F32},
    {&op_LpPool, select_window, F32},
    {0},
};
