/* Pieces that decompositions share. Each adds no node where it would change nothing. */
#pragma once

#include "ir/builder.h"

Value *build_cast(Builder *b, Value *x, DType dtype);
/* Half precision becomes f32, so that the result of several steps is rounded only once. */
Value *build_widened(Builder *b, Value *x);
Value *build_scaled(Builder *b, Value *x, double factor);

/* The sizes of axes [from, to), as an i64 vector. */
Value *build_sizes(Builder *b, Value *x, int from, int to);
/* The product of x's dimensions [from, to), as an i64 vector of one element: a constant where it can be. */
Value *build_extent(Builder *b, Value *x, int from, int to);
/* Joins i64 vectors. */
Value *build_size_list(Builder *b, Values sizes);
/* Reshapes to such a list, in which a zero is a size like any other. */
Value *build_reshape_to(Builder *b, Value *x, Values sizes);
