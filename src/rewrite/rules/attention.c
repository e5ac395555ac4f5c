/* Raises MatMul(Softmax(scores), V) to ScaledAttention, where the scores are a scaled and masked MatMul. */
#include "rewrite/rules/formula.h"

#include "ops/math/build.h"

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

static bool passes_scores(const Node *node, int input) {
    double factor;
    if (node->op == &op_Mul || node->op == &op_Div) return scales_by_constant(node, input, &factor) && factor > 0;
    return node->op == &op_Add || (node->op == &op_Where && input > 0);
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

/* Turns the steps into one scale and one additive mask, which stays NULL if there is none. */
static Outcome build_mask(Rewriter *rw, const Scores *scores, double *scale, Value **mask) {
    Builder *b = rw->b;
    for (int i = scores->count - 1; i >= 0; i--) {
        const Node *node = scores->steps[i].node;
        const int input = scores->steps[i].input;
        double k;
        if (node->op == &op_Add) {
            *mask = *mask ? EMIT(b, Add, *mask, node->in[1 - input]) : node->in[1 - input];
        } else if (node->op == &op_Where) {
            /* Adding the fill is the same as choosing it only if it swallows any score. */
            GUARD(rw, uniform_value(node->in[3 - input], &k) && k <= -1e30, "the fill does not swallow the scores");
            *mask = build_with_input(b, node, input, *mask ? *mask : build_scalar(b, node->out[0]->type.dtype, 0));
        } else if (scales_by_constant(node, input, &k)) {
            *scale *= k;
            if (*mask) *mask = build_scaled(b, *mask, k);
        }
    }
    GUARD(rw, !*mask || mask_fits(*mask, &scores->product->out[0]->type.shape), "the mask enlarges the scores");
    return REWRITTEN;
}

static Outcome attention(Rewriter *rw, Node *root) {
    Value *weights = before_zeroing(root->in[0]), *values = root->in[1];
    const bool zeroes_nan = weights != root->in[0];
    const Node *softmax = producer_if(weights, &op_Softmax);
    Scores scores;
    if (!softmax || !rw->target->runs || !trace_scores(softmax->in[0], 0, &scores)) return NO_MATCH;
    Value *queries = scores.product->in[0], *keys = scores.product->in[1];
    GUARD(rw, can_raise(rw, &op_ScaledAttention, values->type.dtype), "the target lacks the operator for this type");
    GUARD(rw, value_rank(queries) >= 2 && value_rank(keys) >= 2 && value_rank(values) >= 2, "an operand is no matrix");
    GUARD(rw, node_axis(softmax, -1) == value_rank(weights) - 1, "the Softmax is not over the keys");
    GUARD(rw, count_readers(weights, 3) == 1 + zeroes_nan, "the probabilities are needed elsewhere");

    double scale = 1;
    Value *mask = NULL;
    if (build_mask(rw, &scores, &scale, &mask) == DECLINED) return DECLINED;
    queries = build_unscaled(rw->b, queries, 0, &scale);
    keys = build_unscaled(rw->b, keys, 0, &scale);
    const Attr attrs[] = {float_attr("scale", scale), int_attr("zero_nan", 1)};
    return rw_replace(rw, root,
                      EMIT_WITH(rw->b, ScaledAttention, ((Attrs){attrs, 1 + zeroes_nan}), queries, keys, values, mask));
}

const Rule rule_attention = {.name = "attention",
                             .summary = "run a scaled and masked MatMul, its Softmax and the next MatMul as one step",
                             .roots = {&op_MatMul},
                             .rounds = true,
                             .apply = attention};
