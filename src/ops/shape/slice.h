#pragma once

#include "ir/walk.h"
#include "ops/shape/operands.h"

/* The elements start, start + step, ..., `count` in all. Any of the three may be symbolic or unknown.
 * The step is 1 where the count is known to be below 2, and the start means nothing where the count is 0. */
typedef struct {
    Dim start, step, count;
} SliceAxis;

/* An entry for every axis of the input, sliced or not. */
typedef struct {
    int rank;
    SliceAxis axes[MAX_RANK];
} Slice;

/* The input must be ranked. */
Status slice_resolve(const InferCtx *c, Slice *slice);
/* For a concrete slice that is not empty: how it reads a dense input, starting `offset` elements in. */
Strides slice_strides(const Slice *slice, const Shape *input, int64_t *offset);
/* x[start:end] along one axis. */
Value *build_slice(Builder *b, Value *x, int axis, int64_t start, int64_t end);
