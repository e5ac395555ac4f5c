/* The options of builtin operators: field `stride_w` of the table Conv2DOptions is Conv2D_stride_w. */
#pragma once

#include "formats/tflite/schema.h"

enum {
    Conv2D_padding = FLAT_FIELD(0, I8, 0),
    Conv2D_stride_w = FLAT_FIELD(1, I32, 0),
    Conv2D_stride_h = FLAT_FIELD(2, I32, 0),
    Conv2D_fused_activation_function = FLAT_FIELD(3, I8, 0),
    Conv2D_dilation_wfactor = FLAT_FIELD(4, I32, 1),
    Conv2D_dilation_hfactor = FLAT_FIELD(5, I32, 1),
    Conv2D_quantized_bias_type = FLAT_FIELD(6, I8, 0),
};

enum {
    Conv3D_padding = FLAT_FIELD(0, I8, 0),
    Conv3D_stride_d = FLAT_FIELD(1, I32, 0),
    Conv3D_stride_w = FLAT_FIELD(2, I32, 0),
    Conv3D_stride_h = FLAT_FIELD(3, I32, 0),
    Conv3D_fused_activation_function = FLAT_FIELD(4, I8, 0),
    Conv3D_dilation_dfactor = FLAT_FIELD(5, I32, 1),
    Conv3D_dilation_wfactor = FLAT_FIELD(6, I32, 1),
    Conv3D_dilation_hfactor = FLAT_FIELD(7, I32, 1),
};

enum {
    Pool2D_padding = FLAT_FIELD(0, I8, 0),
    Pool2D_stride_w = FLAT_FIELD(1, I32, 0),
    Pool2D_stride_h = FLAT_FIELD(2, I32, 0),
    Pool2D_filter_width = FLAT_FIELD(3, I32, 0),
    Pool2D_filter_height = FLAT_FIELD(4, I32, 0),
    Pool2D_fused_activation_function = FLAT_FIELD(5, I8, 0),
};

enum {
    DepthwiseConv2D_padding = FLAT_FIELD(0, I8, 0),
    DepthwiseConv2D_stride_w = FLAT_FIELD(1, I32, 0),
    DepthwiseConv2D_stride_h = FLAT_FIELD(2, I32, 0),
    DepthwiseConv2D_depth_multiplier = FLAT_FIELD(3, I32, 0),
    DepthwiseConv2D_fused_activation_function = FLAT_FIELD(4, I8, 0),
    DepthwiseConv2D_dilation_wfactor = FLAT_FIELD(5, I32, 1),
    DepthwiseConv2D_dilation_hfactor = FLAT_FIELD(6, I32, 1),
};

enum {
    SVDF_rank = FLAT_FIELD(0, I32, 0),
    SVDF_fused_activation_function = FLAT_FIELD(1, I8, 0),
    SVDF_asymmetric_quantize_inputs = FLAT_FIELD(2, U8, 0),
};

enum {
    RNN_fused_activation_function = FLAT_FIELD(0, I8, 0),
    RNN_asymmetric_quantize_inputs = FLAT_FIELD(1, U8, 0),
};

enum {
    SequenceRNN_time_major = FLAT_FIELD(0, U8, 0),
    SequenceRNN_fused_activation_function = FLAT_FIELD(1, I8, 0),
    SequenceRNN_asymmetric_quantize_inputs = FLAT_FIELD(2, U8, 0),
};

enum {
    BidirectionalSequenceRNN_time_major = FLAT_FIELD(0, U8, 0),
    BidirectionalSequenceRNN_fused_activation_function = FLAT_FIELD(1, I8, 0),
    BidirectionalSequenceRNN_merge_outputs = FLAT_FIELD(2, U8, 0),
    BidirectionalSequenceRNN_asymmetric_quantize_inputs = FLAT_FIELD(3, U8, 0),
};

enum {
    FullyConnected_fused_activation_function = FLAT_FIELD(0, I8, 0),
    FullyConnected_weights_format = FLAT_FIELD(1, I8, 0),
    FullyConnected_keep_num_dims = FLAT_FIELD(2, U8, 0),
    FullyConnected_asymmetric_quantize_inputs = FLAT_FIELD(3, U8, 0),
    FullyConnected_quantized_bias_type = FLAT_FIELD(4, I8, 0),
    FullyConnected_quant_spec = FLAT_VECTOR(5, U8),
};

enum { Softmax_beta = FLAT_FIELD(0, F32, 0) };

enum {
    Concatenation_axis = FLAT_FIELD(0, I32, 0),
    Concatenation_fused_activation_function = FLAT_FIELD(1, I8, 0),
};

enum {
    Add_fused_activation_function = FLAT_FIELD(0, I8, 0),
    Add_pot_scale_int16 = FLAT_FIELD(1, U8, 1),
};

enum { Mul_fused_activation_function = FLAT_FIELD(0, I8, 0) };

enum { L2Norm_fused_activation_function = FLAT_FIELD(0, I8, 0) };

enum {
    LocalResponseNormalization_radius = FLAT_FIELD(0, I32, 0),
    LocalResponseNormalization_bias = FLAT_FIELD(1, F32, 0),
    LocalResponseNormalization_alpha = FLAT_FIELD(2, F32, 0),
    LocalResponseNormalization_beta = FLAT_FIELD(3, F32, 0),
};

enum {
    LSTM_fused_activation_function = FLAT_FIELD(0, I8, 0),
    LSTM_cell_clip = FLAT_FIELD(1, F32, 0),
    LSTM_proj_clip = FLAT_FIELD(2, F32, 0),
    LSTM_kernel_type = FLAT_FIELD(3, I8, 0),
    LSTM_asymmetric_quantize_inputs = FLAT_FIELD(4, U8, 0),
};

enum {
    UnidirectionalSequenceLSTM_fused_activation_function = FLAT_FIELD(0, I8, 0),
    UnidirectionalSequenceLSTM_cell_clip = FLAT_FIELD(1, F32, 0),
    UnidirectionalSequenceLSTM_proj_clip = FLAT_FIELD(2, F32, 0),
    UnidirectionalSequenceLSTM_time_major = FLAT_FIELD(3, U8, 0),
    UnidirectionalSequenceLSTM_asymmetric_quantize_inputs = FLAT_FIELD(4, U8, 0),
    UnidirectionalSequenceLSTM_diagonal_recurrent_tensors = FLAT_FIELD(5, U8, 0),
};

enum {
    BidirectionalSequenceLSTM_fused_activation_function = FLAT_FIELD(0, I8, 0),
    BidirectionalSequenceLSTM_cell_clip = FLAT_FIELD(1, F32, 0),
    BidirectionalSequenceLSTM_proj_clip = FLAT_FIELD(2, F32, 0),
    BidirectionalSequenceLSTM_merge_outputs = FLAT_FIELD(3, U8, 0),
    BidirectionalSequenceLSTM_time_major = FLAT_FIELD(4, U8, 1),
    BidirectionalSequenceLSTM_asymmetric_quantize_inputs = FLAT_FIELD(5, U8, 0),
};

enum {
    ResizeBilinear_align_corners = FLAT_FIELD(2, U8, 0),
    ResizeBilinear_half_pixel_centers = FLAT_FIELD(3, U8, 0),
};

enum {
    ResizeNearestNeighbor_align_corners = FLAT_FIELD(0, U8, 0),
    ResizeNearestNeighbor_half_pixel_centers = FLAT_FIELD(1, U8, 0),
};

enum { Reshape_new_shape = FLAT_VECTOR(0, I32) };

enum { SpaceToDepth_block_size = FLAT_FIELD(0, I32, 0) };

enum { DepthToSpace_block_size = FLAT_FIELD(0, I32, 0) };

enum {
    Sub_fused_activation_function = FLAT_FIELD(0, I8, 0),
    Sub_pot_scale_int16 = FLAT_FIELD(1, U8, 1),
};

enum { Div_fused_activation_function = FLAT_FIELD(0, I8, 0) };

enum {
    Gather_axis = FLAT_FIELD(0, I32, 0),
    Gather_batch_dims = FLAT_FIELD(1, I32, 0),
};

enum { Reducer_keep_dims = FLAT_FIELD(0, U8, 0) };

enum { Squeeze_squeeze_dims = FLAT_VECTOR(0, I32) };

enum { Split_num_splits = FLAT_FIELD(0, I32, 0) };

enum { SplitV_num_splits = FLAT_FIELD(0, I32, 0) };

enum {
    StridedSlice_begin_mask = FLAT_FIELD(0, I32, 0),
    StridedSlice_end_mask = FLAT_FIELD(1, I32, 0),
    StridedSlice_ellipsis_mask = FLAT_FIELD(2, I32, 0),
    StridedSlice_new_axis_mask = FLAT_FIELD(3, I32, 0),
    StridedSlice_shrink_axis_mask = FLAT_FIELD(4, I32, 0),
    StridedSlice_offset = FLAT_FIELD(5, U8, 0),
};

enum {
    Cast_in_data_type = FLAT_FIELD(0, I8, 0),
    Cast_out_data_type = FLAT_FIELD(1, I8, 0),
};

enum { ArgMax_output_type = FLAT_FIELD(0, I8, 0) };

enum { ArgMin_output_type = FLAT_FIELD(0, I8, 0) };

enum {
    TransposeConv_padding = FLAT_FIELD(0, I8, 0),
    TransposeConv_stride_w = FLAT_FIELD(1, I32, 0),
    TransposeConv_stride_h = FLAT_FIELD(2, I32, 0),
    TransposeConv_fused_activation_function = FLAT_FIELD(3, I8, 0),
    TransposeConv_quantized_bias_type = FLAT_FIELD(4, I8, 0),
};

enum { Shape_out_type = FLAT_FIELD(0, I8, 0) };

enum {
    FakeQuant_min = FLAT_FIELD(0, F32, 0),
    FakeQuant_max = FLAT_FIELD(1, F32, 0),
    FakeQuant_num_bits = FLAT_FIELD(2, I32, 0),
    FakeQuant_narrow_range = FLAT_FIELD(3, U8, 0),
};

enum {
    Pack_values_count = FLAT_FIELD(0, I32, 0),
    Pack_axis = FLAT_FIELD(1, I32, 0),
};

enum { OneHot_axis = FLAT_FIELD(0, I32, 0) };

enum {
    Unpack_num = FLAT_FIELD(0, I32, 0),
    Unpack_axis = FLAT_FIELD(1, I32, 0),
};

enum { LeakyRelu_alpha = FLAT_FIELD(0, F32, 0) };

enum { MirrorPad_mode = FLAT_FIELD(0, I8, 0) };

enum { Unique_idx_out_type = FLAT_FIELD(0, I8, 2) };

enum {
    ReverseSequence_seq_dim = FLAT_FIELD(0, I32, 0),
    ReverseSequence_batch_dim = FLAT_FIELD(1, I32, 0),
};

enum {
    If_then_subgraph_index = FLAT_FIELD(0, I32, 0),
    If_else_subgraph_index = FLAT_FIELD(1, I32, 0),
};

enum { CallOnce_init_subgraph_index = FLAT_FIELD(0, I32, 0) };

enum {
    While_cond_subgraph_index = FLAT_FIELD(0, I32, 0),
    While_body_subgraph_index = FLAT_FIELD(1, I32, 0),
};

enum {
    BatchMatMul_adj_x = FLAT_FIELD(0, U8, 0),
    BatchMatMul_adj_y = FLAT_FIELD(1, U8, 0),
    BatchMatMul_asymmetric_quantize_inputs = FLAT_FIELD(2, U8, 0),
};

enum {
    Cumsum_exclusive = FLAT_FIELD(0, U8, 0),
    Cumsum_reverse = FLAT_FIELD(1, U8, 0),
};

enum {
    VarHandle_container = FLAT_VECTOR(0, U8),
    VarHandle_shared_name = FLAT_VECTOR(1, U8),
};

enum {
    Random_seed = FLAT_FIELD(0, I64, 0),
    Random_seed2 = FLAT_FIELD(1, I64, 0),
};

enum { Bucketize_boundaries = FLAT_VECTOR(0, F32) };

enum { Gelu_approximate = FLAT_FIELD(0, U8, 0) };

enum {
    StableHLOComposite_name = FLAT_VECTOR(0, U8),
    StableHLOComposite_decomposition_subgraph_index = FLAT_FIELD(1, I32, 0),
    StableHLOComposite_composite_attributes = FLAT_VECTOR(2, U8),
    StableHLOComposite_composite_attributes_format = FLAT_FIELD(3, I8, 0),
    StableHLOComposite_version = FLAT_FIELD(4, I32, 0),
};

/* Circle's own. */
enum { InstanceNorm_epsilon = FLAT_FIELD(0, F32, 0), InstanceNorm_fused_activation_function = FLAT_FIELD(1, I8, 0) };
enum { RmsNorm_epsilon = FLAT_FIELD(0, F32, 0) };
enum { RoPE_mode = FLAT_FIELD(0, I32, 0) };
