#include "ops/norm/lp_norm.h"

#include "ops/ops.h"

void divide_by_norm(Number *line, int64_t length, const void *context) {
    const bool is_euclidean = *(const bool *)context;
    double sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += is_euclidean ? line[i].real * line[i].real : fabs(line[i].real);
    const double norm = is_euclidean ? sqrt(sum) : sum;
    for (int64_t i = 0; i < length; i++)
        line[i].real = norm == 0 ? 0 : line[i].real / norm;
}

static Status lp_norm_infer(InferCtx *c) {
    const int64_t p = attr_int(c->attrs, "p", 2);
    if (p != 1 && p != 2) return fail(c->diag, "attribute p is %" PRId64 ", but must be 1 or 2", p);
    return infer_lines(c, -1);
}

static Status lp_norm_eval(EvalCtx *c) {
    const bool is_euclidean = attr_int(c->attrs, "p", 2) == 2;
    return map_lines(c, attr_int(c->attrs, "axis", -1), divide_by_norm, &is_euclidean);
}

const OpDef op_LpNormalization = {.name = "LpNormalization",
                                  .signature = "T -> T",
                                  .types = {FLOAT_TYPES},
                                  .attrs = "axis:i p:i",
                                  .infer = lp_norm_infer,
                                  .eval = lp_norm_eval};
