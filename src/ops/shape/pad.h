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
/* Pads the box `kept`, which is not empty and lies `offset` elements into y already. */
void fill_border(const Pad *pad, const Tensor *y, const Shape *kept, int64_t offset, const void *constant);
