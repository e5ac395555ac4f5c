#include "backend/onednn/post_ops.h"

#include "backend/cpu/steps/coding.h"
#include "backend/cpu/steps/epilogue.h"
#include "backend/cpu/steps/point_function.h"

bool is_on_bytes(const Node *node) { return node->op == &op_ConvInteger || node->op == &op_MatMulInteger; }

static bool is_float_product(const Node *seed) {
    return seed->op == &op_Conv || seed->op == &op_ConvTranspose || seed->op == &op_MatMul;
}
static bool casts_to_f32(const Node *node) { return node && node->op == &op_Cast && is_f32(node->out[0]); }
static const Value *other_operand(const Node *node, const Value *value) { return node->in[node->in[0] == value]; }

static Spread spread_of(const Value *operand, const Value *result) {
    if (!is_ranked(&operand->type)) return SPREAD_NONE;
    if (is_row_of(&operand->type.shape, &result->type.shape)) return SPREAD_CHANNELS;
    if (has_one_element(operand) && value_rank(operand) <= value_rank(result)) return SPREAD_SINGLE;
    return shape_equal(&operand->type.shape, &result->type.shape) ? SPREAD_WHOLE : SPREAD_NONE;
}

static bool adds_offsets(const Node *node, const Value *sums) {
    return node && node->op == &op_Add && spread_of(other_operand(node, sums), sums) == SPREAD_CHANNELS &&
           casts_to_f32(only_reader(node->out[0]));
}

bool sums_become_floats(const Node *product) {
    const Node *reader = only_reader(product->out[0]);
    return casts_to_f32(reader) || adds_offsets(reader, product->out[0]);
}

static bool append(PostOps *ops, PointFunction function, Spread spread, const Value *operand) {
    if (ops->count == MAX_POST_OPS) return false;
    ops->operands[ops->count] = operand;
    ops->items[ops->count++] = (PostOp){function, spread, operand ? operand->type.dtype : DT_UNKNOWN};
    return true;
}

static bool append_binary(PostOps *ops, const Node *seed, const Node *node, PointFunction function) {
    const Value *operand = other_operand(node, ops->result);
    const Spread spread = spread_of(operand, ops->result);
    if (node->in_count != 2 || !is_f32(operand) || !spread || !(is_float_product(seed) || is_on_bytes(seed)) ||
        (operand == node->in[0] && !(node->op->flags & OP_COMMUTATIVE)))
        return false;
    const bool is_summed = function.op == POINT_ADD && !ops->count && is_float_product(seed);
    if (is_summed && spread == SPREAD_CHANNELS && !ops->bias) return ops->bias = operand, true;
    return append(ops, function, is_summed && spread == SPREAD_WHOLE ? SPREAD_IN_PLACE : spread, operand);
}

/* In oneDNN, these turn NaN into one of their bounds. That only goes unseen if the result becomes bytes. */
static bool hides_nan(const Node *node, PointFunction f) {
    const Node *reader = only_reader(node->out[0]);
    return ((f.op == POINT_CLAMP && !is_relu(f)) || f.op == POINT_HARD_SIGMOID) &&
           !(reader && reader->op == &op_QuantizeLinear);
}

static bool append_function(PostOps *ops, const Region *region, const Node *node) {
    PointNode point;
    if (!point_node_of(node, &point) || !is_f32(node->out[0])) return false;
    const PointFunction f = point.function;
    if (!plugin_of(region->backend->state)->has_function(f.op) || (f.op == POINT_CLAMP && f.alpha > f.beta) ||
        (f.op == POINT_ELU && f.beta != 1) || hides_nan(node, f))
        return false;
    if (point.arity == 2) return append_binary(ops, region->seed, node, f);
    return node->in[0] == ops->result && append(ops, f, SPREAD_NONE, NULL);
}

/* oneDNN multiplies by the inverse of a scale, which has to exist. */
static bool append_coding(PostOps *ops, const Node *node, const OpDef *op, PointOp if_unsigned, PointOp if_signed) {
    Coding coding;
    return coding_of(node, op, &coding) && coding.scale >= 0x1p-50f && coding.scale <= 0x1p50f &&
           append(ops, (PointFunction){coding.is_signed ? if_signed : if_unsigned, coding.scale, (float)coding.zero},
                  SPREAD_NONE, NULL);
}

/* Other readers of dequantized bytes are likely to become a step on the bytes themselves. */
static bool leads_to_function(const Node *dequantize) {
    const Node *reader = only_reader(dequantize->out[0]);
    return reader && point_node_of(reader, &(PointNode){0});
}

static bool append_node(PostOps *ops, const Region *region, const Node *node) {
    const Value *value = ops->result;
    if (node != only_reader(value)) return false;
    if (!is_on_bytes(region->seed)) return is_f32(value) && append_function(ops, region, node);
    if (value->type.dtype == DT_I32)
        return casts_to_f32(node) || (adds_offsets(node, value) && append(ops, (PointFunction){POINT_ADD},
                                                                          SPREAD_CHANNELS, other_operand(node, value)));
    if (is_bytes(value))
        return node->op == &op_DequantizeLinear && leads_to_function(node) &&
               append_coding(ops, node, &op_DequantizeLinear, POINT_DEQUANTIZE, POINT_DEQUANTIZE);
    return append_coding(ops, node, &op_QuantizeLinear, POINT_QUANTIZE_U8, POINT_QUANTIZE_I8) ||
           append_function(ops, region, node);
}

PostOps post_ops_of(const Region *region) {
    const Node *seed = region->seed;
    PostOps ops = {seed->out[0], is_float_product(seed) ? node_input(seed, 2) : NULL};
    for (const Node *next = only_reader(ops.result); region_has(region, next); next = only_reader(ops.result)) {
        append_node(&ops, region, next);
        ops.result = next->out[0];
    }
    return ops;
}

bool takes_post_op(const Region *region, const Node *consumer) {
    PostOps ops = post_ops_of(region);
    return append_node(&ops, region, consumer);
}
