#include "ops/math/build.h"
#include "ops/norm/moments.h"
#include "ops/ops.h"

static Ints normalized_axes(Attrs attrs) {
    static const int64_t all_but_channels[] = {0, 2, 3};
    const Ints given = attr_ints(attrs, "axes");
    return attr_find(attrs, "axes") ? given : (Ints){all_but_channels, COUNT_OF(all_but_channels)};
}

static Status mean_variance_infer(InferCtx *c) {
    uint32_t axes;
    TRY(checked_axes(c->diag, normalized_axes(c->attrs), c->in[0]->shape.rank, &axes));
    return infer_same_shape(c);
}

/* Unlike the other normalizations, it adds epsilon after taking the root. */
static Status mean_variance_decompose(Builder *b, const Node *node, Value **out) {
    Value *x = build_widened(b, node->in[0]);
    const MomentValues moments = build_moments(b, x, normalized_axes(node->attrs));
    Value *epsilon = build_scalar(b, x->type.dtype, attr_float(node->attrs, "epsilon", 1e-9f));
    Value *deviation = EMIT(b, Add, EMIT(b, Sqrt, moments.variance), epsilon);
    out[0] = build_cast(b, EMIT(b, Div, moments.centered, deviation), node->in[0]->type.dtype);
    return OK;
}

const OpDef op_MeanVarianceNormalization = {.name = "MeanVarianceNormalization",
                                            .signature = "T -> T",
                                            .types = {FLOAT_TYPES},
                                            .attrs = "axes:I epsilon:f",
                                            .infer = mean_variance_infer,
                                            .decompose = mean_variance_decompose};
