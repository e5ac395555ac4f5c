/* The products that dynamic quantization leaves. */
#include "ops/microsoft/integer_matmul.h"

#include "ops/microsoft/microsoft.h"

Value *build_integer_matmul(Builder *b, Quantized left, Quantized right, Value *bias) {
    Value *sums = build_cast(b, EMIT(b, MatMulInteger, left.codes, right.codes, left.zero, right.zero), DT_F32);
    Value *scale = EMIT(b, Mul, build_widened(b, left.scale), build_widened(b, right.scale));
    return build_cast(b, build_plus(b, EMIT(b, Mul, sums, scale), bias), right.scale->type.dtype);
}

static Status to_float_decompose(Builder *b, const Node *node, Value **out) {
    const Quantized left = {node->in[0], node->in[2], node_input(node, 4)};
    const Quantized right = {node->in[1], node->in[3], node_input(node, 5)};
    out[0] = build_integer_matmul(b, left, right, node_input(node, 6));
    return b->status;
}

MICROSOFT_OP(MatMulIntegerToFloat, to_float_decompose, .signature = "T U V V T? U? V? -> V",
             .types = {BYTE_TYPES, BYTE_TYPES, BIT(DT_F32) | BIT(DT_F16)});

static Status dynamic_decompose(Builder *b, const Node *node, Value **out) {
    Value **left = build_outputs(b, &op_DynamicQuantizeLinear, NO_ATTRS, VALUES(node->in[0]), 3);
    const Quantized right = {node->in[1], node->in[2], node_input(node, 3)};
    out[0] = build_integer_matmul(b, (Quantized){left[0], left[1], left[2]}, right, node_input(node, 4));
    return b->status;
}

MICROSOFT_OP(DynamicQuantizeMatMul, dynamic_decompose, .signature = "f32 T f32 T? f32? -> f32", .types = {BYTE_TYPES});
