/* Constants that a file describes without holding them: sparse ones, repeated elements and cleared variables. A few
 * bytes can ask for any size, so a model's have one limit together. */
#pragma once

#include "ir/tensor.h"

enum { MAX_IMPLIED_BYTES = 1 << 30 };

/* Gives a described tensor zeros, or empty strings, and adds its bytes to the model's total. */
Status allocate_implied(Diag *diag, Arena *arena, int64_t *total, Tensor *tensor);
