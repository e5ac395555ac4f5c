/* A convolution whose taps are moved by learned offsets, and read the input by multilinear interpolation. */
#include "ir/walk.h"
#include "ops/nn/conv.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

#include <math.h>

enum { X_IN, WEIGHTS_IN, OFFSETS_IN, BIAS_IN, MASK_IN };

static Status deform_conv_infer(InferCtx *c) {
    TRY(conv_infer_shape(c, c->in[WEIGHTS_IN], c->in[BIAS_IN], false));
    const Shape *x = &c->in[X_IN]->shape, *w = &c->in[WEIGHTS_IN]->shape;
    const int64_t groups = attr_int(c->attrs, "offset_group", 1);
    if (groups < 1 || (dim_is_const(x->dims[1]) && x->dims[1] % groups))
        return fail(c->diag, "the channels of shape %s cannot form %" PRId64 " offset groups", shape_text(x).text,
                    groups);
    Shape per_tap = c->out[0].shape;
    per_tap.dims[1] = dim_mul(c->dims, groups, shape_product(c->dims, w, 2, w->rank));
    TRY(check_shape(c, MASK_IN, "mask", &per_tap));
    per_tap.dims[1] = dim_mul(c->dims, per_tap.dims[1], x->rank - 2);
    return check_shape(c, OFFSETS_IN, "offset", &per_tap);
}

/* The plane is zero outside its bounds. */
static double interpolate(const Window *window, const double *plane, const double *point) {
    double sum = 0;
    for (uint32_t corner = 0; corner < BIT(window->rank); corner++) {
        double weight = 1;
        int64_t offset = 0;
        for (int i = 0; i < window->rank && weight != 0; i++) {
            const double at = floor(point[i]) + (corner >> i & 1);
            const bool is_inside = at >= 0 && at < (double)window->axes[i].input;
            weight = is_inside ? weight * (1 - fabs(point[i] - at)) : 0;
            offset = is_inside ? offset * window->axes[i].input + (int64_t)at : 0;
        }
        if (weight != 0) sum += weight * plane[offset];
    }
    return sum;
}

/* What one tap reads from one plane, for each output position. The offsets are a plane for each axis. */
static void sample_tap(const Window *window, const Shape *output, const int64_t *tap, const double *plane,
                       const double *offsets, double *samples) {
    const int64_t count = axis_view(output, 1).inner;
    int64_t position[MAX_SPATIAL] = {0};
    for (int64_t p = 0; p < count; p++, next_index(window->rank, output->dims + 2, position)) {
        double point[MAX_SPATIAL];
        for (int i = 0; i < window->rank; i++) {
            const WindowAxis *axis = &window->axes[i];
            point[i] = (double)(position[i] * axis->stride + tap[i] * axis->dilation - axis->pad_before) +
                       offsets[i * count + p];
        }
        samples[p] = interpolate(window, plane, point);
    }
}

static Status deform_conv_eval(EvalCtx *c) {
    const Shape *x = &c->in[X_IN]->shape, *w = &c->in[WEIGHTS_IN]->shape;
    const AxisView in = axis_view(x, 1), out = axis_view(&c->out[0].shape, 1), kernel = axis_view(w, 1);
    Window window;
    TRY(window_resolve(c->diag, NULL, c->attrs, spatial_dims(x), spatial_dims(w), &window));
    const double *planes = tensor_reals(c->scratch, c->in[X_IN]),
                 *weights = tensor_reals(c->scratch, c->in[WEIGHTS_IN]);
    const double *offsets = tensor_reals(c->scratch, c->in[OFFSETS_IN]);
    const double *mask = c->in[MASK_IN] ? tensor_reals(c->scratch, c->in[MASK_IN]) : NULL;
    double *y = conv_start_sums(c, c->in[BIAS_IN]), *samples = NEW_ARRAY(c->scratch, double, out.inner);
    const int64_t group_out = out.length / attr_int(c->attrs, "group", 1);
    const int64_t per_offset_group = in.length / attr_int(c->attrs, "offset_group", 1);

    for (int64_t plane = 0; plane < in.outer * in.length; plane++) {
        int64_t tap[MAX_SPATIAL] = {0};
        for (int64_t t = 0; t < kernel.inner; t++, next_index(window.rank, w->dims + 2, tap)) {
            const int64_t at = (plane / per_offset_group * kernel.inner + t) * out.inner;
            sample_tap(&window, &c->out[0].shape, tap, planes + plane * in.inner, offsets + at * window.rank, samples);
            for (int64_t p = 0; mask && p < out.inner; p++)
                samples[p] *= mask[at + p];
            const int64_t first = plane / kernel.length * group_out;
            for (int64_t m = first; m < first + group_out; m++) {
                const double weight =
                    weights[(m % out.length * kernel.length + plane % kernel.length) * kernel.inner + t];
                for (int64_t p = 0; p < out.inner; p++)
                    y[m * out.inner + p] += weight * samples[p];
            }
        }
    }
    tensor_set_reals(&c->out[0], y);
    return OK;
}

const OpDef op_DeformConv = {.name = "DeformConv",
                             .signature = "T T T T? T? -> T",
                             .types = {FLOAT_TYPES},
                             .attrs = "dilations:I group:i kernel_shape:I offset_group:i pads:I strides:I",
                             .infer = deform_conv_infer,
                             .eval = deform_conv_eval};
