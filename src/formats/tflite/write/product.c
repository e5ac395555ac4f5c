/* Matrix products: FULLY_CONNECTED where one factor is stored, and otherwise BATCH_MATMUL. */
#include "formats/tflite/write/select.h"

static bool has_weights(const Choice *c) {
    return is_stored(c->in[1]) && value_rank(c->in[1]) == 2 && !is_empty(c->in[0]) && !is_empty(c->in[1]);
}

/* The weights are [outputs, inputs]. */
static Value *build_fully_connected(Choice *c, Value *weights) {
    const Ints options = OPTIONS(FullyConnected_keep_num_dims, value_rank(c->in[0]) != 2);
    return emit(c->b, BUILTIN_FULLY_CONNECTED, options, VALUES(c->in[0], weights, NULL), DT_F32,
                shape_of(c->node->out[0]));
}

static Status select_matmul(Choice *c) {
    Builder *b = c->b;
    if (is_empty(c->in[0]) || is_empty(c->in[1])) return refuse(c, "it takes no empty tensor");
    if (value_rank(c->in[1]) == 1) {
        Value *last = build_ints(b, INTS(-1));
        return give(c, EMIT(b, Squeeze, EMIT(b, MatMul, c->in[0], EMIT(b, Unsqueeze, c->in[1], last)), last));
    }
    if (value_rank(c->in[0]) == 1) {
        Value *row = build_unsqueeze(b, c->in[0], INTS(0));
        return give(c, build_squeeze(b, EMIT(b, MatMul, row, c->in[1]), INTS(-2)));
    }
    if (has_weights(c)) return give(c, build_fully_connected(c, build_weight_transpose(c, c->in[1], INTS(1, 0))));
    TRY(limit_rank(c, c->node->out[0], 5));
    return give_builtin(c, BUILTIN_BATCH_MATMUL, NO_OPTIONS, node_inputs(c->node));
}

static Status select_gemm(Choice *c) {
    Builder *b = c->b;
    const Attrs attrs = c->node->attrs;
    if (!has_weights(c) || attr_int(attrs, "transA", 0)) return op_Gemm.decompose(b, c->node, c->out);
    Value *weights = attr_int(attrs, "transB", 0) ? c->in[1] : build_weight_transpose(c, c->in[1], INTS(1, 0));
    Value *y = build_scaled(b, build_fully_connected(c, weights), attr_float(attrs, "alpha", 1)), *addend = c->in[2];
    const double beta = attr_float(attrs, "beta", 1);
    if (!addend || beta == 0) return give(c, y);
    if (value_rank(addend) == 2 && shape_of(addend)->dims[0] == 1) addend = build_squeeze(b, addend, INTS(0));
    return give(c, EMIT(b, Add, y, build_scaled(b, addend, beta)));
}

const Selection product_selections[] = {
    {&op_MatMul, select_matmul, F32, .data = ALL_INPUTS},
    {&op_Gemm, select_gemm, F32, .data = ALL_INPUTS},
    {0},
};
