/* Nodes whose result is their operand. */
#include "ops/shape/operands.h"
#include "ops/shape/pad.h"
#include "ops/shape/slice.h"
#include "rewrite/rules/match.h"

static Outcome forward_identity(Rewriter *rw, Node *node) {
    if (node->op == &op_Dropout) {
        const Value *training = node_input(node, 2);
        GUARD(rw, !training || is_filled_with(training, false) || is_filled_with(node->in[1], 0), "it may be training");
        GUARD(rw, node->out_count == 1 || !node->out[1]->uses, "the mask is read");
    }
    return rw_replace(rw, node, node->in[0]);
}

const Rule rule_identity = {.name = "identity",
                            .summary = "drop Identity, StopGradient and inference Dropout",
                            .roots = {&op_Identity, &op_Dropout},
                            .apply = forward_identity};

static bool slice_keeps_order(const InferCtx *c) {
    Slice slice;
    bool keeps = slice_resolve(c, &slice) == OK;
    for (int i = 0; keeps && i < slice.rank; i++)
        keeps = slice.axes[i].step == 1;
    return keeps;
}

static bool pads_nothing(const InferCtx *c) {
    Pad pad;
    bool is_nothing = pad_resolve(c, &pad) == OK;
    for (int i = 0; is_nothing && i < c->in[0]->shape.rank; i++)
        is_nothing = pad.before[i] == 0 && pad.after[i] == 0;
    return is_nothing;
}

/* A scale near 1 keeps the size, but not the places. An empty operand counts as omitted. */
static bool resize_keeps_places(const InferCtx *c, const Node *node) {
    enum { SCALES = 2 };
    const char *mode = attr_string(node->attrs, "coordinate_transformation_mode", "");
    return strncmp(mode, "tf_", 3) != 0 && !attr_find(node->attrs, "keep_aspect_ratio_policy") &&
           (element_count(c, SCALES) == 0 || is_filled_with(node->in[SCALES], 1));
}

/* For a node that keeps the shape. */
static bool keeps_places(const Rewriter *rw, const Node *node) {
    const InferCtx c = rw_context(rw, node);
    int64_t perm[MAX_RANK];
    if (match_transpose(node, perm)) return is_ascending((Ints){perm, value_rank(node->in[0])});
    if (node->op == &op_Gather) return value_rank(node->in[1]) == 1 && is_ascending(constant_ints(rw, node->in[1]));
    if (node->op == &op_Slice) return slice_keeps_order(&c);
    if (node->op == &op_Pad) return pads_nothing(&c);
    return node->op != &op_Resize || resize_keeps_places(&c, node);
}

static Outcome forward_unmoved(Rewriter *rw, Node *node) {
    const bool is_alone =
        (node->op == &op_Concat && node->in_count == 1) || (node->op == &op_Split && node->out_count == 1);
    if (is_alone) return rw_replace(rw, node, node->in[0]);
    if (node->op == &op_Concat || node->op == &op_Split || !has_type_of(node->in[0], node->out[0])) return NO_MATCH;
    GUARD(rw, keeps_places(rw, node), "the shape stays, but the elements move");
    return rw_replace(rw, node, node->in[0]);
}

const Rule rule_no_op_move = {.name = "no-op-move",
                              .summary = "drop a Reshape, Transpose, Slice, Pad or the like that moves nothing",
                              .roots = {&op_Reshape, &op_Flatten, &op_Squeeze, &op_Expand, &op_Tile, &op_Transpose,
                                        &op_Gather, &op_Slice, &op_Pad, &op_Resize, &op_Concat, &op_Split},
                              .apply = forward_unmoved};
