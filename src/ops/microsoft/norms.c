/* Layer normalization, fused with the sum before it. */
#include "ops/microsoft/microsoft.h"
#include "ops/nn/heads.h"

static Attr epsilon_of(const Node *node) { return float_attr("epsilon", attr_float(node->attrs, "epsilon", 1e-12f)); }

/* Gives `count` of the result, the mean and the inverse deviation. `beta` may be NULL. */
static Value **normalize(Builder *b, const Node *node, Value *sum, Value *gamma, Value *beta, int count) {
    gamma = build_widened(b, gamma);
    if (beta) beta = build_widened(b, beta);
    return build_outputs(b, &op_LayerNormalization, ATTRS(epsilon_of(node)), VALUES(sum, gamma, beta), count);
}

enum { Y_OUT, MEAN_OUT, INVERSE_DEVIATION_OUT, SUM_OUT };

static Value *skip_sum(Builder *b, const Node *node, Value *bias, Value **out) {
    Value *sum = build_plus(b, build_plus(b, build_widened(b, node->in[0]), bias), node->in[1]);
    if (node->out_count > SUM_OUT) out[SUM_OUT] = build_cast(b, sum, node->in[0]->type.dtype);
    return sum;
}

static Status skip_decompose(Builder *b, const Node *node, Value **out) {
    int count = 1;
    for (int i = MEAN_OUT; i <= INVERSE_DEVIATION_OUT && i < node->out_count; i++)
        if (node->out[i]->uses) count = i + 1;
    Value *sum = skip_sum(b, node, node_input(node, 4), out);
    Value **normalized = normalize(b, node, sum, node->in[2], node_input(node, 3), count);
    for (int i = 0; i < count; i++)
        out[i] = i == Y_OUT ? build_cast(b, normalized[i], node->in[0]->type.dtype) : normalized[i];
    return b->status;
}

MICROSOFT_OP(SkipLayerNormalization, skip_decompose, .signature = "T T T T? T? -> T f32? f32? T?",
             .types = {FLOAT_TYPES & ~BIT(DT_F64)}, .attrs = "epsilon:f");

static Status skip_simplified_decompose(Builder *b, const Node *node, Value **out) {
    TRY(forbid_output(b, node, MEAN_OUT, "mean"));
    TRY(forbid_output(b, node, INVERSE_DEVIATION_OUT, "inv_std_var"));
    Value *sum = skip_sum(b, node, node_input(node, 3), out), *gamma = build_widened(b, node->in[2]);
    out[Y_OUT] =
        build_cast(b, EMIT_WITH(b, RMSNormalization, ATTRS(epsilon_of(node)), sum, gamma), node->in[0]->type.dtype);
    return b->status;
}

MICROSOFT_OP(SkipSimplifiedLayerNormalization, skip_simplified_decompose, .signature = "T T T T? -> T f32? f32? T?",
             .types = {FLOAT_TYPES & ~BIT(DT_F64)}, .attrs = "epsilon:f");

static Status simplified_decompose(Builder *b, const Node *node, Value **out) {
    TRY(forbid_output(b, node, 1, "inv_std_var"));
    out[0] = EMIT_WITH(b, RMSNormalization, node->attrs, node->in[0], node->in[1]);
    return b->status;
}

/* ONNX Runtime keeps this one in ONNX's own domain. */
const OpDef op_MsSimplifiedLayerNormalization = {.name = "SimplifiedLayerNormalization",
                                                 .signature = "T U -> U _?",
                                                 .types = {FLOAT_TYPES, FLOAT_TYPES},
                                                 .attrs = "axis:i epsilon:f stash_type:i",
                                                 .flags = OP_ANY_RANK,
                                                 .infer = infer_by_decomposing,
                                                 .decompose = simplified_decompose};

/* The number of tokens in each sequence, or zeros if there is no mask. */
static Value *mask_index(Builder *b, Value *ids, Value *mask) {
    if (mask) return EMIT_WITH(b, ReduceSum, ATTRS(int_attr("keepdims", 0)), mask, build_ints(b, INTS(1)));
    return EMIT(b, Expand, build_scalar(b, DT_I32, 0), build_axis_size(b, ids, 0));
}

enum { IDS_IN, SEGMENT_IDS_IN, WORDS_IN, POSITIONS_IN, SEGMENTS_IN, GAMMA_IN, BETA_IN, MASK_IN, POSITION_IDS_IN };

static bool is_quantized(const Node *node) { return node->op == &op_MsQEmbedLayerNormalization; }

/* An input, or rows of it, as floats. The quantized operator lists five scales after the mask, then the zero points. */
static Value *look_up(Builder *b, const Node *node, int input, Value *rows) {
    enum { TO_SCALE = MASK_IN + 1 - WORDS_IN, TO_ZERO = TO_SCALE + 5 };
    Value *x = rows ? EMIT(b, Gather, node->in[input], rows) : node->in[input];
    return is_quantized(node) ? EMIT(b, DequantizeLinear, x, node->in[input + TO_SCALE], node->in[input + TO_ZERO]) : x;
}

static Status embed_decompose(Builder *b, const Node *node, Value **out) {
    Value *ids = node->in[IDS_IN], *segment_ids = node->in[SEGMENT_IDS_IN];
    if (!segment_ids != !node->in[SEGMENTS_IN])
        return refuse(b, "segment_ids and segment_embedding must come together");
    Value *position_ids = is_quantized(node) ? NULL : node_input(node, POSITION_IDS_IN);
    if (!position_ids) position_ids = build_positions(b, build_axis_size(b, ids, 1));

    Value *words = look_up(b, node, WORDS_IN, ids);
    Value *sum = build_plus(b, build_widened(b, words), look_up(b, node, POSITIONS_IN, position_ids));
    if (segment_ids) sum = build_plus(b, sum, look_up(b, node, SEGMENTS_IN, segment_ids));
    Value *gamma = look_up(b, node, GAMMA_IN, NULL), *beta = look_up(b, node, BETA_IN, NULL);
    out[0] = build_cast(b, normalize(b, node, sum, gamma, beta, 1)[0], words->type.dtype);
    if (node->out_count > 1) out[1] = mask_index(b, ids, node_input(node, MASK_IN));
    if (node->out_count > 2) out[2] = build_cast(b, sum, words->type.dtype);
    return b->status;
}

MICROSOFT_OP(EmbedLayerNormalization, embed_decompose, .signature = "i32 i32? T T T? T T i32? i32? -> T i32? T?",
             .types = {FLOAT_TYPES}, .attrs = "epsilon:f mask_index_type:i");
MICROSOFT_OP(QEmbedLayerNormalization, embed_decompose, .types = {BYTE_TYPES}, .attrs = "epsilon:f mask_index_type:i",
             .signature = "i32 i32? T T T? T T i32? f32 f32 f32? f32 f32 T T T? T T -> f32 i32?");
