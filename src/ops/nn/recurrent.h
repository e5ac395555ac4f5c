/* The attributes and operands of RNN, GRU and LSTM. */
#pragma once

#include "ir/op.h"

enum {
    RECURRENT_X,
    RECURRENT_W,
    RECURRENT_R,
    RECURRENT_BIAS,
    RECURRENT_LENGTHS,
    RECURRENT_INITIAL_H,
    RECURRENT_INITIAL_C,
    RECURRENT_PEEPHOLES,
};

#define RECURRENT_ATTRS "activation_alpha:F activation_beta:F activations:S clip:f direction:s hidden_size:i layout:i"

typedef enum {
    GATE_SIGMOID,
    GATE_TANH,
    GATE_RELU,
    GATE_SOFTSIGN,
    GATE_SOFTPLUS,
    GATE_LEAKY_RELU,
    GATE_THRESHOLDED_RELU,
    GATE_ELU,
    GATE_AFFINE,
    GATE_SCALED_TANH,
    GATE_HARD_SIGMOID,
} GateKind;

typedef struct {
    GateKind kind;
    double alpha, beta;
} GateFunction;

typedef struct {
    int gates;        /* 1 for RNN, 3 for GRU (z, r, h), 4 for LSTM (i, o, f, c) */
    int directions;   /* the second always runs backward */
    bool is_reversed; /* so does the first */
    bool is_batch_first;
    bool linear_before_reset, couples_input_and_forget;
    double clip; /* bounds what enters a gate's function, but not an LSTM's cell; infinite if there is none */
    GateFunction functions[2][3]; /* f, g and h for each direction */
    bool has_default_functions;
} Recurrence;

/* Past its length, a sequence's Y is zero. So are the final states of a sequence of no steps. */
Status recurrence_resolve(Diag *diag, const OpDef *op, Attrs attrs, Recurrence *recurrence);

static inline Status check_sequence_length(Diag *diag, int64_t steps, int64_t length) {
    if (steps >= 0 && steps <= length) return OK;
    return fail(diag, "sequence_lens holds %" PRId64 ", but X has %" PRId64 " steps", steps, length);
}
