#include "ops/control/body.h"

Status check_inputs_given(const InferCtx *c, int first) {
    for (int i = first; i < c->in_count; i++)
        if (!c->in[i]) return fail(c->diag, "input %d is missing", i);
    return OK;
}

Status check_single_value(Diag *diag, const Tensor *tensor, DType dtype, const char *what) {
    if (tensor->dtype == dtype && !tensor->is_sequence && tensor->count == 1) return OK;
    return fail(diag, "%s is %s%s, but must be one %s", what, dtype_name(tensor->dtype),
                shape_text(&tensor->shape).text, dtype_name(dtype));
}

static const char *container_name(const Type *type) { return type->is_sequence ? "a sequence" : "a tensor"; }

Status check_same_kind(Diag *diag, const Type *a, const Type *b) {
    if (!a->dtype || !b->dtype || (a->dtype == b->dtype && a->is_sequence == b->is_sequence)) return OK;
    return fail(diag, "%s of %s does not match %s of %s", container_name(a), dtype_name(a->dtype), container_name(b),
                dtype_name(b->dtype));
}

Status check_result_kind(Diag *diag, const Tensor *result, const Tensor *promised) {
    if (result->is_absent || promised->is_absent) return OK;
    const Type a = type_of(result), b = type_of(promised);
    return check_same_kind(diag, &a, &b);
}

static bool is_input_dim(const InferCtx *c, Dim dim) {
    for (int i = 0; i < c->in_count; i++)
        for (int axis = 0; c->in[i] && axis < c->in[i]->shape.rank; axis++)
            if (dim_equal(c->in[i]->shape.dims[axis], dim)) return true;
    return false;
}

Shape shape_outside_body(const InferCtx *c, Shape shape) {
    for (int i = 0; i < shape.rank; i++)
        if (!dim_is_const(shape.dims[i]) && !is_input_dim(c, shape.dims[i])) shape.dims[i] = DIM_UNKNOWN;
    return shape;
}
