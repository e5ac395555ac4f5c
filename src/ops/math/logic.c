/* Comparisons, and the logical and bitwise operators. As a Dim, a truth value is 0, 1 or DIM_UNKNOWN. */
#include "ops/math/elementwise.h"

static Dim dim_not(Dim truth) { return dim_is_const(truth) ? !truth : DIM_UNKNOWN; }
static Dim dim_and(Dim x, Dim y) { return !x || !y ? 0 : dim_is_const(x) && dim_is_const(y) ? 1 : DIM_UNKNOWN; }

static Dim dim_is_less(DimPool *pool, Dim x, Dim y) {
    if (dim_at_least(pool, x, y)) return 0;
    return dim_at_least(pool, y, dim_add(pool, x, 1)) ? 1 : DIM_UNKNOWN;
}

static Dim dim_is_at_most(DimPool *pool, Dim x, Dim y) { return dim_not(dim_is_less(pool, y, x)); }

#define COMPARISON_LOOPS(name, formula, dim_formula)                                                                   \
    REAL_LOOP(name, formula)                                                                                           \
    INTEGER_LOOP(name, formula)                                                                                        \
    BITS_LOOP(name, formula)                                                                                           \
    DIM_LOOP(name, dim_formula)                                                                                        \
    static const Elementwise name##_loops = {.combine = {{name##_reals, name##_integers, name##_bits}, name##_dims}}

/* Not the negation of the opposite, which would be true of NaN. */
static Status or_equal_decompose(Builder *b, const Node *node, Value **out) {
    const OpDef *strict = node->op == &op_LessOrEqual ? &op_Less : &op_Greater;
    Value *x = node->in[0], *y = node->in[1];
    if (dtype_is_int(x->type.dtype))
        out[0] = EMIT(b, Not, build_outputs(b, strict, NO_ATTRS, VALUES(y, x), 1)[0]);
    else
        out[0] = EMIT(b, Or, build_outputs(b, strict, NO_ATTRS, VALUES(x, y), 1)[0], EMIT(b, Equal, x, y));
    return OK;
}

#define ORDERING(Name, formula, dim_formula, decomposition)                                                            \
    COMPARISON_LOOPS(Name, formula, dim_formula);                                                                      \
    ELEMENTWISE_OP(Name, "T T -> bool", NUMBER_TYPES, 0, TRACKS_DIMS, .decompose = (decomposition),                    \
                   .params = &Name##_loops)

ORDERING(Less, x < y, dim_is_less(k->dims, x, y), NULL);
ORDERING(Greater, x > y, dim_is_less(k->dims, y, x), NULL);
ORDERING(LessOrEqual, x <= y, dim_is_at_most(k->dims, x, y), or_equal_decompose);
ORDERING(GreaterOrEqual, x >= y, dim_is_at_most(k->dims, y, x), or_equal_decompose);

static Status equal_eval(EvalCtx *c) {
    if (c->in[0]->dtype != DT_STRING) return elementwise_eval(c);
    const String *left = c->in[0]->data, *right = c->in[1]->data;
    uint8_t *equal = c->out[0].data;
    Walk walk;
    Cursor at = {0};
    walk_inputs(c, &walk);
    for (int64_t row = 0; row < walk.rows; row++, walk_next(&walk, &at))
        for (int64_t i = 0; i < walk.length; i++) {
            const String x = left[at.offset[0] + i * walk.step[0]], y = right[at.offset[1] + i * walk.step[1]];
            *equal++ = x.length == y.length && (!x.length || !memcmp(x.data, y.data, x.length));
        }
    return OK;
}

COMPARISON_LOOPS(equal, x == y, dim_and(dim_is_at_most(k->dims, x, y), dim_is_at_most(k->dims, y, x)));
const OpDef op_Equal = {.name = "Equal",
                        .signature = "T T -> bool",
                        .types = {NUMBER_TYPES | BIT(DT_BOOL) | BIT(DT_STRING)},
                        .flags = OP_ELEMENTWISE | OP_COMMUTATIVE,
                        .infer = elementwise_infer,
                        .eval = equal_eval,
                        .params = &equal_loops,
                        TRACKS_DIMS};

REAL_LOOP(is_nan, isnan(x) != 0)
ELEMENTWISE_OP(IsNaN, "T -> bool", FLOAT_TYPES | NARROW_FLOAT_TYPES, 0, COMPUTES(.finish = {{is_nan_reals}}));

enum { DETECTS_NEGATIVE = 1, DETECTS_POSITIVE = 2 };

static Status read_detected(Diag *diag, Attrs attrs, int *signs) {
    (void)diag;
    *signs = (attr_int(attrs, "detect_negative", 1) ? DETECTS_NEGATIVE : 0) |
             (attr_int(attrs, "detect_positive", 1) ? DETECTS_POSITIVE : 0);
    return OK;
}

REAL_LOOP(is_inf, isinf(x) && (k->mode & (x < 0 ? DETECTS_NEGATIVE : DETECTS_POSITIVE)))
ELEMENTWISE_OP(IsInf, "T -> bool", FLOAT_TYPES | NARROW_FLOAT_TYPES, 0, .attrs = "detect_negative:i detect_positive:i",
               COMPUTES(.finish = {{is_inf_reals}}, .read_mode = read_detected));

BITS_LOOP(conjoin, (x & y))
DIM_LOOP(conjoin, dim_and(x, y))
ELEMENTWISE_OP(And, "T T -> T", BIT(DT_BOOL), OP_COMMUTATIVE, TRACKS_DIMS,
               COMPUTES(.combine = {{[AS_INTEGER] = conjoin_bits}, conjoin_dims}));
ELEMENTWISE_OP(BitwiseAnd, "T T -> T", INT_TYPES, OP_COMMUTATIVE, COMPUTES(.combine.in[AS_INTEGER] = conjoin_bits));

BITS_LOOP(disjoin, x | y)
DIM_LOOP(disjoin, dim_not(dim_and(dim_not(x), dim_not(y))))
ELEMENTWISE_OP(Or, "T T -> T", BIT(DT_BOOL), OP_COMMUTATIVE, TRACKS_DIMS,
               COMPUTES(.combine = {{[AS_INTEGER] = disjoin_bits}, disjoin_dims}));
ELEMENTWISE_OP(BitwiseOr, "T T -> T", INT_TYPES, OP_COMMUTATIVE, COMPUTES(.combine.in[AS_INTEGER] = disjoin_bits));

BITS_LOOP(differ, x ^ y)
ELEMENTWISE_OP(Xor, "T T -> T", BIT(DT_BOOL), OP_COMMUTATIVE, COMPUTES(.combine.in[AS_INTEGER] = differ_bits));
ELEMENTWISE_OP(BitwiseXor, "T T -> T", INT_TYPES, OP_COMMUTATIVE, COMPUTES(.combine.in[AS_INTEGER] = differ_bits));

BITS_LOOP(deny, !x)
DIM_LOOP(deny, dim_not(x))
ELEMENTWISE_OP(Not, "T -> T", BIT(DT_BOOL), 0, TRACKS_DIMS,
               COMPUTES(.finish = {{[AS_INTEGER] = deny_bits}, deny_dims}));

BITS_LOOP(invert, ~x)
ELEMENTWISE_OP(BitwiseNot, "T -> T", INT_TYPES, 0, COMPUTES(.finish.in[AS_INTEGER] = invert_bits));

static Status read_direction(Diag *diag, Attrs attrs, int *to_right) {
    return attr_choice(diag, attrs, "direction", "LEFT RIGHT", to_right);
}

/* A count that is negative or too large shifts everything out. Widening has already extended the sign. */
static uint64_t shift(uint64_t x, uint64_t count, bool to_right) {
    return count > 63 ? 0 : to_right ? x >> count : x << count;
}

INTEGER_LOOP(shift, (int64_t)(x < 0 && k->mode ? ~shift(~(uint64_t)x, (uint64_t)y, true)
                                               : shift((uint64_t)x, (uint64_t)y, k->mode)))
BITS_LOOP(shift, shift(x, y, k->mode))
ELEMENTWISE_OP(BitShift, "T T -> T", INT_TYPES, 0, .attrs = "direction:s!",
               COMPUTES(.combine = {{NULL, shift_integers, shift_bits}}, .read_mode = read_direction));
