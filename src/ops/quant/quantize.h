/* The arithmetic that the quantized operators share. */
#pragma once

#include "ir/tensor.h"

enum { QUANT_CHUNK = 512 }; /* elements converted at a time */

/* The most products of two bytes, each less a zero point, whose sum always fits in 32 bits. */
enum { MAX_BYTE_PRODUCTS = INT32_MAX / (UINT8_MAX * UINT8_MAX) };

/* DynamicQuantizeLinear's scale and zero point, for a range that holds 0. */
void store_dynamic_parameters(float low, float high, const Tensor *scale, const Tensor *zero_point);
/* Stores saturate(round(x) + zero point), with ties to even; NaN becomes an integer type's lowest value. A float type
 * rounds the sum instead, and overflows as it does by itself unless `saturates`. */
void store_quantized(DType dtype, void *data, int64_t count, const double *xs, const double *zero_points,
                     int64_t zero_point_step, bool saturates);
