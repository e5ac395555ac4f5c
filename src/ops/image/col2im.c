/* Col2Im: adds each column of the input, a block of pixels, to the place of its window in an image. */
#include "ir/walk.h"
#include "ops/nn/window.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

enum { COLUMNS, IMAGE_SHAPE, BLOCK_SHAPE };

static Shape window_counts(const Window *window) {
    Shape counts = {.rank = window->rank};
    for (int i = 0; i < window->rank; i++)
        counts.dims[i] = window->axes[i].output;
    return counts;
}

static Status col2im_infer(InferCtx *c) {
    const Shape *x = &c->in[COLUMNS]->shape;
    TRY(check_shape(c, COLUMNS, "the input", &SHAPE(DIM_UNKNOWN, DIM_UNKNOWN, DIM_UNKNOWN)));
    Shape image, block;
    TRY(given_shape(c, IMAGE_SHAPE, "image_shape", &image));
    TRY(given_shape(c, BLOCK_SHAPE, "block_shape", &block));
    if (image.rank == UNRANKED) return OK;

    Dim channels = DIM_UNKNOWN;
    if (shape_is_static(&block)) {
        Window window;
        TRY(window_resolve(c->diag, c->dims, c->attrs, shape_dims(&image), shape_dims(&block), &window));
        const Shape counts = window_counts(&window);
        const Dim taps = shape_product(NULL, &block, 0, block.rank);
        const Dim windows = shape_product(c->dims, &counts, 0, counts.rank);
        if (!dim_is_const(taps) || (shape_is_static(&counts) && !dim_is_const(windows)))
            return fail(c->diag, "the block or the image is too large");
        if (dim_is_const(x->dims[1]) && x->dims[1] % taps)
            return fail(c->diag, "axis 1 of shape %s does not hold whole blocks of shape %s", shape_text(x).text,
                        shape_text(&block).text);
        TRY(check_shape(c, COLUMNS, "the input", &SHAPE(x->dims[0], x->dims[1], windows)));
        channels = dim_div(c->dims, x->dims[1], taps);
    }
    c->out[0].shape = SHAPE(x->dims[0], channels);
    return shape_splice(c->diag, &c->out[0].shape, 2, 0, shape_dims(&image));
}

/* The pixel that each of a channel's `count` inputs belongs to, or -1 if it lies in the padding. */
static int64_t *target_pixels(Arena *arena, const Window *window, Ints block, int64_t count) {
    const Shape counts = window_counts(window);
    int64_t *pixels = NEW_ARRAY(arena, int64_t, count), tap[MAX_RANK] = {0}, place[MAX_RANK] = {0};
    for (int64_t i = 0; i < count; i++) {
        for (int a = 0; a < window->rank && pixels[i] >= 0; a++) {
            const WindowAxis *axis = &window->axes[a];
            const int64_t at = place[a] * axis->stride + tap[a] * axis->dilation - axis->pad_before;
            pixels[i] = at >= 0 && at < axis->input ? pixels[i] * axis->input + at : -1;
        }
        if (!next_index(window->rank, counts.dims, place)) next_index(window->rank, block.items, tap);
    }
    return pixels;
}

static Status col2im_eval(EvalCtx *c) {
    const Tensor *x = c->in[COLUMNS], *y = &c->out[0];
    const Ints block = input_ints(c, BLOCK_SHAPE);
    Window window;
    TRY(window_resolve(c->diag, NULL, c->attrs, spatial_dims(&y->shape), block, &window));
    const int64_t planes = shape_span(&y->shape, 0, 2), count = x->count / planes, area = y->count / planes;
    const int64_t *pixels = target_pixels(c->scratch, &window, block, count);

    /* Integers wrap, and the others add up in double. */
    const bool is_real = dtype_is_float(x->dtype);
    const double *reals = is_real ? tensor_reals(c->scratch, x) : NULL;
    const int64_t *ints = is_real ? NULL : tensor_ints(c->scratch, x);
    void *sums = NEW_ARRAY(c->scratch, int64_t, y->count);
    for (int64_t plane = 0; plane < planes; plane++)
        for (int64_t i = 0; i < count; i++) {
            if (pixels[i] < 0) continue;
            if (is_real)
                ((double *)sums)[plane * area + pixels[i]] += reals[plane * count + i];
            else
                ((uint64_t *)sums)[plane * area + pixels[i]] += (uint64_t)ints[plane * count + i];
        }
    if (is_real)
        tensor_set_reals(y, sums);
    else
        tensor_set_ints(y, sums);
    return OK;
}

const OpDef op_Col2Im = {.name = "Col2Im",
                         .signature = "T i64 i64 -> T",
                         .types = {NUMBER_TYPES | BIT(DT_BOOL)},
                         .attrs = "dilations:I pads:I strides:I",
                         .shape_inputs = BIT(IMAGE_SHAPE) | BIT(BLOCK_SHAPE),
                         .infer = col2im_infer,
                         .eval = col2im_eval};
