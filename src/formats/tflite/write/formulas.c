/* Elementwise operators that TFLite lacks, as formulas of those that it has. */
#include "formats/tflite/write/select.h"

#include <math.h>

static Value *plus(Builder *b, Value *x, double term) { return term == 0 ? x : EMIT(b, Add, x, number(b, x, term)); }
static Value *from_one(Builder *b, Value *x) { return EMIT(b, Sub, number(b, x, 1), x); }
static Value *square(Builder *b, Value *x) { return EMIT(b, Mul, x, x); }
static Value *exceeds(Builder *b, Value *x, double bound) { return EMIT(b, Greater, x, number(b, x, bound)); }
static double coefficient(const Choice *c, const char *name, float fallback) {
    return attr_float(c->node->attrs, name, fallback);
}

static Value *build_elu(Builder *b, Value *x, double alpha) {
    Value *y = emit(b, BUILTIN_ELU, NO_OPTIONS, VALUES(x), DT_F32, shape_of(x));
    return alpha == 1 ? y : EMIT_WITH(b, LeakyRelu, ATTRS(float_attr("alpha", alpha)), y);
}

/* ATAN2 does not broadcast. */
static Value *build_angle(Builder *b, Value *y, Value *x) {
    return emit(b, BUILTIN_ATAN2, NO_OPTIONS, VALUES(y, x), DT_F32, shape_of(y));
}

static Value *build_cosine(Builder *b, Value *sine) {
    return EMIT(b, Sqrt, EMIT(b, Mul, from_one(b, sine), plus(b, sine, 1)));
}

/* Abramowitz and Stegun 7.1.26, within 2e-7. */
static Value *build_erf(Builder *b, Value *x) {
    static const double terms[] = {-1.453152027, 1.421413741, -0.284496736, 0.254829592};
    Value *t = EMIT(b, Reciprocal, plus(b, build_scaled(b, EMIT(b, Abs, x), 0.3275911), 1));
    Value *sum = build_scaled(b, t, 1.061405429);
    for (int i = 0; i < COUNT_OF(terms); i++)
        sum = EMIT(b, Mul, plus(b, sum, terms[i]), t);
    return EMIT(b, Mul, from_one(b, EMIT(b, Mul, sum, EMIT(b, Exp, EMIT(b, Neg, square(b, x))))), EMIT(b, Sign, x));
}

/* Through RELU6, which fuses into the addition, and which every delegate has. */
static Value *build_hard_sigmoid(Builder *b, Value *x, double alpha, double beta) {
    Value *line = plus(b, build_scaled(b, x, (float)(6 * alpha)), 6 * beta);
    return build_scaled(b, EMIT(b, Clip, line, number(b, x, 0), number(b, x, 6)), 1.0 / 6);
}

static Value *build_is_inf(const Choice *c, Builder *b, Value *x) {
    const bool high = attr_int(c->node->attrs, "detect_positive", 1),
               low = attr_int(c->node->attrs, "detect_negative", 1);
    return EMIT(b, Equal, high && low ? EMIT(b, Abs, x) : x, number(b, x, high ? INFINITY : low ? -INFINITY : NAN));
}

static Value *build_shrink(Builder *b, Value *x, double threshold, double bias) {
    Value *below = EMIT(b, Where, EMIT(b, Less, x, number(b, x, -threshold)), plus(b, x, bias), number(b, x, 0));
    return EMIT(b, Where, exceeds(b, x, threshold), plus(b, x, -bias), below);
}

/* exp(2 * rate * x) / 2, which is still finite where the exponential alone is not. */
static Value *build_half_exp(Builder *b, Value *x, double rate) {
    Value *root = EMIT(b, Exp, build_scaled(b, x, rate));
    return EMIT(b, Mul, build_scaled(b, root, 0.5), root);
}

static Value *build_hyperbolic(Builder *b, Value *x, const OpDef *combine) {
    Value *rising = build_half_exp(b, x, 0.5), *falling = build_half_exp(b, x, -0.5);
    return build_outputs(b, combine, NO_ATTRS, VALUES(rising, falling), 1)[0];
}

/* Near 0 the formula's terms cancel, and slope * x + cubic * x^3 is closer. */
static Value *build_odd(Builder *b, Value *x, double slope, double cubic, Value *formula) {
    Value *squared = square(b, x), *series = EMIT(b, Mul, x, plus(b, build_scaled(b, squared, cubic), slope));
    return EMIT(b, Where, exceeds(b, squared, 1e-3), formula, series);
}

/* Near 0 the sum rounds x away, and XNNPACK's LOG is off by 1e-7. There it is the series of 2 atanh(x / (2 + x)). */
static Value *build_log1p(Builder *b, Value *x) {
    Value *z = EMIT(b, Div, x, plus(b, x, 2)), *squared = square(b, z);
    Value *factor = plus(b, EMIT(b, Mul, plus(b, build_scaled(b, squared, 2.0 / 5), 2.0 / 3), squared), 2);
    return EMIT(b, Where, exceeds(b, EMIT(b, Abs, x), 0.125), EMIT(b, Log, plus(b, x, 1)), EMIT(b, Mul, z, factor));
}

/* Asinh and Acosh become log(2x) long before their squares overflow. XNNPACK's LOG overflows on the largest floats. */
static Value *build_area(Builder *b, Value *x, Value *formula) {
    return EMIT(b, Where, exceeds(b, x, 4096), plus(b, EMIT(b, Log, build_scaled(b, x, 0.5)), 2 * M_LN2), formula);
}

static Value *build_asinh(Builder *b, Value *x) {
    Value *size = EMIT(b, Abs, x), *root = EMIT(b, Sqrt, plus(b, square(b, x), 1));
    return EMIT(b, Mul, build_area(b, size, EMIT(b, Log, EMIT(b, Add, size, root))), EMIT(b, Sign, x));
}

static Value *build_acosh(Builder *b, Value *x) {
    Value *excess = plus(b, x, -1), *root = EMIT(b, Mul, EMIT(b, Sqrt, excess), EMIT(b, Sqrt, plus(b, x, 1)));
    return build_area(b, x, build_log1p(b, EMIT(b, Add, excess, root)));
}

static Value *build_softplus(Builder *b, Value *x) {
    return EMIT(b, Add, build_log1p(b, EMIT(b, Exp, EMIT(b, Neg, EMIT(b, Abs, x)))), EMIT(b, Relu, x));
}

/* tanh(log(1 + e)) is n / (n + 2), where n = e * (e + 2). Past 20 that is 1. */
static Value *build_mish(Builder *b, Value *x) {
    Value *e = EMIT(b, Exp, EMIT(b, Min, x, number(b, x, 20))), *n = EMIT(b, Mul, e, plus(b, e, 2));
    return EMIT(b, Mul, x, EMIT(b, Div, n, plus(b, n, 2)));
}

#define FORMULAS(F)                                                                                                    \
    F(Acos, build_angle(b, build_cosine(b, x), x))                                                                     \
    F(Acosh, build_acosh(b, x))                                                                                        \
    F(Asin, build_angle(b, x, build_cosine(b, x)))                                                                     \
    F(Asinh, build_odd(b, x, 1, -1.0 / 6, build_asinh(b, x)))                                                          \
    F(Atan, build_angle(b, x, EMIT(b, Expand, number(b, x, 1), EMIT(b, Shape, x))))                                    \
    F(Atanh,                                                                                                           \
      build_odd(b, x, 1, 1.0 / 3, build_scaled(b, EMIT(b, Log, EMIT(b, Div, plus(b, x, 1), from_one(b, x))), 0.5)))    \
    F(Cosh, build_hyperbolic(b, x, &op_Add))                                                                           \
    F(Elu, build_elu(b, x, coefficient(c, "alpha", 1)))                                                                \
    F(Erf, build_odd(b, x, M_2_SQRTPI, -M_2_SQRTPI / 3, build_erf(b, x)))                                              \
    F(HardSigmoid, build_hard_sigmoid(b, x, coefficient(c, "alpha", 0.2f), coefficient(c, "beta", 0.5f)))              \
    F(IsInf, build_is_inf(c, b, x))                                                                                    \
    F(Log1p, build_log1p(b, x))                                                                                        \
    F(Mish, build_mish(b, x))                                                                                          \
    F(Reciprocal, EMIT(b, Div, number(b, x, 1), x))                                                                    \
    F(Selu,                                                                                                            \
      build_scaled(b, build_elu(b, x, coefficient(c, "alpha", 1.67326324f)), coefficient(c, "gamma", 1.05070099f)))    \
    F(Shrink, build_shrink(b, x, coefficient(c, "lambd", 0.5f), coefficient(c, "bias", 0)))                            \
    F(Sinh, build_odd(b, x, 1, 1.0 / 6, build_hyperbolic(b, x, &op_Sub)))                                              \
    F(Softplus, build_softplus(b, x))                                                                                  \
    F(Softsign, EMIT(b, Div, x, plus(b, EMIT(b, Abs, x), 1)))                                                          \
    F(Tan, EMIT(b, Div, EMIT(b, Sin, x), EMIT(b, Cos, x)))                                                             \
    F(ThresholdedRelu, EMIT(b, Where, exceeds(b, x, coefficient(c, "alpha", 1)), x, number(b, x, 0)))

#define DEFINE(Op, formula)                                                                                            \
    static Status select_##Op(Choice *c) {                                                                             \
        Builder *b = c->b;                                                                                             \
        Value *x = c->in[0];                                                                                           \
        return give(c, formula);                                                                                       \
    }
FORMULAS(DEFINE)

#define ROW(Op, formula) {&op_##Op, select_##Op, F32},
const Selection formula_selections[] = {FORMULAS(ROW){0}};
