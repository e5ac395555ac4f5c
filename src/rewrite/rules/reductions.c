/* Reductions that absorb their neighbours. */
#include "ops/reduce/reduce.h"
#include "rewrite/rules/match.h"

static bool is_reduction(const Node *node) {
    return node && !node->failure && strncmp(node->op->name, "Reduce", 6) == 0 && !node->op->domain;
}

static Value *build_reduction(Builder *b, const OpDef *op, Value *x, Reduction reduction) {
    int64_t axes[MAX_RANK];
    int count = 0;
    for (int i = 0; i < value_rank(x); i++)
        if (reduction.axes & BIT(i)) axes[count++] = i;
    return build_reduce(b, op, x, (Ints){axes, count}, reduction.keeps_dims);
}

static Outcome flip_keepdims(Rewriter *rw, Node *node) {
    const Node *reduce = node->in[0]->producer;
    Reduction reduction;
    if (!is_reduction(reduce) || !reduction_of(reduce, &reduction) || !reduction.axes) return NO_MATCH;
    reduction.keeps_dims = !reduction.keeps_dims;
    const Shape flipped = reduced_shape(&reduce->in[0]->type.shape, reduction);
    GUARD(rw, shape_equal(&flipped, &node->out[0]->type.shape), "other axes than the reduced ones change");
    GUARD(rw, has_one_use(node->in[0]), "others read the reduction");
    return rw_replace(rw, node, build_reduction(rw->b, reduce->op, reduce->in[0], reduction));
}

const Rule rule_reduce_keepdims = {.name = "reduce-keepdims",
                                   .summary = "let a reduction keep or drop its axes, in place of a Reshape",
                                   .roots = {&op_Reshape, &op_Flatten, &op_Squeeze, &op_Unsqueeze},
                                   .apply = flip_keepdims};

static Outcome merge_reductions(Rewriter *rw, Node *node) {
    const Node *first = producer_if(node->in[0], node->op);
    Reduction inner, outer;
    if (!first || !reduction_of(first, &inner) || !reduction_of(node, &outer) || !inner.axes) return NO_MATCH;
    GUARD(rw, has_one_use(node->in[0]), "others read the first reduction");
    GUARD(rw, inner.keeps_dims == outer.keeps_dims, "only one of them keeps its axes");
    GUARD(rw, node->op != &op_ReduceMean || dtype_is_float(node->in[0]->type.dtype), "an integer mean truncates");
    Reduction both = inner;
    for (int axis = 0, later = 0; axis < value_rank(first->in[0]); axis++) {
        if (!inner.keeps_dims && (inner.axes & BIT(axis))) continue;
        if (outer.axes & BIT(later++)) both.axes |= BIT(axis);
    }
    return rw_replace(rw, node, build_reduction(rw->b, node->op, first->in[0], both));
}

const Rule rule_reduce_pair = {.name = "reduce-pair",
                               .summary = "merge two reductions of one kind",
                               .roots = {&op_ReduceSum, &op_ReduceMean, &op_ReduceMax, &op_ReduceMin, &op_ReduceProd},
                               .rounds = true,
                               .apply = merge_reductions};
