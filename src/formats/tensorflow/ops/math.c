/* Operators that work on each element, and matrix products. */
#include "formats/tensorflow/ops/ops.h"

#include <math.h>

static Value *number(Canon *c, double x) { return build_scalar_like(c->b, IN(0), x); }

static Value *negated(Canon *c) { return EMIT(c->b, Not, foreign_direct(c)); }
static Value *square(Canon *c) { return EMIT(c->b, Mul, IN(0), IN(0)); }
static Value *rsqrt(Canon *c) { return EMIT(c->b, Reciprocal, EMIT(c->b, Sqrt, IN(0))); }
static Value *erfc_op(Canon *c) { return EMIT(c->b, Sub, number(c, 1), EMIT(c->b, Erf, IN(0))); }
static Value *relu6(Canon *c) { return build_clip(c->b, IN(0), 0, 6); }
static Value *clip(Canon *c) { return EMIT(c->b, Max, EMIT(c->b, Min, IN(0), IN(2)), IN(1)); }
static Value *floor_division(Canon *c) { return build_floor_div(c->b, IN(0), IN(1)); }
static Value *floor_mod(Canon *c) { return build_floor_mod(c->b, IN(0), IN(1)); }
static Value *truncate_mod(Canon *c) { return EMIT_WITH(c->b, Mod, ATTRS(int_attr("fmod", 1)), IN(0), IN(1)); }
static Value *rounding(Canon *c) { return dtype_is_int(IN(0)->type.dtype) ? IN(0) : foreign_direct(c); }
static Value *is_finite(Canon *c) { return layer_is_finite(c, IN(0)); }

static Value *truncate_division(Canon *c) {
    Value *quotient = EMIT(c->b, Div, IN(0), IN(1));
    if (dtype_is_int(quotient->type.dtype)) return quotient;
    return EMIT(c->b, Mul, EMIT(c->b, Sign, quotient), EMIT(c->b, Floor, EMIT(c->b, Abs, quotient)));
}

static Value *leaky_relu(Canon *c) {
    return EMIT_WITH(c->b, LeakyRelu, ATTRS(float_attr("alpha", foreign_real(c, "alpha", 0.2))), IN(0));
}

static Value *squared_difference(Canon *c) {
    Value *difference = EMIT(c->b, Sub, IN(0), IN(1));
    return EMIT(c->b, Mul, difference, difference);
}

static Value *add_all(Canon *c) {
    Value *sum = IN(0);
    for (int i = 1; i < c->node->inputs.count; i++)
        sum = EMIT(c->b, Add, sum, IN(i));
    return sum;
}

static Value *zero_where_zero(Canon *c, Value *tested, Value *result) {
    return EMIT(c->b, Where, build_cast(c->b, tested, DT_BOOL), result, number(c, 0));
}

/* The variant is the input whose zeros give zeros. */
static Value *guarded(Canon *c) { return zero_where_zero(c, IN((int)c->entry->variant), foreign_direct(c)); }

static Value *times_logarithm(Canon *c) {
    Value *logarithm = build_outputs(c->b, c->entry->op, NO_ATTRS, VALUES(IN(1)), 1)[0];
    return zero_where_zero(c, IN(0), EMIT(c->b, Mul, IN(0), logarithm));
}

static Value *arc_tangent(Canon *c) { return build_atan2(c->b, IN(0), IN(1)); }

static Value *shift(Canon *c) {
    return EMIT_WITH(c->b, BitShift, ATTRS(string_attr("direction", c->entry->variant ? "LEFT" : "RIGHT")), IN(0),
                     IN(1));
}

static Value *cast(Canon *c) {
    if (foreign_int(c, "Truncate", 0)) return foreign_refuse(c, "a Cast that truncates mantissas is not supported");
    return build_cast(c->b, IN(0), tf_type_attr(c, "DstT", DT_UNKNOWN));
}

/* The first Select takes a vector as a condition for each row. */
static Value *select_rows(Canon *c) {
    Value *condition = IN(0);
    if (value_rank(condition) == 1) condition = layer_aligned(c, condition, 0, foreign_rank(c, IN(1)));
    return EMIT(c->b, Where, condition, IN(1), IN(2));
}

static Value *factor(Canon *c, int input, bool is_batched, const char *flag) {
    Value *x = is_batched ? IN(input) : foreign_with_rank(c, IN(input), 2);
    if (!foreign_int(c, flag, 0)) return x;
    return is_batched ? layer_swap_axes(c, x, -1, -2) : build_transpose(c->b, x, INTS(1, 0));
}

static Value *matmul(Canon *c) {
    const bool is_batched = c->entry->variant;
    Value *left = factor(c, 0, is_batched, is_batched ? "adj_x" : "transpose_a"),
          *right = factor(c, 1, is_batched, is_batched ? "adj_y" : "transpose_b");
    const DType result = tf_type_attr(c, "Tout", left->type.dtype);
    return EMIT(c->b, MatMul, build_cast(c->b, left, result), build_cast(c->b, right, result));
}

static Value *einsum(Canon *c) {
    const Attr equation = string_attr("equation", foreign_text(c, "equation", ""));
    return build_outputs(c->b, &op_Einsum, ATTRS(equation), foreign_inputs(c, 0, c->node->inputs.count), 1)[0];
}

/* Rounds to the levels of a range, which is first moved so that zero is one of them. */
static Value *quantize_between(Canon *c, Value *low, Value *high) {
    Builder *b = c->b;
    const double first = (double)foreign_int(c, "narrow_range", 0),
                 last = exp2((double)foreign_int(c, "num_bits", 8)) - 1;
    Value *half = number(c, 0.5), *range = EMIT(b, Sub, high, low);
    Value *step = EMIT(b, Div, range, number(c, last - first));
    /* An empty range gives zeros. */
    Value *divisor = EMIT(b, Where, build_cast(b, range, DT_BOOL), step, number(c, 1));
    Value *zero = EMIT(b, Sub, number(c, first), EMIT(b, Div, low, divisor));
    zero = EMIT(b, Floor, EMIT(b, Add, build_clip(b, zero, first, last), half));
    Value *lowest = EMIT(b, Sub, number(c, first), zero), *highest = EMIT(b, Sub, number(c, last), zero);
    Value *level = EMIT(b, Floor, EMIT(b, Add, EMIT(b, Div, IN(0), divisor), half));
    return EMIT(b, Mul, EMIT(b, Max, EMIT(b, Min, level, highest), lowest), step);
}

static Value *fake_quantize(Canon *c) {
    if (c->entry->variant) return quantize_between(c, IN(1), IN(2));
    Value *low = number(c, foreign_real(c, "min", -6));
    return quantize_between(c, low, number(c, foreign_real(c, "max", 6)));
}

#define SAME(Name)                                                                                                     \
    { #Name, foreign_direct, .op = &op_##Name }
#define AS(names, Name)                                                                                                \
    { names, foreign_direct, .op = &op_##Name }

const Canonicalizer tf_math[] = {
    SAME(Abs),
    SAME(Acos),
    SAME(Acosh),
    SAME(Asin),
    SAME(Asinh),
    SAME(Atan),
    SAME(Atanh),
    SAME(BitwiseAnd),
    SAME(BitwiseOr),
    SAME(BitwiseXor),
    SAME(Ceil),
    SAME(Cos),
    SAME(Cosh),
    SAME(Elu),
    SAME(Erf),
    SAME(Exp),
    SAME(Expm1),
    SAME(Floor),
    SAME(Greater),
    SAME(IsInf),
    SAME(Less),
    SAME(Log),
    SAME(Log1p),
    SAME(LogSoftmax),
    SAME(Mul),
    SAME(Neg),
    SAME(Pow),
    SAME(Relu),
    SAME(Selu),
    SAME(Sigmoid),
    SAME(Sign),
    SAME(Sin),
    SAME(Sinh),
    SAME(Softmax),
    SAME(Softplus),
    SAME(Softsign),
    SAME(Sqrt),
    SAME(Sub),
    SAME(Tan),
    SAME(Tanh),
    AS("Add AddV2", Add),
    AS("Div RealDiv", Div),
    AS("GreaterEqual", GreaterOrEqual),
    AS("Invert", BitwiseNot),
    AS("IsNan", IsNaN),
    AS("LessEqual", LessOrEqual),
    AS("LogicalAnd", And),
    AS("LogicalNot", Not),
    AS("LogicalOr", Or),
    AS("MatrixDeterminant", Det),
    AS("Maximum", Max),
    AS("Minimum", Min),
    AS("Inv Reciprocal", Reciprocal),
    AS("SelectV2", Where),
    {"AddN", add_all},
    {"Atan2", arc_tangent},
    {"BatchMatMul BatchMatMulV2 BatchMatMulV3", matmul, "grad_*", .variant = true},
    {"Cast", cast, "SrcT"},
    {"ClipByValue", clip},
    {"DivNoNan", guarded, .op = &op_Div, .variant = 1},
    {"Einsum", einsum},
    {"Equal", foreign_direct, "incompatible_shape_error", &op_Equal},
    {"Erfc", erfc_op},
    {"FakeQuantWithMinMaxArgs", fake_quantize},
    {"FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", fake_quantize, .variant = true},
    {"FloorDiv", floor_division},
    {"FloorMod", floor_mod},
    {"IsFinite", is_finite},
    {"LeakyRelu", leaky_relu},
    {"LeftShift", shift, .variant = true},
    {"MatMul", matmul, "grad_*"},
    {"Mod TruncateMod", truncate_mod},
    {"MulNoNan", guarded, .op = &op_Mul, .variant = 1},
    {"NotEqual", negated, "incompatible_shape_error", &op_Equal},
    {"Relu6", relu6},
    {"RightShift", shift},
    {"Rint Round", rounding, .op = &op_Round},
    {"Rsqrt", rsqrt},
    {"Select", select_rows},
    {"Square", square},
    {"SquaredDifference", squared_difference},
    {"TruncateDiv", truncate_division},
    {"Xdivy", guarded, .op = &op_Div},
    {"Xlog1py", times_logarithm, .op = &op_Log1p},
    {"Xlogy", times_logarithm, .op = &op_Log},
    {0},
};
