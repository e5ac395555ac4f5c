#include "ops/nn/heads.h"

#include "ops/math/build.h"
#include "ops/ops.h"
#include "ops/shape/transpose.h"

static Value *join(Builder *b, Value *first, Value *second) { return build_size_list(b, VALUES(first, second)); }

Value *build_axis_size(Builder *b, Value *x, int axis) {
    return build_sizes(b, x, axis, axis == -1 ? MAX_RANK : axis + 1);
}

static bool is_positive_constant(const Value *sizes) {
    for (int64_t i = 0; is_const(sizes) && i < sizes->type.constant->count; i++)
        if (tensor_int(sizes->type.constant, i) <= 0) return false;
    return is_const(sizes);
}

/* Gives axes [start, end) other sizes, through a constant target where zeros can stand for all that is symbolic. */
static Value *resize_axes(Builder *b, Value *x, int start, int end, Value *sizes) {
    Value *tail = join(b, sizes, build_sizes(b, x, end, MAX_RANK));
    if (is_positive_constant(tail)) {
        const int64_t zeros[MAX_RANK] = {0};
        return EMIT(b, Reshape, x, join(b, build_ints(b, (Ints){zeros, start}), tail));
    }
    return build_reshape_to(b, x, VALUES(build_sizes(b, x, 0, start), tail));
}

Value *build_split_axis(Builder *b, Value *x, int axis, Value *parts) {
    return resize_axes(b, x, axis, axis + 1, join(b, parts, EMIT(b, Div, build_axis_size(b, x, axis), parts)));
}

Value *build_merge_axes(Builder *b, Value *x, int axis) {
    return resize_axes(b, x, axis, axis + 2,
                       EMIT(b, Mul, build_axis_size(b, x, axis), build_axis_size(b, x, axis + 1)));
}

Value *build_split_heads(Builder *b, Value *x, int64_t heads) {
    return build_transpose(b, build_split_axis(b, x, 2, build_ints(b, INTS(heads))), INTS(0, 2, 1, 3));
}

Value *build_merge_heads(Builder *b, Value *x) {
    return build_merge_axes(b, build_transpose(b, x, INTS(0, 2, 1, 3)), 2);
}

Status split_heads_shape(InferCtx *c, const char *name, const Shape *packed, int64_t heads, Shape *split) {
    if (packed->rank != 3 || heads < 1 || heads > INT32_MAX ||
        (dim_is_const(packed->dims[2]) && packed->dims[2] % heads))
        return fail(c->diag, "%s of shape %s cannot be split into %" PRId64 " heads", name, shape_text(packed).text,
                    heads);
    *split = SHAPE(packed->dims[0], heads, packed->dims[1], dim_div(c->dims, packed->dims[2], heads));
    return OK;
}

Value *build_positions(Builder *b, Value *size) {
    return EMIT(b, Range, build_int(b, 0), EMIT(b, Squeeze, size), build_int(b, 1));
}

Value *build_band_mask(Builder *b, Value *queries, Value *keys, int64_t left, int64_t right) {
    /* No distance reaches INT32_MAX squared, and adding that to a position cannot overflow. */
    const int64_t farthest = (int64_t)INT32_MAX * INT32_MAX;
    Value *visible = NULL;
    if (right >= 0)
        visible =
            EMIT(b, LessOrEqual, keys, right ? EMIT(b, Add, queries, build_int(b, min_i64(right, farthest))) : queries);
    if (left < 0) return visible;
    Value *is_recent = EMIT(b, GreaterOrEqual, keys, EMIT(b, Sub, queries, build_int(b, min_i64(left, farthest))));
    return visible ? EMIT(b, And, visible, is_recent) : is_recent;
}

static Value *slice_last(Builder *b, Value *x, Value *start, Value *end, int64_t step) {
    return EMIT(b, Slice, x, start, end, build_ints(b, INTS(3)), build_ints(b, INTS(step)));
}

Value *build_rotation(Builder *b, Value *x, Value *cosines, Value *sines, bool is_interleaved) {
    Value *start = build_ints(b, INTS(0)), *end = build_ints(b, INTS(INT64_MAX));
    Value *partner =
        is_interleaved ? build_ints(b, INTS(1)) : EMIT(b, Div, build_axis_size(b, x, 3), build_ints(b, INTS(2)));
    Value *first = slice_last(b, x, start, is_interleaved ? end : partner, is_interleaved ? 2 : 1);
    Value *second = slice_last(b, x, partner, end, is_interleaved ? 2 : 1);
    Value *real = EMIT(b, Sub, EMIT(b, Mul, first, cosines), EMIT(b, Mul, second, sines));
    Value *imaginary = EMIT(b, Add, EMIT(b, Mul, first, sines), EMIT(b, Mul, second, cosines));
    if (!is_interleaved) return EMIT_WITH(b, Concat, ATTRS(int_attr("axis", 3)), real, imaginary);
    Value *pair_axis = build_ints(b, INTS(4));
    real = EMIT(b, Unsqueeze, real, pair_axis);
    imaginary = EMIT(b, Unsqueeze, imaginary, pair_axis);
    return build_merge_axes(b, EMIT_WITH(b, Concat, ATTRS(int_attr("axis", 4)), real, imaginary), 3);
}
