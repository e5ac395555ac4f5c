#pragma once

#include "ir/tensor.h"

/* Stores interpolated values, which it may change: for an integer type they are rounded and saturated. */
void store_interpolated(const Tensor *y, double *reals);
