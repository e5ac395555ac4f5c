/* Activation functions. The recent ones also decompose, for targets that lack them. */
#include "ops/math/build.h"
#include "ops/math/elementwise.h"
#include "ops/shape/operands.h"

/* An activation of floats without attributes, and one with the single coefficient alpha. */
#define ACTIVATION(Name, formula, decomposition)                                                                       \
    REAL_LOOP(Name, formula)                                                                                           \
    ELEMENTWISE_OP(Name, "T -> T", FLOAT_TYPES, 0, .decompose = (decomposition), COMPUTES(.finish = {{Name##_reals}}))
#define ALPHA_ACTIVATION(Name, default_alpha, formula, decomposition)                                                  \
    REAL_LOOP(Name, formula)                                                                                           \
    ELEMENTWISE_OP(Name, "T -> T", FLOAT_TYPES, 0, .attrs = "alpha:f", .decompose = (decomposition),                   \
                   COMPUTES(.finish = {{Name##_reals}}, .coefficients = {{"alpha", default_alpha}}))

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double softplus(double x) { return log_add_exp(x, 0); }
static double elu(double x, double alpha) { return x < 0 ? alpha * expm1(x) : x; }
static double unit_clamp(double x) { return min_real(max_real(x, 0), 1); }

static Status hard_swish_decompose(Builder *b, const Node *node, Value **out) {
    const Attrs line = ATTRS(float_attr("alpha", 1.0 / 6), float_attr("beta", 0.5));
    out[0] = EMIT(b, Mul, node->in[0], EMIT_WITH(b, HardSigmoid, line, node->in[0]));
    return OK;
}

static Status swish_decompose(Builder *b, const Node *node, Value **out) {
    Value *x = node->in[0];
    out[0] = EMIT(b, Mul, x, EMIT(b, Sigmoid, build_scaled(b, x, attr_float(node->attrs, "alpha", 1))));
    return OK;
}

static Status mish_decompose(Builder *b, const Node *node, Value **out) {
    out[0] = EMIT(b, Mul, node->in[0], EMIT(b, Tanh, EMIT(b, Softplus, node->in[0])));
    return OK;
}

static Status celu_decompose(Builder *b, const Node *node, Value **out) {
    const double alpha = attr_float(node->attrs, "alpha", 1);
    out[0] = build_scaled(b, EMIT(b, Elu, build_scaled(b, node->in[0], 1 / alpha)), alpha);
    return alpha > 0 ? OK : fail_as(ERROR_UNSUPPORTED, b->diag, "alpha is not positive");
}

ACTIVATION(Sigmoid, sigmoid(x), NULL);
ACTIVATION(Softplus, softplus(x), NULL);
ACTIVATION(Softsign, x / (1 + fabs(x)), NULL);
ACTIVATION(HardSwish, unit_clamp(x / 6 + 0.5) * x, hard_swish_decompose);
ACTIVATION(Mish, tanh(softplus(x)) * x, mish_decompose);
ALPHA_ACTIVATION(LeakyRelu, 0.01f, x < 0 ? k->alpha * x : x, NULL);
ALPHA_ACTIVATION(ThresholdedRelu, 1, x > k->alpha ? x : 0, NULL);
ALPHA_ACTIVATION(Elu, 1, elu(x, k->alpha), NULL);
ALPHA_ACTIVATION(Celu, 1, x < 0 ? k->alpha * expm1(x / k->alpha) : x, celu_decompose);
ALPHA_ACTIVATION(Swish, 1, sigmoid(k->alpha *x) * x, swish_decompose);

REAL_LOOP(relu, max_real(x, 0))
INTEGER_LOOP(relu, max_i64(x, 0))
ELEMENTWISE_OP(Relu, "T -> T", FLOAT_TYPES | SIGNED_TYPES, 0, COMPUTES(.finish = {{relu_reals, relu_integers}}));

REAL_LOOP(prelu, x < 0 ? x * y : x)
INTEGER_LOOP(prelu, x < 0 ? (int64_t)((uint64_t)x * (uint64_t)y) : x)
BITS_LOOP(prelu, x)
ELEMENTWISE_OP(PRelu, "T T -> T", NUMBER_TYPES, 0, COMPUTES(.combine = {{prelu_reals, prelu_integers, prelu_bits}}));

REAL_LOOP(selu, elu(x, k->alpha) * k->beta)
ELEMENTWISE_OP(Selu, "T -> T", FLOAT_TYPES, 0, .attrs = "alpha:f gamma:f",
               COMPUTES(.finish = {{selu_reals}}, .coefficients = {{"alpha", 1.67326324f}, {"gamma", 1.05070099f}}));

REAL_LOOP(hard_sigmoid, unit_clamp(k->alpha *x + k->beta))
ELEMENTWISE_OP(HardSigmoid, "T -> T", FLOAT_TYPES, 0, .attrs = "alpha:f beta:f",
               COMPUTES(.finish = {{hard_sigmoid_reals}}, .coefficients = {{"alpha", 0.2f}, {"beta", 0.5f}}));

static double shrink(double x, double limit, double bias) { return x < -limit ? x + bias : x > limit ? x - bias : 0; }

REAL_LOOP(shrink, shrink(x, k->alpha, k->beta))
ELEMENTWISE_OP(Shrink, "T -> T", NUMBER_TYPES, 0, .attrs = "lambd:f bias:f",
               COMPUTES(.finish = {{shrink_reals}}, .coefficients = {{"lambd", 0.5f}, {"bias", 0}}));

static const double gelu_cubic = 0.044715, gelu_slope = M_2_SQRTPI * M_SQRT1_2;

static Status read_approximate(Diag *diag, Attrs attrs, int *uses_tanh) {
    return attr_choice(diag, attrs, "approximate", "none tanh", uses_tanh);
}

/* Written without 1 + erf and 1 + tanh, which cancel for negative x. */
static double gelu(double x, bool uses_tanh) {
    return x * (uses_tanh ? sigmoid(2 * gelu_slope * (x + gelu_cubic * x * x * x)) : erfc(-x * M_SQRT1_2) / 2);
}

static Status gelu_decompose(Builder *b, const Node *node, Value **out) {
    int uses_tanh;
    TRY(read_approximate(b->diag, node->attrs, &uses_tanh));
    Value *x = build_widened(b, node->in[0]), *curve;
    if (uses_tanh) {
        Value *cube = EMIT(b, Pow, x, build_scalar(b, x->type.dtype, 3));
        curve = EMIT(b, Tanh, build_scaled(b, EMIT(b, Add, x, build_scaled(b, cube, gelu_cubic)), gelu_slope));
    } else {
        curve = EMIT(b, Erf, EMIT(b, Div, x, build_scalar(b, x->type.dtype, M_SQRT2)));
    }
    Value *gate = EMIT(b, Add, curve, build_scalar(b, x->type.dtype, 1));
    out[0] = build_cast(b, build_scaled(b, EMIT(b, Mul, x, gate), 0.5), node->in[0]->type.dtype);
    return OK;
}

REAL_LOOP(gelu, gelu(x, k->mode))
ELEMENTWISE_OP(Gelu, "T -> T", FLOAT_TYPES, 0, .attrs = "approximate:s", .decompose = gelu_decompose,
               COMPUTES(.finish = {{gelu_reals}}, .read_mode = read_approximate));

/* The gated units multiply an activation of input 0, which is their `params`, by input 1. */
static Status gated_infer(InferCtx *c) {
    int uses_tanh;
    TRY(read_approximate(c->diag, c->attrs, &uses_tanh));
    TRY(check_shape(c, 1, "B", &c->in[0]->shape));
    return infer_same_shape(c);
}

static Status gated_decompose(Builder *b, const Node *node, Value **out) {
    Value *gate = build_outputs(b, node->op->params, node->attrs, VALUES(build_widened(b, node->in[0])), 1)[0];
    out[0] = build_cast(b, EMIT(b, Mul, gate, build_widened(b, node->in[1])), node->in[0]->type.dtype);
    return OK;
}

#define GATED_UNIT(Name, Activation, its_attrs)                                                                        \
    const OpDef op_##Name = {.name = #Name,                                                                            \
                             .signature = "T T -> T",                                                                  \
                             .types = {FLOAT_TYPES},                                                                   \
                             .attrs = (its_attrs),                                                                     \
                             .flags = OP_ELEMENTWISE,                                                                  \
                             .infer = gated_infer,                                                                     \
                             .decompose = gated_decompose,                                                             \
                             .params = &op_##Activation}

GATED_UNIT(GeGLU, Gelu, "approximate:s");
GATED_UNIT(SwiGLU, Swish, "alpha:f");
