/* The products that dynamic quantization leaves. */
#include "ops/microsoft/integer_matmul.h"

#include "ops/microsoft/microsoft.h"
#include "ops/nn/recurrent.h"
#include "ops/shape/transpose.h"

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

/* The codes are stored transposed. The parameters have a row for each direction: one value, or one for each column. */
static Value *recurrent_weights(Builder *b, Value *codes, Value *scale, Value *zero) {
    Value *by_row = build_ints(b, INTS(0, -1, 1));
    Value *reals = build_cast(b, build_transpose(b, codes, INTS(0, 2, 1)), DT_F32);
    reals = EMIT(b, Sub, reals, build_cast(b, EMIT(b, Reshape, zero, by_row), DT_F32));
    return EMIT(b, Mul, reals, EMIT(b, Reshape, scale, by_row));
}

/* ONNX Runtime also rounds the activations to 8 bits, at every step. Here they stay floats. */
static Status lstm_decompose(Builder *b, const Node *node, Value **out) {
    enum { W_SCALE_IN = RECURRENT_PEEPHOLES + 1, W_ZERO_IN, R_SCALE_IN, R_ZERO_IN };
    Value *in[W_SCALE_IN];
    memcpy(in, node->in, sizeof in);
    in[RECURRENT_W] = recurrent_weights(b, in[RECURRENT_W], node->in[W_SCALE_IN], node->in[W_ZERO_IN]);
    in[RECURRENT_R] = recurrent_weights(b, in[RECURRENT_R], node->in[R_SCALE_IN], node->in[R_ZERO_IN]);
    Value **results = build_outputs(b, &op_LSTM, node->attrs, (Values){in, COUNT_OF(in)}, node->out_count);
    for (int i = 0; i < node->out_count; i++)
        out[i] = results[i];
    return b->status;
}

MICROSOFT_OP(DynamicQuantizeLSTM, lstm_decompose, .types = {BYTE_TYPES},
             .signature = "f32 T T f32? i32? f32? f32? f32? f32 T f32 T -> f32? f32? f32?",
             .attrs = RECURRENT_ATTRS " input_forget:i");
