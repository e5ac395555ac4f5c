/* ArgMax, ArgMin and Hardmax. As in NumPy, a NaN beats every number, whichever end is sought. */
#include "ops/math/lines.h"
#include "ops/ops.h"
#include "ops/reduce/reduce.h"

typedef struct {
    Domain domain;
    bool seeks_max, prefers_last;
} Search;

static bool beats(Search search, Number x, Number rival) {
    const Number high = search.seeks_max ? x : rival, low = search.seeks_max ? rival : x;
    switch (search.domain) {
    case AS_REAL: return high.real > low.real || (isnan(x.real) && !isnan(rival.real));
    case AS_INTEGER: return high.integer > low.integer;
    default: return high.bits > low.bits;
    }
}

static int64_t find_best(Search search, const Number *line, int64_t length) {
    int64_t best = 0;
    for (int64_t i = 1; i < length; i++)
        if (search.prefers_last ? !beats(search, line[best], line[i]) : beats(search, line[i], line[best])) best = i;
    return best;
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
    const Search search = {domain_of(x->dtype), c->op == &op_ArgMax, attr_int(c->attrs, "select_last_index", 0)};
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), x->shape.rank, &axis));
    const AxisView view = axis_view(&x->shape, axis);
    Number *line = NEW_ARRAY(c->scratch, Number, view.length);
    int64_t *index = c->out[0].data;
    for (int64_t start = 0; start < x->count; start += view.length * view.inner)
        for (int64_t inner = 0; inner < view.inner; inner++) {
            load_numbers(search.domain, x->dtype, tensor_at(x, start + inner), view.inner, view.length, line);
            *index++ = find_best(search, line, view.length);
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
    const int64_t best = find_best((Search){AS_REAL, .seeks_max = true}, line, length);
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
