/* Folds its neighbours into a LayerNormalization or an RMSNormalization. */
#include "ops/math/build.h"
#include "ops/shape/transpose.h"
#include "rewrite/rules/formula.h"

static Node *sole_row_norm(const Value *value) {
    Node *norm = sole_producer(value, &op_LayerNormalization);
    if (!norm) norm = sole_producer(value, &op_RMSNormalization);
    return norm && norm->out_count == 1 && node_axis(norm, -1) >= 0 ? norm : NULL;
}

/* An operand of the Transpose's result, as the same operand of its input. */
static Value *build_untransposed(Builder *b, Value *operand, const int64_t *perm, int rank) {
    Shape shape = operand->type.shape;
    int64_t back[MAX_RANK], sizes[MAX_RANK];
    for (int i = 0; i < rank; i++) {
        back[perm[i]] = i;
        sizes[i] = i < rank - shape.rank ? 1 : shape.dims[i - (rank - shape.rank)];
    }
    return build_transpose(b, EMIT(b, Reshape, operand, build_ints(b, (Ints){sizes, rank})), (Ints){back, rank});
}

static Outcome fold_into_norm(Rewriter *rw, Node *root, int side) {
    Value *y = root->in[side], *k = root->in[1 - side];
    const Node *transpose = is_const(k) ? sole_producer(y, &op_Transpose) : NULL;
    const Node *norm = sole_row_norm(transpose ? transpose->in[0] : y);
    if (!norm || (root->op == &op_Add && norm->op == &op_RMSNormalization)) return NO_MATCH;
    if (is_const(k) && !k->type.constant->count) return NO_MATCH;
    Builder *b = rw->b;
    Value *scale = norm->in[1], *bias = node_input(norm, 2);
    const bool sets_scale = root->op == &op_Mul && !bias && is_filled_with(scale, 1);
    const bool sets_bias = root->op == &op_Add && !bias;
    /* A computed operand may be large, and other runtimes broadcast only along the leading axes. */
    if (!is_const(k) && !shape_equal(&k->type.shape, &scale->type.shape)) return NO_MATCH;
    GUARD(rw, sets_scale || sets_bias || (is_const(k) && is_const(scale) && (!bias || is_const(bias))),
          "the scale or the bias would be computed at run time");
    GUARD(rw, has_type_of(y, root->out[0]), "the constant enlarges the result");

    const int rank = value_rank(y), first = node_axis(norm, -1);
    int64_t perm[MAX_RANK];
    if (match_transpose(transpose, perm)) k = build_untransposed(b, k, perm, rank);
    GUARD(rw, !is_const(k) || varies_only_along(k, rank, BIT(rank) - BIT(first)),
          "the constant varies along other axes");
    if (is_const(k) && value_rank(k) > rank - first) {
        const Ints sizes = {k->type.shape.dims + value_rank(k) - (rank - first), rank - first};
        k = EMIT(b, Reshape, k, build_ints(b, sizes));
    }
    const bool is_whole = shape_equal(&k->type.shape, &scale->type.shape);
    if (root->op == &op_Mul) {
        scale = sets_scale && is_whole ? k : EMIT(b, Mul, scale, k);
        if (bias) bias = EMIT(b, Mul, bias, k);
    } else if (sets_bias && is_whole) {
        bias = k;
    } else {
        if (!shape_is_static(&scale->type.shape)) return NO_MATCH;
        bias = EMIT(b, Add, bias ? bias : build_filled(b, k->type.dtype, scale->type.shape, 0), k);
    }
    y = build_like(b, norm, norm->attrs, VALUES(norm->in[0], scale, bias))[0];
    return rw_replace(rw, root, transpose ? build_with_input(b, transpose, 0, y) : y);
}

static Outcome norm_fusion(Rewriter *rw, Node *root) {
    const Outcome outcome = fold_into_norm(rw, root, 0);
    return outcome == NO_MATCH ? fold_into_norm(rw, root, 1) : outcome;
}

/* These norms take their statistics in f32 by themselves. */
static Outcome norm_casts(Rewriter *rw, Node *root) {
    const Node *norm = sole_row_norm(root->in[0]), *widening = norm ? producer_if(norm->in[0], &op_Cast) : NULL;
    const DType dtype = root->out[0]->type.dtype;
    if (!widening || widening->in[0]->type.dtype != dtype || root->in[0]->type.dtype != DT_F32) return NO_MATCH;
    GUARD(rw, can_raise(rw, norm->op, dtype), "the target lacks the operator for this type");
    GUARD(rw, !rw->target->runs || !rw->is_late, "the kernels need the casts");
    GUARD(rw, is_filled_with(norm->in[1], 1) && !node_input(norm, 2), "the scale and the bias need the wider type");
    const Values in = VALUES(widening->in[0], build_cast(rw->b, norm->in[1], dtype));
    return rw_replace(rw, root, build_like(rw->b, norm, norm->attrs, in)[0]);
}

const Rule rule_norm_fusion = {.name = "norm-fusion",
                               .summary = "fold Mul and Add into the layer or RMS normalization before them",
                               .roots = {&op_Mul, &op_Add},
                               .rounds = true,
                               .apply = norm_fusion};
const Rule rule_norm_casts = {.name = "norm-casts",
                              .summary = "drop the casts to and from float32 around a layer or RMS normalization",
                              .roots = {&op_Cast},
                              .rounds = true,
                              .apply = norm_casts};
