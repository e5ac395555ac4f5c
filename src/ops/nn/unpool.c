#include "ops/nn/window.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

static Status max_unpool_infer(InferCtx *c) {
    const Shape *x = &c->in[0]->shape;
    TRY(check_spatial(c->diag, x));
    TRY(check_shape(c, 1, "I", x));
    TRY(check_shape(c, 2, "output_shape", &SHAPE(x->rank)));
    if (c->in[2]) return given_shape(c, 2, "output_shape", &c->out[0].shape);
    Window window;
    TRY(window_resolve_transposed(c->diag, c->dims, c->attrs, spatial_dims(x), attr_ints(c->attrs, "kernel_shape"),
                                  &window));
    c->out[0].shape = window_output_shape(&window, x->dims[0], x->dims[1]);
    return OK;
}

static Status max_unpool_eval(EvalCtx *c) {
    const Tensor *x = c->in[0], *y = &c->out[0];
    const int64_t *indices = c->in[1]->data;
    memset(y->data, 0, tensor_bytes(y));
    for (int64_t i = 0; i < x->count; i++) {
        if (indices[i] < 0 || indices[i] >= y->count)
            return fail(c->diag, "index %" PRId64 " is out of range for %" PRId64 " elements", indices[i], y->count);
        memcpy(tensor_at(y, indices[i]), tensor_at(x, i), tensor_element_size(x));
    }
    return OK;
}

const OpDef op_MaxUnpool = {.name = "MaxUnpool",
                            .signature = "T i64 i64? -> T",
                            .types = {FLOAT_TYPES},
                            .attrs = "kernel_shape:I! pads:I strides:I",
                            .shape_inputs = BIT(2),
                            .infer = max_unpool_infer,
                            .eval = max_unpool_eval};
