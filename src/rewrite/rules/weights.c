/* Folds a scale or a shift of each channel into the weights and the bias of the layer beside it. */
#include "rewrite/rules/layer.h"
#include "rewrite/rules/movers.h"
#include "rewrite/rules/patterns.h"

#include "ops/norm/moments.h"
#include "ops/shape/packing.h"

#include <math.h>

static bool is_arithmetic(const Node *node) {
    return node->op == &op_Add || node->op == &op_Sub || node->op == &op_Mul || node->op == &op_Div;
}

/* What a node scales or shifts by constants, or NULL if it does neither. */
static Value *mapped_operand(const Node *node) {
    if (!node) return NULL;
    if (node->op == &op_Neg) return node->in[0];
    if (node->op == &op_BatchNormalization) {
        for (int i = 1; i < node->in_count; i++)
            if (!is_const(node->in[i])) return NULL;
        return attr_int(node->attrs, "training_mode", 0) ? NULL : node->in[0];
    }
    Value *x;
    return is_arithmetic(node) && constant_operand(node, &x) && (node->op != &op_Div || x == node->in[0]) ? x : NULL;
}

static ChannelMap batch_norm_map(Arena *arena, const Node *node) {
    double *scale = tensor_reals(arena, node->in[1]->type.constant);
    double *shift = tensor_reals(arena, node->in[2]->type.constant);
    const Tensor *mean = node->in[3]->type.constant, *variance = node->in[4]->type.constant;
    const double epsilon = norm_epsilon(node->attrs);
    for (int64_t i = 0; i < mean->count; i++) {
        scale[i] /= sqrt(tensor_real(variance, i) + epsilon);
        shift[i] -= tensor_real(mean, i) * scale[i];
    }
    return (ChannelMap){scale, shift};
}

static double *negative_ones(Arena *arena, int64_t count) {
    double *signs = NEW_ARRAY(arena, double, count);
    for (int64_t i = 0; i < count; i++)
        signs[i] = -1;
    return signs;
}

/* False unless the node treats all the elements of a channel alike. */
static bool read_map(Arena *arena, const Node *node, Channels channels, ChannelMap *map) {
    if (node->op == &op_BatchNormalization) {
        *map = batch_norm_map(arena, node);
        return channels.axis == 1 && node->in[1]->type.constant->count == channels.count;
    }
    if (node->op == &op_Neg) {
        *map = (ChannelMap){negative_ones(arena, channels.count), NULL};
        return true;
    }
    Value *x, *constant = constant_operand(node, &x);
    double *values = channel_values(arena, constant, x, channels);
    if (!values) return false;
    const bool negates_x = node->op == &op_Sub && x == node->in[1];
    for (int64_t i = 0; i < channels.count; i++) {
        if (node->op == &op_Sub && !negates_x) values[i] = -values[i];
        if (node->op == &op_Div) values[i] = 1 / values[i];
    }
    if (node->op == &op_Mul || node->op == &op_Div)
        *map = (ChannelMap){values, NULL};
    else
        *map = (ChannelMap){negates_x ? negative_ones(arena, channels.count) : NULL, values};
    return true;
}

static bool all_within(const double *values, int64_t count, double bound) {
    for (int64_t i = 0; values && i < count; i++)
        if (!(fabs(values[i]) <= bound)) return false;
    return true;
}

/* Leaves the weights as they are if there is no scale. */
static Outcome scale_weights(Rewriter *rw, Value **weights, Channels channels, const double *scale) {
    if (!scale) return REWRITTEN;
    const bool is_transposed = is_left_to_packing(*weights) && producer_if(*weights, &op_Transpose);
    if (is_transposed) {
        *weights = (*weights)->producer->in[0];
        channels.weight_axis = 1 - channels.weight_axis;
    }
    GUARD(rw, is_const(*weights), "the weights are not constant");
    GUARD(rw,
          has_one_use(*weights) || (int64_t)tensor_bytes((*weights)->type.constant) <= rw->b->graph->module->fold_slack,
          "the weights are shared, and too large to copy");
    GUARD(rw, all_within(scale, channels.count, 0x1p40), "the scale is huge or not a number");
    *weights = build_scaled_weights(rw, *weights, channels, scale);
    GUARD(rw, *weights, "the scaled weights do not fit their type");
    if (is_transposed) *weights = build_transposed_weights(rw->b, *weights);
    return REWRITTEN;
}

enum { MAX_MOVERS = 3 };

/* Whether the node scales the queries or the keys of what may be an attention, which applies a scale for free. */
static bool scales_attention(const Node *node) {
    double factor;
    Value *x;
    if ((node->op != &op_Mul && node->op != &op_Div) || !scalar_value(constant_operand(node, &x), &factor))
        return false;
    const Value *y = node->out[0];
    for (int i = 0; i < MAX_MOVERS && has_one_use(y) && is_mover(y->uses->user) && has_one_use(y->uses->user->out[0]);
         i++)
        y = y->uses->user->out[0];
    const Node *product = sole_reader(y, &op_MatMul);
    return product && !is_const(product->in[0]) && !is_const(product->in[1]) && !is_left_to_packing(product->in[1]);
}

static Outcome fold_after_layer(Rewriter *rw, Node *node) {
    Value *y = mapped_operand(node);
    const Node *movers[MAX_MOVERS];
    int mover_count = 0;
    for (; y && mover_count < MAX_MOVERS && sole_mover(y); y = y->producer->in[0])
        movers[mover_count++] = y->producer;
    Layer layer;
    if (!y || !match_layer(y, &layer)) return NO_MATCH;
    /* Such an Add is the bias already, and to move it gains only where a kernel then fuses it. */
    if (node->op == &op_Add && layer.node->op == &op_MatMul && !layer.bias && !(mover_count && rw->target->runs))
        return NO_MATCH;
    GUARD(rw, has_one_use(y), "the layer's result is needed elsewhere");
    GUARD(rw, dtype_is_float(y->type.dtype), "the layer computes in integers");
    GUARD(rw, !rw->target->runs || !scales_attention(node), "an attention applies the scale without new weights");
    Channels moved = layer.out;
    for (int i = mover_count - 1; i >= 0; i--)
        moved.axis = moved_axis(rw->dims, movers[i], moved.axis);
    Arena *arena = rw->scratch;
    ChannelMap map;
    GUARD(rw, read_map(arena, node, moved, &map), "the constant varies off the channel axis or grows the result");
    double *bias = layer_bias(arena, &layer);
    GUARD(rw, bias, "the bias is not a constant for each channel");

    Value *weights = layer.node->in[1];
    if (scale_weights(rw, &weights, layer.out, map.scale) == DECLINED) return DECLINED;
    for (int64_t i = 0; i < layer.out.count; i++)
        bias[i] = bias[i] * (map.scale ? map.scale[i] : 1) + (map.shift ? map.shift[i] : 0);
    y = build_layer(rw->b, &layer, layer.node->in[0], weights, layer.bias || map.shift ? bias : NULL);
    GUARD(rw, y, "the new bias does not fit its type");
    return rw_replace(rw, node, build_moved(rw->b, movers, mover_count, y));
}

static bool pads_input(const Node *node) {
    const Ints pads = attr_ints(node->attrs, "pads");
    for (int i = 0; i < pads.count; i++)
        if (pads.items[i]) return true;
    const Shape *weights = &node->in[1]->type.shape;
    return strstr(attr_string(node->attrs, "auto_pad", ""), "SAME") && shape_span(weights, 2, weights->rank) > 1;
}

static Outcome fold_before_layer(Rewriter *rw, Node *node) {
    const Node *before = node->in[0]->producer;
    Value *x = mapped_operand(before), *weights = node->in[1];
    Layer layer;
    if (!x || !is_const(weights) || !match_layer(node->out[0], &layer) || !dim_is_const(layer.in.count))
        return NO_MATCH;
    GUARD(rw, has_one_use(node->in[0]), "the layer's input is needed elsewhere");
    GUARD(rw, rw->target->runs || !(ends_gelu(before) || ends_normalization(before)),
          "the runtime that reads the file would no longer find the pattern");
    /* The scale may be what keeps half-precision sums in range. */
    GUARD(rw, dtype_in(x->type.dtype, BIT(DT_F32) | BIT(DT_F64)), "the layer computes in integers or half precision");
    Arena *arena = rw->scratch;
    ChannelMap map;
    GUARD(rw, has_type_of(x, node->in[0]) && read_map(arena, before, layer.in, &map),
          "the constant varies off the channel axis or grows the input");
    double *bias = layer_bias(arena, &layer);
    GUARD(rw, bias, "the bias is not a constant for each channel");
    if (map.shift) {
        GUARD(rw, node->op == &op_Conv || node->op == &op_Gemm, "no bias can stand for the shift");
        GUARD(rw, !pads_input(node), "the padding is not shifted");
        GUARD(rw, all_within(map.shift, layer.in.count, 256), "so large a shift would cancel too many digits");
        add_weighted_sums(arena, &layer, map.shift, bias);
    }
    if (scale_weights(rw, &weights, layer.in, map.scale) == DECLINED) return DECLINED;
    Value *y = build_layer(rw->b, &layer, x, weights, layer.bias || map.shift ? bias : NULL);
    GUARD(rw, y, "the new bias does not fit its type");
    return rw_replace(rw, node, y);
}

const Rule rule_bias_fusion = {.name = "bias-fusion",
                               .summary = "fold Add or Sub of a constant into the bias of the layer before it",
                               .roots = {&op_Add, &op_Sub},
                               .rounds = true,
                               .apply = fold_after_layer};
const Rule rule_scale_fusion = {.name = "scale-fusion",
                                .summary =
                                    "fold Neg, or Mul or Div by a constant, into the weights of the layer before it",
                                .roots = {&op_Mul, &op_Div, &op_Neg},
                                .rounds = true,
                                .apply = fold_after_layer};
const Rule rule_batch_norm_fusion = {.name = "batch-norm-fusion",
                                     .summary = "fold BatchNormalization into the weights of the layer before it",
                                     .roots = {&op_BatchNormalization},
                                     .rounds = true,
                                     .apply = fold_after_layer};
const Rule rule_input_fusion = {.name = "input-fusion",
                                .summary = "fold a scale or a shift into the weights of the layer after it",
                                .roots = {&op_Conv, &op_ConvTranspose, &op_Gemm, &op_MatMul},
                                .rounds = true,
                                .is_late = true,
                                .apply = fold_before_layer};
