#include "ops/sequence/sequence.h"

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
