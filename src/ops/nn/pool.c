/* MaxPool, AveragePool and LpPool. */
#include "ir/walk.h"
#include "ops/nn/window.h"
#include "ops/ops.h"

#include <math.h>

static Status resolve(Diag *diag, DimPool *pool, Attrs attrs, const Shape *x, Window *window) {
    TRY(check_spatial(diag, x));
    return window_resolve(diag, pool, attrs, spatial_dims(x), attr_ints(attrs, "kernel_shape"), window);
}

static Status pool_infer(InferCtx *c) {
    const Shape *x = &c->in[0]->shape;
    TRY(check_attr_positive(c->diag, c->attrs, "p"));
    Window window;
    TRY(resolve(c->diag, c->dims, c->attrs, x, &window));
    for (int i = 0; i < c->out_count; i++)
        c->out[i].shape = window_output_shape(&window, x->dims[0], x->dims[1]);
    return OK;
}

/* The elements of a plane that one window covers. */
typedef struct {
    int64_t *offsets;
    int64_t count;
    double padded_count; /* with those in the padding, but not those beyond it */
} Taps;

static void find_taps(const Window *window, const int64_t *position, Taps *taps) {
    taps->offsets[0] = 0;
    taps->padded_count = 1;
    taps->count = 1;
    for (int i = 0; i < window->rank; i++) {
        const WindowAxis *axis = &window->axes[i];
        const int64_t start = position[i] * axis->stride, padded = axis->pad_before + axis->input + axis->pad_after;
        const IndexRange inside = steps_inside(start - axis->pad_before, axis->dilation, axis->kernel, axis->input);
        taps->padded_count *= (double)steps_inside(start, axis->dilation, axis->kernel, padded).count;
        /* Each offset so far becomes a row of them; from the back, so that this works in place. */
        for (int64_t t = taps->count - 1; t >= 0; t--) {
            const int64_t row = taps->offsets[t] * axis->input + start - axis->pad_before;
            for (int64_t k = 0; k < inside.count; k++)
                taps->offsets[t * inside.count + k] = row + (inside.first + k) * axis->dilation;
        }
        taps->count *= inside.count;
    }
}

/* The offset of the first largest element, where NaN counts as the smallest; -1 if the window holds only padding. */
static int64_t find_largest(const double *plane, const Taps *taps) {
    int64_t best = taps->count ? taps->offsets[0] : -1;
    for (int64_t t = 1; t < taps->count; t++)
        if (plane[taps->offsets[t]] > plane[best] || isnan(plane[best])) best = taps->offsets[t];
    return best;
}

static double sum_of(const double *plane, const Taps *taps) {
    double sum = 0;
    for (int64_t t = 0; t < taps->count; t++)
        sum += plane[taps->offsets[t]];
    return sum;
}

static int64_t to_column_major(const Window *window, int64_t offset) {
    int64_t reversed = 0;
    for (int i = window->rank - 1; i >= 0; offset /= window->axes[i--].input)
        reversed = reversed * window->axes[i].input + offset % window->axes[i].input;
    return reversed;
}

typedef struct {
    Window window;
    int64_t planes, in_size, out_size;
    double *x, *y;
    Taps taps;
    int64_t position[MAX_SPATIAL];
} Pooling;

static Status start_pooling(EvalCtx *c, Pooling *p) {
    const AxisView in = axis_view(&c->in[0]->shape, 1);
    *p = (Pooling){.planes = in.outer * in.length,
                   .in_size = in.inner,
                   .out_size = axis_view(&c->out[0].shape, 1).inner,
                   .x = tensor_reals(c->scratch, c->in[0]),
                   .y = NEW_ARRAY(c->scratch, double, c->out[0].count)};
    TRY(resolve(c->diag, NULL, c->attrs, &c->in[0]->shape, &p->window));
    int64_t most_taps = 1;
    for (int i = 0; i < p->window.rank; i++)
        most_taps *= clamp_i64(p->window.axes[i].input, 1, p->window.axes[i].kernel);
    p->taps.offsets = NEW_ARRAY(c->scratch, int64_t, most_taps);
    return OK;
}

/* Windows come in the order of the output's elements. Each serves all planes. */
static const Taps *next_window(EvalCtx *c, Pooling *p) {
    find_taps(&p->window, p->position, &p->taps);
    next_index(p->window.rank, c->out[0].shape.dims + 2, p->position);
    return &p->taps;
}

static Status max_pool_eval(EvalCtx *c) {
    Pooling p;
    TRY(start_pooling(c, &p));
    const DType dtype = c->in[0]->dtype;
    const double lowest = dtype_is_int(dtype) ? (double)dtype_int_min(dtype) : -INFINITY;
    const bool is_column_major = attr_int(c->attrs, "storage_order", 0);
    int64_t *indices = c->out_count > 1 ? c->out[1].data : NULL;
    for (int64_t i = 0; i < p.out_size; i++) {
        const Taps *taps = next_window(c, &p);
        for (int64_t plane = 0; plane < p.planes; plane++) {
            const int64_t base = plane * p.in_size, best = find_largest(p.x + base, taps), at = plane * p.out_size + i;
            p.y[at] = best < 0 ? lowest : p.x[base + best];
            if (indices)
                indices[at] = best < 0 ? -1 : base + (is_column_major ? to_column_major(&p.window, best) : best);
        }
    }
    tensor_set_reals(&c->out[0], p.y);
    return OK;
}

static Status average_pool_eval(EvalCtx *c) {
    Pooling p;
    TRY(start_pooling(c, &p));
    const bool counts_padding = attr_int(c->attrs, "count_include_pad", 0);
    for (int64_t i = 0; i < p.out_size; i++) {
        const Taps *taps = next_window(c, &p);
        const double count = fmax(counts_padding ? taps->padded_count : (double)taps->count, 1);
        for (int64_t plane = 0; plane < p.planes; plane++)
            p.y[plane * p.out_size + i] = sum_of(p.x + plane * p.in_size, taps) / count;
    }
    tensor_set_reals(&c->out[0], p.y);
    return OK;
}

static Status lp_pool_eval(EvalCtx *c) {
    Pooling p;
    TRY(start_pooling(c, &p));
    const double power = (double)attr_int(c->attrs, "p", 2);
    for (int64_t i = 0; i < c->in[0]->count; i++)
        p.x[i] = pow(fabs(p.x[i]), power);
    for (int64_t i = 0; i < p.out_size; i++) {
        const Taps *taps = next_window(c, &p);
        for (int64_t plane = 0; plane < p.planes; plane++)
            p.y[plane * p.out_size + i] = pow(sum_of(p.x + plane * p.in_size, taps), 1 / power);
    }
    tensor_set_reals(&c->out[0], p.y);
    return OK;
}

#define POOL_OP(Name, own_attrs, ...)                                                                                  \
    const OpDef op_##Name = {.name = #Name,                                                                            \
                             .attrs =                                                                                  \
                                 "auto_pad:s ceil_mode:i dilations:I kernel_shape:I! pads:I strides:I " own_attrs,     \
                             .flags = OP_HAS_LAYOUT,                                                                   \
                             .infer = pool_infer,                                                                      \
                             __VA_ARGS__}

POOL_OP(MaxPool, "storage_order:i", .signature = "T -> T i64?", .types = {FLOAT_TYPES | BYTE_TYPES},
        .eval = max_pool_eval);
POOL_OP(AveragePool, "count_include_pad:i", .signature = "T -> T", .types = {FLOAT_TYPES}, .eval = average_pool_eval);
POOL_OP(LpPool, "p:i", .signature = "T -> T", .types = {FLOAT_TYPES}, .eval = lp_pool_eval);
