/* Products with an activation, a scale or transposes fused in. */
#include "ops/microsoft/microsoft.h"
#include "ops/nn/conv.h"
#include "ops/shape/transpose.h"

enum { MAX_COEFFICIENTS = 2 };

typedef struct {
    const OpDef *op;
    const char *coefficients[MAX_COEFFICIENTS];
} Activation;

static const Activation activations[] = {
    {&op_Clip, {"min", "max"}},
    {&op_Elu, {"alpha"}},
    {&op_HardSigmoid, {"alpha", "beta"}},
    {&op_HardSwish},
    {&op_LeakyRelu, {"alpha"}},
    {&op_Relu},
    {&op_Selu, {"alpha", "gamma"}},
    {&op_Sigmoid},
    {&op_Softplus},
    {&op_Softsign},
    {&op_Tanh},
    {&op_ThresholdedRelu, {"alpha"}},
};

/* FusedConv lists the coefficients in order; FusedGemm names them. NULL if it is not given. */
static const float *find_coefficient(Builder *b, Attrs attrs, int index, const char *name) {
    const Attr *list = attr_find(attrs, "activation_params");
    if (list) return index < list->count ? &list->floats[index] : NULL;
    const Attr *named = attr_find(attrs, arena_printf(builder_arena(b), "activation_%s", name));
    return named ? &named->real : NULL;
}

static Value *build_activation(Builder *b, const Activation *activation, Attrs given, Value *x) {
    Attrs attrs = NO_ATTRS;
    Value *in[1 + MAX_COEFFICIENTS] = {x};
    for (int i = 0; i < MAX_COEFFICIENTS && activation->coefficients[i]; i++) {
        const float *coefficient = find_coefficient(b, given, i, activation->coefficients[i]);
        if (coefficient && activation->op == &op_Clip)
            in[1 + i] = build_scalar(b, x->type.dtype, *coefficient);
        else if (coefficient)
            attrs = attrs_with(builder_arena(b), attrs, float_attr(activation->coefficients[i], *coefficient));
    }
    return build_outputs(b, activation->op, attrs, (Values){in, COUNT_OF(in)}, 1)[0];
}

static Status activate(Builder *b, const Node *node, Value *x, Value **out) {
    const char *name = attr_string(node->attrs, "activation", "");
    *out = *name ? NULL : x;
    for (int i = 0; i < COUNT_OF(activations); i++)
        if (same_text(activations[i].op->name, name)) *out = build_activation(b, &activations[i], node->attrs, x);
    return *out ? b->status : unsupported(b, "activation '%s' is not supported", name);
}

static Status conv_decompose(Builder *b, const Node *node, Value **out) {
    Value *y = EMIT_WITH(b, Conv, attrs_for(b, node, &op_Conv), node->in[0], node->in[1], node_input(node, 2));
    return activate(b, node, build_plus(b, y, node_input(node, 3)), out);
}

MICROSOFT_OP(FusedConv, conv_decompose, .signature = "T T T? T? -> T", .types = {FLOAT_TYPES},
             .attrs = CONV_ATTRS " activation:s activation_params:F");

static Status gemm_decompose(Builder *b, const Node *node, Value **out) {
    return activate(b, node, build_outputs(b, &op_Gemm, attrs_for(b, node, &op_Gemm), node_inputs(node), 1)[0], out);
}

MICROSOFT_OP(FusedGemm, gemm_decompose, .signature = "T T T? -> T", .types = {NUMBER_TYPES},
             .attrs = "alpha:f beta:f transA:i transB:i activation:s activation_alpha:f activation_beta:f "
                      "activation_gamma:f");

/* Transposing the batch moves the first axis behind the other batch axes. A vector is never transposed. */
static Status arrange(Builder *b, const char *name, bool moves_batch, bool transposes, Value **x) {
    if (!moves_batch && !transposes) return OK;
    TRY(require_rank(b, *x, name, moves_batch ? 3 : 1, MAX_RANK));
    const int rank = value_rank(*x);
    if (rank == 1) return OK;
    int64_t perm[MAX_RANK];
    for (int i = 0; i < rank - 2; i++)
        perm[i] = i + moves_batch;
    perm[rank - 2 + transposes] = moves_batch ? 0 : rank - 2;
    perm[rank - 1 - transposes] = rank - 1;
    *x = build_transpose(b, *x, (Ints){perm, rank});
    return OK;
}

static Status matmul_decompose(Builder *b, const Node *node, Value **out) {
    Value *left = node->in[0], *right = node->in[1];
    TRY(arrange(b, "A", attr_int(node->attrs, "transBatchA", 0), attr_int(node->attrs, "transA", 0), &left));
    TRY(arrange(b, "B", attr_int(node->attrs, "transBatchB", 0), attr_int(node->attrs, "transB", 0), &right));
    Value *product = EMIT(b, MatMul, build_widened(b, left), build_widened(b, right));
    out[0] = build_cast(b, build_scaled(b, product, attr_float(node->attrs, "alpha", 1)), node->in[0]->type.dtype);
    return b->status;
}

MICROSOFT_OP(FusedMatMul, matmul_decompose, .signature = "T T -> T", .types = {FLOAT_TYPES},
             .attrs = "alpha:f transA:i transB:i transBatchA:i transBatchB:i");
