/* Reshape, Flatten, Squeeze and Unsqueeze. */
#include "rewrite/rules/reshape.h"

#include "ops/reduce/reduce.h"

/* A -1 cannot be worked out beside a size of 0, so it may join copied sizes only where the model had it already. */
static Value *build_with_target(Rewriter *rw, Value *x, const Shape *to, Ints old_target) {
    const Shape *from = &x->type.shape;
    int64_t target[MAX_RANK];
    int inferred = -1;
    bool may_be_empty = false;
    for (int i = 0; i < to->rank; i++) {
        const Dim size = to->dims[i];
        if (dim_is_const(size) && size > 0) {
            target[i] = size;
        } else if (i < from->rank && dim_equal(size, from->dims[i])) {
            target[i] = 0;
            may_be_empty |= !dim_at_least(rw->dims, size, 1);
        } else if (inferred < 0) {
            target[inferred = i] = -1;
        } else {
            return NULL;
        }
    }
    if (inferred >= 0 && may_be_empty && ints_at(old_target, inferred, 0) != -1) return NULL;
    return EMIT(rw->b, Reshape, x, build_ints(rw->b, (Ints){target, to->rank}));
}

/* The axes that `longer` has beyond `shorter`, if they all have size 1; or else none. */
static Ints extra_unit_axes(const Shape *longer, const Shape *shorter, int64_t *axes) {
    int count = 0, matched = 0;
    for (int i = 0; i < longer->rank; i++) {
        if (matched < shorter->rank && dim_equal(longer->dims[i], shorter->dims[matched]))
            matched++;
        else if (longer->dims[i] == 1)
            axes[count++] = i;
        else
            return (Ints){0};
    }
    return (Ints){axes, matched == shorter->rank ? count : 0};
}

static Value *build_with_axes(Rewriter *rw, Value *x, const Shape *to) {
    const Shape *from = &x->type.shape;
    int64_t buffer[MAX_RANK];
    Ints axes = extra_unit_axes(from, to, buffer);
    if (axes.count) return EMIT(rw->b, Squeeze, x, build_ints(rw->b, axes));
    axes = extra_unit_axes(to, from, buffer);
    if (axes.count) return EMIT(rw->b, Unsqueeze, x, build_ints(rw->b, axes));
    for (int axis = 0; axis <= from->rank && to->rank == 2; axis++)
        if (dim_equal(shape_product(rw->dims, from, 0, axis), to->dims[0]) &&
            dim_equal(shape_product(rw->dims, from, axis, from->rank), to->dims[1]))
            return EMIT_WITH(rw->b, Flatten, ATTRS(int_attr("axis", axis)), x);
    return NULL;
}

static Value *build_in_shape(Rewriter *rw, Value *x, const Shape *to, Ints old_target) {
    if (shape_equal(&x->type.shape, to)) return x;
    Value *y = build_with_target(rw, x, to, old_target);
    return y || !is_ranked(&x->type) ? y : build_with_axes(rw, x, to);
}

Value *build_reshaped(Rewriter *rw, Value *x, const Shape *to) { return build_in_shape(rw, x, to, (Ints){0}); }

Value *build_reshaped_like(Rewriter *rw, Value *x, const Node *node) {
    const Type *to = &node->out[0]->type;
    if (!is_plain_tensor(to) || !is_ranked(to)) return NULL;
    return build_in_shape(rw, x, &to->shape, node->op == &op_Reshape ? symbolic_ints(rw, node->in[1]) : (Ints){0});
}

static Outcome fix_target(Rewriter *rw, Node *node) {
    if (is_const(node->in[1])) return NO_MATCH;
    Value *y = build_reshaped_like(rw, node->in[0], node);
    GUARD(rw, y, "no constant gives the shape at every size");
    return rw_replace(rw, node, y);
}

const Rule rule_reshape_target = {.name = "reshape-target",
                                  .summary = "replace a computed Reshape target with a constant that holds 0 and -1",
                                  .roots = {&op_Reshape},
                                  .apply = fix_target};

/* Whether a Reshape's target means the same for x as for the node's own operand. */
static bool target_suits(const Rewriter *rw, const Node *node, const Value *x) {
    if (attr_int(node->attrs, "allowzero", 0)) return true;
    const Shape *own = &node->in[0]->type.shape, *other = &x->type.shape;
    const Ints target = symbolic_ints(rw, node->in[1]);
    for (int i = 0; i < target.count; i++) {
        const bool may_copy = target.items[i] != -1 && !dim_at_least(rw->dims, target.items[i], 1);
        if (may_copy && i < own->rank && !(i < other->rank && dim_equal(own->dims[i], other->dims[i]))) return false;
    }
    return target.items && is_ranked(&node->in[0]->type);
}

static Outcome merge_reshapes(Rewriter *rw, Node *node) {
    const Node *first = reshaping_producer(node->in[0]);
    if (!first) return NO_MATCH;
    Value *x = first->in[0], *y = build_reshaped_like(rw, x, node);
    if (!y && node->op == &op_Reshape && target_suits(rw, node, x)) y = build_with_input(rw->b, node, 0, x);
    GUARD(rw, y, "the shape depends on that of the value between them");
    return rw_replace(rw, node, y);
}

const Rule rule_reshape_chain = {.name = "reshape-chain",
                                 .summary = "merge a chain of Reshape, Flatten, Squeeze and Unsqueeze into one",
                                 .roots = {&op_Reshape, &op_Flatten, &op_Squeeze, &op_Unsqueeze},
                                 .apply = merge_reshapes};

/* Whether the result has the bytes of input 0. */
static bool keeps_bytes(const Rewriter *rw, const Node *node) {
    const Shape *from = &node->in[0]->type.shape, *to = &node->out[0]->type.shape;
    if (from->rank == UNRANKED || to->rank == UNRANKED) return false;
    if (node->op == &op_Expand)
        return dim_equal(shape_product(rw->dims, from, 0, from->rank), shape_product(rw->dims, to, 0, to->rank));
    if (node->op == &op_Gather) {
        const Dim size = from->dims[node_axis(node, 0)];
        if (!is_const(node->in[1]) || node->in[1]->type.constant->count != size) return false;
        return is_filled_with(node->in[1], -1) ? size == 1 : is_ascending(constant_ints(rw, node->in[1]));
    }
    int64_t perm[MAX_RANK], last = -1;
    if (match_transpose(node, perm)) {
        for (int i = 0; i < from->rank; i++) {
            if (from->dims[perm[i]] == 1) continue;
            if (perm[i] < last) return false;
            last = perm[i];
        }
        return true;
    }
    Reduction reduction;
    bool keeps = reduction_of(node, &reduction);
    for (int i = 0; keeps && i < from->rank; i++)
        keeps = !(reduction.axes & BIT(i)) || from->dims[i] == 1;
    return keeps;
}

static Outcome replace_with_reshape(Rewriter *rw, Node *node) {
    if (!keeps_bytes(rw, node)) return NO_MATCH;
    Value *y = build_reshaped_like(rw, node->in[0], node);
    if (!y && reshaping_producer(node->in[0])) y = build_reshaped_like(rw, node->in[0]->producer->in[0], node);
    GUARD(rw, y, "no constant gives the shape at every size");
    return rw_replace(rw, node, y);
}

/* Late, since patterns and the choice of layout look for Transposes. */
const Rule rule_to_reshape = {
    .name = "to-reshape",
    .summary = "turn a Transpose, Gather, Expand or reduction that keeps the elements in order into a Reshape",
    .roots = {&op_Transpose, &op_Gather, &op_Expand, &op_ReduceSum, &op_ReduceMean, &op_ReduceMax, &op_ReduceMin,
              &op_ReduceProd},
    .is_late = true,
    .apply = replace_with_reshape};
