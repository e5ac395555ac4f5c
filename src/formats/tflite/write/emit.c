/* Pieces that selections share. */
#include "formats/tflite/write/select.h"
#include "ops/nn/heads.h"

Node *emit_node(Builder *b, Builtin code, Ints options, Values in, int out_count) {
    Node *node = graph_insert(b->graph, b->before, builtin_op(code), in.count, in.items, out_count);
    if (options.count) node->attrs = attrs_copy(builder_arena(b), ATTRS(ints_attr("options", options)));
    node->origins = b->origins;
    return node;
}

Value *emit(Builder *b, Builtin code, Ints options, Values in, DType dtype, const Shape *shape) {
    Value *y = emit_node(b, code, options, in, 1)->out[0];
    y->type = tensor_type(dtype, *shape);
    return y;
}

Status give_builtin(Choice *c, Builtin code, Ints options, Values in) {
    const Type *type = &c->node->out[0]->type;
    return give(c, emit(c->b, code, options, in, type->dtype, &type->shape));
}

Status select_directly(Choice *c) { return give_builtin(c, c->row->code, NO_OPTIONS, node_inputs(c->node)); }

Status limit_rank(Choice *c, const Value *value, int most) {
    return value_rank(value) <= most ? OK : refuse(c, "TFLite's operator takes at most %d axes", most);
}

Value *build_i32(Builder *b, Shape shape, const int64_t *elements) {
    const int64_t count = shape_span(&shape, 0, shape.rank);
    int32_t *narrow = NEW_ARRAY(builder_arena(b), int32_t, count);
    for (int64_t i = 0; i < count; i++)
        narrow[i] = (int32_t)clamp_i64(elements[i], -INT32_MAX, INT32_MAX);
    return graph_constant(b->graph, &(Tensor){DT_I32, .shape = shape, count, narrow});
}

Value *build_shape_operand(Builder *b, const Value *result, Value *sizes) {
    const bool is_static = shape_is_static(shape_of(result));
    return is_static ? build_i32s(b, shape_dims(shape_of(result))) : build_cast(b, sizes, DT_I32);
}

Value *build_copy(Builder *b, Value *x) {
    const Shape list = SHAPE(is_ranked(&x->type) ? value_rank(x) : DIM_UNKNOWN);
    Value *sizes = shape_is_static(shape_of(x))
                       ? build_i32s(b, shape_dims(shape_of(x)))
                       : emit(b, BUILTIN_SHAPE, OPTIONS(Shape_out_type, TensorType_INT32), VALUES(x), DT_I32, &list);
    return emit(b, BUILTIN_RESHAPE, NO_OPTIONS, VALUES(x, sizes), x->type.dtype, shape_of(x));
}

Value *build_swapped(Builder *b, Value *x, int axis) {
    const int last = value_rank(x) - 1;
    int64_t perm[MAX_RANK];
    for (int i = 0; i <= last; i++)
        perm[i] = i == axis ? last : i == last ? axis : i;
    return b->status == OK ? build_transpose(b, x, (Ints){perm, last + 1}) : x;
}

Value *build_axis_positions(Builder *b, Value *x, int axis) {
    int64_t sizes[MAX_RANK] = {-1};
    const int rank = (int)max_i64(value_rank(x) - axis, 1);
    for (int i = 1; i < rank; i++)
        sizes[i] = 1;
    Value *positions = build_positions(b, build_size(b, x, axis));
    return rank == 1 ? positions : EMIT(b, Reshape, positions, build_ints(b, (Ints){sizes, rank}));
}

Status fixed_ints(Choice *c, int input, const char *name, Ints *list) {
    *list = (Ints){0};
    if (!c->in[input]) return OK;
    const Tensor *tensor = c->in[input]->type.constant;
    if (!tensor) return refuse(c, "`%s` must be a constant", name);
    *list = (Ints){tensor_ints(c->scratch, tensor), (int)tensor->count};
    return OK;
}

int chosen_axis(const Choice *c, int64_t fallback) {
    const int64_t axis = attr_int(c->node->attrs, "axis", fallback);
    return (int)(axis < 0 ? axis + value_rank(c->in[0]) : axis);
}
