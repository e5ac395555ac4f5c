/* Between vectors of floats and the two formats of 16 bits. Denormal halves are kept, whatever the processor's mode. */
#pragma once

#include "backend/cpu/kernels/tier.h"

typedef uint16_t Halves __attribute__((vector_size(sizeof(vf32) / 2)));

enum {
    F16_SHIFT = 13,
    F16_SIGN = 0x8000,
    F16_INFINITY = 0x7c00,
    F16_NAN = 0x7e00,
    F16_REBIAS = (127 - 15) << 23,
    F32_INFINITY = 0x7f800000,
};

INLINE vu32 pick_bits(vi32 which, vu32 yes, vu32 no) { return ((vu32)which & yes) | (~(vu32)which & no); }

#if !defined(HAS_HALF_LOADS)
INLINE vu32 vu32_load_halves(const void *from) {
    Halves halves;
    memcpy(&halves, from, sizeof halves);
    return __builtin_convertvector(halves, vu32);
}

INLINE vf32 vf32_load_f16(const void *from) {
    const vu32 half = vu32_load_halves(from);
    const vi32 size = (vi32)half & (F16_SIGN - 1);
    const vu32 moved = (vu32)size << F16_SHIFT, denormal = (vu32)(__builtin_convertvector(size, vf32) * 0x1p-24f);
    const vu32 normal = pick_bits(size < F16_INFINITY, moved + F16_REBIAS, moved | F32_INFINITY);
    return (vf32)(pick_bits(size < 0x400, denormal, normal) | (half & F16_SIGN) << 16);
}
#endif

INLINE vf32 load_halves(Elements type, const void *from) {
    return type == ELEMENTS_F16 ? vf32_load_f16(from) : (vf32)(vu32_load_halves(from) << 16);
}

/* Shifts right, to nearest even. */
INLINE vu32 round_off(vu32 bits, const int count) {
    return (bits + (uint32_t)(BIT(count - 1) - 1) + (bits >> count & 1)) >> count;
}

INLINE Halves round_to_halves(Elements type, vf32 x) {
    const vu32 bits = (vu32)x;
    const vi32 size = (vi32)vf32_abs(x), is_nan = size > F32_INFINITY;
    if (type == ELEMENTS_BF16)
        return __builtin_convertvector(pick_bits(is_nan, bits >> 16 | 0x40, round_off(bits, 16)), Halves);
    /* The last bit of 0.5 is worth as much as that of a denormal half, so the sum rounds as the half would. */
    const vu32 denormal = (vu32)((vf32)size + 0.5f) - (vu32)vf32_splat(0.5f);
    const vu32 finite =
        pick_bits(size < (vi32)vf32_splat(0x1p-14f), denormal, round_off((vu32)size - F16_REBIAS, F16_SHIFT));
    const vu32 beyond = ((vu32)is_nan & F16_NAN) | F16_INFINITY;
    return __builtin_convertvector(
        pick_bits(size < (vi32)vf32_splat(0x1p16f), finite, beyond) | (bits >> 16 & F16_SIGN), Halves);
}
