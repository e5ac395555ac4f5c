/* The statically quantized operators: a float operator between DequantizeLinear and QuantizeLinear. A quantized input
 * is three inputs in a row: the tensor, its scale and its zero point. */
#include "ops/microsoft/microsoft.h"
#include "ops/shape/transpose.h"

enum { TRIPLE = 3 };

/* A vector of one element, which these operators accept for a scalar, would be read as going along an axis. */
static Value *parameter(Builder *b, const Node *node, int input) {
    Value *x = node_input(node, input);
    return x && shape_equal(&x->type.shape, &SHAPE(1)) ? EMIT(b, Squeeze, x) : x;
}

static Value *dequantize_as(Builder *b, const Node *node, int input, Attrs attrs, Value *x) {
    return EMIT_WITH(b, DequantizeLinear, attrs, x, parameter(b, node, input + 1), parameter(b, node, input + 2));
}

static Value *dequantize(Builder *b, const Node *node, int input) {
    return dequantize_as(b, node, input, NO_ATTRS, node->in[input]);
}

/* Without a zero point, the result has the type of input 0. */
static Value *quantize(Builder *b, const Node *node, int scale_input, Value *y) {
    Value *zero = parameter(b, node, scale_input + 1);
    if (!zero) zero = build_scalar(b, node->in[0]->type.dtype, 0);
    return EMIT(b, QuantizeLinear, y, parameter(b, node, scale_input), zero);
}

static Status linear_decompose(Builder *b, const Node *node, Value **out) {
    out[0] = build_outputs(b, node->op->params, node->attrs,
                           VALUES(node->in[0], parameter(b, node, 1), parameter(b, node, 2)), 1)[0];
    return b->status;
}

MICROSOFT_OP(QuantizeLinear, linear_decompose, .signature = "T T U? -> _", .attrs = "axis:i",
             .types = {FLOAT_TYPES, INT_TYPES | NARROW_INT_TYPES}, .params = &op_QuantizeLinear);
MICROSOFT_OP(DequantizeLinear, linear_decompose, .signature = "U T U? -> T", .attrs = "axis:i",
             .types = {FLOAT_TYPES, INT_TYPES | NARROW_INT_TYPES}, .params = &op_DequantizeLinear);

#define QLINEAR_OP(Name, ...) MICROSOFT_OP(QLinear##Name, __VA_ARGS__, .types = {BYTE_TYPES})
#define UNARY_SIGNATURE "T f32 T? f32 T? -> T"
#define BINARY_SIGNATURE "T f32 T? T f32 T? f32 T? -> T"

static Status unary_decompose(Builder *b, const Node *node, Value **out) {
    Value *y = build_outputs(b, node->op->params, node->attrs, VALUES(dequantize(b, node, 0)), 1)[0];
    out[0] = quantize(b, node, TRIPLE, y);
    return b->status;
}

QLINEAR_OP(LeakyRelu, unary_decompose, .signature = UNARY_SIGNATURE, .attrs = "alpha:f", .params = &op_LeakyRelu);
QLINEAR_OP(Sigmoid, unary_decompose, .signature = UNARY_SIGNATURE, .params = &op_Sigmoid);

static Status binary_decompose(Builder *b, const Node *node, Value **out) {
    Value *left = dequantize(b, node, 0), *right = dequantize(b, node, TRIPLE);
    out[0] = quantize(b, node, 2 * TRIPLE, build_outputs(b, node->op->params, NO_ATTRS, VALUES(left, right), 1)[0]);
    return b->status;
}

QLINEAR_OP(Add, binary_decompose, .signature = BINARY_SIGNATURE, .params = &op_Add);
QLINEAR_OP(Mul, binary_decompose, .signature = BINARY_SIGNATURE, .params = &op_Mul);

static Status where_decompose(Builder *b, const Node *node, Value **out) {
    Value *chosen = dequantize(b, node, 1), *otherwise = dequantize(b, node, 1 + TRIPLE);
    out[0] = quantize(b, node, 1 + 2 * TRIPLE, EMIT(b, Where, node->in[0], chosen, otherwise));
    return b->status;
}

QLINEAR_OP(Where, where_decompose, .signature = "bool T f32 T T f32 T f32 T -> T");

static Status softmax_decompose(Builder *b, const Node *node, Value **out) {
    enum { FIRST_OPSET_WITH_ONE_AXIS = 13 };
    const int64_t axis = attr_int(node->attrs, "axis", -1);
    Value *x = dequantize(b, node, 0);
    Value *y = attr_int(node->attrs, "opset", 0) < FIRST_OPSET_WITH_ONE_AXIS
                   ? build_flat_softmax(b, x, axis)
                   : EMIT_WITH(b, Softmax, ATTRS(int_attr("axis", axis)), x);
    out[0] = quantize(b, node, TRIPLE, y);
    return b->status;
}

QLINEAR_OP(Softmax, softmax_decompose, .signature = UNARY_SIGNATURE, .attrs = "axis:i opset:i!");

static Status pool_decompose(Builder *b, const Node *node, Value **out) {
    Value *x = node->in[0];
    if (is_channels_last(node->attrs)) TRY(require_rank(b, x, "X", 3, MAX_RANK));
    const int permuted = is_channels_last(node->attrs) ? value_rank(x) : 0;
    int64_t perm[MAX_RANK];
    channels_first_perm(permuted, perm);
    x = dequantize_as(b, node, 0, NO_ATTRS, build_transpose(b, x, (Ints){perm, permuted}));
    const OpDef *pool = node->op->params;
    Value *y = quantize(b, node, TRIPLE, build_outputs(b, pool, attrs_for(b, node, pool), VALUES(x), 1)[0]);
    channels_last_perm(permuted, perm);
    out[0] = build_transpose(b, y, (Ints){perm, permuted});
    return b->status;
}

QLINEAR_OP(AveragePool, pool_decompose, .signature = UNARY_SIGNATURE, .params = &op_AveragePool,
           .attrs = "auto_pad:s ceil_mode:i channels_last:i count_include_pad:i kernel_shape:I! pads:I strides:I");
QLINEAR_OP(GlobalAveragePool, pool_decompose, .signature = UNARY_SIGNATURE, .params = &op_GlobalAveragePool,
           .attrs = "channels_last:i");

static Status concat_decompose(Builder *b, const Node *node, Value **out) {
    enum { FIRST_PART = 2 };
    const int count = (node->in_count - FIRST_PART) / TRIPLE;
    if (!count || node->in_count != FIRST_PART + count * TRIPLE)
        return refuse(b, "its inputs must come as a tensor, a scale and a zero point each");
    Value **parts = NEW_ARRAY(builder_arena(b), Value *, count);
    for (int i = 0; i < count; i++)
        parts[i] = dequantize(b, node, FIRST_PART + i * TRIPLE);
    out[0] = quantize(b, node, 0, build_outputs(b, &op_Concat, node->attrs, (Values){parts, count}, 1)[0]);
    return b->status;
}

QLINEAR_OP(Concat, concat_decompose, .signature = "f32 T _* -> T", .attrs = "axis:i!");

/* C is in the units of the integer product, so alpha scales it too. Without an output scale the result stays float. */
static Status gemm_decompose(Builder *b, const Node *node, Value **out) {
    enum { A_IN, B_IN = TRIPLE, C_IN = 2 * TRIPLE, Y_SCALE_IN };
    const Attrs by_column = ATTRS(int_attr("axis", !attr_int(node->attrs, "transB", 0)));
    Value *left = dequantize(b, node, A_IN), *right = dequantize_as(b, node, B_IN, by_column, node->in[B_IN]);
    Value *bias = node_input(node, C_IN);
    if (bias) bias = EMIT(b, Mul, build_cast(b, bias, DT_F32), EMIT(b, Mul, node->in[A_IN + 1], node->in[B_IN + 1]));
    const Attr beta = float_attr("beta", attr_float(node->attrs, "alpha", 1));
    Value *y = EMIT_WITH(b, Gemm, attrs_with(builder_arena(b), node->attrs, beta), left, right, bias);
    out[0] = node_input(node, Y_SCALE_IN) ? quantize(b, node, Y_SCALE_IN, y) : y;
    return b->status;
}

MICROSOFT_OP(QGemm, gemm_decompose, .signature = "T f32 T? U f32 U? i32? f32? V? -> _",
             .types = {BYTE_TYPES, BYTE_TYPES, BYTE_TYPES}, .attrs = "alpha:f transA:i transB:i");
