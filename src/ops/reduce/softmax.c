/* Softmax and LogSoftmax. */
#include "ops/math/lines.h"
#include "ops/ops.h"

static void softmax(Number *line, int64_t length, const void *context) {
    const bool gives_logs = context == &op_LogSoftmax;
    double largest = -INFINITY, below_peaks = 0, peaks = 0;
    for (int64_t i = 0; i < length; i++)
        largest = max_real(largest, line[i].real);
    for (int64_t i = 0; i < length; i++) {
        const double shifted = line[i].real - largest, power = exp(shifted);
        line[i].real = gives_logs ? shifted : power;
        *(shifted == 0 ? &peaks : &below_peaks) += power;
    }
    /* Summed apart from the peak's 1, what is tiny beside it survives. */
    const double sum = peaks + below_peaks, log_sum = log1p(peaks - 1 + below_peaks);
    for (int64_t i = 0; i < length; i++)
        line[i].real = gives_logs ? line[i].real - log_sum : line[i].real / sum;
}

static Status softmax_infer(InferCtx *c) { return infer_lines(c, -1); }
static Status softmax_eval(EvalCtx *c) { return map_lines(c, attr_int(c->attrs, "axis", -1), softmax, c->op); }

#define SOFTMAX_OP(Name)                                                                                               \
    const OpDef op_##Name = {.name = #Name,                                                                            \
                             .signature = "T -> T",                                                                    \
                             .types = {FLOAT_TYPES},                                                                   \
                             .attrs = "axis:i",                                                                        \
                             .infer = softmax_infer,                                                                   \
                             .eval = softmax_eval}

SOFTMAX_OP(Softmax);
SOFTMAX_OP(LogSoftmax);
