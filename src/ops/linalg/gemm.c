#include "ops/linalg/matmul.h"
#include "ops/math/broadcast.h"
#include "ops/math/build.h"
#include "ops/ops.h"
#include "ops/shape/packing.h"
#include "ops/shape/transpose.h"

/* The permutation that swaps the last two axes, if the attribute asks for that and there are two. */
static Ints factor_perm(Attrs attrs, const char *flag, int rank, int64_t *perm) {
    const bool swaps = attr_int(attrs, flag, 0) && rank >= 2;
    for (int i = 0; i < rank; i++)
        perm[i] = swaps && i >= rank - 2 ? 2 * rank - 3 - i : i;
    return (Ints){perm, rank};
}

static Status gemm_infer(InferCtx *c) {
    const Shape *a = &c->in[0]->shape, *b = &c->in[1]->shape;
    if (b->rank != 2) return fail(c->diag, "B has rank %d, not 2", b->rank);
    int64_t perm[MAX_RANK];
    const Shape left = shape_permute(a, factor_perm(c->attrs, "transA", a->rank, perm).items);
    const Shape right = shape_permute(b, factor_perm(c->attrs, "transB", b->rank, perm).items);
    TRY(matmul_shape(c->diag, c->dims, &left, &right, &c->out[0].shape));
    return c->in[2] ? check_broadcasts_to(c->diag, "C", &c->in[2]->shape, &c->out[0].shape) : OK;
}

/* An operand of unknown rank is transposed as a matrix, which fails when it runs if it is not one. */
static Value *build_left(Builder *b, const Node *node) {
    Value *x = node->in[0];
    int64_t perm[MAX_RANK];
    return build_transpose(b, x, factor_perm(node->attrs, "transA", is_ranked(&x->type) ? value_rank(x) : 2, perm));
}

static Status gemm_decompose(Builder *b, const Node *node, Value **out) {
    const double alpha = attr_float(node->attrs, "alpha", 1), beta = attr_float(node->attrs, "beta", 1);
    Value *addend = beta == 0 ? NULL : node_input(node, 2);
    /* Integers with a fractional coefficient are scaled as reals, and truncated once, at the end. */
    const DType dtype = node->out[0]->type.dtype;
    const bool has_fraction = alpha != trunc(alpha) || (addend && beta != trunc(beta));
    const DType scaled = dtype_is_int(dtype) && has_fraction ? DT_F64 : dtype;

    Value *left = build_left(b, node);
    Value *right = attr_int(node->attrs, "transB", 0) ? build_transposed_weights(b, node->in[1]) : node->in[1];
    Value *y = build_scaled(b, build_cast(b, EMIT(b, MatMul, left, right), scaled), alpha);
    if (addend) y = EMIT(b, Add, y, build_scaled(b, build_cast(b, addend, scaled), beta));
    out[0] = build_cast(b, y, dtype);
    return OK;
}

const OpDef op_Gemm = {.name = "Gemm",
                       .signature = "T T T? -> T",
                       .types = {NUMBER_TYPES},
                       .attrs = "alpha:f beta:f transA:i transB:i",
                       .infer = gemm_infer,
                       .decompose = gemm_decompose};
