/* The fields and enum values of TFLite and Circle that Planish uses. A test compares them, by name, with the packages
 * ai-edge-litert and circle-schema. */
#pragma once

#include "formats/wire/flat_field.h"

#define TFLITE_IDENTIFIER "TFL3"
#define CIRCLE_IDENTIFIER "CIR0"

typedef enum {
#define BUILTIN(name, code, options) BUILTIN_##name = (code),
#include "formats/tflite/builtins.def"
#undef BUILTIN
} Builtin;

typedef enum {
    TensorType_FLOAT32 = 0,
    TensorType_FLOAT16 = 1,
    TensorType_INT32 = 2,
    TensorType_UINT8 = 3,
    TensorType_INT64 = 4,
    TensorType_STRING = 5,
    TensorType_BOOL = 6,
    TensorType_INT16 = 7,
    TensorType_COMPLEX64 = 8,
    TensorType_INT8 = 9,
    TensorType_FLOAT64 = 10,
    TensorType_COMPLEX128 = 11,
    TensorType_UINT64 = 12,
    TensorType_RESOURCE = 13,
    TensorType_VARIANT = 14,
    TensorType_UINT32 = 15,
    TensorType_UINT16 = 16,
    TensorType_INT4 = 17,
    TensorType_BFLOAT16 = 18,
    TensorType_INT2 = 19,
    TensorType_UINT4 = 20,
    TensorType_FLOAT8_E4M3FN = 21,
    TensorType_FLOAT8_E5M2 = 22,
    TensorType_CIRCLE_UINT4 = -1,
} TensorType;

typedef enum { Padding_SAME = 0, Padding_VALID = 1 } Padding;

typedef enum {
    Activation_NONE = 0,
    Activation_RELU = 1,
    Activation_RELU_N1_TO_1 = 2,
    Activation_RELU6 = 3,
    Activation_TANH = 4,
} Activation;

enum { MirrorPadMode_REFLECT = 0, MirrorPadMode_SYMMETRIC = 1 };
enum { RoPEMode_GPT_NEOX = 0, RoPEMode_GPT_J = 1 };
enum { DimensionType_DENSE = 0, DimensionType_SPARSE_CSR = 1 };
enum { SparseIndexVector_Int32Vector = 1, SparseIndexVector_Uint16Vector = 2, SparseIndexVector_Uint8Vector = 3 };
enum { QuantizationDetails_BlockwiseQuantization = 2 };
enum { BuiltinOptions2_StableHLOCompositeOptions = 21 };

/* Fields, as Table_field. Those of operators' options are in options.h. */
enum {
    Model_version = FLAT_FIELD(0, U32, 0),
    Model_operator_codes = FLAT_VECTOR(1, TABLE),
    Model_subgraphs = FLAT_VECTOR(2, TABLE),
    Model_description = FLAT_VECTOR(3, U8),
    Model_buffers = FLAT_VECTOR(4, TABLE),
    Model_metadata = FLAT_VECTOR(6, TABLE),
    Model_signature_defs = FLAT_VECTOR(7, TABLE),
};

enum {
    OperatorCode_deprecated_builtin_code = FLAT_FIELD(0, I8, 0),
    OperatorCode_custom_code = FLAT_VECTOR(1, U8),
    OperatorCode_version = FLAT_FIELD(2, I32, 1),
    OperatorCode_builtin_code = FLAT_FIELD(3, I32, 0),
};

enum {
    SubGraph_tensors = FLAT_VECTOR(0, TABLE),
    SubGraph_inputs = FLAT_VECTOR(1, I32),
    SubGraph_outputs = FLAT_VECTOR(2, I32),
    SubGraph_operators = FLAT_VECTOR(3, TABLE),
    SubGraph_name = FLAT_VECTOR(4, U8),
    CircleSubGraph_data_format = FLAT_FIELD(5, I8, 0),
};

enum {
    Operator_opcode_index = FLAT_FIELD(0, U32, 0),
    Operator_inputs = FLAT_VECTOR(1, I32),
    Operator_outputs = FLAT_VECTOR(2, I32),
    Operator_builtin_options_type = FLAT_FIELD(3, U8, 0),
    Operator_builtin_options = FLAT_FIELD(4, TABLE, 0),
    Operator_custom_options = FLAT_VECTOR(5, U8),
    Operator_custom_options_format = FLAT_FIELD(6, I8, 0),
    Operator_intermediates = FLAT_VECTOR(8, I32),
    Operator_large_custom_options_offset = FLAT_FIELD(9, U64, 0),
    Operator_large_custom_options_size = FLAT_FIELD(10, U64, 0),
    Operator_builtin_options2_type = FLAT_FIELD(11, U8, 0),
    Operator_builtin_options2 = FLAT_FIELD(12, TABLE, 0),
};

enum {
    Tensor_shape = FLAT_VECTOR(0, I32),
    Tensor_type = FLAT_FIELD(1, I8, 0),
    Tensor_buffer = FLAT_FIELD(2, U32, 0),
    Tensor_name = FLAT_VECTOR(3, U8),
    Tensor_quantization = FLAT_FIELD(4, TABLE, 0),
    Tensor_is_variable = FLAT_FIELD(5, U8, 0),
    Tensor_sparsity = FLAT_FIELD(6, TABLE, 0),
    Tensor_shape_signature = FLAT_VECTOR(7, I32),
    Tensor_has_rank = FLAT_FIELD(8, U8, 0),
    Tensor_external_buffer = FLAT_FIELD(10, U32, 0),
    CircleTensor_compression_type = FLAT_FIELD(10, I8, 0),
};

enum {
    QuantizationParameters_min = FLAT_VECTOR(0, F32),
    QuantizationParameters_max = FLAT_VECTOR(1, F32),
    QuantizationParameters_scale = FLAT_VECTOR(2, F32),
    QuantizationParameters_zero_point = FLAT_VECTOR(3, I64),
    QuantizationParameters_details_type = FLAT_FIELD(4, U8, 0),
    QuantizationParameters_details = FLAT_FIELD(5, TABLE, 0),
    QuantizationParameters_quantized_dimension = FLAT_FIELD(6, I32, 0),
};

enum {
    BlockwiseQuantization_scales = FLAT_FIELD(0, I32, 0),
    BlockwiseQuantization_zero_points = FLAT_FIELD(1, I32, 0),
    BlockwiseQuantization_block_size = FLAT_FIELD(2, I32, 0),
    BlockwiseQuantization_block_shape = FLAT_VECTOR(3, I32),
};

enum {
    SparsityParameters_traversal_order = FLAT_VECTOR(0, I32),
    SparsityParameters_block_map = FLAT_VECTOR(1, I32),
    SparsityParameters_dim_metadata = FLAT_VECTOR(2, TABLE),
};

enum {
    DimensionMetadata_format = FLAT_FIELD(0, I8, 0),
    DimensionMetadata_dense_size = FLAT_FIELD(1, I32, 0),
    DimensionMetadata_array_segments_type = FLAT_FIELD(2, U8, 0),
    DimensionMetadata_array_segments = FLAT_FIELD(3, TABLE, 0),
    DimensionMetadata_array_indices_type = FLAT_FIELD(4, U8, 0),
    DimensionMetadata_array_indices = FLAT_FIELD(5, TABLE, 0),
};

enum {
    Int32Vector_values = FLAT_VECTOR(0, I32),
};

enum {
    Uint16Vector_values = FLAT_VECTOR(0, U16),
};

enum {
    Uint8Vector_values = FLAT_VECTOR(0, U8),
};

enum {
    Buffer_data = FLAT_VECTOR(0, U8),
    Buffer_offset = FLAT_FIELD(1, U64, 0),
    Buffer_size = FLAT_FIELD(2, U64, 0),
};

enum {
    Metadata_name = FLAT_VECTOR(0, U8),
    Metadata_buffer = FLAT_FIELD(1, U32, 0),
};

enum {
    SignatureDef_inputs = FLAT_VECTOR(0, TABLE),
    SignatureDef_outputs = FLAT_VECTOR(1, TABLE),
    SignatureDef_signature_key = FLAT_VECTOR(2, U8),
    SignatureDef_subgraph_index = FLAT_FIELD(4, U32, 0),
};

enum {
    TensorMap_name = FLAT_VECTOR(0, U8),
    TensorMap_tensor_index = FLAT_FIELD(1, U32, 0),
};
