/* Resize: one of TFLite's two operators where it gives the same, and otherwise gathers and weights along each axis. */
#include "ops/image/resize.h"

#include "formats/tflite/write/select.h"

#include <math.h>

typedef struct {
    bool aligns_corners, centers_pixels;
} Sampling;

static bool is_untouched(const ResizeAxis *axis) {
    return dim_equal(axis->from, axis->to) && (axis->scale == 1 || isnan(axis->scale));
}
static bool is_fixed(const ResizeAxis *axis) { return dim_is_const(axis->from) && dim_is_const(axis->to); }
static bool is_whole_multiple(const ResizeAxis *axis) { return axis->scale >= 1 && axis->scale == floor(axis->scale); }

/* PyTorch's form takes a lone pixel from the start of the axis, not from its middle. */
static bool is_half_pixel(const Resize *resize, const ResizeAxis *axis) {
    return resize->transform <= PYTORCH_HALF_PIXEL && !(resize->transform == PYTORCH_HALF_PIXEL && axis->to == 1);
}

static bool takes_sizes_as_given(const Choice *c) {
    return c->in[3] && same_text(attr_string(c->node->attrs, "keep_aspect_ratio_policy", "stretch"), "stretch");
}

/* TFLite's scale is always the ratio of the sizes. */
static bool scales_by_sizes(const Choice *c, const ResizeAxis *axis) {
    if (is_fixed(axis)) return fabs(axis->scale * (double)axis->from - (double)axis->to) < 1e-4;
    return is_whole_multiple(axis) || takes_sizes_as_given(c);
}

/* As RESIZE_NEAREST_NEIGHBOR computes it. */
static int64_t nearest_source(const ResizeAxis *axis, Sampling sampling, int64_t position) {
    const int64_t corner = sampling.aligns_corners && axis->to > 1;
    const float place = ((float)position + (sampling.centers_pixels ? 0.5f : 0)) *
                        ((float)(axis->from - corner) / (float)(axis->to - corner));
    return min_i64((int64_t)(sampling.aligns_corners ? roundf(place) : floorf(place)), axis->from - 1);
}

static bool picks_alike(const Choice *c, const Resize *resize, int index, Sampling sampling) {
    const ResizeAxis *axis = &resize->axes[index];
    if (is_fixed(axis)) {
        const ResizeTable table = resize_table(c->scratch, resize, NULL, index);
        for (int64_t i = 0; table.taps && i < axis->to; i++)
            if (table.indices[i] != nearest_source(axis, sampling, i)) return false;
        return true;
    }
    if (!scales_by_sizes(c, axis)) return false;
    const bool rounds =
        resize->rounding == ROUND_PREFER_CEIL || (resize->rounding == ROUND_PREFER_FLOOR && is_whole_multiple(axis));
    if (sampling.aligns_corners) return resize->transform == ALIGN_CORNERS && resize->rounding == ROUND_PREFER_CEIL;
    if (sampling.centers_pixels) return is_half_pixel(resize, axis) && rounds;
    return resize->transform == ASYMMETRIC && resize->rounding == ROUND_FLOOR;
}

static bool blends_alike(const Choice *c, const Resize *resize, int index, Sampling sampling) {
    const ResizeAxis *axis = &resize->axes[index];
    if (resize->mode != RESIZE_LINEAR || (resize->antialias && !(axis->scale >= 1))) return false;
    if (sampling.aligns_corners) return resize->transform == ALIGN_CORNERS;
    if (!scales_by_sizes(c, axis)) return false;
    if (!sampling.centers_pixels) return resize->transform == ASYMMETRIC;
    return is_half_pixel(resize, axis);
}

static Value *build_new_size(Choice *c, const Resize *resize, int index) {
    Builder *b = c->b;
    const ResizeAxis *axis = &resize->axes[index];
    if (dim_is_const(axis->to)) return build_ints(b, INTS(axis->to));
    for (int i = 0; c->in[3] && i < resize->listed_count; i++)
        if (resize->listed[i] == index) return EMIT(b, Gather, c->in[3], build_ints(b, INTS(i)));
    Value *size = build_size(b, c->in[0], index);
    if (is_untouched(axis)) return size;
    return build_cast(b, build_scaled(b, build_cast(b, size, DT_F32), axis->scale), DT_I64);
}

/* `first` is the axis of the height. */
static bool give_builtin_resize(Choice *c, const Resize *resize, int first, Sampling sampling) {
    const bool is_nearest = resize->mode == RESIZE_NEAREST;
    for (int i = 0; i < resize->rank; i++) {
        const bool is_spatial = i == first || i == first + 1;
        if (is_untouched(&resize->axes[i])) continue;
        if (!dim_is_const(resize->axes[i].to) && c->in[3] && !takes_sizes_as_given(c)) return false;
        if (!is_spatial || !(is_nearest ? picks_alike : blends_alike)(c, resize, i, sampling)) return false;
    }
    Builder *b = c->b;
    Value *size = build_cast(
        b, build_size_list(b, VALUES(build_new_size(c, resize, first), build_new_size(c, resize, first + 1))), DT_I32);
    const Ints there = first == 1 ? INTS(0, 1, 2, 3) : INTS(0, 2, 3, 1);
    const Shape shape = shape_permute(shape_of(c->node->out[0]), there.items);
    const Ints options = is_nearest ? OPTIONS(ResizeNearestNeighbor_align_corners, sampling.aligns_corners,
                                              ResizeNearestNeighbor_half_pixel_centers, sampling.centers_pixels)
                                    : OPTIONS(ResizeBilinear_align_corners, sampling.aligns_corners,
                                              ResizeBilinear_half_pixel_centers, sampling.centers_pixels);
    Value *y = emit(b, is_nearest ? BUILTIN_RESIZE_NEAREST_NEIGHBOR : BUILTIN_RESIZE_BILINEAR, options,
                    VALUES(build_transpose(b, c->in[0], there), size), DT_F32, &shape);
    c->out[0] = first == 1 ? y : build_transpose(b, y, INTS(0, 3, 1, 2));
    return true;
}

static Value *build_resampled(Choice *c, const Resize *resize, int axis, Value *x) {
    Builder *b = c->b;
    const ResizeTable table = resize_table(c->scratch, resize, NULL, axis);
    const int64_t length = resize->axes[axis].to;
    Shape shape = {resize->rank - axis, {length}};
    for (int i = 1; i < shape.rank; i++)
        shape.dims[i] = 1;
    int64_t *indices = NEW_ARRAY(c->scratch, int64_t, length);
    double *weights = NEW_ARRAY(c->scratch, double, length);
    Value *sum = x;
    for (int64_t tap = 0; tap < table.taps; tap++) {
        for (int64_t i = 0; i < length; i++) {
            indices[i] = table.indices[i * table.taps + tap];
            weights[i] = table.weights[i * table.taps + tap];
        }
        Value *term =
            EMIT_WITH(b, Gather, ATTRS(int_attr("axis", axis)), x, build_ints(b, (Ints){indices, (int)length}));
        if (resize->mode != RESIZE_NEAREST) term = EMIT(b, Mul, term, build_reals(b, DT_F32, shape, weights));
        sum = tap ? EMIT(b, Add, sum, term) : term;
    }
    return sum;
}

static Status select_resize(Choice *c) {
    static const Sampling samplings[] = {{0}, {.centers_pixels = true}, {.aligns_corners = true}};
    const InferCtx context = node_context(c->b->diag, c->scratch, c->node);
    Resize resize;
    TRY(resize_resolve(&context, &resize));
    if (resize.transform == TF_CROP_AND_RESIZE) return refuse(c, "it cannot crop");
    if (!c->in[3] && !is_const(c->in[2])) return refuse(c, "`scales` must be a constant");
    if (c->in[0]->type.dtype != DT_F32) return refuse(c, "it cannot compute in %s", dtype_name(c->in[0]->type.dtype));
    for (int i = 0; i < resize.rank; i++)
        if (resize.axes[i].from == 0 || resize.axes[i].to == 0) return refuse(c, "it takes no empty tensor");
    for (int first = 1; first <= 2 && resize.rank == 4; first++)
        for (int i = 0; i < COUNT_OF(samplings); i++)
            if (give_builtin_resize(c, &resize, first, samplings[i])) return OK;

    Value *y = c->in[0];
    for (int i = 0; i < resize.rank; i++) {
        if (is_untouched(&resize.axes[i])) continue;
        if (!is_fixed(&resize.axes[i])) return refuse(c, "this way of resizing needs fixed sizes");
        y = build_resampled(c, &resize, i, y);
    }
    return give(c, y);
}

/* The blocks of TFLite's are in the order that ONNX calls DCR. */
static Status select_blocks(Choice *c) {
    const Node *node = c->node;
    if (!same_text(attr_string(node->attrs, "mode", "DCR"), "DCR")) return node->op->decompose(c->b, node, c->out);
    const Ints there = INTS(0, 2, 3, 1);
    const Shape shape = shape_permute(shape_of(node->out[0]), there.items);
    Value *y = emit(c->b, c->row->code, OPTIONS(DepthToSpace_block_size, attr_int(node->attrs, "blocksize", 1)),
                    VALUES(build_transpose(c->b, c->in[0], there)), c->in[0]->type.dtype, &shape);
    return give(c, build_transpose(c->b, y, INTS(0, 3, 1, 2)));
}

const Selection resize_selections[] = {
    {&op_Resize, select_resize, F32 | INT_TYPES},
    {&op_DepthToSpace, select_blocks, ARITHMETIC, BUILTIN_DEPTH_TO_SPACE},
    {&op_SpaceToDepth, select_blocks, ARITHMETIC, BUILTIN_SPACE_TO_DEPTH},
    {0},
};
