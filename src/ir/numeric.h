/* Elements of any numeric or bool type as double or int64_t, so that a loop is written once for all types.
 * Strides count elements. A u64 travels as the int64_t with the same bits. */
#pragma once

#include "ir/dtype.h"

void load_reals(DType dtype, const void *data, int64_t stride, int64_t count, double *reals);
/* Floats are truncated toward zero and clamped to 64 bits; NaN becomes 0. */
void load_ints(DType dtype, const void *data, int64_t stride, int64_t count, int64_t *ints);
/* Floats round to nearest even, and the 8-bit ones saturate. Integers are truncated, then wrap. */
void store_reals(DType dtype, void *data, int64_t count, const double *reals);
void store_ints(DType dtype, void *data, int64_t count, const int64_t *ints);

/* The bits of a float type narrower than f32. Without saturation, what is too large becomes infinity or NaN. */
uint32_t minifloat_encode(DType dtype, double x, bool saturate);
double minifloat_decode(DType dtype, uint32_t bits);
