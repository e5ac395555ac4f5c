/* In a file, a Gemm holds a product, its Transposes and its bias in one node. Kernels fuse those by themselves. */
#include "rewrite/rules/reshape.h"

static bool writes_gemm(const Rewriter *rw) { return !rw->target->runs && target_takes(rw->target, &op_Gemm); }

static bool suits_gemm(const Node *product) {
    return dtype_in(product->out[0]->type.dtype, BIT(DT_F32) | BIT(DT_F64) | BIT(DT_F16)) &&
           !producer_if(product->in[1], &op_DequantizeLinear);
}

/* The rows of a MatMul can be flattened at no cost if there are Reshapes on both sides that take the change in. */
static bool lies_between_reshapes(const Node *product, const Node *sum) {
    const Node *reader = has_one_use(sum->out[0]) ? sum->out[0]->uses->user : NULL;
    return has_one_use(product->in[0]) && reshaping_producer(product->in[0]) && reader && reader->op &&
           (reader->op->flags & OP_RESHAPES) && shape_is_static(&product->in[0]->type.shape) &&
           shape_is_static(&reader->out[0]->type.shape) &&
           shape_product(NULL, &sum->out[0]->type.shape, 0, value_rank(sum->out[0])) > 0;
}

static Outcome absorb_bias(Rewriter *rw, Node *node) {
    Value *bias;
    const Node *product = operand_from(node, &op_MatMul, &bias);
    if (!writes_gemm(rw) || !product || value_rank(product->in[1]) != 2 || value_rank(product->in[0]) < 2)
        return NO_MATCH;
    Value *x = product->in[0];
    GUARD(rw, has_one_use(product->out[0]), "others read the product");
    GUARD(rw, suits_gemm(product), "the product is integer or quantized");
    GUARD(rw, shape_fits_within(&bias->type.shape, &product->out[0]->type.shape), "the addend enlarges the product");
    if (value_rank(x) == 2) return rw_replace(rw, node, EMIT(rw->b, Gemm, x, product->in[1], bias));

    GUARD(rw, value_rank(bias) <= 1 && lies_between_reshapes(product, node), "flattening the rows would cost a node");
    x = EMIT_WITH(rw->b, Flatten, ATTRS(int_attr("axis", value_rank(x) - 1)), x);
    return rw_replace(rw, node, build_reshaped_like(rw, EMIT(rw->b, Gemm, x, product->in[1], bias), node));
}

const Rule rule_matmul_add = {.name = "matmul-add",
                              .summary = "when writing, turn MatMul and Add into Gemm",
                              .roots = {&op_Add},
                              .rounds = true,
                              .is_late = true,
                              .apply = absorb_bias};

static Outcome absorb_transpose(Rewriter *rw, Node *node) {
    if (!writes_gemm(rw) || value_rank(node->in[0]) != 2 || value_rank(node->in[1]) != 2) return NO_MATCH;
    for (int side = 0; side < 2; side++) {
        int64_t perm[MAX_RANK];
        const Node *transpose = node->in[side]->producer;
        if (!match_transpose(transpose, perm) || perm[0] != 1) continue;
        GUARD(rw, node->op == &op_Gemm || suits_gemm(node), "the product is integer or quantized");
        GUARD(rw, node->op == &op_Gemm || target_has_opset(rw->target, 11), "Gemm needs a bias at this opset");
        const char *flag = side ? "transB" : "transA";
        const Attrs attrs = attrs_with(rw->scratch, node->attrs, int_attr(flag, !attr_int(node->attrs, flag, 0)));
        Value *in[] = {node->in[0], node->in[1], node_input(node, 2)};
        in[side] = transpose->in[0];
        return rw_replace(rw, node, EMIT_WITH(rw->b, Gemm, attrs, in[0], in[1], in[2]));
    }
    return NO_MATCH;
}

const Rule rule_gemm_transpose = {.name = "gemm-transpose",
                                  .summary = "when writing, turn a Transpose before a matrix product into Gemm's flag",
                                  .roots = {&op_MatMul, &op_Gemm},
                                  .rounds = true,
                                  .is_late = true,
                                  .apply = absorb_transpose};

static Outcome drop_zero_bias(Rewriter *rw, Node *node) {
    if (!is_filled_with(node_input(node, 2), 0)) return NO_MATCH;
    GUARD(rw, node->op != &op_Gemm || target_has_opset(rw->target, 11), "Gemm needs a bias at this opset");
    return rw_replace_all(rw, node, build_like(rw->b, node, node->attrs, (Values){node->in, 2}));
}

const Rule rule_zero_bias = {.name = "zero-bias",
                             .summary = "drop a bias of zeros",
                             .roots = {&op_Conv, &op_ConvTranspose, &op_Gemm, &op_LayerNormalization},
                             .is_late = true,
                             .apply = drop_zero_bias};

static Outcome multiply_plainly(Rewriter *rw, Node *node) {
    if (!target_takes(rw->target, node->op) || node->in_count != 2 || !is_ranked(&node->out[0]->type)) return NO_MATCH;
    Value *y = NULL;
    const bool is_plain = node->op->decompose(rw->b, node, &y) == OK && rw->b->status == OK &&
                          producer_if(y, &op_MatMul) && other_operand(y->producer, node->in[0]) == node->in[1];
    GUARD(rw, is_plain, "it would take more than a MatMul");
    GUARD(rw, dtype_is_float(y->type.dtype), "runtimes may lack MatMul for this type");
    return rw_replace(rw, node, y);
}

const Rule rule_einsum_matmul = {.name = "einsum-matmul",
                                 .summary = "turn an Einsum that is a plain product into MatMul",
                                 .roots = {&op_Einsum},
                                 .rounds = true,
                                 .apply = multiply_plainly};
