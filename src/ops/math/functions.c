/* The functions of one real argument that a C library has. */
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
FUNCTION(Expm1, expm1(x));
FUNCTION(Log, log(x));
FUNCTION(Log1p, log1p(x));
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
