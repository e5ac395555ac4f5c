/* Building blocks for the attention operators. All of them work for symbolic and empty dimensions. */
#pragma once

#include "ir/builder.h"

/* The size of an axis, as an i64 vector of one element. */
Value *build_axis_size(Builder *b, Value *x, int axis);
/* Reshapes one axis into two, the first of which has the size in `parts`, a vector of one element; and back. */
Value *build_split_axis(Builder *b, Value *x, int axis, Value *parts);
Value *build_merge_axes(Builder *b, Value *x, int axis);

/* [batch, length, heads * width] to [batch, heads, length, width], and back. */
Value *build_split_heads(Builder *b, Value *x, int64_t heads);
Value *build_merge_heads(Builder *b, Value *x);
/* For type rules: the shape that build_split_heads() gives. `name` is the input's, for messages. */
Status split_heads_shape(InferCtx *c, const char *name, const Shape *packed, int64_t heads, Shape *split);

/* 0, 1, ... up to a size given as a vector of one element. */
Value *build_positions(Builder *b, Value *size);
/* Whether each key is visible to each query, given their i64 positions, which broadcast: it may lie up to `left` before
 * the query and up to `right` after it. A negative bound is none, so (-1, 0) is causal. NULL if there is no bound. */
Value *build_band_mask(Builder *b, Value *queries, Value *keys, int64_t left, int64_t right);

/* Rotates pairs along the last axis of a tensor of rank 4: neighbours if interleaved, else an element of each half.
 * The cosines and sines broadcast with one element of each pair. */
Value *build_rotation(Builder *b, Value *x, Value *cosines, Value *sines, bool is_interleaved);
