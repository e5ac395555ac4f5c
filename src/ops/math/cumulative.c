/* Running totals along an axis. */
#include "ops/math/lines.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

typedef struct {
    bool is_real, multiplies, is_exclusive, is_reversed;
} Accumulation;

static void accumulate(Number *line, int64_t length, const void *context) {
    const Accumulation *how = context;
    Number total = how->is_real ? (Number){.real = how->multiplies} : (Number){.bits = how->multiplies};
    for (int64_t i = 0; i < length; i++) {
        Number *x = &line[how->is_reversed ? length - 1 - i : i];
        const Number before = total;
        if (how->is_real)
            total.real = how->multiplies ? total.real * x->real : total.real + x->real;
        else
            total.bits = how->multiplies ? total.bits * x->bits : total.bits + x->bits;
        *x = how->is_exclusive ? before : total;
    }
}

static Status cumulative_infer(InferCtx *c) {
    TRY(check_single(c, 1, "axis"));
    return infer_same_shape(c);
}

static Status cumulative_eval(EvalCtx *c) {
    const Accumulation how = {.is_real = dtype_is_float(c->in[0]->dtype),
                              .multiplies = c->op == &op_CumProd,
                              .is_exclusive = attr_int(c->attrs, "exclusive", 0),
                              .is_reversed = attr_int(c->attrs, "reverse", 0)};
    return map_lines(c, tensor_int(c->in[1], 0), accumulate, &how);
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
