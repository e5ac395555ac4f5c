/* Slice and Split. */
#include "formats/tflite/write/select.h"
#include "ops/shape/split.h"

static Status select_split(Choice *c) {
    Builder *b = c->b;
    const InferCtx context = node_context(b->diag, c->scratch, c->node);
    Split split;
    TRY(split_resolve(&context, &split));
    const int count = c->node->out_count;
    bool is_fixed = true, is_even = true;
    for (int i = 0; i < count; i++) {
        is_fixed &= dim_is_const(split.sizes[i]);
        is_even &= dim_equal(split.sizes[i], split.sizes[0]);
    }
    Value *x = c->in[0], *axis = build_i32(b, SCALAR_SHAPE, &(int64_t){split.axis});
    Value *sizes = is_fixed ? build_i32s(b, (Ints){split.sizes, count}) : c->in[1];
    if (!sizes && !is_even) {
        Value *whole = build_size(b, x, split.axis), *parts = build_int(b, count);
        Value *part = EMIT(b, Div, EMIT(b, Add, whole, build_int(b, count - 1)), parts);
        sizes =
            build_size_list(b, VALUES(EMIT(b, Expand, part, build_ints(b, INTS(count - 1))), build_ints(b, INTS(-1))));
    }
    Node *node = is_even ? emit_node(b, BUILTIN_SPLIT, OPTIONS(Split_num_splits, count), VALUES(axis, x), count)
                         : emit_node(b, BUILTIN_SPLIT_V, OPTIONS(SplitV_num_splits, count),
                                     VALUES(x, build_cast(b, sizes, DT_I32), axis), count);
    for (int i = 0; i < count; i++)
        (c->out[i] = node->out[i])->type = tensor_type(x->type.dtype, *shape_of(c->node->out[i]));
    return OK;
}

/* SLICE, which more delegates have, if the node takes fixed runs of whole steps. */
static bool give_plain_slice(Choice *c, const Slice *slice) {
    int64_t starts[MAX_RANK], counts[MAX_RANK];
    for (int i = 0; i < slice->rank; i++) {
        const SliceAxis *axis = &slice->axes[i];
        const bool is_whole = axis->start == 0 && dim_equal(axis->count, shape_of(c->in[0])->dims[i]);
        if (axis->step != 1 || !dim_is_const(axis->start) || !(dim_is_const(axis->count) || is_whole)) return false;
        starts[i] = axis->count == 0 ? 0 : axis->start;
        counts[i] = dim_is_const(axis->count) ? axis->count : -1;
    }
    Value *begin = build_i32s(c->b, (Ints){starts, slice->rank}), *size = build_i32s(c->b, (Ints){counts, slice->rank});
    return give_builtin(c, BUILTIN_SLICE, NO_OPTIONS, VALUES(c->in[0], begin, size)) == OK;
}

/* A list for the named axes, spread over all of them. */
static Value *build_bounds(Builder *b, Value *list, const int *axes, int count, int rank, int64_t otherwise) {
    int64_t places[MAX_RANK];
    for (int i = 0; i < rank; i++)
        places[i] = count;
    for (int i = 0; i < count; i++)
        places[axes[i]] = i;
    if (!list) return EMIT(b, Expand, build_i32s(b, INTS(otherwise)), build_ints(b, INTS(rank)));
    list = build_size_list(b, VALUES(build_cast(b, list, DT_I64), build_ints(b, INTS(otherwise))));
    list = EMIT(b, Clip, list, build_int(b, -INT32_MAX / 2), build_int(b, INT32_MAX / 2));
    return build_cast(b, EMIT(b, Gather, list, build_ints(b, (Ints){places, rank})), DT_I32);
}

/* Going backward from before the first element, ONNX takes that element and TFLite none. */
static Value *build_starts(Choice *c, const int *axes, int count) {
    Builder *b = c->b;
    const Tensor *known = c->in[1]->type.constant;
    bool may_precede = !known;
    for (int i = 0; known && i < count; i++)
        may_precede |= tensor_int(known, i) < -1;
    if (!may_precede || !c->in[4] || !may_be_negative(c->in[4])) return c->in[1];
    Value *sizes[MAX_RANK];
    for (int i = 0; i < count; i++)
        sizes[i] = build_size(b, c->in[0], axes[i]);
    return EMIT(b, Max, build_cast(b, c->in[1], DT_I64), EMIT(b, Neg, build_size_list(b, (Values){sizes, count})));
}

static Status select_slice(Choice *c) {
    Builder *b = c->b;
    const int rank = value_rank(c->in[0]);
    Ints given;
    TRY(fixed_ints(c, 3, "axes", &given));
    TRY(limit_rank(c, c->in[0], 5));
    const InferCtx context = node_context(b->diag, c->scratch, c->node);
    Slice slice;
    TRY(slice_resolve(&context, &slice));
    if (give_plain_slice(c, &slice)) return OK;

    const Dim count = element_count(&context, 1);
    if (!dim_is_const(count)) return refuse(c, "`starts` must have a fixed length");
    int axes[MAX_RANK];
    TRY(listed_axes(b->diag, given, (int)count, rank, axes));
    int64_t untouched = BIT(rank) - 1, firsts[MAX_RANK];
    bool knows_firsts = true;
    for (int i = 0; i < count; i++) {
        untouched -= BIT(axes[i]);
        firsts[i] = slice.axes[axes[i]].start;
        knows_firsts &= dim_is_const(firsts[i]) && dim_conflict(slice.axes[axes[i]].count, 0) &&
                        slice.axes[axes[i]].step != DIM_UNKNOWN;
    }
    Value *starts = knows_firsts ? build_ints(b, (Ints){firsts, (int)count}) : build_starts(c, axes, (int)count);
    Value *in[] = {c->in[0], build_bounds(b, starts, axes, (int)count, rank, 0),
                   build_bounds(b, c->in[2], axes, (int)count, rank, 0),
                   build_bounds(b, c->in[4], axes, (int)count, rank, 1)};
    return give_builtin(c, BUILTIN_STRIDED_SLICE,
                        OPTIONS(StridedSlice_begin_mask, untouched, StridedSlice_end_mask, untouched),
                        (Values){in, COUNT_OF(in)});
}

const Selection slice_selections[] = {
    {&op_Split, select_split, ARITHMETIC},
    {&op_Slice, select_slice, MOVABLE},
    {0},
};
