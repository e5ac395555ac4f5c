/* Local response normalization: each element is divided by a power of the squares in the channels around it. */
#include "ops/math/lines.h"
#include "ops/ops.h"

typedef struct {
    int64_t size;
    double alpha, beta, bias;
    double *squares; /* room for a line */
} Response;

static void normalize_locally(Number *line, int64_t length, const void *context) {
    const Response *response = context;
    for (int64_t i = 0; i < length; i++)
        response->squares[i] = line[i].real * line[i].real;
    for (int64_t i = 0; i < length; i++) {
        const int64_t last = min_i64(i + response->size / 2, length - 1);
        double sum = 0;
        for (int64_t j = max_i64(i - (response->size - 1) / 2, 0); j <= last; j++)
            sum += response->squares[j];
        line[i].real /= pow(response->bias + response->alpha / (double)response->size * sum, response->beta);
    }
}

static Status lrn_infer(InferCtx *c) {
    TRY(check_attr_positive(c->diag, c->attrs, "size"));
    return infer_lines(c, 1);
}

static Status lrn_eval(EvalCtx *c) {
    const Response response = {attr_int(c->attrs, "size", 0), attr_float(c->attrs, "alpha", 1e-4f),
                               attr_float(c->attrs, "beta", 0.75f), attr_float(c->attrs, "bias", 1),
                               NEW_ARRAY(c->scratch, double, c->in[0]->shape.dims[1])};
    return map_lines(c, 1, normalize_locally, &response);
}

const OpDef op_LRN = {.name = "LRN",
                      .signature = "T -> T",
                      .types = {FLOAT_TYPES},
                      .attrs = "size:i! alpha:f beta:f bias:f",
                      .infer = lrn_infer,
                      .eval = lrn_eval};
