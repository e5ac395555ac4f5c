/* Convolutions and matrix products. Images go channels-first between two Transposes, which rules later cancel. */
#include "formats/tflite/read/reader.h"
#include "ir/contents.h"

typedef struct {
    int count; /* of spatial axes */
    int64_t padding, strides[3], dilations[3], kernel[3];
} Filter;

static Ints listed(const Filter *f, const int64_t *items) { return (Ints){items, f->count}; }

Status auto_pad(const Operator *op, int64_t padding, Attr *attr) {
    *attr = string_attr("auto_pad", padding == Padding_SAME ? "SAME_UPPER" : "NOTSET");
    return padding == Padding_SAME || padding == Padding_VALID ? OK
                                                               : unsupported(op->diag, "padding %" PRId64, padding);
}

/* The weights are input 1, and `perm` takes them to ONNX's order. */
static Status read_kernel(const Operator *op, int x, Ints perm, Filter *f) {
    TRY(check_rank_in(op, x, perm.count));
    TRY(check_rank_in(op, 1, perm.count));
    f->count = perm.count - 2;
    for (int i = 0; i < perm.count - 2; i++) {
        TRY(size_in(op, 1, (int)perm.items[i + 2], &f->kernel[i]));
        if (f->strides[i] < 1 || f->dilations[i] < 1) return fail(op->diag, "a stride or a dilation is not positive");
    }
    return auto_pad(op, f->padding, &(Attr){0});
}

static int64_t extent(const Filter *f, int i) { return (f->kernel[i] - 1) * f->dilations[i] + 1; }

/* ONNX Runtime refuses auto_pad with dilations, so SAME is spelled out wherever the pads are known. */
static bool find_same_pads(const Operator *op, const Filter *f, int64_t *pads) {
    const Shape *x = &real_in(op, 0)->type.shape;
    for (int i = 0; i < f->count; i++) {
        const bool is_known = op->b->folds && x->rank == f->count + 2 && dim_is_const(x->dims[i + 1]);
        if (!is_known && f->strides[i] > 1 && f->kernel[i] > 1) return false;
        const int64_t size = is_known ? x->dims[i + 1] : 1,
                      spare = size ? (size - 1) % f->strides[i] : f->strides[i] - 1;
        const int64_t total = max_i64(extent(f, i) - 1 - spare, 0);
        pads[i] = total / 2;
        pads[f->count + i] = total - pads[i];
    }
    return true;
}

/* `groups` counts only if the input's channels are not known. */
static Status convolve(const Operator *op, Filter f, Ints perm, int64_t groups, FlatField activation) {
    Builder *b = op->b;
    int64_t channels, per_group;
    TRY(read_kernel(op, 0, perm, &f));
    TRY(size_in(op, 1, (int)perm.items[1], &per_group));
    if (size_in(op, 0, -1, &channels) != OK) channels = per_group * groups;
    int64_t pads[6] = {0};
    Attr padding = ints_attr("pads", (Ints){pads, 2 * f.count});
    if (f.padding == Padding_SAME && !find_same_pads(op, &f, pads)) TRY(auto_pad(op, f.padding, &padding));
    const Attrs attrs =
        ATTRS(padding, ints_attr("kernel_shape", listed(&f, f.kernel)), ints_attr("strides", listed(&f, f.strides)),
              ints_attr("dilations", listed(&f, f.dilations)), int_attr("group", max_i64(channels / per_group, 1)));
    Value *x = build_channels_first(b, real_in(op, 0), perm.count), *w = weights_in(op, 1, perm);
    Value *y = EMIT_WITH(b, Conv, attrs, x, w, weights_in(op, 2, (Ints){0}));
    return give_activated(op, activation, build_channels_last(b, y, perm.count));
}

static Status conv_2d(Operator *op) {
    const Filter f = {.padding = option(op, Conv2D_padding),
                      .strides = {option(op, Conv2D_stride_h), option(op, Conv2D_stride_w)},
                      .dilations = {option(op, Conv2D_dilation_hfactor), option(op, Conv2D_dilation_wfactor)}};
    return convolve(op, f, INTS(0, 3, 1, 2), 1, Conv2D_fused_activation_function);
}

static Status depthwise_conv_2d(Operator *op) {
    const Filter f = {
        .padding = option(op, DepthwiseConv2D_padding),
        .strides = {option(op, DepthwiseConv2D_stride_h), option(op, DepthwiseConv2D_stride_w)},
        .dilations = {option(op, DepthwiseConv2D_dilation_hfactor), option(op, DepthwiseConv2D_dilation_wfactor)}};
    int64_t outputs;
    TRY(size_in(op, 1, -1, &outputs));
    const int64_t groups = outputs / max_i64(option(op, DepthwiseConv2D_depth_multiplier), 1);
    return convolve(op, f, INTS(3, 0, 1, 2), groups, DepthwiseConv2D_fused_activation_function);
}

static Filter filter_3d(const Operator *op) {
    return (Filter){.padding = option(op, Conv3D_padding),
                    .strides = {option(op, Conv3D_stride_d), option(op, Conv3D_stride_h), option(op, Conv3D_stride_w)},
                    .dilations = {option(op, Conv3D_dilation_dfactor), option(op, Conv3D_dilation_hfactor),
                                  option(op, Conv3D_dilation_wfactor)}};
}

static Status conv_3d(Operator *op) {
    return convolve(op, filter_3d(op), INTS(4, 3, 0, 1, 2), 1, Conv3D_fused_activation_function);
}

/* `excess` is by how much the windows reach past the result along each axis; negative if they fall short of it. */
static Value *build_transposed_conv(const Operator *op, const Filter *f, Ints perm, int x, const int64_t *excess) {
    int64_t pads[6], extra[3];
    for (int i = 0; i < f->count; i++) {
        pads[i] = max_i64(excess[i], 0) / 2;
        pads[f->count + i] = max_i64(excess[i], 0) - pads[i];
        extra[i] = max_i64(-excess[i], 0);
    }
    const Attrs attrs =
        ATTRS(ints_attr("kernel_shape", listed(f, f->kernel)), ints_attr("strides", listed(f, f->strides)),
              ints_attr("dilations", listed(f, f->dilations)), ints_attr("pads", (Ints){pads, 2 * f->count}),
              ints_attr("output_padding", listed(f, extra)));
    Value *input = build_channels_first(op->b, real_in(op, x), perm.count), *w = weights_in(op, 1, perm);
    Value *y = EMIT_WITH(op->b, ConvTranspose, attrs, input, w, weights_in(op, x ? 3 : 2, (Ints){0}));
    return build_channels_last(op->b, y, perm.count);
}

/* For a result whose size only the run tells: the largest that it can be, cut to that size. */
static Value *build_cut_to_size(const Operator *op, const Filter *f, Ints perm) {
    Builder *b = op->b;
    int64_t excess[3], spare[3];
    for (int i = 0; i < f->count; i++) {
        spare[i] = f->strides[i] - 1;
        excess[i] = -spare[i];
    }
    Value *y = build_transposed_conv(op, f, perm, 2, excess);
    Value *sizes = build_slice(b, vector_in(op, 0), 0, 1, f->count + 1);
    Value *reach = EMIT(b, Sub, build_sizes(b, y, 1, f->count + 1), build_ints(b, listed(f, spare)));
    Value *starts = EMIT(b, Div, EMIT(b, Max, EMIT(b, Sub, reach, sizes), build_int(b, 0)), build_int(b, 2));
    return EMIT(b, Slice, y, starts, EMIT(b, Add, starts, sizes), build_ints(b, listed(f, INTS(1, 2, 3).items)));
}

/* Input 0 is the result's shape, which a convolution with the same options would take to that of input 2. */
static Status convolve_back(const Operator *op, Filter f, Ints perm, FlatField activation) {
    TRY(read_kernel(op, 2, perm, &f));
    const Tensor *sizes = contents_of(op->r->scratch, &vector_in(op, 0)->type);
    const Shape *given = &stored_in(op, 2)->type.shape;
    int64_t excess[3];
    for (int i = 0; i < f.count; i++) {
        const Dim size = sizes && sizes->count == perm.count ? tensor_int(sizes, i + 1) : DIM_UNKNOWN;
        if (!dim_is_const(size)) return give_activated(op, activation, build_cut_to_size(op, &f, perm));
        if (size < 1 || size > INT32_MAX) return fail(op->diag, "the result's size %" PRId64 " is out of range", size);
        const int64_t steps = (size - (f.padding == Padding_SAME ? 1 : extent(&f, i))) / f.strides[i];
        if (given->rank == perm.count && dim_conflict(given->dims[i + 1], steps + 1))
            return unsupported(op->diag, "a result whose shape does not follow from its padding");
        excess[i] = steps * f.strides[i] + extent(&f, i) - size;
    }
    return give_activated(op, activation, build_transposed_conv(op, &f, perm, 2, excess));
}

static Status transpose_conv(Operator *op) {
    const Filter f = {.padding = option(op, TransposeConv_padding),
                      .strides = {option(op, TransposeConv_stride_h), option(op, TransposeConv_stride_w)},
                      .dilations = {1, 1}};
    return convolve_back(op, f, INTS(3, 0, 1, 2), TransposeConv_fused_activation_function);
}

static Status conv_3d_transpose(Operator *op) {
    return convolve_back(op, filter_3d(op), INTS(4, 3, 0, 1, 2), Conv3D_fused_activation_function);
}

Status custom_integers(const Operator *op, int count, int64_t *integers) {
    if (op->custom_options.size < (size_t)count * sizeof(int32_t)) return fail(op->diag, "its options are cut short");
    for (int i = 0; i < count; i++) {
        int32_t integer;
        memcpy(&integer, op->custom_options.data + (size_t)i * sizeof integer, sizeof integer);
        integers[i] = integer;
    }
    return OK;
}

/* MediaPipe's. Its options are a C struct, whose paddings count from 1. */
static Status transpose_conv_with_bias(Operator *op) {
    enum { PADDING, STRIDE_W, STRIDE_H, COUNT };
    int64_t options[COUNT], excess[2] = {0};
    TRY(custom_integers(op, COUNT, options));
    Filter f = {
        .padding = options[PADDING] - 1, .strides = {options[STRIDE_H], options[STRIDE_W]}, .dilations = {1, 1}};
    const Ints perm = INTS(3, 0, 1, 2);
    TRY(read_kernel(op, 0, perm, &f));
    for (int i = 0; i < 2 && f.padding == Padding_SAME; i++)
        excess[i] = f.kernel[i] - f.strides[i];
    return give(op, build_transposed_conv(op, &f, perm, 0, excess));
}

static Status fully_connected(Operator *op) {
    Builder *b = op->b;
    if (option(op, FullyConnected_weights_format)) return unsupported(op->diag, "shuffled weights");
    if (flat_has(op->options, FullyConnected_quant_spec)) return unsupported(op->diag, "a quantization specification");
    TRY(check_rank_in(op, 1, 2));
    Value *x = real_in(op, 0), *bias = weights_in(op, 2, (Ints){0}), *y;
    if (option(op, FullyConnected_keep_num_dims) && rank_in(op, 0) != 2) {
        y = EMIT(b, MatMul, x, weights_in(op, 1, INTS(1, 0)));
        if (bias) y = EMIT(b, Add, y, bias);
    } else {
        Value *w = weights_in(op, 1, (Ints){0});
        if (value_rank(x) != 2 || value_rank(w) != 2 || !dim_equal(x->type.shape.dims[1], w->type.shape.dims[1]))
            x = build_with_sizes(b, x, VALUES(build_ints(b, INTS(-1)), build_sizes(b, w, 1, 2)));
        y = EMIT_WITH(b, Gemm, ATTRS(int_attr("transB", 1)), x, w, bias);
    }
    return give_activated(op, FullyConnected_fused_activation_function, y);
}

static Value *matrices_in(const Operator *op, int i, bool is_adjoint) {
    const int rank = rank_in(op, i);
    int64_t perm[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        perm[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    return weights_in(op, i, is_adjoint ? (Ints){perm, rank} : (Ints){0});
}

static Status batch_matmul(Operator *op) {
    if (op->in[0]->dtype == DT_I8 && op->results[0]->dtype == DT_I32) return unsupported(op->diag, "an int32 result");
    Value *left = matrices_in(op, 0, option(op, BatchMatMul_adj_x));
    return give(op, EMIT(op->b, MatMul, left, matrices_in(op, 1, option(op, BatchMatMul_adj_y))));
}

const Translator tflite_layers[] = {
    {BUILTIN_CONV_2D, conv_2d, 2},
    {BUILTIN_DEPTHWISE_CONV_2D, depthwise_conv_2d, 2},
    {BUILTIN_CONV_3D, conv_3d, 2},
    {BUILTIN_TRANSPOSE_CONV, transpose_conv, 3},
    {BUILTIN_CONV_3D_TRANSPOSE, conv_3d_transpose, 3},
    {BUILTIN_CUSTOM, transpose_conv_with_bias, 3, .custom = "Convolution2DTransposeBias"},
    {BUILTIN_FULLY_CONNECTED, fully_connected, 2},
    {BUILTIN_BATCH_MATMUL, batch_matmul, 2},
    {0},
};
