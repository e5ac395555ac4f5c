/* Resize as separable passes: along each axis, an output position is a weighted sum of a few input positions. */
#pragma once

#include "ops/shape/operands.h"

typedef enum { RESIZE_NEAREST, RESIZE_LINEAR, RESIZE_CUBIC } ResizeMode;
typedef enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_CROP_AND_RESIZE,
} ResizeTransform;
typedef enum { ROUND_PREFER_FLOOR, ROUND_PREFER_CEIL, ROUND_FLOOR, ROUND_CEIL } ResizeRounding;

typedef struct {
    Dim from, to; /* the lengths */
    double scale; /* NaN if it is not known */
} ResizeAxis;

/* No axis is special, so any layout will do. */
typedef struct {
    ResizeMode mode;
    ResizeTransform transform;
    ResizeRounding rounding;
    bool antialias, exclude_outside;
    bool is_double; /* the data is, so coordinates keep that precision */
    double cubic_a, extrapolation;
    int rank, listed_count;
    int listed[MAX_RANK];      /* the axes that roi, scales and sizes speak of */
    ResizeAxis axes[MAX_RANK]; /* one for every axis of the input */
} Resize;

/* The input must be ranked. Does not read roi, which has no bearing on shapes. */
Status resize_resolve(const InferCtx *c, Resize *resize);

/* Output position i is the sum over t < taps of weights[i * taps + t] * input[indices[i * taps + t]]. */
typedef struct {
    int64_t taps;           /* 1 for nearest; 0, with no arrays, if the axis is left as it is */
    const int64_t *indices; /* always within the axis, and never descending within a position */
    const double *weights;
    const bool *outside; /* the positions that take the extrapolation value instead; NULL if there are none */
} ResizeTable;

/* For a concrete Resize whose output is not empty. Only TF_CROP_AND_RESIZE reads `roi`, which may be NULL. */
ResizeTable resize_table(Arena *arena, const Resize *resize, const Tensor *roi, int axis);
