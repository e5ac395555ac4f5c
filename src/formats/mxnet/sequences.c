/* Recurrent layers, sequences of several lengths, and the products of attention. */
#include "formats/mxnet/canon.h"

/* Cuts the one vector of parameters apart. Its length tells the size of the input. */
static Values unpack_weights(Canon *c, Value *packed, const Recurrent *r) {
    enum { MAX_LAYERS = 1 << 10, MAX_HIDDEN = 1 << 20 };
    const int64_t length = foreign_size(c, packed, 0);
    if (r->layers < 1 || r->layers > MAX_LAYERS || r->hidden < 1 || r->hidden > MAX_HIDDEN) return (Values){0};
    const int64_t rows = recurrent_gates(r->op) * r->hidden, between = r->directions * r->hidden;
    const int64_t features = length / (rows * r->directions) - r->layers * (r->hidden + 2) - (r->layers - 1) * between;
    if (features < 1 || length % (rows * r->directions)) return (Values){0};
    const int matrices = (int)(2 * r->layers * r->directions);
    Value **weights = NEW_ARRAY(c->arena, Value *, 2 * (int64_t)matrices);
    for (int64_t i = 0, at = 0; i < 2 * (int64_t)matrices; i++) {
        const int64_t columns = i >= matrices ? 1 : i % 2 ? r->hidden : i < 2 * r->directions ? features : between;
        weights[i] = build_slice(c->b, packed, 0, at, at + rows * columns);
        if (i < matrices) weights[i] = build_reshape(c->b, weights[i], INTS(rows, columns));
        at += rows * columns;
    }
    return (Values){weights, 2 * matrices};
}

/* NULL for zeros, whose batch size MXNet leaves open. */
static Value *first_state(Canon *c, int input) {
    Value *state = foreign_input(c, input);
    const Node *fill = producer_if(state, &op_ConstantOfShape);
    const Attr *value = fill ? attr_find(fill->attrs, "value") : NULL;
    const Tensor *known = value ? value->tensor : state->type.constant;
    bool is_zero = known;
    for (int64_t i = 0; is_zero && i < known->count; i++)
        is_zero = tensor_real(known, i) == 0;
    return is_zero ? NULL : foreign_with_rank(c, state, 3);
}

static Value *rnn(Canon *c) {
    static const OpDef *const ops[] = {&op_LSTM, &op_GRU, &op_RNN, &op_RNN};
    const int mode = foreign_choice(c, "mode", "lstm gru rnn_tanh rnn_relu");
    Recurrent r = {ops[mode], mode == 3 ? "Relu" : "Tanh", foreign_int(c, "num_layers", 1),
                   foreign_int(c, "bidirectional", 0) ? 2 : 1, foreign_int(c, "state_size", 0)};
    r.weights = unpack_weights(c, mx_y(c), &r);
    r.state = first_state(c, 2);
    if (r.op == &op_LSTM) r.cell = first_state(c, 3);
    Value *y = layer_recurrent(c, foreign_with_rank(c, mx_x(c), 3), &r);
    foreign_set_outputs(c, VALUES(y, r.state, r.cell));
    return NULL;
}

static Value *lengths_of(Canon *c) {
    return foreign_int(c, "use_sequence_length", 0) ? foreign_with_rank(c, mx_indices(c, 1), 1) : NULL;
}

static Value *sequence_mask(Canon *c) {
    const int axis = foreign_choice(c, "axis", "0 1");
    Value *x = mx_x(c), *lengths = lengths_of(c), *filler = build_scalar_like(c->b, x, foreign_real(c, "value", 0));
    if (!lengths) return x;
    return EMIT(c->b, Where, mx_within_lengths(c, x, axis, layer_aligned(c, lengths, 1 - axis, foreign_rank(c, x))), x,
                filler);
}

static Value *sequence_last(Canon *c) {
    Builder *b = c->b;
    const int axis = foreign_choice(c, "axis", "0 1");
    Value *x = mx_x(c), *lengths = lengths_of(c);
    if (!lengths) return EMIT_AXIS(b, Gather, axis, x, build_int(b, -1));
    Value *steps = EMIT(b, Sub, lengths, build_int(b, 1)), *members = layer_positions(c, x, 1 - axis);
    return EMIT(b, GatherND, x, layer_stack(c, axis ? VALUES(members, steps) : VALUES(steps, members), 1));
}

static Value *sequence_reverse(Canon *c) {
    Value *lengths = lengths_of(c);
    return lengths ? EMIT(c->b, ReverseSequence, mx_x(c), lengths) : layer_flip(c, mx_x(c), INTS(0));
}

static Value *over_root_of_width(Canon *c, Value *x) {
    const int last = foreign_axis(c, x, -1);
    return EMIT(c->b, Div, x, EMIT(c->b, Sqrt, build_cast(c->b, build_extent(c->b, x, last, last + 1), x->type.dtype)));
}

static Value *div_sqrt_dim(Canon *c) { return over_root_of_width(c, mx_x(c)); }

/* From [time, batch, heads * count * width], one of the interleaved projections as [batch * heads, time, width]. */
static Value *projection(Canon *c, int input, int64_t count, int64_t index) {
    Builder *b = c->b;
    Value *x = foreign_with_rank(c, foreign_input(c, input), 3),
          *heads = build_ints(b, INTS(foreign_int(c, "heads", 1)));
    x = build_split_axis(b, build_split_axis(b, x, 2, heads), 3, build_ints(b, INTS(count)));
    return layer_swap_axes(c, layer_join_axes(c, EMIT_AXIS(b, Gather, 3, x, build_int(b, index)), 1, 3), 0, 1);
}

/* The variant tells self-attention, whose one input also holds the queries. */
static Value *attention_scores(Canon *c) {
    const bool is_self = c->entry->variant;
    Value *queries = projection(c, 0, is_self ? 3 : 1, 0),
          *keys = is_self ? projection(c, 0, 3, 1) : projection(c, 1, 2, 0);
    return EMIT(c->b, MatMul, over_root_of_width(c, queries), layer_swap_axes(c, keys, 1, 2));
}

static Value *attended_values(Canon *c) {
    Builder *b = c->b;
    const int64_t count = c->entry->variant ? 3 : 2;
    Value *y = layer_swap_axes(c, EMIT(b, MatMul, mx_y(c), projection(c, 0, count, count - 1)), 0, 1);
    Value *width = EMIT(b, Div, build_extent(b, mx_x(c), 2, 3), build_int(b, count));
    return EMIT(b, Reshape, y, build_size_list(b, VALUES(build_ints(b, INTS(0, -1)), width)));
}

const Canonicalizer mxnet_sequences[] = {
    {"RNN", rnn, "p state_outputs lstm_state_clip_nan=0 use_sequence_length=0"},
    {"SequenceMask", sequence_mask},
    {"SequenceLast", sequence_last},
    {"SequenceReverse", sequence_reverse, "axis=0"},
    {"_contrib_div_sqrt_dim", div_sqrt_dim},
    {"_contrib_interleaved_matmul_selfatt_qk", attention_scores, .variant = true},
    {"_contrib_interleaved_matmul_encdec_qk", attention_scores},
    {"_contrib_interleaved_matmul_selfatt_valatt", attended_values, .variant = true},
    {"_contrib_interleaved_matmul_encdec_valatt", attended_values},
    {0},
};
