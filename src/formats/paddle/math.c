/* Elementwise operators. */
#include "formats/paddle/canon.h"

#include <math.h>

static Value *number(Canon *c, const Value *x, double value) { return build_scalar_like(c->b, x, value); }

static Value *unary(Canon *c) { return build_outputs(c->b, c->entry->op, NO_ATTRS, VALUES(pd_x(c)), 1)[0]; }

static Value *rsqrt(Canon *c) { return EMIT(c->b, Reciprocal, EMIT(c->b, Sqrt, pd_x(c))); }
static Value *square(Canon *c) { return EMIT(c->b, Mul, pd_x(c), pd_x(c)); }
static Value *log_to_base(Canon *c) { return build_scaled(c->b, EMIT(c->b, Log, pd_x(c)), 1 / log(c->entry->variant)); }
static Value *tanh_shrink(Canon *c) { return EMIT(c->b, Sub, pd_x(c), EMIT(c->b, Tanh, pd_x(c))); }
static Value *log_sigmoid(Canon *c) { return EMIT(c->b, Neg, EMIT(c->b, Softplus, EMIT(c->b, Neg, pd_x(c)))); }
static Value *relu6(Canon *c) { return build_clip(c->b, pd_x(c), 0, foreign_real(c, "threshold", 6)); }
static Value *is_finite(Canon *c) { return layer_is_finite(c, pd_x(c)); }
static Value *cast(Canon *c) { return build_cast(c->b, pd_x(c), pd_dtype(c, "dtype out_dtype", DT_UNKNOWN)); }

Value *pd_rounded(Builder *b, Value *x) {
    Value *even = EMIT(b, Round, x);
    Value *is_half = EMIT(b, Equal, EMIT(b, Abs, EMIT(b, Sub, x, even)), build_scalar_like(b, x, 0.5));
    return EMIT(b, Where, is_half, EMIT(b, Add, x, build_scaled(b, EMIT(b, Sign, x), 0.5)), even);
}

static Value *rounded(Canon *c) { return pd_rounded(c->b, pd_x(c)); }

static Value *hard_tanh(Canon *c) {
    return build_clip(c->b, pd_x(c), foreign_real(c, "t_min", 0), foreign_real(c, "t_max", 24));
}

static Value *with_alpha(Canon *c) {
    const double alpha = foreign_real(c, pd_name(c, "alpha negative_slope threshold"), c->entry->variant);
    return build_outputs(c->b, c->entry->op, ATTRS(float_attr("alpha", alpha)), VALUES(pd_x(c)), 1)[0];
}

static Value *selu(Canon *c) {
    const Attr alpha = float_attr("alpha", foreign_real(c, "alpha", 1.6732632423543772));
    return EMIT_WITH(c->b, Selu, ATTRS(alpha, float_attr("gamma", foreign_real(c, "scale", 1.0507009873554805))),
                     pd_x(c));
}

static Value *gelu(Canon *c) {
    const char *approximation = foreign_int(c, "approximate", 0) ? "tanh" : "none";
    return EMIT_WITH(c->b, Gelu, ATTRS(string_attr("approximate", approximation)), pd_x(c));
}

static Value *hard_sigmoid(Canon *c) {
    const Attr slope = float_attr("alpha", foreign_real(c, "slope", 0.2));
    return EMIT_WITH(c->b, HardSigmoid, ATTRS(slope, float_attr("beta", foreign_real(c, "offset", 0.5))), pd_x(c));
}

static Value *swish(Canon *c) {
    return EMIT_WITH(c->b, Swish, ATTRS(float_attr("alpha", foreign_real(c, "beta", 1))), pd_x(c));
}

static Value *shrink(Canon *c) {
    const double limit = foreign_real(c, pd_name(c, "threshold lambda"), 0.5);
    return EMIT_WITH(c->b, Shrink, ATTRS(float_attr("lambd", limit), float_attr("bias", limit * c->entry->variant)),
                     pd_x(c));
}

static Value *scaled_tanh(Canon *c) {
    Value *inner = build_scaled(c->b, pd_x(c), foreign_real(c, "scale_a", 0.67));
    return build_scaled(c->b, EMIT(c->b, Tanh, inner), foreign_real(c, "scale_b", 1.7159));
}

static Value *softplus_of(Canon *c, Value *x, double beta, double threshold) {
    enum { LINEAR_IN_FLOAT32 = 17 };
    Value *scaled = build_scaled(c->b, x, beta), *y = build_scaled(c->b, EMIT(c->b, Softplus, scaled), 1 / beta);
    if (threshold >= LINEAR_IN_FLOAT32) return y;
    return EMIT(c->b, Where, EMIT(c->b, Greater, scaled, number(c, x, threshold)), x, y);
}

static Value *softplus(Canon *c) {
    return softplus_of(c, pd_x(c), foreign_real(c, "beta", 1), foreign_real(c, "threshold", 20));
}

static Value *mish(Canon *c) {
    Value *x = pd_x(c);
    return EMIT(c->b, Mul, x,
                EMIT(c->b, Tanh, softplus_of(c, x, 1, foreign_real(c, pd_name(c, "lambda threshold"), 20))));
}

static Value *scale(Canon *c) {
    Builder *b = c->b;
    Value *x = pd_x(c), *factor = pd_scalar(c, "1 ScaleTensor scale", x->type.dtype);
    Value *bias = pd_scalar(c, "bias", x->type.dtype);
    if (bias && !foreign_known_real(c, bias, "the bias")) bias = NULL;
    if (is_const(factor) && foreign_known_real(c, factor, "the scale") == 1) factor = NULL;
    const bool adds_last = foreign_int(c, "bias_after_scale", 1);
    if (bias && !adds_last) x = EMIT(b, Add, x, bias);
    if (factor) x = EMIT(b, Mul, x, factor);
    return bias && adds_last ? EMIT(b, Add, x, bias) : x;
}

static Value *increment(Canon *c) {
    return EMIT(c->b, Add, pd_x(c), number(c, pd_x(c), foreign_real(c, pd_name(c, "value step"), 1)));
}

static Value *power(Canon *c) {
    return EMIT(c->b, Pow, pd_x(c), pd_scalar(c, "FactorTensor y factor", pd_x(c)->type.dtype));
}

/* An integer's missing bound is stored as the largest float. */
static Value *clip_bound(Canon *c, const char *spellings, DType dtype) {
    Value *bound = pd_scalar(c, spellings, dtype_is_int(dtype) ? DT_F64 : dtype);
    if (is_const(bound) && dtype_is_int(dtype)) {
        const double limit = foreign_known_real(c, bound, "a bound");
        if (limit <= (double)dtype_int_min(dtype) || limit >= (double)dtype_int_max(dtype)) return NULL;
    }
    return bound ? build_cast(c->b, bound, dtype) : NULL;
}

static Value *clip(Canon *c) {
    Value *x = pd_x(c);
    return EMIT(c->b, Clip, x, clip_bound(c, "1 Min min", x->type.dtype), clip_bound(c, "2 Max max", x->type.dtype));
}

/* A float wins over an integer, and then the wider type, unless only a scalar has it. */
static DType promoted(const Value *x, const Value *y) {
    const DType a = x->type.dtype, b = y->type.dtype;
    if (!a || !b) return a ? a : b;
    if (dtype_is_float(a) != dtype_is_float(b)) return dtype_is_float(a) ? a : b;
    if (!value_rank(x) != !value_rank(y)) return value_rank(x) ? a : b;
    return dtype_size(a) >= dtype_size(b) ? a : b;
}

/* `axis` says where the axes of the operand of lower rank start. */
static void read_pair(Canon *c, Value **x, Value **y) {
    *x = pd_x(c), *y = pd_y(c);
    const DType dtype = promoted(*x, *y);
    *x = build_cast(c->b, *x, dtype), *y = build_cast(c->b, *y, dtype);
    const int64_t axis = foreign_int(c, "axis", -1);
    if (axis == -1) return;
    const bool is_y_lower = foreign_rank(c, *y) <= foreign_rank(c, *x);
    Value **lower = is_y_lower ? y : x, *higher = is_y_lower ? *x : *y;
    if (value_rank(*x) != value_rank(*y))
        *lower = layer_aligned(c, *lower, foreign_axis(c, higher, axis), value_rank(higher));
}

enum { PLAIN, NEGATED, QUOTIENT, REMAINDER };

static Value *binary(Canon *c) {
    Value *x, *y;
    read_pair(c, &x, &y);
    if (c->entry->variant == QUOTIENT) return build_floor_div(c->b, x, y);
    if (c->entry->variant == REMAINDER) return build_floor_mod(c->b, x, y);
    Value *result = build_outputs(c->b, c->entry->op, NO_ATTRS, VALUES(x, y), 1)[0];
    return c->entry->variant == NEGATED ? EMIT(c->b, Not, result) : result;
}

/* Logical operators make truths of numbers; bitwise ones are logical on truths. */
static Value *logic(Canon *c) {
    static const OpDef *const bitwise[] = {NULL, &op_BitwiseAnd, &op_BitwiseOr, &op_BitwiseXor, &op_BitwiseNot};
    Value *x = pd_x(c), *y = c->entry->op == &op_Not ? NULL : pd_y(c);
    const OpDef *op = bitwise[(int)c->entry->variant];
    if (op && x->type.dtype != DT_BOOL) return build_outputs(c->b, op, NO_ATTRS, VALUES(x, y), 1)[0];
    x = build_cast(c->b, x, DT_BOOL);
    return build_outputs(c->b, c->entry->op, NO_ATTRS, VALUES(x, y ? build_cast(c->b, y, DT_BOOL) : NULL), 1)[0];
}

static Value *add_all(Canon *c) {
    const Values terms = pd_inputs(c, "0 X");
    Value *total = terms.count ? terms.items[0] : pd_x(c);
    for (int i = 1; i < terms.count; i++)
        total = EMIT(c->b, Add, total, terms.items[i]);
    return total;
}

static Value *where(Canon *c) {
    return EMIT(c->b, Where, pd_input(c, "0 Condition"), pd_input(c, "1 X"), pd_input(c, "2 Y"));
}

static Value *masked_fill(Canon *c) {
    return EMIT(c->b, Where, pd_y(c), build_cast(c->b, pd_input(c, "2"), pd_x(c)->type.dtype), pd_x(c));
}

#define UNARY(names, Op)                                                                                               \
    { names, unary, NULL, &op_##Op }
#define BINARY(names, Op)                                                                                              \
    { names, binary, NULL, &op_##Op }

const Canonicalizer paddle_math[] = {
    UNARY("abs", Abs),
    UNARY("acos", Acos),
    UNARY("acosh", Acosh),
    UNARY("asin", Asin),
    UNARY("asinh", Asinh),
    UNARY("atan", Atan),
    UNARY("atanh", Atanh),
    UNARY("ceil", Ceil),
    UNARY("cos", Cos),
    UNARY("cosh", Cosh),
    UNARY("erf", Erf),
    UNARY("exp", Exp),
    UNARY("expm1", Expm1),
    UNARY("floor", Floor),
    UNARY("isinf isinf_v2", IsInf),
    UNARY("isnan isnan_v2", IsNaN),
    UNARY("log", Log),
    UNARY("log1p", Log1p),
    UNARY("reciprocal", Reciprocal),
    UNARY("relu", Relu),
    UNARY("sigmoid", Sigmoid),
    UNARY("sign", Sign),
    UNARY("sin", Sin),
    UNARY("sinh", Sinh),
    UNARY("softsign", Softsign),
    UNARY("sqrt", Sqrt),
    UNARY("tan", Tan),
    UNARY("tanh", Tanh),
    {"hardswish hard_swish", unary, "threshold=6 scale=6 offset=3", &op_HardSwish},
    {"round", rounded, "decimals=0"},
    {"rsqrt", rsqrt},
    {"square", square},
    {"log2", log_to_base, .variant = 2},
    {"log10", log_to_base, .variant = 10},
    {"tanh_shrink", tanh_shrink},
    {"logsigmoid", log_sigmoid},
    {"relu6", relu6},
    {"isfinite isfinite_v2", is_finite},
    {"cast", cast, "in_dtype"},
    {"hardtanh brelu", hard_tanh},
    {"leaky_relu", with_alpha, NULL, &op_LeakyRelu, 0.02},
    {"elu", with_alpha, NULL, &op_Elu, 1},
    {"celu", with_alpha, NULL, &op_Celu, 1},
    {"thresholded_relu", with_alpha, "value=0", &op_ThresholdedRelu, 1},
    {"selu", selu},
    {"gelu", gelu},
    {"hardsigmoid hard_sigmoid", hard_sigmoid},
    {"swish silu", swish},
    {"hardshrink hard_shrink", shrink},
    {"softshrink", shrink, .variant = 1},
    {"stanh", scaled_tanh},
    {"softplus", softplus},
    {"mish", mish},
    {"scale", scale},
    {"increment", increment},
    {"pow", power},
    {"clip", clip},
    BINARY("add elementwise_add", Add),
    BINARY("subtract elementwise_sub", Sub),
    BINARY("multiply elementwise_mul", Mul),
    BINARY("divide elementwise_div", Div),
    BINARY("maximum elementwise_max", Max),
    BINARY("minimum elementwise_min", Min),
    BINARY("elementwise_pow", Pow),
    BINARY("equal", Equal),
    BINARY("less_than", Less),
    BINARY("less_equal", LessOrEqual),
    BINARY("greater_than", Greater),
    BINARY("greater_equal", GreaterOrEqual),
    {"not_equal", binary, NULL, &op_Equal, NEGATED},
    {"floor_divide elementwise_floordiv", binary, .variant = QUOTIENT},
    {"remainder elementwise_mod", binary, .variant = REMAINDER},
    {"logical_and", logic, NULL, &op_And},
    {"logical_or", logic, NULL, &op_Or},
    {"logical_xor", logic, NULL, &op_Xor},
    {"logical_not", logic, NULL, &op_Not},
    {"bitwise_and", logic, NULL, &op_And, 1},
    {"bitwise_or", logic, NULL, &op_Or, 2},
    {"bitwise_xor", logic, NULL, &op_Xor, 3},
    {"bitwise_not", logic, NULL, &op_Not, 4},
    {"add_n", add_all},
    {"where", where},
    {"masked_fill", masked_fill},
    {0},
};
