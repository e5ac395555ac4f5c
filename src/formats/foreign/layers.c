#include "formats/foreign/layers.h"

#include <math.h>

Ints repeated_ints(Arena *arena, int64_t number, int count) {
    count = (int)clamp_i64(count, 0, MAX_RANK + MAX_RANK);
    int64_t *items = NEW_ARRAY(arena, int64_t, count);
    for (int i = 0; i < count; i++)
        items[i] = number;
    return (Ints){items, count};
}

Ints counted_ints(Arena *arena, int count) {
    const Ints list = repeated_ints(arena, 0, count);
    for (int i = 0; i < list.count; i++)
        ((int64_t *)list.items)[i] = i;
    return list;
}

Value *layer_swap_axes(Canon *c, Value *x, int64_t first, int64_t second) {
    const int rank = foreign_rank(c, x), a = foreign_axis(c, x, first), b = foreign_axis(c, x, second);
    int64_t perm[MAX_RANK];
    for (int i = 0; i < rank; i++)
        perm[i] = i == a ? b : i == b ? a : i;
    return a == b ? x : build_transpose(c->b, x, (Ints){perm, rank});
}

Value *layer_aligned(Canon *c, Value *y, int axis, int rank) {
    const int own = foreign_rank(c, y);
    if (own == 0 || axis + own >= rank) return y;
    return build_unsqueeze(c->b, y, (Ints){counted_ints(c->arena, rank).items + own, rank - axis - own});
}

Value *layer_scale_shift(Canon *c, Value *x, Value *scale, Value *shift, int axis) {
    const int rank = foreign_rank(c, x);
    if (scale) x = EMIT(c->b, Mul, x, layer_aligned(c, scale, axis, rank));
    return shift ? EMIT(c->b, Add, x, layer_aligned(c, shift, axis, rank)) : x;
}

Value *layer_default(Canon *c, Value *given, Value *x, int axis, double number) {
    return given ? given : build_fill(c->b, build_extent(c->b, x, axis, axis + 1), build_scalar_like(c->b, x, number));
}

Value *layer_batch_norm(Canon *c, Value *x, Value *const parameters[4], int axis, double epsilon) {
    const int rank = value_rank(x);
    const bool is_last = axis != 1 && axis == rank - 1 && rank > 2;
    if (axis != 1) x = is_last ? build_channels_first(c->b, x, rank) : layer_swap_axes(c, x, 1, axis);
    x = EMIT_WITH(c->b, BatchNormalization, ATTRS(float_attr("epsilon", epsilon)), x, parameters[0], parameters[1],
                  parameters[2], parameters[3]);
    if (axis == 1) return x;
    return is_last ? build_channels_last(c->b, x, rank) : layer_swap_axes(c, x, 1, axis);
}

Value *layer_stack(Canon *c, Values parts, int64_t axis) {
    Value **raised = NEW_ARRAY(c->arena, Value *, parts.count);
    for (int i = 0; i < parts.count; i++)
        raised[i] = build_unsqueeze(c->b, parts.items[i], INTS(axis));
    return build_concat(c->b, (Values){raised, parts.count}, axis);
}

Values layer_split(Canon *c, Value *x, int axis, int count, bool squeezes) {
    const Dim size = axis < value_rank(x) ? x->type.shape.dims[axis] : DIM_UNKNOWN;
    if (count < 1 || (dim_is_const(size) && size % count))
        foreign_fail(c, ERROR_MODEL, "axis %d cannot be split into %d equal parts", axis, count);
    if (foreign_failed(c)) return (Values){0};
    Value **split =
        build_outputs(c->b, &op_Split, ATTRS(int_attr("axis", axis), int_attr("num_outputs", count)), VALUES(x), count);
    Value **parts = NEW_ARRAY(c->arena, Value *, count);
    for (int i = 0; i < count; i++)
        parts[i] = squeezes ? build_squeeze(c->b, split[i], INTS(axis)) : split[i];
    return (Values){parts, count};
}

Value *layer_flip(Canon *c, Value *x, Ints axes) {
    Builder *b = c->b;
    Value *back = build_ints(b, repeated_ints(c->arena, -1, axes.count));
    Value *ends = build_ints(b, repeated_ints(c->arena, -INT64_MAX, axes.count));
    return axes.count ? EMIT(b, Slice, x, back, ends, build_ints(b, axes), back) : x;
}

Value *layer_positions(Canon *c, Value *x, int axis) {
    return build_positions(c->b, build_extent(c->b, x, axis, axis + 1));
}

Value *layer_repeat(Canon *c, Value *x, int axis, int64_t count) {
    Builder *b = c->b;
    if (count < 1 || count > INT32_MAX) return foreign_refuse(c, "%" PRId64 " repeats are not supported", count);
    Value *places = build_positions(b, EMIT(b, Mul, build_extent(b, x, axis, axis + 1), build_int(b, count)));
    return EMIT_AXIS(b, Gather, axis, x,
                     EMIT(b, Div, build_cast(b, places, DT_I32), build_scalar(b, DT_I32, (double)count)));
}

Value *layer_tile(Canon *c, Value *x, Value *repeats) {
    const int extra = (int)clamp_i64(foreign_size(c, repeats, 0), 0, MAX_RANK + 1) - foreign_rank(c, x);
    if (extra < 0)
        repeats = build_size_list(c->b, VALUES(build_ints(c->b, repeated_ints(c->arena, 1, -extra)), repeats));
    return EMIT(c->b, Tile, build_unsqueeze(c->b, x, counted_ints(c->arena, extra)), repeats);
}

Value *layer_windows(Canon *c, Value *x, int axis, int64_t taps, int64_t dilation, int64_t stride) {
    Builder *b = c->b;
    Value *zero = build_int(b, 0), *size = EMIT(b, Squeeze, build_extent(b, x, axis, axis + 1));
    Value *starts = EMIT(b, Range, zero, EMIT(b, Sub, size, build_int(b, (taps - 1) * dilation)), build_int(b, stride));
    Value *offsets = EMIT(b, Range, zero, build_int(b, taps * dilation), build_int(b, dilation));
    return EMIT_AXIS(b, Gather, axis, x, EMIT(b, Add, build_unsqueeze(b, offsets, INTS(1)), starts));
}

Value *layer_join_axes(Canon *c, Value *x, int from, int to) {
    Builder *b = c->b;
    const int rank = foreign_rank(c, x);
    if (to - from <= 1) return x;
    if (from == 1 && to == rank) return EMIT(b, Flatten, x);
    Value *tail = build_sizes(c->b, x, to, rank), *joined = build_extent(b, x, from, to);
    if (!is_const(tail)) return build_reshape_to(b, x, VALUES(build_sizes(c->b, x, 0, from), joined, tail));
    Value *kept = build_ints(b, repeated_ints(c->arena, 0, from));
    return EMIT(b, Reshape, x,
                build_size_list(b, VALUES(kept, is_const(joined) ? joined : build_ints(b, INTS(-1)), tail)));
}

Value *layer_pads_from_pairs(Canon *c, Value *pairs) {
    return build_reshape(c->b, build_transpose(c->b, build_reshape(c->b, pairs, INTS(-1, 2)), INTS(1, 0)), INTS(-1));
}

Value **layer_top_k(Canon *c, Value *x, Value *count, int64_t axis, bool descends) {
    const int along = foreign_axis(c, x, axis);
    const Values in = VALUES(x, count ? count : build_extent(c->b, x, along, along + 1));
    return build_outputs(c->b, &op_TopK, ATTRS(int_attr("axis", along), int_attr("largest", descends)), in, 2);
}

Value *layer_is_finite(Canon *c, Value *x) {
    return EMIT(c->b, Less, EMIT(c->b, Abs, x), build_scalar_like(c->b, x, INFINITY));
}

Value *layer_l2_normalize(Canon *c, Value *x, Ints axes, double epsilon) {
    Value *squares = build_reduce(c->b, &op_ReduceSumSquare, x, axes, true);
    return EMIT(c->b, Div, x, EMIT(c->b, Sqrt, EMIT(c->b, Add, squares, build_scalar_like(c->b, x, epsilon))));
}

Value *layer_resize(Canon *c, Value *x, Value *scales, Value *sizes, const char *mode, const char *coordinates) {
    Builder *b = c->b;
    if (scales) scales = build_concat(b, VALUES(build_reals(b, DT_F32, SHAPE(2), (double[]){1, 1}), scales), 0);
    if (sizes) sizes = build_size_list(b, VALUES(build_sizes(c->b, x, 0, 2), sizes));
    const char *rounding = same_text(coordinates, "align_corners") ? "round_prefer_ceil" : "floor";
    const Attrs attrs = ATTRS(string_attr("mode", mode), string_attr("coordinate_transformation_mode", coordinates),
                              string_attr("nearest_mode", rounding));
    return EMIT_WITH(b, Resize, attrs, x, NULL, scales, sizes);
}
