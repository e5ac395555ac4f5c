/* The global pools: reductions over the spatial axes. */
#include "ops/math/build.h"
#include "ops/ops.h"

static Status global_pool_infer(InferCtx *c) {
    TRY(check_attr_positive(c->diag, c->attrs, "p"));
    Shape *y = &c->out[0].shape;
    *y = c->in[0]->shape;
    if (y->rank < 2) return fail(c->diag, "the input has rank %d, so it has no channels", y->rank);
    for (int i = 2; i < y->rank; i++)
        y->dims[i] = 1;
    return OK;
}

static Value *reduce_spatial(Builder *b, const OpDef *reduction, Value *x) {
    Value *axes;
    if (is_ranked(&x->type)) {
        int64_t spatial[MAX_RANK] = {0};
        for (int i = 2; i < value_rank(x); i++)
            spatial[i - 2] = i;
        axes = build_ints(b, (Ints){spatial, value_rank(x) - 2});
    } else {
        axes = EMIT(b, Range, build_int(b, 2), EMIT(b, Size, EMIT(b, Shape, x)), build_int(b, 1));
    }
    const bool may_have_none = value_rank(x) <= 2;
    const Attrs attrs = may_have_none ? ATTRS(int_attr("noop_with_empty_axes", 1)) : NO_ATTRS;
    return build_outputs(b, reduction, attrs, VALUES(x, axes), 1)[0];
}

static Status global_pool_decompose(Builder *b, const Node *node, Value **out) {
    out[0] = reduce_spatial(b, node->op->params, node->in[0]);
    return b->status;
}

static Status global_lp_pool_decompose(Builder *b, const Node *node, Value **out) {
    const double power = (double)attr_int(node->attrs, "p", 2);
    if (power <= 2) {
        out[0] = reduce_spatial(b, power == 1 ? &op_ReduceL1 : &op_ReduceL2, node->in[0]);
        return b->status;
    }
    Value *x = EMIT(b, Abs, build_widened(b, node->in[0]));
    Value *sum = reduce_spatial(b, &op_ReduceSum, EMIT(b, Pow, x, build_scalar(b, x->type.dtype, power)));
    out[0] = build_cast(b, EMIT(b, Pow, sum, build_scalar(b, x->type.dtype, 1 / power)), node->in[0]->type.dtype);
    return b->status;
}

#define GLOBAL_POOL_OP(Name, ...)                                                                                      \
    const OpDef op_##Name = {                                                                                          \
        .name = #Name, .signature = "T -> T", .types = {FLOAT_TYPES}, .infer = global_pool_infer, __VA_ARGS__}

GLOBAL_POOL_OP(GlobalAveragePool, .decompose = global_pool_decompose, .params = &op_ReduceMean);
GLOBAL_POOL_OP(GlobalMaxPool, .decompose = global_pool_decompose, .params = &op_ReduceMax);
GLOBAL_POOL_OP(GlobalLpPool, .attrs = "p:i", .decompose = global_lp_pool_decompose);
