/* Quantization as arithmetic, where TFLite's tensors cannot hold its parameters. */
#include "formats/tflite/write/select.h"
#include "ops/quant/integer_products.h"
#include "rewrite/rules/match.h"

/* Lines a scale or a zero point up with x. */
static Value *build_parameter(Choice *c, Value *parameter) {
    Builder *b = c->b;
    Value *x = c->in[0];
    const int axis = chosen_axis(c, 1);
    const int64_t block = attr_int(c->node->attrs, "block_size", 0);
    parameter = build_cast(b, parameter, DT_F32);
    if (block && !has_one_element(parameter)) {
        Value *places = build_reshape(b, build_cast(b, build_axis_positions(b, x, axis), DT_I32), INTS(-1));
        return EMIT_WITH(b, Gather, ATTRS(int_attr("axis", axis)), parameter,
                         EMIT(b, Div, places, number(b, places, (double)block)));
    }
    if (value_rank(parameter) != 1 || shape_of(parameter)->dims[0] == 1)
        return EMIT(b, Reshape, parameter, build_ints(b, (Ints){0}));
    int64_t sizes[MAX_RANK] = {-1};
    for (int i = 1; i < MAX_RANK; i++)
        sizes[i] = 1;
    return EMIT(b, Reshape, parameter, build_ints(b, (Ints){sizes, value_rank(x) - axis}));
}

static Status select_dequantize(Choice *c) {
    Builder *b = c->b;
    Value *x = c->in[0];
    if (dtype_in(x->type.dtype, NARROW_INT_TYPES)) x = build_cast(b, x, DT_I8);
    b->folds = false;
    x = build_cast(b, x, DT_F32);
    b->folds = true;
    if (c->in[2]) x = EMIT(b, Sub, x, build_parameter(c, c->in[2]));
    return give(c, build_cast(b, EMIT(b, Mul, x, build_parameter(c, c->in[1])), c->node->out[0]->type.dtype));
}

static Status select_quantize(Choice *c) {
    Builder *b = c->b;
    const DType dtype = c->node->out[0]->type.dtype;
    if (!dtype_is_int(dtype)) return refuse(c, "it quantizes only to integers");
    Value *x = EMIT(b, Round, EMIT(b, Div, build_cast(b, c->in[0], DT_F32), build_parameter(c, c->in[1])));
    if (c->in[2]) x = EMIT(b, Add, x, build_parameter(c, c->in[2]));
    x = EMIT(b, Clip, x, number(b, x, (double)dtype_int_min(dtype)), number(b, x, (double)dtype_int_max(dtype)));
    return give(c, build_cast(b, x, dtype));
}

static Status select_dynamic_quantize(Choice *c) {
    Builder *b = c->b;
    Value *x = c->in[0], *zero = number(b, x, 0), *most = number(b, x, UINT8_MAX);
    const Attrs scalar = ATTRS(int_attr("keepdims", 0));
    Value *low = EMIT(b, Min, EMIT_WITH(b, ReduceMin, scalar, x), zero),
          *high = EMIT(b, Relu, EMIT_WITH(b, ReduceMax, scalar, x));
    Value *scale =
        EMIT(b, Where, EMIT(b, Equal, low, high), number(b, x, 1), EMIT(b, Div, EMIT(b, Sub, high, low), most));
    c->out[1] = scale;
    c->out[2] = build_cast(b, EMIT(b, Round, EMIT(b, Min, EMIT(b, Div, EMIT(b, Neg, low), scale), most)), DT_U8);
    return give(c, EMIT(b, QuantizeLinear, x, scale, c->out[2]));
}

static Value *build_centered(Choice *c, int input, int axis) {
    Builder *b = c->b;
    Value *zero_point = c->in[input + 2], *scale = build_scalar(b, DT_F32, 1);
    if (zero_point) scale = EMIT(b, Expand, scale, EMIT(b, Shape, zero_point));
    return build_dequantized(b, c->in[input], scale, zero_point, axis);
}

/* TFLite's kernels give no plain sums of integers. Floats hold them exactly up to 2^24, and round beyond. */
static Status select_integer_product(Choice *c) {
    Builder *b = c->b;
    const bool is_conv = c->node->op == &op_ConvInteger;
    for (int i = 2; i < c->node->in_count; i++)
        if (c->in[i] && value_rank(c->in[i]) > 1) return refuse(c, "a zero point must be a vector");
    Value *x = build_centered(c, 0, -2), *weights = build_centered(c, 1, is_conv ? 0 : -1);
    return give(c, build_cast(b, is_conv ? EMIT_WITH(b, Conv, c->node->attrs, x, weights) : EMIT(b, MatMul, x, weights),
                              DT_I32));
}

const Selection quantization_selections[] = {
    {&op_DequantizeLinear, select_dequantize},
    {&op_QuantizeLinear, select_quantize},
    {&op_DynamicQuantizeLinear, select_dynamic_quantize},

    {&op_ConvInteger, select_integer_product},
    {&op_MatMulInteger, select_integer_product},
    {0},
};
