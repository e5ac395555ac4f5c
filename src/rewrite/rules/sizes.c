/* Sizes that a model computes, where a constant or an attribute says the same at every size. */
#include "rewrite/rules/match.h"

static Outcome fix_expansion(Rewriter *rw, Node *node) {
    const Shape *from = &node->in[0]->type.shape, *to = &node->out[0]->type.shape;
    if (is_const(node->in[1]) || to->rank == UNRANKED) return NO_MATCH;
    int64_t target[MAX_RANK];
    for (int i = 0, own = from->rank - to->rank; i < to->rank; i++, own++) {
        const bool is_kept = own >= 0 && dim_equal(from->dims[own], to->dims[i]);
        GUARD(rw, is_kept || dim_is_const(to->dims[i]), "an axis grows to a dynamic size");
        target[i] = is_kept ? 1 : to->dims[i];
    }
    return rw_replace(rw, node, build_with_input(rw->b, node, 1, build_ints(rw->b, (Ints){target, to->rank})));
}

const Rule rule_expand_target = {.name = "expand-target",
                                 .summary = "replace a computed Expand target with a constant that holds 1",
                                 .roots = {&op_Expand},
                                 .apply = fix_expansion};

static Outcome fix_ends(Rewriter *rw, Node *node) {
    const Shape *shape = &node->in[0]->type.shape;
    const Ints ends = symbolic_ints(rw, node->in[2]), axes = constant_ints(rw, node_input(node, 3));
    const bool has_unknown_axes = node_input(node, 3) && !axes.items;
    if (is_const(node->in[2]) || node->in[2]->type.dtype != DT_I64 || !ends.items || has_unknown_axes ||
        !is_ranked(&node->out[0]->type) || ends.count > shape->rank)
        return NO_MATCH;
    const bool goes_forward = !node_input(node, 4) || is_filled_with(node->in[4], 1);
    int64_t fixed[MAX_RANK];
    for (int i = 0; i < ends.count; i++) {
        const Dim size = shape->dims[(ints_at(axes, i, i) + shape->rank) % shape->rank];
        const bool is_last = goes_forward && dim_at_least(rw->dims, ends.items[i], size);
        GUARD(rw, is_last || dim_is_const(ends.items[i]), "it stops at a dynamic place inside the axis");
        fixed[i] = is_last ? INT64_MAX : ends.items[i];
    }
    return rw_replace(rw, node, build_with_input(rw->b, node, 2, build_ints(rw->b, (Ints){fixed, ends.count})));
}

const Rule rule_slice_end = {.name = "slice-end",
                             .summary = "replace a computed Slice end that is the axis's size with a constant",
                             .roots = {&op_Slice},
                             .apply = fix_ends};

static Outcome narrow_shape(Rewriter *rw, Node *node) {
    const Node *whole = producer_if(node->in[0], &op_Shape);
    const Ints wanted = value_rank(node->out[0]) == 1 ? symbolic_ints(rw, node->out[0]) : (Ints){0};
    if (!whole || !wanted.count) return NO_MATCH;
    GUARD(rw, has_one_use(node->in[0]), "others read the Shape");
    GUARD(rw, target_has_opset(rw->target, 15), "Shape has no range at this opset");
    const Shape *shape = &whole->in[0]->type.shape;
    for (int start = 0; start + wanted.count <= shape->rank; start++) {
        if (memcmp(shape->dims + start, wanted.items, (size_t)wanted.count * sizeof(Dim)) != 0) continue;
        const Attrs range = ATTRS(int_attr("start", start), int_attr("end", start + wanted.count));
        return rw_replace(rw, node, EMIT_WITH(rw->b, Shape, range, whole->in[0]));
    }
    return NO_MATCH;
}

/* Late, so that equal Shapes have been merged and all their readers are known. */
const Rule rule_shape_range = {.name = "shape-range",
                               .summary = "let Shape give the sizes that a Slice or Gather takes from it",
                               .roots = {&op_Slice, &op_Gather},
                               .is_late = true,
                               .apply = narrow_shape};
