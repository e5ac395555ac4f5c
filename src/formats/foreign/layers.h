/* Layers that frameworks define alike, and ONNX otherwise or not at all. Images have their channels first. */
#pragma once

#include "formats/foreign/build.h"
#include "ops/nn/heads.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"

#define EMIT_AXIS(b, Op, axis, ...) EMIT_WITH(b, Op, ATTRS(int_attr("axis", axis)), __VA_ARGS__)

/* The same number `count` times, and 0 to count - 1. The count is at most twice MAX_RANK. */
Ints repeated_ints(Arena *arena, int64_t number, int count);
Ints counted_ints(Arena *arena, int count);
Value *layer_swap_axes(Canon *c, Value *x, int64_t first, int64_t second);
/* Adds trailing axes, so that y starts at this axis of a tensor of this rank. */
Value *layer_aligned(Canon *c, Value *y, int axis, int rank);
/* Multiplies and adds whichever of the two is given, along an axis. */
Value *layer_scale_shift(Canon *c, Value *x, Value *scale, Value *shift, int axis);
/* A vector of ones or zeros as long as an axis of x, if `given` is NULL. */
Value *layer_default(Canon *c, Value *given, Value *x, int axis, double number);
/* Scale, shift, mean and variance lie along the axis. */
Value *layer_batch_norm(Canon *c, Value *x, Value *const parameters[4], int axis, double epsilon);
Value *layer_stack(Canon *c, Values parts, int64_t axis);
/* Into equal parts, perhaps without that axis. */
Values layer_split(Canon *c, Value *x, int axis, int count, bool squeezes);
Value *layer_flip(Canon *c, Value *x, Ints axes);
/* Repeats each element along an axis. */
Value *layer_repeat(Canon *c, Value *x, int axis, int64_t count);
/* Either list may be the shorter. */
Value *layer_tile(Canon *c, Value *x, Value *repeats);
/* 0, 1, ... as i64, as long as an axis of x. */
Value *layer_positions(Canon *c, Value *x, int axis);
/* Makes an axis into two, [taps, windows], of what each tap of each window reads. The numbers are below 2^31. */
Value *layer_windows(Canon *c, Value *x, int axis, int64_t taps, int64_t dilation, int64_t stride);
/* Makes the axes [from, to) into one. */
Value *layer_join_axes(Canon *c, Value *x, int from, int to);
/* ONNX's pads, from a pair for each axis. */
Value *layer_pads_from_pairs(Canon *c, Value *pairs);
/* The values and their indices. Without a count, it sorts the whole axis. */
Value **layer_top_k(Canon *c, Value *x, Value *count, int64_t axis, bool descends);
Value *layer_is_finite(Canon *c, Value *x);
/* The epsilon is added under the root. */
Value *layer_l2_normalize(Canon *c, Value *x, Ints axes, double epsilon);
/* By scales or to sizes, for the spatial axes alone. The mode and the coordinates are Resize's. */
Value *layer_resize(Canon *c, Value *x, Value *scales, Value *sizes, const char *mode, const char *coordinates);

typedef struct {
    const OpDef *op; /* MaxPool, AveragePool or LpPool */
    Ints kernel, strides, pads;
    bool pads_to_same;
    bool rounds_up; /* unlike in ONNX, even if the last window starts in the padding */
    bool counts_padding;
    int64_t power;
} Pooling;
Value *layer_pool(Canon *c, Value *x, Pooling pooling);
/* To the given spatial sizes, with windows that may overlap. */
Value *layer_adaptive_pool(Canon *c, Value *x, Ints sizes, bool takes_max);

/* Recurrent layers with cuDNN's weights: the gates are i, f, g, o, or r, z, n. */
typedef struct {
    const OpDef *op;
    const char *activation; /* of a plain RNN */
    int64_t layers, directions, hidden;
    /* Matrices for the input and the state, by layer and direction; then the biases in the same order. */
    Values weights;
    Value *state, *cell, *lengths; /* each may be NULL; the first two come back as the last step leaves them */
} Recurrent;
int recurrent_gates(const OpDef *op);
/* From [time, batch, features] to the same. */
Value *layer_recurrent(Canon *c, Value *x, Recurrent *r);
