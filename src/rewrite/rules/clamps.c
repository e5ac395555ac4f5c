/* Relu, Clip, and Min and Max with a scalar. All of them pass NaN on. */
#include "rewrite/rules/match.h"

#include <math.h>

typedef struct {
    Value *x;
    double low, high;
} Clamp;

static bool read_bound(const Value *value, double *bound) { return !value || scalar_value(value, bound); }

static bool match_clamp(const Node *node, Clamp *clamp) {
    if (!node || !node->in_count || !dtype_is_float(node->out[0]->type.dtype)) return false;
    *clamp = (Clamp){node->in[0], node->op == &op_Relu ? 0 : -INFINITY, INFINITY};
    if (node->op == &op_Max || node->op == &op_Min) {
        const Value *bound = constant_operand(node, &clamp->x);
        if (!scalar_value(bound, node->op == &op_Max ? &clamp->low : &clamp->high)) return false;
        if (value_rank(bound) > 0 && !has_type_of(clamp->x, node->out[0])) return false;
    } else if (node->op == &op_Clip) {
        if (!read_bound(node_input(node, 1), &clamp->low) || !read_bound(node_input(node, 2), &clamp->high))
            return false;
    } else if (node->op != &op_Relu) {
        return false;
    }
    return clamp->low <= clamp->high;
}

static Outcome merge_clamps(Rewriter *rw, Node *node) {
    Clamp clamp, inner;
    if (!match_clamp(node, &clamp)) return NO_MATCH;
    const DType dtype = node->out[0]->type.dtype;
    const bool follows_clamp = match_clamp(clamp.x->producer, &inner);
    if (follows_clamp) {
        if (clamp.low <= inner.low && inner.high <= clamp.high) return rw_replace(rw, node, clamp.x);
        GUARD(rw, has_one_use(clamp.x), "others read the first one");
        clamp = (Clamp){inner.x, fmin(fmax(inner.low, clamp.low), clamp.high),
                        fmin(fmax(inner.high, clamp.low), clamp.high)};
    }
    if (clamp.high == INFINITY && clamp.low == -INFINITY) return rw_replace(rw, node, clamp.x);
    const bool is_relu = clamp.high == INFINITY && clamp.low == 0;
    if (!follows_clamp && (!is_relu || node->op == &op_Relu)) return NO_MATCH;
    GUARD(rw, rw->target->runs || dtype == DT_F32, "runtimes may lack Clip for this type");
    if (is_relu) return rw_replace(rw, node, EMIT(rw->b, Relu, clamp.x));
    /* Both bounds are given, since an omitted one is the largest finite number to some runtimes. */
    Value *low = build_scalar(rw->b, dtype, clamp.low), *high = build_scalar(rw->b, dtype, clamp.high);
    return rw_replace(rw, node, EMIT(rw->b, Clip, clamp.x, low, high));
}

const Rule rule_clamp_chain = {.name = "clamp-chain",
                               .summary = "merge Relu, Clip, and Min and Max with a scalar, into one Clip or Relu",
                               .roots = {&op_Relu, &op_Clip, &op_Min, &op_Max},
                               .is_late = true,
                               .apply = merge_clamps};
