#include "ops/shape/operands.h"

static const Type **input_slots(Arena *arena, int count) {
    return NEW_ARRAY(arena, const Type *, max_i64(count, MIN_INPUT_SLOTS));
}

InferCtx node_context(Diag *diag, Arena *arena, const Node *node) {
    const Type **in = input_slots(arena, node->in_count);
    for (int i = 0; i < node->in_count; i++)
        if (node->in[i]) in[i] = &node->in[i]->type;
    return (InferCtx){node->op,        node->attrs, node->in_count,
                      node->out_count, in,          .dims = node->graph->module->dims,
                      .arena = arena,  .diag = diag};
}

InferCtx eval_context(const EvalCtx *c) {
    const Type **in = input_slots(c->scratch, c->in_count);
    Type *types = NEW_ARRAY(c->scratch, Type, c->in_count);
    for (int i = 0; i < c->in_count; i++) {
        if (!c->in[i]) continue;
        types[i] = type_of(c->in[i]);
        in[i] = &types[i];
    }
    return (InferCtx){c->op, c->attrs, c->in_count, c->out_count, in, .arena = c->scratch, .diag = c->diag};
}

Status known_vector(const InferCtx *c, int input, const char *name, Ints *elements) {
    const Type *type = c->in[input];
    *elements = (Ints){0};
    if (!type) return OK;
    if (type->shape.rank > 1) return fail(c->diag, "%s has rank %d, but must be a vector", name, type->shape.rank);
    *elements = known_dims(c, input);
    int64_t *copy = NULL;
    for (int i = 0; type->constant && i < elements->count; i++) {
        if (dim_is_const(elements->items[i])) continue;
        if (!copy) elements->items = copy = tensor_ints(c->arena, type->constant);
        copy[i] = INT64_MIN; /* no less absurd as a size, and the same as a bound */
    }
    return OK;
}

Dim element_count(const InferCtx *c, int input) {
    const Type *type = c->in[input];
    return !type ? 0 : is_ranked(type) ? shape_product(c->dims, &type->shape, 0, type->shape.rank) : DIM_UNKNOWN;
}

Status given_shape(const InferCtx *c, int input, const char *name, Shape *shape) {
    Ints sizes;
    *shape = shape_unknown(UNRANKED);
    TRY(known_vector(c, input, name, &sizes));
    if (!sizes.items) return OK;
    *shape = SCALAR_SHAPE;
    TRY(shape_splice(c->diag, shape, 0, 0, sizes));
    for (int i = 0; i < shape->rank; i++)
        if (dim_is_negative(shape->dims[i]))
            return fail(c->diag, "%s is %s, but must not be negative", name, shape_text(shape).text);
    return OK;
}

Status check_length(Diag *diag, const char *name, Ints list, int64_t length) {
    if (!list.items || list.count == length) return OK;
    return fail(diag, "%s has %d elements, but needs %" PRId64, name, list.count, length);
}

bool may_be_single(const Shape *shape) {
    for (int i = 0; i < shape->rank; i++)
        if (dim_conflict(shape->dims[i], 1)) return false;
    return true;
}

Status check_single(const InferCtx *c, int input, const char *name) {
    const Type *type = c->in[input];
    if (!type || may_be_single(&type->shape)) return OK;
    return fail(c->diag, "%s has shape %s, but must be a single value", name, shape_text(&type->shape).text);
}

Status listed_axes(Diag *diag, Ints given, int count, int rank, int *axes) {
    if (count > rank) return fail(diag, "%d axes are given, but the input has rank %d", count, rank);
    TRY(check_length(diag, "axes", given, count));
    uint32_t set;
    TRY(checked_axes(diag, given, rank, &set));
    for (int i = 0; i < count; i++)
        axes[i] = given.items ? (int)((given.items[i] + rank) % rank) : i;
    return OK;
}

Status check_shape(const InferCtx *c, int input, const char *name, const Shape *expected) {
    if (!c->in[input] || !is_ranked(c->in[input]) || expected->rank == UNRANKED) return OK;
    const Shape *given = &c->in[input]->shape;
    bool fits = given->rank == expected->rank;
    for (int i = 0; fits && i < given->rank; i++)
        fits = !dim_conflict(given->dims[i], expected->dims[i]);
    if (fits) return OK;
    return fail(c->diag, "%s has shape %s, but needs %s", name, shape_text(given).text, shape_text(expected).text);
}

const void *zero_element(DType dtype) {
    static const String empty = {"", 0};
    static const double zeros[2];
    return dtype == DT_STRING ? (const void *)&empty : zeros;
}
