/* Elements widened to 64 bits, for operators whose loops serve floats and integers alike. */
#pragma once

#include "ir/numeric.h"

#include <math.h>

typedef union {
    double real;
    int64_t integer;
    uint64_t bits; /* a u64, or any integer in arithmetic that must wrap */
} Number;

/* Which member holds the value. Unsigned types narrower than u64 fit in `integer`. */
typedef enum { AS_REAL, AS_INTEGER, AS_BITS, DOMAIN_COUNT } Domain;

/* Elements converted at a time: few enough to stay in the first-level cache. */
enum { NUMBER_BLOCK = 512 };

static inline Domain domain_of(DType dtype) {
    return dtype_is_float(dtype) ? AS_REAL : dtype == DT_U64 ? AS_BITS : AS_INTEGER;
}

static inline void load_numbers(Domain domain, DType dtype, const void *data, int64_t stride, int64_t count,
                                Number *numbers) {
    if (domain == AS_REAL)
        load_reals(dtype, data, stride, count, &numbers->real);
    else
        load_ints(dtype, data, stride, count, &numbers->integer);
}

static inline void store_numbers(Domain domain, DType dtype, void *data, int64_t count, const Number *numbers) {
    if (domain == AS_REAL)
        store_reals(dtype, data, count, &numbers->real);
    else
        store_ints(dtype, data, count, &numbers->integer);
}

/* Unlike fmax and fmin, these keep a NaN. */
static inline double max_real(double x, double y) { return x >= y || isnan(x) ? x : y; }
static inline double min_real(double x, double y) { return x <= y || isnan(x) ? x : y; }

/* log(exp(x) + exp(y)) without overflow. Equal infinities have no difference, hence the first case. */
static inline double log_add_exp(double x, double y) {
    return x == y ? x + M_LN2 : max_real(x, y) + log1p(exp(-fabs(x - y)));
}
