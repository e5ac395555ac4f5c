/* Dense and grouped convolutions, in two forms. */
#pragma once

#include "backend/cpu/steps/epilogue.h"
#include "backend/cpu/steps/image.h"
#include "backend/cpu/steps/paired.h"

typedef struct {
    const Value *input, *gates; /* the second may be NULL */
    EpilogueNodes epilogue;
    Packed weights;              /* without data if they are computed */
    Unpacked filter;             /* how to read those */
    bool is_planar;              /* it reads a channels-first input, through the Transpose that it has absorbed */
    int winograd;                /* the size of its tiles; 0 for the direct form */
    const Packed *paired_points; /* if not NULL, the weights of each of Winograd's points, in place of the others */
} Conv;

/* What both forms' plans start with. */
typedef struct ConvPlan ConvPlan;
struct ConvPlan {
    void (*run)(const RunCtx *c, const ConvPlan *plan);
    const Conv *conv;
    const CpuKernels *kernels;
    const Tensor *x, *gates, *filter;
    EpiloguePlan epilogue;
    Window window;
};

const ConvPlan *plan_direct_conv(PlanCtx *c, const ConvPlan *common);

enum { WINOGRAD_TAPS = 9 };

static inline int points_of(int size) { return (size + 2) * (size + 2); }
/* Along one axis. Tiles of a dilated convolution interleave. */
static inline int64_t tile_count(int64_t pixels, int size, int64_t dilation) {
    return ceil_div(pixels, size * dilation) * dilation;
}
/* Of the weights that are not paired, each panel becomes one of this size for each point. */
static inline int64_t point_size(const Conv *conv) { return panel_size(&conv->weights) / WINOGRAD_TAPS; }

/* Packs the weights for the form of Winograd's method that is fastest. False if the direct form is faster. */
bool pack_winograd(CompileCtx *c, const Node *node, Conv *conv);
const ConvPlan *plan_winograd_conv(PlanCtx *c, const ConvPlan *common);
