/* Chains of Add, Sub, Mul and Div with constants. */
#include "rewrite/rules/match.h"

#include <float.h>
#include <math.h>

/* Any three steps merge into two: a scale and a shift. */
enum { MAX_STEPS = 3 };
/* Adding more than this drops low bits, which may be the point: (x + 2^23) - 2^23 rounds x. */
#define LARGEST_SHIFT 1024.0

typedef struct {
    const OpDef *op;
    Value *x, *constant;
    bool negates; /* constant - x */
} Step;

static bool shifts(const Step *step) { return step->op == &op_Add || step->op == &op_Sub; }

static bool match_step(const Node *node, Step *step) {
    if (!node) return false;
    *step = (Step){.op = node->op};
    if (!shifts(step) && node->op != &op_Mul && node->op != &op_Div) return false;
    step->constant = constant_operand(node, &step->x);
    step->negates = node->op == &op_Sub && step->constant == node->in[0];
    if (!step->constant || is_const(step->x)) return false;
    return node->op != &op_Div || (step->constant == node->in[1] && dtype_is_float(step->x->type.dtype));
}

/* The nodes that the steps take once they are merged. */
static int merged_length(const Step *steps, int count) {
    bool has_shift = false, has_scale = false;
    for (int i = 0; i < count; i++)
        *(shifts(&steps[i]) ? &has_shift : &has_scale) = true;
    return has_shift + has_scale;
}

static bool magnitudes_within(const Value *value, double low, double high) {
    if (!is_const(value)) return !value;
    for (int64_t i = 0; i < value->type.constant->count && dtype_is_float(value->type.dtype); i++) {
        const double magnitude = fabs(tensor_real(value->type.constant, i));
        if (!(magnitude >= low && magnitude <= high)) return false;
    }
    return true;
}

/* x * scale + shift, with x negated first if need be. NULL stands for 1 and for 0. */
typedef struct {
    Value *scale, *shift;
    bool negates;
} Affine;

/* `so_far` op k, where a missing `so_far` is the operator's neutral element. */
static Value *build_applied(Builder *b, const Step *step, Value *so_far) {
    if (!so_far && (step->negates || (step->op->flags & OP_COMMUTATIVE))) return step->constant;
    if (!so_far) so_far = build_scalar(b, step->constant->type.dtype, !shifts(step));
    return build_outputs(b, step->op, NO_ATTRS,
                         step->negates ? VALUES(step->constant, so_far) : VALUES(so_far, step->constant), 1)[0];
}

static void append_step(Builder *b, Affine *f, const Step *step) {
    if (!shifts(step)) f->scale = build_applied(b, step, f->scale);
    if (shifts(step) || f->shift) f->shift = build_applied(b, step, f->shift);
    f->negates ^= step->negates;
}

static Outcome merge_steps(Rewriter *rw, Node *node) {
    Step steps[MAX_STEPS] = {0};
    int count = 0;
    for (const Node *at = node; merged_length(steps, count) == count; count++) {
        if (!match_step(at, &steps[count])) return NO_MATCH;
        at = has_one_use(steps[count].x) ? steps[count].x->producer : NULL;
    }
    Value *x = steps[count - 1].x;
    const DType dtype = x->type.dtype;
    GUARD(rw, dtype_in(dtype, BIT(DT_F32) | BIT(DT_F64) | INT_TYPES),
          "merged constants would lose too much in this type");
    const Node *cast = producer_if(x, &op_Cast);
    GUARD(rw, dtype_is_int(dtype) || !cast || !dtype_in(cast->in[0]->type.dtype, INDEX_TYPES),
          "it may compute a size, which rounding could change");

    Affine f = {0};
    for (const Step *step = steps + count; step-- > steps;) {
        const int64_t bytes = (int64_t)tensor_bytes(step->constant->type.constant);
        GUARD(rw, has_one_use(step->constant) || bytes <= node->graph->module->fold_slack,
              "others read a large constant");
        GUARD(rw, !shifts(step) || magnitudes_within(step->constant, 0, LARGEST_SHIFT),
              "a shift is large enough to round x");
        append_step(rw->b, &f, step);
    }
    GUARD(rw, magnitudes_within(f.scale, FLT_MIN, FLT_MAX) && magnitudes_within(f.shift, 0, FLT_MAX),
          "a merged constant overflows, vanishes or is too large to keep");
    if (f.scale) x = EMIT(rw->b, Mul, x, f.scale);
    if (f.shift) x = f.negates ? EMIT(rw->b, Sub, f.shift, x) : EMIT(rw->b, Add, x, f.shift);
    return rw_replace(rw, node, x);
}

const Rule rule_affine_chain = {.name = "affine-chain",
                                .summary = "merge Add, Sub, Mul and Div by constants into one Mul and one Add",
                                .roots = {&op_Add, &op_Sub, &op_Mul, &op_Div},
                                .rounds = true,
                                .is_late = true,
                                .apply = merge_steps};
