#include "ops/nn/conv.h"

#include "ir/walk.h"
#include "ops/ops.h"

static Status resolve(Diag *diag, DimPool *pool, Attrs attrs, const Shape *x, Ints kernel, bool is_transposed,
                      Window *window) {
    return (is_transposed ? window_resolve_transposed : window_resolve)(diag, pool, attrs, spatial_dims(x), kernel,
                                                                        window);
}

static Status infer_channels(InferCtx *c, const Shape *w, const Type *bias, bool is_transposed, Dim *channels) {
    const int64_t groups = attr_int(c->attrs, "group", 1);
    if (groups < 1 || groups > INT32_MAX || (dim_is_const(w->dims[0]) && w->dims[0] % groups))
        return fail(c->diag, "weights of shape %s cannot form %" PRId64 " groups", shape_text(w).text, groups);
    const Dim across_groups = dim_mul(c->dims, w->dims[1], groups);
    if (dim_is_const(w->dims[1]) && !dim_is_const(across_groups)) return fail(c->diag, "there are too many channels");

    const Dim given = c->in[0]->shape.dims[1], needed = is_transposed ? w->dims[0] : across_groups;
    if (dim_conflict(given, needed))
        return fail(c->diag, "the input has %" PRId64 " channels, but the weights take %" PRId64, given, needed);
    *channels = is_transposed ? across_groups : w->dims[0];
    if (bias && (bias->shape.rank != 1 || dim_conflict(bias->shape.dims[0], *channels)))
        return fail(c->diag, "the bias has shape %s, but needs %s", shape_text(&bias->shape).text,
                    shape_text(&SHAPE(*channels)).text);
    return OK;
}

/* From the weights, or from the attribute where they do not tell. */
static Status infer_kernel(InferCtx *c, const Shape *w, Shape *kernel) {
    const Ints declared = attr_ints(c->attrs, "kernel_shape");
    kernel->rank = w->rank - 2;
    for (int i = 0; i < kernel->rank; i++) {
        kernel->dims[i] = ints_at(declared, i, w->dims[i + 2]);
        if (declared.count && (declared.count != kernel->rank || !dim_is_const(kernel->dims[i]) ||
                               dim_conflict(kernel->dims[i], w->dims[i + 2])))
            return fail(c->diag, "kernel_shape does not match the weights of shape %s", shape_text(w).text);
    }
    return OK;
}

Status conv_infer_shape(InferCtx *c, const Type *weights, const Type *bias, bool is_transposed) {
    const Shape *x = &c->in[0]->shape, *w = &weights->shape;
    TRY(check_spatial(c->diag, x));
    if (w->rank != x->rank) return fail(c->diag, "the weights have rank %d, but the input has %d", w->rank, x->rank);
    Shape *y = &c->out[0].shape, kernel;
    *y = shape_unknown(x->rank);
    y->dims[0] = x->dims[0];
    TRY(infer_channels(c, w, bias, is_transposed, &y->dims[1]));
    TRY(infer_kernel(c, w, &kernel));
    if (!shape_is_static(&kernel)) return OK;

    Window window;
    TRY(resolve(c->diag, c->dims, c->attrs, x, shape_dims(&kernel), is_transposed, &window));
    *y = window_output_shape(&window, y->dims[0], y->dims[1]);
    return OK;
}

enum { INPUT, OUTPUT };

/* The pairs of input and output positions that one tap of the kernel joins. */
typedef struct {
    Walk walk;
    int64_t start[2];
} TapPairs;

/* A convolution has a window for each output position and samples its input; a transposed one does the reverse. */
static void find_pairs(const Window *window, const int64_t *tap, bool is_transposed, TapPairs *pairs) {
    const int windowed = is_transposed ? INPUT : OUTPUT, sampled = is_transposed ? OUTPUT : INPUT;
    Shape box = {.rank = window->rank};
    Strides strides[2] = {0};
    int64_t pitch[2] = {1, 1};
    pairs->start[INPUT] = pairs->start[OUTPUT] = 0;
    for (int i = window->rank - 1; i >= 0; i--) {
        const WindowAxis *axis = &window->axes[i];
        const int64_t size[2] = {axis->input, axis->output}, shift = tap[i] * axis->dilation - axis->pad_before;
        const IndexRange range = steps_inside(shift, axis->stride, size[windowed], size[sampled]);
        box.dims[i] = range.count;
        if (!range.count) break;
        pairs->start[windowed] += range.first * pitch[windowed];
        pairs->start[sampled] += (range.first * axis->stride + shift) * pitch[sampled];
        strides[windowed].of[i] = pitch[windowed];
        strides[sampled].of[i] = min_i64(axis->stride, size[sampled]) * pitch[sampled];
        pitch[INPUT] *= size[INPUT];
        pitch[OUTPUT] *= size[OUTPUT];
    }
    walk_init(&pairs->walk, &box, 2, strides);
}

/* The input channels of one group, and their weights for one tap and one output channel. */
typedef struct {
    const double *x, *weights;
    int64_t count, x_step, weight_step;
} Channels;

VECTORIZED static void add_channels(const TapPairs *pairs, Channels channels, double *y) {
    const Walk *walk = &pairs->walk;
    const int64_t length = walk->length, x_step = walk->step[INPUT], y_step = walk->step[OUTPUT];
    Cursor cursor = {.offset = {pairs->start[INPUT], pairs->start[OUTPUT]}};
    for (int64_t row = 0; row < walk->rows; row++, walk_next(walk, &cursor))
        for (int64_t channel = 0; channel < channels.count; channel++) {
            const double weight = channels.weights[channel * channels.weight_step];
            const double *from = channels.x + channel * channels.x_step + cursor.offset[INPUT];
            double *to = y + cursor.offset[OUTPUT];
            if (x_step == 1 && y_step == 1)
                for (int64_t i = 0; i < length; i++)
                    to[i] += weight * from[i];
            else
                for (int64_t i = 0; i < length; i++)
                    to[i * y_step] += weight * from[i * x_step];
        }
}

double *conv_start_sums(EvalCtx *c, const Tensor *bias) {
    const AxisView out = axis_view(&c->out[0].shape, 1);
    double *y = NEW_ARRAY(c->scratch, double, c->out[0].count);
    for (int64_t plane = 0; bias && plane < out.outer * out.length; plane++) {
        const double shift = tensor_real(bias, plane % out.length);
        for (int64_t i = 0; i < out.inner; i++)
            y[plane * out.inner + i] = shift;
    }
    return y;
}

Status conv_compute(EvalCtx *c, ConvOperand x, ConvOperand weights, const Tensor *bias, bool is_transposed,
                    double **result) {
    const AxisView in = axis_view(x.shape, 1), out = axis_view(&c->out[0].shape, 1);
    double *y = *result = conv_start_sums(c, bias);
    if (!in.length || !in.inner) return OK;

    Window window;
    const Ints kernel = spatial_dims(weights.shape);
    TRY(resolve(c->diag, NULL, c->attrs, x.shape, kernel, is_transposed, &window));
    const int64_t groups = attr_int(c->attrs, "group", 1), taps = axis_view(weights.shape, 1).inner;
    const int64_t group_in = in.length / groups, group_out = out.length / groups;
    const int64_t in_step = is_transposed ? group_out * taps : taps, out_step = is_transposed ? taps : group_in * taps;

    int64_t tap[MAX_SPATIAL] = {0};
    for (int64_t t = 0; t < taps; t++, next_index(kernel.count, kernel.items, tap)) {
        TapPairs pairs;
        find_pairs(&window, tap, is_transposed, &pairs);
        for (int64_t part = 0; part < in.outer * groups; part++) { /* a group of an image */
            const double *w = weights.reals + part % groups * group_in * group_out * taps + t;
            for (int64_t m = 0; m < group_out; m++) {
                const Channels channels = {x.reals + part * group_in * in.inner, w + m * out_step, group_in, in.inner,
                                           in_step};
                add_channels(&pairs, channels, y + (part * group_out + m) * out.inner);
            }
        }
    }
    return OK;
}

static Status conv_infer(InferCtx *c) { return conv_infer_shape(c, c->in[1], c->in[2], c->op == &op_ConvTranspose); }

static Status conv_eval(EvalCtx *c) {
    const ConvOperand x = {&c->in[0]->shape, tensor_reals(c->scratch, c->in[0])};
    const ConvOperand weights = {&c->in[1]->shape, tensor_reals(c->scratch, c->in[1])};
    double *y;
    TRY(conv_compute(c, x, weights, c->in[2], c->op == &op_ConvTranspose, &y));
    tensor_set_reals(&c->out[0], y);
    return OK;
}

#define CONV_OP(Name, attributes)                                                                                      \
    const OpDef op_##Name = {.name = #Name,                                                                            \
                             .signature = "T T T? -> T",                                                               \
                             .types = {FLOAT_TYPES},                                                                   \
                             .attrs = (attributes),                                                                    \
                             .flags = OP_HAS_LAYOUT,                                                                   \
                             .infer = conv_infer,                                                                      \
                             .eval = conv_eval}

CONV_OP(Conv, CONV_ATTRS);
CONV_OP(ConvTranspose, CONV_ATTRS " output_padding:I output_shape:I");
