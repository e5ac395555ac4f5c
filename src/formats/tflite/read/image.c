/* Pools and resizing. */
#include "formats/tflite/read/reader.h"

static Status image_in(const Operator *op, Value **x) {
    *x = build_channels_first(op->b, real_in(op, 0), 4);
    return check_rank_in(op, 0, 4);
}

static Status pool(Operator *op) {
    Builder *b = op->b;
    Value *x;
    Attr padding;
    TRY(image_in(op, &x));
    TRY(auto_pad(op, option(op, Pool2D_padding), &padding));
    const Attrs attrs = ATTRS(
        padding, ints_attr("kernel_shape", INTS(option(op, Pool2D_filter_height), option(op, Pool2D_filter_width))),
        ints_attr("strides", INTS(option(op, Pool2D_stride_h), option(op, Pool2D_stride_w))));
    const bool is_l2 = op->code == BUILTIN_L2_POOL_2D;
    Value *y = build_outputs(b, op->core, attrs, VALUES(is_l2 ? EMIT(b, Mul, x, x) : x), 1)[0];
    return give_activated(op, Pool2D_fused_activation_function,
                          build_channels_last(b, is_l2 ? EMIT(b, Sqrt, y) : y, 4));
}

static Status resize(Operator *op) {
    const bool is_linear = op->code == BUILTIN_RESIZE_BILINEAR;
    const bool aligns = option(op, is_linear ? ResizeBilinear_align_corners : ResizeNearestNeighbor_align_corners);
    const bool centres =
        option(op, is_linear ? ResizeBilinear_half_pixel_centers : ResizeNearestNeighbor_half_pixel_centers);
    if (aligns && centres) return unsupported(op->diag, "both aligned corners and half-pixel centres");
    Builder *b = op->b;
    Value *x;
    TRY(image_in(op, &x));
    const Attrs attrs = ATTRS(string_attr("mode", is_linear ? "linear" : "nearest"),
                              string_attr("coordinate_transformation_mode", aligns    ? "align_corners"
                                                                            : centres ? "half_pixel"
                                                                                      : "asymmetric"),
                              string_attr("nearest_mode", aligns || centres ? "round_prefer_ceil" : "floor"));
    Value *sizes = build_size_list(b, VALUES(build_sizes(b, x, 0, 2), vector_in(op, 1)));
    return give(op, build_channels_last(b, EMIT_WITH(b, Resize, attrs, x, NULL, NULL, sizes), 4));
}

static Status move_blocks(Operator *op) {
    Value *x;
    TRY(image_in(op, &x));
    const FlatField size = op->code == BUILTIN_SPACE_TO_DEPTH ? SpaceToDepth_block_size : DepthToSpace_block_size;
    Value *y = build_outputs(op->b, op->core, ATTRS(int_attr("blocksize", option(op, size))), VALUES(x), 1)[0];
    return give(op, build_channels_last(op->b, y, 4));
}

/* MediaPipe's pool and its inverse share these options, and pass a place within each window as a float. */
enum { PADDING, STRIDE_W, STRIDE_H, WIDTH, HEIGHT, ACTIVATION, POOL_OPTIONS };

static Status read_tiling(const Operator *op, int64_t *options) {
    TRY(custom_integers(op, POOL_OPTIONS, options));
    TRY(check_rank_in(op, 0, 4));
    if (options[WIDTH] < 1 || options[HEIGHT] < 1) return fail(op->diag, "its window is empty");
    if (options[WIDTH] == options[STRIDE_W] && options[HEIGHT] == options[STRIDE_H]) return OK;
    return unsupported(op->diag, "strides other than its window");
}

static Status pool_with_places(Operator *op) {
    Builder *b = op->b;
    int64_t o[POOL_OPTIONS], height, width, channels;
    TRY(read_tiling(op, o));
    TRY(size_in(op, 0, 1, &height));
    TRY(size_in(op, 0, 2, &width));
    TRY(size_in(op, 0, 3, &channels));
    if (height % o[HEIGHT] || width % o[WIDTH]) return unsupported(op->diag, "windows that do not tile its input");
    const int64_t rows = height / o[HEIGHT], columns = width / o[WIDTH];
    Value *x = EMIT(b, Reshape, real_in(op, 0), build_ints(b, INTS(0, rows, o[HEIGHT], columns, o[WIDTH], channels)));
    x = build_transpose(b, x, INTS(0, 1, 3, 2, 4, 5));
    x = EMIT(b, Reshape, x, build_ints(b, INTS(0, rows, columns, -1, channels)));
    Value *places = EMIT_WITH(b, ArgMax, ATTRS(int_attr("axis", 3), int_attr("keepdims", 0)), x);
    op->out[1] = EMIT(b, Add, build_cast(b, places, DT_F32), build_scalar(b, DT_F32, 0.1));
    op->out[0] = EMIT_WITH(b, ReduceMax, ATTRS(int_attr("keepdims", 0)), x, build_ints(b, INTS(3)));
    return activate(op, o[ACTIVATION], &op->out[0]);
}

static Status unpool(Operator *op) {
    Builder *b = op->b;
    int64_t o[POOL_OPTIONS];
    TRY(read_tiling(op, o));
    Value *x = real_in(op, 0), *axes = build_ints(b, INTS(2, 4));
    Value *places = EMIT(b, Range, build_int(b, 0), build_int(b, o[HEIGHT] * o[WIDTH]), build_int(b, 1));
    places = EMIT(b, Reshape, places, build_ints(b, INTS(o[HEIGHT], 1, o[WIDTH], 1)));
    Value *is_chosen = EMIT(b, Equal, EMIT(b, Unsqueeze, indices_in(op, 1), axes), places);
    Value *y = EMIT(b, Where, is_chosen, EMIT(b, Unsqueeze, x, axes), build_scalar(b, x->type.dtype, 0));
    Value *shape = EMIT(b, Mul, EMIT(b, Shape, x), build_ints(b, INTS(1, o[HEIGHT], o[WIDTH], 1)));
    return give(op, build_with_sizes(b, y, VALUES(shape)));
}

const Translator tflite_images[] = {
    {BUILTIN_AVERAGE_POOL_2D, pool, 1, &op_AveragePool},
    {BUILTIN_L2_POOL_2D, pool, 1, &op_AveragePool},
    {BUILTIN_MAX_POOL_2D, pool, 1, &op_MaxPool},
    {BUILTIN_RESIZE_BILINEAR, resize, 2},
    {BUILTIN_RESIZE_NEAREST_NEIGHBOR, resize, 2},
    {BUILTIN_SPACE_TO_DEPTH, move_blocks, 1, &op_SpaceToDepth},
    {BUILTIN_DEPTH_TO_SPACE, move_blocks, 1, &op_DepthToSpace},
    {BUILTIN_CUSTOM, pool_with_places, 1, .outputs = 2, .custom = "MaxPoolingWithArgmax2D"},
    {BUILTIN_CUSTOM, unpool, 2, .custom = "MaxUnpooling2D"},
    {0},
};
