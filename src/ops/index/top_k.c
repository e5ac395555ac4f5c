/* TopK. The result is always sorted, NaN counts as the largest value, and of equals the lower index comes first. */
#include "ops/index/order.h"
#include "ops/index/slices.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

static Status top_k_infer(InferCtx *c) {
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", -1), c->in[0]->shape.rank, &axis));
    TRY(check_single(c, 1, "K"));
    Ints given;
    TRY(known_vector(c, 1, "K", &given));
    const Dim k = ints_at(given, 0, DIM_UNKNOWN), length = c->in[0]->shape.dims[axis];
    if (dim_is_negative(k) || (dim_conflict(k, length) && k > length))
        return fail(c->diag, "K is %" PRId64 ", which is out of range for axis %d of shape %s", k, axis,
                    shape_text(&c->in[0]->shape).text);
    for (int i = 0; i < c->out_count; i++) {
        c->out[i].shape = c->in[0]->shape;
        c->out[i].shape.dims[axis] = k;
    }
    return OK;
}

static Status top_k_eval(EvalCtx *c) {
    const Tensor *x = c->in[0];
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", -1), x->shape.rank, &axis));
    const AxisView view = axis_view(&x->shape, axis);
    const int64_t k = c->out[0].shape.dims[axis];
    const bool largest = attr_int(c->attrs, "largest", 1);
    const Selector selector = selector_create(c->scratch, view.length);
    int64_t *indices = c->out_count > 1 ? c->out[1].data : NULL;
    int64_t *positions = NEW_ARRAY(c->scratch, int64_t, c->out[0].count);
    for (int64_t outer = 0; outer < view.outer; outer++)
        for (int64_t inner = 0; inner < view.inner; inner++) {
            const int64_t first = outer * view.length * view.inner + inner;
            (largest ? load_descending_keys : load_keys)(x->dtype, tensor_at(x, first), view.inner, view.length,
                                                         selector.keys);
            const Keyed *best = select_smallest(&selector, view.length, k);
            for (int64_t i = 0; i < k; i++) {
                const int64_t at = (outer * k + i) * view.inner + inner;
                positions[at] = first + best[i].index * view.inner;
                if (indices) indices[at] = best[i].index;
            }
        }
    gather_slices(c->out[0].data, x->data, (Positions){positions, c->out[0].count}, tensor_element_size(x));
    return OK;
}

const OpDef op_TopK = {.name = "TopK",
                       .signature = "T i64 -> T i64?",
                       .types = {NUMBER_TYPES},
                       .attrs = "axis:i largest:i sorted:i",
                       .shape_inputs = BIT(1),
                       .infer = top_k_infer,
                       .eval = top_k_eval};
