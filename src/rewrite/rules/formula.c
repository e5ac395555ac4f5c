#include "rewrite/rules/formula.h"

#include <math.h>

enum { MAX_DEPTH = 6 };

/* The node that gives a value of the formula, which is `depth` nodes from its end. */
static const Node *inner_node(const Value *value, int depth) {
    const bool is_inner = depth == 0 || (depth < MAX_DEPTH && has_one_use(value));
    return is_inner && dtype_is_float(value->type.dtype) ? value->producer : NULL;
}

static bool finite_scalar(const Value *value, double *element) {
    return scalar_value(value, element) && isfinite(*element);
}

/* The line of a single node. */
static bool step_of(const Node *node, Line *step) {
    if (node->op == &op_Neg) {
        *step = (Line){node->in[0], -1, 0};
        return true;
    }
    *step = (Line){0};
    double k;
    if (!finite_scalar(constant_operand(node, &step->x), &k)) return false;
    const bool is_first = step->x == node->in[0];
    if (node->op == &op_Add || node->op == &op_Sub) {
        step->slope = node->op == &op_Add || is_first ? 1 : -1;
        step->offset = node->op == &op_Sub && is_first ? -k : k;
        return true;
    }
    step->slope = node->op == &op_Mul ? k : 1 / k;
    return k != 0 && (node->op == &op_Mul || (node->op == &op_Div && is_first));
}

Line line_of(Value *value) {
    Line line = {value, 1, 0}, step;
    for (int depth = 0; inner_node(line.x, depth) && step_of(line.x->producer, &step); depth++) {
        if (line.offset != 0 && step.offset != 0) break; /* they might cancel */
        line = (Line){step.x, line.slope * step.slope, line.offset + line.slope * step.offset};
    }
    return line;
}

static bool collect_factors(Value *value, bool divides, int depth, Product *product) {
    double k;
    if (finite_scalar(value, &k) && k != 0) {
        product->coefficient *= divides ? 1 / k : k;
        return true;
    }
    const Node *node = inner_node(value, depth);
    const OpDef *op = node ? node->op : NULL;
    if (op == &op_Mul || op == &op_Div)
        return collect_factors(node->in[0], divides, depth + 1, product) &&
               collect_factors(node->in[1], divides != (op == &op_Div), depth + 1, product);
    if (op == &op_Neg) product->coefficient = -product->coefficient;
    if (op == &op_Neg || op == &op_Reciprocal)
        return collect_factors(node->in[0], divides != (op == &op_Reciprocal), depth + 1, product);
    int *count = divides ? &product->divisor_count : &product->factor_count;
    if (*count == MAX_FACTORS) return false;
    (divides ? product->divisors : product->factors)[(*count)++] = value;
    return true;
}

bool product_of(Value *value, Product *product) {
    *product = (Product){.coefficient = 1};
    return collect_factors(value, false, 0, product);
}

static bool add_term(Polynomial *sum, int power, double coefficient) {
    if (coefficient == 0) return true;
    if (power > MAX_DEGREE || sum->of[power] != 0) return false;
    sum->of[power] = coefficient;
    return true;
}

static bool multiply(Polynomial a, Polynomial b, Polynomial *product) {
    *product = (Polynomial){0};
    for (int i = 0; i <= MAX_DEGREE; i++)
        for (int j = 0; j <= MAX_DEGREE; j++)
            if (!add_term(product, i + j, a.of[i] * b.of[j])) return false;
    return true;
}

static bool expand(const Value *value, const Value *x, int depth, Polynomial *p) {
    *p = (Polynomial){.of[1] = value == x};
    if (value == x || finite_scalar(value, &p->of[0])) return value == x || p->of[0] != 0;
    const Node *node = inner_node(value, depth);
    const OpDef *op = node ? node->op : NULL;
    Polynomial a, b;
    if (op == &op_Neg) return expand(node->in[0], x, depth + 1, &a) && multiply(a, (Polynomial){{-1}}, p);
    if (op != &op_Add && op != &op_Sub && op != &op_Mul && op != &op_Div && op != &op_Pow) return false;
    if (!expand(node->in[0], x, depth + 1, &a) || !expand(node->in[1], x, depth + 1, &b)) return false;
    if (op == &op_Mul) return multiply(a, b, p);
    if (op == &op_Div) return is_const(node->in[1]) && multiply(a, (Polynomial){{1 / b.of[0]}}, p);
    if (op == &op_Pow)
        return is_const(node->in[1]) && multiply(a, a, p) && (b.of[0] == 2 || (b.of[0] == 3 && multiply(*p, a, p)));
    *p = a;
    for (int i = 0; i <= MAX_DEGREE; i++)
        if (!add_term(p, i, op == &op_Add ? b.of[i] : -b.of[i])) return false;
    return true;
}

bool polynomial_of(const Value *value, const Value *x, Polynomial *polynomial) {
    return expand(value, x, 0, polynomial);
}

Value *square_base(const Value *value) {
    const Node *power = producer_if(value, &op_Pow), *product = producer_if(value, &op_Mul);
    if (power && is_scalar_near(power->in[1], 2)) return power->in[0];
    return product && product->in[0] == product->in[1] ? product->in[0] : NULL;
}

bool is_near(double found, double expected, DType dtype) {
    const double tolerance = dtype == DT_BF16 ? 0x1p-7 : dtype == DT_F16 ? 0x1p-10 : dtype == DT_F32 ? 1e-5 : 1e-12;
    return fabs(found - expected) <= tolerance * fabs(expected);
}

bool can_raise(const Rewriter *rw, const OpDef *op, DType dtype) {
    const DTypeSet types = BIT(DT_F32) | BIT(DT_F16) | (rw->target->runs ? BIT(DT_BF16) : 0);
    return dtype_in(dtype, types) && target_takes(rw->target, op);
}
