#include "rewrite/rules/match.h"

#include "ops/shape/operands.h"
#include "ops/shape/transpose.h"

#include <math.h>

bool uniform_value(const Value *value, double *element) {
    if (!is_const(value) || !is_plain_tensor(&value->type)) return false;
    const Tensor *tensor = value->type.constant;
    if (!tensor->count || dtype_in(tensor->dtype, BIT(DT_STRING) | BIT(DT_C64) | BIT(DT_C128))) return false;
    const size_t size = tensor_element_size(tensor);
    if (memcmp(tensor->data, tensor_at(tensor, 1), tensor_bytes(tensor) - size) != 0) return false;
    *element = tensor_real(tensor, 0);
    return true;
}

bool is_filled_with(const Value *value, double element) {
    double found;
    return uniform_value(value, &found) && found == element;
}

bool scalar_value(const Value *value, double *element) {
    return is_one_constant(value) && uniform_value(value, element);
}

bool is_scalar_near(const Value *value, double expected) {
    double found;
    if (!scalar_value(value, &found)) return false;
    const DType dtype = value->type.dtype;
    const double tolerance = dtype == DT_BF16 ? 0x1p-8 : dtype == DT_F16 ? 0x1p-11 : dtype == DT_F32 ? 1e-5 : 1e-12;
    return fabs(found - expected) <= tolerance * fabs(expected);
}

Ints symbolic_ints(const Rewriter *rw, const Value *value) {
    if (!value || !is_plain_tensor(&value->type) || !dtype_is_int(value->type.dtype)) return (Ints){0};
    const Type *in[] = {&value->type};
    return known_dims(&(InferCtx){.in = in, .arena = rw->scratch}, 0);
}

Ints constant_ints(const Rewriter *rw, const Value *value) {
    return is_const(value) ? symbolic_ints(rw, value) : (Ints){0};
}

bool is_ascending(Ints list) {
    for (int i = 0; i < list.count; i++)
        if (list.items[i] != i) return false;
    return list.items != NULL;
}

InferCtx rw_context(const Rewriter *rw, const Node *node) { return node_context(rw->b->diag, rw->scratch, node); }

Node *sole_producer(const Value *value, const OpDef *op) {
    return value && has_one_use(value) ? producer_if(value, op) : NULL;
}

Node *reshaping_producer(const Value *value) {
    return value && value->producer && (value->producer->op->flags & OP_RESHAPES) ? value->producer : NULL;
}

Node *sole_reader(const Value *value, const OpDef *op) {
    return value && has_one_use(value) && value->uses->user->op == op ? value->uses->user : NULL;
}

static bool is_binary(const Node *node) { return node && node->in_count == 2; }

Node *operand_from(const Node *node, const OpDef *op, Value **other) {
    for (int side = 0; side < 2 && is_binary(node); side++) {
        if (!producer_if(node->in[side], op)) continue;
        *other = node->in[1 - side];
        return node->in[side]->producer;
    }
    return NULL;
}

Value *constant_operand(const Node *node, Value **other) {
    for (int side = 1; side >= 0 && is_binary(node); side--) {
        if (!is_const(node->in[side])) continue;
        *other = node->in[1 - side];
        return node->in[side];
    }
    return NULL;
}

Value *other_operand(const Node *node, const Value *operand) {
    if (!is_binary(node)) return NULL;
    return node->in[0] == operand ? node->in[1] : node->in[1] == operand ? node->in[0] : NULL;
}

bool only_moves_elements(const OpDef *op) {
    static const OpDef *const movers[] = {&op_Concat, &op_Expand, &op_Gather, &op_GatherElements, &op_GatherND,
                                          &op_Pad,    &op_Slice,  &op_Split,  &op_Tile,           &op_Transpose};
    for (int i = 0; i < COUNT_OF(movers); i++)
        if (op == movers[i]) return true;
    return op->flags & OP_RESHAPES;
}

bool moves_one_tensor(const OpDef *op) {
    return only_moves_elements(op) && op != &op_Concat && op != &op_Split && op != &op_Pad;
}

bool has_type_of(const Value *value, const Value *result) {
    return value && result && is_plain_tensor(&value->type) && value->type.dtype == result->type.dtype &&
           shape_equal(&value->type.shape, &result->type.shape);
}

bool varies_only_along(const Value *value, int rank, uint32_t axes) {
    const Shape *shape = &value->type.shape;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] != 1 && !(axes & BIT(rank - shape->rank + i))) return false;
    return true;
}

int node_axis(const Node *node, int64_t fallback) {
    if (!node) return -1;
    const int64_t rank = value_rank(node->in[0]), axis = attr_int(node->attrs, "axis", fallback);
    return axis < -rank || axis >= rank ? -1 : (int)(axis < 0 ? axis + rank : axis);
}

bool match_transpose(const Node *node, int64_t *perm) {
    Diag ignored;
    return node && node->op == &op_Transpose && is_ranked(&node->in[0]->type) &&
           transpose_perm(&ignored, node->attrs, value_rank(node->in[0]), perm) == OK;
}

Value *build_with_input(Builder *b, const Node *node, int index, Value *input) {
    const int count = (int)max_i64(node->in_count, index + 1);
    Value **in = NEW_ARRAY(builder_arena(b), Value *, count);
    copy_bytes(in, node->in, (size_t)node->in_count * sizeof *in);
    in[index] = input;
    return build_like(b, node, node->attrs, (Values){in, count})[0];
}

Value *build_filled(Builder *b, DType dtype, Shape shape, double element) {
    const int64_t count = shape_span(&shape, 0, shape.rank);
    double *elements = NEW_ARRAY(builder_arena(b), double, count);
    for (int64_t i = 0; i < count; i++)
        elements[i] = element;
    return build_reals(b, dtype, shape, elements);
}

void rw_build_after(Rewriter *rw, const Value *x) {
    rw->b->before = x->producer ? x->producer->next : rw->b->graph->first;
}
