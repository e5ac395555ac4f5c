#include "ir/contents.h"

static bool is_tracked(const Type *type) {
    if (!is_plain_tensor(type) || !dtype_in(type->dtype, INDEX_TYPES | BIT(DT_BOOL))) return false;
    for (int i = 0; i < type->shape.rank; i++)
        if (!dim_is_const(type->shape.dims[i]) || type->shape.dims[i] > MAX_CONTENTS) return false;
    const Dim count = shape_product(NULL, &type->shape, 0, type->shape.rank);
    return is_ranked(type) && dim_is_const(count) && count <= MAX_CONTENTS;
}

static Tensor *small_tensor(Arena *arena, DType dtype, const Shape *shape) {
    Tensor *tensor = NEW(arena, Tensor);
    *tensor = (Tensor){.dtype = dtype, .shape = *shape, .count = shape_span(shape, 0, shape->rank)};
    tensor->data = NEW_ARRAY(arena, Dim, tensor->count);
    return tensor;
}

const Tensor *contents_of(Arena *arena, const Type *type) {
    if (type->contents || !is_tracked(type)) return type->contents;
    const Tensor *contents = small_tensor(arena, DT_I64, &type->shape);
    for (int64_t i = 0; i < contents->count; i++) {
        const Dim element = type->constant ? tensor_int(type->constant, i) : DIM_UNKNOWN;
        ((Dim *)contents->data)[i] = dim_is_const(element) ? element : DIM_UNKNOWN;
    }
    return contents;
}

void contents_set(Arena *arena, Type *type, const Dim *elements) {
    if (!is_tracked(type)) return;
    bool is_constant = true, is_informative = false;
    for (int64_t i = 0; i < shape_span(&type->shape, 0, type->shape.rank); i++) {
        is_constant &= dim_is_const(elements[i]);
        is_informative |= elements[i] != DIM_UNKNOWN;
    }
    if (!is_constant && !is_informative) return;
    const Tensor *tensor = small_tensor(arena, is_constant ? type->dtype : DT_I64, &type->shape);
    tensor_set_ints(tensor, elements);
    *(is_constant ? &type->constant : &type->contents) = tensor;
}

Status contents_infer(InferCtx *c) {
    if (!c->dims || !(c->op->eval_dims || (c->op->flags & OP_RESHAPES))) return OK;
    for (int i = 0; i < c->out_count; i++)
        if (!is_tracked(&c->out[i])) return OK;
    /* With nothing symbolic, constant folding does the job, and exactly. */
    bool any_symbolic = false;
    for (int i = 0; i < c->in_count; i++) {
        if (!c->in[i]) continue;
        if (input_in(c->op->dim_inputs, i) ? !is_tracked(c->in[i]) : !c->in[i]->constant) return OK;
        any_symbolic |= !c->in[i]->constant;
    }
    if (!any_symbolic) return OK;

    const Tensor **in = NEW_ARRAY(c->arena, const Tensor *, max_i64(c->in_count, MIN_INPUT_SLOTS));
    for (int i = 0; i < c->in_count; i++)
        if (c->in[i]) in[i] = input_in(c->op->dim_inputs, i) ? contents_of(c->arena, c->in[i]) : c->in[i]->constant;
    Tensor *out = NEW_ARRAY(c->arena, Tensor, c->out_count);
    for (int i = 0; i < c->out_count; i++)
        out[i] = *small_tensor(c->arena, DT_I64, &c->out[i].shape);

    OpDef symbolic = *c->op;
    symbolic.eval = symbolic.eval_dims;
    EvalCtx eval = {&symbolic, c->attrs, c->in_count, c->out_count, in,
                    out,       c->arena, c->arena,    c->dims,      .diag = c->diag};
    TRY(op_eval(&eval));
    for (int i = 0; i < c->out_count; i++)
        contents_set(c->arena, &c->out[i], out[i].data);
    return OK;
}
