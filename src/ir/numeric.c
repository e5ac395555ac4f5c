#include "ir/numeric.h"

#include "ir/walk.h"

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

enum { E8M0_BIAS = 127, E8M0_NAN = 255, F64_BIAS = 1023, F64_MANTISSA_BITS = 52 };

static ALWAYS_INLINE uint64_t bits_of(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static ALWAYS_INLINE double power_of_two(int64_t exponent) {
    const uint64_t bits = (uint64_t)(exponent + F64_BIAS) << F64_MANTISSA_BITS;
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static ALWAYS_INLINE uint32_t sign_bit(const Minifloat *f) { return BIT(f->exponent_bits + f->mantissa_bits); }

static ALWAYS_INLINE uint32_t largest_finite(const Minifloat *f) {
    return sign_bit(f) - 1 - (f->specials == IEEE ? BIT(f->mantissa_bits) : f->specials == TOP_IS_NAN);
}

/* This and encode() call nothing, so that loops over a known format become vector code. */
static ALWAYS_INLINE double decode(const Minifloat *f, uint32_t bits) {
    const uint32_t magnitude = bits & (sign_bit(f) - 1), mantissa = bits & (BIT(f->mantissa_bits) - 1);
    const int exponent = (int)(magnitude >> f->mantissa_bits);
    const int significand = (int)(exponent ? mantissa + BIT(f->mantissa_bits) : mantissa);
    const double finite = significand * power_of_two((exponent ? exponent : 1) - f->bias - f->mantissa_bits);
    const double special = f->specials == IEEE && !mantissa ? INFINITY : NAN;
    const double size = magnitude > largest_finite(f) ? special : finite;
    if (f->specials == MINUS_0_NAN && bits == sign_bit(f)) return NAN;
    return bits & sign_bit(f) ? -size : size;
}

double minifloat_decode(DType dtype, uint32_t bits) {
    if (dtype == DT_F8E8M0) return bits == E8M0_NAN ? NAN : power_of_two((int)bits - E8M0_BIAS);
    return decode(&minifloats[dtype], bits);
}

/* This type has only an exponent. It rounds up, so that a scale stored in it never clips. */
static uint32_t encode_e8m0(double x, bool saturate) {
    if (isnan(x)) return E8M0_NAN;
    const double code = ceil(log2(fabs(x))) + E8M0_BIAS;
    if (code < 0 || code >= E8M0_NAN) return !saturate ? E8M0_NAN : code < 0 ? 0 : E8M0_NAN - 1;
    return (uint32_t)code;
}

static ALWAYS_INLINE uint32_t encode(const Minifloat *f, double x, bool saturate) {
    const uint64_t sign = (bits_of(x) >> 63) * sign_bit(f), largest = largest_finite(f);
    const uint64_t nan = f->specials == IEEE         ? sign | (largest + 1) | BIT(f->mantissa_bits - 1)
                         : f->specials == TOP_IS_NAN ? sign | (largest + 1)
                                                     : sign_bit(f);
    const uint64_t overflow = saturate || f->specials == ALL_FINITE ? sign | largest
                              : f->specials == IEEE                 ? sign | (largest + 1)
                                                                    : nan;
    const double size = fabs(x) < 0x1p200 ? fabs(x) : 0x1p200;
    const int64_t exponent = max_i64((int64_t)(bits_of(size) >> F64_MANTISSA_BITS) - F64_BIAS, 1 - f->bias);
    /* Adding this rounds away all but the significand, which may carry into the exponent, just as it should. */
    const double rounder = power_of_two(exponent + F64_MANTISSA_BITS - f->mantissa_bits);
    const uint64_t magnitude =
        ((uint64_t)(exponent + f->bias - 1) << f->mantissa_bits) + bits_of(size + rounder) - bits_of(rounder);
    const uint64_t finite = magnitude || f->specials != MINUS_0_NAN ? sign | magnitude : 0;
    return (uint32_t)(isnan(x) ? nan : magnitude <= largest ? finite : overflow);
}

uint32_t minifloat_encode(DType dtype, double x, bool saturate) {
    return dtype == DT_F8E8M0 ? encode_e8m0(x, saturate) : encode(&minifloats[dtype], x, saturate);
}

static ALWAYS_INLINE int64_t truncate_real(double x) {
    const double raised = x > -0x1p63 ? x : isnan(x) ? 0 : -0x1p63;
    const int64_t whole = (int64_t)(raised < 0x1p63 ? raised : 0);
    return x >= 0x1p63 ? INT64_MAX : whole;
}

/* Data may lie unaligned in a mapped file, hence memcpy. */
#define LOAD_BY(step, Element, out, converted)                                                                         \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        Element x;                                                                                                     \
        memcpy(&x, (const char *)data + i * (step) * (int64_t)sizeof x, sizeof x);                                     \
        (out)[i] = (converted);                                                                                        \
    }
#define LOAD_EACH(Element, out, converted)                                                                             \
    if (stride == 1) {                                                                                                 \
        LOAD_BY(1, Element, out, converted)                                                                            \
    } else {                                                                                                           \
        LOAD_BY(stride, Element, out, converted)                                                                       \
    }                                                                                                                  \
    break

#define LOAD_INTEGER_CASES(out, Wide)                                                                                  \
    case DT_BOOL: LOAD_EACH(uint8_t, out, (uint8_t)(x < 1 ? x : 1));                                                   \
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

VECTORIZED static void widen_to_reals(DType dtype, const void *data, int64_t stride, int64_t count,
                                      double *restrict reals) {
    switch (dtype) {
        LOAD_INTEGER_CASES(reals, double);
    case DT_F32: LOAD_EACH(float, reals, x);
    case DT_F64: LOAD_EACH(double, reals, x);
    case DT_F16: LOAD_EACH(uint16_t, reals, decode(&minifloats[DT_F16], x));
    case DT_BF16: LOAD_EACH(uint16_t, reals, decode(&minifloats[DT_BF16], x));
    default: LOAD_BY(stride, uint8_t, reals, minifloat_decode(dtype, x))
    }
}

VECTORIZED static void widen_to_ints(DType dtype, const void *data, int64_t stride, int64_t count,
                                     int64_t *restrict ints) {
    switch (dtype) {
        LOAD_INTEGER_CASES(ints, int64_t);
    case DT_F32: LOAD_EACH(float, ints, truncate_real(x));
    case DT_F64: LOAD_EACH(double, ints, truncate_real(x));
    case DT_F16:
    case DT_BF16: LOAD_BY(stride, uint16_t, ints, truncate_real(minifloat_decode(dtype, x))) break;
    default: LOAD_BY(stride, uint8_t, ints, truncate_real(minifloat_decode(dtype, x)))
    }
}

void load_reals(DType dtype, const void *data, int64_t stride, int64_t count, double *reals) {
    widen_to_reals(dtype, data, stride, stride ? count : count > 0, reals);
    if (!stride) fill_elements(reals, reals, count, sizeof *reals);
}

void load_ints(DType dtype, const void *data, int64_t stride, int64_t count, int64_t *ints) {
    widen_to_ints(dtype, data, stride, stride ? count : count > 0, ints);
    if (!stride) fill_elements(ints, ints, count, sizeof *ints);
}

#define STORE_EACH(Element, converted)                                                                                 \
    for (int64_t i = 0; i < count; i++)                                                                                \
        ((Element *)data)[i] = (Element)(converted);                                                                   \
    break

static ALWAYS_INLINE int64_t wrap_to_bits(int64_t x, DType dtype) {
    const int64_t size = INT64_C(1) << dtype_info[dtype].bits, low = x & (size - 1);
    return dtype_is_signed(dtype) && low >= size / 2 ? low - size : low;
}

/* For integer, bool and f32 types. */
VECTORIZED static void narrow_ints(DType dtype, void *restrict data, int64_t count, const int64_t *ints) {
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
    default: STORE_EACH(float, ints[i]);
    }
}

/* For float and bool types, and the 64-bit integers. */
VECTORIZED static void narrow_reals(DType dtype, void *restrict data, int64_t count, const double *reals) {
    switch (dtype) {
    case DT_BOOL: STORE_EACH(uint8_t, reals[i] != 0);
    case DT_I64: STORE_EACH(int64_t, truncate_real(reals[i]));
    case DT_U64:
        STORE_EACH(int64_t,
                   reals[i] >= 0x1p63 ? truncate_real(reals[i] - 0x1p63) + INT64_MIN : truncate_real(reals[i]));
    case DT_F32: STORE_EACH(float, reals[i]);
    case DT_F64: STORE_EACH(double, reals[i]);
    case DT_F16: STORE_EACH(uint16_t, encode(&minifloats[DT_F16], reals[i], false));
    case DT_BF16: STORE_EACH(uint16_t, encode(&minifloats[DT_BF16], reals[i], false));
    default: STORE_EACH(uint8_t, minifloat_encode(dtype, reals[i], true));
    }
}

enum { BLOCK = 256 };

void store_ints(DType dtype, void *data, int64_t count, const int64_t *ints) {
    if (!dtype_is_float(dtype) || dtype == DT_F32) {
        narrow_ints(dtype, data, count, ints);
        return;
    }
    double reals[BLOCK];
    for (int64_t done = 0; done < count; done += BLOCK) {
        widen_to_reals(DT_I64, ints + done, 1, min_i64(count - done, BLOCK), reals);
        narrow_reals(dtype, (char *)data + (size_t)done * dtype_size(dtype), min_i64(count - done, BLOCK), reals);
    }
}

void store_reals(DType dtype, void *data, int64_t count, const double *reals) {
    if (!dtype_is_int(dtype) || dtype_size(dtype) == sizeof(int64_t)) {
        narrow_reals(dtype, data, count, reals);
        return;
    }
    int64_t ints[BLOCK];
    for (int64_t done = 0; done < count; done += BLOCK) {
        narrow_reals(DT_I64, ints, min_i64(count - done, BLOCK), reals + done);
        narrow_ints(dtype, (char *)data + (size_t)done * dtype_size(dtype), min_i64(count - done, BLOCK), ints);
    }
}
