/* Weighted sums of rows, for Resize, GridSample and RoiAlign. */
#include "backend/cpu/kernels/tier.h"

enum { BLEND_VECTORS = 4 };

INLINE const float *tap_source(const Blend *b, int64_t tap, int64_t column) {
    static const float zeros[BLEND_VECTORS * VF32_LANES] = {0};
    return b->indices[tap] < 0 ? zeros : b->x + b->indices[tap] * b->x_stride + column;
}

/* Sums start from -0, which changes nothing that is added to it. */
INLINE void blend_vectors(const Blend *b, int64_t row, int64_t column, const int vectors, vpart part) {
    float *y = b->y.data + row * b->y.stride + column;
    vf32 sums[BLEND_VECTORS];
    EACH (v, vectors)
        sums[v] = b->adds ? vf32_load_part(y + v * VF32_LANES, part) : -vf32_zero();
    for (int64_t i = 0, tap = row * b->row_step; i < b->taps; i++, tap += b->tap_step) {
        const float *x = tap_source(b, tap, column);
        const vf32 weight = vf32_splat((float)b->weights[tap]);
        EACH (v, vectors)
            sums[v] = vf32_fma(vf32_load_part(x + v * VF32_LANES, part), weight, sums[v]);
    }
    EACH (v, vectors)
        vf32_store_part(y + v * VF32_LANES, part, sums[v]);
}

INLINE void blend_column(const Blend *b, const int64_t taps) {
    for (int64_t row = 0; row < b->y.rows; row++) {
        float *y = b->y.data + row * b->y.stride, sum = b->adds ? *y : -0.0f;
        for (int64_t i = 0, tap = row * b->row_step; i < taps; i++, tap += b->tap_step)
            sum += *tap_source(b, tap, 0) * (float)b->weights[tap];
        *y = sum;
    }
}

void ISA_NAME(blend)(const Blend *blend) {
    const Blend b = *blend;
    if (b.y.columns == 1) {
        b.taps == 1 ? blend_column(&b, 1) : b.taps == 2 ? blend_column(&b, 2) : blend_column(&b, b.taps);
        return;
    }
    const int64_t grouped = b.y.columns & -(BLEND_VECTORS * VF32_LANES);
    for (int64_t row = 0; row < b.y.rows; row++) {
        for (int64_t column = 0; column < grouped; column += BLEND_VECTORS * VF32_LANES)
            blend_vectors(&b, row, column, BLEND_VECTORS, vf32_part(VF32_LANES));
        FOR_VECTORS(b.y.columns - grouped, blend_vectors(&b, row, grouped + at, 1, part));
    }
}
