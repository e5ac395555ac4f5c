/* Reshapes on both sides of work that does not care for them. */
#include "ops/shape/packing.h"
#include "rewrite/rules/reshape.h"

enum { MAX_STEPS = 8 };

typedef enum { SEES_ELEMENTS, SEES_ROWS, SEES_SHAPE } Sight;

static bool is_plain_gemm(const Node *node) {
    const Value *addend = node_input(node, 2);
    return node->op == &op_Gemm && attr_float(node->attrs, "alpha", 1) == 1 &&
           attr_float(node->attrs, "beta", 1) == 1 && !attr_int(node->attrs, "transA", 0) &&
           (!attr_int(node->attrs, "transB", 0) || has_one_use(node->in[1])) && (!addend || value_rank(addend) <= 1);
}

/* How much of its one variable operand's shape matters to a node. A row lies along the last axis. */
static Sight sight_of(const Node *node, int *operand) {
    int widest = 0;
    *operand = -1;
    for (int i = 0; i < node->in_count; i++) {
        if (!node->in[i]) continue;
        const bool is_fixed = is_const(node->in[i]) || is_left_to_packing(node->in[i]);
        if (!is_fixed && *operand >= 0) return SEES_SHAPE;
        if (!is_fixed) *operand = i;
        if (is_fixed && value_rank(node->in[i]) > widest) widest = value_rank(node->in[i]);
    }
    if (*operand < 0 || node->out_count != 1) return SEES_SHAPE;
    const Shape *shape = &node->in[*operand]->type.shape;
    if (node->op->flags & OP_ELEMENTWISE) {
        if (!shape_equal(shape, &node->out[0]->type.shape)) return SEES_SHAPE;
        return widest == 0 ? SEES_ELEMENTS : widest == 1 ? SEES_ROWS : SEES_SHAPE;
    }
    if (*operand != 0 || shape->rank < 1) return SEES_SHAPE;
    /* A reshape may change the number of empty rows, and a product makes zeros of each. */
    if (node->op == &op_MatMul || is_plain_gemm(node))
        return widest == 2 && shape_product(NULL, &node->in[1]->type.shape, 0, 2) != 0 ? SEES_ROWS : SEES_SHAPE;
    const bool normalizes = node->op == &op_Softmax || node->op == &op_LogSoftmax || node->op == &op_LayerNormalization;
    return normalizes && widest <= 1 && node_axis(node, -1) == shape->rank - 1 ? SEES_ROWS : SEES_SHAPE;
}

static Value *build_step(Rewriter *rw, const Node *node, int operand, Value *x) {
    Builder *b = rw->b;
    if (node->op == &op_Gemm) {
        Value *weights = attr_int(node->attrs, "transB", 0) ? build_transposed_weights(b, node->in[1]) : node->in[1];
        Value *product = EMIT(b, MatMul, x, weights);
        return node_input(node, 2) ? EMIT(b, Add, product, node->in[2]) : product;
    }
    Node copy = *node;
    if (attr_find(node->attrs, "axis")) copy.attrs = attrs_with(rw->scratch, node->attrs, int_attr("axis", -1));
    return build_with_input(b, &copy, operand, x);
}

static Dim *last_dim(Shape *shape) { return &shape->dims[shape->rank - 1]; }

/* x with the rows of `inner`, laid out as those of the last Reshape's result; NULL if that Reshape changes the rows. */
static Value *build_final_rows(Rewriter *rw, Value *x, Value *inner, const Node *last) {
    Shape shape = last->out[0]->type.shape;
    if (shape.rank < 1 || !dim_at_least(rw->dims, *last_dim(&shape), 1) ||
        !dim_equal(*last_dim(&shape), *last_dim(&last->in[0]->type.shape)))
        return NULL;
    *last_dim(&shape) = *last_dim(&inner->type.shape);
    return build_reshaped(rw, x, &shape);
}

/* Reshape(f(...Reshape(x)))  =>  Reshape(f(...x)), or no Reshape at all. */
static Outcome drop_inner_reshape(Rewriter *rw, Node *node) {
    const Node *steps[MAX_STEPS];
    int operands[MAX_STEPS], count = 0;
    bool sees_rows = false, has_gemm = false;
    Value *inner = node->in[0];
    for (; !reshaping_producer(inner); count++) {
        if (count == MAX_STEPS || !inner->producer || !has_one_use(inner)) return NO_MATCH;
        steps[count] = inner->producer;
        const Sight sight = sight_of(steps[count], &operands[count]);
        if (sight == SEES_SHAPE) return NO_MATCH;
        sees_rows |= sight == SEES_ROWS;
        has_gemm |= steps[count]->op == &op_Gemm;
        inner = steps[count]->in[operands[count]];
    }
    Value *x = inner->producer->in[0];
    if (!count || value_rank(x) < 1) return NO_MATCH;

    if (sees_rows && !dim_equal(*last_dim(&x->type.shape), *last_dim(&inner->type.shape))) {
        /* With the last Reshape gone, a kernel can fuse what follows it. */
        x = rw->target->runs && has_one_use(inner) ? build_final_rows(rw, x, inner, node) : NULL;
        GUARD(rw, x, "the first Reshape changes the rows");
    }
    Shape shape = x->type.shape;
    if (sees_rows) *last_dim(&shape) = *last_dim(&node->in[0]->type.shape);
    GUARD(rw, shape_equal(&shape, &node->out[0]->type.shape) || (has_one_use(inner) && !has_gemm),
          "it would save no node");
    while (count--)
        x = build_step(rw, steps[count], operands[count], x);
    x = build_reshaped_like(rw, x, node);
    GUARD(rw, x, "no constant gives the shape at every size");
    return rw_replace(rw, node, x);
}

const Rule rule_reshapes_around = {
    .name = "reshapes-around",
    .summary = "merge the Reshapes around elementwise work, a MatMul, a Softmax or a LayerNormalization",
    .roots = {&op_Reshape, &op_Flatten, &op_Squeeze, &op_Unsqueeze},
    .rounds = true,
    .apply = drop_inner_reshape};
