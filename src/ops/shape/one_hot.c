#include "ir/walk.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

enum { INDICES, DEPTH, OFF_AND_ON };

static Status one_hot_infer(InferCtx *c) {
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", -1), c->in[INDICES]->shape.rank + 1, &axis));
    TRY(check_single(c, DEPTH, "depth"));
    TRY(check_shape(c, OFF_AND_ON, "values", &SHAPE(2)));
    Ints given;
    TRY(known_vector(c, DEPTH, "depth", &given));
    c->out[0].shape = c->in[INDICES]->shape;
    return shape_splice(c->diag, &c->out[0].shape, axis, 0, INTS(ints_at(given, 0, DIM_UNKNOWN)));
}

/* An index that is out of range turns nothing on. */
static Status one_hot_eval(EvalCtx *c) {
    const Tensor *values = c->in[OFF_AND_ON], *y = &c->out[0];
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", -1), y->shape.rank, &axis));
    const AxisView view = axis_view(&y->shape, axis);
    const bool is_unsigned = dtype_in(c->in[INDICES]->dtype, UNSIGNED_TYPES);
    const int64_t *given = tensor_ints(c->scratch, c->in[INDICES]);
    tensor_fill_from(y, values->data, (Strides){0});
    for (int64_t outer = 0; outer < view.outer; outer++)
        for (int64_t inner = 0; inner < view.inner; inner++, given++) {
            const int64_t index = *given < 0 && !is_unsigned ? *given + view.length : *given;
            if (index < 0 || index >= view.length) continue;
            memcpy(tensor_at(y, (outer * view.length + index) * view.inner + inner), tensor_at(values, 1),
                   tensor_element_size(y));
        }
    return OK;
}

const OpDef op_OneHot = {.name = "OneHot",
                         .signature = "U V T -> T",
                         .types = {0, NUMBER_TYPES, NUMBER_TYPES},
                         .attrs = "axis:i",
                         .shape_inputs = BIT(DEPTH),
                         .infer = one_hot_infer,
                         .eval = one_hot_eval};
