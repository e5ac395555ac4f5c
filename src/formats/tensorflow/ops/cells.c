/* Recognises a loop whose body is the cell of an LSTM, a GRU or a plain RNN, however it lays out its weights. */
#include "formats/tensorflow/ops/counting.h"

enum { MAX_DEPTH = 6, MAX_GATES = 4 };

/* step * on_step + operand * on_state + bias, where the step is the input's. The weights are matrices outside the loop,
 * of which the first two may be NULL. */
typedef struct {
    Value *on_step, *on_state, *bias;
    const Value *operand;
} Linear;

typedef struct {
    Builder *b;
    const Node *loop;
    Dim length;
    Value *sequence; /* the input, outside the loop */
    const Value *state, *memory;
    const OpDef *op;
    Linear gates[MAX_GATES]; /* in ONNX's order */
    Value *reset_bias;       /* of a GRU that resets after its product */
} Cell;

static Value *outside(const Cell *cell, const Value *constant) {
    return graph_constant(cell->b->graph, constant->type.constant);
}

static bool is_step(Cell *cell, const Value *value) {
    const Node *gather = producer_if(value, &op_Gather), *loop = cell->loop;
    if (!gather || attr_int(gather->attrs, "axis", 0) || !tf_is_counter(loop, gather->in[1]) ||
        !is_graph_input(gather->in[0]) || gather->in[0]->index < node_operand_count(loop))
        return false;
    Value *sequence = loop->in[gather->in[0]->index];
    if (value_rank(sequence) != 3 || !dim_equal(sequence->type.shape.dims[0], cell->length)) return false;
    if (!cell->sequence) cell->sequence = sequence;
    return cell->sequence == sequence;
}

static bool is_on_columns(const Node *node) {
    const int64_t axis = attr_int(node->attrs, "axis", 0);
    if (node->op != &op_Slice) return axis == 1 || axis == -1;
    const Value *axes = node_input(node, 3);
    return is_const(axes) && axes->type.constant->count == 1 && tensor_int(axes->type.constant, 0) == 1;
}

static bool match_product(Cell *cell, const Node *product, Linear *linear) {
    const Value *left = product->in[0];
    if (!is_const(product->in[1]) || value_rank(product->in[1]) != 2 || value_rank(left) != 2) return false;
    Value *weights = outside(cell, product->in[1]);
    const Dim *sizes = weights->type.shape.dims;
    *linear = (Linear){
        .bias = build_reals(cell->b, DT_F32, SHAPE(1, sizes[1]), NEW_ARRAY(builder_arena(cell->b), double, sizes[1]))};
    const Node *both = producer_if(left, &op_Concat);
    if (is_step(cell, left)) {
        linear->on_step = weights;
    } else if (both && both->in_count == 2 && is_on_columns(both) && is_step(cell, both->in[0])) {
        const Dim width = value_rank(both->in[1]) == 2 ? both->in[1]->type.shape.dims[1] : DIM_UNKNOWN;
        if (!dim_is_const(width)) return false;
        linear->on_step = build_slice(cell->b, weights, 0, 0, sizes[0] - width);
        linear->on_state = build_slice(cell->b, weights, 0, sizes[0] - width, sizes[0]);
        linear->operand = both->in[1];
    } else {
        linear->on_state = weights;
        linear->operand = left;
    }
    return true;
}

/* Cuts the weights as a Split or a Slice cuts their result. */
static bool cut_columns(Cell *cell, const Value *part, Linear *linear) {
    const Node *node = part->producer;
    Value *in[MIN_INPUT_SLOTS] = {NULL}, **weights[] = {&linear->on_step, &linear->on_state, &linear->bias};
    if (!is_on_columns(node)) return false;
    for (int i = 1; i < node->in_count; i++) {
        if (!is_const(node->in[i])) return false;
        in[i] = outside(cell, node->in[i]);
    }
    for (int i = 0; i < COUNT_OF(weights); i++)
        if ((in[0] = *weights[i]))
            *weights[i] = build_like(cell->b, node, node->attrs, (Values){in, node->in_count})[part->index];
    return true;
}

static bool is_cut(const Value *value) { return producer_if(value, &op_Split) || producer_if(value, &op_Slice); }

static bool match_linear(Cell *cell, const Value *value, int depth, Linear *linear) {
    const Node *node = value->producer;
    if (!node || node->failure || depth == MAX_DEPTH || value->type.dtype != DT_F32 || value_rank(value) != 2)
        return false;
    if (node->op == &op_MatMul) return match_product(cell, node, linear);
    if (is_cut(value)) return match_linear(cell, node->in[0], depth + 1, linear) && cut_columns(cell, value, linear);
    if (node->op != &op_Add || !match_linear(cell, node->in[0], depth + 1, linear)) return false;
    Linear other = {0};
    if (is_const(node->in[1]) && value_rank(node->in[1]) < 2)
        other.bias = outside(cell, node->in[1]);
    else if (!match_linear(cell, node->in[1], depth + 1, &other))
        return false;
    if ((linear->on_step && other.on_step) || (linear->on_state && other.on_state)) return false;
    if (other.on_step) linear->on_step = other.on_step;
    if (other.on_state) linear->on_state = other.on_state, linear->operand = other.operand;
    linear->bias = EMIT(cell->b, Add, linear->bias, other.bias);
    return true;
}

/* An activation of the step and the state. Several gates may be activated together, and cut apart later. */
static bool match_gate(Cell *cell, const Value *value, const OpDef *op, int gate) {
    Linear *linear = &cell->gates[gate];
    const Node *activation = producer_if(is_cut(value) ? value->producer->in[0] : value, op);
    return activation && match_linear(cell, activation->in[0], 0, linear) &&
           (!is_cut(value) || cut_columns(cell, value, linear)) && linear->operand == cell->state;
}

/* What the value multiplies `known` by, or NULL. */
static const Value *factor_beside(const Value *value, const Value *known) {
    const Node *product = producer_if(value, &op_Mul);
    return !product ? NULL : product->in[0] == known ? product->in[1] : product->in[1] == known ? product->in[0] : NULL;
}

/* The Tanh among a product's factors, or NULL. */
static const Node *tanh_factor(const Value *value) {
    const Node *product = producer_if(value, &op_Mul), *first = product ? producer_if(product->in[0], &op_Tanh) : NULL;
    return first || !product ? first : producer_if(product->in[1], &op_Tanh);
}

/* Takes kept * old + written * Tanh(...) apart, and gives that Tanh or NULL. */
static const Node *match_blend(const Value *value, const Value *old, const Value **kept, const Value **written) {
    const Node *sum = producer_if(value, &op_Add);
    for (int i = 0; sum && i < 2; i++) {
        const Node *candidate = tanh_factor(sum->in[1 - i]);
        if (!candidate || !(*kept = factor_beside(sum->in[i], old))) continue;
        *written = factor_beside(sum->in[1 - i], candidate->out[0]);
        return candidate;
    }
    return NULL;
}

static bool match_lstm(Cell *cell, const Value *next) {
    const Node *squashed = tanh_factor(next);
    const Graph *body = cell->loop->bodies[0];
    for (int i = FIRST_CARRIED; squashed && i < node_operand_count(cell->loop); i++)
        if (tf_carried_result(cell->loop, body->inputs.items[i]) == squashed->in[0])
            cell->memory = body->inputs.items[i];
    const Value *forget, *input;
    const Node *candidate =
        squashed && cell->memory ? match_blend(squashed->in[0], cell->memory, &forget, &input) : NULL;
    return candidate && match_gate(cell, input, &op_Sigmoid, 0) &&
           match_gate(cell, factor_beside(next, squashed->out[0]), &op_Sigmoid, 1) &&
           match_gate(cell, forget, &op_Sigmoid, 2) && match_gate(cell, candidate->out[0], &op_Tanh, 3);
}

/* The reset gate applies either to the state, or to its product with the weights. */
static bool match_gru_candidate(Cell *cell, const Value *argument) {
    Linear *linear = &cell->gates[2], recurrent;
    if (match_linear(cell, argument, 0, linear))
        return match_gate(cell, factor_beside(linear->operand, cell->state), &op_Sigmoid, 1);
    const Node *sum = producer_if(argument, &op_Add), *reset = sum ? producer_if(sum->in[1], &op_Mul) : NULL;
    if (!reset || !match_linear(cell, sum->in[0], 0, linear) || linear->on_state ||
        !match_gate(cell, reset->in[0], &op_Sigmoid, 1) || !match_linear(cell, reset->in[1], 0, &recurrent) ||
        recurrent.on_step || recurrent.operand != cell->state)
        return false;
    linear->on_state = recurrent.on_state;
    cell->reset_bias = recurrent.bias;
    return true;
}

static bool match_gru(Cell *cell, const Value *next) {
    const Value *update, *rest;
    const Node *candidate = match_blend(next, cell->state, &update, &rest),
               *complement = candidate ? producer_if(rest, &op_Sub) : NULL;
    const Tensor *one = complement && complement->in[1] == update ? complement->in[0]->type.constant : NULL;
    return one && one->count == 1 && tensor_real(one, 0) == 1 && match_gate(cell, update, &op_Sigmoid, 0) &&
           match_gru_candidate(cell, candidate->in[0]);
}

static bool match_cell(Cell *cell) {
    const Value *next = tf_carried_result(cell->loop, cell->state);
    if (value_rank(cell->state) != 2 || next->type.dtype != DT_F32) return false;
    cell->op = match_lstm(cell, next)                ? &op_LSTM
               : match_gru(cell, next)               ? &op_GRU
               : match_gate(cell, next, &op_Tanh, 0) ? &op_RNN
                                                     : NULL;
    const Dim width = cell->state->type.shape.dims[1];
    for (int i = 0; cell->op && i < recurrent_gates(cell->op); i++) {
        const Linear *gate = &cell->gates[i];
        if (!gate->on_step || !gate->on_state || !dim_equal(gate->on_step->type.shape.dims[1], width) ||
            !dim_equal(gate->on_state->type.shape.dims[1], width))
            return false;
    }
    return cell->op;
}

/* Gives every state, then the last state, then an LSTM's last memory. */
static Value **build_cell(const Cell *cell) {
    Builder *b = cell->b;
    const int gates = recurrent_gates(cell->op);
    Value *on_step[MAX_GATES], *on_state[MAX_GATES], *biases[2 * MAX_GATES];
    for (int i = 0; i < gates; i++) {
        on_step[i] = cell->gates[i].on_step;
        on_state[i] = cell->gates[i].on_state;
        biases[i] = cell->gates[i].bias;
        biases[gates + i] = i == 2 && cell->reset_bias
                                ? cell->reset_bias
                                : build_reals(b, DT_F32, biases[i]->type.shape,
                                              NEW_ARRAY(builder_arena(b), double, biases[i]->type.shape.dims[1]));
    }
    Value *in[7] = {cell->sequence};
    for (int i = 0; i < 2; i++)
        in[1 + i] = build_unsqueeze(
            b, build_transpose(b, build_concat(b, (Values){i ? on_state : on_step, gates}, 1), INTS(1, 0)), INTS(0));
    in[3] = build_concat(b, (Values){biases, 2 * gates}, 1);
    in[5] = build_unsqueeze(b, cell->loop->in[cell->state->index], INTS(0));
    if (cell->op == &op_LSTM) in[6] = build_unsqueeze(b, cell->loop->in[cell->memory->index], INTS(0));
    const Attr size = int_attr("hidden_size", cell->state->type.shape.dims[1]);
    const Attrs attrs = cell->reset_bias ? ATTRS(size, int_attr("linear_before_reset", 1)) : ATTRS(size);
    return build_outputs(b, cell->op, attrs, (Values){in, COUNT_OF(in)}, cell->op == &op_LSTM ? 3 : 2);
}

/* NULL if the loop does something else with this value. A list of one item holds the last state. */
static Value *final_value(Canon *c, const Cell *cell, Value **out, Value *trips, const Value *carried) {
    const Value *next = tf_carried_result(cell->loop, cell->state), *result = tf_carried_result(cell->loop, carried);
    const Node *row = producer_if(result, &op_Unsqueeze);
    if (tf_is_counter(cell->loop, carried)) return build_cast(c->b, trips, carried->type.dtype);
    if (result == next) return build_squeeze(c->b, out[1], INTS(0));
    if (cell->op == &op_LSTM && carried == cell->memory) return build_squeeze(c->b, out[2], INTS(0));
    if (tf_stacked_item(c, cell->loop, carried, cell->length) == next) return build_squeeze(c->b, out[0], INTS(1));
    const Tensor *axes = row && row->in[0] == next ? row->in[1]->type.constant : NULL;
    return axes && axes->count == 1 && tensor_int(axes, 0) == 0 ? out[1] : NULL;
}

Value **tf_raise_recurrence(Canon *c, const Node *loop, Value *trips, Dim length) {
    Value *const *carried = loop->bodies[0]->inputs.items + FIRST_CARRIED;
    for (int i = 0; i < loop->out_count; i++) {
        Cell cell = {c->b, loop, length, .state = carried[i]};
        if (!match_cell(&cell) || foreign_failed(c)) continue;
        Value **out = build_cell(&cell), **results = NEW_ARRAY(c->arena, Value *, loop->out_count);
        for (int j = 0; j < loop->out_count; j++)
            if (!(results[j] = final_value(c, &cell, out, trips, carried[j]))) return NULL;
        return results;
    }
    return NULL;
}
