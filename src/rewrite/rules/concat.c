/* Concats with fewer or simpler operands. */
#include "rewrite/rules/match.h"

/* Flattening copies the list of operands at each step of a chain, so it has to stop somewhere. */
enum { MAX_FLATTENED = 32 };

typedef VEC(Value *) Operands;

static Outcome replace_concat(Rewriter *rw, Node *node, Operands operands) {
    return rw_replace(rw, node, build_like(rw->b, node, node->attrs, (Values){operands.items, operands.count})[0]);
}

static int joined_axis(const Node *concat) {
    const int64_t rank = value_rank(concat->out[0]), axis = attr_int(concat->attrs, "axis", 0);
    return rank == UNRANKED ? -1 : (int)(axis < 0 ? axis + rank : axis);
}

static Outcome flatten_concat(Rewriter *rw, Node *node) {
    const int axis = joined_axis(node);
    Operands flat = {0};
    bool has_changed = false, keeps_nested = false;
    for (int i = 0; i < node->in_count && axis >= 0; i++) {
        Value *x = node->in[i];
        const Node *inner = producer_if(x, &op_Concat);
        const bool is_nested = inner && joined_axis(inner) == axis;
        if (is_ranked(&x->type) && x->type.shape.dims[axis] == 0 && (flat.count || i + 1 < node->in_count)) {
            has_changed = true;
        } else if (is_nested && has_one_use(x) && flat.count + inner->in_count <= MAX_FLATTENED) {
            for (int j = 0; j < inner->in_count; j++)
                VEC_PUSH(rw->scratch, flat, inner->in[j]);
            has_changed = true;
        } else {
            VEC_PUSH(rw->scratch, flat, x);
            keeps_nested |= is_nested;
        }
    }
    GUARD(rw, has_changed || !keeps_nested, "others read the inner Concat, or it is long");
    return has_changed ? replace_concat(rw, node, flat) : NO_MATCH;
}

const Rule rule_concat_operands = {.name = "concat-operands",
                                   .summary = "flatten nested Concats, and drop empty operands",
                                   .roots = {&op_Concat},
                                   .apply = flatten_concat};

/* How many operands from `first` on are all the outputs of one Split along the axis, in order. */
static int whole_split(const Node *concat, int first) {
    const Node *split = producer_if(concat->in[first], &op_Split);
    if (!split || node_axis(split, 0) != joined_axis(concat) || split->out_count > concat->in_count - first) return 0;
    for (int i = 0; i < split->out_count; i++)
        if (concat->in[first + i] != split->out[i]) return 0;
    return split->out_count;
}

static const Node *listed_gather(const Node *concat, int operand) {
    const Node *gather = operand < concat->in_count ? sole_producer(concat->in[operand], &op_Gather) : NULL;
    const bool is_listed = gather && node_axis(gather, 0) == joined_axis(concat) && is_const(gather->in[1]) &&
                           value_rank(gather->in[1]) == 1 && gather->in[1]->type.constant->count <= MAX_CONTENTS;
    return is_listed ? gather : NULL;
}

/* The same for Gathers from one value, whose indices it lists. */
static int adjacent_gathers(const Rewriter *rw, const Node *concat, int first, Ints *indices) {
    const Node *leader = listed_gather(concat, first), *gather = leader;
    VEC(int64_t) all = {0};
    int count = 0;
    for (; gather && gather->in[0] == leader->in[0]; gather = listed_gather(concat, first + ++count)) {
        const Ints own = constant_ints(rw, gather->in[1]);
        for (int i = 0; i < own.count; i++)
            VEC_PUSH(rw->scratch, all, own.items[i]);
    }
    *indices = (Ints){all.items, all.count};
    return count;
}

static Outcome rejoin_pieces(Rewriter *rw, Node *node) {
    Operands joined = {0};
    if (joined_axis(node) < 0) return NO_MATCH;
    for (int i = 0, count; i < node->in_count; i += count) {
        Value *x = node->in[i];
        Ints indices;
        if ((count = whole_split(node, i)))
            x = x->producer->in[0];
        else if ((count = adjacent_gathers(rw, node, i, &indices)) > 1)
            x = build_with_input(rw->b, x->producer, 1, build_ints(rw->b, indices));
        else
            count = 1;
        VEC_PUSH(rw->scratch, joined, x);
    }
    return joined.count < node->in_count ? replace_concat(rw, node, joined) : NO_MATCH;
}

const Rule rule_concat_pieces = {.name = "concat-pieces",
                                 .summary = "undo a Split that a Concat joins again, and merge Gathers that it joins",
                                 .roots = {&op_Concat},
                                 .apply = rejoin_pieces};
