/* Every change to an operator's attributes, inputs, outputs or meaning. A test holds it against ONNX's own history.
 * New operators, and versions that only admit more element types, are in additions.c. */
#include "formats/onnx/opsets.h"

#define ARITHMETIC "Add Sub Mul Div Pow And Or Xor Equal Greater Less"
#define RECURRENT "RNN GRU LSTM"
#define NEGATIVE_AXES                                                                                                  \
    "ArgMax ArgMin Compress Concat Flatten Gather Hardmax LogSoftmax ReduceSum Scatter Softmax Split Squeeze TopK "    \
    "Unsqueeze " OTHER_REDUCTIONS

#define INT(name, x)                                                                                                   \
    { name, ATTR_INT, .integer = (x) }
#define FLOAT(name, x)                                                                                                 \
    { name, ATTR_FLOAT, .real = (float)(x) }
#define STRING(name, x)                                                                                                \
    { name, ATTR_STRING, .string = (x) }

/* For what ONNX Runtime puts in the default domain, at any opset. */
#define NEVER INT64_MAX

const OpsetChange opset_changes[] = {
    {2, "GlobalLpPool LpPool", REWORKED, .upgrade = upgrade_float_p},
    {2, "Pad", ATTR_RENAMED, {"paddings"}, "pads"},
    {3, "GRU", ATTR_ADDED, INT("linear_before_reset", 0)},
    {4, "Concat", DEFAULT_CHANGED, INT("axis", 1)},
    {5, "Reshape", ATTR_BECAME_INPUT, {"shape"}, .index = 1, AS_INTS},

    {6, NULL, ATTR_DROPPED, {"consumed_inputs"}},
    {6, "Cast", REWORKED, .upgrade = upgrade_cast_name},
    {6, "Selu", DEFAULT_CHANGED, FLOAT("alpha", 1.6732)},
    {6, "Selu", DEFAULT_CHANGED, FLOAT("gamma", 1.0507)},
    {6, "Tile", REWORKED, .upgrade = upgrade_tile_axis},

    {7, ARITHMETIC, REWORKED, .upgrade = upgrade_broadcast_axis},
    {7, "AveragePool", ATTR_ADDED, INT("count_include_pad", 0)},
    {7, "BatchNormalization", REWORKED, .upgrade = upgrade_batch_norm_is_test},
    {7, "Dropout", ATTR_DROPPED, {"is_test"}},
    {7, "Gemm", ATTR_DROPPED, {"broadcast"}},
    {7, "PRelu", REWORKED, .upgrade = upgrade_prelu_channels},
    {7, RECURRENT, ATTR_DROPPED, {"output_sequence"}},
    {7, "Upsample", REWORKED, .upgrade = upgrade_upsample_scales},
    {7, "Upsample", CHOICE_RENAMED, STRING("mode", "bilinear"), "linear"},

    {8, "Max Mean Min Sum", RELAXED, .downgrade = downgrade_variadic_broadcast},
    {8, "MaxPool", ATTR_ADDED, INT("storage_order", 0)},
    {8, "MaxPool", OUTPUT_ADDED, .index = 1},

    {9, "BatchNormalization", REWORKED, .upgrade = upgrade_batch_norm_spatial},
    {9, "Scan", ATTR_RENAMED, {"directions"}, "scan_input_directions"},
    {9, "Scan", REWORKED, .upgrade = upgrade_scan_batches, downgrade_scan_batches},
    {9, "Upsample", ATTR_BECAME_INPUT, {"scales"}, .index = 1, AS_FLOATS},

    {10, "AveragePool MaxPool", ATTR_ADDED, INT("ceil_mode", 0)},
    {10, "Dropout", REWORKED, .upgrade = upgrade_dropout_mask, downgrade_dropout_mask},
    {10, "MaxPool", ATTR_ADDED, {"dilations"}},
    {10, "Slice", ATTR_BECAME_INPUT, {"starts"}, .index = 1, AS_INTS},
    {10, "Slice", ATTR_BECAME_INPUT, {"ends"}, .index = 2, AS_INTS},
    {10, "Slice", ATTR_BECAME_INPUT, {"axes"}, .index = 3, AS_INTS},
    {10, "Slice", INPUT_ADDED, .index = 4, .downgrade = downgrade_slice_steps},
    {10, "TopK", ATTR_BECAME_INPUT, {"k"}, .index = 1, AS_ONE_INT_VECTOR},
    {10, "Upsample", REWORKED, .upgrade = upgrade_upsample_to_resize},

    {11, NEGATIVE_AXES, RELAXED, .downgrade = downgrade_negative_axes},
    {11, "Clip", ATTR_BECAME_INPUT, {"min"}, .index = 1, AS_ELEMENT},
    {11, "Clip", ATTR_BECAME_INPUT, {"max"}, .index = 2, AS_ELEMENT},
    {11, "DepthToSpace", ATTR_ADDED, STRING("mode", "DCR")},
    {11, "Gemm", RELAXED, .downgrade = downgrade_gemm_bias},
    {11, "Pad", ATTR_BECAME_INPUT, {"pads"}, .index = 1, AS_INTS},
    {11, "Pad", ATTR_BECAME_INPUT, {"value"}, .index = 2, AS_ELEMENT},
    {11, "Resize", REWORKED, .upgrade = upgrade_resize_coordinates, downgrade_resize_coordinates},
    {11, "Scatter", OP_RENAMED, .name = "ScatterElements"},
    {11, "TopK", ATTR_ADDED, INT("largest", 1)},
    {11, "TopK", ATTR_ADDED, INT("sorted", 1)},

    {12, "ArgMax ArgMin", ATTR_ADDED, INT("select_last_index", 0)},
    {12, "Dropout", ATTR_BECAME_INPUT, {"ratio"}, .index = 1, AS_FLOAT},
    {12, "Dropout", INPUT_ADDED, .index = 2},
    {12, "Dropout", ATTR_ADDED, {"seed"}, .downgrade = downgrade_dropout_training},
    {12, "GatherND", ATTR_ADDED, INT("batch_dims", 0)},
    {12, "Pow", RELAXED, .downgrade = downgrade_pow_types},

    {13, "DequantizeLinear QuantizeLinear", ATTR_ADDED, INT("axis", 1), .downgrade = downgrade_quantize_axis},
    {13, "ReduceSum Squeeze Unsqueeze", ATTR_BECAME_INPUT, {"axes"}, .index = 1, AS_INTS},
    {13, "ReduceSum", ATTR_ADDED, INT("noop_with_empty_axes", 0), .downgrade = downgrade_empty_axes},
    {13, "Squeeze", RELAXED, .downgrade = downgrade_empty_axes},
    {13, "Resize", REWORKED, .upgrade = upgrade_resize_placeholders, downgrade_resize_placeholders},
    {13, SOFTMAXES, DEFAULT_CHANGED, INT("axis", 1), .now = INT("axis", -1)},
    {13, SOFTMAXES, REWORKED, .upgrade = upgrade_softmax_flattening, downgrade_softmax_flattening},
    {13, "Split", ATTR_BECAME_INPUT, {"split"}, .index = 1, AS_INTS},

    {14, "BatchNormalization", ATTR_ADDED, INT("training_mode", 0)},
    {14, "BatchNormalization", REWORKED, .upgrade = upgrade_batch_norm_training},
    {14, RECURRENT, ATTR_ADDED, INT("layout", 0)},
    {14, "Reshape", ATTR_ADDED, INT("allowzero", 0), .downgrade = downgrade_reshape_zeros},

    {15, "BatchNormalization", RELAXED, .downgrade = downgrade_batch_norm_types},
    {15, "Shape", ATTR_ADDED, INT("start", 0)},
    {15, "Shape", ATTR_ADDED, {"end"}, .downgrade = downgrade_shape_end},

    {16, "RoiAlign", ATTR_ADDED, {"coordinate_transformation_mode"}},
    {16, "RoiAlign", DEFAULT_CHANGED, STRING("coordinate_transformation_mode", "output_half_pixel"),
     .now = STRING("coordinate_transformation_mode", "half_pixel")},
    {16, "ScatterElements ScatterND", ATTR_ADDED, STRING("reduction", "none")},

    {18, "LpPool", ATTR_ADDED, INT("ceil_mode", 0)},
    {18, "LpPool", ATTR_ADDED, {"dilations"}},
    {18, "OptionalGetElement OptionalHasElement", RELAXED, .downgrade = downgrade_optional_operand},
    {18, "Pad", INPUT_ADDED, .index = 3},
    {18, OTHER_REDUCTIONS, ATTR_BECAME_INPUT, {"axes"}, .index = 1, AS_INTS},
    {18, OTHER_REDUCTIONS, ATTR_ADDED, INT("noop_with_empty_axes", 0), .downgrade = downgrade_empty_axes},
    {18, "Resize", ATTR_ADDED, INT("antialias", 0)},
    {18, "Resize", ATTR_ADDED, {"axes"}},
    {18, "Resize", ATTR_ADDED, STRING("keep_aspect_ratio_policy", "stretch")},
    {18, "ScatterElements ScatterND", CHOICE_ADDED, STRING("reduction", "max")},
    {18, "ScatterElements ScatterND", CHOICE_ADDED, STRING("reduction", "min")},
    {18, "Split", REWORKED, .upgrade = upgrade_split_count, downgrade_split_count},

    {19, "AveragePool", ATTR_ADDED, {"dilations"}},
    {19, "Cast CastLike QuantizeLinear", ATTR_ADDED, INT("saturate", 1), .downgrade = downgrade_narrow_casts},
    {19, "Pad", CHOICE_ADDED, STRING("mode", "wrap")},
    {19, "Resize", CHOICE_ADDED, STRING("coordinate_transformation_mode", "half_pixel_symmetric")},

    {20, "DFT", DEFAULT_CHANGED, INT("axis", 1), .now = INT("axis", -2)},
    {20, "DFT", ATTR_BECAME_INPUT, {"axis"}, .index = 2, AS_INT},
    {20, "GridSample", CHOICE_RENAMED, STRING("mode", "bilinear"), "linear"},
    {20, "GridSample", CHOICE_RENAMED, STRING("mode", "bicubic"), "cubic"},
    {20, "GridSample", RELAXED, .downgrade = downgrade_grid_rank},

    {21, "DequantizeLinear QuantizeLinear", ATTR_ADDED, INT("block_size", 0)},
    {21, "GroupNormalization", ATTR_ADDED, INT("stash_type", 1)},
    {21, "GroupNormalization", REWORKED, .upgrade = upgrade_group_norm_scales},
    {21, "QuantizeLinear", ATTR_ADDED, INT("output_dtype", 0), .downgrade = downgrade_quantized_type},

    {22, "AveragePool LpPool MaxPool", RELAXED, .downgrade = downgrade_last_window},

    {23, "DequantizeLinear", ATTR_ADDED, INT("output_dtype", 0), .downgrade = downgrade_scale_type},
    {23, "QuantizeLinear", ATTR_ADDED, INT("precision", 0), .downgrade = downgrade_scale_type},

    {24, "Attention", INPUT_ADDED, .index = 6},
    {24, "Cast CastLike", ATTR_ADDED, STRING("round_mode", "up"), .downgrade = downgrade_narrow_casts},

    {25, "Attention", ATTR_ADDED, INT("left_window_size", -1)},
    {25, "Attention", ATTR_ADDED, INT("right_window_size", -1)},

    {27, "Range", ATTR_ADDED, INT("stash_type", 1)},

    {28, "Mod", RELAXED, .downgrade = downgrade_float_modulo},
    {28, "SpaceToDepth", ATTR_ADDED, STRING("mode", "DCR")},

    {29, "CausalConvWithState", ATTR_ADDED, INT("dilation", 1)},
    {29, "Gemm", RELAXED, .downgrade = downgrade_gemm_rank},
    {29, "HammingWindow", ATTR_ADDED, {"alpha"}},
    {29, "HammingWindow", ATTR_ADDED, {"beta"}},
    {29, "HammingWindow", DEFAULT_CHANGED, FLOAT("alpha", 25.0 / 46), .now = FLOAT("alpha", 0.54)},
    {29, "HammingWindow", DEFAULT_CHANGED, FLOAT("beta", 21.0 / 46), .now = FLOAT("beta", 0.46)},
    {29, "LinearAttention", ATTR_ADDED, INT("v_num_heads", 0)},
    {29, "LinearAttention", OUTPUT_ADDED, .index = 2},
    {29, "MeanVarianceNormalization", ATTR_ADDED, FLOAT("epsilon", 1e-9), .downgrade = downgrade_variance_axes},

    {NEVER, "DynamicSlice", OP_RENAMED, .name = "Slice"},
};

const int opset_change_count = COUNT_OF(opset_changes);
