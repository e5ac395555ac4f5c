/* Raises Softmax and LogSoftmax. */
#include "rewrite/rules/statistic.h"

#include <math.h>

/* x for x - max(x), which changes nothing but the range of the exponentials. JAX starts the maximum at -inf. */
static Value *unshifted(Value *value, uint32_t axes) {
    const Node *difference = producer_if(value, &op_Sub);
    if (!difference) return value;
    Value *largest = before_reshapes(difference->in[1]), *other;
    if (is_filled_with(constant_operand(producer_if(largest, &op_Max), &other), -INFINITY) &&
        has_type_of(other, largest))
        largest = other;
    Statistic max;
    const bool is_shifted = match_reduction(largest, &op_ReduceMax, &max) && max.x == difference->in[0] &&
                            max.axes == axes && lines_up(difference->in[1], max);
    return is_shifted ? max.x : value;
}

static Outcome softmax(Rewriter *rw, Node *root) {
    const bool gives_logs = root->op == &op_Sub;
    const Node *log = gives_logs ? producer_if(before_reshapes(root->in[1]), &op_Log) : NULL;
    Statistic sum;
    if ((gives_logs && !log) || !match_reduction(log ? log->in[0] : root->in[1], &op_ReduceSum, &sum)) return NO_MATCH;
    const Node *power = producer_if(sum.x, &op_Exp);
    if (!power || root->in[0] != (gives_logs ? power->in[0] : sum.x)) return NO_MATCH;
    const OpDef *op = gives_logs ? &op_LogSoftmax : &op_Softmax;
    GUARD(rw, can_raise(rw, op, sum.x->type.dtype), "the target lacks the operator for this type");
    GUARD(rw, __builtin_popcount(sum.axes) == 1, "the sum spans several axes");
    GUARD(rw, lines_up(root->in[1], sum), "the sum is broadcast along another axis");
    GUARD(rw, rw->target->runs || sum.axes == BIT(value_rank(sum.x) - 1),
          "off the last axis, ONNX Runtime runs the parts faster than the operator");
    const Attrs attrs = ATTRS(int_attr("axis", __builtin_ctz(sum.axes)));
    return rw_replace(rw, root, build_outputs(rw->b, op, attrs, VALUES(unshifted(power->in[0], sum.axes)), 1)[0]);
}

const Rule rule_softmax = {.name = "softmax",
                           .summary = "raise Softmax and LogSoftmax from Exp and ReduceSum",
                           .roots = {&op_Div, &op_Sub},
                           .rounds = true,
                           .apply = softmax};
