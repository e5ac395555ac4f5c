/* Elementwise operators broadcast by themselves, so their operands need not be expanded. */
#include "rewrite/rules/match.h"

static bool broadcasts(const Node *node) {
    return (node->op->flags & OP_ELEMENTWISE) && node->out_count == 1 && node->in_count <= MIN_INPUT_SLOTS &&
           is_ranked(&node->out[0]->type);
}

/* Clip and PRelu take their shape from input 0 alone. */
static bool may_shrink(const Node *node, int operand) {
    return operand > 0 || (node->op != &op_Clip && node->op != &op_PRelu);
}

static bool keeps_result_shape(const Rewriter *rw, const Node *node, int operand, Shape shape) {
    Diag ignored;
    for (int i = 0; i < node->in_count; i++)
        if (i != operand && node->in[i] &&
            shape_broadcast(&ignored, rw->dims, &shape, &node->in[i]->type.shape, &shape) != OK)
            return false;
    return may_shrink(node, operand) && shape_equal(&shape, &node->out[0]->type.shape);
}

static bool only_repeats(const Node *node) {
    if (!node || !is_ranked(&node->out[0]->type)) return false;
    if (node->op == &op_Tile) return shape_fits_within(&node->in[0]->type.shape, &node->out[0]->type.shape);
    return node->op == &op_ConstantOfShape || (node->op == &op_Expand && is_ranked(&node->in[0]->type));
}

static Value *build_first_element(Builder *b, const Tensor *tensor) {
    const Tensor element = {.dtype = tensor->dtype, .count = 1, .data = tensor->data};
    return graph_constant(b->graph, &element);
}

static Value *build_repeated(Builder *b, const Node *repeat) {
    if (repeat->op != &op_ConstantOfShape) return repeat->in[0];
    const Attr *value = attr_find(repeat->attrs, "value");
    return value ? build_first_element(b, value->tensor) : build_scalar(b, DT_F32, 0);
}

static Outcome drop_expansion(Rewriter *rw, Node *node) {
    if (!broadcasts(node) || node->in_count < 2) return NO_MATCH;
    bool found = false;
    for (int i = 0; i < node->in_count; i++) {
        const Node *repeat = node->in[i] ? node->in[i]->producer : NULL;
        if (!only_repeats(repeat)) continue;
        found = true;
        if (keeps_result_shape(rw, node, i,
                               repeat->op == &op_ConstantOfShape ? SCALAR_SHAPE : repeat->in[0]->type.shape))
            return rw_replace(rw, node, build_with_input(rw->b, node, i, build_repeated(rw->b, repeat)));
    }
    GUARD(rw, !found, "the other operands do not give the result its shape");
    return NO_MATCH;
}

const Rule rule_implicit_broadcast = {.name = "implicit-broadcast",
                                      .summary =
                                          "drop an Expand, Tile or ConstantOfShape that broadcasting does anyway",
                                      .apply = drop_expansion};

/* Whether the expanded value dies with the node, or with the node and its one reader, as in a mask's Where. */
static bool is_last_reader(const Node *node, const Value *expanded) {
    if (has_one_use(expanded)) return true;
    const Node *next = has_one_use(node->out[0]) ? node->out[0]->uses->user : NULL;
    const Use *first = expanded->uses, *second = first->next;
    return next && next->op && broadcasts(next) && !second->next && (first->user == next || second->user == next);
}

static bool others_are_no_larger(const Node *node, int operand, const Node *repeat) {
    const Shape small = repeat->op == &op_Expand ? repeat->in[0]->type.shape : SCALAR_SHAPE;
    for (int i = 0; i < node->in_count; i++) {
        const Shape *shape = i == operand || !node->in[i] ? &small : &node->in[i]->type.shape;
        if (!shape_fits_within(shape, &small) && shape_product(NULL, shape, 0, shape->rank) != 1) return false;
    }
    return true;
}

/* Unsqueeze(Expand(k))  =>  Expand(Unsqueeze(k)), for a constant that is too large to fold. */
static Outcome unsqueeze_first(Rewriter *rw, Node *node) {
    const Node *expand = sole_producer(node->in[0], &op_Expand);
    const Shape *to = &node->out[0]->type.shape;
    if (!expand || !is_const(expand->in[0]) || !shape_is_static(to)) return NO_MATCH;
    Tensor aligned = *expand->in[0]->type.constant;
    while (aligned.shape.rank < value_rank(node->in[0]))
        shape_splice(rw->b->diag, &aligned.shape, 0, 0, INTS(1));
    Value *small = build_with_input(rw->b, node, 0, graph_constant(node->graph, &aligned));
    return rw_replace(rw, node, EMIT(rw->b, Expand, small, build_ints(rw->b, shape_dims(to))));
}

/* f(Expand(x), y)  =>  Expand(f(x, y)) */
static Outcome expand_later(Rewriter *rw, Node *node) {
    if (node->op == &op_Unsqueeze) return unsqueeze_first(rw, node);
    if (!broadcasts(node)) return NO_MATCH;
    int operand = 0;
    while (operand < node->in_count && !(node->in[operand] && only_repeats(node->in[operand]->producer)))
        operand++;
    if (operand == node->in_count || (operand > 0 && !may_shrink(node, 0))) return NO_MATCH;
    const Node *repeat = node->in[operand]->producer;
    if (repeat->op == &op_Tile || !others_are_no_larger(node, operand, repeat)) return NO_MATCH;
    GUARD(rw, is_last_reader(node, repeat->out[0]), "others read the expanded value");
    GUARD(rw, rw->target->runs || is_commonly_moved(node->out[0]->type.dtype), "few runtimes move this type");
    Value *small = build_with_input(rw->b, node, operand, build_repeated(rw->b, repeat));
    return rw_replace(rw, node, EMIT(rw->b, Expand, small, repeat->in[repeat->in_count - 1]));
}

const Rule rule_expand_later = {.name = "expand-later",
                                .summary = "do elementwise work or an Unsqueeze before an Expand, not after it",
                                .apply = expand_later};

static Outcome shrink_splat(Rewriter *rw, Node *node) {
    for (int i = 0; i < node->in_count && broadcasts(node); i++) {
        double element;
        if (!is_const(node->in[i]) || node->in[i]->type.constant->count < 2 || !uniform_value(node->in[i], &element))
            continue;
        GUARD(rw, keeps_result_shape(rw, node, i, SCALAR_SHAPE), "the constant gives the result its shape");
        Value *scalar = build_first_element(rw->b, node->in[i]->type.constant);
        return rw_replace(rw, node, build_with_input(rw->b, node, i, scalar));
    }
    return NO_MATCH;
}

/* Late, since patterns expect a scale or a bias to have one element for each channel. */
const Rule rule_splat_constant = {.name = "splat-constant",
                                  .summary =
                                      "replace an elementwise operand whose elements are all equal with a scalar",
                                  .is_late = true,
                                  .apply = shrink_splat};
