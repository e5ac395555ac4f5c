#pragma once

#include "ir/builder.h"

typedef struct {
    Value *codes, *scale;
    Value *zero; /* may be NULL */
} Quantized;

/* The product in integers, then scaled, in the type of the scales. The bias may be NULL. */
Value *build_integer_matmul(Builder *b, Quantized left, Quantized right, Value *bias);
