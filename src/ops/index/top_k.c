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

/* The k smallest keys so far, in order, followed by up to k candidates that beat the last of them. */
typedef struct {
    Keyed *items, *spare;
    int64_t k, sorted, count;
} Best;

static void admit_candidates(Best *best) {
    sort_keyed(best->items + best->sorted, best->spare, best->count - best->sorted);
    Keyed *const merged = best->spare;
    merge_keyed(best->items, best->sorted, best->count, merged, best->k);
    best->spare = best->items;
    best->items = merged;
    best->sorted = best->count = best->k;
}

/* Complementing a key, by an exclusive or with `flip`, reverses the order. */
static void select_best(Best *best, const Tensor *x, int64_t first, AxisView view, int64_t flip) {
    best->sorted = best->count = 0;
    int64_t keys[256], worst = INT64_MAX;
    for (int64_t done = 0; done < view.length; done += COUNT_OF(keys)) {
        const int64_t count = min_i64(view.length - done, COUNT_OF(keys));
        load_keys(x->dtype, tensor_at(x, first + done * view.inner), view.inner, count, keys);
        for (int64_t i = 0; i < count; i++) {
            if ((keys[i] ^ flip) >= worst && best->sorted) continue;
            best->items[best->count++] = (Keyed){keys[i] ^ flip, done + i};
            if (best->count < best->sorted + best->k) continue;
            admit_candidates(best);
            worst = best->items[best->k - 1].key;
        }
    }
    if (best->count > best->sorted) admit_candidates(best);
}

static Status top_k_eval(EvalCtx *c) {
    const Tensor *x = c->in[0];
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", -1), x->shape.rank, &axis));
    const AxisView view = axis_view(&x->shape, axis);
    const int64_t k = c->out[0].shape.dims[axis], flip = attr_int(c->attrs, "largest", 1) ? -1 : 0;
    Best best = {NEW_ARRAY(c->scratch, Keyed, 2 * k), NEW_ARRAY(c->scratch, Keyed, 2 * k), k};
    int64_t *indices = c->out_count > 1 ? c->out[1].data : NULL;
    int64_t *positions = NEW_ARRAY(c->scratch, int64_t, c->out[0].count);
    for (int64_t outer = 0; outer < view.outer; outer++)
        for (int64_t inner = 0; inner < view.inner; inner++) {
            const int64_t first = outer * view.length * view.inner + inner;
            select_best(&best, x, first, view, flip);
            for (int64_t i = 0; i < k; i++) {
                const int64_t at = (outer * k + i) * view.inner + inner;
                positions[at] = first + best.items[i].index * view.inner;
                if (indices) indices[at] = best.items[i].index;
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
