/* How a node reads bytes as numbers, or writes them. */
#pragma once

#include "backend/cpu/steps/step.h"

static inline bool is_bytes(const Value *value) {
    return dtype_in(value->type.dtype, BYTE_TYPES) && is_ranked(&value->type);
}
static inline const IntegerKernels *integers_of(const void *backend_state) {
    return ((const Machine *)backend_state)->integers;
}

/* Whether the node is `op`, QuantizeLinear or DequantizeLinear, between f32 and bytes, with one constant scale. */
bool coding_of(const Node *node, const OpDef *op, Coding *coding);
