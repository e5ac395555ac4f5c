#pragma once

#include "ops/shape/operands.h"

/* Where each output lies along the axis. Offsets and sizes may be symbolic or unknown. */
typedef struct {
    int axis;
    const Dim *offsets, *sizes; /* in the context's arena */
} Split;

/* The input must be ranked. */
Status split_resolve(const InferCtx *c, Split *split);
