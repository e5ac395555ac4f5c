/* A depthwise convolution over time, whose padding is the end of the previous call's input. */
#include "ops/ops.h"
#include "ops/shape/operands.h"

#include <math.h>

enum { X_IN, WEIGHTS_IN, BIAS_IN, STATE_IN };

static Status read_activation(Diag *diag, Attrs attrs, int *is_silu) {
    return attr_choice(diag, attrs, "activation", "none silu swish", is_silu);
}

static Status causal_conv_infer(InferCtx *c) {
    int is_silu;
    TRY(read_activation(c->diag, c->attrs, &is_silu));
    const Shape any = shape_unknown(3), *x = &c->in[X_IN]->shape;
    TRY(check_shape(c, X_IN, "input", &any));
    TRY(check_shape(c, WEIGHTS_IN, "weight", &SHAPE(x->dims[1], 1, DIM_UNKNOWN)));
    TRY(check_shape(c, BIAS_IN, "bias", &SHAPE(x->dims[1])));

    const int64_t dilation = attr_int(c->attrs, "dilation", 1);
    const Dim taps = c->in[WEIGHTS_IN]->shape.dims[2], history = dim_mul(c->dims, dim_sub(c->dims, taps, 1), dilation);
    if (dilation < 1 || taps == 0 || (dim_is_const(taps) && !dim_is_const(history)))
        return fail(c->diag, "the kernel is empty, or the dilation %" PRId64 " is out of range", dilation);
    c->out[0].shape = *x;
    c->out[1].shape = SHAPE(x->dims[0], x->dims[1], history);
    return check_shape(c, STATE_IN, "past_state", &c->out[1].shape);
}

static Status causal_conv_eval(EvalCtx *c) {
    int is_silu;
    TRY(read_activation(c->diag, c->attrs, &is_silu));
    const Tensor *x = c->in[X_IN], *past = c->in[STATE_IN];
    const int64_t channels = x->shape.dims[1], length = x->shape.dims[2], history = c->out[1].shape.dims[2];
    const int64_t taps = c->in[WEIGHTS_IN]->shape.dims[2], dilation = attr_int(c->attrs, "dilation", 1);
    const double *weights = tensor_reals(c->scratch, c->in[WEIGHTS_IN]);
    double *line = NEW_ARRAY(c->scratch, double, history + length), *y = NEW_ARRAY(c->scratch, double, length);

    for (int64_t row = 0; row < x->shape.dims[0] * channels; row++) {
        if (past && history) load_reals(x->dtype, tensor_at(past, row * history), 1, history, line);
        if (length) load_reals(x->dtype, tensor_at(x, row * length), 1, length, line + history);
        const double *kernel = weights + row % channels * taps;
        const double bias = c->in[BIAS_IN] ? tensor_real(c->in[BIAS_IN], row % channels) : 0;
        for (int64_t t = 0; t < length; t++) {
            double sum = bias;
            for (int64_t k = 0; k < taps; k++)
                sum += kernel[k] * line[t + k * dilation];
            y[t] = is_silu ? sum / (1 + exp(-sum)) : sum;
        }
        if (length) store_reals(x->dtype, tensor_at(&c->out[0], row * length), length, y);
        if (history) store_reals(x->dtype, tensor_at(&c->out[1], row * history), history, line + length);
    }
    return OK;
}

const OpDef op_CausalConvWithState = {.name = "CausalConvWithState",
                                      .signature = "T T T? T? -> T T",
                                      .types = {FLOAT_TYPES & ~BIT(DT_F64)},
                                      .attrs = "activation:s dilation:i",
                                      .infer = causal_conv_infer,
                                      .eval = causal_conv_eval};
