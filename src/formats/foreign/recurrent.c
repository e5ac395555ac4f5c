/* Stacks of recurrent layers. */
#include "formats/foreign/layers.h"

int recurrent_gates(const OpDef *op) { return op == &op_LSTM ? 4 : op == &op_GRU ? 3 : 1; }

/* One weight of every direction of a layer, stacked, with the gates in ONNX's order. */
static Value *layer_weights(Canon *c, const Recurrent *r, int64_t first) {
    const int gates = recurrent_gates(r->op);
    const Ints order = gates == 4 ? INTS(0, 3, 1, 2) : gates == 3 ? INTS(1, 0, 2) : INTS(0);
    Value *stacked[2], *parts[4];
    for (int64_t d = 0; d < r->directions; d++) {
        for (int i = 0; i < gates; i++)
            parts[i] = build_slice(c->b, r->weights.items[first + 2 * d], 0, order.items[i] * r->hidden,
                                   (order.items[i] + 1) * r->hidden);
        stacked[d] = build_concat(c->b, (Values){parts, gates}, 0);
    }
    return layer_stack(c, (Values){stacked, (int)r->directions}, 0);
}

static Value *layer_state(Canon *c, const Recurrent *r, Value *state, int64_t layer) {
    return state && r->layers > 1 ? build_slice(c->b, state, 0, layer * r->directions, (layer + 1) * r->directions)
                                  : state;
}

static Attrs recurrent_attrs(Canon *c, const Recurrent *r) {
    Attrs attrs = attrs_with(c->arena, NO_ATTRS, int_attr("hidden_size", r->hidden));
    if (r->directions == 2) attrs = attrs_with(c->arena, attrs, string_attr("direction", "bidirectional"));
    if (r->op == &op_GRU) attrs = attrs_with(c->arena, attrs, int_attr("linear_before_reset", 1));
    if (r->op != &op_RNN) return attrs;
    const char **names = NEW_ARRAY(c->arena, const char *, 2);
    names[0] = names[1] = r->activation;
    return attrs_with(c->arena, attrs, (Attr){"activations", ATTR_STRINGS, (int)r->directions, .strings = names});
}

Value *layer_recurrent(Canon *c, Value *x, Recurrent *r) {
    Builder *b = c->b;
    if (r->layers < 1 || r->layers > r->weights.count || r->layers * r->directions * 4 != r->weights.count ||
        r->hidden < 1 || r->hidden > INT32_MAX)
        foreign_fail(c, ERROR_MODEL, "its weights do not fit its layers");
    if (foreign_failed(c)) return x;
    Value **states = NEW_ARRAY(c->arena, Value *, r->layers), **cells = NEW_ARRAY(c->arena, Value *, r->layers);
    Value *lengths = r->lengths ? build_cast(b, r->lengths, DT_I32) : NULL;
    const bool has_cell = r->op == &op_LSTM;
    for (int64_t i = 0; i < r->layers; i++) {
        const int64_t matrices = 2 * i * r->directions, biases = matrices + r->weights.count / 2;
        Value *in[] = {x, NULL, NULL, NULL, lengths, NULL, NULL};
        in[1] = layer_weights(c, r, matrices);
        in[2] = layer_weights(c, r, matrices + 1);
        in[3] = build_concat(b, VALUES(layer_weights(c, r, biases), layer_weights(c, r, biases + 1)), 1);
        in[5] = layer_state(c, r, r->state, i);
        in[6] = has_cell ? layer_state(c, r, r->cell, i) : NULL;
        Value **out = build_outputs(b, r->op, recurrent_attrs(c, r), (Values){in, COUNT_OF(in)}, has_cell ? 3 : 2);
        states[i] = out[1];
        cells[i] = out[has_cell ? 2 : 1];
        x = r->directions == 1 ? build_squeeze(b, out[0], INTS(1))
                               : EMIT(b, Reshape, build_transpose(b, out[0], INTS(0, 2, 1, 3)),
                                      build_ints(b, INTS(0, 0, 2 * r->hidden)));
    }
    r->state = build_concat(b, (Values){states, (int)r->layers}, 0);
    r->cell = has_cell ? build_concat(b, (Values){cells, (int)r->layers}, 0) : NULL;
    return x;
}
