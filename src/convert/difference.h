/* How far one tensor is from another. */
#pragma once

#include "ir/tensor.h"

/* The same kind, element type and shape. */
bool tensors_match_in_type(const Tensor *a, const Tensor *b);

/* The largest |actual - expected| / (|expected| + m) of any element, where m is the mean of |expected|. So one wrong
 * element shows among millions, and one that merely lies near zero does not. Infinite if the types or any strings
 * differ, or where only one side is finite; `forgives_overflow` passes over elements whose expected value is not,
 * and over the zeros of a tensor that holds NaN. */
double tensor_difference(const Tensor *actual, const Tensor *expected, bool forgives_overflow);

/* The L2 norm of the difference over that of `expected`, for a sequence its worst element's. Elements whose expected
 * value is not finite are passed over. */
double tensor_distance(const Tensor *actual, const Tensor *expected);

/* Whether the elements of one, in a row, are the first of the other's, as they are for a constant at two batch sizes.
 * Both come from one output. */
bool tensors_start_alike(const Tensor *a, const Tensor *b);

typedef struct {
    int64_t finite_count, nan_count;
    bool is_uniform; /* the finite elements are all the same */
    bool is_zero;
} Spread;

Spread tensor_spread(const Tensor *tensor);

/* A complex tensor as a vector of its parts; any other as it is. */
Tensor real_view(const Tensor *tensor);

/* Runs the statement that follows for each stretch [start, start + length) of `count` elements. */
enum { STRETCH = 512 };
#define FOR_EACH_STRETCH(start, length, count)                                                                         \
    for (int64_t(start) = 0, (length); ((length) = min_i64((count) - (start), STRETCH)) > 0; (start) += STRETCH)
