/* Raises activation functions that exporters spell out. */
#include "rewrite/rules/formula.h"
#include "rewrite/rules/patterns.h"

#include <math.h>

static Outcome raise_activation(Rewriter *rw, Node *root, const OpDef *op, Attrs attrs, Values in) {
    GUARD(rw, can_raise(rw, op, root->out[0]->type.dtype), "the target lacks the operator for this type");
    GUARD(rw, rw->target->runs || (op != &op_Swish && op != &op_Softplus && op != &op_PRelu),
          "ONNX Runtime runs the parts faster than the operator");
    GUARD(rw, has_type_of(in.items[0], root->out[0]), "a constant enlarges the result");
    return rw_replace(rw, root, build_outputs(rw->b, op, attrs, in, 1)[0]);
}

/* x * (slope * gate + offset) */
typedef struct {
    Value *x;
    const Node *gate;
    double slope, offset;
    DType dtype;
} Gated;

static bool match_gated(const Node *root, const OpDef *op, Gated *gated) {
    Product product;
    if (!product_of(root->out[0], &product) || product.factor_count != 2 || product.divisor_count) return false;
    for (int i = 0; i < 2; i++) {
        const Line line = line_of(product.factors[i]);
        *gated = (Gated){product.factors[1 - i], sole_producer(line.x, op), product.coefficient * line.slope,
                         product.coefficient * line.offset, root->out[0]->type.dtype};
        if (gated->gate && has_one_use(product.factors[i])) return true;
    }
    return false;
}

static bool has_line(const Gated *gated, double slope, double offset) {
    return is_near(gated->slope, slope, gated->dtype) && is_near(gated->offset, offset, gated->dtype);
}

static bool has_argument(const Gated *gated, Polynomial expected) {
    Polynomial found;
    if (!polynomial_of(gated->gate->in[0], gated->x, &found)) return false;
    for (int i = 0; i <= MAX_DEGREE; i++)
        if (!is_near(found.of[i], expected.of[i], gated->dtype)) return false;
    return true;
}

/* Both curves are odd, and TensorFlow writes 1 - erf(-z) for 1 + erf(z). */
static bool match_gelu(const Node *root, Gated *gated) {
    return (match_gated(root, &op_Erf, gated) || match_gated(root, &op_Tanh, gated)) &&
           has_line(gated, copysign(0.5, gated->slope), 0.5);
}

bool ends_gelu(const Node *node) {
    Gated gated;
    return match_gelu(node, &gated);
}

static Outcome gelu(Rewriter *rw, Node *root) {
    Gated gated;
    if (!match_gelu(root, &gated)) return NO_MATCH;
    const bool is_exact = gated.gate->op == &op_Erf;
    const double root_half = copysign(M_SQRT1_2, gated.slope), slope = M_2_SQRTPI * root_half;
    const Polynomial argument = is_exact ? (Polynomial){{0, root_half}} : (Polynomial){{0, slope, 0, slope * 0.044715}};
    GUARD(rw, has_argument(&gated, argument), "the curve has another argument");
    const Attrs attrs = is_exact ? NO_ATTRS : ATTRS(string_attr("approximate", "tanh"));
    return raise_activation(rw, root, &op_Gelu, attrs, VALUES(gated.x));
}

static Outcome swish(Rewriter *rw, Node *root) {
    Gated gated;
    Polynomial p;
    if (!match_gated(root, &op_Sigmoid, &gated) || !has_line(&gated, 1, 0)) return NO_MATCH;
    GUARD(rw, polynomial_of(gated.gate->in[0], gated.x, &p) && has_argument(&gated, (Polynomial){{0, p.of[1]}}),
          "the gate has another argument");
    const Attrs attrs = p.of[1] == 1 ? NO_ATTRS : ATTRS(float_attr("alpha", p.of[1]));
    return raise_activation(rw, root, &op_Swish, attrs, VALUES(gated.x));
}

static Outcome mish(Rewriter *rw, Node *root) {
    Gated gated;
    if (!match_gated(root, &op_Tanh, &gated) || !has_line(&gated, 1, 0)) return NO_MATCH;
    const Node *softplus = sole_producer(gated.gate->in[0], &op_Softplus);
    if (!softplus || softplus->in[0] != gated.x) return NO_MATCH;
    return raise_activation(rw, root, &op_Mish, NO_ATTRS, VALUES(gated.x));
}

/* Whether `scale` times the Clip spans 0 to 1, and if so the line that a HardSigmoid would clamp in its place. */
static bool match_unit_clip(const Node *clip, double scale, Line *line) {
    double high;
    if (!clip || !is_filled_with(node_input(clip, 1), 0) || !scalar_value(node_input(clip, 2), &high) || high <= 0 ||
        !is_near(high * scale, 1, clip->out[0]->type.dtype))
        return false;
    *line = has_one_use(clip->in[0]) ? line_of(clip->in[0]) : (Line){clip->in[0], 1, 0};
    line->slope /= high;
    line->offset /= high;
    return true;
}

static Outcome hard_sigmoid(Rewriter *rw, Node *root) {
    const Line outer = line_of(root->out[0]);
    Gated gated = {0};
    Line line;
    const Node *clip = root->op == &op_Clip ? root : sole_producer(outer.x, &op_Clip);
    if (outer.offset != 0 || !match_unit_clip(clip, outer.slope, &line)) {
        /* In x * Clip(x + 3, 0, 6) / 6 the division comes last. */
        if (!match_gated(root, &op_Clip, &gated) || gated.offset != 0) return NO_MATCH;
        if (!match_unit_clip(gated.gate, gated.slope, &line)) return NO_MATCH;
    } else {
        gated.x = NULL;
    }
    if (line.slope == 1 && line.offset == 0) return NO_MATCH; /* it is a plain Clip */
    const Attrs attrs = ATTRS(float_attr("alpha", line.slope), float_attr("beta", line.offset));
    if (!gated.x) return raise_activation(rw, root, &op_HardSigmoid, attrs, VALUES(line.x));
    GUARD(rw, can_raise(rw, &op_HardSigmoid, gated.dtype), "the target lacks the operator for this type");
    Value *y = EMIT(rw->b, Mul, gated.x, EMIT_WITH(rw->b, HardSigmoid, attrs, line.x));
    GUARD(rw, has_type_of(y, root->out[0]), "a constant enlarges the result");
    return rw_replace(rw, root, y);
}

static Outcome hard_swish(Rewriter *rw, Node *root) {
    Gated gated;
    if (!match_gated(root, &op_HardSigmoid, &gated) || !has_line(&gated, 1, 0) || gated.gate->in[0] != gated.x)
        return NO_MATCH;
    const Attrs line = gated.gate->attrs;
    GUARD(rw, is_near(attr_float(line, "alpha", 0.2f), 1.0 / 6, gated.dtype) && attr_float(line, "beta", 0.5f) == 0.5f,
          "the gate has another slope or offset");
    return raise_activation(rw, root, &op_HardSwish, NO_ATTRS, VALUES(gated.x));
}

static Outcome softplus(Rewriter *rw, Node *root) {
    if (!has_one_use(root->in[0])) return NO_MATCH;
    const Line line = line_of(root->in[0]);
    const Node *power = sole_producer(line.x, &op_Exp);
    if (!power || line.slope != 1 || line.offset != (root->op == &op_Log ? 1 : 0)) return NO_MATCH;
    return raise_activation(rw, root, &op_Softplus, NO_ATTRS, node_inputs(power));
}

/* The constant by which the value multiplies x, or NULL. */
static Value *slope_on(const Value *value, const Value *x) {
    Value *slope = other_operand(sole_producer(value, &op_Mul), x);
    return is_const(slope) ? slope : NULL;
}

static bool all_elements(const Value *constant, bool (*passes)(double)) {
    for (int64_t i = 0; i < constant->type.constant->count; i++)
        if (!passes(tensor_real(constant->type.constant, i))) return false;
    return true;
}

static bool is_at_most_one(double x) { return x <= 1; }
static bool is_nonzero(double x) { return x != 0; }
static bool is_finite(double x) { return isfinite(x); }

/* Relu(x) + k * Relu(-x). Gives k, or NULL. The like with x - Abs(x) stays, as it is NaN at infinity. */
static Value *factor_in_sum(const Node *sum, Value **x) {
    Value *negative, *part;
    const Node *relu = operand_from(sum, &op_Relu, &negative);
    Value *k = relu ? constant_operand(sole_producer(negative, &op_Mul), &part) : NULL;
    const Node *other = k ? sole_producer(part, &op_Relu) : NULL;
    const Node *negation = other ? sole_producer(other->in[0], &op_Neg) : NULL;
    return negation && negation->in[0] == (*x = relu->in[0]) ? k : NULL;
}

/* Max(x, slope * x), Where(x > 0, x, slope * x) with any comparison, or that sum. */
static Outcome leaky_relu(Rewriter *rw, Node *root) {
    Value *x = NULL, *slope = NULL;
    if (root->op == &op_Add) {
        if (!(slope = factor_in_sum(root, &x))) return NO_MATCH;
    } else if (root->op == &op_Max) {
        for (int i = 0; i < 2 && root->in_count == 2 && !slope; i++)
            slope = slope_on(root->in[1 - i], x = root->in[i]);
        if (!slope) return NO_MATCH;
        GUARD(rw, all_elements(slope, is_at_most_one), "a slope above 1 wins on the positive side");
        GUARD(rw, all_elements(slope, is_nonzero), "a slope of 0 gives NaN at infinity");
    } else {
        const Node *test = root->in[0]->producer;
        const bool is_above = test && (test->op == &op_Greater || test->op == &op_GreaterOrEqual);
        const bool is_below = test && (test->op == &op_Less || test->op == &op_LessOrEqual);
        if ((!is_above && !is_below) || !is_filled_with(test->in[1], 0)) return NO_MATCH;
        x = test->in[0];
        slope = slope_on(root->in[is_above ? 2 : 1], x);
        if (!slope || root->in[is_above ? 1 : 2] != x) return NO_MATCH;
    }
    GUARD(rw, all_elements(slope, is_finite), "the slope is not finite");
    if (root->op == &op_Add) slope = EMIT(rw->b, Mul, slope, build_scalar(rw->b, slope->type.dtype, -1));
    double alpha;
    if (!uniform_value(slope, &alpha)) return raise_activation(rw, root, &op_PRelu, NO_ATTRS, VALUES(x, slope));
    return raise_activation(rw, root, &op_LeakyRelu, ATTRS(float_attr("alpha", alpha)), VALUES(x));
}

#define ACTIVATION_RULE(function, its_name, its_summary, ...)                                                          \
    const Rule rule_##function = {                                                                                     \
        .name = (its_name), .summary = (its_summary), .roots = {__VA_ARGS__}, .rounds = true, .apply = (function)}

ACTIVATION_RULE(gelu, "gelu", "raise Gelu, in its erf and tanh forms", &op_Mul, &op_Div);
ACTIVATION_RULE(swish, "swish", "raise x * Sigmoid(a * x) to Swish", &op_Mul);
ACTIVATION_RULE(mish, "mish", "raise x * Tanh(Softplus(x)) to Mish", &op_Mul);
ACTIVATION_RULE(hard_sigmoid, "hard-sigmoid", "raise a scaled Clip to HardSigmoid", &op_Mul, &op_Div, &op_Clip);
ACTIVATION_RULE(hard_swish, "hard-swish", "raise x * HardSigmoid(x) to HardSwish", &op_Mul);
ACTIVATION_RULE(softplus, "softplus", "raise Log(1 + Exp(x)) to Softplus", &op_Log, &op_Log1p);
ACTIVATION_RULE(leaky_relu, "leaky-relu", "raise LeakyRelu and PRelu from Max, Where or a sum", &op_Max, &op_Where,
                &op_Add);
