/* One loop for each line of pointwise.def. */
#include "backend/cpu/kernels/tier.h"
#include "backend/cpu/kernels/vmath.h"

INLINE vf32 truth(vbool which) { return vf32_select(which, vf32_splat(1), vf32_zero()); }
INLINE vf32 leak(vf32 x, vf32 slope) { return vf32_select(vf32_less(x, vf32_zero()), x * slope, x); }
INLINE vf32 round_down(vf32 x) { return vf32_round(x) - truth(vf32_less(x, vf32_round(x))); }

INLINE vf32 hard_sigmoid(vf32 x, vf32 slope, vf32 offset) {
    return vf32_clamp(vf32_fma(x, slope, offset), vf32_zero(), vf32_splat(1));
}

/* NaN becomes the lowest code. */
INLINE vf32 quantized(vf32 quotient, vf32 zero, float lowest) {
    return vf32_min(vf32_max(vf32_round(quotient) + zero, vf32_splat(lowest)), vf32_splat(lowest + UINT8_MAX));
}

/* As Cast does it: toward zero, saturated to 64 bits, and then wrapped around. NaN becomes 0. */
INLINE vf32 wrapped_to_byte(vf32 x, vf32 lowest) {
    const vbool is_small = vf32_less(vf32_abs(x), vf32_splat(0x1p31f)); /* larger floats are multiples of 256 */
    const vf32 large = -truth(vf32_less_equal(vf32_splat(0x1p63f), x));
    const vi32 whole = __builtin_convertvector(vf32_select(is_small, x, large), vi32);
    const vi32 low = __builtin_convertvector(lowest, vi32);
    return __builtin_convertvector((whole & UINT8_MAX) ^ -low, vf32) + lowest;
}

/* tanh(log(1 + e)) is n / (n + 2), with n = e * (e + 2). */
INLINE vf32 mish(vf32 x) {
    const vf32 e = vf32_exp(vf32_min(vf32_splat(20), x)), n = e * (e + 2);
    return x * (n / (n + 2));
}

/* Unlike a square root, it is positive at -0 and at minus infinity. */
INLINE vf32 half_power(vf32 x) { return vf32_sqrt(vf32_select(vf32_equal(x, vf32_splat(-INFINITY)), -x, x + 0)); }

static __attribute__((noinline)) vf32 power_by_lanes(vf32 x, vf32 y) {
    for (int i = 0; i < VF32_LANES; i++)
        x[i] = powf(x[i], y[i]);
    return x;
}

/* |x|^y for finite operands. It works in double, so that a result which a float can hold, such as 3^2, is exact. */
INLINE vf32 power_of_size(vf32 x, vf32 y) {
    typedef double Wide __attribute__((vector_size(2 * sizeof(vf32))));
    vf32 exponent;
    const Wide m = __builtin_convertvector(mantissa_near_one(x, &exponent), Wide);
    const Wide s = (m - 1) / (m + 1), square = s * s;
    Wide series = square * (2 * M_LOG2E / 13);
    UNROLL for (int k = 11; k > 1; k -= 2) series = (series + 2 * M_LOG2E / k) * square;
    const Wide log_of_x = (series + 2 * M_LOG2E) * s + __builtin_convertvector(exponent, Wide);
    const Wide t = log_of_x * __builtin_convertvector(y, Wide);

    const vf32 rough = vf32_select(vf32_equal(x, vf32_zero()), y * -INFINITY, __builtin_convertvector(t, vf32));
    const vf32 n = vf32_round(vf32_min(vf32_max(rough, vf32_splat(-200)), vf32_splat(200)));
    const Wide r = (t - __builtin_convertvector(n, Wide)) * M_LN2;
    double coefficient = 1.0 / 362880; /* 1 / 9! */
    series = r * coefficient;
    UNROLL for (int k = 9; k > 1; k--) series = (series + (coefficient *= k)) * r;
    const vf32 fraction = __builtin_convertvector(series + 1, vf32);
    const vf32 size = vf32_scale(vf32_select(vf32_less(vf32_abs(n), vf32_splat(200)), fraction, vf32_splat(1)), n);
    return vf32_select(vf32_equal(y, vf32_zero()), vf32_splat(1), size);
}

static __attribute__((noinline)) vf32 power(vf32 x, vf32 y) {
    if (vf32_sum(x * 0 + y * 0) != 0) return power_by_lanes(x, y);
    const vf32 size = power_of_size(x, y), half = y * 0.5f;
    const vf32 if_whole = vf32_select(vf32_equal(vf32_round(half), half), size, vf32_copy_sign(size, x));
    const vf32 otherwise = vf32_select(vf32_less(x, vf32_zero()), vf32_splat(NAN), size);
    return vf32_select(vf32_equal(vf32_round(y), y), if_whole, otherwise);
}

static __attribute__((noinline)) vf32 far_sine(vf32 x, float turn) {
    for (int i = 0; i < VF32_LANES; i++)
        x[i] = turn ? cosf(x[i]) : sinf(x[i]);
    return x;
}

/* sin(x + turn * pi). Pi is taken off in parts that are short enough for their multiples to be exact. */
INLINE vf32 sine(vf32 x, float turn) {
    if (!(vf32_largest(vf32_min(vf32_abs(x), vf32_splat(1e6f))) < 6000)) return far_sine(x, turn);
    const vf32 n = vf32_round(vf32_fma(x, vf32_splat(0.318309886f), vf32_splat(turn))), turns = n - turn;
    const vf32 r = ((x - turns * 3.140625f) - turns * 9.67502594e-4f) - turns * 1.50995799e-7f;
    const vf32 y = r * POLYNOMIAL(r * r, 2.6087821e-06f, -0.000198110502f, 0.00833308697f, -0.166666597f, 1);
    return vf32_select(vf32_equal(vf32_round(n * 0.5f), n * 0.5f), y, -y);
}

typedef vf32 (*Formula)(vf32 a, vf32 b, vf32 c, vf32 alpha, vf32 beta);

INLINE void apply_part(Formula formula, const int arity, const RowOperand *in, const Block *y, int64_t row,
                       int64_t column, vpart part, vf32 alpha, vf32 beta) {
    vf32 x[3] = {0};
    UNROLL for (int i = 0; i < arity; i++) x[i] = operand_load(&in[i], row, column, part);
    vf32_store_part(y->data + row * y->stride + column, part, formula(x[0], x[1], x[2], alpha, beta));
}

INLINE void apply(Formula formula, const int arity, PointFunction function, const Block *block,
                  const RowOperand *operands) {
    const vf32 alpha = vf32_splat(function.alpha), beta = vf32_splat(function.beta);
    RowOperand in[3];
    Block y = *block;
    bool is_one_row = y.stride == y.columns;
    UNROLL for (int i = 0; i < arity; i++) {
        in[i] = operands[i];
        is_one_row &= in[i].stride == (in[i].is_uniform ? 0 : y.columns);
    }
    if (is_one_row) y = (Block){y.data, 1, y.rows * y.columns, 0};

    const int64_t whole = y.columns & -VF32_LANES;
    const vpart rest = vf32_part(y.columns - whole);
    for (int64_t row = 0; row < y.rows; row++) {
        for (int64_t column = 0; column < whole; column += VF32_LANES)
            apply_part(formula, arity, in, &y, row, column, vf32_part(VF32_LANES), alpha, beta);
        if (whole < y.columns) apply_part(formula, arity, in, &y, row, whole, rest, alpha, beta);
    }
}

#define POINT(name, arity, formula)                                                                                    \
    INLINE vf32 formula_##name(vf32 a, vf32 b, vf32 c, vf32 alpha, vf32 beta) {                                        \
        return (void)b, (void)c, (void)alpha, (void)beta, formula;                                                     \
    }                                                                                                                  \
    static void apply_##name(PointFunction function, const Block *y, const RowOperand *operands) {                     \
        apply(formula_##name, arity, function, y, operands);                                                           \
    }
POINT(NONE, 1, a)
#include "backend/cpu/kernels/pointwise.def"
#undef POINT

void ISA_NAME(pointwise)(PointFunction function, const Block *y, const RowOperand *operands) {
    static void (*const loops[])(PointFunction, const Block *, const RowOperand *) = {
        apply_NONE,
#define POINT(name, arity, formula) apply_##name,
#include "backend/cpu/kernels/pointwise.def"
#undef POINT
    };
    loops[function.op](function, y, operands);
}
