#include "ops/math/build.h"
#include "ops/nn/heads.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"
#include "ops/shape/transpose.h"

#include <math.h>

enum { Q_IN, K_IN, V_IN, MASK_IN, PAST_KEY_IN, PAST_VALUE_IN, LENGTHS_IN };
enum { Y_OUT, PRESENT_KEY_OUT, PRESENT_VALUE_OUT, SCORES_OUT };
enum { BATCH, HEADS, LENGTH, WIDTH };
/* The stages at which the scores can be an output. */
enum { RAW_SCORES, CAPPED_SCORES, MASKED_SCORES, PROBABILITIES, STAGES };

static int64_t head_count(Attrs attrs, int input) {
    return attr_int(attrs, input == Q_IN ? "q_num_heads" : "kv_num_heads", 0);
}

static Status check_options(Diag *diag, Attrs attrs) {
    const int64_t stage = attr_int(attrs, "qk_matmul_output_mode", 0);
    if (stage < 0 || stage >= STAGES) return fail(diag, "qk_matmul_output_mode %" PRId64 " is not known", stage);
    DType precision;
    TRY(attr_dtype(diag, attrs, "softmax_precision", DT_F32, FLOAT_TYPES, &precision));
    if (attr_int(attrs, "left_window_size", -1) < -1 || attr_int(attrs, "right_window_size", -1) < -1)
        return fail(diag, "a window size is below -1");
    return OK;
}

/* The last axis of a mask does not broadcast: one that is short is padded. */
static Status check_mask(const InferCtx *c, const Shape *scores) {
    const Shape *mask = &c->in[MASK_IN]->shape;
    bool fits = mask->rank <= scores->rank;
    for (int i = 1; fits && i <= mask->rank; i++) {
        const Dim given = mask->dims[mask->rank - i], whole = scores->dims[scores->rank - i];
        fits = !dim_conflict(given, whole) || (i == 1 ? given < whole : given == 1);
    }
    if (fits) return OK;
    return fail(c->diag, "a mask of shape %s does not fit scores of shape %s", shape_text(mask).text,
                shape_text(scores).text);
}

static Status infer_heads(InferCtx *c, Shape *split) {
    static const char *const names[] = {"Q", "K", "V"};
    const Shape any_heads = shape_unknown(4);
    const bool is_packed = c->in[Q_IN]->shape.rank != 4;
    for (int i = Q_IN; i <= V_IN; i++) {
        split[i] = c->in[i]->shape;
        if (is_packed)
            TRY(split_heads_shape(c, names[i], &c->in[i]->shape, head_count(c->attrs, i), &split[i]));
        else
            TRY(check_shape(c, i, names[i], &any_heads));
    }
    const Dim *q = split[Q_IN].dims, *k = split[K_IN].dims, *v = split[V_IN].dims;
    const bool forms_groups =
        k[HEADS] != 0 && (!dim_is_const(q[HEADS]) || !dim_is_const(k[HEADS]) || q[HEADS] % k[HEADS] == 0);
    if (forms_groups && !dim_conflict(q[BATCH], k[BATCH]) && !dim_conflict(q[WIDTH], k[WIDTH]) &&
        !dim_conflict(k[BATCH], v[BATCH]) && !dim_conflict(k[HEADS], v[HEADS]) && !dim_conflict(k[LENGTH], v[LENGTH]))
        return OK;
    return fail(c->diag, "the heads of Q %s, K %s and V %s do not match", shape_text(&split[Q_IN]).text,
                shape_text(&split[K_IN]).text, shape_text(&split[V_IN]).text);
}

static Status attention_infer(InferCtx *c) {
    Shape split[3];
    TRY(check_options(c->diag, c->attrs));
    if (!c->in[PAST_KEY_IN] != !c->in[PAST_VALUE_IN])
        return fail(c->diag, "past_key and past_value must come together");
    if (c->in[PAST_KEY_IN] && c->in[LENGTHS_IN]) return fail(c->diag, "nonpad_kv_seqlen cannot come with past_key");
    TRY(infer_heads(c, split));
    const Dim *q = split[Q_IN].dims, *k = split[K_IN].dims, *v = split[V_IN].dims;
    TRY(check_shape(c, PAST_KEY_IN, "past_key", &SHAPE(k[BATCH], k[HEADS], DIM_UNKNOWN, k[WIDTH])));
    const Dim past = c->in[PAST_KEY_IN] ? c->in[PAST_KEY_IN]->shape.dims[LENGTH] : 0;
    TRY(check_shape(c, PAST_VALUE_IN, "past_value", &SHAPE(v[BATCH], v[HEADS], past, v[WIDTH])));
    TRY(check_shape(c, LENGTHS_IN, "nonpad_kv_seqlen", &SHAPE(q[BATCH])));

    const Dim total = dim_add(c->dims, past, k[LENGTH]);
    const Shape shapes[] = {
        [Y_OUT] = c->in[Q_IN]->shape.rank == 4 ? SHAPE(q[BATCH], q[HEADS], q[LENGTH], v[WIDTH])
                                               : SHAPE(q[BATCH], q[LENGTH], dim_mul(c->dims, q[HEADS], v[WIDTH])),
        [PRESENT_KEY_OUT] = SHAPE(k[BATCH], k[HEADS], total, k[WIDTH]),
        [PRESENT_VALUE_OUT] = SHAPE(v[BATCH], v[HEADS], total, v[WIDTH]),
        [SCORES_OUT] = SHAPE(q[BATCH], q[HEADS], q[LENGTH], total),
    };
    if (c->in[MASK_IN]) TRY(check_mask(c, &shapes[SCORES_OUT]));
    for (int i = 0; i < c->out_count; i++)
        c->out[i].shape = shapes[i];
    return OK;
}

/* The operands of the products: split into heads, with the past, and in the type that they are computed in. */
typedef struct {
    Value *q, *k, *v;
    Value *bias; /* may be NULL */
    double scale;
    bool may_mask_rows; /* a query may see no key at all */
} Operands;

static Dim known_size(const Value *x, int axis) {
    const Shape *shape = &x->type.shape;
    if (axis < 0) axis += shape->rank;
    return axis >= 0 && axis < shape->rank ? shape->dims[axis] : DIM_UNKNOWN;
}

/* The node's own mask as something to add, as long as the keys. */
static Value *build_given_bias(Builder *b, Value *mask, Value *k, Value *hidden) {
    const DType dtype = k->type.dtype;
    Value *bias = mask->type.dtype == DT_BOOL ? EMIT(b, Where, mask, build_scalar(b, dtype, 0), hidden)
                                              : build_cast(b, mask, dtype);
    if (value_rank(mask) == 0 || dim_equal(known_size(mask, -1), known_size(k, LENGTH))) return bias;
    Value *none = build_ints(b, INTS(0)),
          *missing = EMIT(b, Sub, build_axis_size(b, k, LENGTH), build_axis_size(b, mask, -1));
    Value *pads = build_size_list(b, VALUES(none, EMIT(b, Max, missing, none)));
    return EMIT(b, Pad, bias, pads, hidden, build_ints(b, INTS(-1)));
}

/* Which keys the queries' positions and the sequences' lengths leave visible; NULL if they leave all. */
static Value *build_visible(Builder *b, const Node *node, const Operands *o) {
    const int64_t left = attr_int(node->attrs, "left_window_size", -1);
    const int64_t right = attr_int(node->attrs, "is_causal", 0) ? 0 : attr_int(node->attrs, "right_window_size", -1);
    Value *past = node_input(node, PAST_KEY_IN), *lengths = node_input(node, LENGTHS_IN);
    if (left < 0 && right < 0 && !lengths) return NULL;

    Value *count = build_axis_size(b, o->q, LENGTH), *keys = build_positions(b, build_axis_size(b, o->k, LENGTH));
    Value *queries = EMIT(b, Unsqueeze, build_positions(b, count), build_ints(b, INTS(1)));
    if (past) queries = EMIT(b, Add, queries, build_axis_size(b, past, LENGTH));
    if (!lengths) return build_band_mask(b, queries, keys, left, right);

    lengths = EMIT(b, Unsqueeze, lengths, build_ints(b, INTS(1, 2, 3)));
    Value *in_band = build_band_mask(b, EMIT(b, Add, queries, EMIT(b, Sub, lengths, count)), keys, left, right);
    Value *is_filled = EMIT(b, Less, keys, lengths);
    return in_band ? EMIT(b, And, in_band, is_filled) : is_filled;
}

static void add_bias(Builder *b, const Node *node, Operands *o) {
    Value *mask = node_input(node, MASK_IN), *visible = build_visible(b, node, o);
    Value *hidden = build_scalar(b, o->q->type.dtype, -INFINITY);
    o->bias = mask ? build_given_bias(b, mask, o->k, hidden) : NULL;
    if (visible) o->bias = EMIT(b, Where, visible, mask ? o->bias : build_scalar(b, o->q->type.dtype, 0), hidden);
    o->may_mask_rows = mask || node_input(node, LENGTHS_IN) || attr_int(node->attrs, "left_window_size", -1) >= 0;
}

static void add_scale(Builder *b, const Node *node, Operands *o) {
    const Dim width = known_size(o->q, WIDTH);
    o->scale = attr_float(node->attrs, "scale", dim_is_const(width) && width ? (float)(1 / sqrt((double)width)) : 1);
    if (!dim_is_const(width) && !attr_find(node->attrs, "scale"))
        o->q = EMIT(b, Div, o->q, EMIT(b, Sqrt, build_cast(b, build_axis_size(b, o->q, WIDTH), o->q->type.dtype)));
}

/* Query heads that share a key head get an axis of their own, along which the keys and values broadcast. */
static void group_heads(Builder *b, Operands *o) {
    Value *groups = build_axis_size(b, o->k, HEADS), *axis = build_ints(b, INTS(HEADS + 1));
    o->q = build_split_axis(b, o->q, HEADS, groups);
    o->k = EMIT(b, Unsqueeze, o->k, axis);
    o->v = EMIT(b, Unsqueeze, o->v, axis);
    if (!o->bias) return;
    if (!is_ranked(&o->bias->type)) o->bias = EMIT(b, Expand, o->bias, build_ints(b, INTS(1, 1, 1, 1)));
    const int head_axis = (is_ranked(&o->bias->type) ? value_rank(o->bias) : 4) - 3;
    if (head_axis >= 0)
        o->bias = build_split_axis(b, o->bias, head_axis, EMIT(b, Min, build_axis_size(b, o->bias, head_axis), groups));
}

/* The long way, for what ScaledAttention cannot do. Returns the result, and the scores at each stage. */
static Value *attend_in_stages(Builder *b, const Operands *o, double cap, DType softmax_dtype, Value **stages) {
    const DType dtype = o->q->type.dtype;
    Value *scores = stages[RAW_SCORES] = EMIT(b, MatMul, build_scaled(b, o->q, o->scale), o->k);
    if (cap > 0) {
        Value *limit = build_scalar(b, dtype, cap);
        scores = EMIT(b, Mul, EMIT(b, Tanh, EMIT(b, Div, scores, limit)), limit);
    }
    stages[CAPPED_SCORES] = scores;
    stages[MASKED_SCORES] = o->bias ? EMIT(b, Add, scores, o->bias) : scores;
    Value *weights = build_cast(b, EMIT(b, Softmax, build_cast(b, stages[MASKED_SCORES], softmax_dtype)), dtype);
    if (o->may_mask_rows) weights = EMIT(b, Where, EMIT(b, IsNaN, weights), build_scalar(b, dtype, 0), weights);
    stages[PROBABILITIES] = weights;
    return EMIT(b, MatMul, weights, o->v);
}

/* Gives the result and, if it is wanted, the scores, with their heads on one axis. */
static Value *attend(Builder *b, const Node *node, Operands o, Value **scores) {
    const bool is_grouped = known_size(o.k, HEADS) != 1 && !dim_equal(known_size(o.q, HEADS), known_size(o.k, HEADS));
    o.k = build_transpose(b, o.k, INTS(0, 1, 3, 2));
    if (is_grouped) group_heads(b, &o);

    const double cap = attr_float(node->attrs, "softcap", 0);
    const DType dtype = o.q->type.dtype, asked = (DType)attr_int(node->attrs, "softmax_precision", dtype);
    const DType softmax_dtype = asked == node->in[Q_IN]->type.dtype ? dtype : asked;
    Value *y, *stages[STAGES];
    if (scores || cap > 0 || softmax_dtype != dtype) {
        y = attend_in_stages(b, &o, cap, softmax_dtype, stages);
        if (scores) *scores = stages[attr_int(node->attrs, "qk_matmul_output_mode", 0)];
        if (scores && is_grouped) *scores = build_merge_axes(b, *scores, HEADS);
    } else {
        const Attrs attrs = ATTRS(float_attr("scale", o.scale), int_attr("zero_nan", o.may_mask_rows));
        y = EMIT_WITH(b, ScaledAttention, attrs, o.q, o.k, o.v, o.bias);
    }
    return is_grouped ? build_merge_axes(b, y, HEADS) : y;
}

static Status attention_decompose(Builder *b, const Node *node, Value **out) {
    TRY(check_options(b->diag, node->attrs)); /* the type rule does not see inputs of unknown rank */
    const Type *query = &node->in[Q_IN]->type;
    const bool is_packed = is_ranked(query) ? query->shape.rank == 3 : head_count(node->attrs, Q_IN) != 0;
    const DType wide = query->dtype == DT_F64 ? DT_F64 : DT_F32; /* half-precision scores would lose too much */
    Value *split[3];
    for (int i = Q_IN; i <= V_IN; i++) {
        split[i] = is_packed ? build_split_heads(b, node->in[i], head_count(node->attrs, i)) : node->in[i];
        Value *past = i == Q_IN ? NULL : node_input(node, i == K_IN ? PAST_KEY_IN : PAST_VALUE_IN);
        if (past) split[i] = EMIT_WITH(b, Concat, ATTRS(int_attr("axis", LENGTH)), past, split[i]);
    }
    if (node->out_count > PRESENT_KEY_OUT) out[PRESENT_KEY_OUT] = split[K_IN];
    if (node->out_count > PRESENT_VALUE_OUT) out[PRESENT_VALUE_OUT] = split[V_IN];

    Operands o = {.q = build_cast(b, split[Q_IN], wide)};
    o.k = build_cast(b, split[K_IN], wide);
    o.v = build_cast(b, split[V_IN], wide);
    add_bias(b, node, &o);
    add_scale(b, node, &o);
    Value *scores = NULL;
    const bool gives_scores = node->out_count > SCORES_OUT && node->out[SCORES_OUT]->uses;
    Value *y = build_cast(b, attend(b, node, o, gives_scores ? &scores : NULL), query->dtype);
    out[Y_OUT] = is_packed ? build_merge_heads(b, y) : y;
    if (scores) out[SCORES_OUT] = build_cast(b, scores, query->dtype);
    return b->status;
}

const OpDef op_Attention = {.name = "Attention",
                            .signature = "T T U V? T? U? i64? -> T T? U? T?",
                            .types = {FLOAT_TYPES, FLOAT_TYPES, NUMBER_TYPES | BIT(DT_BOOL)},
                            .attrs =
                                "is_causal:i kv_num_heads:i left_window_size:i q_num_heads:i qk_matmul_output_mode:i "
                                "right_window_size:i scale:f softcap:f softmax_precision:i",
                            .infer = attention_infer,
                            .decompose = attention_decompose};
