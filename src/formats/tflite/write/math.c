/* Elementwise operators that TFLite has, or nearly has. */
#include "formats/tflite/write/select.h"
#include "ops/shape/narrow_sizes.h"
#include "rewrite/rules/match.h"

#include <math.h>

/* The kernels broadcast up to a rank that depends on the operator. */
static Status limit_broadcast(Choice *c, int most) {
    for (int i = 1; i < c->node->in_count; i++)
        if (!shape_equal(shape_of(c->in[0]), shape_of(c->in[i]))) return limit_rank(c, c->node->out[0], most);
    return OK;
}

static Status select_arithmetic(Choice *c) {
    TRY(limit_broadcast(c, 6));
    return select_directly(c);
}

static Status select_broadcast(Choice *c) {
    const Builtin code = c->row->code;
    TRY(limit_broadcast(
        c, code == BUILTIN_SELECT_V2 || code == BUILTIN_DIV || code == BUILTIN_MAXIMUM || code == BUILTIN_MINIMUM ? 5
                                                                                                                  : 4));
    return select_directly(c);
}

/* Sizes do, as every size in TFLite. */
static bool fits_32_bits(const Choice *c, const Value *value) {
    const Node *cast = made_by(value, BUILTIN_CAST);
    if (cast) return dtype_in(cast->in[0]->type.dtype, BIT(DT_I32) | BIT(DT_I16) | BYTE_TYPES | BIT(DT_BOOL));
    const Tensor *known = value->type.constant ? value->type.constant : value->type.contents;
    for (int64_t i = 0; known && i < known->count; i++) {
        const int64_t element = tensor_int(known, i);
        if (!size_fits_32_bits(is_const(value) ? NULL : c->node->graph->module->dims, element)) return false;
    }
    return known;
}

/* For an operator that stops at int32. */
static Status select_narrowly(Choice *c) {
    if (c->in[0]->type.dtype != DT_I64) return select_broadcast(c);
    if (!fits_32_bits(c, c->in[0]) || !fits_32_bits(c, c->in[1])) return refuse(c, "it cannot compute in int64");
    Builder *b = c->b;
    return give(c,
                build_cast(b, EMIT(b, Div, build_cast(b, c->in[0], DT_I32), build_cast(b, c->in[1], DT_I32)), DT_I64));
}

static Status select_abs(Choice *c) {
    if (c->in[0]->type.dtype == DT_F32) return select_directly(c);
    return give(c, EMIT(c->b, Max, c->in[0], EMIT(c->b, Neg, c->in[0])));
}

static Status select_sign(Choice *c) {
    if (c->in[0]->type.dtype == DT_F32) return select_directly(c);
    return give(c, EMIT(c->b, Clip, c->in[0], number(c->b, c->in[0], -1), number(c->b, c->in[0], 1)));
}

static Status select_variadic(Choice *c) {
    const OpDef *op = c->node->op, *pair = op == &op_Max || op == &op_Min ? op : &op_Add;
    const int count = c->node->in_count;
    if (pair == op && count == 2) return select_broadcast(c);
    Value *y = c->in[0];
    for (int i = 1; i < count; i++)
        y = build_outputs(c->b, pair, NO_ATTRS, VALUES(y, c->in[i]), 1)[0];
    return give(c, op == &op_Mean ? EMIT(c->b, Div, y, number(c->b, y, count)) : y);
}

static Status select_pow(Choice *c) {
    Builder *b = c->b;
    Value *x = c->in[0];
    double power;
    if (scalar_value(c->in[1], &power) && value_rank(c->in[1]) <= value_rank(x)) {
        if (power == 2 || power == 3) return give(c, EMIT(b, Mul, power == 2 ? x : EMIT(b, Mul, x, x), x));
        if (power == 0.5 && x->type.dtype == DT_F32) return give(c, EMIT(b, Sqrt, x));
    }
    if (x->type.dtype != DT_F32) return refuse(c, "it cannot compute in %s", dtype_name(x->type.dtype));
    TRY(limit_broadcast(c, 4));
    return give_builtin(c, BUILTIN_POW, NO_OPTIONS, VALUES(x, build_cast(b, c->in[1], DT_F32)));
}

static Status select_mod(Choice *c) {
    if (!attr_int(c->node->attrs, "fmod", 0)) return select_broadcast(c);
    TRY(limit_broadcast(c, 4));
    Builder *b = c->b;
    Value *x = c->in[0];
    Value *rest = emit(b, BUILTIN_FLOOR_MOD, NO_OPTIONS, VALUES(EMIT(b, Abs, x), EMIT(b, Abs, c->in[1])), x->type.dtype,
                       shape_of(c->node->out[0]));
    return give(c, EMIT(b, Mul, rest, EMIT(b, Sign, x)));
}

static Status select_relu(Choice *c) {
    if (c->in[0]->type.dtype == DT_F32) return select_directly(c);
    return give(c, EMIT(c->b, Max, c->in[0], number(c->b, c->in[0], 0)));
}

static Status select_clip(Choice *c) {
    Value *y = c->in[0];
    double low = -INFINITY, high = INFINITY;
    const bool has_low = scalar_value(c->in[1], &low), has_high = !c->in[2] || scalar_value(c->in[2], &high);
    if (y->type.dtype == DT_F32 && has_low && has_high) {
        if (low == 0 && high == 6) return give_builtin(c, BUILTIN_RELU6, NO_OPTIONS, VALUES(y));
        if (low == -1 && high == 1) return give_builtin(c, BUILTIN_RELU_N1_TO_1, NO_OPTIONS, VALUES(y));
    }
    if (c->in[1]) y = has_low && low == 0 ? EMIT(c->b, Relu, y) : EMIT(c->b, Max, y, EMIT(c->b, Squeeze, c->in[1]));
    return give(c, c->in[2] ? EMIT(c->b, Min, y, EMIT(c->b, Squeeze, c->in[2])) : y);
}

static Status select_leaky_relu(Choice *c) {
    const int64_t alpha = flat_float_bits(attr_float(c->node->attrs, "alpha", 0.01f));
    return give_builtin(c, BUILTIN_LEAKY_RELU, OPTIONS(LeakyRelu_alpha, alpha), VALUES(c->in[0]));
}

/* XNNPACK takes the slopes only as a constant along the last axis. */
static Status select_prelu(Choice *c) {
    Builder *b = c->b;
    Value *x = c->in[0], *slopes = c->in[1];
    const int rank = value_rank(slopes);
    if (is_stored(slopes) && rank && shape_span(shape_of(slopes), 0, rank - 1) == 1 && rank <= value_rank(x) &&
        value_rank(x) <= 4)
        return give_builtin(c, BUILTIN_PRELU, NO_OPTIONS, VALUES(x, build_reshape(b, slopes, INTS(-1))));
    return give(c, EMIT(b, Add, EMIT(b, Relu, x), EMIT(b, Mul, EMIT(b, Min, x, number(b, x, 0)), slopes)));
}

static Status select_gelu(Choice *c) {
    const bool is_tanh = same_text(attr_string(c->node->attrs, "approximate", "none"), "tanh");
    return give_builtin(c, BUILTIN_GELU, OPTIONS(Gelu_approximate, is_tanh), VALUES(c->in[0]));
}

static Status select_is_nan(Choice *c) {
    return give_builtin(c, BUILTIN_NOT_EQUAL, NO_OPTIONS, VALUES(c->in[0], c->in[0]));
}

/* Of a constant whose integers are narrower than a byte. As bytes it is no larger, and so folds more readily. */
static Status select_narrow_cast(Choice *c, DType to) {
    Value *bytes = build_cast(c->b, c->in[0], DT_I8);
    if (!is_const(bytes)) return refuse(c, "it has tensors of %s", dtype_name(c->in[0]->type.dtype));
    return give(c, build_cast(c->b, bytes, to));
}

static Status select_cast(Choice *c) {
    const DType from = c->in[0]->type.dtype, to = c->node->out[0]->type.dtype;
    TensorType in, out;
    if (from == to) return give(c, c->in[0]);
    if (!tensor_type_of(from, &in)) return select_narrow_cast(c, to);
    if (from == DT_U64 || to == DT_U64) return refuse(c, "it cannot compute in uint64");
    if (is_const(c->in[0]) && from == DT_F16 && to == DT_F32)
        return give_builtin(c, BUILTIN_DEQUANTIZE, NO_OPTIONS, VALUES(c->in[0]));
    tensor_type_of(to, &out);
    return give_builtin(c, BUILTIN_CAST, OPTIONS(Cast_in_data_type, in, Cast_out_data_type, out), VALUES(c->in[0]));
}

static Status select_identity(Choice *c) { return give(c, c->in[0]); }

static Status select_dropout(Choice *c) {
    if (c->in[2] && !is_filled_with(c->in[2], false)) return refuse(c, "it cannot train");
    if (c->node->out_count > 1)
        c->out[1] = EMIT(c->b, Expand, build_scalar(c->b, DT_BOOL, true), EMIT(c->b, Shape, c->in[0]));
    return give(c, c->in[0]);
}

#define UNARY(Op, CODE, types)                                                                                         \
    { &op_##Op, select_directly, types, BUILTIN_##CODE, .any_rank = true }
#define NARY(Op, select, CODE, types)                                                                                  \
    { &op_##Op, select, types, BUILTIN_##CODE, ALL_INPUTS, .any_rank = true }

const Selection math_selections[] = {
    UNARY(Ceil, CEIL, F32),
    UNARY(Cos, COS, F32),
    UNARY(Exp, EXP, F32),
    UNARY(Floor, FLOOR, F32),
    UNARY(HardSwish, HARD_SWISH, F32),
    UNARY(Log, LOG, F32),
    UNARY(Neg, NEG, ARITHMETIC),
    UNARY(Not, LOGICAL_NOT, 0),
    UNARY(Round, ROUND, F32),
    UNARY(Sigmoid, LOGISTIC, F32),
    UNARY(Sin, SIN, F32),
    UNARY(Sqrt, SQRT, F32),
    UNARY(Tanh, TANH, F32),
    NARY(Abs, select_abs, ABS, ARITHMETIC),
    NARY(Add, select_arithmetic, ADD, ARITHMETIC),
    NARY(And, select_broadcast, LOGICAL_AND, 0),
    NARY(BitwiseXor, select_broadcast, BITWISE_XOR, BIT(DT_I32)),
    NARY(Div, select_narrowly, DIV, ARITHMETIC),
    NARY(Equal, select_broadcast, EQUAL, ARITHMETIC | BIT(DT_BOOL)),
    NARY(Greater, select_broadcast, GREATER, ARITHMETIC),
    NARY(GreaterOrEqual, select_broadcast, GREATER_EQUAL, ARITHMETIC),
    NARY(Less, select_broadcast, LESS, ARITHMETIC),
    NARY(LessOrEqual, select_broadcast, LESS_EQUAL, ARITHMETIC),
    NARY(Max, select_variadic, MAXIMUM, ARITHMETIC),
    NARY(Mean, select_variadic, ADD, F32),
    NARY(Min, select_variadic, MINIMUM, ARITHMETIC),
    NARY(Mod, select_mod, FLOOR_MOD, ARITHMETIC),
    NARY(Mul, select_arithmetic, MUL, ARITHMETIC),
    NARY(Or, select_broadcast, LOGICAL_OR, 0),
    NARY(Relu, select_relu, RELU, ARITHMETIC),
    NARY(Sign, select_sign, SIGN, ARITHMETIC),
    NARY(Sub, select_arithmetic, SUB, ARITHMETIC),
    NARY(Sum, select_variadic, ADD, F32),
    NARY(Xor, select_broadcast, NOT_EQUAL, 0),
    {&op_Where, select_broadcast, ARITHMETIC | BIT(DT_BOOL), BUILTIN_SELECT_V2, BIT(1) | BIT(2)},
    {&op_Cast, select_cast, .any_rank = true},
    {&op_Clip, select_clip, ARITHMETIC, .data = ALL_INPUTS},
    {&op_Dropout, select_dropout},
    {&op_Gelu, select_gelu, F32},
    {&op_Identity, select_identity, .any_rank = true},
    {&op_IsNaN, select_is_nan, F32},
    {&op_LeakyRelu, select_leaky_relu, F32},
    {&op_PRelu, select_prelu, F32, .data = ALL_INPUTS},
    {&op_Pow, select_pow, ARITHMETIC},
    {0},
};
