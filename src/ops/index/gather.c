#include "ops/ops.h"

static Status gather_infer(InferCtx *c) {
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), c->in[0]->shape.rank, &axis));
    c->out[0].shape = c->in[0]->shape;
    return shape_splice(c->diag, &c->out[0].shape, axis, 1, shape_dims(&c->in[1]->shape));
}

static Status gather_eval(EvalCtx *c) {
    const Tensor *x = c->in[0];
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), x->shape.rank, &axis));
    const AxisView view = axis_view(&x->shape, axis);
    const size_t slice_bytes = (size_t)view.inner * tensor_element_size(x);
    const int64_t *indices = tensor_ints(c->scratch, c->in[1]);
    char *y = c->out[0].data;
    for (int64_t outer = 0; outer < view.outer; outer++)
        for (int64_t j = 0; j < c->in[1]->count; j++, y += slice_bytes) {
            int64_t index;
            TRY(checked_index(c->diag, indices[j], view.length, &index));
            memcpy(y, tensor_at(x, (outer * view.length + index) * view.inner), slice_bytes);
        }
    return OK;
}

const OpDef op_Gather = {.name = "Gather",
                         .signature = "T I -> T",
                         .attrs = "axis:i",
                         .dim_inputs = BIT(0),
                         .infer = gather_infer,
                         .eval = gather_eval,
                         .eval_dims = gather_eval};
