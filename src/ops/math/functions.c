/* The functions of one real argument that a C library has. */
#include "ops/math/build.h"
#include "ops/math/elementwise.h"

#define FUNCTION_OF(types, Name, formula)                                                                              \
    REAL_LOOP(Name, formula)                                                                                           \
    ELEMENTWISE_OP(Name, "T -> T", types, 0, COMPUTES(.finish = {{Name##_reals}}))
#define FUNCTION(Name, formula) FUNCTION_OF(FLOAT_TYPES, Name, formula)

FUNCTION(Ceil, ceil(x));
FUNCTION(Floor, floor(x));
FUNCTION(Round, nearbyint(x));
FUNCTION(Reciprocal, 1 / x);
FUNCTION(Sqrt, sqrt(x));
FUNCTION(Exp, exp(x));
FUNCTION(Log, log(x));
FUNCTION_OF(NUMBER_TYPES, Erf, erf(x)); /* older opsets allow integers */

FUNCTION(Sin, sin(x));
FUNCTION(Cos, cos(x));
FUNCTION(Tan, tan(x));
FUNCTION(Asin, asin(x));
FUNCTION(Acos, acos(x));
FUNCTION(Atan, atan(x));

FUNCTION(Sinh, sinh(x));
FUNCTION(Cosh, cosh(x));
FUNCTION(Tanh, tanh(x));
FUNCTION(Asinh, asinh(x));
FUNCTION(Acosh, acosh(x));
FUNCTION(Atanh, atanh(x));

/* These two decompose without losing their point, which is precision near 0. */
static Status expm1_decompose(Builder *b, const Node *node, Value **out) {
    Value *x = build_widened(b, node->in[0]);
    Value *sum = EMIT(b, Add, EMIT(b, Exp, x), build_scalar(b, x->type.dtype, 1));
    out[0] = build_cast(b, EMIT(b, Mul, EMIT(b, Tanh, build_scaled(b, x, 0.5)), sum), node->in[0]->type.dtype);
    return OK;
}

/* The ratio of x to what is left of it in the sum makes up for that rounding. */
static Status log1p_decompose(Builder *b, const Node *node, Value **out) {
    Value *x = build_widened(b, node->in[0]), *one = build_scalar(b, x->type.dtype, 1);
    Value *sum = EMIT(b, Add, x, one), *left = EMIT(b, Sub, sum, one);
    Value *ratio = EMIT(b, Where, EMIT(b, Equal, left, x), one, EMIT(b, Div, x, left));
    Value *y = EMIT(b, Where, EMIT(b, Equal, sum, one), x, EMIT(b, Mul, EMIT(b, Log, sum), ratio));
    out[0] = build_cast(b, y, node->in[0]->type.dtype);
    return OK;
}

REAL_LOOP(Expm1, expm1(x))
ELEMENTWISE_OP(Expm1, "T -> T", FLOAT_TYPES, 0, .decompose = expm1_decompose, COMPUTES(.finish = {{Expm1_reals}}));
REAL_LOOP(Log1p, log1p(x))
ELEMENTWISE_OP(Log1p, "T -> T", FLOAT_TYPES, 0, .decompose = log1p_decompose, COMPUTES(.finish = {{Log1p_reals}}));
