/* When operators, and their element types, came into ONNX. The reader has no need to know: it takes any at any opset.
 * Rules keep the types that they find, so types from before the oldest opset that is written are not listed. */
#include "formats/onnx/lower.h"

#define SHORT_INTS (BYTE_TYPES | BIT(DT_I16) | BIT(DT_U16))
#define BF16 BIT(DT_BF16)
#define FLOAT8S (BIT(DT_F8E4M3FN) | BIT(DT_F8E4M3FNUZ) | BIT(DT_F8E5M2) | BIT(DT_F8E5M2FNUZ))
#define NARROW (NARROW_FLOAT_TYPES | NARROW_INT_TYPES)
#define QUANTIZERS "DequantizeLinear QuantizeLinear"

const Addition opset_additions[] = {
    {7, "Acos Asin Atan Cos Multinomial Sin Tan"},
    {8, "Expand Scan"},

    /* Resize and ScatterElements have ancestors of other names. */
    {9, "Acosh Asinh Atanh Compress ConstantOfShape Cosh Erf EyeLike IsNaN MaxUnpool MeanVarianceNormalization NonZero "
        "OneHot ScatterElements Shrink Sign Sinh TfIdfVectorizer Where"},
    {9, "Cast", BIT(DT_STRING), .operand = ANY_OPERAND},
    {9, "Flatten", ~(DTypeSet)FLOAT_TYPES},
    {9, "Gemm Greater Less MatMul PRelu", INT_TYPES},

    {10, "ConvInteger DequantizeLinear IsInf MatMulInteger Mod NonMaxSuppression QLinearConv QLinearMatMul "
         "QuantizeLinear ReverseSequence RoiAlign StringNormalizer ThresholdedRelu"},

    {11,
     "BitShift ConcatFromSequence CumSum Det DynamicQuantizeLinear GatherElements GatherND Range Round ScatterND "
     "SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceLength SplitToSequence Unique"},
    {11, "Equal", FLOAT_TYPES | SHORT_INTS | UNSIGNED_TYPES},
    {11, "Pad TopK", INT_TYPES},

    {12, "Celu Einsum GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"},
    {12, "Clip Max Min", INT_TYPES & ~SHORT_INTS},
    {12, "Clip Max MaxPool Min ReduceMax ReduceMin", SHORT_INTS, DT_F32},
    {12, "Pow", INT_TYPES, DT_F64},

    {13, NULL, BF16, .operand = ANY_OPERAND},
    {13, "If Loop", .operand = ANY_OPERAND, .sequences = true},
    {13, "Pad", BIT(DT_BOOL), DT_F32},
    {13, "Pad", BIT(DT_STRING) | BIT(DT_C64) | BIT(DT_C128)},

    {14, "HardSwish Trilu"},
    {14, "Add Div Mul Sub", SHORT_INTS, DT_I32},
    {14, "BatchNormalization CumSum", BF16, DT_F32},
    {14, "CumSum", BIT(DT_F16), DT_F32},
    {14, "Identity", .sequences = true},
    {14, "Relu", INT_TYPES},

    {15, "Bernoulli CastLike Optional OptionalGetElement OptionalHasElement"},
    {15, "Pow", BF16, DT_F32, 1},
    {15, NULL, .operand = ANY_OPERAND, .optionals = true},

    {16, "GridSample"},
    {16, "GreaterOrEqual LeakyRelu LessOrEqual PRelu", BF16, DT_F32},
    {16, "Where", BF16, DT_F32, 1},
    {16, "Identity If Loop Scan", .operand = ANY_OPERAND, .optionals = true},
    {16, "If Loop Scan", BF16, .operand = ANY_OPERAND},

    {17, "BlackmanWindow DFT HammingWindow HannWindow LayerNormalization MelWeightMatrix STFT SequenceMap"},
    {18, "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im Mish"},

    {19, "DeformConv"},
    {19, NULL, FLOAT8S, .operand = ANY_OPERAND},
    {19, "Equal", BIT(DT_STRING)},
    {19, "DequantizeLinear", HALF_TYPES, DT_F32, 1},
    {19, "QuantizeLinear", HALF_TYPES, .operand = ANY_OPERAND},

    {20, "AffineGrid Gelu ImageDecoder RegexFullMatch StringConcat StringSplit"},
    {20, "ConstantOfShape", BF16 | FLOAT8S, .operand = OUTPUTS},
    {20, "IsInf", HALF_TYPES | FLOAT8S, DT_F32},
    {20, "IsNaN", FLOAT8S, DT_F32},
    {20, "ReduceMax ReduceMin", BIT(DT_BOOL), DT_U8},

    /* ONNX has withdrawn the GroupNormalization of opset 18. */
    {21, "GroupNormalization"},
    {21, NULL, BIT(DT_U4) | BIT(DT_I4), .operand = ANY_OPERAND},
    {21, QUANTIZERS, BIT(DT_U16) | BIT(DT_I16), .operand = ANY_OPERAND},
    {21, "Flatten Pad Squeeze Transpose Unsqueeze", FLOAT8S},
    {21, "QLinearMatMul", FLOAT8S | HALF_TYPES, .operand = ANY_OPERAND},

    {22,
     "Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cos Cosh DeformConv Det Elu GRU "
     "GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample HardSigmoid HardSwish InstanceNormalization LSTM "
     "LpNormalization LpPool MaxPool MaxRoiPool MaxUnpool Mish NegativeLogLikelihoodLoss RNN RoiAlign Round Selu Sin "
     "Sinh Softplus Softsign Tan ThresholdedRelu",
     BF16, DT_F32},
    {22, "Bernoulli EyeLike Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike", BF16,
     .operand = ANY_OPERAND},
    {22, "Dropout", FLOAT8S},

    {23, "Attention RMSNormalization RotaryEmbedding"},
    {23, NULL, BIT(DT_F4E2M1), .operand = ANY_OPERAND},

    {24, "Swish TensorScatter"},
    {24, NULL, BIT(DT_F8E8M0), .operand = ANY_OPERAND},
    {24, "TopK", BF16, DT_F32},
    {24, "SplitToSequence", BF16},

    {25, NULL, BIT(DT_U2) | BIT(DT_I2), .operand = ANY_OPERAND},
    {26, "BitCast CumProd"},

    {27, "CausalConvWithState LinearAttention"},
    {27, "Range", HALF_TYPES, DT_F32},

    {28, "SwiGLU"},
    {28, NULL, BIT(DT_F6E2M3) | BIT(DT_F6E3M2), .operand = ANY_OPERAND},
    {28, "BitShift", SIGNED_TYPES},
    {28, "Celu", HALF_TYPES | BIT(DT_F64)},
    {28, "Compress Einsum ReverseSequence Unique", BF16, DT_F32},
    {28, "OneHot", BF16, DT_F32, 2},
    {28, "Optional OptionalGetElement OptionalHasElement", BF16 | NARROW, .operand = ANY_OPERAND},

    {29, "DequantizePacked Expm1 GeGLU GroupedMatMul Log1p LogCumSumExp Pack Unpack"},
    {29, "GatherND ScatterND", BIT(DT_I32), DT_I64, 1},
};

const int opset_addition_count = COUNT_OF(opset_additions);

static bool is_of_operators(const Addition *addition) {
    return !addition->types && !addition->sequences && !addition->optionals;
}

int64_t onnx_first_opset(const char *op) {
    for (int i = 0; i < opset_addition_count; i++)
        if (is_of_operators(&opset_additions[i]) && is_listed(opset_additions[i].ops, op))
            return opset_additions[i].since;
    return 1;
}

static bool is_added(const Value *value, const Addition *addition, const Type **type) {
    if (!value || !value->type.dtype) return false;
    *type = &value->type;
    return dtype_in(value->type.dtype, addition->types) || (addition->sequences && value->type.is_sequence) ||
           (addition->optionals && value->type.is_optional);
}

bool relies_on(const Node *node, const Addition *addition, const Type **type) {
    if (addition->operand >= 0) return is_added(node_input(node, addition->operand), addition, type);
    for (int i = 0; i < node_operand_count(node) && addition->operand == ANY_OPERAND; i++)
        if (is_added(node->in[i], addition, type)) return true;
    for (int i = 0; i < node->out_count; i++)
        if (is_added(node->out[i], addition, type)) return true;
    return false;
}
