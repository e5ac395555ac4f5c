/* A back end transposes and widens a MatMul's weights as it packs them. So for large ones those nodes are not folded,
 * which would take time and a copy. */
#pragma once

#include "ir/builder.h"

enum { MANY_WEIGHTS = 1 << 16 };

/* These two take the right-hand operand of a MatMul. */
Value *build_transposed_weights(Builder *b, Value *x);
Value *build_widened_weights(Builder *b, Value *x);

/* Whether such nodes give the value, and one product alone reads it. */
bool is_left_to_packing(const Value *value);
