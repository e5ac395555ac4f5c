/* Raises MatMul(Softmax(scores), V) to ScaledAttention, where the scores are a scaled and masked MatMul. */
#include "rewrite/rules/formula.h"

#include "ops/math/build.h"
#include "ops/nn/scaled_attention.h"

#include <math.h>

enum { MAX_STEPS = 8 };

/* The nodes between the product of queries and keys and the Softmax, the last one first. */
typedef struct {
    const Node *product;
    int count;
    struct {
        const Node *node;
        int input; /* through which the scores come */
    } steps[MAX_STEPS];
} Scores;

static bool scales_by_constant(const Node *node, int input, double *factor) {
    if (!scalar_value(node->in[1 - input], factor) || (node->op == &op_Div && input)) return false;
    if (node->op == &op_Div) *factor = 1 / *factor;
    return isnormal((float)*factor) && value_rank(node->in[input]) == value_rank(node->out[0]);
}

/* Older exports keep batch and heads in one axis, and split it only to add the mask. */
static bool regroups_heads(const Node *node) {
    const Shape *from = &node->in[0]->type.shape, *to = &node->out[0]->type.shape;
    const Shape *merged = from->rank == 3 ? from : to, *split = from->rank == 3 ? to : from;
    return merged->rank == 3 && split->rank == 4 && dim_is_const(split->dims[1]) && split->dims[1] > 0 &&
           dim_equal(merged->dims[1], split->dims[2]) && dim_equal(merged->dims[2], split->dims[3]);
}

static bool passes_scores(const Node *node, int input) {
    const OpDef *op = node->op;
    if (op == &op_Mul || op == &op_Div) return has_one_element(node->in[1 - input]) && (op == &op_Mul || input == 0);
    if (op == &op_Reshape) return input == 0 && regroups_heads(node);
    return op == &op_Add || (op == &op_Max && node->in_count == 2) || (op == &op_Where && input > 0);
}

static bool trace_scores(const Value *value, int depth, Scores *scores) {
    const Node *node = has_one_use(value) ? value->producer : NULL;
    if (node && node->op == &op_MatMul) {
        scores->product = node;
        scores->count = depth;
        return true;
    }
    for (int i = 0; node && depth < MAX_STEPS && i < node->in_count; i++) {
        if (!passes_scores(node, i) || !trace_scores(node->in[i], depth + 1, scores)) continue;
        scores->steps[depth].node = node;
        scores->steps[depth].input = i;
        return true;
    }
    return false;
}

/* Looks through Where(IsNaN(p), 0, p). */
static Value *before_zeroing(Value *weights) {
    const Node *choice = sole_producer(weights, &op_Where);
    const Node *test = choice ? sole_producer(choice->in[0], &op_IsNaN) : NULL;
    const bool zeroes =
        test && test->in[0] == choice->in[2] && is_filled_with(choice->in[1], 0) && has_type_of(choice->in[2], weights);
    return zeroes ? choice->in[2] : weights;
}

static int count_readers(const Value *value, int limit) {
    int count = 0;
    for (const Use *use = value->uses; use && count < limit; use = use->next)
        count++;
    return count;
}

/* An operand without its constant factors, also those before the nodes that split its heads. */
static Value *build_unscaled(Builder *b, Value *x, int depth, double *scale) {
    const Node *node = has_one_use(x) && depth < MAX_STEPS ? x->producer : NULL;
    if (!node) return x;
    if (node->op == &op_Transpose || node->op == &op_Reshape) {
        Value *source = build_unscaled(b, node->in[0], depth + 1, scale);
        return source == node->in[0] ? x : build_with_input(b, node, 0, source);
    }
    for (int i = 0; i < 2 && (node->op == &op_Mul || node->op == &op_Div); i++) {
        double factor;
        if (!scales_by_constant(node, i, &factor) || factor < 0 || !isnormal((float)(*scale * factor))) continue;
        *scale *= factor;
        return build_unscaled(b, node->in[i], depth + 1, scale);
    }
    return x;
}

/* A symbolic size of the mask counts as that of the scores, unless theirs is 1. */
static bool mask_fits(const Value *mask, const Shape *scores) {
    const Shape *shape = &mask->type.shape;
    for (int i = 1; i <= 2 && i <= shape->rank; i++) {
        const Dim own = shape->dims[shape->rank - i], theirs = scores->dims[scores->rank - i];
        if (own != 1 && theirs == 1) return false;
    }
    return is_ranked(&mask->type);
}

/* What the steps so far amount to: scale * MatMul(queries, keys) + mask. */
typedef struct {
    Value *queries, *mask; /* the mask may be NULL */
    double scale;
    int64_t heads; /* if they have an axis of their own for now, else 0 */
    bool mask_fills;
} Operands;

/* Next to any real score, this one weighs nothing. */
#define WEIGHS_NOTHING (-1e9)

static Outcome take_factor(Rewriter *rw, const Node *node, int input, Operands *operands) {
    double factor;
    if (scales_by_constant(node, input, &factor) && factor > 0) {
        operands->scale *= factor;
        if (operands->mask) operands->mask = build_scaled(rw->b, operands->mask, factor);
        return REWRITTEN;
    }
    GUARD(rw, !operands->mask && !operands->heads, "a scale that is no positive constant applies to the mask");
    operands->queries = build_with_input(rw->b, node, input, operands->queries);
    return REWRITTEN;
}

/* An operand of the scores, with its batch and heads in one axis if those of the queries are. */
static Value *build_regrouped(Builder *b, Value *x, const Operands *operands) {
    if (!operands->heads || value_rank(x) <= 2) return x;
    Value *count = build_extent(b, operands->queries, 0, 1), *heads = build_ints(b, INTS(operands->heads));
    x = EMIT(b, Expand, x, build_size_list(b, VALUES(EMIT(b, Div, count, heads), heads, build_ints(b, INTS(1, 1)))));
    return build_reshape_to(b, x, VALUES(count, build_extent(b, x, 2, 3), build_extent(b, x, 3, 4)));
}

static Outcome take_fill(Rewriter *rw, const Node *node, int input, bool is_last, Operands *operands) {
    Builder *b = rw->b;
    const DType dtype = node->out[0]->type.dtype;
    double fill = 0;
    const bool is_uniform =
        scalar_value(node->in[3 - input], &fill) && value_rank(node->in[3 - input]) <= value_rank(node->in[input]);
    /* With no other mask, a lower fill gives the same weights, even in a row that is all fill. */
    if (fill <= WEIGHS_NOTHING && is_last && !operands->mask) fill = fmin(fill, 2 * SWALLOWS_SCORES);
    GUARD(rw, is_uniform && fill <= SWALLOWS_SCORES, "the fill does not swallow the scores");
    Value *in[] = {build_regrouped(b, node->in[0], operands), NULL, NULL};
    in[input] = operands->mask ? operands->mask : build_scalar(b, dtype, 0);
    in[3 - input] = build_scalar(b, dtype, fill);
    operands->mask = EMIT(b, Where, in[0], in[1], in[2]);
    operands->mask_fills = true;
    return REWRITTEN;
}

static Outcome take_regrouping(Rewriter *rw, const Node *node, Operands *operands) {
    const Shape *queries = &operands->queries->type.shape, *scores = &node->in[0]->type.shape;
    const bool splits = scores->rank == 3;
    GUARD(rw, splits ? queries->rank == 3 : operands->heads != 0, "the heads are regrouped and stay so");
    GUARD(rw, !splits || dim_equal(queries->dims[0], scores->dims[0]) || !dim_is_const(queries->dims[0]),
          "the queries are broadcast over the heads");
    operands->heads = splits ? node->out[0]->type.shape.dims[1] : 0;
    return REWRITTEN;
}

static Outcome take_step(Rewriter *rw, const Node *node, int input, bool is_last, Operands *operands) {
    if (node->op == &op_Mul || node->op == &op_Div) return take_factor(rw, node, input, operands);
    if (node->op == &op_Where) return take_fill(rw, node, input, is_last, operands);
    if (node->op == &op_Reshape) return take_regrouping(rw, node, operands);
    double floor;
    GUARD(rw,
          node->op == &op_Add ||
              (operands->mask && uniform_value(node->in[1 - input], &floor) && floor <= SWALLOWS_SCORES),
          "the scores themselves are clamped");
    Value *other = build_regrouped(rw->b, node->in[1 - input], operands);
    operands->mask =
        operands->mask ? build_outputs(rw->b, node->op, NO_ATTRS, VALUES(operands->mask, other), 1)[0] : other;
    return REWRITTEN;
}

static Outcome attention(Rewriter *rw, Node *root) {
    const Node *merge = sole_producer(root->in[0], &op_Reshape);
    if (merge && !regroups_heads(merge)) return NO_MATCH;
    Value *zeroed = merge ? merge->in[0] : root->in[0], *weights = before_zeroing(zeroed), *values = root->in[1];
    const bool zeroes_nan = weights != zeroed;
    const Node *softmax = producer_if(weights, &op_Softmax);
    Scores scores;
    if (!softmax || !rw->target->runs || !trace_scores(softmax->in[0], 0, &scores)) return NO_MATCH;
    Value *queries = scores.product->in[0], *keys = scores.product->in[1];
    GUARD(rw, can_raise(rw, &op_ScaledAttention, values->type.dtype), "the target lacks the operator for this type");
    GUARD(rw, value_rank(queries) >= 2 && value_rank(keys) >= 2 && value_rank(values) >= 2, "an operand is no matrix");
    GUARD(rw, node_axis(softmax, -1) == value_rank(weights) - 1, "the Softmax is not over the keys");
    GUARD(rw, count_readers(weights, 3) == 1 + zeroes_nan, "the probabilities are needed elsewhere");

    Operands operands = {queries, .scale = 1};
    for (int i = scores.count - 1; i >= 0; i--)
        if (take_step(rw, scores.steps[i].node, scores.steps[i].input, i == 0, &operands) == DECLINED) return DECLINED;
    if (merge && take_regrouping(rw, merge, &operands) == DECLINED) return DECLINED;
    GUARD(rw, !operands.heads, "the heads are regrouped and stay so");
    GUARD(rw, !operands.mask || mask_fits(operands.mask, &scores.product->out[0]->type.shape),
          "the mask enlarges the scores");
    queries = build_unscaled(rw->b, operands.queries, 0, &operands.scale);
    keys = build_unscaled(rw->b, keys, 0, &operands.scale);
    const Values in = VALUES(queries, keys, values, operands.mask);
    Attrs attrs = ATTRS(float_attr("scale", operands.scale));
    if (zeroes_nan) attrs = attrs_with(rw->scratch, attrs, int_attr("zero_nan", 1));
    if (operands.mask_fills) attrs = attrs_with(rw->scratch, attrs, int_attr("mask_fills", 1));
    return rw_replace(rw, root, build_outputs(rw->b, &op_ScaledAttention, attrs, in, 1)[0]);
}

const Rule rule_attention = {.name = "attention",
                             .summary = "run a scaled and masked MatMul, its Softmax and the next MatMul as one step",
                             .roots = {&op_MatMul},
                             .rounds = true,
                             .apply = attention};
