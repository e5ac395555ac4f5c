/* RNN, GRU and LSTM, a step at a time. TFLite's fused layers will not do: they keep their state from run to run. */
#include "ops/nn/recurrent.h"

#include "formats/tflite/write/select.h"

#include <math.h>

/* Shorter sequences are unrolled. */
enum { MOST_UNROLLED_STEPS = 8 };

/* One direction of a layer. */
typedef struct {
    const Recurrence *recurrence;
    const GateFunction *functions;
    int64_t hidden;
    Value *weights, *bias, *peepholes; /* of the recurrence; the last two may be NULL */
} Cell;

typedef struct {
    Value *h, *c; /* c is NULL but for an LSTM */
} State;

static Value *build_affine(Builder *b, Value *x, const GateFunction *f) {
    return EMIT(b, Add, build_scaled(b, x, f->alpha), number(b, x, f->beta));
}

static Value *build_function(Builder *b, const GateFunction *f, Value *x) {
    const Attrs alpha = ATTRS(float_attr("alpha", f->alpha));
    switch (f->kind) {
    case GATE_SIGMOID: return EMIT(b, Sigmoid, x);
    case GATE_TANH: return EMIT(b, Tanh, x);
    case GATE_RELU: return EMIT(b, Relu, x);
    case GATE_SOFTSIGN: return EMIT(b, Softsign, x);
    case GATE_SOFTPLUS: return EMIT(b, Softplus, x);
    case GATE_LEAKY_RELU: return EMIT_WITH(b, LeakyRelu, alpha, x);
    case GATE_THRESHOLDED_RELU: return EMIT_WITH(b, ThresholdedRelu, alpha, x);
    case GATE_ELU: return EMIT_WITH(b, Elu, alpha, x);
    case GATE_AFFINE: return build_affine(b, x, f);
    case GATE_SCALED_TANH: return build_scaled(b, EMIT(b, Tanh, build_scaled(b, x, f->beta)), f->alpha);
    default: return EMIT(b, Clip, build_affine(b, x, f), number(b, x, 0), number(b, x, 1));
    }
}

static Value *build_gate(Builder *b, const Cell *cell, int function, Value *x) {
    const double clip = cell->recurrence->clip;
    if (isfinite(clip)) x = build_clip(b, x, -clip, clip);
    return build_function(b, &cell->functions[function], x);
}

/* The gates [from, to) along an axis. */
static Value *build_gates(Builder *b, const Cell *cell, Value *x, int axis, int from, int to) {
    return x ? build_slice(b, x, axis, from * cell->hidden, to * cell->hidden) : NULL;
}

static Value *build_layer(Builder *b, Value *x, Value *weights, Value *bias) {
    return EMIT_WITH(b, Gemm, ATTRS(int_attr("transB", 1)), x, weights, bias);
}

static Value *build_recurrence(Builder *b, const Cell *cell, Value *h, int from, int to) {
    return build_layer(b, h, build_gates(b, cell, cell->weights, 0, from, to),
                       build_gates(b, cell, cell->bias, 0, from, to));
}

static Value **build_parts(Builder *b, Value *x, int count) {
    return build_outputs(b, &op_Split, ATTRS(int_attr("axis", 1), int_attr("num_outputs", count)), VALUES(x), count);
}

static State build_gru_step(Builder *b, const Cell *cell, Value *x, Value *h) {
    Value *sums = EMIT(b, Add, build_gates(b, cell, x, 1, 0, 2), build_recurrence(b, cell, h, 0, 2));
    Value **gates = build_parts(b, build_gate(b, cell, 0, sums), 2), *update = gates[0], *reset = gates[1];
    Value *past = cell->recurrence->linear_before_reset ? EMIT(b, Mul, reset, build_recurrence(b, cell, h, 2, 3))
                                                        : build_recurrence(b, cell, EMIT(b, Mul, reset, h), 2, 3);
    Value *candidate = build_gate(b, cell, 1, EMIT(b, Add, build_gates(b, cell, x, 1, 2, 3), past));
    return (State){EMIT(b, Add, candidate, EMIT(b, Mul, update, EMIT(b, Sub, h, candidate)))};
}

static Value *build_peeping_gate(Builder *b, const Cell *cell, Value *const *sums, int gate, Value *c) {
    Value *peephole = build_gates(b, cell, cell->peepholes, 0, gate, gate + 1);
    return build_gate(b, cell, 0, peephole ? EMIT(b, Add, sums[gate], EMIT(b, Mul, c, peephole)) : sums[gate]);
}

static State build_step(Builder *b, const Cell *cell, Value *x, State old) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    if (cell->recurrence->gates == 3) return build_gru_step(b, cell, x, old.h);
    Value *sum = EMIT(b, Add, x, build_layer(b, old.h, cell->weights, cell->bias));
    if (!old.c) return (State){build_gate(b, cell, 0, sum)};
    Value **sums = build_parts(b, sum, 4), *input = build_peeping_gate(b, cell, sums, INPUT, old.c);
    Value *forget = cell->recurrence->couples_input_and_forget ? EMIT(b, Sub, number(b, x, 1), input)
                                                               : build_peeping_gate(b, cell, sums, FORGET, old.c);
    Value *c = EMIT(b, Add, EMIT(b, Mul, forget, old.c), EMIT(b, Mul, input, build_gate(b, cell, 1, sums[CANDIDATE])));
    return (State){
        EMIT(b, Mul, build_peeping_gate(b, cell, sums, OUTPUT, c), build_function(b, &cell->functions[2], c)), c};
}

/* Past its length a sequence keeps its state, and gives zeros. `lengths` is a column, or NULL. */
static Value *build_masked_step(Builder *b, const Cell *cell, Value *x, Value *time, Value *lengths, State *state) {
    const State old = *state;
    *state = build_step(b, cell, x, old);
    if (!lengths) return state->h;
    Value *is_live = EMIT(b, Less, time, lengths), *y = EMIT(b, Where, is_live, state->h, number(b, x, 0));
    state->h = EMIT(b, Where, is_live, state->h, old.h);
    if (old.c) state->c = EMIT(b, Where, is_live, state->c, old.c);
    return y;
}

static Value *build_stacked(Builder *b, Value **items, int count, int axis) {
    for (int i = 0; i < count; i++)
        items[i] = build_unsqueeze(b, items[i], INTS(axis));
    return build_concat(b, (Values){items, count}, axis);
}

static Value *captured(While *loop, Value *value) { return value ? while_capture(loop, value) : NULL; }

/* Gives each step's output as [time, batch, hidden], and advances the state. */
static Status build_sequence(Builder *b, Cell cell, Value *xs, Value *lengths, State *state, Value **ys) {
    const Dim steps = shape_of(xs)->dims[0];
    if (dim_is_const(steps) && steps > 0 && steps <= MOST_UNROLLED_STEPS) {
        Value *items[MOST_UNROLLED_STEPS];
        for (int t = 0; t < steps; t++)
            items[t] =
                build_masked_step(b, &cell, EMIT(b, Gather, xs, build_int(b, t)), build_int(b, t), lengths, state);
        *ys = build_stacked(b, items, (int)steps, 0);
        return OK;
    }
    While loop = while_start(b, graph_create(b->graph->module, b->graph->depth + 1), build_length(b, xs, 0));
    cell.weights = captured(&loop, cell.weights);
    cell.bias = captured(&loop, cell.bias);
    cell.peepholes = captured(&loop, cell.peepholes);
    const int h = while_carry(&loop, state->h, NULL, NULL), c = state->c ? while_carry(&loop, state->c, NULL, NULL) : 0;
    State inner = {loop.carried.items[h].current, c ? loop.carried.items[c].current : NULL};
    Value *x = while_item(&loop, xs, 0);
    Value *y = build_masked_step(&loop.inner, &cell, x, loop.counter, captured(&loop, lengths), &inner);
    loop.carried.items[h].next = inner.h;
    if (c) loop.carried.items[c].next = inner.c;
    int stack;
    y->type.shape = *shape_of(state->h);
    TRY(while_stack(&loop, y, &stack));
    Value **out = while_finish(&loop);
    *state = (State){out[h], c ? out[c] : NULL};
    *ys = out[stack];
    shape_splice(b->diag, &(*ys)->type.shape, 0, 1, INTS(steps));
    return OK;
}

static Value *build_direction(Builder *b, Value *x, int axis, int direction) {
    return x ? EMIT_WITH(b, Gather, ATTRS(int_attr("axis", axis)), x, build_int(b, direction)) : NULL;
}

static Value *build_backward(Builder *b, Value *x, Value *lengths) {
    return lengths ? EMIT(b, ReverseSequence, x, lengths) : build_flipped(b, x, 0);
}

static Status build_pass(Choice *c, const Recurrence *r, int direction, State *state, Value **ys) {
    Builder *b = c->b;
    Value *const *in = c->in;
    Cell cell = {r, r->functions[direction], shape_of(in[RECURRENT_R])->dims[2],
                 build_direction(b, in[RECURRENT_R], 0, direction)};
    cell.peepholes = build_direction(b, in[RECURRENT_PEEPHOLES], 0, direction);
    Value *biases = build_direction(b, in[RECURRENT_BIAS], 0, direction);
    cell.bias = build_gates(b, &cell, biases, 0, r->gates, 2 * r->gates);

    const bool is_backward = direction || r->is_reversed;
    Value *lengths = in[RECURRENT_LENGTHS] ? build_cast(b, in[RECURRENT_LENGTHS], DT_I64) : NULL;
    Value *x = r->is_batch_first ? build_transpose(b, in[RECURRENT_X], INTS(1, 0, 2)) : in[RECURRENT_X];
    Value *zeros =
        EMIT(b, ConstantOfShape, build_size_list(b, VALUES(build_size(b, x, 1), build_ints(b, INTS(cell.hidden)))));
    if (is_backward) x = build_backward(b, x, lengths);
    x = EMIT(b, MatMul, x, EMIT(b, Transpose, build_direction(b, in[RECURRENT_W], 0, direction)));
    if (biases) x = EMIT(b, Add, x, build_gates(b, &cell, biases, 0, 0, r->gates));

    state->h =
        in[RECURRENT_INITIAL_H] ? build_direction(b, in[RECURRENT_INITIAL_H], r->is_batch_first, direction) : zeros;
    state->c = in[RECURRENT_INITIAL_C] ? build_direction(b, in[RECURRENT_INITIAL_C], r->is_batch_first, direction)
               : r->gates == 4         ? zeros
                                       : NULL;
    Value *column = lengths ? build_unsqueeze(b, lengths, INTS(1)) : NULL;
    TRY(b->status);
    TRY(build_sequence(b, cell, x, column, state, ys));
    if (is_backward) *ys = build_backward(b, *ys, lengths);
    if (r->is_batch_first) *ys = build_transpose(b, *ys, INTS(1, 0, 2));
    if (!column) return OK;
    Value *has_steps = EMIT(b, Greater, column, build_int(b, 0));
    state->h = EMIT(b, Where, has_steps, state->h, zeros);
    if (state->c) state->c = EMIT(b, Where, has_steps, state->c, zeros);
    return OK;
}

static Status select_recurrent(Choice *c) {
    Recurrence r;
    TRY(recurrence_resolve(c->b->diag, c->node->op, c->node->attrs, &r));
    if (!shape_is_static(shape_of(c->in[RECURRENT_R]))) return refuse(c, "the weights must have a fixed shape");
    Value *results[3][2] = {0};
    for (int direction = 0; direction < r.directions; direction++) {
        State state;
        TRY(build_pass(c, &r, direction, &state, &results[0][direction]));
        results[1][direction] = state.h;
        results[2][direction] = state.c;
    }
    for (int i = 0; i < c->node->out_count; i++)
        c->out[i] = build_stacked(c->b, results[i], r.directions, (i == 0) + r.is_batch_first);
    return OK;
}

const Selection recurrent_selections[] = {
    {&op_RNN, select_recurrent, F32, .data = ALL_INPUTS},
    {&op_GRU, select_recurrent, F32, .data = ALL_INPUTS},
    {&op_LSTM, select_recurrent, F32, .data = ALL_INPUTS},
    {0},
};
