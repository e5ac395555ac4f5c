/* GroupQueryAttention and RotaryEmbedding. */
#include "ops/microsoft/attention.h"
#include "ops/microsoft/microsoft.h"
#include "ops/nn/heads.h"
#include "ops/shape/transpose.h"

/* A cache has a column for each pair. */
static Status rotated_width(Builder *b, const Value *cache, int64_t *width) {
    TRY(require_rank(b, cache, "cos_cache", 2, 2));
    const Dim pairs = cache->type.shape.dims[1];
    if (!dim_is_const(pairs)) return unsupported(b, "the width of cos_cache must be known before the model runs");
    if (pairs < 1 || pairs > INT32_MAX) return refuse(b, "cos_cache has %" PRId64 " columns", pairs);
    *width = 2 * pairs;
    return OK;
}

/* Rows of `length` consecutive positions, one for each start. */
static Value *positions_from(Builder *b, Value *starts, Value *length) {
    return EMIT(b, Add, EMIT(b, Reshape, starts, build_ints(b, INTS(-1, 1))), build_positions(b, length));
}

static Status rotary_decompose(Builder *b, const Node *node, Value **out) {
    Value *x = node->in[0], *positions = node->in[1], *cosines = node->in[2], *sines = node->in[3];
    TRY(forbid_flag(b, node, "is_packed_batching"));
    if (attr_float(node->attrs, "scale", 1) != 1) return unsupported(b, "a scale other than 1 is not supported");
    TRY(require_rank(b, x, "the input", 3, 4));
    TRY(require_rank(b, positions, "position_ids", 0, 2));
    if (value_rank(positions) < 2) positions = positions_from(b, positions, build_axis_size(b, x, -2));

    /* Without num_heads, a head is as wide as what is rotated. */
    const bool finds_heads = value_rank(x) == 3 && !attr_int(node->attrs, "num_heads", 0);
    if (finds_heads) {
        Value *width = EMIT(b, Mul, build_axis_size(b, cosines, -1), build_int(b, 2));
        x = build_split_axis(b, x, 2, EMIT(b, Div, build_axis_size(b, x, 2), width));
        x = build_transpose(b, x, INTS(0, 2, 1, 3));
    }
    out[0] = EMIT_WITH(b, RotaryEmbedding, attrs_for(b, node, &op_RotaryEmbedding), x, cosines, sines, positions);
    if (finds_heads) out[0] = build_merge_heads(b, out[0]);
    return b->status;
}

MICROSOFT_OP(RotaryEmbedding, rotary_decompose, .signature = "T i64 T T -> T", .types = {FLOAT_TYPES},
             .attrs = "interleaved:i is_packed_batching:i num_heads:i rotary_embedding_dim:i scale:f");

enum {
    Q_IN,
    K_IN,
    V_IN,
    PAST_K_IN,
    PAST_V_IN,
    LAST_POSITIONS_IN,
    TOTAL_IN,
    COSINES_IN,
    SINES_IN,
    POSITIONS_IN,
    BIAS_IN,
    SINK_IN,
    FIRST_UNSUPPORTED_IN
};
enum { LENGTH_AXIS = 2 };

static Status check_supported(Builder *b, const Node *node) {
    static const char *const inputs[] = {"k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"};
    for (int i = 0; i < COUNT_OF(inputs); i++)
        TRY(forbid_input(b, node, FIRST_UNSUPPORTED_IN + i, inputs[i]));
    TRY(forbid_output(b, node, 3, "output_qk"));
    TRY(forbid_flag(b, node, "sliding_window_cache"));
    if (!same_text(attr_string(node->attrs, "k_quant_type", "NONE"), "NONE") ||
        !same_text(attr_string(node->attrs, "v_quant_type", "NONE"), "NONE"))
        return unsupported(b, "a quantized cache is not supported");
    if (!node->in[K_IN] != !node->in[V_IN] || !node->in[PAST_K_IN] != !node->in[PAST_V_IN])
        return refuse(b, "keys and values must come together");
    return OK;
}

/* Without keys and values of their own, the query holds all three side by side. */
static Status split_into_heads(Builder *b, const Node *node, Value *split[3]) {
    int64_t heads, groups;
    TRY(read_count(b, node->attrs, "num_heads", 0, &heads));
    TRY(read_count(b, node->attrs, "kv_num_heads", 0, &groups));
    Value *const *parts = node->in;
    if (!node->in[K_IN]) {
        Value *width = EMIT(b, Div, build_axis_size(b, node->in[Q_IN], -1), build_int(b, heads + 2 * groups));
        parts = build_split_last(b, node->in[Q_IN], EMIT(b, Mul, width, build_ints(b, INTS(heads, groups, groups))), 3);
    }
    for (int i = Q_IN; i <= V_IN; i++)
        split[i] = build_split_heads(b, parts[i], i == Q_IN ? heads : groups);
    return b->status;
}

typedef struct {
    Value *added;  /* the number of new tokens */
    Value *total;  /* the most that any sequence has, with those */
    Value *ends;   /* how many each has */
    Value *starts; /* where its new ones go. A first prompt may be padded on the right, and is then longer than that */
} Lengths;

static Lengths read_lengths(Builder *b, const Node *node, Value *q) {
    Value *flat = build_ints(b, INTS(-1));
    Lengths n = {.added = build_axis_size(b, q, LENGTH_AXIS)};
    n.total = EMIT(b, Reshape, build_cast(b, node->in[TOTAL_IN], DT_I64), build_ints(b, INTS(1)));
    n.ends = EMIT(b, Add, EMIT(b, Reshape, build_cast(b, node->in[LAST_POSITIONS_IN], DT_I64), flat), build_int(b, 1));
    n.starts = EMIT(b, Max, EMIT(b, Sub, n.ends, n.added), build_int(b, 0));
    return n;
}

/* In a first prompt, only the first of the given positions counts. */
static Value *token_positions(Builder *b, Value *given, const Lengths *n) {
    if (!given) return positions_from(b, n->starts, n->added);
    Value *first = EMIT(b, Gather, EMIT(b, Reshape, given, build_ints(b, INTS(-1))), build_int(b, 0));
    return EMIT(b, Where, EMIT(b, Equal, n->added, n->total), positions_from(b, first, n->added), given);
}

static Status rotate(Builder *b, const Node *node, const Lengths *n, Value *split[3]) {
    Value *cosines = node_input(node, COSINES_IN), *sines = node_input(node, SINES_IN);
    if (!cosines || !sines) return refuse(b, "do_rotary needs cos_cache and sin_cache");
    int64_t width;
    TRY(rotated_width(b, cosines, &width));
    const Attrs attrs = ATTRS(int_attr("interleaved", attr_int(node->attrs, "rotary_interleaved", 0) == 1),
                              int_attr("rotary_embedding_dim", width));
    Value *positions = token_positions(b, node_input(node, POSITIONS_IN), n);
    for (int i = Q_IN; i <= K_IN; i++)
        split[i] = EMIT_WITH(b, RotaryEmbedding, attrs, split[i], cosines, sines, positions);
    return b->status;
}

/* The past is either just as long as its tokens, and grows, or a buffer with room for the new ones. */
static Value *update_cache(Builder *b, Value *past, Value *added, const Lengths *n) {
    if (!past) return added;
    Value *none = build_ints(b, INTS(0)), *room = build_axis_size(b, past, LENGTH_AXIS);
    Value *growth = EMIT(b, Sub, EMIT(b, Max, n->total, room), room);
    Value *pads = EMIT_WITH(b, Concat, ATTRS(int_attr("axis", 0)), none, growth);
    Value *cache = EMIT(b, Pad, past, pads, NULL, build_ints(b, INTS(LENGTH_AXIS)));
    return EMIT_WITH(b, TensorScatter, ATTRS(int_attr("axis", LENGTH_AXIS)), cache, added, n->starts);
}

/* A sink is one more score in each row, for a key whose value is zero. NULL if there is none. */
static Value *head_sinks(Builder *b, const Node *node) {
    Value *given = node_input(node, SINK_IN);
    if (given) return EMIT(b, Reshape, build_widened(b, given), build_ints(b, INTS(-1, 1, 1)));
    const bool is_smooth = attr_int(node->attrs, "smooth_softmax", 0) == 1; /* exporters write -1 for "no" */
    return is_smooth ? build_scalar(b, DT_F32, 0) : NULL;
}

static Value *attend(Builder *b, Attrs attrs, Values in, Value *sinks) {
    enum { MASKED_SCORES = 2, SCORES_OUT = 3 };
    if (!sinks) return build_outputs(b, &op_Attention, attrs, in, 1)[0];
    attrs = attrs_with(builder_arena(b), attrs, int_attr("qk_matmul_output_mode", MASKED_SCORES));
    Value **out = build_outputs(b, &op_Attention, attrs, in, SCORES_OUT + 1);
    Value *total = EMIT(b, ReduceLogSumExp, build_widened(b, out[SCORES_OUT]), build_ints(b, INTS(-1)));
    Value *share_of_keys = EMIT(b, Sigmoid, EMIT(b, Sub, total, sinks));
    return EMIT(b, Mul, out[0], build_cast(b, share_of_keys, out[0]->type.dtype));
}

static Status group_query_decompose(Builder *b, const Node *node, Value **out) {
    Value *split[3];
    TRY(check_supported(b, node));
    TRY(split_into_heads(b, node, split));
    const Lengths n = read_lengths(b, node, split[Q_IN]);
    if (attr_int(node->attrs, "do_rotary", 0) == 1) TRY(rotate(b, node, &n, split));
    for (int i = K_IN; i <= V_IN; i++) {
        split[i] = update_cache(b, node->in[PAST_K_IN + i - K_IN], split[i], &n);
        if (i < node->out_count) out[i] = split[i];
    }

    /* The core operator takes the queries to be the last of the keys that it is told of. */
    const bool is_causal = attr_int(node->attrs, "causal", 1);
    Value *key_counts = is_causal ? EMIT(b, Add, n.starts, n.added) : n.ends;
    const int64_t window = attr_int(node->attrs, "local_window_size", -1); /* it counts the query's own token */
    const Attrs attrs =
        ATTRS(int_attr("is_causal", is_causal), int_attr("left_window_size", window > 0 ? window - 1 : -1),
              float_attr("softcap", attr_float(node->attrs, "softcap", 0)));
    const Values in = VALUES(split[Q_IN], split[K_IN], split[V_IN], node_input(node, BIAS_IN), NULL, NULL, key_counts);
    out[0] = build_merge_heads(b, attend(b, with_given_scale(b, node, attrs), in, head_sinks(b, node)));
    return b->status;
}

MICROSOFT_OP(GroupQueryAttention, group_query_decompose,
             .signature = "T T? T? U? U? i32 i32 T? T? i64? T? T? _* -> T U? U? T?", .types = {FLOAT_TYPES},
             .attrs = "causal:i do_rotary:i k_norm_epsilon:f k_quant_type:s kv_cache_bit_width:i kv_num_heads:i! "
                      "local_window_size:i num_heads:i! q_norm_epsilon:f qk_norm_epsilon:f qk_output:i "
                      "rotary_interleaved:i scale:f sliding_window_cache:i smooth_softmax:i softcap:f v_quant_type:s");
