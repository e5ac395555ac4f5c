/* Weights that are quantized in blocks, with several codes packed into each byte. */
#include "ops/microsoft/microsoft.h"
#include "ops/nn/heads.h"
#include "ops/shape/slice.h"

static Status read_bits(Builder *b, Attrs attrs, int64_t *bits) {
    *bits = attr_int(attrs, "bits", 4);
    return *bits == 2 || *bits == 4 || *bits == 8 ? OK : unsupported(b, "bits is %" PRId64 ", not 2, 4 or 8", *bits);
}

/* Along the last axis. */
static Value *unpack(Builder *b, Value *bytes, int64_t bits, Value *count) {
    return bits == 8 ? bytes : EMIT_WITH(b, Unpack, ATTRS(int_attr("bits", bits)), bytes, EMIT(b, Squeeze, count));
}

/* One for each scale. Unless they are given, they lie in the middle of the range. */
static Value *unpack_zeros(Builder *b, Value *packed, int64_t bits, Value *scales) {
    if (packed) return unpack(b, packed, bits, build_axis_size(b, scales, -1));
    return EMIT(b, Expand, build_scalar(b, DT_U8, 1 << (bits - 1)), EMIT(b, Shape, scales));
}

static Value *dequantize_blocks(Builder *b, Value *codes, Value *scales, Value *zeros, int axis, int64_t block_size) {
    const Attrs attrs = ATTRS(int_attr("axis", axis), int_attr("block_size", block_size));
    return EMIT_WITH(b, DequantizeLinear, attrs, codes, scales, zeros);
}

static Value *as_rows(Builder *b, Value *x, int64_t rows, int64_t length) {
    return EMIT(b, Reshape, x, build_ints(b, INTS(rows, length)));
}

/* Zero points that are not integers cannot go through DequantizeLinear. */
static Value *dequantize_shifted(Builder *b, Value *codes, Value *scales, Value *zeros, int64_t rows, int64_t blocks) {
    Value *per_block = build_ints(b, INTS(rows, blocks, -1));
    Value *reals = build_cast(b, EMIT(b, Reshape, codes, per_block), scales->type.dtype);
    reals = EMIT(b, Sub, reals, build_cast(b, EMIT(b, Reshape, zeros, per_block), scales->type.dtype));
    return as_rows(b, EMIT(b, Mul, reals, EMIT(b, Reshape, scales, per_block)), rows, -1);
}

/* accuracy_level only permits a coarser product, so it is ignored. */
static Status matmul_decompose(Builder *b, const Node *node, Value **out) {
    enum { A_IN, B_IN, SCALES_IN, ZEROS_IN, GROUPS_IN, BIAS_IN };
    int64_t depth, rows, block_size, bits;
    TRY(forbid_input(b, node, GROUPS_IN, "g_idx"));
    TRY(forbid_flag(b, node, "weight_prepacked"));
    TRY(read_count(b, node->attrs, "K", 0, &depth));
    TRY(read_count(b, node->attrs, "N", 0, &rows));
    TRY(read_count(b, node->attrs, "block_size", 0, &block_size));
    TRY(read_bits(b, node->attrs, &bits));

    const int64_t blocks = ceil_div(depth, block_size), padded = blocks * block_size;
    Value *codes = unpack(b, as_rows(b, node->in[B_IN], rows, ceil_div(padded * bits, 8)), bits, build_int(b, padded));
    Value *scales = as_rows(b, node->in[SCALES_IN], rows, blocks), *zeros = node_input(node, ZEROS_IN), *weights;
    if (zeros && zeros->type.dtype != DT_U8) {
        weights = dequantize_shifted(b, codes, scales, as_rows(b, zeros, rows, blocks), rows, blocks);
    } else {
        zeros = unpack_zeros(b, zeros ? as_rows(b, zeros, rows, -1) : NULL, bits, scales);
        weights = dequantize_blocks(b, codes, scales, zeros, 1, block_size);
    }
    if (padded > depth) weights = build_slice(b, weights, 1, 0, depth);
    out[0] = build_plus(b, EMIT(b, MatMul, node->in[A_IN], EMIT(b, Transpose, weights)), node_input(node, BIAS_IN));
    return b->status;
}

MICROSOFT_OP(MatMulNBits, matmul_decompose, .signature = "T u8 T U? i32? T? -> T",
             .types = {FLOAT_TYPES, FLOAT_TYPES | BIT(DT_U8)},
             .attrs = "K:i! N:i! accuracy_level:i bits:i block_size:i! weight_prepacked:i");

/* The two 4-bit types of bitsandbytes: a small float, and the quantiles of a normal distribution. */
static const double bnb_levels[2][16] = {
    {0, 1. / 192, 2. / 3, 1, 1. / 3, .5, 1. / 6, .25, 0, -1. / 192, -2. / 3, -1, -1. / 3, -.5, -1. / 6, -.25},
    {-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0, 0.0795803, 0.1609302,
     0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1},
};

/* For each byte, the levels of its two codes, of which the high one comes first. */
static Value *level_pairs(Builder *b, DType dtype, const double levels[16]) {
    double pairs[256][2];
    for (int byte = 0; byte < COUNT_OF(pairs); byte++) {
        pairs[byte][0] = levels[byte >> 4];
        pairs[byte][1] = levels[byte & 15];
    }
    return build_reals(b, dtype, SHAPE(COUNT_OF(pairs), 2), (const double *)pairs);
}

/* Blocks run on from one row into the next. */
static Status bnb_decompose(Builder *b, const Node *node, Value **out) {
    int64_t depth, rows, block_size;
    TRY(read_count(b, node->attrs, "K", 0, &depth));
    TRY(read_count(b, node->attrs, "N", 0, &rows));
    TRY(read_count(b, node->attrs, "block_size", 0, &block_size));
    const int64_t kind = attr_int(node->attrs, "quant_type", 0), count = rows * depth;
    if (kind != 0 && kind != 1) return refuse(b, "quant_type is %" PRId64 ", but must be 0 or 1", kind);

    const int64_t blocks = ceil_div(count, block_size), missing = blocks * block_size / 2 - ceil_div(count, 2);
    Value *bytes = EMIT(b, Pad, as_rows(b, node->in[1], 1, -1), build_ints(b, INTS(0, 0, 0, missing)));
    Value *levels = level_pairs(b, node->in[0]->type.dtype, bnb_levels[kind]);
    Value *weights = as_rows(b, EMIT(b, Gather, levels, build_cast(b, bytes, DT_I32)), blocks, block_size);
    weights = as_rows(b, EMIT(b, Mul, weights, as_rows(b, node->in[2], blocks, 1)), 1, -1);
    weights = as_rows(b, build_slice(b, weights, 1, 0, count), rows, depth);
    out[0] = EMIT(b, MatMul, node->in[0], attr_int(node->attrs, "transB", 1) ? EMIT(b, Transpose, weights) : weights);
    return b->status;
}

MICROSOFT_OP(MatMulBnb4, bnb_decompose, .signature = "T u8 T -> T", .types = {FLOAT_TYPES},
             .attrs = "K:i! N:i! block_size:i! quant_type:i! training_mode:i transB:i");

/* Gathers first where blocks stay whole, so that only the rows that are asked for are dequantized. */
static Status gather_decompose(Builder *b, const Node *node, Value **out) {
    Value *codes = node->in[0], *indices = node->in[1], *scales = node->in[2], *zeros = node_input(node, 3);
    const bool is_bytes = codes->type.dtype == DT_U8;
    int64_t block_size, bits = 8;
    int gathered, blocked;
    TRY(require_rank(b, codes, "data", 1, MAX_RANK));
    TRY(checked_axis(b->diag, attr_int(node->attrs, "gather_axis", 0), value_rank(codes), &gathered));
    TRY(checked_axis(b->diag, attr_int(node->attrs, "quantize_axis", 1), value_rank(codes), &blocked));
    TRY(read_count(b, node->attrs, "block_size", 128, &block_size));
    if (is_bytes) TRY(read_bits(b, node->attrs, &bits));
    if (bits < 8 && blocked != value_rank(codes) - 1)
        return unsupported(b, "packed bytes must be quantized along their last axis");

    const Attrs along = ATTRS(int_attr("axis", gathered));
    const bool gathers_first = gathered != blocked;
    if (gathers_first) {
        if (blocked > gathered) blocked -= value_rank(codes); /* from the end, which gathering leaves as it is */
        codes = EMIT_WITH(b, Gather, along, codes, indices);
        scales = EMIT_WITH(b, Gather, along, scales, indices);
        if (zeros) zeros = EMIT_WITH(b, Gather, along, zeros, indices);
    }
    if (is_bytes) {
        codes = unpack(b, codes, bits, EMIT(b, Mul, build_axis_size(b, codes, -1), build_int(b, 8 / bits)));
        zeros = unpack_zeros(b, zeros, bits, scales);
    }
    Value *reals = dequantize_blocks(b, codes, scales, zeros, blocked, block_size);
    out[0] = gathers_first ? reals : EMIT_WITH(b, Gather, along, reals, indices);
    return b->status;
}

MICROSOFT_OP(GatherBlockQuantized, gather_decompose, .signature = "T I U T? -> U",
             .types = {BIT(DT_U8) | BIT(DT_U4) | BIT(DT_I4), FLOAT_TYPES},
             .attrs = "bits:i block_size:i gather_axis:i quantize_axis:i");
