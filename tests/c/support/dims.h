#pragma once

#include "ir/dim.h"

/* What plain integers give for an operation of a dimension. */
int64_t apply_dim_kind(DimKind kind, int64_t a, int64_t b);
/* The value of an expression whose symbols are named A, B, C and so on, given their sizes in that order. */
int64_t evaluate_dim(DimPool *pool, Dim d, const int64_t *sizes);
