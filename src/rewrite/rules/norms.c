/* Raises LayerNormalization, RMSNormalization and InstanceNormalization. Each starts with a scale of ones;
 * `norm-fusion` then takes in the Mul and the Add after it, one at a time. */
#include "rewrite/rules/patterns.h"
#include "rewrite/rules/statistic.h"

#include "ops/shape/transpose.h"

#include <math.h>

/* gain * gamma * (x - mean) / sqrt(variance + epsilon) + beta; without `centers`, the mean counts as 0. */
typedef struct {
    Statistic over;
    bool centers;
    double epsilon, gain;
    Value *gamma, *beta; /* may be NULL */
    const Value *deviation;
} Norm;

static bool is_mean_of(Value *value, Statistic expected) {
    Statistic mean;
    double scale;
    return value && match_mean(value, &mean, &scale) && mean.x == expected.x && mean.axes == expected.axes &&
           is_near(scale, 1, value->type.dtype);
}

/* x for x - mean(x), else NULL. */
static Value *centered_source(const Value *value, uint32_t axes) {
    const Node *difference = producer_if(value, &op_Sub);
    if (!difference) return NULL;
    const Statistic mean = {difference->in[0], axes};
    return is_mean_of(difference->in[1], mean) && lines_up(difference->in[1], mean) ? mean.x : NULL;
}

static bool match_mean_square(Value *value, Statistic *over, double *scale) {
    if (!match_mean(value, over, scale) || !(*scale > 0)) return false;
    const Value *square = over->x;
    over->x = square_base(square);
    return has_type_of(over->x, square);
}

/* mean(x * x) - mean(x)^2, which JAX keeps from going below 0. */
static bool match_one_pass_variance(Value *value, Statistic *over) {
    Value *variance = before_reshapes(value), *other;
    if (is_filled_with(constant_operand(producer_if(variance, &op_Max), &other), 0) && has_type_of(other, variance))
        variance = other;
    if (producer_if(variance, &op_Relu)) variance = variance->producer->in[0];
    const Node *difference = producer_if(variance, &op_Sub);
    double scale;
    return difference && has_type_of(difference->in[0], difference->in[1]) &&
           match_mean_square(difference->in[0], over, &scale) && is_near(scale, 1, value->type.dtype) &&
           is_mean_of(square_base(difference->in[1]), *over);
}

/* Takes the radicand: a multiple of the variance, plus epsilon. */
static bool match_variance(Value *radicand, Norm *norm) {
    const Line line = line_of(radicand);
    double scale = 1;
    norm->centers = match_one_pass_variance(line.x, &norm->over);
    if (!norm->centers && !match_mean_square(line.x, &norm->over, &scale)) return false;
    /* TensorFlow takes the one-pass variance of what it has centered already. */
    Value *source = centered_source(norm->over.x, norm->over.axes);
    if (source) norm->over.x = source;
    norm->centers |= source != NULL;
    scale *= line.slope;
    if (is_near(scale, 1, radicand->type.dtype)) scale = 1;
    norm->epsilon = line.offset / scale;
    norm->gain /= sqrt(scale);
    return scale > 0 && norm->epsilon >= 0;
}

/* The operand of a root that the product divides by, or NULL. */
static Value *radicand_of(const Value *factor, bool divides) {
    const Node *power = producer_if(factor, &op_Pow);
    if (power && is_scalar_near(power->in[1], divides ? 0.5 : -0.5)) return power->in[0];
    return divides && producer_if(factor, &op_Sqrt) ? factor->producer->in[0] : NULL;
}

/* Whether the factor is what the norm divides. */
static bool is_numerator(const Value *factor, const Norm *norm) {
    return (norm->centers ? centered_source(factor, norm->over.axes) : factor) == norm->over.x;
}

/* A quotient by the deviation, perhaps times gamma. It must have a numerator, or else none. */
static bool match_quotient(Value *value, bool has_numerator, Norm *norm) {
    Product product;
    if (!product_of(value, &product) || product.divisor_count > 1) return false;
    *norm = (Norm){.gain = product.coefficient, .deviation = product.divisor_count ? product.divisors[0] : NULL};
    for (int i = 0; i < product.factor_count && !norm->deviation; i++)
        if (radicand_of(product.factors[i], false)) norm->deviation = product.factors[i];
    Value *radicand = radicand_of(norm->deviation, product.divisor_count);
    if (!radicand || !match_variance(radicand, norm)) return false;
    bool awaits_deviation = !product.divisor_count;
    for (int i = 0; i < product.factor_count; i++) {
        Value *factor = product.factors[i];
        if (awaits_deviation && factor == norm->deviation)
            awaits_deviation = false;
        else if (has_numerator && is_numerator(factor, norm))
            has_numerator = false;
        else if (!norm->gamma)
            norm->gamma = factor;
        else
            return false;
    }
    return !has_numerator;
}

/* TensorFlow's x * r + (beta - mean * r), where r is gamma over the deviation. */
static bool match_distributed(const Node *sum, Norm *norm) {
    Value *scaled;
    const Node *shift = operand_from(sum, &op_Sub, &scaled);
    const Node *product = shift ? sole_producer(scaled, &op_Mul) : NULL;
    for (int i = 0; product && i < 2; i++) {
        Value *ratio = product->in[i], *mean = other_operand(producer_if(shift->in[1], &op_Mul), ratio);
        if (!mean || !match_quotient(ratio, false, norm) || !norm->centers) continue;
        norm->beta = shift->in[0];
        return product->in[1 - i] == norm->over.x && is_mean_of(mean, norm->over) && lines_up(mean, norm->over);
    }
    return false;
}

bool ends_normalization(const Node *node) {
    Value *scaled = node->out[0];
    if (node->op == &op_Add) constant_operand(node, &scaled);
    Norm norm;
    return match_quotient(scaled, true, &norm);
}

/* Whether the scale that follows is better served by InstanceNormalization, which has one for each channel. */
static bool is_scaled_by_channel(const Norm *norm, const Value *result) {
    const Value *gamma = norm->gamma ? norm->gamma : other_operand(sole_reader(result, &op_Mul), result);
    return is_const(gamma) && value_rank(gamma) <= value_rank(result) &&
           !varies_only_along(gamma, value_rank(result), norm->over.axes);
}

static bool can_fill(const Shape *shape) {
    const Dim count = shape_product(NULL, shape, 0, shape->rank);
    return shape_is_static(shape) && dim_is_const(count) && count <= 1 << 20;
}

/* Normalises the axes from `first` on. NULL if the target has no operator for that. */
static Value *build_norm(Rewriter *rw, const Norm *norm, Value *x, int first, bool prefers_instance) {
    Builder *b = rw->b;
    const DType dtype = x->type.dtype;
    const Shape *shape = &x->type.shape, channels = SHAPE(shape->dims[1]);
    Shape row = {shape->rank - first};
    copy_bytes(row.dims, shape->dims + first, (size_t)row.rank * sizeof(Dim));
    const OpDef *op = norm->centers ? &op_LayerNormalization : &op_RMSNormalization;
    const bool fits_rows = can_raise(rw, op, dtype) && can_fill(&row);
    const bool fits_instance =
        norm->centers && first == 2 && can_raise(rw, &op_InstanceNormalization, dtype) && can_fill(&channels);
    const Attr epsilon = float_attr("epsilon", norm->epsilon);
    if (fits_instance && (prefers_instance || (!fits_rows && !can_fill(&row))))
        return EMIT_WITH(b, InstanceNormalization, ATTRS(epsilon), x, build_filled(b, dtype, channels, norm->gain),
                         build_filled(b, dtype, channels, 0));
    if (!fits_rows) return NULL;
    const Attrs attrs = ATTRS(int_attr("axis", -row.rank), epsilon);
    return build_outputs(b, op, attrs, VALUES(x, build_filled(b, dtype, row, norm->gain)), 1)[0];
}

static Outcome normalization(Rewriter *rw, Node *root) {
    Norm norm;
    if (root->op == &op_Add ? !match_distributed(root, &norm) : !match_quotient(root->out[0], true, &norm))
        return NO_MATCH;
    Value *x = norm.over.x;
    GUARD(rw, lines_up(norm.deviation, norm.over), "the deviation is broadcast along other axes");
    GUARD(rw, has_one_use(norm.deviation), "the deviation is needed elsewhere");
    GUARD(rw, has_type_of(x, root->out[0]), "an operand enlarges the result");

    /* The normalised axes move to the end, and back. */
    const int rank = value_rank(x), first = rank - __builtin_popcount(norm.over.axes);
    int64_t there[MAX_RANK], back[MAX_RANK];
    for (int axis = 0, kept = 0, reduced = first; axis < rank; axis++) {
        back[axis] = norm.over.axes & BIT(axis) ? reduced++ : kept++;
        there[back[axis]] = axis;
    }
    Builder *b = rw->b;
    Value *rows = build_transpose(b, x, (Ints){there, rank});
    Value *y = build_norm(rw, &norm, rows, first, is_scaled_by_channel(&norm, root->out[0]));
    GUARD(rw, y, "the target lacks an operator for this type and shape");
    y = build_transpose(b, y, (Ints){back, rank});
    if (norm.gamma) y = EMIT(b, Mul, y, norm.gamma);
    return rw_replace(rw, root, norm.beta ? EMIT(b, Add, y, norm.beta) : y);
}

const Rule rule_normalization = {.name = "normalization",
                                 .summary = "raise layer, RMS and instance normalization",
                                 .roots = {&op_Div, &op_Mul, &op_Add},
                                 .rounds = true,
                                 .apply = normalization};
