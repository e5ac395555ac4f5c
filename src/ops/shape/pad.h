#pragma once

#include "ops/shape/operands.h"

typedef enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP } PadMode;

/* An entry for every axis of the input. An amount may be symbolic or unknown, and crops if it is negative. */
typedef struct {
    PadMode mode;
    Dim before[MAX_RANK], after[MAX_RANK];
} Pad;

/* The input must be ranked. The constant, input 2, is left to the caller. */
Status pad_resolve(const InferCtx *c, Pad *pad);
