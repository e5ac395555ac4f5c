#include "ops/shape/transpose.h"

#include "ir/walk.h"
#include "ops/ops.h"

Status transpose_perm(Diag *diag, Attrs attrs, int rank, int64_t *perm) {
    const Ints given = attr_ints(attrs, "perm");
    if (given.items && given.count != rank)
        return fail(diag, "perm has %d axes, but the input has %d", given.count, rank);
    uint32_t axes;
    TRY(checked_axes(diag, given, rank, &axes));
    for (int i = 0; i < rank; i++)
        perm[i] = given.items ? (given.items[i] + rank) % rank : rank - 1 - i;
    return OK;
}

Value *build_transpose(Builder *b, Value *x, Ints perm) {
    for (int i = 0; i < perm.count; i++)
        if (perm.items[i] != i) return EMIT_WITH(b, Transpose, ATTRS(ints_attr("perm", perm)), x);
    return x;
}

static Status transpose_infer(InferCtx *c) {
    int64_t perm[MAX_RANK];
    TRY(transpose_perm(c->diag, c->attrs, c->in[0]->shape.rank, perm));
    c->out[0].shape = shape_permute(&c->in[0]->shape, perm);
    return OK;
}

static Status transpose_eval(EvalCtx *c) {
    int64_t perm[MAX_RANK];
    TRY(transpose_perm(c->diag, c->attrs, c->in[0]->shape.rank, perm));
    tensor_fill_from(&c->out[0], c->in[0]->data, permuted_strides(&c->in[0]->shape, perm));
    return OK;
}

const OpDef op_Transpose = {.name = "Transpose",
                            .signature = "T -> T",
                            .attrs = "perm:I",
                            .dim_inputs = BIT(0),
                            .infer = transpose_infer,
                            .eval = transpose_eval,
                            .eval_dims = transpose_eval};
