/* TensorScatter: writes new steps into a key or value cache, at an offset of its own for each item of the batch. */
#include "ops/ops.h"
#include "ops/shape/operands.h"

enum { CACHE, UPDATE, WRITE_INDICES };

static Status read_attrs(Diag *diag, Attrs attrs, int rank, int *axis, int *is_circular) {
    TRY(attr_choice(diag, attrs, "mode", "linear circular", is_circular));
    TRY(checked_axis(diag, attr_int(attrs, "axis", -2), rank, axis));
    return *axis ? OK : fail(diag, "the sequence axis must not be 0, which is the batch");
}

static Status tensor_scatter_infer(InferCtx *c) {
    const Shape *cache = &c->in[CACHE]->shape;
    int axis, is_circular;
    TRY(read_attrs(c->diag, c->attrs, cache->rank, &axis, &is_circular));
    Shape update = *cache;
    update.dims[axis] = DIM_UNKNOWN;
    TRY(check_shape(c, UPDATE, "update", &update));
    TRY(check_shape(c, WRITE_INDICES, "write_indices", &SHAPE(cache->dims[0])));
    const Dim steps = c->in[UPDATE]->shape.dims[axis], capacity = cache->dims[axis];
    if (dim_conflict(steps, capacity) && steps > capacity)
        return fail(c->diag, "the update has %" PRId64 " steps, but the cache only %" PRId64, steps, capacity);
    c->out[0].shape = *cache;
    return OK;
}

static Status tensor_scatter_eval(EvalCtx *c) {
    const Tensor *update = c->in[UPDATE], *y = &c->out[0];
    int axis, is_circular;
    TRY(read_attrs(c->diag, c->attrs, y->shape.rank, &axis, &is_circular));
    const AxisView view = axis_view(&y->shape, axis);
    const int64_t steps = update->shape.dims[axis], per_item = view.outer / y->shape.dims[0];
    const size_t step_bytes = (size_t)view.inner * tensor_element_size(y);
    memcpy(y->data, c->in[CACHE]->data, tensor_bytes(y));
    for (int64_t outer = 0; outer < view.outer && steps; outer++) {
        int64_t start = c->in[WRITE_INDICES] ? tensor_int(c->in[WRITE_INDICES], outer / per_item) : 0;
        if (is_circular)
            start = (start % view.length + view.length) % view.length;
        else if (start < 0 || start > view.length - steps)
            return fail(c->diag, "write index %" PRId64 " is out of range for %" PRId64 " steps in a cache of %" PRId64,
                        start, steps, view.length);
        char *to = tensor_at(y, outer * view.length * view.inner);
        const char *from = tensor_at(update, outer * steps * view.inner);
        const size_t before_wrap = (size_t)min_i64(steps, view.length - start) * step_bytes;
        memcpy(to + (size_t)start * step_bytes, from, before_wrap);
        memcpy(to, from + before_wrap, (size_t)steps * step_bytes - before_wrap);
    }
    return OK;
}

const OpDef op_TensorScatter = {.name = "TensorScatter",
                                .signature = "T T i64? -> T",
                                .attrs = "axis:i mode:s",
                                .infer = tensor_scatter_infer,
                                .eval = tensor_scatter_eval};
