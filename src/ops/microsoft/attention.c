/* Attention, QAttention and MultiHeadAttention, which differ in where their queries, keys and values come from. */
#include "ops/microsoft/attention.h"
#include "ops/microsoft/integer_matmul.h"
#include "ops/microsoft/microsoft.h"
#include "ops/nn/heads.h"
#include "ops/shape/slice.h"

/* All but the masks are split into heads. From the past on they may be NULL. */
typedef struct {
    Value *q, *k, *v, *past_k, *past_v;
    Value *padding, *bias;
} Operands;

Attrs with_given_scale(Builder *b, const Node *node, Attrs attrs) {
    const float scale = attr_float(node->attrs, "scale", 0);
    return scale == 0 ? attrs : attrs_with(builder_arena(b), attrs, float_attr("scale", scale));
}

Value **build_split_last(Builder *b, Value *x, Value *sizes, int count) {
    return build_outputs(b, &op_Split, ATTRS(int_attr("axis", -1)), VALUES(x, sizes), count);
}

/* A row of a matrix, as a column; zeros if there is no such row. */
static Value *row_or_zeros(Builder *b, Value *matrix, int row) {
    Value *rows = build_slice(b, matrix, 0, row, row + 1);
    return build_cast(b, EMIT(b, Transpose, EMIT(b, ReduceSum, rows, build_ints(b, INTS(0)))), DT_I64);
}

/* The vector holds where each sequence ends, and then perhaps where each starts. */
static Value *visible_between(Builder *b, Value *bounds, Value *batch, Value *total) {
    Value *rows = EMIT(b, Min, EMIT(b, Div, build_axis_size(b, bounds, 0), batch), build_ints(b, INTS(2)));
    Value *matrix = build_reshape_to(b, bounds, VALUES(rows, batch)), *keys = build_positions(b, total);
    Value *before_end = EMIT(b, Less, keys, row_or_zeros(b, matrix, 0));
    return EMIT(b, And, before_end, EMIT(b, GreaterOrEqual, keys, row_or_zeros(b, matrix, 1)));
}

/* What is added to the scores of padding is finite, so a row of nothing else still has a softmax. */
static Value *padding_bias(Builder *b, const Node *node, const Operands *o) {
    Value *total = build_axis_size(b, o->k, 2);
    if (o->past_k) total = EMIT(b, Add, total, build_axis_size(b, o->past_k, 2));
    Value *visible = value_rank(o->padding) == 1
                         ? visible_between(b, o->padding, build_axis_size(b, o->q, 0), total)
                         : EMIT(b, Expand, EMIT(b, Greater, o->padding, build_scalar(b, DT_I32, 0)), total);
    visible = EMIT(b, Unsqueeze, visible, build_ints(b, value_rank(o->padding) == 3 ? INTS(1) : INTS(1, 2)));
    Value *hidden = build_scalar(b, DT_F32, attr_float(node->attrs, "mask_filter_value", -10000));
    return EMIT(b, Where, visible, build_scalar(b, DT_F32, 0), hidden);
}

/* Gives the result, the keys and the values. */
static Status attend(Builder *b, const Node *node, const Operands *o, Value *results[3]) {
    Value *bias = o->bias;
    if (o->padding) {
        TRY(require_rank(b, o->padding, "the mask", 1, 4));
        if (value_rank(o->padding) == 4) return unsupported(b, "a mask of rank 4 is not supported");
        bias = build_plus(b, padding_bias(b, node, o), bias);
    }
    const Attr causal = int_attr("is_causal", attr_int(node->attrs, "unidirectional", 0) != 0);
    Value **out = build_outputs(b, &op_Attention, with_given_scale(b, node, ATTRS(causal)),
                                VALUES(o->q, o->k, o->v, bias, o->past_k, o->past_v), 3);
    results[0] = build_merge_heads(b, out[0]);
    results[1] = out[1];
    results[2] = out[2];
    return b->status;
}

/* The projection holds the queries, keys and values side by side; the past and the present stack keys and values. */
static Status attend_to_self(Builder *b, const Node *node, Value *projection, Value *past, Operands o, Value **out) {
    int64_t heads;
    TRY(forbid_flag(b, node, "do_rotary"));
    TRY(forbid_flag(b, node, "past_present_share_buffer"));
    TRY(read_count(b, node->attrs, "num_heads", 0, &heads));
    const Ints given = attr_ints(node->attrs, "qkv_hidden_sizes");
    Value *sizes = given.count ? build_ints(b, given)
                               : EMIT(b, Div, build_axis_size(b, projection, -1), build_ints(b, INTS(3, 3, 3)));
    Value **parts = build_split_last(b, projection, sizes, 3);
    o.q = build_split_heads(b, parts[0], heads);
    o.k = build_split_heads(b, parts[1], heads);
    o.v = build_split_heads(b, parts[2], heads);
    if (past) {
        o.past_k = EMIT(b, Gather, past, build_int(b, 0));
        o.past_v = EMIT(b, Gather, past, build_int(b, 1));
    }

    Value *results[3];
    TRY(attend(b, node, &o, results));
    out[0] = results[0];
    if (node->out_count == 1) return OK;
    Value *first = build_ints(b, INTS(0)), *keys = EMIT(b, Unsqueeze, results[1], first);
    out[1] = EMIT_WITH(b, Concat, ATTRS(int_attr("axis", 0)), keys, EMIT(b, Unsqueeze, results[2], first));
    return b->status;
}

#define SHARED_ATTRS "mask_filter_value:f num_heads:i! scale:f unidirectional:i"

static Status attention_decompose(Builder *b, const Node *node, Value **out) {
    enum { X_IN, WEIGHTS_IN, BIAS_IN, MASK_IN, PAST_IN, SCORE_BIAS_IN };
    Value *projection = build_plus(b, EMIT(b, MatMul, node->in[X_IN], node->in[WEIGHTS_IN]), node_input(node, BIAS_IN));
    const Operands masks = {.padding = node_input(node, MASK_IN), .bias = node_input(node, SCORE_BIAS_IN)};
    return attend_to_self(b, node, projection, node_input(node, PAST_IN), masks, out);
}

MICROSOFT_OP(Attention, attention_decompose, .signature = "T T T? i32? T? T? i32? -> T T?", .types = {FLOAT_TYPES},
             .attrs = SHARED_ATTRS
             " do_rotary:i past_present_share_buffer:i qkv_hidden_sizes:I rotary_embedding_dim:i");

static Status quantized_decompose(Builder *b, const Node *node, Value **out) {
    enum { X_IN, WEIGHTS_IN, BIAS_IN, X_SCALE_IN, WEIGHT_SCALE_IN, MASK_IN, X_ZERO_IN, WEIGHT_ZERO_IN, PAST_IN };
    const Quantized x = {node->in[X_IN], node->in[X_SCALE_IN], node_input(node, X_ZERO_IN)};
    const Quantized weights = {node->in[WEIGHTS_IN], node->in[WEIGHT_SCALE_IN], node_input(node, WEIGHT_ZERO_IN)};
    return attend_to_self(b, node, build_integer_matmul(b, x, weights, node->in[BIAS_IN]), node_input(node, PAST_IN),
                          (Operands){.padding = node_input(node, MASK_IN)}, out);
}

MICROSOFT_OP(QAttention, quantized_decompose, .signature = "T U V V V i32? T? U? V? -> V V?",
             .types = {BYTE_TYPES, BYTE_TYPES, FLOAT_TYPES},
             .attrs = SHARED_ATTRS " do_rotary:i past_present_share_buffer:i");

enum { Q_IN, K_IN, V_IN, BIASES_IN, PADDING_IN, SCORE_BIAS_IN, PAST_K_IN, PAST_V_IN, PAST_LENGTH_IN, BEAMS_IN };

/* Keys and values that come in heads are cached ones, which have their bias already. */
static Status split_with_bias(Builder *b, const Node *node, Value *split[3]) {
    static const char *const names[] = {"query", "key", "value"};
    int64_t heads;
    TRY(read_count(b, node->attrs, "num_heads", 0, &heads));
    if (!node_input(node, K_IN) || !node_input(node, V_IN))
        return unsupported(b, "packed keys and values are not supported");
    Value *biases = node_input(node, BIASES_IN), *width = build_axis_size(b, node->in[Q_IN], -1);
    Value *borders[] = {build_ints(b, INTS(0)), width, EMIT(b, Add, width, width), build_ints(b, INTS(INT64_MAX))};
    for (int i = Q_IN; i <= V_IN; i++) {
        split[i] = node->in[i];
        TRY(require_rank(b, split[i], names[i], 3, i == Q_IN ? 3 : 4));
        if (value_rank(split[i]) == 4) continue;
        Value *bias = biases ? EMIT(b, Slice, biases, borders[i], borders[i + 1]) : NULL;
        split[i] = build_split_heads(b, build_plus(b, split[i], bias), heads);
    }
    return b->status;
}

static Status multi_head_decompose(Builder *b, const Node *node, Value **out) {
    TRY(forbid_input(b, node, PAST_LENGTH_IN, "past_sequence_length"));
    TRY(forbid_input(b, node, BEAMS_IN, "cache_indirection"));
    TRY(forbid_output(b, node, 3, "qk"));
    Value *split[3], *results[3];
    TRY(split_with_bias(b, node, split));
    const Operands o = {split[Q_IN],
                        split[K_IN],
                        split[V_IN],
                        node_input(node, PAST_K_IN),
                        node_input(node, PAST_V_IN),
                        node_input(node, PADDING_IN),
                        node_input(node, SCORE_BIAS_IN)};
    TRY(attend(b, node, &o, results));
    for (int i = 0; i < node->out_count && i < COUNT_OF(results); i++)
        out[i] = results[i];
    return OK;
}

MICROSOFT_OP(MultiHeadAttention, multi_head_decompose, .signature = "T T? T? T? i32? T? T? T? i32? i32? -> T T? T? _?",
             .types = {FLOAT_TYPES}, .attrs = SHARED_ATTRS);
