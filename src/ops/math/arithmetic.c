/* Arithmetic on floats and integers. Integers wrap, which unsigned arithmetic does for both signs. */
#include "ops/math/elementwise.h"
#include "ops/shape/operands.h"

static Dim negated(DimPool *pool, Dim x) { return dim_mul(pool, x, -1); }

REAL_LOOP(add, x + y)
BITS_LOOP(add, x + y)
DIM_LOOP(add, dim_add(k->dims, x, y))
ELEMENTWISE_OP(Add, "T T -> T", NUMBER_TYPES, OP_COMMUTATIVE, TRACKS_DIMS,
               COMPUTES(.combine = {{add_reals, add_bits}, add_dims}));
ELEMENTWISE_OP(Sum, "T* -> T", FLOAT_TYPES, OP_COMMUTATIVE, COMPUTES(.combine = {{add_reals}}));

REAL_LOOP(average, x / k->operands)
ELEMENTWISE_OP(Mean, "T* -> T", FLOAT_TYPES, OP_COMMUTATIVE,
               COMPUTES(.combine = {{add_reals}}, .finish = {{average_reals}}));

REAL_LOOP(sub, x - y)
BITS_LOOP(sub, x - y)
DIM_LOOP(sub, dim_sub(k->dims, x, y))
ELEMENTWISE_OP(Sub, "T T -> T", NUMBER_TYPES, 0, TRACKS_DIMS, COMPUTES(.combine = {{sub_reals, sub_bits}, sub_dims}));

REAL_LOOP(mul, (x * y))
BITS_LOOP(mul, (x * y))
DIM_LOOP(mul, dim_mul(k->dims, x, y))
ELEMENTWISE_OP(Mul, "T T -> T", NUMBER_TYPES, OP_COMMUTATIVE, TRACKS_DIMS,
               COMPUTES(.combine = {{mul_reals, mul_bits}, mul_dims}));

static int64_t wrapping_negate(int64_t x) { return (int64_t)(0 - (uint64_t)x); }

static Dim floored_quotient(DimPool *pool, Dim x, Dim y) {
    return dim_is_const(y) && y < 0 ? dim_div(pool, negated(pool, x), negated(pool, y)) : dim_div(pool, x, y);
}

/* The positive and negative parts of x are rounded down separately. Where its sign is known, one of them vanishes. */
static Dim truncated_quotient(DimPool *pool, Dim x, Dim y) {
    const Dim floored = floored_quotient(pool, x, y);
    if (dim_equal(dim_mul(pool, floored, y), x)) return floored;
    if (!dim_is_const(y)) return DIM_UNKNOWN;
    const Dim size = y < 0 ? negated(pool, y) : y;
    const Dim above = dim_div(pool, dim_max(pool, x, 0), size);
    const Dim below = dim_div(pool, dim_max(pool, negated(pool, x), 0), size);
    return y < 0 ? dim_sub(pool, below, above) : dim_sub(pool, above, below);
}

static Status check_division(const EvalCtx *c, int64_t count, const Number *xs, const Number *ys) {
    const DType dtype = c->out[0].dtype;
    const bool may_overflow = c->op == &op_Div && dtype_is_signed(dtype);
    for (int64_t i = 0; i < count; i++) {
        if (!ys[i].integer) return fail(c->diag, "integer division by zero");
        if (may_overflow && ys[i].integer == -1 && xs[i].integer == dtype_int_min(dtype))
            return fail(c->diag, "%" PRId64 " divided by -1 overflows %s", xs[i].integer, dtype_name(dtype));
    }
    return OK;
}

REAL_LOOP(div, x / y)
INTEGER_LOOP(div, x / y)
BITS_LOOP(div, x / y)
DIM_LOOP(div, truncated_quotient(k->dims, x, y))
ELEMENTWISE_OP(Div, "T T -> T", NUMBER_TYPES, 0, TRACKS_DIMS,
               COMPUTES(.combine = {{div_reals, div_integers, div_bits}, div_dims}, .check_integers = check_division));

static Status read_fmod(Diag *diag, Attrs attrs, int *truncates) {
    const int64_t given = attr_int(attrs, "fmod", 0);
    *truncates = given == 1;
    return given == 0 || given == 1 ? OK : fail(diag, "attribute fmod is %" PRId64 ", but must be 0 or 1", given);
}

static double real_remainder(double x, double y, bool truncates) {
    const double rest = fmod(x, y);
    if (truncates) return rest;
    return rest == 0 ? copysign(0, y) : (rest < 0) != (y < 0) ? rest + y : rest;
}

static int64_t integer_remainder(int64_t x, int64_t y, bool truncates) {
    const int64_t rest = y == -1 ? 0 : x % y;
    return !truncates && rest && (rest < 0) != (y < 0) ? rest + y : rest;
}

static Dim dim_remainder(DimPool *pool, Dim x, Dim y, bool truncates) {
    if (y == 0) return DIM_UNKNOWN;
    const Dim quotient = truncates ? truncated_quotient(pool, x, y) : floored_quotient(pool, x, y);
    return dim_sub(pool, x, dim_mul(pool, quotient, y));
}

REAL_LOOP(mod, real_remainder(x, y, k->mode))
INTEGER_LOOP(mod, integer_remainder(x, y, k->mode))
BITS_LOOP(mod, x % y)
DIM_LOOP(mod, dim_remainder(k->dims, x, y, k->mode))
ELEMENTWISE_OP(Mod, "T T -> T", NUMBER_TYPES, 0, .attrs = "fmod:i", TRACKS_DIMS,
               COMPUTES(.combine = {{mod_reals, mod_integers, mod_bits}, mod_dims}, .check_integers = check_division,
                        .read_mode = read_fmod));

static uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) power *= base;
    return power;
}

REAL_LOOP(pow, y == 2 ? x * x : pow(x, y))
/* A negative power is a fraction, which truncates to zero, unless the base is 1 or -1. */
INTEGER_LOOP(pow, y < 0 && x != 1 && x != -1 ? 0 : (int64_t)wrapping_power((uint64_t)x, (uint64_t)y))
BITS_LOOP(pow, wrapping_power(x, y))
const OpDef op_Pow = {.name = "Pow",
                      .signature = "T U -> T",
                      .types = {FLOAT_TYPES | INDEX_TYPES, NUMBER_TYPES},
                      .flags = OP_ELEMENTWISE,
                      .infer = elementwise_infer,
                      .eval = elementwise_eval,
                      COMPUTES(.combine = {{pow_reals, pow_integers, pow_bits}})};

REAL_LOOP(neg, -x)
BITS_LOOP(neg, 0 - x)
DIM_LOOP(neg, negated(k->dims, x))
ELEMENTWISE_OP(Neg, "T -> T", FLOAT_TYPES | SIGNED_TYPES, 0, TRACKS_DIMS,
               COMPUTES(.finish = {{neg_reals, neg_bits}, neg_dims}));

REAL_LOOP(abs, fabs(x))
INTEGER_LOOP(abs, x < 0 ? wrapping_negate(x) : x)
BITS_LOOP(abs, x)
DIM_LOOP(abs, dim_max(k->dims, x, negated(k->dims, x)))
ELEMENTWISE_OP(Abs, "T -> T", NUMBER_TYPES, 0, TRACKS_DIMS,
               COMPUTES(.finish = {{abs_reals, abs_integers, abs_bits}, abs_dims}));

REAL_LOOP(sign, isnan(x) ? x : (x > 0) - (x < 0))
ELEMENTWISE_OP(Sign, "T -> T", NUMBER_TYPES, 0, COMPUTES(.finish = {{sign_reals}}));

REAL_LOOP(max, max_real(x, y))
INTEGER_LOOP(max, max_i64(x, y))
BITS_LOOP(max, x > y ? x : y)
DIM_LOOP(max, dim_max(k->dims, x, y))
ELEMENTWISE_OP(Max, "T* -> T", NUMBER_TYPES, OP_COMMUTATIVE, TRACKS_DIMS,
               COMPUTES(.combine = {{max_reals, max_integers, max_bits}, max_dims}));

REAL_LOOP(min, min_real(x, y))
INTEGER_LOOP(min, min_i64(x, y))
BITS_LOOP(min, x < y ? x : y)
DIM_LOOP(min, dim_min(k->dims, x, y))
static const Elementwise minimum = {.combine = {{min_reals, min_integers, min_bits}, min_dims}};
ELEMENTWISE_OP(Min, "T* -> T", NUMBER_TYPES, OP_COMMUTATIVE, TRACKS_DIMS, .params = &minimum);

static Status clip_infer(InferCtx *c) {
    TRY(check_single(c, 1, "min"));
    TRY(check_single(c, 2, "max"));
    return infer_same_shape(c);
}

const OpDef op_Clip = {.name = "Clip",
                       .signature = "T T? T? -> T",
                       .types = {NUMBER_TYPES},
                       .flags = OP_ELEMENTWISE | OP_ANY_RANK,
                       .infer = clip_infer,
                       .eval = elementwise_eval,
                       COMPUTES(.combine = {{max_reals, max_integers, max_bits}}, .combine_third = &minimum.combine)};
