#include "ops/sequence/sequence.h"

Shape shape_union(const Shape *a, const Shape *b) {
    Shape both = shape_unknown(a->rank == b->rank ? a->rank : UNRANKED);
    for (int i = 0; i < both.rank; i++)
        if (dim_equal(a->dims[i], b->dims[i])) both.dims[i] = a->dims[i];
    return both;
}

Status check_sequence_input(const InferCtx *c, int input) {
    const Type *type = c->in[input];
    if (!type) return fail(c->diag, "input %d is missing", input);
    if (!type->dtype || (type->is_sequence && !type->is_optional)) return OK;
    return fail(c->diag, "input %d is %s, not a sequence", input, type->is_optional ? "an optional" : "a tensor");
}

Tensor sequence_allocate(Arena *arena, DType dtype, int64_t length) {
    Tensor *items = NEW_ARRAY(arena, Tensor, length);
    return (Tensor){.dtype = dtype, .is_sequence = true, .shape = SHAPE(length), .count = length, .data = items};
}
