/* Each head keeps a matrix that every token decays, updates by the outer product of its key and value, and queries. */
#include "ops/nn/heads.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

#include <math.h>

enum { Q_IN, K_IN, V_IN, STATE_IN, DECAY_IN, BETA_IN };
enum { Y_OUT, STATE_OUT, HISTORY_OUT };

typedef struct {
    int64_t queries, keys, states, outputs;
} HeadCounts;

static Status read_head_counts(Diag *diag, Attrs attrs, HeadCounts *heads) {
    const int64_t q = attr_int(attrs, "q_num_heads", 0), k = attr_int(attrs, "kv_num_heads", 0);
    const int64_t v = attr_int(attrs, "v_num_heads", 0);
    *heads = (HeadCounts){q, k, v ? v : k, v ? v : q};
    if (q > 0 && k > 0 && v >= 0 && (v ? q == k && v % k == 0 : q % k == 0)) return OK;
    return fail(diag, "%" PRId64 " query, %" PRId64 " key and %" PRId64 " value heads do not form groups", q, k,
                heads->states);
}

static Status check_update_rule(const InferCtx *c) {
    enum { GATED_DELTA, GATED, DELTA, LINEAR };
    int rule;
    TRY(attr_choice(c->diag, c->attrs, "update_rule", "gated_delta gated delta linear", &rule));
    const bool decays = rule == GATED_DELTA || rule == GATED, corrects = rule == GATED_DELTA || rule == DELTA;
    if (decays == !!c->in[DECAY_IN] && corrects == !!c->in[BETA_IN]) return OK;
    return fail(c->diag, "this update_rule takes %s decay and %s beta", decays ? "a" : "no", corrects ? "a" : "no");
}

/* A gate has a row for each token, of one width or the other. */
static Status check_gate(const InferCtx *c, int input, const char *name, Dim width, Dim other_width) {
    const Dim *tokens = c->in[Q_IN]->shape.dims;
    const bool has_other =
        c->in[input] && c->in[input]->shape.rank == 3 && !dim_conflict(c->in[input]->shape.dims[2], other_width);
    return check_shape(c, input, name, &SHAPE(tokens[0], tokens[1], has_other ? DIM_UNKNOWN : width));
}

static Status linear_attention_infer(InferCtx *c) {
    HeadCounts heads;
    Shape q, v;
    TRY(read_head_counts(c->diag, c->attrs, &heads));
    TRY(check_update_rule(c));
    TRY(split_heads_shape(c, "query", &c->in[Q_IN]->shape, heads.queries, &q));
    TRY(split_heads_shape(c, "value", &c->in[V_IN]->shape, heads.states, &v));
    const Dim batch = q.dims[0], length = q.dims[2], depth = q.dims[3], width = v.dims[3];
    if (depth == 0 || width == 0) return fail(c->diag, "the heads are empty");
    const Shape state = SHAPE(batch, heads.states, depth, width);
    if (shape_is_static(&q) && !dim_is_const(dim_mul(c->dims, heads.states, depth)))
        return fail(c->diag, "the heads are too large");
    TRY(check_shape(c, K_IN, "key", &SHAPE(batch, length, dim_mul(c->dims, heads.keys, depth))));
    TRY(check_shape(c, V_IN, "value", &SHAPE(batch, length, DIM_UNKNOWN)));
    TRY(check_shape(c, STATE_IN, "past_state", &state));
    TRY(check_gate(c, DECAY_IN, "decay", heads.states, dim_mul(c->dims, heads.states, depth)));
    TRY(check_gate(c, BETA_IN, "beta", heads.states, 1));

    const DType state_dtype = c->in[c->in[STATE_IN] ? STATE_IN : Q_IN]->dtype;
    c->out[Y_OUT].shape = SHAPE(batch, length, dim_mul(c->dims, heads.outputs, width));
    c->out[STATE_OUT] = tensor_type(state_dtype, state);
    if (c->out_count > HISTORY_OUT)
        c->out[HISTORY_OUT] = tensor_type(state_dtype, SHAPE(batch, length, heads.states, depth, width));
    return OK;
}

typedef struct {
    double *matrix;
    int64_t depth, width;
} State;

static void read_state(State state, const double *key, double scale, double *value) {
    memset(value, 0, (size_t)state.width * sizeof *value);
    for (int64_t i = 0; i < state.depth; i++)
        for (int64_t j = 0; j < state.width; j++)
            value[j] += scale * key[i] * state.matrix[i * state.width + j];
}

static void decay_state(State state, const double *log_rates, bool is_per_row) {
    for (int64_t i = 0; i < state.depth; i++) {
        const double rate = exp(log_rates[is_per_row ? i : 0]);
        for (int64_t j = 0; j < state.width; j++)
            state.matrix[i * state.width + j] *= rate;
    }
}

/* With a rate, only that share of what the state gets wrong for this key is written. */
static void write_state(State state, const double *key, const double *value, const double *rate, double *spare) {
    if (rate) {
        read_state(state, key, 1, spare);
        for (int64_t j = 0; j < state.width; j++)
            spare[j] = *rate * (value[j] - spare[j]);
        value = spare;
    }
    for (int64_t i = 0; i < state.depth; i++)
        for (int64_t j = 0; j < state.width; j++)
            state.matrix[i * state.width + j] += key[i] * value[j];
}

static Status linear_attention_eval(EvalCtx *c) {
    HeadCounts heads;
    TRY(read_head_counts(c->diag, c->attrs, &heads));
    const Dim *dims = c->out[STATE_OUT].shape.dims;
    const int64_t length = c->in[Q_IN]->shape.dims[1], depth = dims[2], width = dims[3];
    double *in[BETA_IN + 1];
    for (int i = 0; i <= BETA_IN; i++)
        in[i] = c->in[i] ? tensor_reals(c->scratch, c->in[i]) : NULL;
    double *states = in[STATE_IN] ? in[STATE_IN] : NEW_ARRAY(c->scratch, double, c->out[STATE_OUT].count);
    double *row = NEW_ARRAY(c->scratch, double, width), scale = attr_float(c->attrs, "scale", 0);
    if (scale == 0) scale = 1 / sqrt((double)depth);
    const int64_t decays = in[DECAY_IN] ? c->in[DECAY_IN]->shape.dims[2] / heads.states : 0;
    const bool shares_beta = in[BETA_IN] && c->in[BETA_IN]->shape.dims[2] == 1;
    const int64_t per_key = heads.states / heads.keys, readers = heads.outputs / heads.states;

    for (int64_t token = 0; token < dims[0] * length; token++)
        for (int64_t head = 0; head < heads.states; head++) {
            const int64_t at = token * heads.states + head, size = depth * width;
            const State state = {states + (token / length * heads.states + head) * size, depth, width};
            if (decays) decay_state(state, in[DECAY_IN] + at * decays, decays > 1);
            const double *rate = in[BETA_IN] ? in[BETA_IN] + (shares_beta ? token : at) : NULL;
            write_state(state, in[K_IN] + at / per_key * depth, in[V_IN] + at * width, rate, row);
            for (int64_t reader = at * readers; reader < (at + 1) * readers; reader++) {
                read_state(state, in[Q_IN] + reader / per_key * depth, scale, row);
                store_reals(c->out[Y_OUT].dtype, tensor_at(&c->out[Y_OUT], reader * width), width, row);
            }
            if (c->out_count > HISTORY_OUT)
                store_reals(c->out[HISTORY_OUT].dtype, tensor_at(&c->out[HISTORY_OUT], at * size), size, state.matrix);
        }
    tensor_set_reals(&c->out[STATE_OUT], states);
    return OK;
}

const OpDef op_LinearAttention = {.name = "LinearAttention",
                                  .signature = "T T T U? T? T? -> T U U?",
                                  .types = {FLOAT_TYPES & ~BIT(DT_F64), FLOAT_TYPES & ~BIT(DT_F64)},
                                  .attrs =
                                      "chunk_size:i kv_num_heads:i! q_num_heads:i! scale:f update_rule:s v_num_heads:i",
                                  .infer = linear_attention_infer,
                                  .eval = linear_attention_eval};
