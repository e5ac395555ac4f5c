/* Pieces that the canonicalizers of every framework want. The headers below have more. */
#pragma once

#include "formats/foreign/foreign.h"
#include "ops/math/build.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"

/* Canonicalizers: the first input itself, and the entry's operator on all the inputs in their order. */
Value *foreign_identity(Canon *c);
Value *foreign_direct(Canon *c);

/* 0 after an error, which says to give the inputs' shapes. */
int foreign_rank(Canon *c, const Value *x);
/* Checks a rank that the operator demands. A model's input of unknown rank gets it from here. */
Value *foreign_with_rank(Canon *c, Value *x, int rank);
/* An axis of x, counted from the front. */
int foreign_axis(Canon *c, const Value *x, int64_t axis);
/* A size that must be known while loading; 1 after an error. */
int64_t foreign_size(Canon *c, const Value *x, int axis);
/* The elements of a value that must be known while loading. Empty, or 0, after an error. */
Ints foreign_known_ints(Canon *c, const Value *x, const char *what);
int64_t foreign_known_int(Canon *c, const Value *x, const char *what);
double foreign_known_real(Canon *c, const Value *x, const char *what);

/* A scalar of x's type. */
static inline Value *build_scalar_like(Builder *b, const Value *x, double number) {
    return build_scalar(b, x->type.dtype, number);
}
/* Around an operator that wants its channels on axis 1. Rules cancel neighbouring pairs. */
Value *build_channels_first(Builder *b, Value *x, int rank);
Value *build_channels_last(Builder *b, Value *x, int rank);
Value *build_unsqueeze(Builder *b, Value *x, Ints axes);
Value *build_squeeze(Builder *b, Value *x, Ints axes);
/* In the shape, -1 is inferred, and 0 is a size like any other. */
Value *build_reshape(Builder *b, Value *x, Ints shape);
/* A scalar or a vector of integers, as an i64 vector. */
Value *build_index_vector(Builder *b, Value *x);
Value *build_concat(Builder *b, Values parts, int64_t axis);
/* A scalar, repeated to an i64 shape. */
Value *build_fill(Builder *b, Value *shape, Value *scalar);
Value *build_clip(Builder *b, Value *x, double low, double high);
/* For floats and integers: the quotient rounded down, and the remainder with the divisor's sign. */
Value *build_floor_div(Builder *b, Value *x, Value *y);
Value *build_floor_mod(Builder *b, Value *x, Value *y);
