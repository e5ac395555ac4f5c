/* Sequences whose items are known dissolve into tensors. */
#include "rewrite/rules/match.h"

/* Each insertion copies the list of items, so it has to stop somewhere. */
enum { MAX_ITEMS = 64 };

static Value *build_sequence(Builder *b, Values items) {
    return build_outputs(b, &op_SequenceConstruct, NO_ATTRS, items, 1)[0];
}

/* A position as an index from the front, if it is a constant in [-count, last]; or else -1. */
static int known_position(const Value *position, int count, int last) {
    double given;
    if (!scalar_value(position, &given) || given < -count || given > last) return -1;
    return (int)(given < 0 ? given + count : given);
}

static Outcome insert_item(Rewriter *rw, Node *node, Values items) {
    const int at = node_input(node, 2) ? known_position(node->in[2], items.count, items.count) : items.count;
    GUARD(rw, at >= 0, "the position is dynamic or out of range");
    GUARD(rw, items.count < MAX_ITEMS, "the sequence is long");
    Value *longer[MAX_ITEMS];
    for (int i = 0; i <= items.count; i++)
        longer[i] = i == at ? node->in[1] : items.items[i - (i > at)];
    return rw_replace(rw, node, build_sequence(rw->b, (Values){longer, items.count + 1}));
}

static Outcome join_items(Rewriter *rw, Node *node, Values items) {
    const int64_t axis = attr_int(node->attrs, "axis", 0);
    if (!items.count || items.count > MAX_ITEMS) return NO_MATCH;
    Value *stacked[MAX_ITEMS];
    if (attr_int(node->attrs, "new_axis", 0)) {
        GUARD(rw, rw->target->runs, "stacking would take a node for each item");
        for (int i = 0; i < items.count; i++)
            stacked[i] = EMIT(rw->b, Unsqueeze, items.items[i], build_ints(rw->b, INTS(axis)));
        items.items = stacked;
    }
    return rw_replace(rw, node, build_outputs(rw->b, &op_Concat, ATTRS(int_attr("axis", axis)), items, 1)[0]);
}

static Outcome use_known_items(Rewriter *rw, Node *node) {
    const Node *source = node->in[0]->producer;
    if (!source || (source->op != &op_SequenceConstruct && source->op != &op_SequenceEmpty)) return NO_MATCH;
    const Values items = node_inputs(source);
    if (node->op == &op_SequenceLength) return rw_replace(rw, node, build_int(rw->b, items.count));
    if (node->op == &op_SequenceInsert) return insert_item(rw, node, items);
    if (node->op == &op_ConcatFromSequence) return join_items(rw, node, items);
    const int at = known_position(node->in[1], items.count, items.count - 1);
    GUARD(rw, at >= 0, "the position is dynamic or out of range");
    return rw_replace(rw, node, items.items[at]);
}

const Rule rule_sequence_items = {
    .name = "sequence-items",
    .summary = "take the items of a sequence from the nodes that put them in",
    .roots = {&op_SequenceAt, &op_SequenceLength, &op_SequenceInsert, &op_ConcatFromSequence},
    .apply = use_known_items};

/* The sizes of the pieces, or none if they are not known or too many. */
static Ints piece_sizes(const Rewriter *rw, const Node *node, Dim length, int64_t *sizes) {
    const Value *split = node_input(node, 1);
    if (split && value_rank(split) != 0) return constant_ints(rw, split);
    const int64_t size = split ? ints_at(constant_ints(rw, split), 0, 0) : 1;
    if (size <= 0 || !dim_is_const(length) || ceil_div(length, size) > MAX_ITEMS) return (Ints){0};
    int count = 0;
    for (int64_t left = length; left > 0; left -= size)
        sizes[count++] = min_i64(size, left);
    return (Ints){sizes, count};
}

static Outcome split_into_tensors(Rewriter *rw, Node *node) {
    const int axis = node_axis(node, 0);
    int64_t buffer[MAX_ITEMS];
    const Ints sizes = axis < 0 ? (Ints){0} : piece_sizes(rw, node, node->in[0]->type.shape.dims[axis], buffer);
    GUARD(rw, sizes.count, "the pieces are dynamic or many");
    FOR_EACH_USE (use, node->out[0])
        GUARD(rw, use->user->op == &op_SequenceAt && is_const(use->user->in[1]), "the sequence itself is needed");

    Value **pieces = build_outputs(rw->b, &op_Split, ATTRS(int_attr("axis", axis)),
                                   VALUES(node->in[0], build_ints(rw->b, sizes)), sizes.count);
    const bool drops_axis = !node_input(node, 1) && !attr_int(node->attrs, "keepdims", 1);
    Value **items = NEW_ARRAY(rw->scratch, Value *, sizes.count);
    for (int i = 0; i < sizes.count; i++)
        items[i] = drops_axis ? EMIT(rw->b, Squeeze, pieces[i], build_ints(rw->b, INTS(axis))) : pieces[i];
    return rw_replace(rw, node, build_sequence(rw->b, (Values){items, sizes.count}));
}

const Rule rule_sequence_split = {.name = "sequence-split",
                                  .summary = "turn a SplitToSequence whose items are picked one by one into a Split",
                                  .roots = {&op_SplitToSequence},
                                  .apply = split_into_tensors};
