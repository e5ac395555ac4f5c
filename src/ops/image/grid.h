/* Which pixels the points of a GridSample read, and with what weights. */
#pragma once

#include "ir/op.h"

typedef enum { GRID_LINEAR, GRID_NEAREST, GRID_CUBIC } GridFilter;
typedef enum { GRID_ZEROS, GRID_BORDER, GRID_REFLECTION } GridPadding;

typedef struct {
    GridFilter filter;
    GridPadding padding;
    bool aligns_corners, is_single;
    Ints sizes;                /* of the input's spatial axes */
    int64_t taps, longest_run; /* the pixels for each point; the most points that grid_taps() takes */
} Sampler;

Status sampler_resolve(Diag *diag, Attrs attrs, Ints sizes, DType grid, Sampler *s);
/* For `count` points from `first` on. Tap t of point i is at t * count + i, and pixel -1 is a zero. */
void grid_taps(const Sampler *s, const Tensor *grid, int64_t first, int64_t count, int64_t *pixels, double *weights);
