/* RNN, GRU and LSTM: one driver over sequences and directions, and a step for each kind of cell. */
#include "ops/nn/recurrent.h"

#include "ops/ops.h"
#include "ops/shape/operands.h"

#include <math.h>

static Status infer_hidden_size(const InferCtx *c, Dim *hidden) {
    const Shape any = shape_unknown(3);
    TRY(check_shape(c, RECURRENT_X, "X", &any));
    TRY(check_shape(c, RECURRENT_R, "R", &any));
    *hidden = attr_int(c->attrs, "hidden_size", c->in[RECURRENT_R]->shape.dims[2]);
    if ((dim_is_const(*hidden) || attr_find(c->attrs, "hidden_size")) && (*hidden < 1 || *hidden > INT32_MAX))
        return fail(c->diag, "the hidden size %" PRId64 " is out of range", *hidden);
    return OK;
}

static Status recurrent_infer(InferCtx *c) {
    Recurrence r;
    Dim hidden;
    TRY(recurrence_resolve(c->diag, c->op, c->attrs, &r));
    TRY(infer_hidden_size(c, &hidden));
    const Dim *x = c->in[RECURRENT_X]->shape.dims;
    const Dim length = x[r.is_batch_first], batch = x[!r.is_batch_first], rows = dim_mul(c->dims, r.gates, hidden);
    const Shape state = r.is_batch_first ? SHAPE(batch, r.directions, hidden) : SHAPE(r.directions, batch, hidden);
    TRY(check_shape(c, RECURRENT_W, "W", &SHAPE(r.directions, rows, x[2])));
    TRY(check_shape(c, RECURRENT_R, "R", &SHAPE(r.directions, rows, hidden)));
    TRY(check_shape(c, RECURRENT_BIAS, "B", &SHAPE(r.directions, dim_mul(c->dims, 2, rows))));
    TRY(check_shape(c, RECURRENT_LENGTHS, "sequence_lens", &SHAPE(batch)));
    TRY(check_shape(c, RECURRENT_INITIAL_H, "initial_h", &state));
    TRY(check_shape(c, RECURRENT_INITIAL_C, "initial_c", &state));
    TRY(check_shape(c, RECURRENT_PEEPHOLES, "P", &SHAPE(r.directions, dim_mul(c->dims, 3, hidden))));

    const Shape y =
        r.is_batch_first ? SHAPE(batch, length, r.directions, hidden) : SHAPE(length, r.directions, batch, hidden);
    for (int i = 0; i < c->out_count; i++)
        c->out[i].shape = i ? state : y;
    return OK;
}

/* One direction of one sequence. */
typedef struct {
    const Recurrence *recurrence;
    const GateFunction *functions;
    int64_t size;
    const double *r, *r_bias, *peepholes;
    double *h, *c;
    double *gates; /* holds the input's share when a step starts */
    double *spare; /* of the hidden size */
} Cell;

static double apply(const GateFunction *f, double x) {
    switch (f->kind) {
    case GATE_SIGMOID: return 1 / (1 + exp(-x));
    case GATE_TANH: return tanh(x);
    case GATE_RELU: return x < 0 ? 0 : x;
    case GATE_SOFTSIGN: return x / (1 + fabs(x));
    case GATE_SOFTPLUS: return fmax(x, 0) + log1p(exp(-fabs(x)));
    case GATE_LEAKY_RELU: return x < 0 ? f->alpha * x : x;
    case GATE_THRESHOLDED_RELU: return x < f->alpha ? 0 : x;
    case GATE_ELU: return x < 0 ? f->alpha * expm1(x) : x;
    case GATE_SCALED_TANH: return f->alpha * tanh(f->beta * x);
    case GATE_AFFINE:
    case GATE_HARD_SIGMOID: break;
    }
    const double y = f->alpha * x + f->beta;
    return f->kind == GATE_AFFINE ? y : y < 0 ? 0 : y > 1 ? 1 : y;
}

static double gate(const Cell *cell, int function, double x) {
    const double clip = cell->recurrence->clip;
    return apply(&cell->functions[function], x < -clip ? -clip : x > clip ? clip : x);
}

static void add_affine(const double *matrix, const double *bias, int64_t rows, const double *x, int64_t width,
                       double *y) {
    for (int64_t row = 0; row < rows; row++) {
        double sum = bias[row];
        for (int64_t i = 0; i < width; i++)
            sum += matrix[row * width + i] * x[i];
        y[row] += sum;
    }
}

/* Adds the share of a hidden state to `count` gates from `first` on. */
static void add_recurrent(const Cell *cell, int first, int count, const double *h, double *gates) {
    const int64_t n = cell->size;
    add_affine(cell->r + first * n * n, cell->r_bias + first * n, count * n, h, n, gates);
}

static void rnn_step(const Cell *cell) {
    add_recurrent(cell, 0, 1, cell->h, cell->gates);
    for (int64_t j = 0; j < cell->size; j++)
        cell->h[j] = gate(cell, 0, cell->gates[j]);
}

static void gru_step(const Cell *cell) {
    const int64_t n = cell->size;
    double *update = cell->gates, *reset = update + n, *candidate = reset + n;
    add_recurrent(cell, 0, 2, cell->h, cell->gates);
    for (int64_t j = 0; j < 2 * n; j++)
        cell->gates[j] = gate(cell, 0, cell->gates[j]);
    if (cell->recurrence->linear_before_reset) {
        memset(cell->spare, 0, (size_t)n * sizeof(double));
        add_recurrent(cell, 2, 1, cell->h, cell->spare);
        for (int64_t j = 0; j < n; j++)
            candidate[j] += reset[j] * cell->spare[j];
    } else {
        for (int64_t j = 0; j < n; j++)
            cell->spare[j] = reset[j] * cell->h[j];
        add_recurrent(cell, 2, 1, cell->spare, candidate);
    }
    for (int64_t j = 0; j < n; j++)
        cell->h[j] = (1 - update[j]) * gate(cell, 1, candidate[j]) + update[j] * cell->h[j];
}

static void lstm_step(const Cell *cell) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    const int64_t n = cell->size;
    add_recurrent(cell, 0, 4, cell->h, cell->gates);
    for (int64_t j = 0; j < n; j++) {
        const double *sums = cell->gates + j, *peepholes = cell->peepholes + j;
        const double input = gate(cell, 0, sums[INPUT * n] + peepholes[INPUT * n] * cell->c[j]);
        const double forget = cell->recurrence->couples_input_and_forget
                                  ? 1 - input
                                  : gate(cell, 0, sums[FORGET * n] + peepholes[FORGET * n] * cell->c[j]);
        cell->c[j] = forget * cell->c[j] + input * gate(cell, 1, sums[CANDIDATE * n]);
        const double output = gate(cell, 0, sums[OUTPUT * n] + peepholes[OUTPUT * n] * cell->c[j]);
        cell->h[j] = output * apply(&cell->functions[2], cell->c[j]);
    }
}

/* A whole node. Omitted operands are zeros. */
typedef struct {
    Recurrence recurrence;
    int64_t length, batch, width, size;
    const double *x, *w, *r, *bias, *peepholes;
    double *y, *h, *c;
    double *gates;    /* with room for one more */
    bool has_lengths; /* a length of 0 then gives a state of zeros, as in ONNX Runtime */
} Layer;

static void run_sequence(const Layer *layer, int direction, int64_t sequence, int64_t steps) {
    const Recurrence *r = &layer->recurrence;
    const int64_t n = layer->size, rows = r->gates * n;
    const int64_t state =
        r->is_batch_first ? sequence * r->directions + direction : direction * layer->batch + sequence;
    const double *w = layer->w + direction * rows * layer->width, *bias = layer->bias + direction * rows * 2;
    const Cell cell = {.recurrence = r,
                       .functions = r->functions[direction],
                       .size = n,
                       .r = layer->r + direction * rows * n,
                       .r_bias = bias + rows,
                       .peepholes = layer->peepholes + direction * n * 3,
                       .h = layer->h + state * n,
                       .c = layer->c + state * n,
                       .gates = layer->gates,
                       .spare = layer->gates + rows};
    for (int64_t step = 0; step < steps; step++) {
        const int64_t t = direction || r->is_reversed ? steps - 1 - step : step;
        const int64_t x_row = r->is_batch_first ? sequence * layer->length + t : t * layer->batch + sequence;
        const int64_t y_row =
            r->is_batch_first ? x_row * r->directions + direction : t * r->directions * layer->batch + state;
        memset(cell.gates, 0, (size_t)rows * sizeof(double));
        add_affine(w, bias, rows, layer->x + x_row * layer->width, layer->width, cell.gates);
        (r->gates == 4 ? lstm_step : r->gates == 3 ? gru_step : rnn_step)(&cell);
        memcpy(layer->y + y_row * n, cell.h, (size_t)n * sizeof(double));
    }
    for (int64_t j = 0; j < n && !steps && layer->has_lengths; j++)
        cell.h[j] = cell.c[j] = 0;
}

static double *reals_or_zeros(EvalCtx *c, int input, int64_t count) {
    return c->in[input] ? tensor_reals(c->scratch, c->in[input]) : NEW_ARRAY(c->scratch, double, count);
}

static Status recurrent_eval(EvalCtx *c) {
    Recurrence r;
    TRY(recurrence_resolve(c->diag, c->op, c->attrs, &r));
    const Dim *x = c->in[RECURRENT_X]->shape.dims;
    const int64_t batch = x[!r.is_batch_first], size = c->in[RECURRENT_R]->shape.dims[2], units = r.directions * size;
    const Layer layer = {.recurrence = r,
                         .length = x[r.is_batch_first],
                         .has_lengths = c->in[RECURRENT_LENGTHS] != NULL,
                         .batch = batch,
                         .width = x[2],
                         .size = size,
                         .x = tensor_reals(c->scratch, c->in[RECURRENT_X]),
                         .w = tensor_reals(c->scratch, c->in[RECURRENT_W]),
                         .r = tensor_reals(c->scratch, c->in[RECURRENT_R]),
                         .bias = reals_or_zeros(c, RECURRENT_BIAS, units * r.gates * 2),
                         .peepholes = reals_or_zeros(c, RECURRENT_PEEPHOLES, units * 3),
                         .y = NEW_ARRAY(c->scratch, double, c->out[0].count),
                         .h = reals_or_zeros(c, RECURRENT_INITIAL_H, units * batch),
                         .c = reals_or_zeros(c, RECURRENT_INITIAL_C, units * batch),
                         .gates = NEW_ARRAY(c->scratch, double, size *(r.gates + 1))};
    for (int64_t sequence = 0; sequence < batch; sequence++) {
        const int64_t steps = c->in[RECURRENT_LENGTHS] ? tensor_int(c->in[RECURRENT_LENGTHS], sequence) : layer.length;
        TRY(check_sequence_length(c->diag, steps, layer.length));
        for (int direction = 0; direction < r.directions; direction++)
            run_sequence(&layer, direction, sequence, steps);
    }
    for (int i = 0; i < c->out_count; i++)
        tensor_set_reals(&c->out[i], i == 0 ? layer.y : i == 1 ? layer.h : layer.c);
    return OK;
}

#define RECURRENT_OP(Name, own_signature, own_attrs)                                                                   \
    const OpDef op_##Name = {.name = #Name,                                                                            \
                             .signature = (own_signature),                                                             \
                             .types = {FLOAT_TYPES},                                                                   \
                             .attrs = RECURRENT_ATTRS own_attrs,                                                       \
                             .infer = recurrent_infer,                                                                 \
                             .eval = recurrent_eval}

RECURRENT_OP(RNN, "T T T T? i32? T? -> T? T?", "");
RECURRENT_OP(GRU, "T T T T? i32? T? -> T? T?", " linear_before_reset:i");
RECURRENT_OP(LSTM, "T T T T? i32? T? T? T? -> T? T? T?", " input_forget:i");
