#include "dims.h"

#include "support.h"

int64_t apply_dim_kind(DimKind kind, int64_t a, int64_t b) {
    switch (kind) {
    case DIM_ADD: return a + b;
    case DIM_MUL: return a * b;
    case DIM_DIV: return floor_div(a, b);
    case DIM_MIN: return min_i64(a, b);
    case DIM_MAX: return max_i64(a, b);
    default: return a == 1 ? b : a;
    }
}

int64_t evaluate_dim(DimPool *pool, Dim d, const int64_t *sizes) {
    const DimParts parts = dim_parts(pool, d);
    if (parts.kind == DIM_CONST) return d;
    if (parts.kind != DIM_SYMBOL)
        return apply_dim_kind(parts.kind, evaluate_dim(pool, parts.left, sizes),
                              evaluate_dim(pool, parts.right, sizes));
    if (!parts.name) fail_msg("a dimension is unknown");
    return sizes[parts.name[0] - 'A'];
}
