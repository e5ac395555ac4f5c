/* DFT and STFT. The last axis of a signal holds its real part, and perhaps its imaginary part. */
#include "ops/math/build.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"
#include "ops/shape/transpose.h"
#include "ops/signal/fft.h"
#include "ops/signal/lengths.h"

#include <math.h>

static Status check_signal(Diag *diag, const Shape *x, bool may_be_real, bool may_be_complex) {
    const Dim parts = x->rank >= 2 ? x->dims[x->rank - 1] : 0;
    if ((may_be_real && !dim_conflict(parts, 1)) || (may_be_complex && !dim_conflict(parts, 2))) return OK;
    return fail(diag, "the signal has shape %s, but needs samples and a last axis of size %s", shape_text(x).text,
                !may_be_real      ? "2"
                : !may_be_complex ? "1"
                                  : "1 or 2");
}

/* Transforms lines of a tensor one after another. Positions and strides count samples. */
typedef struct {
    const Fft *fft;
    int64_t length;
    Complex *line;
    double *parts; /* of the line, as the tensors hold them */
} Transformer;

static Transformer transformer(Arena *arena, int64_t length, bool is_real) {
    Complex *line = NEW_ARRAY(arena, Complex, length);
    return (Transformer){fft_create(arena, length, is_real), length, line, NEW_ARRAY(arena, double, 2 * length)};
}

static int64_t part_count(const Tensor *signal) { return signal->shape.dims[signal->shape.rank - 1]; }

/* What lies beyond `count` samples is zero. */
static void load_line(const Transformer *t, const Tensor *x, int64_t first, int64_t stride, int64_t count) {
    const int64_t parts = part_count(x);
    for (int64_t part = 0; part < parts && count; part++)
        load_reals(x->dtype, tensor_at(x, first * parts + part), stride * parts, count, t->parts + part * count);
    for (int64_t i = 0; i < count; i++)
        t->line[i] = (Complex){t->parts[i], parts == 2 ? t->parts[count + i] : 0};
    memset(t->line + count, 0, (size_t)(t->length - count) * sizeof(Complex));
}

static void store_line(const Transformer *t, const Tensor *y, int64_t first, int64_t stride, int64_t count) {
    const int64_t parts = part_count(y), run = stride == 1 ? count : 1;
    for (int64_t i = 0; i < count; i++) {
        t->parts[i * parts] = t->line[i].re;
        if (parts == 2) t->parts[2 * i + 1] = t->line[i].im;
    }
    for (int64_t i = 0; i < count; i += run)
        store_reals(y->dtype, tensor_at(y, (first + i * stride) * parts), run * parts, t->parts + i * parts);
}

static void invert_line(const Transformer *t, bool is_onesided) {
    /* From the back, since the missing half of the conjugate is the given half, mirrored. */
    for (int64_t i = t->length - 1; i >= 0; i--)
        t->line[i] =
            is_onesided && 2 * i > t->length ? t->line[t->length - i] : (Complex){t->line[i].re, -t->line[i].im};
    fft_run(t->fft, t->line);
    const double scale = 1 / (double)t->length;
    for (int64_t i = 0; i < t->length; i++)
        t->line[i] = (Complex){t->line[i].re * scale, -t->line[i].im * scale};
}

enum { DFT_LENGTH_IN = 1, DFT_AXIS_IN };

typedef struct {
    bool is_inverse, is_onesided;
    int axis; /* -1 if it is not known */
    Dim length;
} Dft;

static Status dft_resolve(const InferCtx *c, Dft *dft) {
    const Shape *x = &c->in[0]->shape;
    *dft = (Dft){attr_int(c->attrs, "inverse", 0), attr_int(c->attrs, "onesided", 0), -1, DIM_UNKNOWN};
    TRY(check_signal(c->diag, x, !dft->is_onesided || !dft->is_inverse, !dft->is_onesided || dft->is_inverse));
    TRY(check_single(c, DFT_AXIS_IN, "axis"));
    const Ints axis = known_ints(c, DFT_AXIS_IN);
    if (c->in[DFT_AXIS_IN] && !axis.items) return OK;
    TRY(checked_axis(c->diag, ints_at(axis, 0, -2), x->rank, &dft->axis));
    if (dft->axis == x->rank - 1)
        return fail(c->diag, "the last axis holds the parts of a sample, so it has no transform");
    const Dim given = x->dims[dft->axis];
    const Dim whole = dft->is_inverse && dft->is_onesided ? dim_mul(c->dims, dim_sub(c->dims, given, 1), 2) : given;
    return known_length(c, DFT_LENGTH_IN, "dft_length", whole, 1, &dft->length);
}

static Status dft_infer(InferCtx *c) {
    Dft dft;
    TRY(dft_resolve(c, &dft));
    Shape *y = &c->out[0].shape;
    *y = c->in[0]->shape;
    if (dft.axis >= 0)
        y->dims[dft.axis] = dft.is_onesided && !dft.is_inverse ? onesided_bins(c->dims, dft.length) : dft.length;
    else if (dft.is_onesided || c->in[DFT_LENGTH_IN])
        *y = shape_unknown(y->rank);
    y->dims[y->rank - 1] = dft.is_onesided && dft.is_inverse ? 1 : 2;
    return OK;
}

static Status dft_eval(EvalCtx *c) {
    const InferCtx types = eval_context(c);
    Dft dft;
    TRY(dft_resolve(&types, &dft));
    const Tensor *x = c->in[0], *y = &c->out[0];
    const AxisView in = axis_view(&x->shape, dft.axis);
    const int64_t stride = in.inner / part_count(x), bins = y->shape.dims[dft.axis];
    const Transformer t = transformer(c->scratch, dft.length, part_count(x) == 1);
    for (int64_t outer = 0; outer < in.outer; outer++)
        for (int64_t lane = 0; lane < stride; lane++) {
            load_line(&t, x, outer * in.length * stride + lane, stride, min_i64(in.length, dft.length));
            if (dft.is_inverse)
                invert_line(&t, dft.is_onesided);
            else
                fft_run(t.fft, t.line);
            store_line(&t, y, outer * bins * stride + lane, stride, bins);
        }
    return OK;
}

const OpDef op_DFT = {.name = "DFT",
                      .signature = "T I? i64? -> T",
                      .types = {FLOAT_TYPES},
                      .attrs = "inverse:i onesided:i",
                      .shape_inputs = BIT(DFT_LENGTH_IN) | BIT(DFT_AXIS_IN),
                      .infer = dft_infer,
                      .eval = dft_eval};

enum { STFT_STEP_IN = 1, STFT_WINDOW_IN, STFT_LENGTH_IN };

static Status stft_resolve(const InferCtx *c, Dim *step, Dim *length) {
    const Shape *x = &c->in[0]->shape, any = shape_unknown(3);
    const Type *window = c->in[STFT_WINDOW_IN];
    /* PyTorch's exporters leave out the last axis of a real signal. */
    if (x->rank != 2) {
        TRY(check_shape(c, 0, "the signal", &any));
        TRY(check_signal(c->diag, x, true, true));
    }
    TRY(check_shape(c, STFT_WINDOW_IN, "the window", &SHAPE(DIM_UNKNOWN)));
    TRY(known_length(c, STFT_STEP_IN, "frame_step", DIM_UNKNOWN, 1, step));
    TRY(known_length(c, STFT_LENGTH_IN, "frame_length", window ? window->shape.dims[0] : x->dims[1], 1, length));
    if (dim_conflict(*length, x->dims[1]) && *length > x->dims[1])
        return fail(c->diag, "a frame has %" PRId64 " samples, but the signal only %" PRId64, *length, x->dims[1]);
    return check_shape(c, STFT_WINDOW_IN, "the window", &SHAPE(*length));
}

static Status stft_infer(InferCtx *c) {
    Dim step, length;
    TRY(stft_resolve(c, &step, &length));
    const Dim *x = c->in[0]->shape.dims;
    const Dim frames = dim_add(c->dims, dim_div(c->dims, dim_sub(c->dims, x[1], length), step), 1);
    c->out[0].shape =
        SHAPE(x[0], frames, attr_int(c->attrs, "onesided", 1) ? onesided_bins(c->dims, length) : length, 2);
    return OK;
}

static Status stft_eval(EvalCtx *c) {
    const InferCtx types = eval_context(c);
    Dim step, length;
    TRY(stft_resolve(&types, &step, &length));
    Tensor with_parts = *c->in[0];
    if (with_parts.shape.rank == 2) with_parts.shape.dims[with_parts.shape.rank++] = 1;
    const Tensor *x = &with_parts, *y = &c->out[0];
    const double *window = c->in[STFT_WINDOW_IN] ? tensor_reals(c->scratch, c->in[STFT_WINDOW_IN]) : NULL;
    const int64_t frames = y->shape.dims[1], bins = y->shape.dims[2];
    const Transformer t = transformer(c->scratch, length, part_count(x) == 1);
    for (int64_t signal = 0; signal < x->shape.dims[0]; signal++)
        for (int64_t frame = 0; frame < frames; frame++) {
            load_line(&t, x, signal * x->shape.dims[1] + frame * step, 1, length);
            for (int64_t i = 0; window && i < length; i++)
                t.line[i] = (Complex){t.line[i].re * window[i], t.line[i].im * window[i]};
            fft_run(t.fft, t.line);
            store_line(&t, y, (signal * frames + frame) * bins, 1, bins);
        }
    return OK;
}

/* Filters of shape [2 * bins, parts, length]: for each bin, one for the real part and one for the imaginary. */
static Value *build_fourier_filters(Builder *b, DType dtype, int64_t bins, int64_t parts, int64_t length) {
    Arena *scratch = arena_create(builder_arena(b));
    double *filters = NEW_ARRAY(scratch, double, 2 * bins * parts * length), *next = filters;
    for (int64_t row = 0; row < 2 * bins; row++)
        for (int64_t part = 0; part < parts; part++)
            for (int64_t i = 0; i < length; i++) {
                const double angle = 2 * M_PI * (double)(row / 2 * i % length) / (double)length;
                *next++ = row % 2 == part ? cos(angle) : part ? sin(angle) : -sin(angle);
            }
    Value *constant = build_reals(b, dtype, SHAPE(2 * bins, parts, length), filters);
    arena_destroy(scratch);
    return constant;
}

static Status stft_decompose(Builder *b, const Node *node, Value **out) {
    enum { LONGEST_FRAME = 4096 }; /* the filters grow with its square */
    Value *x = build_widened(b, node->in[0]), *window = node_input(node, STFT_WINDOW_IN);
    if (value_rank(x) == 2) x = EMIT(b, Unsqueeze, x, build_ints(b, INTS(2)));
    const InferCtx types = node_context(b->diag, builder_arena(b), node);
    Dim step = DIM_UNKNOWN, length = DIM_UNKNOWN;
    if (value_rank(x) == 3) TRY(stft_resolve(&types, &step, &length));
    if (!dim_is_const(step) || !dim_is_const(length) || length > LONGEST_FRAME || !dim_is_const(x->type.shape.dims[2]))
        return fail_as(ERROR_UNSUPPORTED, b->diag, "it needs a constant step, and frames of at most %d samples",
                       LONGEST_FRAME);

    const int64_t bins = attr_int(node->attrs, "onesided", 1) ? onesided_bins(NULL, length) : length;
    Value *filters = build_fourier_filters(b, x->type.dtype, bins, x->type.shape.dims[2], length);
    if (window) filters = EMIT(b, Mul, filters, build_widened(b, window));
    Value *y =
        EMIT_WITH(b, Conv, ATTRS(ints_attr("strides", INTS(step))), build_transpose(b, x, INTS(0, 2, 1)), filters);
    y = EMIT(b, Reshape, build_transpose(b, y, INTS(0, 2, 1)), build_ints(b, INTS(0, 0, bins, 2)));
    out[0] = build_cast(b, y, node->in[0]->type.dtype);
    return OK;
}

const OpDef op_STFT = {.name = "STFT",
                       .signature = "T U T? U? -> T",
                       .types = {FLOAT_TYPES, INDEX_TYPES},
                       .attrs = "onesided:i",
                       .shape_inputs = BIT(STFT_STEP_IN) | BIT(STFT_LENGTH_IN),
                       .infer = stft_infer,
                       .eval = stft_eval,
                       .decompose = stft_decompose};
