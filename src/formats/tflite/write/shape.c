/* Operators that move elements by their positions. TFLite counts in 32 bits. */
#include "formats/tflite/write/select.h"
#include "ops/shape/pad.h"
#include "ops/shape/slice.h"
#include "ops/shape/split.h"
#include "rewrite/rules/match.h"

static Value *build_size(Builder *b, Value *x, int axis) { return build_extent(b, x, axis, axis + 1); }

static Value *build_element(Builder *b, Value *list, int index) {
    const Tensor *known = list->type.contents;
    if (known && dim_is_const(tensor_int(known, index))) return build_ints(b, INTS(tensor_int(known, index)));
    return build_cast(b, shape_of(list)->dims[0] == 1 ? list : build_slice(b, list, 0, index, index + 1), DT_I64);
}

/* With at most one -1. */
static Value *build_fixed_target(Builder *b, Shape shape) {
    int dynamic = 0;
    bool is_empty = false;
    for (int i = 0; i < shape.rank; i++) {
        is_empty |= shape.dims[i] == 0;
        if (!dim_is_const(shape.dims[i])) shape.dims[i] = -1, dynamic++;
    }
    return shape.rank != UNRANKED && dynamic <= !is_empty ? build_i32s(b, shape_dims(&shape)) : NULL;
}

/* A zero in a Reshape's target copies the input's size. */
static Value *build_reshape_target(Choice *c) {
    Builder *b = c->b;
    Value *x = c->in[0], *target = c->in[1], *sizes[MAX_RANK];
    const Tensor *known = is_const(target) ? target->type.constant : target->type.contents;
    const int count = value_rank(c->node->out[0]);
    if (attr_int(c->node->attrs, "allowzero", 0)) return target;
    bool copies = false;
    for (int i = 0; i < count; i++) {
        const Dim size = known ? tensor_int(known, i) : DIM_UNKNOWN;
        sizes[i] = build_element(b, target, i);
        const bool is_literal = dim_is_const(size) ? size != 0 : dim_equal(size, shape_of(c->node->out[0])->dims[i]);
        if (i >= value_rank(x) || is_literal) continue;
        copies = true;
        Value *own = build_size(b, x, i);
        sizes[i] = size == 0 ? own : EMIT(b, Where, EMIT(b, Equal, sizes[i], build_int(b, 0)), own, sizes[i]);
    }
    return copies ? build_size_list(b, (Values){sizes, count}) : target;
}

/* For Squeeze, Unsqueeze and Flatten. */
static Value *build_regrouped_target(Choice *c) {
    Builder *b = c->b;
    Value *x = c->in[0], *sizes[MAX_RANK];
    const Shape *from = shape_of(x), *to = shape_of(c->node->out[0]);
    if (c->node->op == &op_Flatten) {
        const int axis = chosen_axis(c, 1);
        return build_size_list(b, VALUES(build_extent(b, x, 0, axis), build_extent(b, x, axis, from->rank)));
    }
    for (int i = 0; i < to->rank; i++) {
        int axis = 0;
        while (axis < from->rank && !dim_equal(from->dims[axis], to->dims[i]))
            axis++;
        if (axis == from->rank && !dim_is_const(to->dims[i])) return NULL;
        sizes[i] = dim_is_const(to->dims[i]) ? build_ints(b, INTS(to->dims[i])) : build_size(b, x, axis);
    }
    return build_size_list(b, (Values){sizes, to->rank});
}

static Status select_reshape(Choice *c) {
    const bool is_reshape = c->node->op == &op_Reshape;
    Value *target = build_fixed_target(c->b, *shape_of(c->node->out[0]));
    if (!target && (!is_ranked(&c->in[0]->type) || !is_ranked(&c->node->out[0]->type)))
        return refuse(c, "a rank is not known");
    if (!target) target = is_reshape ? build_reshape_target(c) : build_regrouped_target(c);
    if (!target) return refuse(c, "`axes` must be a constant");
    return give_builtin(c, BUILTIN_RESHAPE, NO_OPTIONS, VALUES(c->in[0], build_cast(c->b, target, DT_I32)));
}

static Status select_shape(Choice *c) {
    const int rank = value_rank(c->in[0]);
    const Shape whole = SHAPE(rank == UNRANKED ? DIM_UNKNOWN : rank);
    Value *sizes =
        emit(c->b, BUILTIN_SHAPE, OPTIONS(Shape_out_type, TensorType_INT64), VALUES(c->in[0]), DT_I64, &whole);
    const int64_t start = attr_int(c->node->attrs, "start", 0), end = attr_int(c->node->attrs, "end", INT64_MAX);
    const bool is_whole = start == 0 && end >= (rank == UNRANKED ? MAX_RANK : rank);
    return give(c, is_whole ? sizes : build_slice(c->b, sizes, 0, start, end));
}

static Status select_size(Choice *c) {
    return give(c, EMIT_WITH(c->b, ReduceProd, ATTRS(int_attr("keepdims", 0)), EMIT(c->b, Shape, c->in[0])));
}

static Status select_transpose(Choice *c) {
    int64_t perm[MAX_RANK];
    const Shape *from = shape_of(c->in[0]);
    TRY(transpose_perm(c->b->diag, c->node->attrs, from->rank, perm));
    Value *target =
        moves_no_data(from, (Ints){perm, from->rank}) ? build_fixed_target(c->b, *shape_of(c->node->out[0])) : NULL;
    if (target) return give_builtin(c, BUILTIN_RESHAPE, NO_OPTIONS, VALUES(c->in[0], target));
    TRY(limit_rank(c, c->in[0], 8));
    return give_builtin(c, BUILTIN_TRANSPOSE, NO_OPTIONS, VALUES(c->in[0], build_i32s(c->b, (Ints){perm, from->rank})));
}

static Status select_concat(Choice *c) {
    if (c->node->in_count == 1) return give(c, c->in[0]);
    return give_builtin(c, BUILTIN_CONCATENATION, OPTIONS(Concatenation_axis, chosen_axis(c, 0)), node_inputs(c->node));
}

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
    /* Going backward from before the first element, ONNX takes that element and TFLite none. */
    Value *starts = knows_firsts ? build_ints(b, (Ints){firsts, (int)count}) : c->in[1];
    Value *in[] = {c->in[0], build_bounds(b, starts, axes, (int)count, rank, 0),
                   build_bounds(b, c->in[2], axes, (int)count, rank, 0),
                   build_bounds(b, c->in[4], axes, (int)count, rank, 1)};
    return give_builtin(c, BUILTIN_STRIDED_SLICE,
                        OPTIONS(StridedSlice_begin_mask, untouched, StridedSlice_end_mask, untouched),
                        (Values){in, COUNT_OF(in)});
}

/* For the modes that repeat the edge or wrap around. */
static Value *build_gathered_pad(Builder *b, Value *x, int axis, PadMode mode, const int64_t *amounts) {
    Value *size = EMIT(b, Squeeze, build_size(b, x, axis)), *one = build_int(b, 1);
    Value *places = EMIT(b, Range, build_int(b, -amounts[0]), EMIT(b, Add, size, build_int(b, amounts[1])), one);
    places =
        mode == PAD_WRAP ? EMIT(b, Mod, places, size) : EMIT(b, Clip, places, build_int(b, 0), EMIT(b, Sub, size, one));
    return EMIT_WITH(b, Gather, ATTRS(int_attr("axis", axis)), x, places);
}

/* `amounts` has a row for each axis, and none is negative. */
static Value *build_pad(Choice *c, const Pad *pad, Value *x, Value *amounts) {
    Builder *b = c->b;
    DimPool *dims = b->graph->module->dims;
    Shape shape = *shape_of(x);
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = dim_add(dims, shape.dims[i],
                                dim_add(dims, dim_max(dims, pad->before[i], 0), dim_max(dims, pad->after[i], 0)));
    const DType dtype = x->type.dtype;
    if (pad->mode == PAD_REFLECT)
        return emit(b, BUILTIN_MIRROR_PAD, OPTIONS(MirrorPad_mode, MirrorPadMode_REFLECT), VALUES(x, amounts), dtype,
                    &shape);
    Value *fill = c->in[2] ? EMIT(b, Squeeze, c->in[2]) : number(b, x, 0);
    /* PAD fills quantized tensors with their zero point. */
    if (is_filled_with(fill, 0) && !dtype_in(dtype, BYTE_TYPES))
        return emit(b, BUILTIN_PAD, NO_OPTIONS, VALUES(x, amounts), dtype, &shape);
    return emit(b, BUILTIN_PADV2, NO_OPTIONS, VALUES(x, amounts, fill), dtype, &shape);
}

static bool is_fixed(const Pad *pad, int rank) {
    for (int i = 0; i < rank; i++)
        if (!dim_is_const(pad->before[i]) || !dim_is_const(pad->after[i])) return false;
    return true;
}

/* Does what the negative amounts ask. */
static Value *build_cropped(Choice *c, const Pad *pad, Value *x) {
    Builder *b = c->b;
    DimPool *dims = b->graph->module->dims;
    const int rank = value_rank(c->in[0]);
    for (int i = 0; i < rank; i++) {
        if (dim_at_least(dims, pad->before[i], 0) && dim_at_least(dims, pad->after[i], 0)) continue;
        if (is_fixed(pad, rank)) {
            x = build_slice(b, x, i, -clamp_i64(pad->before[i], -INT64_MAX, 0),
                            pad->after[i] < 0 ? pad->after[i] : INT64_MAX);
            continue;
        }
        Value *crops = EMIT(b, Relu, EMIT(b, Neg, c->in[1]));
        Value *ends = EMIT(b, Sub, EMIT(b, Shape, x), build_slice(b, crops, 0, rank, INT64_MAX));
        return EMIT(b, Slice, x, build_slice(b, crops, 0, 0, rank), ends);
    }
    return x;
}

static Status build_grown(Choice *c, const Pad *pad, Value **x) {
    Builder *b = c->b;
    const int rank = value_rank(c->in[0]);
    const bool gathers = pad->mode == PAD_EDGE || pad->mode == PAD_WRAP;
    if (!is_fixed(pad, rank)) {
        if (c->in[3] || gathers) return refuse(c, "`pads` and `axes` must be constants");
        Value *amounts = EMIT(b, Reshape, build_cast(b, EMIT(b, Relu, c->in[1]), DT_I32), build_ints(b, INTS(2, rank)));
        return *x = build_pad(c, pad, *x, EMIT(b, Transpose, amounts)), OK;
    }
    int64_t amounts[2 * MAX_RANK], *row = amounts;
    bool grows = false;
    for (int i = 0; i < rank; i++, row += 2) {
        row[0] = max_i64(pad->before[i], 0);
        row[1] = max_i64(pad->after[i], 0);
        const Dim size = shape_of(*x)->dims[i], most = max_i64(row[0], row[1]);
        if (pad->mode == PAD_REFLECT && most && dim_is_const(size) && most >= size)
            return refuse(c, "it reflects only once");
        if (most && gathers) *x = build_gathered_pad(b, *x, i, pad->mode, row);
        grows |= most && !gathers;
    }
    if (grows) *x = build_pad(c, pad, *x, build_i32(b, SHAPE(rank, 2), amounts));
    return OK;
}

/* A crop may reach into constant padding, but other modes repeat only what is left. */
static Status select_pad(Choice *c) {
    const InferCtx context = node_context(c->b->diag, c->scratch, c->node);
    Pad pad;
    TRY(pad_resolve(&context, &pad));
    TRY(limit_rank(c, c->in[0], 5));
    Value *x = pad.mode == PAD_CONSTANT ? c->in[0] : build_cropped(c, &pad, c->in[0]);
    TRY(build_grown(c, &pad, &x));
    return give(c, pad.mode == PAD_CONSTANT ? build_cropped(c, &pad, x) : x);
}

static Status select_tile(Choice *c) {
    return give_builtin(c, BUILTIN_TILE, NO_OPTIONS, VALUES(c->in[0], build_cast(c->b, c->in[1], DT_I32)));
}

/* Unlike BROADCAST_TO's, an Expand's target may have a 1 where the input has more. */
static Status select_expand(Choice *c) {
    Builder *b = c->b;
    const Value *y = c->node->out[0];
    Value *x = c->in[0], *sizes = build_cast(b, c->in[1], DT_I32);
    TRY(limit_rank(c, y, 8));
    if (!shape_is_static(shape_of(y)) && value_rank(x))
        sizes = emit(b, BUILTIN_BROADCAST_ARGS, NO_OPTIONS, VALUES(build_cast(b, EMIT(b, Shape, x), DT_I32), sizes),
                     DT_I32, &SHAPE(value_rank(y)));
    return give_builtin(c, BUILTIN_BROADCAST_TO, NO_OPTIONS, VALUES(x, build_shape_operand(b, y, sizes)));
}

static Status select_constant_of_shape(Choice *c) {
    const Attr *value = attr_find(c->node->attrs, "value");
    Value *element =
        value ? EMIT(c->b, Squeeze, graph_constant(c->b->graph, value->tensor)) : build_scalar(c->b, DT_F32, 0);
    if (!dtype_in(element->type.dtype, ARITHMETIC | BIT(DT_BOOL)))
        return give(c, EMIT(c->b, Expand, element, c->in[0]));
    return give_builtin(c, BUILTIN_FILL, NO_OPTIONS,
                        VALUES(build_shape_operand(c->b, c->node->out[0], c->in[0]), element));
}

/* RANGE fails where ONNX's is empty. */
static Status select_range(Choice *c) {
    Builder *b = c->b;
    Value *start = EMIT(b, Squeeze, c->in[0]), *limit = EMIT(b, Squeeze, c->in[1]), *step = EMIT(b, Squeeze, c->in[2]);
    Value *rises = EMIT(b, Greater, step, number(b, step, 0));
    Value *high = EMIT(b, Max, start, limit), *low = EMIT(b, Min, start, limit);
    limit = !is_const(rises) ? EMIT(b, Where, rises, high, low) : is_filled_with(rises, true) ? high : low;
    return give_builtin(c, BUILTIN_RANGE, NO_OPTIONS, VALUES(start, limit, step));
}

static Status select_reverse_sequence(Choice *c) {
    const Attrs attrs = c->node->attrs;
    return give_builtin(c, BUILTIN_REVERSE_SEQUENCE,
                        OPTIONS(ReverseSequence_seq_dim, attr_int(attrs, "time_axis", 0), ReverseSequence_batch_dim,
                                attr_int(attrs, "batch_axis", 1)),
                        VALUES(c->in[0], build_cast(c->b, c->in[1], DT_I32)));
}

/* Bytes are joined as int32, since the kernel for bytes takes them to be quantized. */
const Selection shape_selections[] = {
    {&op_Reshape, select_reshape, .any_rank = true},
    {&op_Flatten, select_reshape, .any_rank = true},
    {&op_Squeeze, select_reshape, .any_rank = true},
    {&op_Unsqueeze, select_reshape, .any_rank = true},
    {&op_Shape, select_shape, .any_rank = true},
    {&op_Size, select_size, .any_rank = true},
    {&op_Transpose, select_transpose, MOVABLE},
    {&op_Concat, select_concat, ARITHMETIC | BIT(DT_BOOL), .data = ALL_INPUTS},
    {&op_Split, select_split, ARITHMETIC},
    {&op_Slice, select_slice, MOVABLE},
    {&op_Pad, select_pad, ARITHMETIC | BYTE_TYPES, .data = BIT(0) | BIT(2)},
    {&op_Tile, select_tile, ARITHMETIC | BIT(DT_BOOL)},
    {&op_Expand, select_expand, MOVABLE},
    {&op_ConstantOfShape, select_constant_of_shape},
    {&op_Range, select_range, ARITHMETIC, .data = ALL_INPUTS},
    {&op_ReverseSequence, select_reverse_sequence, ARITHMETIC},
    {0},
};
