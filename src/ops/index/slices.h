/* What the gathers and scatters share. Each turns its indices into checked positions, and these loops move the data.
 * A slice is a run of adjacent elements, and a position counts slices. */
#pragma once

#include "ir/op.h"

typedef struct {
    const int64_t *items;
    int64_t count;
} Positions;

/* The elements of an i32 or i64 input, not yet checked. */
const int64_t *index_values(const EvalCtx *c, int input);

/* Slice i of `to` becomes the slice of `from` at position i. */
void gather_slices(void *to, const void *from, Positions positions, size_t slice_bytes);
/* The same along the middle axis of a view of `from`. */
void gather_along(void *to, const void *from, AxisView view, Positions positions, size_t element_size);

/* For the type rules of scatters: checks the `reduction` attribute against the type of the data. */
Status check_reduction(const InferCtx *c);
/* The output becomes input 0, with the slices of input 2 put at the positions as `reduction` says, in their order. */
Status scatter_slices(EvalCtx *c, Positions positions, int64_t slice_length);
