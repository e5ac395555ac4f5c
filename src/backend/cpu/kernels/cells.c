/* The gates of recurrent layers, in ONNX's order. */
#include "backend/cpu/kernels/tier.h"
#include "backend/cpu/kernels/vmath.h"

INLINE vf32 gate(const RecurrentCell *c, int index, int64_t at, vpart part) {
    return vf32_load_part(c->from_input + index * c->size + at, part) +
           vf32_load_part(c->from_state + index * c->size + at, part);
}

INLINE vf32 lstm_output(const RecurrentCell *c, int64_t at, vpart part) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    const vf32 added = vf32_sigmoid(gate(c, INPUT, at, part)) * vf32_tanh(gate(c, CANDIDATE, at, part));
    const vf32 state = vf32_fma(vf32_sigmoid(gate(c, FORGET, at, part)), vf32_load_part(c->c + at, part), added);
    vf32_store_part(c->c + at, part, state);
    return vf32_sigmoid(gate(c, OUTPUT, at, part)) * vf32_tanh(state);
}

INLINE vf32 gru_output(const RecurrentCell *c, int64_t at, vpart part) {
    enum { UPDATE, RESET, CANDIDATE };
    const vf32 reset = c->is_reset ? vf32_splat(1) : vf32_sigmoid(gate(c, RESET, at, part));
    const int64_t third = CANDIDATE * c->size + at;
    const vf32 candidate = vf32_tanh(
        vf32_fma(reset, vf32_load_part(c->from_state + third, part), vf32_load_part(c->from_input + third, part)));
    return vf32_fma(vf32_sigmoid(gate(c, UPDATE, at, part)), vf32_load_part(c->h + at, part) - candidate, candidate);
}

void ISA_NAME(recurrent_cell)(int gates, const RecurrentCell *cell) {
    const RecurrentCell c = *cell;
    FOR_VECTORS(c.size, {
        const vf32 h = gates == LSTM_GATES  ? lstm_output(&c, at, part)
                       : gates == GRU_GATES ? gru_output(&c, at, part)
                                            : vf32_tanh(gate(&c, 0, at, part));
        vf32_store_part(c.h + at, part, h);
        vf32_store_part(c.output + at, part, h);
    });
}
