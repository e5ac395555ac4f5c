/* The statistics that the normalizations share. */
#pragma once

#include "ir/builder.h"
#include "ops/math/number.h"

typedef struct {
    double mean, inverse_deviation;
} Moments;

/* Shifts a row to zero mean, if it `centers`, and divides it by the root of its mean square plus epsilon. */
Moments standardize(Number *row, int64_t length, bool centers, double epsilon);

typedef struct {
    Value *mean, *centered, *variance; /* the statistics keep their axes, with size 1 */
} MomentValues;

MomentValues build_moments(Builder *b, Value *x, Ints axes);
/* sqrt(variance + epsilon) */
Value *build_deviation(Builder *b, Value *variance, Attrs attrs);

static inline float norm_epsilon(Attrs attrs) { return attr_float(attrs, "epsilon", 1e-5f); }
