#include "formats/foreign/build.h"

Value *foreign_identity(Canon *c) { return foreign_input(c, 0); }

Value *foreign_direct(Canon *c) {
    return build_outputs(c->b, c->entry->op, NO_ATTRS, foreign_inputs(c, 0, c->node->inputs.count), 1)[0];
}

int foreign_rank(Canon *c, const Value *x) {
    if (is_ranked(&x->type)) return value_rank(x);
    foreign_fail(c, ERROR_ARGUMENT, "the rank of its input is not known; give the model's input shapes with --shape");
    return 0;
}

/* The graph input that must have this rank if x has it, or NULL. */
static Value *source_of_rank(Value *x, int rank) {
    while (x && x->producer) {
        const Node *node = x->producer;
        if (!(node->op->flags & OP_ELEMENTWISE) && node->op != &op_BatchNormalization) return NULL;
        x = NULL;
        for (int i = 0; i < node->in_count; i++) {
            Value *in = node->in[i];
            if (!in || in == x || (is_ranked(&in->type) && value_rank(in) < rank)) continue;
            if (x || is_ranked(&in->type)) return NULL;
            x = in;
        }
    }
    return x && is_graph_input(x) ? x : NULL;
}

Value *foreign_with_rank(Canon *c, Value *x, int rank) {
    Graph *graph = c->b->graph;
    if (rank < 0 || rank > MAX_RANK) return foreign_fail(c, ERROR_MODEL, "it cannot work on rank %d", rank);
    Value *input = is_ranked(&x->type) || graph->depth || foreign_failed(c) ? NULL : source_of_rank(x, rank);
    if (input) {
        input->type.shape.rank = rank;
        for (int i = 0; i < rank; i++)
            input->type.shape.dims[i] = dim_symbol(graph->module->dims, NULL);
        FOR_EACH_NODE (node, graph)
            if (!foreign_failed(c)) c->b->status = node_infer(c->b->diag, node);
    }
    if (!is_ranked(&x->type) || value_rank(x) == rank) return x;
    return foreign_fail(c, ERROR_MODEL, "its input has rank %d, but needs rank %d", value_rank(x), rank);
}

int foreign_axis(Canon *c, const Value *x, int64_t axis) {
    if (axis >= 0 && axis < MAX_RANK && !is_ranked(&x->type)) return (int)axis;
    const int rank = foreign_rank(c, x);
    int checked = 0;
    if (!foreign_failed(c)) c->b->status = checked_axis(c->b->diag, axis, rank, &checked);
    return foreign_failed(c) ? 0 : checked;
}

int64_t foreign_size(Canon *c, const Value *x, int axis) {
    axis = foreign_axis(c, x, axis);
    if (axis < value_rank(x) && dim_is_const(x->type.shape.dims[axis])) return x->type.shape.dims[axis];
    foreign_fail(c, ERROR_ARGUMENT, "the size of axis %d must be known; give the model's input shapes with --shape",
                 axis);
    return 1;
}

static const Tensor *known_numbers(Canon *c, const Value *x, const char *what, bool is_single) {
    const Tensor *tensor = x->type.constant;
    if (!tensor || tensor->is_sequence || !dtype_in(tensor->dtype, NUMBER_TYPES | BIT(DT_BOOL)))
        foreign_refuse(c, "%s must be constant", what);
    else if (is_single ? tensor->count != 1 : tensor->count > INT32_MAX)
        foreign_fail(c, ERROR_MODEL, "%s has %" PRId64 " elements", what, tensor->count);
    return foreign_failed(c) ? NULL : tensor;
}

Ints foreign_known_ints(Canon *c, const Value *x, const char *what) {
    const Tensor *tensor = known_numbers(c, x, what, false);
    return tensor ? (Ints){tensor_ints(c->arena, tensor), (int)tensor->count} : (Ints){NEW(c->arena, int64_t), 0};
}

int64_t foreign_known_int(Canon *c, const Value *x, const char *what) {
    const Tensor *tensor = known_numbers(c, x, what, true);
    return tensor ? tensor_int(tensor, 0) : 0;
}

double foreign_known_real(Canon *c, const Value *x, const char *what) {
    const Tensor *tensor = known_numbers(c, x, what, true);
    return tensor ? tensor_real(tensor, 0) : 0;
}

static Value *move_channels(Builder *b, Value *x, int rank, void (*fill)(int rank, int64_t *perm)) {
    if (rank <= 2 || rank > MAX_RANK) return x;
    int64_t perm[MAX_RANK];
    fill(rank, perm);
    return build_transpose(b, x, (Ints){perm, rank});
}

Value *build_channels_first(Builder *b, Value *x, int rank) { return move_channels(b, x, rank, channels_first_perm); }
Value *build_channels_last(Builder *b, Value *x, int rank) { return move_channels(b, x, rank, channels_last_perm); }

Value *build_unsqueeze(Builder *b, Value *x, Ints axes) {
    return axes.count ? EMIT(b, Unsqueeze, x, build_ints(b, axes)) : x;
}
Value *build_squeeze(Builder *b, Value *x, Ints axes) {
    return axes.count ? EMIT(b, Squeeze, x, build_ints(b, axes)) : x;
}
Value *build_reshape(Builder *b, Value *x, Ints shape) {
    bool has_zero = false;
    for (int i = 0; i < shape.count; i++)
        has_zero |= !shape.items[i];
    return EMIT_WITH(b, Reshape, has_zero ? ATTRS(int_attr("allowzero", 1)) : NO_ATTRS, x, build_ints(b, shape));
}

Value *build_index_vector(Builder *b, Value *x) {
    x = build_cast(b, x, DT_I64);
    if (value_rank(x) == 0) return build_unsqueeze(b, x, INTS(0));
    return value_rank(x) == 1 ? x : build_reshape(b, x, INTS(-1));
}

Value *build_concat(Builder *b, Values parts, int64_t axis) {
    return parts.count == 1 ? parts.items[0] : build_outputs(b, &op_Concat, ATTRS(int_attr("axis", axis)), parts, 1)[0];
}

Value *build_fill(Builder *b, Value *shape, Value *scalar) {
    if (!is_const(scalar) || scalar->type.constant->count != 1 || scalar->type.dtype == DT_STRING)
        return EMIT(b, Expand, scalar, shape);
    Tensor *value = arena_copy(builder_arena(b), scalar->type.constant, sizeof(Tensor));
    value->shape = SHAPE(1);
    return EMIT_WITH(b, ConstantOfShape, ATTRS(tensor_attr("value", value)), shape);
}

Value *build_clip(Builder *b, Value *x, double low, double high) {
    return EMIT(b, Clip, x, build_scalar_like(b, x, low), build_scalar_like(b, x, high));
}

Value *build_floor_div(Builder *b, Value *x, Value *y) {
    if (dtype_is_float(x->type.dtype)) return EMIT(b, Floor, EMIT(b, Div, x, y));
    return EMIT(b, Div, EMIT(b, Sub, x, EMIT(b, Mod, x, y)), y);
}

Value *build_floor_mod(Builder *b, Value *x, Value *y) {
    if (!dtype_is_float(x->type.dtype)) return EMIT(b, Mod, x, y);
    Value *rest = EMIT_WITH(b, Mod, ATTRS(int_attr("fmod", 1)), x, y);
    Value *signs_differ = EMIT(b, Less, EMIT(b, Mul, rest, EMIT(b, Sign, y)), build_scalar_like(b, x, 0));
    return EMIT(b, Where, signs_differ, EMIT(b, Add, rest, y), rest);
}
