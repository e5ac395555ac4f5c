/* Running totals along an axis. */
#include "ir/walk.h"
#include "ops/math/lines.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

/* Each of `count` elements takes in the total that lies `width` before it. */
typedef void Scan(Number *xs, int64_t count, int64_t width);

#define SCAN(name, Element, member, combined)                                                                          \
    VECTORIZED static void name(Number *numbers, int64_t count, int64_t width) {                                       \
        Element *xs = &numbers->member, total = xs[-1];                                                                \
        for (int64_t i = 0; width == 1 && i < count; i++)                                                              \
            xs[i] = total combined xs[i];                                                                              \
        for (int64_t i = 0; width > 1 && i < count; i++)                                                               \
            xs[i] combined xs[i - width];                                                                              \
    }

SCAN(add_reals, double, real, +=)
SCAN(add_bits, uint64_t, bits, +=)
SCAN(multiply_reals, double, real, *=)
SCAN(multiply_bits, uint64_t, bits, *=)

static void reverse(Number *xs, int64_t count) {
    for (int64_t i = 0; i < count / 2; i++) {
        const Number x = xs[i];
        xs[i] = xs[count - 1 - i];
        xs[count - 1 - i] = x;
    }
}

static Status cumulative_infer(InferCtx *c) {
    TRY(check_single(c, 1, "axis"));
    return infer_same_shape(c);
}

/* Takes rows along the axis a block at a time, behind a row of the totals so far. */
static Status cumulative_eval(EvalCtx *c) {
    const Tensor *x = c->in[0];
    int axis;
    TRY(checked_axis(c->diag, tensor_int(c->in[1], 0), x->shape.rank, &axis));
    const AxisView view = axis_view(&x->shape, axis);
    const Domain domain = domain_of(x->dtype);
    const bool multiplies = c->op == &op_CumProd, is_reversed = attr_int(c->attrs, "reverse", 0);
    Scan *scan = domain == AS_REAL ? (multiplies ? multiply_reals : add_reals) : multiplies ? multiply_bits : add_bits;
    const Number identity = domain == AS_REAL ? (Number){.real = multiplies} : (Number){.bits = multiplies};
    const int64_t slab = view.length * view.inner, block = round_up(NUMBER_BLOCK, view.inner);
    Number *totals = NEW_ARRAY(c->scratch, Number, view.inner + block), *xs = totals + view.inner;
    Number *results = attr_int(c->attrs, "exclusive", 0) ? totals : xs;
    Number *carried = NEW_ARRAY(c->scratch, Number, view.inner);
    for (int64_t start = 0; start < x->count; start += slab) {
        fill_elements(carried, &identity, view.inner, sizeof identity);
        for (int64_t done = 0; done < slab; done += block) {
            const int64_t count = min_i64(slab - done, block), at = start + (is_reversed ? slab - done - count : done);
            memcpy(totals, carried, (size_t)view.inner * sizeof *totals);
            load_numbers(domain, x->dtype, tensor_at(x, at), 1, count, xs);
            if (is_reversed) reverse(xs, count);
            scan(xs, count, view.inner);
            memcpy(carried, totals + count, (size_t)view.inner * sizeof *totals);
            if (is_reversed) reverse(results, count);
            store_numbers(domain, x->dtype, tensor_at(&c->out[0], at), count, results);
        }
    }
    return OK;
}

#define CUMULATIVE_OP(Name)                                                                                            \
    const OpDef op_##Name = {.name = #Name,                                                                            \
                             .signature = "T I -> T",                                                                  \
                             .types = {NUMBER_TYPES},                                                                  \
                             .attrs = "exclusive:i reverse:i",                                                         \
                             .infer = cumulative_infer,                                                                \
                             .eval = cumulative_eval}

CUMULATIVE_OP(CumSum);
CUMULATIVE_OP(CumProd);

static void accumulate_logs(Number *line, int64_t length, const void *context) {
    (void)context;
    for (int64_t i = 1; i < length; i++)
        line[i].real = log_add_exp(line[i - 1].real, line[i].real);
}

static Status log_cum_sum_exp_infer(InferCtx *c) { return infer_lines(c, 0); }
static Status log_cum_sum_exp_eval(EvalCtx *c) {
    return map_lines(c, attr_int(c->attrs, "axis", 0), accumulate_logs, NULL);
}

const OpDef op_LogCumSumExp = {.name = "LogCumSumExp",
                               .signature = "T -> T",
                               .types = {FLOAT_TYPES},
                               .attrs = "axis:i",
                               .infer = log_cum_sum_exp_infer,
                               .eval = log_cum_sum_exp_eval};
