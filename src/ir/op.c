#include "ir/op.h"

#include "ir/contents.h"
#include "ir/signature.h"
#include "ir/walk.h"

#include <limits.h>

const OpDef *op_find(const OpTable *table, const char *domain, const char *name) {
    for (int i = 0; i < table->count; i++) {
        const OpDef *op = table->ops[i];
        if (op->name[0] == name[0] && same_text(op->name, name) &&
            same_text(op->domain ? op->domain : "", domain ? domain : ""))
            return op;
    }
    return NULL;
}

static Status check_layout_rank(Diag *diag, const Shape *shape) {
    return shape->rank >= 2 ? OK : fail(diag, "the input has rank %d, so it has no channels", shape->rank);
}

static Status infer_channels_last(InferCtx *c) {
    int64_t perm[MAX_RANK];
    const Type *in[MIN_INPUT_SLOTS];
    memcpy(in, c->in, sizeof in);
    TRY(check_layout_rank(c->diag, &in[0]->shape));
    channels_first_perm(in[0]->shape.rank, perm);
    const Type first = tensor_type(in[0]->dtype, shape_permute(&in[0]->shape, perm));
    in[0] = &first;

    InferCtx inner = *c;
    inner.in = in;
    TRY(c->op->infer(&inner));
    channels_last_perm(c->out[0].shape.rank, perm);
    c->out[0].shape = shape_permute(&c->out[0].shape, perm);
    return OK;
}

static bool has_layout_attr(const OpDef *op, Attrs attrs) {
    return (op->flags & OP_HAS_LAYOUT) && is_channels_last(attrs);
}

Status op_infer(InferCtx *c) {
    for (int i = 0; i < c->out_count; i++)
        c->out[i] = unknown_type();
    if (c->op->flags & OP_OPAQUE) return OK;
    TRY(signature_apply(c));

    for (int i = 0; i < c->in_count && !c->op->bodies; i++) {
        if (!c->in[i]) continue;
        if (!c->in[i]->dtype || (!is_ranked(c->in[i]) && !(c->op->flags & OP_ANY_RANK))) return OK;
    }
    TRY(has_layout_attr(c->op, c->attrs) ? infer_channels_last(c) : c->op->infer(c));
    for (int i = 0; i < c->out_count; i++) {
        const Shape *shape = &c->out[i].shape;
        for (int axis = 0; axis < shape->rank; axis++)
            if (dim_is_const(shape->dims[axis]) && shape->dims[axis] < 0)
                return fail(c->diag, "the result would have the negative shape %s", shape_text(shape).text);
    }
    return contents_infer(c);
}

static Tensor transposed(Arena *arena, const Tensor *tensor, const int64_t *perm) {
    Tensor result = *tensor;
    result.shape = shape_permute(&tensor->shape, perm);
    result.data = arena_data(arena, tensor_bytes(tensor));
    return result;
}

static Status eval_channels_last(EvalCtx *c) {
    int64_t perm[MAX_RANK];
    const Tensor *in[MIN_INPUT_SLOTS];
    memcpy(in, c->in, sizeof in);
    channels_first_perm(in[0]->shape.rank, perm);
    const Tensor first = transposed(c->scratch, in[0], perm);
    tensor_fill_from(&first, in[0]->data, permuted_strides(&in[0]->shape, perm));
    in[0] = &first;

    EvalCtx inner = *c;
    inner.in = in;
    inner.out = arena_copy(c->scratch, c->out, (size_t)c->out_count * sizeof(Tensor));
    channels_first_perm(c->out[0].shape.rank, perm);
    inner.out[0] = transposed(c->scratch, &c->out[0], perm);
    TRY(c->op->eval(&inner));
    channels_last_perm(c->out[0].shape.rank, perm);
    tensor_fill_from(&c->out[0], inner.out[0].data, permuted_strides(&inner.out[0].shape, perm));
    return OK;
}

static void align_inputs(EvalCtx *c) {
    const Tensor **in = NULL;
    for (int i = 0; i < c->in_count; i++) {
        const Tensor *tensor = c->in[i];
        if (!tensor || !tensor->count || input_in(c->op->type_inputs, i)) continue;
        if ((uintptr_t)tensor->data % (size_t)min_i64((int64_t)tensor_element_size(tensor), 8) == 0) continue;
        if (!in) c->in = in = arena_copy(c->scratch, c->in, (size_t)max_i64(c->in_count, MIN_INPUT_SLOTS) * sizeof *in);
        const Tensor copy = tensor_copy(c->scratch, tensor);
        in[i] = arena_copy(c->scratch, &copy, sizeof copy);
    }
}

Status op_eval(EvalCtx *c) {
    if (c->op->flags & OP_RESHAPES) {
        copy_bytes(c->out[0].data, c->in[0]->data, tensor_bytes(&c->out[0]));
        return OK;
    }
    bool has_work = c->op->flags & OP_SIZES_OUTPUTS;
    for (int i = 0; i < c->out_count && !has_work; i++)
        has_work = c->out[i].count > 0;
    if (!has_work) return OK;
    align_inputs(c);
    return has_layout_attr(c->op, c->attrs) ? eval_channels_last(c) : c->op->eval(c);
}

static Ints ints_of(Arena *arena, const Tensor *tensor) {
    if (!tensor || tensor->count > INT_MAX) return (Ints){0};
    const bool usable_as_is = tensor->dtype == DT_I64 && tensor->count && (uintptr_t)tensor->data % 8 == 0;
    return (Ints){usable_as_is ? tensor->data : tensor_ints(arena, tensor), (int)tensor->count};
}

Ints known_ints(const InferCtx *c, int input) {
    return ints_of(c->arena, c->in[input] ? c->in[input]->constant : NULL);
}

Ints known_dims(const InferCtx *c, int input) {
    const Type *type = c->in[input];
    return ints_of(c->arena, !type ? NULL : type->constant ? type->constant : contents_of(c->arena, type));
}

Ints input_ints(const EvalCtx *c, int input) { return ints_of(c->scratch, c->in[input]); }
