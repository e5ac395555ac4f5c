/* Exact simplifications around a QuantizeLinear. */
#include "rewrite/rules/movers.h"

#include <math.h>

enum { MAX_MOVERS = 4, SIGN_OFFSET = 128 };

static bool is_same_constant(const Value *a, const Value *b) {
    return a == b || (is_const(a) && is_const(b) && tensor_same_bytes(a->type.constant, b->type.constant));
}

/* Whether dequantizing keeps the order of all the integers, and is exact enough for quantizing to undo it. */
static bool has_sound_scale(const Node *node) {
    const Value *scale = node->in[1];
    if (!is_const(scale) || scale->type.dtype != DT_F32 || attr_int(node->attrs, "precision", 0)) return false;
    for (int64_t i = 0; i < scale->type.constant->count; i++) {
        const double element = tensor_real(scale->type.constant, i);
        if (!(element >= 0x1p-100 && element <= 0x1p100)) return false;
    }
    return true;
}

static bool is_per_tensor(const Node *node) {
    return node->in[1]->type.constant->count == 1 && !attr_int(node->attrs, "block_size", 0);
}

static bool has_zero_offset(const Node *node) { return !node_input(node, 2) || is_filled_with(node->in[2], 0); }

static bool has_same_parameters(const Node *a, const Node *b) {
    if (!is_same_constant(a->in[1], b->in[1])) return false;
    if (!(has_zero_offset(a) && has_zero_offset(b)) && !is_same_constant(node_input(a, 2), node_input(b, 2)))
        return false;
    return attr_int(a->attrs, "block_size", 0) == attr_int(b->attrs, "block_size", 0) &&
           (is_per_tensor(a) || (node_axis(a, 1) >= 0 && node_axis(a, 1) == node_axis(b, 1)));
}

/* Whether the node only picks elements of input 0, and can do that among bytes. */
static bool picks_elements(const Rewriter *rw, const Node *node) {
    const OpDef *op = node->op;
    if (op == &op_MaxPool) return node->out_count == 1 && target_has_opset(rw->target, 12);
    return is_mover(node) || op == &op_Slice || op == &op_Gather;
}

static Outcome requantize(Rewriter *rw, Node *root) {
    const Node *movers[MAX_MOVERS];
    int count = 0;
    Value *x = root->in[0];
    for (; count < MAX_MOVERS && x->producer && has_one_use(x) && picks_elements(rw, x->producer);
         x = x->producer->in[0])
        movers[count++] = x->producer;
    const Node *dequantize = producer_if(x, &op_DequantizeLinear);
    if (!dequantize) return NO_MATCH;
    const DType dtype = root->out[0]->type.dtype;
    GUARD(rw, dtype_is_int(dtype) && x->type.dtype == DT_F32 && has_sound_scale(root), "the round trip may be inexact");
    GUARD(rw, dequantize->in[0]->type.dtype == dtype && has_same_parameters(root, dequantize), "the parameters differ");
    GUARD(rw, !count || (is_per_tensor(root) && dtype_in(dtype, BYTE_TYPES)), "only bytes with one scale are moved");
    return rw_replace(rw, root, build_moved(rw->b, movers, count, dequantize->in[0]));
}

static Outcome saturation(Rewriter *rw, Node *root) {
    const Node *clamp = root->in[0]->producer;
    if (!clamp || (clamp->op != &op_Relu && clamp->op != &op_Clip)) return NO_MATCH;
    const DType dtype = root->out[0]->type.dtype;
    double bounds[] = {clamp->op == &op_Relu ? 0 : -INFINITY, INFINITY}, scale, zero = 0;
    bool is_known = dtype_is_int(dtype) && has_sound_scale(root) && scalar_value(root->in[1], &scale) &&
                    (!node_input(root, 2) || scalar_value(root->in[2], &zero));
    for (int i = 0; i < 2; i++)
        is_known &= !node_input(clamp, i + 1) || scalar_value(clamp->in[i + 1], &bounds[i]);
    GUARD(rw, is_known, "the bounds or the parameters are not single constants");
    /* A bound that quantizes to the end of the range, by a safe margin, adds nothing. */
    GUARD(rw,
          bounds[0] / scale + zero < (double)dtype_int_min(dtype) + 0.25 &&
              bounds[1] / scale + zero > (double)dtype_int_max(dtype) - 0.25,
          "the clamp is narrower than the integers' range");
    return rw_replace(rw, root, build_with_input(rw->b, root, 0, clamp->in[0]));
}

const Rule rule_requantize = {.name = "requantize",
                              .summary =
                                  "drop DequantizeLinear and a QuantizeLinear that undoes it, also across movers",
                              .roots = {&op_QuantizeLinear},
                              .apply = requantize};
const Rule rule_saturation = {.name = "saturation",
                              .summary = "drop a Relu or Clip before a QuantizeLinear that saturates as soon",
                              .roots = {&op_QuantizeLinear},
                              .apply = saturation};

/* These three take bytes as input 0, and their zero point as input 2. */
static bool reads_with_zero(const Use *use) {
    const Node *node = use->user;
    return (node->op == &op_DequantizeLinear || node->op == &op_ConvInteger || node->op == &op_MatMulInteger) &&
           use->index == 0 && is_one_constant(node_input(node, 2));
}

static Value *build_unsigned_zero(Builder *b, const Node *node) {
    return build_scalar(b, DT_U8, tensor_real(node->in[2]->type.constant, 0) + SIGN_OFFSET);
}

static Outcome drop_sign(Rewriter *rw, Node *node) {
    Value *codes = node->out[0];
    if (!rw->target->runs || codes->type.dtype != DT_I8 || !is_one_constant(node_input(node, 2))) return NO_MATCH;
    bool is_multiplied = false;
    FOR_EACH_USE (use, codes) {
        GUARD(rw, reads_with_zero(use), "another node reads the codes");
        is_multiplied |= use->user->op != &op_DequantizeLinear;
    }
    if (!is_multiplied) return NO_MATCH;
    Value *shifted = EMIT_WITH(rw->b, QuantizeLinear, attrs_without(rw->scratch, node->attrs, "output_dtype"),
                               node->in[0], node->in[1], build_unsigned_zero(rw->b, node));
    while (codes->uses) {
        Node *reader = codes->uses->user;
        node_set_input(reader, 2, build_unsigned_zero(rw->b, reader));
        node_set_input(reader, 0, shifted);
    }
    return REWRITTEN;
}

const Rule rule_unsigned_codes = {.name = "unsigned-codes",
                                  .summary = "quantize to unsigned bytes where an integer product reads the result",
                                  .roots = {&op_QuantizeLinear},
                                  .is_late = true,
                                  .apply = drop_sign};

static Outcome join_codes(Rewriter *rw, Node *node) {
    const Node *concat = sole_producer(node->in[0], &op_Concat);
    if (!rw->target->runs || !concat || !is_one_constant(node->in[1])) return NO_MATCH;
    for (int i = 0; i < concat->in_count; i++)
        GUARD(rw, producer_if(concat->in[i], &op_DequantizeLinear), "a part is not quantized");
    Value **parts = NEW_ARRAY(rw->scratch, Value *, concat->in_count);
    for (int i = 0; i < concat->in_count; i++)
        parts[i] = build_with_input(rw->b, node, 0, concat->in[i]);
    return rw_replace(rw, node, build_like(rw->b, concat, concat->attrs, (Values){parts, concat->in_count})[0]);
}

const Rule rule_concat_codes = {.name = "concat-codes",
                                .summary = "run a Concat between DequantizeLinear and QuantizeLinear on the bytes",
                                .roots = {&op_QuantizeLinear},
                                .apply = join_codes};
