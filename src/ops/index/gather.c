#include "ops/index/slices.h"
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
    const int64_t *indices = index_values(c, 1), count = c->in[1]->count;
    int64_t *positions = arena_data(c->scratch, (size_t)count * sizeof *positions);
    for (int64_t i = 0; i < count; i++)
        TRY(checked_index(c->diag, indices[i], view.length, &positions[i]));
    gather_along(c->out[0].data, x->data, view, (Positions){positions, count}, tensor_element_size(x));
    return OK;
}

const OpDef op_Gather = {.name = "Gather",
                         .signature = "T I -> T",
                         .attrs = "axis:i",
                         .dim_inputs = BIT(0),
                         .infer = gather_infer,
                         .eval = gather_eval,
                         .eval_dims = gather_eval};
