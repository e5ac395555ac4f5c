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

static bool is_left_to_packing(const Module *module, const Value *x) {
    enum { LEAST_ELEMENTS = 1 << 16 };
    return module->packs_transposed && is_const(x) && x->type.dtype == DT_F32 && value_rank(x) == 2 &&
           x->type.constant->count >= LEAST_ELEMENTS;
}

Value *build_transposed_weights(Builder *b, Value *x) {
    const bool folds = b->folds;
    b->folds &= !is_left_to_packing(b->graph->module, x);
    Value *transposed = build_transpose(b, x, INTS(1, 0));
    b->folds = folds;
    return transposed;
}

bool is_transposed_in_packing(const Value *value) {
    const Node *node = producer_if(value, &op_Transpose);
    return node && is_left_to_packing(node->graph->module, node->in[0]) &&
           ints_at(attr_ints(node->attrs, "perm"), 0, 1) == 1 && has_one_use(value) &&
           value->uses->user->op == &op_MatMul && value->uses->index == 1 && is_ranked(&value->uses->user->in[0]->type);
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
