/* Operators that sum or normalize along axes. */
#include "formats/paddle/canon.h"

#include <math.h>

static Value *reduce(Canon *c) {
    Value *x = pd_x(c);
    Ints axes = pd_ints(c, "1 dim axis");
    if (foreign_int(c, "reduce_all", 0) || value_rank(x) == 0) axes.count = 0;
    const bool is_logical = c->entry->variant, keeps = foreign_int(c, pd_name(c, "keepdim keep_dim"), 0);
    const bool widens = c->entry->op == &op_ReduceSum && dtype_in(x->type.dtype, BIT(DT_BOOL) | BIT(DT_I32));
    x = build_cast(c->b, x, is_logical ? DT_BOOL : pd_dtype(c, "dtype out_dtype", widens ? DT_I64 : x->type.dtype));
    return pd_as_declared(c, build_reduce(c->b, c->entry->op, x, axes, keeps));
}

static Value *p_norm(Canon *c) {
    Builder *b = c->b;
    Value *x = pd_x(c);
    const double order = foreign_real(c, "porder", 2);
    const bool keeps = foreign_int(c, "keepdim", 0);
    const Ints axes = {INTS(foreign_int(c, "axis", -1)).items, !foreign_int(c, "asvector", 0)};
    if (order == 1 || order == 2) return build_reduce(b, order == 1 ? &op_ReduceL1 : &op_ReduceL2, x, axes, keeps);
    if (order == 0) return build_reduce(b, &op_ReduceSum, EMIT(b, Abs, EMIT(b, Sign, x)), axes, keeps);
    if (isinf(order)) return build_reduce(b, order > 0 ? &op_ReduceMax : &op_ReduceMin, EMIT(b, Abs, x), axes, keeps);
    Value *total =
        build_reduce(b, &op_ReduceSum, EMIT(b, Pow, EMIT(b, Abs, x), build_scalar_like(b, x, order)), axes, keeps);
    return EMIT(b, Pow, total, build_scalar_like(b, x, 1 / order));
}

static Value *l2_normalize(Canon *c) {
    return layer_l2_normalize(c, pd_x(c), INTS(foreign_int(c, "axis", 1)), foreign_real(c, "epsilon", 1e-10));
}

static Value *cumulative_sum(Canon *c) {
    Value *x = foreign_int(c, "flatten", 0) ? build_reshape(c->b, pd_x(c), INTS(-1)) : pd_x(c);
    const Attrs attrs =
        ATTRS(int_attr("exclusive", foreign_int(c, "exclusive", 0)), int_attr("reverse", foreign_int(c, "reverse", 0)));
    return EMIT_WITH(c->b, CumSum, attrs, x, build_int(c->b, pd_int(c, "1 axis", -1)));
}

static Value *softmax(Canon *c) {
    return build_outputs(c->b, c->entry->op, ATTRS(int_attr("axis", foreign_int(c, "axis", -1))), VALUES(pd_x(c)),
                         1)[0];
}

#define REDUCE(names, Op, is_logical)                                                                                  \
    { names, reduce, "in_dtype out_dtype=-1", &op_##Op, is_logical }

const Canonicalizer paddle_reductions[] = {
    REDUCE("sum reduce_sum", ReduceSum, false),
    REDUCE("mean mean_all reduce_mean", ReduceMean, false),
    REDUCE("max amax reduce_max reduce_amax", ReduceMax, false),
    REDUCE("min amin reduce_min reduce_amin", ReduceMin, false),
    REDUCE("prod reduce_prod", ReduceProd, false),
    REDUCE("logsumexp", ReduceLogSumExp, false),
    REDUCE("frobenius_norm", ReduceL2, false),
    REDUCE("all reduce_all", ReduceMin, true),
    REDUCE("any reduce_any", ReduceMax, true),
    {"p_norm", p_norm, "epsilon"},
    {"norm", l2_normalize},
    {"cumsum", cumulative_sum},
    {"softmax", softmax, "data_format", &op_Softmax},
    {"log_softmax", softmax, NULL, &op_LogSoftmax},
    {0},
};
