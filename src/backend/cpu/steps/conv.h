/* Dense and grouped convolutions, direct or by Winograd's method. */
#pragma once

#include "backend/cpu/steps/epilogue.h"
#include "backend/cpu/steps/image.h"
#include "backend/cpu/steps/paired.h"

typedef struct Winograd Winograd;

typedef struct {
    const Value *input, *gates; /* the second may be NULL */
    EpilogueNodes epilogue;
    Packed weights;           /* without data if they are computed */
    Unpacked filter;          /* how to read those */
    bool is_planar;           /* it reads a channels-first input, through the Transpose that it has absorbed */
    const Winograd *winograd; /* if not NULL, the weights above have data only if the shapes decide the form */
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
