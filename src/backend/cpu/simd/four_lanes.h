/* What the tiers with 16-byte vectors share, in the compiler's own vectors. */
#pragma once

enum { VF32_LANES = 4 };

typedef float vf32 __attribute__((vector_size(16)));
typedef float vf32_unaligned __attribute__((vector_size(16), aligned(4)));
typedef int32_t vi32 __attribute__((vector_size(16)));
typedef uint32_t vu32 __attribute__((vector_size(16)));
typedef int vpart;
typedef vi32 vbool;

INLINE vpart vf32_part(int64_t n) { return (vpart)min_i64(n, VF32_LANES); }
INLINE vbool vf32_in_part(vpart part) { return (vi32){0, 1, 2, 3} < part; }

/* Out of line, since only the ends of rows come here. */
static __attribute__((noinline, unused)) vf32 vf32_load_few(const float *p, vpart part) {
    vf32 x = {0};
    copy_bytes(&x, p, (size_t)part * sizeof(float));
    return x;
}
static __attribute__((noinline, unused)) void vf32_store_few(float *p, vpart part, vf32 x) {
    copy_bytes(p, &x, (size_t)part * sizeof(float));
}
INLINE vf32 vf32_load_part(const float *p, vpart part) {
    if (__builtin_expect(part != VF32_LANES, 0)) return vf32_load_few(p, part);
    vf32 x;
    memcpy(&x, (const char *)p, sizeof x);
    return x;
}
INLINE void vf32_store_part(float *p, vpart part, vf32 x) {
    if (__builtin_expect(part == VF32_LANES, 1))
        *(vf32_unaligned *)p = x;
    else
        vf32_store_few(p, part, x);
}
INLINE vf32 vf32_splat(float x) { return (vf32){x, x, x, x}; }

INLINE vbool vf32_less(vf32 a, vf32 b) { return a < b; }
INLINE vbool vf32_less_equal(vf32 a, vf32 b) { return a <= b; }
INLINE vbool vf32_equal(vf32 a, vf32 b) { return a == b; }
INLINE vf32 vf32_select(vbool which, vf32 yes, vf32 no) { return (vf32)((which & (vi32)yes) | (~which & (vi32)no)); }

INLINE vf32 vf32_min(vf32 a, vf32 b) { return vf32_select(a < b, a, b); }
INLINE vf32 vf32_max(vf32 a, vf32 b) { return vf32_select(a > b, a, b); }
INLINE vf32 vf32_scale(vf32 x, vf32 n) {
    const vi32 whole = __builtin_convertvector(vf32_max(n, vf32_splat(-250)), vi32), half = whole >> 1;
    return x * (vf32)((half + 127) << 23) * (vf32)((whole - half + 127) << 23);
}

INLINE float vf32_sum(vf32 x) { return (x[0] + x[2]) + (x[1] + x[3]); }
INLINE float vf32_largest(vf32 x) {
    x = vf32_max(x, (vf32){x[2], x[3], x[0], x[1]});
    return x[0] > x[1] ? x[0] : x[1];
}

typedef uint8_t vu8 __attribute__((vector_size(16)));

INLINE vu32 vu32_load_run(const uint8_t *p, int64_t count) {
    typedef uint64_t halves __attribute__((vector_size(16)));
    return (vu32)(halves){load_few_bytes(p, (int)min_i64(count, 8), 8),
                          count > 8 ? load_few_bytes(p + 8, (int)min_i64(count - 8, 8), 8) : 0};
}
INLINE void vu32_store_run(uint8_t *p, int64_t count, vu32 x) {
    store_few_bytes(p, (int)min_i64(count, 8), 8, x[0] | (uint64_t)x[1] << 32);
    if (count > 8) store_few_bytes(p + 8, (int)min_i64(count - 8, 8), 8, x[2] | (uint64_t)x[3] << 32);
}

INLINE void vu32_interleave_bytes(vu32 *runs) {
    UNROLL for (int round = 0; round < 2; round++) {
        const vu8 x[] = {(vu8)runs[0], (vu8)runs[1], (vu8)runs[2], (vu8)runs[3]};
        UNROLL for (int i = 0; i < 2; i++) {
            runs[2 * i] =
                (vu32)__builtin_shufflevector(x[i], x[i + 2], 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            runs[2 * i + 1] = (vu32)__builtin_shufflevector(x[i], x[i + 2], 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
                                                            29, 14, 30, 15, 31);
        }
    }
}
