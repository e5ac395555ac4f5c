/* Operators that measure, reshape, join and repeat. TFLite counts in 32 bits. */
#include "formats/tflite/write/select.h"
#include "rewrite/rules/match.h"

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
    {&op_Tile, select_tile, ARITHMETIC | BIT(DT_BOOL)},
    {&op_Expand, select_expand, MOVABLE},
    {&op_ConstantOfShape, select_constant_of_shape},
    {&op_Range, select_range, ARITHMETIC, .data = ALL_INPUTS},
    {&op_ReverseSequence, select_reverse_sequence, ARITHMETIC},
    {0},
};
