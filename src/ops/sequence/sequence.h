/* What the operators on sequences share with control flow. */
#pragma once

#include "ir/op.h"

static inline Type sequence_type(DType dtype, Shape item) {
    return (Type){.dtype = dtype, .is_sequence = true, .shape = item};
}

/* Fails if the input is missing, or is known to be something else. */
Status check_sequence_input(const InferCtx *c, int input);

/* A sequence whose items are still to be set. */
Tensor sequence_allocate(Arena *arena, DType dtype, int64_t length);
static inline Tensor *sequence_items(const Tensor *sequence) { return sequence->data; }
