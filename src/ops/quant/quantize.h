/* The arithmetic that the quantized operators share. */
#pragma once

#include "ir/tensor.h"

enum { QUANT_CHUNK = 512 }; /* elements converted at a time */

/* Stores saturate(round(x) + zero point), with ties to even; NaN becomes an integer type's lowest value. A float type
 * rounds the sum instead, and overflows as it does by itself unless `saturates`. */
void store_quantized(DType dtype, void *data, int64_t count, const double *xs, const double *zero_points,
                     int64_t zero_point_step, bool saturates);
