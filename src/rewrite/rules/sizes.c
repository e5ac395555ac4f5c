/* Sizes that a model computes, where a constant or an attribute says the same at every size. */
#include "ops/math/build.h"
#include "rewrite/rules/match.h"

enum { MAX_MOVERS = 8 };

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

/* Where the list holds the size, or -1. */
static int find_size(Ints list, Dim size) {
    for (int i = 0; i < list.count; i++)
        if (dim_equal(list.items[i], size)) return i;
    return -1;
}

static Value *build_piece(Rewriter *rw, const Node *concat, Dim size) {
    if (dim_is_const(size)) return build_ints(rw->b, INTS(size));
    for (int i = 0; i < concat->in_count; i++) {
        const Ints piece = symbolic_ints(rw, concat->in[i]);
        if (piece.count == 1 && dim_equal(piece.items[0], size)) return concat->in[i];
    }
    return NULL;
}

/* A new Concat of the old one's operands and of constants, or NULL. */
static Value *build_rejoined(Rewriter *rw, const Node *concat, Ints sizes) {
    Value *pieces[MAX_CONTENTS];
    for (int i = 0; i < sizes.count; i++)
        if (!(pieces[i] = build_piece(rw, concat, sizes.items[i]))) return NULL;
    return build_size_list(rw->b, (Values){pieces, sizes.count});
}

/* However a list of sizes is cut, turned and reshaped, the result only picks from it. */
static Outcome pick_sizes(Rewriter *rw, Node *node) {
    const Type *type = &node->out[0]->type;
    if (!type->contents || type->dtype != DT_I64) return NO_MATCH;
    Value *list = NULL, *source = node->in[0];
    for (int i = 0; i < MAX_MOVERS && source->producer && moves_one_tensor(source->producer->op); i++) {
        source = source->producer->in[0];
        if (value_rank(source) == 1 && source->type.contents) list = source;
    }
    const Ints sizes = symbolic_ints(rw, node->out[0]);
    const Node *concat = value_rank(source) == 1 && source->type.contents ? producer_if(source, &op_Concat) : NULL;
    Value *rejoined = concat && type->shape.rank == 1 ? build_rejoined(rw, concat, sizes) : NULL;
    if (rejoined) return rw_replace(rw, node, rejoined);
    if (!list) return NO_MATCH;

    int64_t places[MAX_CONTENTS];
    for (int i = 0; i < sizes.count; i++)
        GUARD(rw, (places[i] = find_size(symbolic_ints(rw, list), sizes.items[i])) >= 0, "an element is not known");
    Tensor indices = *build_ints(rw->b, (Ints){places, sizes.count})->type.constant;
    indices.shape = type->shape;
    return rw_replace(rw, node, EMIT(rw->b, Gather, list, graph_constant(node->graph, &indices)));
}

const Rule rule_size_list = {.name = "size-list",
                             .summary = "pick sizes from a list in one step, however it is cut, turned and reshaped",
                             .roots = {&op_Reshape, &op_Squeeze, &op_Unsqueeze, &op_Transpose, &op_Slice, &op_Gather},
                             .apply = pick_sizes};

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
