#pragma once

#include "ir/builder.h"

/* A DequantizeLinear that is not folded, so that its integers stay. The zero point may be NULL. */
Value *build_dequantized(Builder *b, Value *x, Value *scale, Value *zero_point, int axis);
