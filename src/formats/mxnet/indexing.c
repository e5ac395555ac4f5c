/* Operators that pick elements by their positions, or sort them. */
#include "formats/mxnet/canon.h"

static Value *slice(Canon *c) {
    Builder *b = c->b;
    const Ints begin = foreign_ints(c, "begin"), end = foreign_ints(c, "end"), step = foreign_ints(c, "step");
    if (begin.count > MAX_RANK) return foreign_fail(c, ERROR_MODEL, "it slices %d axes", begin.count);
    int64_t starts[MAX_RANK], ends[MAX_RANK], steps[MAX_RANK];
    for (int i = 0; i < begin.count; i++) {
        steps[i] = ints_at(step, i, MX_NONE) == MX_NONE ? 1 : step.items[i];
        starts[i] = begin.items[i] != MX_NONE ? begin.items[i] : steps[i] < 0 ? -1 : 0;
        ends[i] = ints_at(end, i, MX_NONE) != MX_NONE ? end.items[i] : steps[i] < 0 ? -INT64_MAX : INT64_MAX;
    }
    return EMIT(b, Slice, mx_x(c), build_ints(b, (Ints){starts, begin.count}), build_ints(b, (Ints){ends, begin.count}),
                build_ints(b, counted_ints(c->arena, begin.count)), build_ints(b, (Ints){steps, begin.count}));
}

static Value *slice_axis(Canon *c) {
    const int axis = (int)clamp_i64(foreign_int(c, "axis", 0), INT32_MIN, INT32_MAX);
    return build_slice(c->b, mx_x(c), axis, foreign_int(c, "begin", 0), foreign_int(c, "end", INT64_MAX));
}

static Value *slice_like(Canon *c) {
    Builder *b = c->b;
    Ints axes = foreign_ints(c, "axes");
    if (!axes.count) axes = counted_ints(c->arena, foreign_rank(c, mx_x(c)));
    int64_t *from_front = NEW_ARRAY(c->arena, int64_t, axes.count);
    for (int i = 0; i < axes.count; i++)
        from_front[i] = foreign_axis(c, mx_x(c), axes.items[i]);
    Value *listed = build_ints(b, (Ints){from_front, axes.count}),
          *ends = EMIT(b, Gather, EMIT(b, Shape, mx_y(c)), listed);
    return EMIT(b, Slice, mx_x(c), build_ints(b, repeated_ints(c->arena, 0, axes.count)), ends, listed);
}

/* Positions outside the axis are clipped to it, or wrap around. */
static Value *valid_indices(Canon *c, int input, Value *x, int axis) {
    enum { CLIP, WRAP, RAISE };
    Builder *b = c->b;
    const int mode = foreign_choice(c, "mode", "clip wrap raise");
    Value *size = EMIT(b, Squeeze, build_extent(b, x, axis, axis + 1)), *given = foreign_input(c, input);
    if (mode != CLIP) return mode == WRAP ? EMIT(b, Mod, mx_indices(c, input), size) : mx_indices(c, input);
    if (given->type.dtype != DT_F32) given = mx_indices(c, input);
    Value *last = build_cast(b, EMIT(b, Sub, size, build_int(b, 1)), given->type.dtype);
    return build_cast(b, EMIT(b, Clip, given, build_scalar_like(b, given, 0), last), DT_I64);
}

static Value *embedding(Canon *c) { return EMIT(c->b, Gather, mx_y(c), valid_indices(c, 0, mx_y(c), 0)); }

static Value *take(Canon *c) {
    const int axis = foreign_axis(c, mx_x(c), foreign_int(c, "axis", 0));
    return EMIT_AXIS(c->b, Gather, axis, mx_x(c), valid_indices(c, 1, mx_x(c), axis));
}

static Value *pick(Canon *c) {
    Value *x = mx_x(c);
    const int axis = foreign_axis(c, x, foreign_int(c, "axis", -1));
    Value *indices = valid_indices(c, 1, x, axis);
    if (foreign_rank(c, indices) < foreign_rank(c, x)) indices = build_unsqueeze(c->b, indices, INTS(axis));
    Value *y = EMIT_AXIS(c->b, GatherElements, axis, x, indices);
    return foreign_int(c, "keepdims", 0) || value_rank(x) == 1 ? y : build_squeeze(c->b, y, INTS(axis));
}

/* Its coordinates lie along the first axis. */
static Value *gather_nd(Canon *c) {
    Value *indices = mx_indices(c, 1);
    const int rank = foreign_rank(c, indices);
    int64_t perm[MAX_RANK];
    for (int i = 0; i < rank; i++)
        perm[i] = (i + 1) % rank;
    return EMIT(c->b, GatherND, mx_x(c), build_transpose(c->b, indices, (Ints){perm, rank}));
}

static Value *one_hot(Canon *c) {
    Builder *b = c->b;
    const DType dtype = mx_dtype(c, DT_F32);
    Value *is_on = EMIT(b, Equal, build_unsqueeze(b, mx_indices(c, 0), INTS(-1)),
                        build_positions(b, build_int(b, foreign_int(c, "depth", 0))));
    return EMIT(b, Where, is_on, build_scalar(b, dtype, foreign_real(c, "on_value", 1)),
                build_scalar(b, dtype, foreign_real(c, "off_value", 0)));
}

static Value *top_k(Canon *c) {
    enum { INDICES, VALUE, BOTH };
    const int64_t count = foreign_int(c, "k", 1);
    const int wanted = foreign_choice(c, "ret_typ", "indices value both");
    Value **best = layer_top_k(c, mx_x(c), count > 0 ? build_ints(c->b, INTS(count)) : NULL, foreign_int(c, "axis", -1),
                               !foreign_int(c, "is_ascend", 0));
    Value *indices = build_cast(c->b, best[1], mx_dtype(c, DT_F32));
    if (wanted == BOTH) foreign_set_output(c, 1, indices);
    return wanted == INDICES ? indices : best[0];
}

static Value *sort(Canon *c) {
    Value **sorted = layer_top_k(c, mx_x(c), NULL, foreign_int(c, "axis", -1), !foreign_int(c, "is_ascend", 1));
    return c->entry->variant ? build_cast(c->b, sorted[1], mx_dtype(c, DT_F32)) : sorted[0];
}

const Canonicalizer mxnet_indexing[] = {
    {"slice crop", slice},
    {"slice_axis", slice_axis},
    {"slice_like", slice_like},
    {"Embedding _contrib_SparseEmbedding", embedding, "input_dim output_dim dtype sparse_grad deterministic"},
    {"take", take},
    {"pick", pick},
    {"gather_nd", gather_nd},
    {"one_hot", one_hot},
    {"topk", top_k},
    {"sort", sort},
    {"argsort", sort, .variant = true},
    {0},
};
