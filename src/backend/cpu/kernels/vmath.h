/* Elementary functions on one vector. The polynomials are minimax fits; each function is within a few units in the
 * last place, or 2e-7 of its true value where it saturates. NaN gives NaN. */
#pragma once

#include "backend/cpu/simd/simd.h"

/* Horner's rule, from the highest coefficient. */
INLINE vf32 horner(vf32 x, const float *coefficients, int count) {
    vf32 y = vf32_splat(coefficients[0]);
    UNROLL for (int i = 1; i < count; i++) y = vf32_fma(y, x, vf32_splat(coefficients[i]));
    return y;
}
#define POLYNOMIAL(x, ...) horner(x, (const float[]){__VA_ARGS__}, COUNT_OF(((const float[]){__VA_ARGS__})))

#define LOG2_E 1.44269504f
/* The first has so few bits that its product with an exponent is exact. */
#define LN2_HIGH 0.693359375f
#define LN2_LOW (-2.12194440e-4f)

INLINE vf32 vf32_exp2(vf32 x) {
    vf32 n;
    const vf32 fraction = vf32_split(x, &n);
    const vf32 y = POLYNOMIAL(fraction, 0.00186714449f, 0.00901699997f, 0.055799935f, 0.240164444f, 0.693151295f, 1);
#if defined(HAS_PLAIN_POWERS)
    return y * n;
#else
    return vf32_scale(y, n);
#endif
}

INLINE vf32 vf32_exp(vf32 x) {
    x = vf32_clamp(x, vf32_splat(-110), vf32_splat(90));
    const vf32 n = vf32_round(x * LOG2_E);
    const vf32 r = vf32_fma(n, vf32_splat(-LN2_LOW), vf32_fma(n, vf32_splat(-LN2_HIGH), x));
    return vf32_scale(POLYNOMIAL(r, 0.00829030853f, 0.0418979637f, 0.166676372f, 0.499991506f, 0.999999702f, 1), n);
}

/* Cheaper, for where a result far from 1 is swamped anyway: its relative error grows by 4e-8 * |x|. */
INLINE vf32 vf32_quick_exp(vf32 x) { return vf32_exp2(x * LOG2_E); }

/* log((1 + s) / (1 - s)), for |s| up to 0.18. */
INLINE vf32 log_of_ratio(vf32 s) { return s * POLYNOMIAL(s * s, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3, 2); }

/* |x| is m * 2^exponent, with m between the square roots of 1/2 and 2. */
INLINE vf32 mantissa_near_one(vf32 x, vf32 *exponent) {
    enum { BITS_OF_SQRT_HALF = 0x3f3504f3, MANTISSA_BITS = 23 };
    const vi32 shifted = (vi32)vf32_abs(x) - BITS_OF_SQRT_HALF;
    *exponent = __builtin_convertvector(shifted >> MANTISSA_BITS, vf32);
    return (vf32)((shifted & (int32_t)(BIT(MANTISSA_BITS) - 1)) + BITS_OF_SQRT_HALF);
}

INLINE vf32 vf32_log(vf32 x) {
    vf32 exponent;
    const vf32 m = mantissa_near_one(x, &exponent);
    const vf32 low = vf32_fma(exponent, vf32_splat(LN2_LOW), log_of_ratio((m - 1) / (m + 1)));
    const vf32 y = vf32_select(vf32_less(x, vf32_splat(INFINITY)), vf32_fma(exponent, vf32_splat(LN2_HIGH), low), x);
    const vf32 outside = vf32_select(vf32_equal(x, vf32_zero()), vf32_splat(-INFINITY), vf32_splat(NAN));
    return vf32_select(vf32_less_equal(x, vf32_zero()), outside, y);
}

INLINE vf32 vf32_expm1(vf32 x) {
    const vf32 near = x * POLYNOMIAL(x, 0.00138436467f, 0.00837416109f, 0.0416680016f, 0.166664317f, 0.49999994f, 1);
    return vf32_select(vf32_less(vf32_abs(x), vf32_splat(0.3466f)), near, vf32_exp(x) - 1);
}

INLINE vf32 vf32_sigmoid(vf32 x) { return 1 / (1 + vf32_exp2(x * -LOG2_E)); }

INLINE vf32 vf32_tanh(vf32 x) {
    const vf32 size = vf32_abs(x), e = vf32_quick_exp(size * -2);
    const vf32 near = size * POLYNOMIAL(x * x, 0.0172569938f, -0.0530529507f, 0.133259878f, -0.333331496f, 1);
    return vf32_copy_sign(vf32_select(vf32_less(size, vf32_splat(0.5f)), near, (1 - e) / (1 + e)), x);
}

/* For x of at least 0. */
INLINE vf32 vf32_log1p(vf32 x) {
    return vf32_select(vf32_less(x, vf32_splat(0.4f)), log_of_ratio(x / (2 + x)), vf32_log(1 + x));
}

INLINE vf32 vf32_softplus(vf32 x) { return vf32_max(vf32_zero(), x) + vf32_log1p(vf32_exp(-vf32_abs(x))); }

/* The standard normal distribution's mass above a, for a within [0, 6]. */
INLINE vf32 normal_tail(vf32 a) {
    return vf32_exp2(POLYNOMIAL(a, 2.65734452e-05f, -0.000711012457f, 0.00788567588f, -0.0531052165f, -0.459001839f,
                                -1.1511277f, -1));
}

INLINE vf32 vf32_gelu(vf32 x) {
    const vf32 a = vf32_min(vf32_splat(6), vf32_abs(x));
    return vf32_fma(-a, normal_tail(a), vf32_max(vf32_zero(), x));
}

INLINE vf32 vf32_erf(vf32 x) {
    const vf32 size = vf32_abs(x), far = 1 - 2 * normal_tail(vf32_min(vf32_splat(6), size * 1.41421356f));
    const vf32 near =
        size * POLYNOMIAL(x * x, 0.00471992837f, -0.0267581549f, 0.112828381f, -0.376126081f, 1.12837911f);
    return vf32_copy_sign(vf32_select(vf32_less(size, vf32_splat(0.5f)), near, far), x);
}

INLINE vf32 vf32_atan(vf32 x) {
    const vf32 size = vf32_abs(x), t = vf32_min(1 / size, size);
    const vf32 near = t * POLYNOMIAL(t * t, 0.0028662257f, -0.0161657367f, 0.0429096138f, -0.07528964f, 0.106562639f,
                                     -0.142088994f, 0.199935509f, -0.333331453f, 1);
    return vf32_copy_sign(vf32_select(vf32_less(vf32_splat(1), size), (float)M_PI_2 - near, near), x);
}
