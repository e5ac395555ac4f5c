/* The compiler's own vectors, which become SSE2 or plain scalar code. */
#pragma once

#include "backend/cpu/simd/four_lanes.h"

#define ISA_NAME(name) name##_portable
enum { VF32_REGISTERS = 16 };

INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return a * b + c; }
INLINE void vf32_add_product(vf32 *sum, vf32 a, vf32 b) { *sum = vf32_fma(a, b, *sum); }
INLINE vf32 vf32_sqrt(vf32 x) { return (vf32){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }
/* Adding 2^23 pushes the fraction out; anything that large is whole already. */
INLINE vf32 vf32_round(vf32 x) {
    const vf32 size = (vf32)((vi32)x & INT32_MAX), rounded = (size + 0x1p23f) - 0x1p23f;
    return vf32_select(size < 0x1p23f, (vf32)((vi32)rounded | ((vi32)x & INT32_MIN)), x);
}

INLINE vf32 vf32_split(vf32 x, vf32 *n) {
    x = vf32_min(vf32_splat(249), vf32_max(vf32_splat(-249), x));
    *n = vf32_round(x - 0.5f);
    return x - *n;
}

INLINE vf32 vf32_pick(vf32 a, vf32 b, vi32 lanes) {
    const float both[] = {a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3]};
    return (vf32){both[lanes[0]], both[lanes[1]], both[lanes[2]], both[lanes[3]]};
}

INLINE void vf32_transpose(vf32 *rows) {
    const vf32 a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    UNROLL for (int i = 0; i < VF32_LANES; i++) rows[i] = (vf32){a[i], b[i], c[i], d[i]};
}

INLINE vi32 vi32_nearest(vf32 x) { return __builtin_convertvector(vf32_round(x), vi32); }
INLINE void vi16_add_products(vf32 *sum, vf32 a, vf32 b) {
    typedef int16_t Halves __attribute__((vector_size(16)));
    vu32 total = (vu32)*sum;
    for (int i = 0; i < 2 * VF32_LANES; i++)
        total[i / 2] += (uint32_t)(((Halves)a)[i] * ((Halves)b)[i]);
    *sum = (vf32)total;
}

INLINE vu32 vu32_load_bytes(const uint8_t *p, vpart part) {
    const uint32_t all = (uint32_t)load_few_bytes(p, part, VF32_LANES);
    return (vu32){all, all >> 8, all >> 16, all >> 24} & 0xff;
}
INLINE vu32 vu32_dot_halves(vu32 a, vu32 b) {
#if defined(__SSE2__)
    typedef int16_t halves __attribute__((vector_size(16)));
    return (vu32)__builtin_ia32_pmaddwd128((halves)a, (halves)b);
#else
    return (vu32)(((vi32)(a << 16) >> 16) * ((vi32)(b << 16) >> 16)) + (vu32)(((vi32)a >> 16) * ((vi32)b >> 16));
#endif
}

INLINE vu32 vu32_max_bytes(vu32 a, vu32 b) { return (vu32)vf32_select((vbool)((vu8)a > (vu8)b), (vf32)a, (vf32)b); }

INLINE vu32 vu32_pack_codes(const vf32 *x, int16_t zero) {
    vu32 run;
    UNROLL for (int i = 0; i < 4; i++) {
        const vf32 code = vf32_min(vf32_max(vf32_round(x[i]) + (float)zero, (vf32){0}), vf32_splat(UINT8_MAX));
        const vu32 whole = (vu32) __builtin_convertvector(code, vi32);
        run[i] = whole[0] | whole[1] << 8 | whole[2] << 16 | whole[3] << 24;
    }
    return run;
}
