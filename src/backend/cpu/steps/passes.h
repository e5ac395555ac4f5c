/* A step that runs as several passes over floats, each on the result of the one before. */
#pragma once

#include "backend/cpu/steps/step.h"

typedef struct {
    const void *details; /* the step's own */
    Ranges ranges;
    int64_t size; /* of its result */
} Pass;

typedef struct {
    const CpuKernels *kernels;
    const Tensor *x, *y;
    RangeTask task; /* on a PassJob */
    int count;
    Pass of[MAX_RANK];
} Passes;

typedef struct {
    const CpuKernels *kernels;
    const void *details;
    float *from, *to;
} PassJob;

/* From the node's first input to its first output, still without any pass. */
Passes start_passes(const PlanCtx *c, const Node *node, RangeTask task);
/* Asks for scratch memory for the results on the way. */
void append_pass(PlanCtx *c, Passes *passes, Pass pass);
/* The plan is a Passes. Without any pass it copies. */
Status run_passes(const RunCtx *c, const void *plan);
