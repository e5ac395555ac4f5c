#include "ir/numeric.h"

#include <math.h>

typedef enum {
    IEEE,        /* the top exponent holds infinities and NaNs */
    TOP_IS_NAN,  /* only the largest magnitude is NaN */
    MINUS_0_NAN, /* negative zero is the NaN */
    ALL_FINITE,
} Specials;

typedef struct {
    int exponent_bits, mantissa_bits, bias;
    Specials specials;
} Minifloat;

static const Minifloat minifloats[DT_COUNT] = {
    [DT_F16] = {5, 10, 15, IEEE},          [DT_BF16] = {8, 7, 127, IEEE},
    [DT_F8E4M3FN] = {4, 3, 7, TOP_IS_NAN}, [DT_F8E4M3FNUZ] = {4, 3, 8, MINUS_0_NAN},
    [DT_F8E5M2] = {5, 2, 15, IEEE},        [DT_F8E5M2FNUZ] = {5, 2, 16, MINUS_0_NAN},
    [DT_F4E2M1] = {2, 1, 1, ALL_FINITE},   [DT_F6E2M3] = {2, 3, 1, ALL_FINITE},
    [DT_F6E3M2] = {3, 2, 3, ALL_FINITE},
};

enum { E8M0_BIAS = 127, E8M0_NAN = 255 };

static double power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static uint32_t sign_bit(const Minifloat *f) { return BIT(f->exponent_bits + f->mantissa_bits); }

static uint32_t largest_finite(const Minifloat *f) {
    return sign_bit(f) - 1 - (f->specials == IEEE ? BIT(f->mantissa_bits) : f->specials == TOP_IS_NAN);
}

double minifloat_decode(DType dtype, uint32_t bits) {
    if (dtype == DT_F8E8M0) return bits == E8M0_NAN ? NAN : power_of_two((int)bits - E8M0_BIAS);
    const Minifloat *f = &minifloats[dtype];
    const uint32_t magnitude = bits & (sign_bit(f) - 1), mantissa = bits & (BIT(f->mantissa_bits) - 1);
    const double sign = bits & sign_bit(f) ? -1 : 1;
    if (f->specials == MINUS_0_NAN && bits == sign_bit(f)) return NAN;
    if (magnitude > largest_finite(f)) return copysign(f->specials == IEEE && !mantissa ? INFINITY : NAN, sign);
    const int exponent = (int)(magnitude >> f->mantissa_bits);
    const uint32_t significand = exponent ? mantissa + BIT(f->mantissa_bits) : mantissa;
    return sign * significand * power_of_two((exponent ? exponent : 1) - f->bias - f->mantissa_bits);
}

/* This type has only an exponent. It rounds up, so that a scale stored in it never clips. */
static uint32_t encode_e8m0(double x, bool saturate) {
    if (isnan(x)) return E8M0_NAN;
    const double code = ceil(log2(fabs(x))) + E8M0_BIAS;
    if (code < 0 || code >= E8M0_NAN) return !saturate ? E8M0_NAN : code < 0 ? 0 : E8M0_NAN - 1;
    return (uint32_t)code;
}

uint32_t minifloat_encode(DType dtype, double x, bool saturate) {
    if (dtype == DT_F8E8M0) return encode_e8m0(x, saturate);
    const Minifloat *f = &minifloats[dtype];
    const uint32_t sign = signbit(x) ? sign_bit(f) : 0, largest = largest_finite(f);
    const uint32_t nan = f->specials == IEEE         ? sign | (largest + 1) | BIT(f->mantissa_bits - 1)
                         : f->specials == TOP_IS_NAN ? sign | (largest + 1)
                                                     : sign_bit(f);
    if (isnan(x)) return nan;

    const double size = fmin(fabs(x), 0x1p200);
    const int exponent = size < power_of_two(1 - f->bias) ? 1 - f->bias : ilogb(size);
    /* Rounding up may carry into the exponent, which is just what the encoding wants. */
    const uint32_t magnitude = ((uint32_t)(exponent + f->bias - 1) << f->mantissa_bits) +
                               (uint32_t)nearbyint(size * power_of_two(f->mantissa_bits - exponent));
    if (magnitude <= largest) return magnitude || f->specials != MINUS_0_NAN ? sign | magnitude : 0;
    if (saturate || f->specials == ALL_FINITE) return sign | largest;
    return f->specials == IEEE ? sign | (largest + 1) : nan;
}

static int64_t truncate_real(double x) {
    return isnan(x) ? 0 : x >= 0x1p63 ? INT64_MAX : x <= -0x1p63 ? INT64_MIN : (int64_t)x;
}

/* Data may lie unaligned in a mapped file, hence memcpy. */
#define LOAD_EACH(Element, out, converted)                                                                             \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        Element x;                                                                                                     \
        memcpy(&x, (const char *)data + i * stride * (int64_t)sizeof x, sizeof x);                                     \
        (out)[i] = (converted);                                                                                        \
    }                                                                                                                  \
    break

#define LOAD_INTEGER_CASES(out, Wide)                                                                                  \
    case DT_BOOL: LOAD_EACH(uint8_t, out, x != 0);                                                                     \
    case DT_U2:                                                                                                        \
    case DT_U4:                                                                                                        \
    case DT_U8: LOAD_EACH(uint8_t, out, x);                                                                            \
    case DT_I2:                                                                                                        \
    case DT_I4:                                                                                                        \
    case DT_I8: LOAD_EACH(int8_t, out, (Wide)x);                                                                       \
    case DT_U16: LOAD_EACH(uint16_t, out, x);                                                                          \
    case DT_I16: LOAD_EACH(int16_t, out, x);                                                                           \
    case DT_U32: LOAD_EACH(uint32_t, out, x);                                                                          \
    case DT_I32: LOAD_EACH(int32_t, out, x);                                                                           \
    case DT_U64: LOAD_EACH(uint64_t, out, (Wide)x);                                                                    \
    case DT_I64: LOAD_EACH(int64_t, out, (Wide)x)

void load_reals(DType dtype, const void *data, int64_t stride, int64_t count, double *reals) {
    switch (dtype) {
        LOAD_INTEGER_CASES(reals, double);
    case DT_F32: LOAD_EACH(float, reals, x);
    case DT_F64: LOAD_EACH(double, reals, x);
    case DT_F16:
    case DT_BF16: LOAD_EACH(uint16_t, reals, minifloat_decode(dtype, x));
    default: LOAD_EACH(uint8_t, reals, minifloat_decode(dtype, x));
    }
}

void load_ints(DType dtype, const void *data, int64_t stride, int64_t count, int64_t *ints) {
    switch (dtype) {
        LOAD_INTEGER_CASES(ints, int64_t);
    case DT_F32: LOAD_EACH(float, ints, truncate_real(x));
    case DT_F64: LOAD_EACH(double, ints, truncate_real(x));
    case DT_F16:
    case DT_BF16: LOAD_EACH(uint16_t, ints, truncate_real(minifloat_decode(dtype, x)));
    default: LOAD_EACH(uint8_t, ints, truncate_real(minifloat_decode(dtype, x)));
    }
}

#define STORE_EACH(Element, converted)                                                                                 \
    for (int64_t i = 0; i < count; i++)                                                                                \
        ((Element *)data)[i] = (Element)(converted);                                                                   \
    break

static int64_t wrap_to_bits(int64_t x, DType dtype) {
    const int64_t size = INT64_C(1) << dtype_info[dtype].bits, low = x & (size - 1);
    return dtype_is_signed(dtype) && low >= size / 2 ? low - size : low;
}

void store_ints(DType dtype, void *data, int64_t count, const int64_t *ints) {
    switch (dtype) {
    case DT_BOOL: STORE_EACH(uint8_t, ints[i] != 0);
    case DT_U2:
    case DT_I2:
    case DT_U4:
    case DT_I4: STORE_EACH(uint8_t, wrap_to_bits(ints[i], dtype));
    case DT_U8:
    case DT_I8: STORE_EACH(uint8_t, ints[i]);
    case DT_U16:
    case DT_I16: STORE_EACH(uint16_t, ints[i]);
    case DT_U32:
    case DT_I32: STORE_EACH(uint32_t, ints[i]);
    case DT_U64:
    case DT_I64: STORE_EACH(int64_t, ints[i]);
    case DT_F32: STORE_EACH(float, ints[i]);
    default:
        for (int64_t i = 0; i < count; i++)
            store_reals(dtype, (char *)data + (size_t)i * dtype_size(dtype), 1, &(double){(double)ints[i]});
    }
}

void store_reals(DType dtype, void *data, int64_t count, const double *reals) {
    if (dtype_is_int(dtype)) {
        for (int64_t i = 0; i < count; i++) {
            const bool is_upper_half = dtype == DT_U64 && reals[i] >= 0x1p63;
            const int64_t x = is_upper_half ? truncate_real(reals[i] - 0x1p63) + INT64_MIN : truncate_real(reals[i]);
            store_ints(dtype, (char *)data + (size_t)i * dtype_size(dtype), 1, &x);
        }
        return;
    }
    switch (dtype) {
    case DT_BOOL: STORE_EACH(uint8_t, reals[i] != 0);
    case DT_F32: STORE_EACH(float, reals[i]);
    case DT_F64: STORE_EACH(double, reals[i]);
    case DT_F16:
    case DT_BF16: STORE_EACH(uint16_t, minifloat_encode(dtype, reals[i], false));
    default: STORE_EACH(uint8_t, minifloat_encode(dtype, reals[i], true));
    }
}
