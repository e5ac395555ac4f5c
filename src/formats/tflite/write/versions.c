/* An operator's version tells a runtime which of its types and options a model relies on. */
#include "formats/tflite/write/builtin.h"

typedef struct {
    Builtin code;
    int by_type[DT_COUNT]; /* of the data */
    int past_four_axes;
} Versions;

#define QUANTIZED(i8, i16) [DT_I8] = (i8), [DT_I16] = (i16)

static const Versions table[] = {
    {BUILTIN_ABS, {[DT_I32] = 5}},
    {BUILTIN_ADD, {QUANTIZED(2, 3), [DT_I64] = 4}},
    {BUILTIN_ARG_MAX, {[DT_I8] = 2}},
    {BUILTIN_ARG_MIN, {[DT_I8] = 2}},
    {BUILTIN_AVERAGE_POOL_2D, {QUANTIZED(2, 3)}},
    {BUILTIN_BATCH_MATMUL, {QUANTIZED(2, 3)}},
    {BUILTIN_CONCATENATION, {QUANTIZED(2, 3)}},
    {BUILTIN_CONV_2D, {QUANTIZED(3, 4)}},
    {BUILTIN_DEPTHWISE_CONV_2D, {QUANTIZED(3, 5)}},
    {BUILTIN_DEPTH_TO_SPACE, {[DT_I8] = 2}},
    {BUILTIN_DEQUANTIZE, {QUANTIZED(2, 3), [DT_F16] = 3}},
    {BUILTIN_DIV, .past_four_axes = 2},
    {BUILTIN_FULLY_CONNECTED, {QUANTIZED(4, 7)}},
    {BUILTIN_GATHER, {QUANTIZED(2, 4), [DT_BOOL] = 3}},
    {BUILTIN_GATHER_ND, {[DT_I16] = 3, [DT_BOOL] = 5}},
    {BUILTIN_GELU, {[DT_I8] = 2}},
    {BUILTIN_LEAKY_RELU, {[DT_I16] = 2}},
    {BUILTIN_LOGISTIC, {QUANTIZED(2, 3)}},
    {BUILTIN_MAXIMUM, {QUANTIZED(2, 4)}, 3},
    {BUILTIN_MAX_POOL_2D, {QUANTIZED(2, 3)}},
    {BUILTIN_MEAN, {QUANTIZED(2, 3)}},
    {BUILTIN_MINIMUM, {QUANTIZED(2, 4)}, 3},
    {BUILTIN_MIRROR_PAD, {QUANTIZED(2, 3)}},
    {BUILTIN_MUL, {QUANTIZED(2, 4), [DT_I64] = 5}},
    {BUILTIN_PAD, {QUANTIZED(2, 3), [DT_BOOL] = 5}, 4},
    {BUILTIN_PADV2, {QUANTIZED(2, 3), [DT_BOOL] = 5}, 4},
    {BUILTIN_RANGE, {[DT_I64] = 2}},
    {BUILTIN_REDUCE_MAX, {QUANTIZED(2, 3)}},
    {BUILTIN_REDUCE_MIN, {QUANTIZED(2, 3)}},
    {BUILTIN_RELU, {QUANTIZED(2, 3), [DT_U8] = 2}},
    {BUILTIN_RELU6, {QUANTIZED(2, 3)}},
    {BUILTIN_RESIZE_BILINEAR, {QUANTIZED(2, 4)}},
    {BUILTIN_RESIZE_NEAREST_NEIGHBOR, {QUANTIZED(2, 4)}},
    {BUILTIN_SELECT_V2, .past_four_axes = 2},
    {BUILTIN_SIGN, {[DT_I32] = 2}},
    {BUILTIN_SLICE, {QUANTIZED(2, 4)}, 5},
    {BUILTIN_SOFTMAX, {QUANTIZED(2, 3)}},
    {BUILTIN_SPACE_TO_DEPTH, {[DT_I8] = 2}},
    {BUILTIN_SPLIT, {QUANTIZED(2, 4), [DT_I32] = 3}},
    {BUILTIN_SPLIT_V, {[DT_I8] = 2}},
    {BUILTIN_STRIDED_SLICE, {[DT_I8] = 2, [DT_BOOL] = 3}, 4},
    {BUILTIN_SUB, {QUANTIZED(2, 5), [DT_I64] = 4}, 3},
    {BUILTIN_SUM, {[DT_I8] = 2}},
    {BUILTIN_TANH, {QUANTIZED(2, 3)}},
    {BUILTIN_TILE, {[DT_I8] = 3}},
    {BUILTIN_TOPK_V2, {[DT_I8] = 2}},
    {BUILTIN_TRANSPOSE, {QUANTIZED(2, 5), [DT_BOOL] = 3}, 4},
    {BUILTIN_TRANSPOSE_CONV, {[DT_I8] = 2}},
};

static bool is_per_channel(const Lowered *lowered, const Value *value) {
    const Quantization *quantization = quantization_of(lowered, value);
    return quantization && quantization->count > 1;
}

static bool involves(const Node *node, DTypeSet types) {
    return dtype_in(node->in[0]->type.dtype, types) || dtype_in(node->out[0]->type.dtype, types);
}

static int cast_version(const Node *node) {
    return involves(node, BIT(DT_BF16))                ? 7
           : involves(node, BIT(DT_F64) | BIT(DT_F16)) ? 5
           : involves(node, BIT(DT_U16))               ? 4
           : involves(node, BIT(DT_I8))                ? 3
           : involves(node, BIT(DT_U32))               ? 2
                                                       : 1;
}

static bool rescales_up(const Lowered *lowered, const Node *node) {
    const Quantization *a = quantization_of(lowered, node->in[0]), *b = quantization_of(lowered, node->in[1]);
    const Quantization *y = quantization_of(lowered, node->out[0]);
    return a && b && y && a->scales[0] * b->scales[0] >= y->scales[0];
}

static int layer_version(const Lowered *lowered, const Node *node) {
    const bool is_hybrid = node->in[0]->type.dtype == DT_F32 && node->in[1]->type.dtype != DT_F32;
    const bool has_scales = is_per_channel(lowered, node->in[1]);
    switch (builtin_code(node)) {
    case BUILTIN_CONV_2D:
        if (dim_conflict(node->in[0]->type.shape.dims[3], node->in[1]->type.shape.dims[3])) return 6;
        return !is_hybrid ? 1 : has_scales ? 5 : 2;
    case BUILTIN_DEPTHWISE_CONV_2D:
        if (is_hybrid) return 6;
        return max_i64(builtin_option(node, DepthwiseConv2D_dilation_wfactor),
                       builtin_option(node, DepthwiseConv2D_dilation_hfactor)) > 1
                   ? 2
                   : 1;
    default:
        if (is_hybrid) return has_scales ? 12 : 9;
        return builtin_option(node, FullyConnected_keep_num_dims) ? 5 : 1;
    }
}

static int version_for_form(const Lowered *lowered, const Node *node) {
    const int rank = value_rank(node->out[0]);
    switch (builtin_code(node)) {
    case BUILTIN_BROADCAST_TO: return involves(node, BIT(DT_I8) | BIT(DT_I16)) ? 3 : 2;
    case BUILTIN_CAST: return cast_version(node);
    case BUILTIN_CONV_2D:
    case BUILTIN_DEPTHWISE_CONV_2D:
    case BUILTIN_FULLY_CONNECTED: return layer_version(lowered, node);
    case BUILTIN_DEQUANTIZE: return is_per_channel(lowered, node->in[0]) ? 5 : 1;

    case BUILTIN_MUL: return rescales_up(lowered, node) ? 3 : 1;
    case BUILTIN_QUANTIZE: return node->out[0]->type.dtype == DT_I16 ? 2 : 1;
    case BUILTIN_RESIZE_BILINEAR: return builtin_option(node, ResizeBilinear_half_pixel_centers) ? 3 : 1;
    case BUILTIN_RESIZE_NEAREST_NEIGHBOR:
        return builtin_option(node, ResizeNearestNeighbor_half_pixel_centers) ||
                       builtin_option(node, ResizeNearestNeighbor_align_corners)
                   ? 3
                   : 1;
    case BUILTIN_TRANSPOSE: return rank > 6 ? 8 : rank == 6 ? 6 : 1;
    case BUILTIN_TRANSPOSE_CONV:
        return builtin_option(node, TransposeConv_fused_activation_function) ? 4 : node_input(node, 3) ? 3 : 1;
    default: return 1;
    }
}

int builtin_version(const Lowered *lowered, const Node *node) {
    if (!node->out_count) return 1;
    const Builtin code = builtin_code(node);
    int64_t version = version_for_form(lowered, node);
    for (const Versions *row = table; row < table + COUNT_OF(table); row++) {
        if (row->code != code) continue;
        const Value *data = node->in[code == BUILTIN_SPLIT || code == BUILTIN_TRANSPOSE_CONV];
        version = max_i64(version, row->by_type[data->type.dtype]);
        if (value_rank(data) > 4 || value_rank(node->out[0]) > 4) version = max_i64(version, row->past_four_axes);
    }
    return (int)version;
}
