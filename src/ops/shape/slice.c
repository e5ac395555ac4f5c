#include "ops/shape/slice.h"

#include "ops/ops.h"

#define BEYOND_ANY_SIZE (INT64_C(1) << 62)
#define BEYOND_ANY_COUNT 0x1p46 /* of elements: 64 TiB at the least */

/* A bound as a position, not yet clamped. The limits of int32 stand for the ends too, as the specification advises,
 * unless the axis is known to be longer. */
static Dim position(DimPool *pool, Dim bound, Dim size) {
    if (dim_is_const(bound)) {
        const bool is_long = dim_is_const(size) && size >= INT32_MAX;
        const bool is_end = !is_long && (bound == INT32_MAX || bound == INT32_MIN || bound == -INT32_MAX);
        if (is_end || bound >= BEYOND_ANY_SIZE || bound <= -BEYOND_ANY_SIZE) return bound > 0 ? size : -1;
    }
    if (dim_at_least(pool, bound, 0)) return bound;
    /* 1 or 0. It stays symbolic for x[-N:], which is all of x when N is 0. */
    const Dim is_negative = dim_min(pool, dim_max(pool, dim_sub(pool, 0, bound), 0), 1);
    return dim_add(pool, bound, dim_mul(pool, is_negative, size));
}

/* How much of [low, high) lies in [0, size). Subtracting before clamping lets symbols cancel. */
static Dim overlap(DimPool *pool, Dim low, Dim high, Dim size) {
    const Dim up_to_high = dim_min(pool, dim_sub(pool, high, low), high);
    const Dim up_to_size = dim_min(pool, dim_sub(pool, size, low), size);
    return dim_max(pool, dim_min(pool, up_to_high, up_to_size), 0);
}

static SliceAxis slice_axis(DimPool *pool, Dim size, Dim start, Dim end, Dim step) {
    if (!dim_is_const(step)) return (SliceAxis){DIM_UNKNOWN, step, DIM_UNKNOWN};
    step = clamp_i64(step, -BEYOND_ANY_SIZE, BEYOND_ANY_SIZE);
    Dim first = position(pool, start, size), span;
    const Dim stop = position(pool, end, size);
    if (step > 0) {
        if (dim_equal(dim_add(pool, start, size), 0)) first = 0;
        span = first == 0 && dim_equal(stop, size) ? size : overlap(pool, first, stop, size);
        first = dim_max(pool, first, 0);
    } else {
        Dim high = dim_add(pool, first, 1);
        high = dim_at_least(pool, high, size) ? size : dim_max(pool, high, 1);
        span = overlap(pool, dim_add(pool, stop, 1), high, size);
        first = dim_sub(pool, dim_min(pool, high, size), 1);
    }
    const Dim count = dim_ceil_div(pool, span, step < 0 ? -step : step);
    return (SliceAxis){first, count == 0 || count == 1 ? 1 : step, count};
}

/* tf2onnx writes 10^9 for "to the end". It is the end at every size if no tensor could be that long. */
static Dim effective_end(const Shape *shape, int axis, Dim end) {
    if (dim_is_const(shape->dims[axis]) || !dim_is_const(end) || end <= 0) return end;
    const Dim others =
        dim_mul(NULL, shape_product(NULL, shape, 0, axis), shape_product(NULL, shape, axis + 1, shape->rank));
    return dim_is_const(others) && (double)others * (double)end >= BEYOND_ANY_COUNT ? INT64_MAX : end;
}

Status slice_resolve(const InferCtx *c, Slice *slice) {
    const Shape *shape = &c->in[0]->shape;
    Ints starts, ends, steps, given_axes = known_ints(c, 3);
    TRY(known_vector(c, 1, "starts", &starts));
    TRY(known_vector(c, 2, "ends", &ends));
    TRY(known_vector(c, 4, "steps", &steps));

    const bool axes_are_known = c->in[3] ? given_axes.items : starts.items;
    slice->rank = shape->rank;
    for (int i = 0; i < shape->rank; i++)
        slice->axes[i] =
            axes_are_known ? (SliceAxis){0, 1, shape->dims[i]} : (SliceAxis){DIM_UNKNOWN, DIM_UNKNOWN, DIM_UNKNOWN};
    if (!axes_are_known) return OK;

    const int count = starts.items ? starts.count : given_axes.count;
    int axes[MAX_RANK];
    TRY(listed_axes(c->diag, given_axes, count, shape->rank, axes));
    TRY(check_length(c->diag, "ends", ends, count));
    TRY(check_length(c->diag, "steps", steps, count));
    for (int i = 0; i < count; i++) {
        const Dim step = ints_at(steps, i, c->in[4] ? DIM_UNKNOWN : 1);
        if (step == 0) return fail(c->diag, "the step on axis %d is 0", axes[i]);
        slice->axes[axes[i]] = slice_axis(c->dims, shape->dims[axes[i]], ints_at(starts, i, DIM_UNKNOWN),
                                          effective_end(shape, axes[i], ints_at(ends, i, DIM_UNKNOWN)), step);
    }
    return OK;
}

Strides slice_strides(const Slice *slice, const Shape *input, int64_t *offset) {
    Strides strides = dense_strides(input);
    *offset = 0;
    for (int i = 0; i < slice->rank; i++) {
        *offset += slice->axes[i].start * strides.of[i];
        strides.of[i] *= slice->axes[i].step;
    }
    return strides;
}

Value *build_slice(Builder *b, Value *x, int axis, int64_t start, int64_t end) {
    return EMIT(b, Slice, x, build_ints(b, INTS(start)), build_ints(b, INTS(end)), build_ints(b, INTS(axis)));
}

static Status slice_infer(InferCtx *c) {
    Slice slice;
    TRY(slice_resolve(c, &slice));
    c->out[0].shape.rank = slice.rank;
    for (int i = 0; i < slice.rank; i++)
        c->out[0].shape.dims[i] = slice.axes[i].count;
    return OK;
}

static Status slice_eval(EvalCtx *c) {
    const InferCtx operands = eval_context(c);
    Slice slice;
    TRY(slice_resolve(&operands, &slice));
    int64_t offset;
    const Strides strides = slice_strides(&slice, &c->in[0]->shape, &offset);
    tensor_fill_from(&c->out[0], tensor_at(c->in[0], offset), strides);
    return OK;
}

const OpDef op_Slice = {.name = "Slice",
                        .signature = "T I I I? I? -> T",
                        .shape_inputs = BIT(1) | BIT(2) | BIT(3) | BIT(4),
                        .dim_inputs = BIT(0),
                        .infer = slice_infer,
                        .eval = slice_eval,
                        .eval_dims = slice_eval};
