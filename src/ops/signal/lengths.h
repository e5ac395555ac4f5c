/* The lengths that the signal operators take and give. */
#pragma once

#include "ir/op.h"

/* For type rules: a length given as a single integer, perhaps symbolic or unknown; the fallback if it is omitted. */
Status known_length(const InferCtx *c, int input, const char *name, Dim fallback, int64_t least, Dim *length);
/* The bins of a real signal's spectrum that do not mirror others. */
static inline Dim onesided_bins(DimPool *pool, Dim length) { return dim_add(pool, dim_div(pool, length, 2), 1); }
