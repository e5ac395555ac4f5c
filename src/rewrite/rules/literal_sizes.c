/* A 0 in a Reshape's target copies the operand's size, so a computed size is not simply the result's, and equal shapes
 * no longer look equal. But exporters never meant that, and at a size of 0 most models fail further on. */
#include "rewrite/rules/supposition.h"

/* Each question takes a pass over the graph. */
enum { MAX_QUESTIONS = 16, MAX_BODY_NODES = 1 << 16 };

static bool graph_fails_at_zero(const Rewriter *rw, const Graph *graph, Dim size) {
    Supposition s = {rw, .nodes_left = graph->node_count + MAX_BODY_NODES};
    for (int i = 0; i < graph->inputs.count; i++) {
        Type type = graph->inputs.items[i]->type;
        bool has_size = false;
        for (int axis = 0; axis < type.shape.rank && is_plain_tensor(&type); axis++)
            if (dim_equal(type.shape.dims[axis], size)) type.shape.dims[axis] = 0, has_size = true;
        if (has_size) suppose(&s, graph->inputs.items[i], type);
    }
    return s.types.count && leads_to_failure(&s, graph->first);
}

/* The answer is noted, since it holds for the source even when this rule has removed the cause. */
static bool fails_at_zero(const Rewriter *rw, const Graph *graph, Dim size) {
    Notes *notes = rw->notes;
    const bool *noted = map_get(&notes->fatal_zeros, &size, sizeof size);
    if (noted || notes->fatal_zeros.count >= MAX_QUESTIONS) return noted && *noted;
    const bool fails = graph_fails_at_zero(rw, graph, size);
    *map_slot(notes->arena, &notes->fatal_zeros, &size, sizeof size) = arena_copy(notes->arena, &fails, sizeof fails);
    return fails;
}

static bool is_never_zero(const Rewriter *rw, const Graph *graph, Dim size) {
    if (dim_is_const(size) || dim_at_least(rw->dims, size, 1)) return size != 0;
    const DimParts parts = dim_parts(rw->dims, size);
    if (parts.kind == DIM_MUL || parts.kind == DIM_BROADCAST || parts.kind == DIM_MIN)
        return is_never_zero(rw, graph, parts.left) && is_never_zero(rw, graph, parts.right);
    if (parts.kind == DIM_ADD && dim_at_least(rw->dims, parts.left, 0) && dim_at_least(rw->dims, parts.right, 0))
        return is_never_zero(rw, graph, parts.left) || is_never_zero(rw, graph, parts.right);
    return size != DIM_UNKNOWN && fails_at_zero(rw, graph, size);
}

static Outcome take_sizes_literally(Rewriter *rw, Node *node) {
    const Ints target = symbolic_ints(rw, node->in[1]);
    const Shape *to = &node->out[0]->type.shape;
    if (is_const(node->in[1]) || attr_int(node->attrs, "allowzero", 0) || !target.items || to->rank != target.count)
        return NO_MATCH;
    bool may_copy = false;
    for (int i = 0; i < target.count; i++) {
        if (target.items[i] == -1 || (target.items[i] && dim_equal(target.items[i], to->dims[i]))) continue;
        GUARD(rw, is_never_zero(rw, node->graph, target.items[i]), "the model may run when a size is 0");
        may_copy = true;
    }
    if (!may_copy) return NO_MATCH;
    GUARD(rw, target_has_opset(rw->target, 14), "Reshape has no `allowzero` at this opset");
    return rw_replace(rw, node, build_like(rw->b, node, ATTRS(int_attr("allowzero", 1)), node_inputs(node))[0]);
}

const Rule rule_literal_sizes = {.name = "literal-sizes",
                                 .summary =
                                     "take a Reshape's computed sizes as they are, if the model fails when they are 0",
                                 .roots = {&op_Reshape},
                                 .apply = take_sizes_literally};
