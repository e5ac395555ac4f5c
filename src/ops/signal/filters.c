/* The operators that make coefficients: the cosine windows and MelWeightMatrix. */
#include "ops/ops.h"
#include "ops/shape/operands.h"
#include "ops/signal/lengths.h"

#include <math.h>

static Status infer_dtype(InferCtx *c) {
    return attr_dtype(c->diag, c->attrs, "output_datatype", DT_F32, NUMBER_TYPES, &c->out[0].dtype);
}

static Status cosine_window_infer(InferCtx *c) {
    TRY(infer_dtype(c));
    c->out[0].shape.rank = 1;
    return known_length(c, 0, "size", DIM_UNKNOWN, 0, &c->out[0].shape.dims[0]);
}

static Status cosine_window_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    const double *usual = c->op->params;
    const double alpha = attr_find(c->attrs, "alpha") ? attr_float(c->attrs, "alpha", 0) : usual[0];
    const double beta = attr_find(c->attrs, "beta") ? attr_float(c->attrs, "beta", 0) : usual[1];
    const int64_t period = y->count - !attr_int(c->attrs, "periodic", 1);
    for (int64_t i = 0; i < y->count; i++) {
        const double angle = period ? 2 * M_PI * (double)i / (double)period : M_PI; /* a lone sample is the peak */
        tensor_set_real(y, i, alpha - beta * cos(angle) + usual[2] * cos(2 * angle));
    }
    return OK;
}

#define COSINE_WINDOW_OP(Name, own_attrs, ...)                                                                         \
    const OpDef op_##Name = {.name = #Name,                                                                            \
                             .signature = "I -> _",                                                                    \
                             .attrs = "output_datatype:i periodic:i" own_attrs,                                        \
                             .shape_inputs = BIT(0),                                                                   \
                             .infer = cosine_window_infer,                                                             \
                             .eval = cosine_window_eval,                                                               \
                             .params = (const double[3]){__VA_ARGS__}}

COSINE_WINDOW_OP(HannWindow, "", 0.5, 0.5);
COSINE_WINDOW_OP(HammingWindow, " alpha:f beta:f", 0.54, 0.46);
COSINE_WINDOW_OP(BlackmanWindow, "", 0.42, 0.5, 0.08);

enum { BANDS_IN, LENGTH_IN, RATE_IN, LOWER_IN, UPPER_IN };

static Status mel_infer(InferCtx *c) {
    Dim bands, length;
    TRY(infer_dtype(c));
    TRY(known_length(c, BANDS_IN, "num_mel_bins", DIM_UNKNOWN, 0, &bands));
    TRY(known_length(c, LENGTH_IN, "dft_length", DIM_UNKNOWN, 0, &length));
    TRY(check_single(c, RATE_IN, "sample_rate"));
    TRY(check_single(c, LOWER_IN, "lower_edge_hertz"));
    TRY(check_single(c, UPPER_IN, "upper_edge_hertz"));
    c->out[0].shape = SHAPE(onesided_bins(c->dims, length), bands);
    return OK;
}

static double hertz_to_mel(double hertz) { return 2595 * log10(1 + hertz / 700); }
static double mel_to_hertz(double mel) { return 700 * (pow(10, mel / 2595) - 1); }

/* The bins at which the triangles start, peak and end. ONNX's steps stop one short of the upper edge. */
static Status find_corners(EvalCtx *c, int64_t count, int64_t *corners) {
    const double rate = tensor_real(c->in[RATE_IN], 0), length = tensor_real(c->in[LENGTH_IN], 0);
    const double lower = tensor_real(c->in[LOWER_IN], 0), upper = tensor_real(c->in[UPPER_IN], 0);
    const double step = (hertz_to_mel(upper) - hertz_to_mel(lower)) / (double)count;
    for (int64_t i = 0; i < count; i++) {
        const double bin = floor((length + 1) * mel_to_hertz(hertz_to_mel(lower) + (double)i * step) / rate);
        const int64_t limit = c->out[0].shape.dims[0] + (i == count - 1); /* a triangle's end has no weight */
        if (!(rate > 0 && lower <= upper && bin >= 0 && bin < (double)limit))
            return fail(c->diag, "the band from %g to %g Hz is not in the spectrum of a rate of %g Hz", lower, upper,
                        rate);
        corners[i] = (int64_t)bin;
    }
    return OK;
}

static Status mel_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    const int64_t bands = y->shape.dims[1];
    int64_t *corners = NEW_ARRAY(c->scratch, int64_t, bands + 2);
    TRY(find_corners(c, bands + 2, corners));
    memset(y->data, 0, tensor_bytes(y));
    for (int64_t band = 0; band < bands; band++) {
        const int64_t start = corners[band], peak = corners[band + 1], end = corners[band + 2];
        for (int64_t bin = start + 1; bin < peak; bin++)
            tensor_set_real(y, bin * bands + band, (double)(bin - start) / (double)(peak - start));
        tensor_set_real(y, peak * bands + band, 1);
        for (int64_t bin = peak + 1; bin < end; bin++)
            tensor_set_real(y, bin * bands + band, (double)(end - bin) / (double)(end - peak));
    }
    return OK;
}

const OpDef op_MelWeightMatrix = {.name = "MelWeightMatrix",
                                  .signature = "T T T U U -> _",
                                  .types = {INDEX_TYPES, FLOAT_TYPES},
                                  .attrs = "output_datatype:i",
                                  .shape_inputs = BIT(BANDS_IN) | BIT(LENGTH_IN),
                                  .infer = mel_infer,
                                  .eval = mel_eval};
