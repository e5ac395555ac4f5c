/* Elementwise operators. */
#include "formats/tflite/read/reader.h"

#include <math.h>

_Static_assert((int)Add_fused_activation_function == Sub_fused_activation_function &&
                   (int)Add_fused_activation_function == Mul_fused_activation_function &&
                   (int)Add_fused_activation_function == Div_fused_activation_function,
               "one field serves the four");

static Status direct(Operator *op) { return give(op, build_outputs(op->b, op->core, NO_ATTRS, all_real_in(op), 1)[0]); }

static Status arithmetic(Operator *op) {
    TRY(direct(op));
    return give_activated(op, Add_fused_activation_function, op->out[0]);
}

static Status not_equal(Operator *op) {
    TRY(direct(op));
    return give(op, EMIT(op->b, Not, op->out[0]));
}

static Status add_n(Operator *op) {
    Value *sum = real_in(op, 0);
    for (int i = 1; i < op->in_count; i++)
        sum = EMIT(op->b, Add, sum, real_in(op, i));
    return give(op, sum);
}

static Status rsqrt(Operator *op) { return give(op, EMIT(op->b, Reciprocal, EMIT(op->b, Sqrt, real_in(op, 0)))); }
static Status square(Operator *op) { return give(op, EMIT(op->b, Mul, real_in(op, 0), real_in(op, 0))); }

static Status squared_difference(Operator *op) {
    Value *difference = EMIT(op->b, Sub, real_in(op, 0), real_in(op, 1));
    return give(op, EMIT(op->b, Mul, difference, difference));
}

static Status bounded_relu(Operator *op) {
    const double low = op->code == BUILTIN_RELU_N1_TO_1 ? -1 : 0, high = op->code == BUILTIN_RELU6 ? 6 : 1;
    return give(op, build_clip(op->b, real_in(op, 0), low, high));
}

static Status leaky_relu(Operator *op) {
    const Attr alpha = float_attr("alpha", flat_float(op->options, LeakyRelu_alpha));
    return give(op, EMIT_WITH(op->b, LeakyRelu, ATTRS(alpha), real_in(op, 0)));
}

static Status gelu(Operator *op) {
    const Attr approximate = string_attr("approximate", option(op, Gelu_approximate) ? "tanh" : "none");
    return give(op, EMIT_WITH(op->b, Gelu, ATTRS(approximate), real_in(op, 0)));
}

static Status floor_division(Operator *op) { return give(op, build_floor_div(op->b, real_in(op, 0), real_in(op, 1))); }
static Status floor_modulo(Operator *op) { return give(op, build_floor_mod(op->b, real_in(op, 0), real_in(op, 1))); }

static Status right_shift(Operator *op) {
    Builder *b = op->b;
    Value *bits = build_clip(b, indices_in(op, 1), 0, dtype_info[op->in[0]->dtype].bits - 1);
    return give(op, build_floor_div(b, indices_in(op, 0), EMIT(b, Pow, build_int(b, 2), bits)));
}

static Status arc_tangent(Operator *op) { return give(op, build_atan2(op->b, real_in(op, 0), real_in(op, 1))); }

/* A vector of conditions chooses whole slices along the first axis. */
static Status select_slices(Operator *op) {
    Value *condition = stored_in(op, 0);
    for (int axis = 1; rank_in(op, 0) == 1 && axis < rank_in(op, 1); axis++)
        condition = build_unsqueeze(op->b, condition, INTS(axis));
    return give(op, EMIT(op->b, Where, condition, real_in(op, 1), real_in(op, 2)));
}

static Status zeros_like(Operator *op) {
    return give(op,
                build_fill(op->b, EMIT(op->b, Shape, stored_in(op, 0)), build_scalar(op->b, op->results[0]->dtype, 0)));
}

/* The conversion to the result's type, or its quantization, follows for every operator. */
static Status keep_stored(Operator *op) { return give(op, stored_in(op, 0)); }
static Status keep_real(Operator *op) { return give(op, real_in(op, 0)); }

/* Weights stay narrow until they are read, so that a layer can transpose them first. */
static Status decompress(Operator *op) {
    Slot *in = op->in[0], *result = op->results[0];
    const bool is_narrow = in->is_compressed || is_quantized(in) || in->dtype == DT_F16;
    if (!is_narrow || !is_const(in->stored) || in->variable || result->dtype != DT_F32) return keep_real(op);
    result->stored = in->stored;
    result->quantization = in->quantization;
    result->is_compressed = true;
    return OK;
}

static Status bit_cast(Operator *op) {
    const DType to = op->results[0]->dtype;
    if (dtype_size(to) != dtype_size(op->in[0]->dtype)) return unsupported(op->diag, "elements of two sizes");
    const bool wraps = dtype_is_int(to) && dtype_is_int(op->in[0]->dtype);
    return wraps ? keep_stored(op) : give(op, EMIT_WITH(op->b, BitCast, ATTRS(int_attr("to", to)), stored_in(op, 0)));
}

/* The range is moved so that zero falls on a step. */
static Status fake_quant(Operator *op) {
    Builder *b = op->b;
    const int64_t bits = option(op, FakeQuant_num_bits);
    if (option(op, FakeQuant_narrow_range)) return unsupported(op->diag, "a narrow range");
    if (bits < 1 || bits > 24) return fail(op->diag, "it has %" PRId64 " bits", bits);
    const float min = flat_float(op->options, FakeQuant_min), steps = (float)(BIT(bits) - 1);
    const float scale = (flat_float(op->options, FakeQuant_max) - min) / steps;
    const float zero = roundf(fminf(fmaxf(-min / scale, 0), steps)), low = -zero * scale;
    Value *x = build_clip(b, real_in(op, 0), low, (steps - zero) * scale);
    Value *step = EMIT(b, Add, build_scaled(b, EMIT(b, Sub, x, build_scalar_like(b, x, low)), 1 / scale),
                       build_scalar_like(b, x, 0.5));
    return give(op, EMIT(b, Add, build_scaled(b, EMIT(b, Floor, step), scale), build_scalar_like(b, x, low)));
}

static Status bucketize(Operator *op) {
    const FlatVector given = flat_vector(op->options, Bucketize_boundaries);
    if (!given.count) return zeros_like(op);
    const Tensor bounds = {DT_F32, .shape = SHAPE(given.count), given.count, (void *)flat_bytes(given).data};
    return give(op, build_buckets(op->b, real_in(op, 0), graph_constant(op->b->graph, &bounds)));
}

static Status complex_part(Operator *op) {
    Builder *b = op->b;
    Value *real = stored_in(op, 0), *imaginary = op->in[0]->imaginary;
    if (!imaginary) return unsupported(op->diag, "complex numbers that no RFFT2D makes");
    if (op->code != BUILTIN_COMPLEX_ABS) return give(op, op->code == BUILTIN_REAL ? real : imaginary);
    return give(op, EMIT(b, Sqrt, EMIT(b, Add, EMIT(b, Mul, real, real), EMIT(b, Mul, imaginary, imaginary))));
}

static Status real_fft(Operator *op) {
    Builder *b = op->b;
    Ints lengths;
    TRY(known_in(op, 1, &lengths));
    const int rank = rank_in(op, 0);
    if (lengths.count != 2 || rank < 2) return fail(op->diag, "it needs two lengths, and two axes");
    Value *pairs = EMIT_WITH(b, DFT, ATTRS(int_attr("onesided", 1)), build_unsqueeze(b, real_in(op, 0), INTS(rank)),
                             build_int(b, lengths.items[1]), build_int(b, rank - 1));
    if (lengths.items[0] == 1)
        pairs = build_slice(b, pairs, rank - 2, 0, 1);
    else
        pairs = EMIT(b, DFT, pairs, build_int(b, lengths.items[0]), build_int(b, rank - 2));
    op->results[0]->imaginary = EMIT_WITH(b, Gather, ATTRS(int_attr("axis", rank)), pairs, build_int(b, 1));
    return give(op, EMIT_WITH(b, Gather, ATTRS(int_attr("axis", rank)), pairs, build_int(b, 0)));
}

const Translator tflite_math[] = {
    {BUILTIN_ADD, arithmetic, 2, &op_Add},
    {BUILTIN_SUB, arithmetic, 2, &op_Sub},
    {BUILTIN_MUL, arithmetic, 2, &op_Mul},
    {BUILTIN_DIV, arithmetic, 2, &op_Div},
    {BUILTIN_ABS, direct, 1, &op_Abs},
    {BUILTIN_BITWISE_XOR, direct, 2, &op_BitwiseXor},
    {BUILTIN_CEIL, direct, 1, &op_Ceil},
    {BUILTIN_COS, direct, 1, &op_Cos},
    {BUILTIN_ELU, direct, 1, &op_Elu},
    {BUILTIN_EQUAL, direct, 2, &op_Equal},
    {BUILTIN_EXP, direct, 1, &op_Exp},
    {BUILTIN_FLOOR, direct, 1, &op_Floor},
    {BUILTIN_GREATER, direct, 2, &op_Greater},
    {BUILTIN_GREATER_EQUAL, direct, 2, &op_GreaterOrEqual},
    {BUILTIN_HARD_SWISH, direct, 1, &op_HardSwish},
    {BUILTIN_LESS, direct, 2, &op_Less},
    {BUILTIN_LESS_EQUAL, direct, 2, &op_LessOrEqual},
    {BUILTIN_LOG, direct, 1, &op_Log},
    {BUILTIN_LOGICAL_AND, direct, 2, &op_And},
    {BUILTIN_LOGICAL_NOT, direct, 1, &op_Not},
    {BUILTIN_LOGICAL_OR, direct, 2, &op_Or},
    {BUILTIN_LOGISTIC, direct, 1, &op_Sigmoid},
    {BUILTIN_MAXIMUM, direct, 2, &op_Max},
    {BUILTIN_MINIMUM, direct, 2, &op_Min},
    {BUILTIN_NEG, direct, 1, &op_Neg},
    {BUILTIN_POW, direct, 2, &op_Pow},
    {BUILTIN_PRELU, direct, 2, &op_PRelu},
    {BUILTIN_RELU, direct, 1, &op_Relu},
    {BUILTIN_ROUND, direct, 1, &op_Round},
    {BUILTIN_SELECT_V2, direct, 3, &op_Where},
    {BUILTIN_SIGN, direct, 1, &op_Sign},
    {BUILTIN_SIN, direct, 1, &op_Sin},
    {BUILTIN_SQRT, direct, 1, &op_Sqrt},
    {BUILTIN_TANH, direct, 1, &op_Tanh},
    {BUILTIN_NOT_EQUAL, not_equal, 2, &op_Equal},
    {BUILTIN_ADD_N, add_n, 1, .flags = ALL_INPUTS_NEEDED},
    {BUILTIN_RSQRT, rsqrt, 1},
    {BUILTIN_SQUARE, square, 1},
    {BUILTIN_SQUARED_DIFFERENCE, squared_difference, 2},
    {BUILTIN_RELU6, bounded_relu, 1},
    {BUILTIN_RELU_N1_TO_1, bounded_relu, 1},
    {BUILTIN_RELU_0_TO_1, bounded_relu, 1},
    {BUILTIN_LEAKY_RELU, leaky_relu, 1},
    {BUILTIN_GELU, gelu, 1},
    {BUILTIN_FLOOR_DIV, floor_division, 2},
    {BUILTIN_FLOOR_MOD, floor_modulo, 2},
    {BUILTIN_RIGHT_SHIFT, right_shift, 2},
    {BUILTIN_ATAN2, arc_tangent, 2},
    {BUILTIN_SELECT, select_slices, 3},
    {BUILTIN_ZEROS_LIKE, zeros_like, 1},
    {BUILTIN_CAST, keep_stored, 1, .flags = AS_STORED},
    {BUILTIN_DENSIFY, keep_stored, 1, .flags = AS_STORED},
    {BUILTIN_QUANTIZE, keep_real, 1},
    {BUILTIN_DEQUANTIZE, decompress, 1},
    {BUILTIN_BITCAST, bit_cast, 1, .flags = AS_STORED},
    {BUILTIN_FAKE_QUANT, fake_quant, 1},
    {BUILTIN_BUCKETIZE, bucketize, 1},
    {BUILTIN_REAL, complex_part, 1, .flags = TAKES_COMPLEX},
    {BUILTIN_IMAG, complex_part, 1, .flags = TAKES_COMPLEX},
    {BUILTIN_COMPLEX_ABS, complex_part, 1, .flags = TAKES_COMPLEX},
    {BUILTIN_RFFT2D, real_fft, 2},
    {0},
};
