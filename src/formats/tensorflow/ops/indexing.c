/* Operators that pick or place elements. */
#include "formats/tensorflow/ops/ops.h"

static Value *indices_input(Canon *c, int index) { return build_cast(c->b, IN(index), DT_I64); }

/* A size of -1 takes the rest. */
static Value *slice(Canon *c) {
    Builder *b = c->b;
    Value *starts = tf_index_input(c, 1), *sizes = tf_index_input(c, 2);
    Value *is_rest = EMIT(b, Less, sizes, build_int(b, 0));
    return EMIT(b, Slice, IN(0), starts, EMIT(b, Where, is_rest, build_int(b, INT64_MAX), EMIT(b, Add, starts, sizes)));
}

/* A StridedSlice as a Slice, then a Squeeze, then an Unsqueeze. Axes after the ellipsis count from the end. */
typedef struct {
    VEC(Value *) starts, ends;
    VEC(int64_t) axes, steps, dropped, added;
} Slicing;

static Value *element(Builder *b, Value *vector, int index) { return build_slice(b, vector, 0, index, index + 1); }

static void slice_axis(Canon *c, Slicing *s, int entry, int axis, int64_t step) {
    Builder *b = c->b;
    const bool is_dropped = (foreign_int(c, "shrink_axis_mask", 0) >> entry) & 1;
    const bool has_start = is_dropped || !((foreign_int(c, "begin_mask", 0) >> entry) & 1);
    const bool has_end = !((foreign_int(c, "end_mask", 0) >> entry) & 1);
    if (!has_start && !has_end && step == 1) return;
    Value *start = has_start ? element(b, tf_index_input(c, 1), entry) : build_ints(b, INTS(step > 0 ? 0 : -1));
    Value *end =
        has_end ? element(b, tf_index_input(c, 2), entry) : build_ints(b, INTS(step > 0 ? INT64_MAX : -INT64_MAX));
    if (is_dropped) {
        Value *is_last = EMIT(b, Equal, start, build_int(b, -1));
        end = EMIT(b, Where, is_last, build_int(b, INT64_MAX), EMIT(b, Add, start, build_int(b, 1)));
        VEC_PUSH(c->arena, s->dropped, axis);
    }
    VEC_PUSH(c->arena, s->starts, start);
    VEC_PUSH(c->arena, s->ends, end);
    VEC_PUSH(c->arena, s->axes, axis);
    VEC_PUSH(c->arena, s->steps, is_dropped ? 1 : step);
}

static Value *apply_slicing(Canon *c, const Slicing *s, Value *x) {
    Builder *b = c->b;
    Value *starts = build_size_list(b, (Values){s->starts.items, s->starts.count});
    if (s->axes.count == 1 && s->dropped.count == 1) {
        x = EMIT_WITH(b, Gather, ATTRS(int_attr("axis", s->axes.items[0])), x, build_squeeze(b, starts, INTS(0)));
    } else if (s->axes.count) {
        x = EMIT(b, Slice, x, starts, build_size_list(b, (Values){s->ends.items, s->ends.count}),
                 build_ints(b, (Ints){s->axes.items, s->axes.count}),
                 build_ints(b, (Ints){s->steps.items, s->steps.count}));
        x = build_squeeze(b, x, (Ints){s->dropped.items, s->dropped.count});
    }
    return build_unsqueeze(b, x, (Ints){s->added.items, s->added.count});
}

static Value *strided_slice(Canon *c) {
    const Ints steps = foreign_known_ints(c, IN(3), "the strides");
    if (steps.count > 32) return foreign_fail(c, ERROR_MODEL, "it has %d strides", steps.count);
    const uint64_t all = (UINT64_C(1) << steps.count) - 1,
                   ellipsis = (uint64_t)foreign_int(c, "ellipsis_mask", 0) & all;
    const uint64_t adds = (uint64_t)foreign_int(c, "new_axis_mask", 0) & all & ~ellipsis;
    const uint64_t drops = (uint64_t)foreign_int(c, "shrink_axis_mask", 0) & all & ~ellipsis & ~adds;
    Slicing s = {0};
    for (int i = 0, in_axis = 0, out_axis = 0; i < steps.count; i++) {
        if ((ellipsis >> i) & 1) {
            in_axis = -__builtin_popcountll((all & ~adds) >> (i + 1));
            out_axis = -__builtin_popcountll((all & ~drops) >> (i + 1));
            if (is_ranked(&IN(0)->type)) in_axis += value_rank(IN(0));
            continue;
        }
        if ((adds >> i) & 1)
            VEC_PUSH(c->arena, s.added, out_axis);
        else
            slice_axis(c, &s, i, in_axis++, steps.items[i]);
        out_axis += !((drops >> i) & 1);
    }
    return apply_slicing(c, &s, IN(0));
}

static Value *gather(Canon *c) {
    const int64_t axis = c->entry->variant ? foreign_known_int(c, IN(2), "the axis") : 0;
    const int64_t batch = foreign_int(c, "batch_dims", 0);
    Value *x = IN(0), *indices = dtype_in(IN(1)->type.dtype, INDEX_TYPES) ? IN(1) : indices_input(c, 1);
    if (!batch) return EMIT_AXIS(c->b, Gather, axis, x, indices);
    const BatchedGather batched = {foreign_rank(c, x), foreign_rank(c, indices), foreign_axis(c, x, axis), batch};
    if (!foreign_failed(c)) c->b->status = build_batched_gather(c->b, batched, &x, indices);
    return x;
}

static Value *gather_nd(Canon *c) { return EMIT(c->b, GatherND, IN(0), indices_input(c, 1)); }

enum { REPLACES, ADDS, SUBTRACTS, TAKES_MAX, TAKES_MIN };

static Value *scatter_into(Canon *c, Value *x, Value *indices, Value *updates, int how) {
    static const char *const reductions[] = {"none", "add", "add", "max", "min"};
    if (how == SUBTRACTS) updates = EMIT(c->b, Neg, updates);
    return EMIT_WITH(c->b, ScatterND, how ? ATTRS(string_attr("reduction", reductions[how])) : NO_ATTRS, x, indices,
                     updates);
}

static Value *scatter(Canon *c) { return scatter_into(c, IN(0), indices_input(c, 1), IN(2), (int)c->entry->variant); }

static Value *scatter_new(Canon *c) {
    Value *zeros = build_fill(c->b, tf_index_input(c, 2), build_scalar_like(c->b, IN(1), 0));
    return scatter_into(c, zeros, indices_input(c, 0), IN(1), ADDS);
}

static Value *sparse_to_dense(Canon *c) {
    Builder *b = c->b;
    Value *indices = indices_input(c, 0);
    if (foreign_rank(c, indices) < 2) indices = build_reshape(b, indices, INTS(-1, 1));
    Value *updates = EMIT(b, Expand, IN(2), build_extent(b, indices, 0, 1));
    return scatter_into(c, build_fill(b, tf_index_input(c, 1), IN(3)), indices, updates, REPLACES);
}

static Value *where(Canon *c) { return build_transpose(c->b, EMIT(c->b, NonZero, IN(0)), INTS(1, 0)); }

/* Unlike in ONNX, a negative index picks nothing. */
static Value *one_hot(Canon *c) {
    Builder *b = c->b;
    const int64_t axis = foreign_int(c, "axis", -1);
    Value *classes = EMIT(b, Range, build_int(b, 0), indices_input(c, 1), build_int(b, 1));
    if (axis >= 0 && axis < MAX_RANK) classes = layer_aligned(c, classes, (int)axis, foreign_rank(c, IN(0)) + 1);
    return EMIT(b, Where, EMIT(b, Equal, build_unsqueeze(b, indices_input(c, 0), INTS(axis)), classes), IN(2), IN(3));
}

static Value *band_part(Canon *c) {
    Value *x = IN(0);
    for (int is_upper = 0; is_upper < 2; is_upper++) {
        const int64_t reach = foreign_known_int(c, IN(is_upper ? 1 : 2), "the width of the band");
        if (reach >= 0)
            x = EMIT_WITH(c->b, Trilu, ATTRS(int_attr("upper", is_upper)), x,
                          build_int(c->b, is_upper ? -reach : reach));
    }
    return x;
}

static Value *diagonal_mask(Canon *c, Value *rows, Value *columns) {
    return EMIT(c->b, Equal, build_unsqueeze(c->b, rows, INTS(1)), columns);
}

static void check_main_diagonal(Canon *c, int input) {
    if (foreign_optional_input(c, input) && foreign_known_int(c, IN(input), "the diagonal"))
        foreign_refuse(c, "only the main diagonal is supported");
}

static Value *from_diagonal(Canon *c) {
    check_main_diagonal(c, 1);
    const bool has_options = c->node->inputs.count > 1;
    if (has_options &&
        (foreign_known_int(c, IN(2), "the height") != -1 || foreign_known_int(c, IN(3), "the width") != -1))
        return foreign_refuse(c, "only square results are supported");
    Value *places = layer_positions(c, IN(0), foreign_axis(c, IN(0), -1));
    Value *rest = has_options ? IN(4) : build_scalar_like(c->b, IN(0), 0);
    return EMIT(c->b, Where, diagonal_mask(c, places, places), build_unsqueeze(c->b, IN(0), INTS(-1)), rest);
}

static Value *take_diagonal(Canon *c) {
    Builder *b = c->b;
    check_main_diagonal(c, 1);
    Value *x = IN(0);
    const int rows = foreign_axis(c, x, -2);
    Value *height = build_extent(b, x, rows, rows + 1), *width = build_extent(b, x, rows + 1, rows + 2),
          *one = build_int(b, 1);
    Value *flat = build_reshape_to(
        b, x, VALUES(EMIT_WITH(b, Shape, ATTRS(int_attr("end", rows)), x), EMIT(b, Mul, height, width)));
    Value *places = EMIT(b, Range, build_int(b, 0), build_squeeze(b, EMIT(b, Min, height, width), INTS(0)), one);
    return EMIT_WITH(b, Gather, ATTRS(int_attr("axis", rows)), flat, EMIT(b, Mul, places, EMIT(b, Add, width, one)));
}

static Value *set_diagonal(Canon *c) {
    Builder *b = c->b;
    check_main_diagonal(c, 2);
    const int axis = foreign_axis(c, IN(0), -2);
    Value *rows = layer_positions(c, IN(0), axis),
          *last = EMIT(b, Sub, build_extent(b, IN(1), axis, axis + 1), build_int(b, 1));
    Value *for_rows = EMIT_WITH(b, Gather, ATTRS(int_attr("axis", axis)), IN(1), EMIT(b, Min, rows, last));
    Value *mask = diagonal_mask(c, rows, layer_positions(c, IN(0), axis + 1));
    return EMIT(b, Where, mask, build_unsqueeze(b, for_rows, INTS(-1)), IN(0));
}

static Value *invert_permutation(Canon *c) {
    Value *places = build_cast(c->b, layer_positions(c, IN(0), 0), IN(0)->type.dtype);
    Value *zeros = build_fill(c->b, EMIT(c->b, Shape, IN(0)), build_scalar_like(c->b, IN(0), 0));
    return scatter_into(c, zeros, build_unsqueeze(c->b, indices_input(c, 0), INTS(1)), places, ADDS);
}

#define CHECKS "bad_indices_policy=DEFAULT bad_indices_policy=ERROR bad_indices_policy= validate_indices"

const Canonicalizer tf_indexing[] = {
    {"Gather", gather, CHECKS},
    {"GatherNd", gather_nd, CHECKS},
    {"GatherV2", gather, .variant = true},
    {"InvertPermutation", invert_permutation},
    {"MatrixBandPart", band_part},
    {"MatrixDiag MatrixDiagV2 MatrixDiagV3", from_diagonal, "align"},
    {"MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", take_diagonal, "align"},
    {"MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", set_diagonal, "align"},
    {"OneHot", one_hot},
    {"ScatterNd", scatter_new, CHECKS},
    {"Slice", slice, "Index"},
    {"SparseToDense", sparse_to_dense, CHECKS},
    /* The masks are read only for the axes that they bear on. */
    {"StridedSlice", strided_slice, "Index begin_mask end_mask"},
    {"TensorScatterAdd", scatter, CHECKS, .variant = ADDS},
    {"TensorScatterMax", scatter, CHECKS, .variant = TAKES_MAX},
    {"TensorScatterMin", scatter, CHECKS, .variant = TAKES_MIN},
    {"TensorScatterSub", scatter, CHECKS, .variant = SUBTRACTS},
    {"TensorScatterUpdate", scatter, CHECKS},
    {"Where", where},
    {0},
};
