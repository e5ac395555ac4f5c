#include "ops/nn/recurrent.h"

#include "ops/ops.h"

#include <math.h>
#include <strings.h>

static const struct {
    const char *name;
    int parameters;
    double alpha, beta;
} gate_kinds[] = {
    [GATE_SIGMOID] = {"Sigmoid"},
    [GATE_TANH] = {"Tanh"},
    [GATE_RELU] = {"Relu"},
    [GATE_SOFTSIGN] = {"Softsign"},
    [GATE_SOFTPLUS] = {"Softplus"},
    [GATE_LEAKY_RELU] = {"LeakyRelu", 1, 0.01},
    [GATE_THRESHOLDED_RELU] = {"ThresholdedRelu", 1, 1},
    [GATE_ELU] = {"Elu", 1, 1},
    [GATE_AFFINE] = {"Affine", 2, 1, 0},
    [GATE_SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    [GATE_HARD_SIGMOID] = {"HardSigmoid", 2, 0.2, 0.5},
};

static Status find_kind(Diag *diag, const char *name, GateKind *kind) {
    for (int i = 0; i < COUNT_OF(gate_kinds); i++) {
        *kind = (GateKind)i;
        if (!strcasecmp(name, gate_kinds[i].name)) return OK;
    }
    return fail(diag, "the activation '%s' is not known", name);
}

static double take(const Attr *list, int *taken, double fallback) {
    return list && *taken < list->count ? list->floats[(*taken)++] : fallback;
}

/* Only a function that has a parameter takes one from its list. */
static Status read_functions(Diag *diag, Attrs attrs, Recurrence *r) {
    const Attr *names = attr_find(attrs, "activations");
    const Attr *alphas = attr_find(attrs, "activation_alpha"), *betas = attr_find(attrs, "activation_beta");
    const int each = r->gates == 1 ? 1 : r->gates - 1, given = names ? names->count : 0;
    if (given && given != each * r->directions && given != each * 2)
        return fail(diag, "there are %d activations, but it needs %d", given, each * r->directions);

    r->has_default_functions = true;
    for (int i = 0, alphas_taken = 0, betas_taken = 0; i < each * r->directions; i++) {
        const GateKind usual = r->gates > 1 && i % each == 0 ? GATE_SIGMOID : GATE_TANH;
        GateFunction *f = &r->functions[i / each][i % each];
        f->kind = usual;
        if (given) TRY(find_kind(diag, names->strings[i], &f->kind));
        r->has_default_functions &= f->kind == usual;
        if (gate_kinds[f->kind].parameters > 0) f->alpha = take(alphas, &alphas_taken, gate_kinds[f->kind].alpha);
        if (gate_kinds[f->kind].parameters > 1) f->beta = take(betas, &betas_taken, gate_kinds[f->kind].beta);
    }
    return OK;
}

Status recurrence_resolve(Diag *diag, const OpDef *op, Attrs attrs, Recurrence *recurrence) {
    enum { FORWARD, REVERSE, BIDIRECTIONAL };
    int direction;
    TRY(attr_choice(diag, attrs, "direction", "forward reverse bidirectional", &direction));
    *recurrence = (Recurrence){.gates = op == &op_LSTM  ? 4
                                        : op == &op_GRU ? 3
                                                        : 1,
                               .directions = direction == BIDIRECTIONAL ? 2 : 1,
                               .is_reversed = direction == REVERSE,
                               .is_batch_first = attr_int(attrs, "layout", 0),
                               .linear_before_reset = attr_int(attrs, "linear_before_reset", 0),
                               .couples_input_and_forget = attr_int(attrs, "input_forget", 0),
                               .clip = attr_float(attrs, "clip", INFINITY)};
    if (!(recurrence->clip > 0)) return fail(diag, "clip is %g, but must be positive", recurrence->clip);
    return read_functions(diag, attrs, recurrence);
}
