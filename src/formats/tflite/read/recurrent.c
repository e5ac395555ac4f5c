/* Recurrent layers. Their states are variable tensors among their inputs, which they overwrite. */
#include "formats/tflite/read/reader.h"

static Value *weights(const Operator *op, int i) { return weights_in(op, i, (Ints){0}); }

static Status check_inputs(const Operator *op, int first, int count) {
    for (int i = first; i < first + count; i++)
        if (!slot_in(op, i)) return fail(op->diag, "input %d is missing", i);
    return OK;
}

/* As [batch, size], whatever shape it is stored in. */
static Status state_in(const Operator *op, int i, int64_t size, Value **state) {
    if (!slot_in(op, i) || !op->in[i]->variable) return fail(op->diag, "input %d is no variable tensor", i);
    *state = build_with_sizes(op->b, real_in(op, i), VALUES(build_ints(op->b, INTS(-1, size))));
    return OK;
}

static void set_state(const Operator *op, int i, Value *state) {
    Variable *variable = op->in[i]->variable;
    state = build_with_sizes(op->b, state, VALUES(EMIT(op->b, Shape, variable->value)));
    variable->value = build_stored(op->b, op->in[i], state);
}

/* How a layer is laid out. A cell has no axis of time. */
typedef struct {
    bool is_cell, is_time_major;
    int64_t activation;
    double cell_clip, projection_clip;
} Layer;

/* As [time, batch, width], and back. */
static Status sequence_in(const Operator *op, const Layer *layer, Value **x) {
    *x = real_in(op, 0);
    if (layer->is_cell) *x = build_unsqueeze(op->b, *x, INTS(0));
    if (!layer->is_cell && !layer->is_time_major) *x = build_transpose(op->b, *x, INTS(1, 0, 2));
    return check_rank_in(op, 0, layer->is_cell ? 2 : 3);
}

static Value *sequence_out(Builder *b, const Layer *layer, Value *y) {
    if (layer->is_cell) return build_squeeze(b, y, INTS(0));
    return layer->is_time_major ? y : build_transpose(b, y, INTS(1, 0, 2));
}

/* Where the inputs of one direction lie. */
typedef struct {
    int weights, state;
    bool is_reversed;
    int norms;
} Direction;

typedef Status (*Recurrence)(const Operator *op, const Layer *layer, Direction direction, Value **x);

static Status one_way(const Operator *op, const Layer *layer, Recurrence recur, Direction direction) {
    Value *x;
    TRY(sequence_in(op, layer, &x));
    TRY(recur(op, layer, direction, &x));
    return give(op, sequence_out(op->b, layer, x));
}

static Status both_ways(const Operator *op, const Layer *layer, Recurrence recur, const Direction *directions,
                        int auxiliary, bool merges) {
    if (op->out_count != (merges ? 1 : 2)) return fail(op->diag, "it has %d outputs", op->out_count);
    if (slot_in(op, auxiliary)) return unsupported(op->diag, "an auxiliary input");
    Value *y[2];
    TRY(sequence_in(op, layer, &y[0]));
    y[1] = y[0];
    for (int i = 0; i < 2; i++) {
        TRY(recur(op, layer, directions[i], &y[i]));
        y[i] = sequence_out(op->b, layer, y[i]);
    }
    if (merges) return give(op, build_concat(op->b, (Values){y, 2}, 2));
    op->out[1] = y[1];
    return give(op, y[0]);
}

static Attr direction_attr(Direction d) { return string_attr("direction", d.is_reversed ? "reverse" : "forward"); }

/* ONNX has a second bias, for the recurrent weights. */
static Value *build_both_biases(Builder *b, Value *bias) {
    return build_unsqueeze(
        b, build_concat(b, VALUES(bias, build_fill(b, EMIT(b, Shape, bias), build_scalar(b, DT_F32, 0))), 0), INTS(0));
}

static Status recur_plainly(const Operator *op, const Layer *layer, Direction d, Value **x) {
    Builder *b = op->b;
    static const char *const functions[] = {
        [Activation_NONE] = "Affine", [Activation_RELU] = "Relu", [Activation_TANH] = "Tanh"};
    if (layer->activation < 0 || layer->activation >= COUNT_OF(functions) || !functions[layer->activation])
        return unsupported(op->diag, "activation %" PRId64, layer->activation);
    int64_t size;
    Value *h;
    TRY(check_inputs(op, d.weights, 3));
    TRY(size_in(op, d.weights, 0, &size));
    TRY(state_in(op, d.state, size, &h));
    const Attr attrs[] = {int_attr("hidden_size", size),
                          direction_attr(d),
                          {"activations", ATTR_STRINGS, 1, .strings = &functions[layer->activation]},
                          {"activation_alpha", ATTR_FLOATS, 1, .floats = &(float){1}},
                          {"activation_beta", ATTR_FLOATS, 1, .floats = &(float){0}}};
    Value *w = build_unsqueeze(b, weights(op, d.weights), INTS(0)),
          *r = build_unsqueeze(b, weights(op, d.weights + 1), INTS(0));
    Value *bias = build_both_biases(b, weights(op, d.weights + 2));
    Value **out = build_outputs(b, &op_RNN, (Attrs){attrs, layer->activation == Activation_NONE ? 5 : 3},
                                VALUES(*x, w, r, bias, NULL, build_unsqueeze(b, h, INTS(0))), 2);
    set_state(op, d.state, out[1]);
    *x = build_squeeze(b, out[0], INTS(1));
    return OK;
}

static Status rnn(Operator *op) {
    const Layer cell = {true, .activation = option(op, RNN_fused_activation_function)};
    return one_way(op, &cell, recur_plainly, (Direction){1, 4});
}

static Status sequence_rnn(Operator *op) {
    const Layer layer = {false, option(op, SequenceRNN_time_major), option(op, SequenceRNN_fused_activation_function)};
    return one_way(op, &layer, recur_plainly, (Direction){1, 4});
}

static Status bidirectional_rnn(Operator *op) {
    const Layer layer = {false, option(op, BidirectionalSequenceRNN_time_major),
                         option(op, BidirectionalSequenceRNN_fused_activation_function)};
    return both_ways(op, &layer, recur_plainly, (Direction[]){{1, 4}, {5, 8, true}}, 9,
                     option(op, BidirectionalSequenceRNN_merge_outputs));
}

/* An LSTM's weights, from a direction's first. The gates are in this order; the candidate has no peephole. */
enum { INPUT_WEIGHTS = 0, RECURRENT_WEIGHTS = 4, PEEPHOLES = 8, BIASES = 11, PROJECTION = 15, PROJECTION_BIAS = 16 };
enum { INPUT_GATE, FORGET_GATE, CANDIDATE, OUTPUT_GATE, GATES };

/* Without an input gate it is 1 - forget, which the forget gate's negated weights give. */
static Value *gate_weights(const Operator *op, int first, int gate) {
    if (gate != INPUT_GATE || slot_in(op, first)) return weights(op, first + gate);
    return EMIT(op->b, Neg, weights(op, first + FORGET_GATE));
}

/* In ONNX's order. */
static Value *stacked_gates(const Operator *op, int first) {
    Value *gates[GATES];
    for (int i = 0; i < GATES; i++)
        gates[i] = gate_weights(op, first, (const int[]){INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CANDIDATE}[i]);
    return build_concat(op->b, (Values){gates, GATES}, 0);
}

/* The operands of an LSTM's step, but for the input. Those that it lacks are NULL. */
enum {
    H,
    C,
    R,
    PEEPHOLE,
    NORM = PEEPHOLE + 3,
    BIAS = NORM + GATES,
    PROJECT = BIAS + GATES,
    PROJECT_BIAS,
    STEP_OPERANDS
};

static Status read_step_operands(const Operator *op, Direction d, Value **v) {
    const int at = d.weights, onnx_order[] = {INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CANDIDATE};
    v[R] = stacked_gates(op, at + RECURRENT_WEIGHTS);
    if (slot_in(op, at + PEEPHOLES + 1)) {
        TRY(check_inputs(op, at + PEEPHOLES + 1, 2));
        for (int i = 0; i < 3; i++)
            v[PEEPHOLE + i] = gate_weights(op, at + PEEPHOLES, (const int[]){0, 2, 1}[i]);
    }
    if (d.norms && slot_in(op, d.norms + FORGET_GATE)) {
        TRY(check_inputs(op, d.norms + 1, 3));
        for (int i = 0; i < GATES; i++) {
            v[NORM + i] = weights(op, d.norms + (slot_in(op, d.norms + onnx_order[i]) ? onnx_order[i] : FORGET_GATE));
            v[BIAS + i] = gate_weights(op, at + BIASES, onnx_order[i]);
        }
    }
    v[PROJECT] = weights(op, at + PROJECTION);
    v[PROJECT_BIAS] = weights(op, at + PROJECTION_BIAS);
    return OK;
}

/* Gate i, in ONNX's order, before its function. */
static Value *build_gate(Builder *b, Value *const *v, Value *const *sums, int i) {
    Value *sum = sums[i];
    if (i < 3 && v[PEEPHOLE + i]) sum = EMIT(b, Add, sum, EMIT(b, Mul, v[PEEPHOLE + i], v[C]));
    if (!v[NORM]) return sum;
    return EMIT_WITH(b, LayerNormalization, ATTRS(float_attr("epsilon", 1e-8)), sum, v[NORM + i], v[BIAS + i]);
}

static Value *build_clipped(Builder *b, Value *x, double clip) { return clip > 0 ? build_clip(b, x, -clip, clip) : x; }

/* Advances v[H] and v[C], given the input's share of the gates. */
static Status build_step(const Operator *op, const Layer *layer, Value *share, Value **v) {
    Builder *b = op->b;
    Value *all = EMIT(b, Add, EMIT_WITH(b, Gemm, ATTRS(int_attr("transB", 1)), v[H], v[R]), share);
    Value **sums =
        build_outputs(b, &op_Split, ATTRS(int_attr("axis", 1), int_attr("num_outputs", GATES)), VALUES(all), GATES);
    Value *candidate = build_gate(b, v, sums, 3);
    TRY(activate(op, layer->activation, &candidate));
    Value *added = EMIT(b, Mul, EMIT(b, Sigmoid, build_gate(b, v, sums, 0)), candidate);
    Value *kept = EMIT(b, Mul, EMIT(b, Sigmoid, build_gate(b, v, sums, 2)), v[C]);
    Value *cell = v[C] = build_clipped(b, EMIT(b, Add, kept, added), layer->cell_clip);
    TRY(activate(op, layer->activation, &cell));
    v[H] = EMIT(b, Mul, EMIT(b, Sigmoid, build_gate(b, v, sums, 1)), cell);
    if (v[PROJECT])
        v[H] = build_clipped(b, EMIT_WITH(b, Gemm, ATTRS(int_attr("transB", 1)), v[H], v[PROJECT], v[PROJECT_BIAS]),
                             layer->projection_clip);
    return b->status;
}

/* A Scan over the steps, for what ONNX's LSTM lacks. Gives the last h, the last c, and every h. */
static Status scan_steps(const Operator *op, const Layer *layer, Direction d, Value *shares, Value **v, Value ***out) {
    Graph *body = graph_create(op->r->module, op->b->graph->depth + 1);
    Value *in[STEP_OPERANDS + 1], *inner[STEP_OPERANDS] = {NULL}, *share = NULL;
    int count = 0;
    for (int i = 0; i < STEP_OPERANDS; i++) {
        if (i == R) {
            in[count++] = shares;
            share = graph_add_input(body, NULL, tensor_type(DT_F32, shape_unknown(2)));
        }
        if (!v[i]) continue;
        in[count++] = v[i];
        inner[i] = graph_add_input(body, NULL, tensor_type(v[i]->type.dtype, v[i]->type.shape));
    }
    Builder b = builder_at_end(op->diag, body);
    b.origins = op->b->origins;
    Operator step = *op;
    step.b = &b;
    TRY(build_step(&step, layer, share, inner));
    graph_set_outputs(body, 3, (Value *[]){inner[H], inner[C], EMIT(&b, Identity, inner[H])}, NULL);
    const Attrs attrs = ATTRS(int_attr("num_scan_inputs", 1), ints_attr("scan_input_directions", INTS(d.is_reversed)),
                              ints_attr("scan_output_directions", INTS(d.is_reversed)));
    *out = build_with_bodies(op->b, &op_Scan, attrs, (Values){in, count}, 3, &body, 1, count - 3);
    return OK;
}

static Status recur_with_gates(const Operator *op, const Layer *layer, Direction d, Value **x) {
    Builder *b = op->b;
    int64_t cells, outputs;
    Value *v[STEP_OPERANDS] = {NULL};
    TRY(check_inputs(op, d.weights + INPUT_WEIGHTS + 1, 3));
    TRY(check_inputs(op, d.weights + RECURRENT_WEIGHTS + 1, 3));
    TRY(check_inputs(op, d.weights + BIASES + 1, 3));
    TRY(size_in(op, d.weights + RECURRENT_WEIGHTS + 1, 0, &cells));
    TRY(size_in(op, d.weights + RECURRENT_WEIGHTS + 1, 1, &outputs));
    TRY(state_in(op, d.state, outputs, &v[H]));
    TRY(state_in(op, d.state + 1, cells, &v[C]));
    TRY(read_step_operands(op, d, v));
    Value *w = stacked_gates(op, d.weights + INPUT_WEIGHTS), *bias = stacked_gates(op, d.weights + BIASES), **out;

    if (v[NORM] || v[PROJECT] || layer->cell_clip > 0 || layer->activation != Activation_TANH) {
        Value *shares = EMIT(b, MatMul, *x, build_transpose(b, w, INTS(1, 0)));
        TRY(scan_steps(op, layer, d, v[NORM] ? shares : EMIT(b, Add, shares, bias), v, &out));
        *x = out[2];
    } else {
        Value *peepholes =
            v[PEEPHOLE] ? build_unsqueeze(b, build_concat(b, (Values){&v[PEEPHOLE], 3}, 0), INTS(0)) : NULL;
        out = build_outputs(b, &op_LSTM, ATTRS(int_attr("hidden_size", cells), direction_attr(d)),
                            VALUES(*x, build_unsqueeze(b, w, INTS(0)), build_unsqueeze(b, v[R], INTS(0)),
                                   build_both_biases(b, bias), NULL, build_unsqueeze(b, v[H], INTS(0)),
                                   build_unsqueeze(b, v[C], INTS(0)), peepholes),
                            3);
        *x = build_squeeze(b, *out++, INTS(1));
    }
    set_state(op, d.state, out[0]);
    set_state(op, d.state + 1, out[1]);
    return OK;
}

_Static_assert((int)LSTM_proj_clip == UnidirectionalSequenceLSTM_proj_clip &&
                   (int)LSTM_proj_clip == BidirectionalSequenceLSTM_proj_clip,
               "the options of all LSTMs start alike");

static Layer lstm_layer(const Operator *op, bool is_cell, bool is_time_major) {
    return (Layer){is_cell, is_time_major, option(op, LSTM_fused_activation_function),
                   flat_float(op->options, LSTM_cell_clip), flat_float(op->options, LSTM_proj_clip)};
}

static Status lstm(Operator *op) {
    const bool is_sequence = op->code == BUILTIN_UNIDIRECTIONAL_SEQUENCE_LSTM;
    if (!is_sequence && option(op, LSTM_kernel_type)) return unsupported(op->diag, "the basic kernel");
    if (is_sequence && option(op, UnidirectionalSequenceLSTM_diagonal_recurrent_tensors))
        return unsupported(op->diag, "diagonal recurrent weights");
    const Layer layer =
        lstm_layer(op, rank_in(op, 0) == 2, !is_sequence || option(op, UnidirectionalSequenceLSTM_time_major));
    return one_way(op, &layer, recur_with_gates, (Direction){1, 18, .norms = 20});
}

static Status bidirectional_lstm(Operator *op) {
    const Layer layer = lstm_layer(op, false, option(op, BidirectionalSequenceLSTM_time_major));
    return both_ways(op, &layer, recur_with_gates, (Direction[]){{1, 35}, {18, 37, true}}, 39,
                     option(op, BidirectionalSequenceLSTM_merge_outputs));
}

/* Each filter keeps its latest responses to the input, and weighs them over time. A unit sums `rank` filters. */
static Status svdf(Operator *op) {
    Builder *b = op->b;
    int64_t filters, memory;
    Value *state;
    TRY(size_in(op, 2, 0, &filters));
    TRY(size_in(op, 2, 1, &memory));
    TRY(state_in(op, 4, filters * memory, &state));
    const int64_t rank = option(op, SVDF_rank);
    if (rank < 1 || filters % rank) return fail(op->diag, "%" PRId64 " filters have no rank %" PRId64, filters, rank);
    Value *latest = EMIT_WITH(b, Gemm, ATTRS(int_attr("transB", 1)), real_in(op, 0), weights(op, 1));
    state = EMIT(b, Reshape, state, build_ints(b, INTS(0, filters, memory)));
    state = build_concat(b, VALUES(build_slice(b, state, 2, 1, memory), build_unsqueeze(b, latest, INTS(2))), 2);
    set_state(op, 4, state);
    Value *terms = EMIT(b, Reshape, EMIT(b, Mul, state, weights(op, 2)), build_ints(b, INTS(0, filters / rank, -1)));
    Value *y = EMIT_WITH(b, ReduceSum, ATTRS(int_attr("keepdims", 0)), terms, build_ints(b, INTS(2)));
    return give_activated(op, SVDF_fused_activation_function, slot_in(op, 3) ? EMIT(b, Add, y, weights(op, 3)) : y);
}

const Translator tflite_recurrent[] = {
    {BUILTIN_RNN, rnn, 5},
    {BUILTIN_UNIDIRECTIONAL_SEQUENCE_RNN, sequence_rnn, 5},
    {BUILTIN_BIDIRECTIONAL_SEQUENCE_RNN, bidirectional_rnn, 9, .flags = ANY_OUTPUTS},
    {BUILTIN_LSTM, lstm, 1},
    {BUILTIN_UNIDIRECTIONAL_SEQUENCE_LSTM, lstm, 1},
    {BUILTIN_BIDIRECTIONAL_SEQUENCE_LSTM, bidirectional_lstm, 1, .flags = ANY_OUTPUTS},
    {BUILTIN_SVDF, svdf, 3},
    {0},
};
