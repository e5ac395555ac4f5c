/* Col2Im: adds each column of the input, a block of pixels, to the place of its window in an image. */
#include "ir/walk.h"
#include "ops/math/number.h"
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

/* Adjacent inputs of one channel that miss the padding, and the pixel that the first belongs to. */
typedef struct {
    int64_t input, pixel, count;
} Run;

/* One run for each row of windows under each tap. */
static Run *list_runs(Arena *arena, const Window *window, Ints block, int64_t count) {
    const Shape counts = window_counts(window);
    const int last = window->rank - 1;
    Run *runs = NEW_ARRAY(arena, Run, count);
    int64_t tap[MAX_RANK] = {0}, place[MAX_RANK] = {0};
    for (int64_t i = 0; i < count; i++) {
        const WindowAxis *row = &window->axes[last];
        const IndexRange inside =
            steps_inside(tap[last] * row->dilation - row->pad_before, row->stride, row->output, row->input);
        runs[i] = (Run){i * row->output + inside.first, 0, inside.count};
        place[last] = inside.first;
        for (int a = 0; a <= last && runs[i].count; a++) {
            const WindowAxis *axis = &window->axes[a];
            const int64_t at = place[a] * axis->stride + tap[a] * axis->dilation - axis->pad_before;
            if (at >= 0 && at < axis->input)
                runs[i].pixel = runs[i].pixel * axis->input + at;
            else
                runs[i].count = 0;
        }
        if (!next_index(last, counts.dims, place)) next_index(window->rank, block.items, tap);
    }
    return runs;
}

/* Integers wrap, and the others add up in double. */
VECTORIZED static void add_runs(Domain domain, const Run *runs, int64_t count, int64_t stride,
                                const Number *restrict inputs, Number *restrict sums) {
    for (const Run *run = runs; run < runs + count; run++) {
        const Number *from = inputs + run->input;
        Number *to = sums + run->pixel;
        if (domain == AS_REAL && stride == 1)
            for (int64_t i = 0; i < run->count; i++)
                (&to->real)[i] += (&from->real)[i];
        else if (domain == AS_REAL)
            for (int64_t i = 0; i < run->count; i++)
                to[i * stride].real += from[i].real;
        else
            for (int64_t i = 0; i < run->count; i++)
                to[i * stride].bits += from[i].bits;
    }
}

static Status col2im_eval(EvalCtx *c) {
    const Tensor *x = c->in[COLUMNS], *y = &c->out[0];
    const Ints block = input_ints(c, BLOCK_SHAPE);
    Window window;
    TRY(window_resolve(c->diag, NULL, c->attrs, spatial_dims(&y->shape), block, &window));
    const WindowAxis *row = &window.axes[window.rank - 1];
    const int64_t planes = shape_span(&y->shape, 0, 2), count = x->count / planes, area = y->count / planes;
    const int64_t run_count = count ? count / row->output : 0;
    const Run *runs = list_runs(c->scratch, &window, block, run_count);
    const Domain domain = domain_of(x->dtype);
    Number *inputs = NEW_ARRAY(c->scratch, Number, count), *sums = NEW_ARRAY(c->scratch, Number, area);
    for (int64_t plane = 0; plane < planes; plane++) {
        load_numbers(domain, x->dtype, tensor_at(x, plane * count), 1, count, inputs);
        memset(sums, 0, (size_t)area * sizeof *sums);
        add_runs(domain, runs, run_count, row->stride, inputs, sums);
        store_numbers(domain, y->dtype, tensor_at(y, plane * area), area, sums);
    }
    return OK;
}

const OpDef op_Col2Im = {.name = "Col2Im",
                         .signature = "T i64 i64 -> T",
                         .types = {NUMBER_TYPES | BIT(DT_BOOL)},
                         .attrs = "dilations:I pads:I strides:I",
                         .shape_inputs = BIT(IMAGE_SHAPE) | BIT(BLOCK_SHAPE),
                         .infer = col2im_infer,
                         .eval = col2im_eval};
