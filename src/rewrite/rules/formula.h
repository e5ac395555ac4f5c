/* Reads a few arithmetic nodes as a formula, so that a pattern is found however its terms are ordered and grouped.
 * A formula spans only values that have one reader; `value` itself may have more. */
#pragma once

#include "rewrite/rules/match.h"

/* slope * x + offset */
typedef struct {
    Value *x;
    double slope, offset;
} Line;

/* Looks through Add, Sub, Mul and Div by scalar constants, and Neg. With none of them, x is the value itself. */
Line line_of(Value *value);

enum { MAX_FACTORS = 4 };

/* coefficient * factors / divisors */
typedef struct {
    double coefficient;
    int factor_count, divisor_count;
    Value *factors[MAX_FACTORS], *divisors[MAX_FACTORS];
} Product;

/* Looks through Mul, Div, Reciprocal and Neg. False if the product is too long. */
bool product_of(Value *value, Product *product);

enum { MAX_DEGREE = 3 };

typedef struct {
    double of[MAX_DEGREE + 1]; /* the coefficient of each power */
} Polynomial;

/* False unless the value is a polynomial in x alone. No terms may have to be merged, since they might cancel. */
bool polynomial_of(const Value *value, const Value *x, Polynomial *polynomial);

/* What the value is the square of, or NULL. */
Value *square_base(const Value *value);
/* Whether a coefficient is `expected`, as nearly as a few constants of that type with five printed digits allow. */
bool is_near(double found, double expected, DType dtype);
/* Whether the target takes the operator on this type. Never in double, which float attributes would round and for
 * which other runtimes lack kernels, as they do for bfloat16. */
bool can_raise(const Rewriter *rw, const OpDef *op, DType dtype);
