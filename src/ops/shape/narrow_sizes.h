#pragma once

#include "ir/dim.h"

/* Whether an expression can be taken to fit in 32 bits, as sizes do. One with a huge factor is more likely a hash. */
static inline bool size_fits_32_bits(DimPool *pool, Dim d) {
    if (dim_is_const(d)) return d == (int32_t)d;
    const DimParts parts = dim_parts(pool, d);
    if (parts.kind == DIM_SYMBOL) return d != DIM_UNKNOWN;
    if (parts.kind == DIM_MUL && dim_is_const(parts.left) && (parts.left > 1 << 24 || parts.left < -(1 << 24)))
        return false;
    return size_fits_32_bits(pool, parts.left) && size_fits_32_bits(pool, parts.right);
}
