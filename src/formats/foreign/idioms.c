#include "formats/foreign/idioms.h"

#include <math.h>

bool may_be_negative(const Value *list) {
    if (!is_const(list)) return true;
    for (int64_t i = 0; i < list->type.constant->count; i++)
        if (tensor_int(list->type.constant, i) < 0) return true;
    return false;
}

/* 1 / -0 is negative, which tells the two zeros apart. */
static Value *build_has_sign(Builder *b, Value *x) {
    Value *zero = build_scalar_like(b, x, 0);
    return EMIT(b, Or, EMIT(b, Less, x, zero), EMIT(b, Less, EMIT(b, Reciprocal, x), zero));
}

Value *build_atan2(Builder *b, Value *y, Value *x) {
    Value *is_level = EMIT(b, Equal, y, build_scalar_like(b, x, 0));
    /* Two zeros or two infinities have no quotient. */
    Value *diagonal = EMIT(b, Where, is_level, y, EMIT(b, Mul, EMIT(b, Sign, y), EMIT(b, Sign, x)));
    Value *is_diagonal = EMIT(b, Equal, EMIT(b, Abs, y), EMIT(b, Abs, x));
    Value *angle = EMIT(b, Atan, EMIT(b, Where, is_diagonal, diagonal, EMIT(b, Div, y, x)));
    Value *half_turn =
        EMIT(b, Where, build_has_sign(b, y), build_scalar_like(b, x, -M_PI), build_scalar_like(b, x, M_PI));
    return EMIT(b, Where, build_has_sign(b, x), EMIT(b, Add, angle, half_turn), angle);
}

/* A binary search, with a step for each bit of the count. The padding lets counts serve as indices, 0 too. */
Value *build_search(Builder *b, Value *x, Value *bounds, int axis, bool passes_equal) {
    Value *length = build_cast(b, EMIT(b, Squeeze, build_extent(b, bounds, axis, axis + 1)), DT_I32);
    const int64_t most = is_const(length) ? tensor_int(length->type.constant, 0) : INT32_MAX;
    bounds = EMIT(b, Pad, bounds, build_ints(b, axis ? INTS(0, 1, 0, 0) : INTS(1, 0)));
    Value *count = build_fill(b, EMIT(b, Shape, x), build_scalar(b, DT_I32, 0));
    for (int step = 1 << 30; step; step /= 2) {
        if (step > most) continue;
        Value *probe = EMIT(b, Min, EMIT(b, Add, count, build_scalar(b, DT_I32, step)), length);
        Value *bound = axis ? EMIT_WITH(b, GatherElements, ATTRS(int_attr("axis", axis)), bounds, probe)
                            : EMIT(b, Gather, bounds, probe);
        count = passes_equal ? EMIT(b, Where, EMIT(b, Less, x, bound), count, probe)
                             : EMIT(b, Where, EMIT(b, Less, bound, x), probe, count);
    }
    return count;
}

Value *build_buckets(Builder *b, Value *x, Value *bounds) {
    const DType dtype = x->type.dtype == DT_F64 ? DT_F64 : DT_F32;
    return build_search(b, build_cast(b, x, dtype), build_cast(b, bounds, dtype), 0, true);
}

Value *build_line_space(Builder *b, Value *start, Value *stop, Value *count) {
    Value *one = build_scalar_like(b, start, 1);
    Value *step = EMIT(b, Div, EMIT(b, Sub, stop, start), EMIT(b, Max, EMIT(b, Sub, count, one), one));
    return EMIT(b, Add, EMIT(b, Mul, EMIT(b, Range, build_scalar_like(b, one, 0), count, one), step), start);
}

Value *build_flipped(Builder *b, Value *x, int64_t axis) {
    Value *back = build_ints(b, INTS(-1));
    return EMIT(b, Slice, x, back, build_ints(b, INTS(INT64_MIN)), build_ints(b, INTS(axis)), back);
}

Value *build_rolled(Builder *b, Value *x, int axis, Value *shift) {
    Value *size = build_sizes(b, x, axis, axis + 1), *axes = build_ints(b, INTS(axis));
    Value *cut = EMIT(b, Sub, size, EMIT(b, Mod, shift, EMIT(b, Max, size, build_int(b, 1))));
    Value *head = EMIT(b, Slice, x, build_ints(b, INTS(0)), cut, axes);
    return build_concat(b, VALUES(EMIT(b, Slice, x, cut, size, axes), head), axis);
}

Status build_symmetric_pad(Builder *b, Value **x, Ints pairs) {
    TRY(check_rank(b->diag, pairs.count / 2));
    for (int axis = 0; axis < pairs.count / 2; axis++) {
        const int64_t before = pairs.items[axis + axis], after = pairs.items[axis + axis + 1];
        const Dim size = axis < value_rank(*x) ? (*x)->type.shape.dims[axis] : DIM_UNKNOWN;
        if (before < 0 || after < 0 || (dim_is_const(size) && max_i64(before, after) > size))
            return fail(b->diag, "its padding of axis %d is negative, or longer than that axis", axis);
        Value *parts[3];
        int count = 0;
        if (before) parts[count++] = build_flipped(b, build_slice(b, *x, axis, 0, before), axis);
        parts[count++] = *x;
        if (after) parts[count++] = build_flipped(b, build_slice(b, *x, axis, -after, INT64_MAX), axis);
        *x = build_concat(b, (Values){parts, count}, axis);
    }
    return b->status;
}

/* Moves `count` axes from `from` on back to `to`. */
static Value *build_moved_back(Builder *b, Value *x, int rank, int from, int count, int to) {
    int64_t perm[MAX_RANK];
    for (int i = 0; i < rank; i++)
        perm[i] = i < to || i >= from + count ? i : i < to + count ? from + i - to : i - count;
    return build_transpose(b, x, (Ints){perm, rank});
}

/* GatherND picks along the axis that follows the batch, so the axes between go behind it and come back. */
Status build_batched_gather(Builder *b, BatchedGather g, Value **x, Value *indices) {
    if (g.batch < 0) g.batch += g.index_rank;
    if (g.batch < 0 || g.batch > g.axis || g.batch > g.index_rank) return fail(b->diag, "batch_dims is out of range");
    const int batch = (int)g.batch, result_rank = g.rank - 1 + g.index_rank - batch;
    TRY(check_rank(b->diag, result_rank));
    Value *picked =
        EMIT_WITH(b, GatherND, ATTRS(int_attr("batch_dims", batch)), build_moved_back(b, *x, g.rank, g.axis, 1, batch),
                  build_unsqueeze(b, build_cast(b, indices, DT_I64), INTS(g.index_rank)));
    *x = build_moved_back(b, picked, result_rank, g.index_rank, g.axis - batch, batch);
    return b->status;
}

Value *build_segment_count(Builder *b, Value *ids) {
    Value *last = EMIT(b, Max, EMIT(b, ReduceMax, build_index_vector(b, ids)), build_int(b, -1));
    return EMIT(b, Add, last, build_int(b, 1));
}

/* What is dropped lands in a spare segment at the end. */
Value *build_segments(Builder *b, Value *x, Segments s) {
    Value *shape =
        build_size_list(b, VALUES(EMIT(b, Add, s.count, build_int(b, 1)), build_sizes(b, x, s.id_rank, MAX_RANK)));
    Value *rows = build_unsqueeze(b, EMIT(b, Max, s.ids, build_int(b, -1)), INTS(s.id_rank));
    Value *all = EMIT_WITH(b, ScatterND, ATTRS(string_attr("reduction", s.reduction)),
                           build_fill(b, shape, build_scalar_like(b, x, s.start)), rows, x);
    return build_slice(b, all, 0, 0, -1);
}
