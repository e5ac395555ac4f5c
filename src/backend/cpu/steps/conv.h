/* Dense and grouped convolutions, in two forms. */
#pragma once

#include "backend/cpu/steps/epilogue.h"
#include "backend/cpu/steps/image.h"
#include "backend/cpu/steps/paired.h"

typedef struct {
    const Value *input, *gates; /* the second may be NULL */
    EpilogueNodes epilogue;
    Packed weights;  /* without data if they are computed */
    Unpacked filter; /* how to read those */
    bool is_planar;  /* it reads a channels-first input, through the Transpose that it has absorbed */
    int winograd;    /* the size of its tiles; 0 for the direct form */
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

/* The tile size that is fastest for this node, or 0 if the direct form is. */
int choose_winograd(const Machine *machine, const Node *node);
/* For each panel, the weights become one panel for each point. */
void pack_winograd(CompileCtx *c, const Value *filter, Conv *conv);
const ConvPlan *plan_winograd_conv(PlanCtx *c, const ConvPlan *common);
