#pragma once

#include <immintrin.h>

#if defined(PLANISH_TIER_VNNI)
#define ISA_NAME(name) name##_avx2vnni
#else
#define ISA_NAME(name) name##_avx2
#endif
enum { VF32_LANES = 8, VF32_REGISTERS = 16 };

typedef float vf32 __attribute__((vector_size(32)));
typedef float vf32_unaligned __attribute__((vector_size(32), aligned(4)));
typedef int32_t vi32 __attribute__((vector_size(32)));
typedef uint32_t vu32 __attribute__((vector_size(32)));
typedef int vpart; /* a count: masked moves are slow enough here to be worth a branch */
typedef vf32 vbool;

INLINE vpart vf32_part(int64_t n) { return (vpart)min_i64(n, VF32_LANES); }
INLINE vbool vf32_in_part(vpart part) { return (vbool)((vi32){0, 1, 2, 3, 4, 5, 6, 7} < part); }
INLINE vf32 vf32_load_part(const float *p, vpart part) {
    if (__builtin_expect(part == VF32_LANES, 1)) return _mm256_loadu_ps(p);
    return _mm256_maskload_ps(p, (__m256i)vf32_in_part(part));
}
INLINE void vf32_store_part(float *p, vpart part, vf32 x) {
    if (__builtin_expect(part == VF32_LANES, 1))
        _mm256_storeu_ps(p, x);
    else
        _mm256_maskstore_ps(p, (__m256i)vf32_in_part(part), x);
}
INLINE vf32 vf32_splat(float x) { return _mm256_set1_ps(x); }

INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }
INLINE void vf32_add_product(vf32 *sum, vf32 a, vf32 b) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(*sum) : "x"(a), "x"(b));
}
INLINE void vi16_add_products(vf32 *sum, vf32 a, vf32 b) {
    __asm__ volatile("vpaddd %1, %0, %0" : "+x"(*sum) : "x"(_mm256_madd_epi16((__m256i)a, (__m256i)b)));
}
INLINE vi32 vi32_nearest(vf32 x) { return (vi32)_mm256_cvtps_epi32(x); }
INLINE vf32 vf32_min(vf32 a, vf32 b) { return _mm256_min_ps(a, b); }
INLINE vf32 vf32_max(vf32 a, vf32 b) { return _mm256_max_ps(a, b); }
INLINE vf32 vf32_split(vf32 x, vf32 *power) {
    x = vf32_min(vf32_splat(128), vf32_max(vf32_splat(-127), x));
    const vf32 whole = _mm256_floor_ps(x);
    *power = (vf32)((vu32)(vi32_nearest(whole) + 127) << 23);
    return x - whole;
}
#define HAS_PLAIN_POWERS 1
INLINE vf32 vf32_sqrt(vf32 x) { return _mm256_sqrt_ps(x); }
INLINE vf32 vf32_round(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vf32 vf32_scale(vf32 x, vf32 n) {
    const __m256i whole = _mm256_cvtps_epi32(n), half = _mm256_srai_epi32(whole, 1), bias = _mm256_set1_epi32(127);
    const __m256i rest = _mm256_sub_epi32(whole, half);
    return x * (vf32)_mm256_slli_epi32(_mm256_add_epi32(half, bias), 23) *
           (vf32)_mm256_slli_epi32(_mm256_add_epi32(rest, bias), 23);
}

INLINE vbool vf32_less(vf32 a, vf32 b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
INLINE vbool vf32_less_equal(vf32 a, vf32 b) { return _mm256_cmp_ps(a, b, _CMP_LE_OQ); }
INLINE vbool vf32_equal(vf32 a, vf32 b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
INLINE vf32 vf32_select(vbool which, vf32 yes, vf32 no) { return _mm256_blendv_ps(no, yes, which); }

INLINE float vf32_sum(vf32 x) {
    x += _mm256_permute2f128_ps(x, x, 1);
    x += _mm256_permute_ps(x, 0x4e);
    return x[0] + x[1];
}
INLINE float vf32_largest(vf32 x) {
    x = vf32_max(x, _mm256_permute2f128_ps(x, x, 1));
    x = vf32_max(x, _mm256_permute_ps(x, 0x4e));
    return vf32_max(x, _mm256_permute_ps(x, 0xb1))[0];
}
INLINE vf32 vf32_pick(vf32 a, vf32 b, vi32 lanes) {
    return vf32_select((vbool)(lanes >= VF32_LANES), _mm256_permutevar8x32_ps(b, (__m256i)lanes),
                       _mm256_permutevar8x32_ps(a, (__m256i)lanes));
}

INLINE void vf32_transpose(vf32 *rows) {
    vf32 t[VF32_LANES], u[VF32_LANES];
    UNROLL for (int i = 0; i < 8; i += 2) {
        t[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        t[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
    UNROLL for (int i = 0; i < 8; i += 4) UNROLL for (int j = 0; j < 2; j++) {
        u[i + 2 * j] = _mm256_shuffle_ps(t[i + j], t[i + j + 2], 0x44);
        u[i + 2 * j + 1] = _mm256_shuffle_ps(t[i + j], t[i + j + 2], 0xee);
    }
    UNROLL for (int j = 0; j < 4; j++) {
        rows[j] = _mm256_permute2f128_ps(u[j], u[j + 4], 0x20);
        rows[j + 4] = _mm256_permute2f128_ps(u[j], u[j + 4], 0x31);
    }
}

INLINE vu32 vu32_load_bytes(const uint8_t *p, vpart part) {
    return (vu32)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)load_few_bytes(p, part, VF32_LANES)));
}
#define HAS_HALF_LOADS 1
INLINE vu32 vu32_load_halves(const void *p) { return (vu32)_mm256_cvtepu16_epi32(_mm_loadu_si128(p)); }
INLINE vf32 vf32_load_f16(const void *p) { return _mm256_cvtph_ps(_mm_loadu_si128(p)); }
INLINE vu32 vu32_dot_halves(vu32 a, vu32 b) { return (vu32)_mm256_madd_epi16((__m256i)a, (__m256i)b); }
#if defined(PLANISH_TIER_VNNI)
#define HAS_BYTE_DOTS 1
INLINE void vu32_add_byte_dots(vu32 *sum, vu32 a, vu32 b) {
    __asm__ volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(*sum) : "x"(a), "x"(b));
}
#else
#define HAS_MILD_DOTS 1
INLINE void vu32_add_mild_dots(vu32 *sum, vu32 a, vu32 b) {
    *sum += vu32_dot_halves((vu32)_mm256_maddubs_epi16((__m256i)a, (__m256i)b), (vu32){0} + 0x00010001);
    __asm__ volatile("" : "+v"(*sum));
}
#endif

INLINE vu32 vu32_load_run(const uint8_t *p, int64_t count) {
    if (count >= 32) return (vu32)_mm256_loadu_si256((const __m256i_u *)p);
    if (count == 16) return (vu32)_mm256_zextsi128_si256(_mm_loadu_si128((const __m128i_u *)p));
    if (count == 8) return (vu32)_mm256_zextsi128_si256(_mm_loadu_si64(p));
    vu32 x = {0};
    memcpy(&x, p, (size_t)count);
    return x;
}
INLINE void vu32_store_run(uint8_t *p, int64_t count, vu32 x) {
    if (count >= 32)
        _mm256_storeu_si256((__m256i_u *)p, (__m256i)x);
    else if (count == 16)
        _mm_storeu_si128((__m128i_u *)p, _mm256_castsi256_si128((__m256i)x));
    else if (count == 8)
        _mm_storeu_si64(p, _mm256_castsi256_si128((__m256i)x));
    else
        memcpy(p, (vu32[]){x}, (size_t)count);
}
INLINE vu32 vu32_max_bytes(vu32 a, vu32 b) { return (vu32)_mm256_max_epu8((__m256i)a, (__m256i)b); }

/* Packing and unpacking stay within each half of a vector, which the permutations make up for. */
INLINE void vu32_interleave_bytes(vu32 *runs) {
    __m256i x[4];
    UNROLL for (int i = 0; i < 4; i++) x[i] =
        _mm256_permutevar8x32_epi32((__m256i)runs[i], (__m256i)(vi32){0, 2, 4, 6, 1, 3, 5, 7});
    const __m256i first[] = {_mm256_unpacklo_epi8(x[0], x[1]), _mm256_unpackhi_epi8(x[0], x[1])};
    const __m256i second[] = {_mm256_unpacklo_epi8(x[2], x[3]), _mm256_unpackhi_epi8(x[2], x[3])};
    UNROLL for (int i = 0; i < 2; i++) {
        runs[2 * i] = (vu32)_mm256_unpacklo_epi16(first[i], second[i]);
        runs[2 * i + 1] = (vu32)_mm256_unpackhi_epi16(first[i], second[i]);
    }
}
INLINE vu32 vu32_pack_codes(const vf32 *x, int16_t zero) {
    __m256i halves[2];
    UNROLL for (int i = 0; i < 2; i++) halves[i] = _mm256_adds_epi16(
        _mm256_packs_epi32(_mm256_cvtps_epi32(x[2 * i]), _mm256_cvtps_epi32(x[2 * i + 1])), _mm256_set1_epi16(zero));
    return (vu32)_mm256_permutevar8x32_epi32(_mm256_packus_epi16(halves[0], halves[1]),
                                             (__m256i)(vi32){0, 4, 1, 5, 2, 6, 3, 7});
}
