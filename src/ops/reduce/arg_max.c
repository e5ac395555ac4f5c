/* ArgMax, ArgMin and Hardmax. As in NumPy, a NaN beats every number, whichever end is sought. */
#include "ir/walk.h"
#include "ops/index/order.h"
#include "ops/math/lines.h"
#include "ops/ops.h"
#include "ops/reduce/reduce.h"

enum { BLOCK = 512 };

typedef struct {
    DType dtype;
    bool seeks_max, prefers_last;
} Search;

/* The best element gets the largest key. */
static ALWAYS_INLINE void load_merits(Search search, const char *data, int64_t stride, int64_t count, int64_t *keys) {
    (search.seeks_max ? load_keys : load_descending_keys)(search.dtype, data, stride, count, keys);
    if (search.seeks_max || !dtype_is_float(search.dtype)) return;
    for (int64_t i = 0; i < count; i++)
        keys[i] = keys[i] == INT64_MIN ? INT64_MAX : keys[i];
}

VECTORIZED static int64_t search_line(Search search, const char *line, int64_t stride, int64_t length) {
    const int64_t pitch = stride * (int64_t)dtype_size(search.dtype);
    const int64_t flip = search.prefers_last ? 0 : -1; /* turns the largest index into the smallest */
    int64_t keys[BLOCK], best = INT64_MIN, where = 0;
    for (int64_t done = 0; done < length; done += BLOCK) {
        const int64_t count = min_i64(length - done, BLOCK);
        load_merits(search, line + done * pitch, stride, count, keys);
        int64_t top = INT64_MIN, place = INT64_MIN;
        for (int64_t i = 0; i < count; i++)
            top = max_i64(top, keys[i]);
        if (top < best || (top == best && !search.prefers_last)) continue;
        for (int64_t i = 0; i < count; i++)
            place = max_i64(place, (keys[i] == top) * ((i ^ flip) + BLOCK + 1));
        best = top;
        where = done + ((place - BLOCK - 1) ^ flip);
    }
    return where;
}

/* Up to BLOCK adjacent lines at once. */
VECTORIZED static void search_lines(Search search, const char *lines, AxisView view, int64_t count,
                                    int64_t *restrict where) {
    int64_t keys[BLOCK], best[BLOCK];
    fill_elements(best, &(int64_t){INT64_MIN}, count, sizeof *best);
    for (int64_t step = 0; step < view.length; step++) {
        const int64_t row = search.prefers_last ? step : view.length - 1 - step;
        load_merits(search, lines + row * view.inner * (int64_t)dtype_size(search.dtype), 1, count, keys);
        for (int64_t i = 0; i < count; i++) {
            if (keys[i] >= best[i]) where[i] = row;
            best[i] = max_i64(best[i], keys[i]);
        }
    }
}

static Status arg_infer(InferCtx *c) {
    const Shape *from = &c->in[0]->shape;
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), from->rank, &axis));
    if (from->dims[axis] == 0) return fail(c->diag, "axis %d of shape %s is empty", axis, shape_text(from).text);
    c->out[0].shape = reduced_shape(from, (Reduction){BIT(axis), attr_int(c->attrs, "keepdims", 1)});
    return OK;
}

static Status arg_eval(EvalCtx *c) {
    const Tensor *x = c->in[0];
    const Search search = {x->dtype, c->op == &op_ArgMax, attr_int(c->attrs, "select_last_index", 0)};
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), x->shape.rank, &axis));
    const AxisView view = axis_view(&x->shape, axis);
    const int64_t together = view.inner < 8 ? 1 : BLOCK;
    for (int64_t outer = 0; outer < view.outer; outer++)
        for (int64_t inner = 0; inner < view.inner; inner += together) {
            const char *first = tensor_at(x, outer * view.length * view.inner + inner);
            int64_t *where = (int64_t *)c->out[0].data + outer * view.inner + inner;
            if (together == 1)
                *where = search_line(search, first, view.inner, view.length);
            else
                search_lines(search, first, view, min_i64(view.inner - inner, together), where);
        }
    return OK;
}

#define ARG_OP(Name)                                                                                                   \
    const OpDef op_##Name = {.name = #Name,                                                                            \
                             .signature = "T -> i64",                                                                  \
                             .types = {NUMBER_TYPES},                                                                  \
                             .attrs = "axis:i keepdims:i select_last_index:i",                                         \
                             .infer = arg_infer,                                                                       \
                             .eval = arg_eval}

ARG_OP(ArgMax);
ARG_OP(ArgMin);

static void hardmax(Number *line, int64_t length, const void *context) {
    (void)context;
    const int64_t best = search_line((Search){DT_F64, .seeks_max = true}, (const char *)line, 1, length);
    for (int64_t i = 0; i < length; i++)
        line[i].real = i == best;
}

static Status hardmax_infer(InferCtx *c) { return infer_lines(c, -1); }
static Status hardmax_eval(EvalCtx *c) { return map_lines(c, attr_int(c->attrs, "axis", -1), hardmax, NULL); }

const OpDef op_Hardmax = {.name = "Hardmax",
                          .signature = "T -> T",
                          .types = {FLOAT_TYPES},
                          .attrs = "axis:i",
                          .infer = hardmax_infer,
                          .eval = hardmax_eval};
