/* Where a RoiAlign samples its images. */
#pragma once

#include "ir/op.h"

enum { VERTICAL, HORIZONTAL };

/* One side of a region, in pixels. */
typedef struct {
    double start, bin;
    int64_t size, per_bin; /* the image's; the samples in each bin */
} RoiSide;

typedef struct {
    int64_t image;
    RoiSide sides[2];
} Roi;

/* A place between two pixels of one axis. */
typedef struct {
    int64_t low, high;
    double low_weight, high_weight;
} RoiSample;

/* Checks and places every region. `sizes` are the images' height and width. */
Status place_rois(Diag *diag, Attrs attrs, int64_t batch, const Dim *sizes, const Tensor *regions,
                  const Tensor *batch_indices, Roi *rois);
/* False if sample i of the bin lies outside the image, and so is a zero. Those inside are adjacent. */
bool roi_sample(const RoiSide *side, int64_t bin, int64_t i, RoiSample *sample);
