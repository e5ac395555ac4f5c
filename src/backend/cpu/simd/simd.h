/* The vector type that kernels are written over. Only the headers behind this one know an instruction set.
 *
 * vf32 holds VF32_LANES floats and takes C's arithmetic operators, with vectors or scalars; vi32 is the same for
 * int32_t, and vu32 for uint32_t. Each header also gives:
 *   ISA_NAME(f)            f with the tier's name appended
 *   VF32_REGISTERS         how many vectors the tier holds at once
 *   vpart, vf32_part(n)    the first min(n, VF32_LANES) lanes, for n >= 0
 *   vf32_load_part         zero in the other lanes. Like vf32_store_part, it touches no memory beyond the part.
 *   vf32_add_product       vf32_fma in place and in order, where gcc would move a tile's sums around and spill them
 *   vi16_add_products      the same on the bits: each int32 gains the products of two int16. AVX-512 needs VNNI for it.
 *   vi32_nearest           from floats that fit
 *   vf32_min, vf32_max     the second operand if either is NaN
 *   vbool                  from vf32_less, vf32_less_equal, vf32_equal and vf32_in_part; for vf32_select
 *   vf32_round             to nearest even
 *   vf32_scale(x, n)       x * 2^n, for whole n within [-250, 250]
 *   vf32_split(x, &n)      the fraction of x, with an n for vf32_scale that stands for the rest, however large. With
 *                          HAS_PLAIN_POWERS it is the power of two itself.
 *   vf32_sum, vf32_largest across the lanes
 *   vf32_transpose         a square of VF32_LANES vectors, in place
 *   vf32_pick(a, b, i)     lane i of a and b side by side
 *   vu32_load_bytes        a byte for each lane of a part
 *   vu32_load_run(p, n)    n bytes as they lie, or as many as a vector holds; vu32_store_run is its counterpart
 *   vu32_max_bytes         of unsigned bytes
 *   vu32_interleave_bytes  four runs in place, so that each lane holds one byte of each
 *   vu32_pack_codes(x, z)  four vectors below 2^31, rounded and raised by z, as one run of saturated unsigned bytes
 *   vu32_dot_halves        in each lane, the two products of signed 16-bit halves, added
 * With HAS_HALF_LOADS it gives vu32_load_halves and vf32_load_f16 too, which kernels/halves.h spells out. */
#pragma once

#include "base/util.h"

#include <math.h>

#define INLINE static inline __attribute__((always_inline))
/* Loops over register tiles have constant bounds, and must vanish for the tile to stay in registers. */
#if defined(__clang__) && defined(PLANISH_SANITIZE)
#define UNROLL /* with a check at each access, clang would take minutes for one file */
#elif defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 64")
#endif

/* Hides where a pointer came from, or gcc works out each address beforehand and keeps them on the stack. */
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))
#define ADVANCE(pointer, step) __asm__("" : "=r"(pointer) : "0"((pointer) + (step)))

/* Up to eight bytes as one number. A whole vector's take one move. */
INLINE uint64_t load_few_bytes(const uint8_t *p, int count, const int whole) {
    uint64_t bytes = 0;
    if (__builtin_expect(count == whole, 1)) return memcpy(&bytes, p, (size_t)whole), bytes;
    while (count--)
        bytes = bytes << 8 | p[count];
    return bytes;
}
INLINE void store_few_bytes(uint8_t *p, int count, const int whole, uint64_t bytes) {
    if (__builtin_expect(count == whole, 1))
        memcpy(p, &bytes, (size_t)whole);
    else
        for (int i = 0; i < count; i++, bytes >>= 8)
            p[i] = (uint8_t)bytes;
}

#if defined(PLANISH_TIER_AVX512)
#include "backend/cpu/simd/avx512.h"
#elif defined(PLANISH_TIER_AVX2)
#include "backend/cpu/simd/avx2.h"
#elif defined(PLANISH_TIER_NEON)
#include "backend/cpu/simd/neon.h"
#else
#include "backend/cpu/simd/portable.h"
#endif

typedef uint16_t vu16 __attribute__((vector_size(sizeof(vf32))));

#define QUOTE(text) #text
#define QUOTE_EXPANDED(text) QUOTE(text)
#define ISA_TEXT (&QUOTE_EXPANDED(ISA_NAME(_))[2])

#if !defined(HAS_BYTE_TABLES)
/* Each byte of the run, as an index into a table of 256. */
INLINE vu32 vu32_look_up(vu32 run, const uint8_t *table) {
    uint8_t bytes[sizeof run];
    memcpy(bytes, &run, sizeof run);
    UNROLL for (size_t i = 0; i < sizeof run; i++) bytes[i] = table[bytes[i]];
    memcpy(&run, bytes, sizeof run);
    return run;
}
#endif

/* A faster vu32_add_byte_dots, for where no two neighbouring products add up beyond an int16. */
#if !defined(HAS_MILD_DOTS)
#define HAS_MILD_DOTS 0
#define vu32_add_mild_dots vu32_add_byte_dots
#endif

#if !defined(HAS_BYTE_DOTS)
#define HAS_BYTE_DOTS 0
/* Adds to each lane the four products of a's unsigned bytes with b's signed ones. Widening them avoids saturation. */
INLINE void vu32_add_byte_dots(vu32 *sum, vu32 a, vu32 b) {
    typedef int16_t signed_halves __attribute__((vector_size(sizeof(vu32))));
    *sum += vu32_dot_halves(a & 0x00ff00ff, (vu32)((signed_halves)((vu16)b << 8) >> 8)) +
            vu32_dot_halves((vu32)((vu16)a >> 8), (vu32)((signed_halves)b >> 8));
#if defined(__x86_64__)
    __asm__ volatile("" : "+v"(*sum)); /* or gcc reorders a tile's products, and spills them */
#endif
}
#endif

INLINE vf32 vf32_load(const float *p) {
    vf32 x;
    memcpy(&x, (const char *)p, sizeof x);
    return x;
}
INLINE void vf32_store(float *p, vf32 x) { *(vf32_unaligned *)p = x; }
INLINE vf32 vf32_zero(void) { return (vf32){0}; }
INLINE vf32 vf32_abs(vf32 x) { return (vf32)((vi32)x & INT32_MAX); }
INLINE vf32 vf32_copy_sign(vf32 size, vf32 sign) { return (vf32)(((vi32)size & INT32_MAX) | ((vi32)sign & INT32_MIN)); }
/* NaN stays NaN. */
INLINE vf32 vf32_clamp(vf32 x, vf32 low, vf32 high) { return vf32_min(high, vf32_max(low, x)); }
