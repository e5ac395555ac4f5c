#pragma once

#include <immintrin.h>

#if defined(PLANISH_TIER_VNNI)
#define ISA_NAME(name) name##_avx512vnni
#else
#define ISA_NAME(name) name##_avx512
#endif
enum { VF32_LANES = 16, VF32_REGISTERS = 32 };

typedef float vf32 __attribute__((vector_size(64)));
typedef float vf32_unaligned __attribute__((vector_size(64), aligned(4)));
typedef int32_t vi32 __attribute__((vector_size(64)));
typedef uint32_t vu32 __attribute__((vector_size(64)));
typedef __mmask16 vpart, vbool;

INLINE vpart vf32_part(int64_t n) { return (vpart)(n >= VF32_LANES ? 0xffff : BIT(n) - 1); }
INLINE vf32 vf32_load_part(const float *p, vpart part) { return _mm512_maskz_loadu_ps(part, p); }
INLINE void vf32_store_part(float *p, vpart part, vf32 x) { _mm512_mask_storeu_ps(p, part, x); }
INLINE vf32 vf32_splat(float x) { return _mm512_set1_ps(x); }

INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
INLINE void vf32_add_product(vf32 *sum, vf32 a, vf32 b) {
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(*sum) : "v"(a), "v"(b));
}
INLINE void vi16_add_products(vf32 *sum, vf32 a, vf32 b) {
    __asm__ volatile("vpdpwssd %2, %1, %0" : "+v"(*sum) : "v"(a), "v"(b));
}
INLINE vi32 vi32_nearest(vf32 x) { return (vi32)_mm512_cvtps_epi32(x); }
INLINE vf32 vf32_min(vf32 a, vf32 b) { return _mm512_min_ps(a, b); }
INLINE vf32 vf32_max(vf32 a, vf32 b) { return _mm512_max_ps(a, b); }
INLINE vf32 vf32_sqrt(vf32 x) { return _mm512_sqrt_ps(x); }
INLINE vf32 vf32_round(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vf32 vf32_split(vf32 x, vf32 *n) { return _mm512_reduce_ps(*n = x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
INLINE vf32 vf32_scale(vf32 x, vf32 n) { return _mm512_scalef_ps(x, n); }

INLINE vbool vf32_less(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
INLINE vbool vf32_less_equal(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
INLINE vbool vf32_equal(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
INLINE vbool vf32_in_part(vpart part) { return part; }
INLINE vf32 vf32_select(vbool which, vf32 yes, vf32 no) { return _mm512_mask_blend_ps(which, no, yes); }

INLINE float vf32_sum(vf32 x) { return _mm512_reduce_add_ps(x); }
INLINE float vf32_largest(vf32 x) { return _mm512_reduce_max_ps(x); }
INLINE vf32 vf32_pick(vf32 a, vf32 b, vi32 lanes) { return _mm512_permutex2var_ps(a, (__m512i)lanes, b); }

INLINE void vf32_transpose(vf32 *rows) {
    vf32 t[VF32_LANES];
    UNROLL for (int i = 0; i < 16; i += 2) {
        t[i] = _mm512_unpacklo_ps(rows[i], rows[i + 1]);
        t[i + 1] = _mm512_unpackhi_ps(rows[i], rows[i + 1]);
    }
    UNROLL for (int i = 0; i < 16; i += 4) UNROLL for (int j = 0; j < 2; j++) {
        rows[i + 2 * j] = _mm512_shuffle_ps(t[i + j], t[i + j + 2], 0x44);
        rows[i + 2 * j + 1] = _mm512_shuffle_ps(t[i + j], t[i + j + 2], 0xee);
    }
    UNROLL for (int i = 0; i < 16; i += 8) UNROLL for (int j = i; j < i + 4; j++) {
        t[j] = _mm512_shuffle_f32x4(rows[j], rows[j + 4], 0x88);
        t[j + 4] = _mm512_shuffle_f32x4(rows[j], rows[j + 4], 0xdd);
    }
    UNROLL for (int j = 0; j < 8; j++) {
        rows[j] = _mm512_shuffle_f32x4(t[j], t[j + 8], 0x88);
        rows[j + 8] = _mm512_shuffle_f32x4(t[j], t[j + 8], 0xdd);
    }
}

INLINE vu32 vu32_load_bytes(const uint8_t *p, vpart part) {
    return (vu32)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(part, p));
}
#define HAS_HALF_LOADS 1
INLINE vu32 vu32_load_halves(const void *p) { return (vu32)_mm512_cvtepu16_epi32(_mm256_loadu_si256(p)); }
INLINE vf32 vf32_load_f16(const void *p) { return _mm512_cvtph_ps(_mm256_loadu_si256(p)); }
INLINE vu32 vu32_dot_halves(vu32 a, vu32 b) { return (vu32)_mm512_madd_epi16((__m512i)a, (__m512i)b); }
#if defined(PLANISH_TIER_VNNI)
#define HAS_BYTE_DOTS 1
INLINE void vu32_add_byte_dots(vu32 *sum, vu32 a, vu32 b) {
    __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(*sum) : "v"(a), "v"(b));
}
#else
#define HAS_MILD_DOTS 1
INLINE void vu32_add_mild_dots(vu32 *sum, vu32 a, vu32 b) {
    *sum += vu32_dot_halves((vu32)_mm512_maddubs_epi16((__m512i)a, (__m512i)b), (vu32){0} + 0x00010001);
    __asm__ volatile("" : "+v"(*sum));
}
#endif

INLINE __mmask64 run_mask(int64_t count) { return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1; }
INLINE vu32 vu32_load_run(const uint8_t *p, int64_t count) { return (vu32)_mm512_maskz_loadu_epi8(run_mask(count), p); }
INLINE void vu32_store_run(uint8_t *p, int64_t count, vu32 x) {
    _mm512_mask_storeu_epi8(p, run_mask(count), (__m512i)x);
}
INLINE vu32 vu32_max_bytes(vu32 a, vu32 b) { return (vu32)_mm512_max_epu8((__m512i)a, (__m512i)b); }

/* Packing and unpacking stay within each quarter of a vector, which this makes up for. */
INLINE __m512i transpose_quarters(__m512i x) {
    return _mm512_permutexvar_epi32((__m512i)(vi32){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}, x);
}
INLINE void vu32_interleave_bytes(vu32 *runs) {
    __m512i x[4];
    UNROLL for (int i = 0; i < 4; i++) x[i] = transpose_quarters((__m512i)runs[i]);
    const __m512i first[] = {_mm512_unpacklo_epi8(x[0], x[1]), _mm512_unpackhi_epi8(x[0], x[1])};
    const __m512i second[] = {_mm512_unpacklo_epi8(x[2], x[3]), _mm512_unpackhi_epi8(x[2], x[3])};
    UNROLL for (int i = 0; i < 2; i++) {
        runs[2 * i] = (vu32)_mm512_unpacklo_epi16(first[i], second[i]);
        runs[2 * i + 1] = (vu32)_mm512_unpackhi_epi16(first[i], second[i]);
    }
}
INLINE vu32 vu32_pack_codes(const vf32 *x, int16_t zero) {
    __m512i halves[2];
    UNROLL for (int i = 0; i < 2; i++) halves[i] = _mm512_adds_epi16(
        _mm512_packs_epi32(_mm512_cvtps_epi32(x[2 * i]), _mm512_cvtps_epi32(x[2 * i + 1])), _mm512_set1_epi16(zero));
    return (vu32)transpose_quarters(_mm512_packus_epi16(halves[0], halves[1]));
}

/* The table is read as 128 pairs of bytes, of which one permutation reaches half. */
#define HAS_BYTE_TABLES 1
INLINE vu32 vu32_look_up(vu32 run, const uint8_t *table) {
    __m512i quarters[4], found[2];
    memcpy(quarters, table, sizeof quarters);
    UNROLL for (int i = 0; i < 2; i++) {
        const __m512i index = _mm512_srli_epi16((__m512i)run, 8 * i), pair = _mm512_srli_epi16(index, 1);
        const __m512i both = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(index, _mm512_set1_epi16(0x80)),
                                                     _mm512_permutex2var_epi16(quarters[0], pair, quarters[1]),
                                                     _mm512_permutex2var_epi16(quarters[2], pair, quarters[3]));
        found[i] = _mm512_mask_srli_epi16(both, _mm512_test_epi16_mask(index, _mm512_set1_epi16(1)), both, 8);
    }
    return ((vu32)found[0] & 0x00ff00ff) | (vu32)_mm512_slli_epi16(found[1], 8);
}
