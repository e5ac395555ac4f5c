/* Identities of elementwise operators. None relies on a value being finite. */
#include "rewrite/rules/match.h"

static bool is_neutral(const Node *node, int side) {
    const OpDef *op = node->op;
    if (side == 0 && !(op->flags & OP_COMMUTATIVE)) return false;
    return is_filled_with(node->in[side], op == &op_Mul || op == &op_Div || op == &op_Pow || op == &op_And);
}

static Outcome drop_neutral(Rewriter *rw, Node *node) {
    for (int side = 1; side >= 0; side--) {
        if (!is_neutral(node, side)) continue;
        Value *x = node->in[1 - side];
        GUARD(rw, value_rank(node->in[side]) == 0 || has_type_of(x, node->out[0]), "the constant enlarges the result");
        return rw_replace(rw, node, x);
    }
    return NO_MATCH;
}

const Rule rule_neutral_element = {.name = "neutral-element",
                                   .summary = "drop x+0, x-0, x*1, x/1, x^1, x and true, x or false",
                                   .roots = {&op_Add, &op_Sub, &op_Mul, &op_Div, &op_Pow, &op_And, &op_Or, &op_Xor},
                                   .apply = drop_neutral};

static Outcome drop_repetition(Rewriter *rw, Node *node) {
    const Node *first = producer_if(node->in[0], node->op);
    if (!first) return NO_MATCH;
    const bool undoes = node->op == &op_Neg || node->op == &op_Not || node->op == &op_BitwiseNot;
    return rw_replace(rw, node, undoes ? first->in[0] : first->out[0]);
}

const Rule rule_applied_twice = {
    .name = "applied-twice",
    .summary = "simplify f(f(x)) where f undoes itself, or the second changes nothing",
    .roots = {&op_Neg, &op_Not, &op_BitwiseNot, &op_Abs, &op_Ceil, &op_Floor, &op_Round, &op_Sign, &op_Relu},
    .apply = drop_repetition};

static Outcome simplify_choice(Rewriter *rw, Node *node) {
    const Node *negation = producer_if(node->in[0], &op_Not);
    if (negation) return rw_replace(rw, node, EMIT(rw->b, Where, negation->in[0], node->in[2], node->in[1]));
    double condition = true;
    if (node->in[1] != node->in[2] && !uniform_value(node->in[0], &condition)) return NO_MATCH;
    Value *chosen = node->in[condition ? 1 : 2];
    GUARD(rw, has_type_of(chosen, node->out[0]), "the other operands enlarge the result");
    return rw_replace(rw, node, chosen);
}

const Rule rule_where_condition = {.name = "where-condition",
                                   .summary = "drop a Where whose choice is known, or the Not before its condition",
                                   .roots = {&op_Where},
                                   .apply = simplify_choice};

/* The x of 1/x, or NULL. */
static Value *inverted(const Value *value) {
    const Node *node = value->producer;
    if (producer_if(value, &op_Reciprocal)) return node->in[0];
    const bool is_inverse =
        producer_if(value, &op_Div) && is_filled_with(node->in[0], 1) && has_type_of(node->in[1], value);
    return is_inverse ? node->in[1] : NULL;
}

static Outcome divide_directly(Rewriter *rw, Node *node) {
    const int side = inverted(node->in[1]) ? 1 : 0;
    Value *divisor = inverted(node->in[side]);
    if (!divisor) return NO_MATCH;
    GUARD(rw, dtype_is_float(divisor->type.dtype), "integer division truncates");
    GUARD(rw, has_one_use(node->in[side]), "others read the reciprocal");
    GUARD(rw, !rw->target->runs || has_type_of(divisor, node->out[0]), "there would be more divisions");
    return rw_replace(rw, node, EMIT(rw->b, Div, node->in[1 - side], divisor));
}

const Rule rule_reciprocal_product = {.name = "reciprocal-product",
                                      .summary = "turn y * (1/x) into y/x",
                                      .roots = {&op_Mul},
                                      .rounds = true,
                                      .is_late = true,
                                      .apply = divide_directly};

static Outcome fuse_log_softmax(Rewriter *rw, Node *node) {
    const Node *softmax = producer_if(node->in[0], &op_Softmax);
    if (!softmax) return NO_MATCH;
    GUARD(rw, has_one_use(node->in[0]), "others read the Softmax");
    return rw_replace(rw, node, EMIT_WITH(rw->b, LogSoftmax, softmax->attrs, softmax->in[0]));
}

const Rule rule_log_softmax = {.name = "log-softmax",
                               .summary = "turn Log of Softmax into LogSoftmax",
                               .roots = {&op_Log},
                               .rounds = true,
                               .apply = fuse_log_softmax};
