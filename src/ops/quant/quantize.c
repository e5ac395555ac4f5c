/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear. */
#include "ops/quant/quantize.h"

#include "ops/ops.h"
#include "ops/shape/operands.h"

#include <math.h>

enum { X_IN, SCALE_IN, ZERO_POINT_IN };
enum {
    REAL_TYPES = FLOAT_TYPES & ~BIT(DT_F64),
    SCALE_TYPES = REAL_TYPES | BIT(DT_F8E8M0),
    QUANTIZED_TYPES =
        BYTE_TYPES | BIT(DT_I16) | BIT(DT_U16) | NARROW_INT_TYPES | (NARROW_FLOAT_TYPES & ~BIT(DT_F8E8M0)),
};

/* Here and below, a parameter with a step of 0 has a loop of its own, so that both become vector code. */
static ALWAYS_INLINE void round_by(int64_t step, int64_t count, const double *xs, const double *zero_points,
                                   double lowest, double highest, int64_t *restrict codes) {
    for (int64_t i = 0; i < count; i++) {
        const double code = rint(xs[i]) + zero_points[i * step], raised = code > lowest ? code : lowest;
        codes[i] = (int32_t)(raised < highest ? raised : highest);
    }
}

VECTORIZED static void round_to_codes(DType dtype, int64_t count, const double *xs, const double *zero_points,
                                      int64_t step, int64_t *codes) {
    const double lowest = (double)dtype_int_min(dtype), highest = (double)dtype_int_max(dtype);
    if (step)
        round_by(1, count, xs, zero_points, lowest, highest, codes);
    else
        round_by(0, count, xs, zero_points, lowest, highest, codes);
}

void store_quantized(DType dtype, void *data, int64_t count, const double *xs, const double *zero_points,
                     int64_t zero_point_step, bool saturates) {
    if (dtype_is_float(dtype)) {
        for (int64_t i = 0; i < count; i++) {
            const double zero_point = zero_points[i * zero_point_step]; /* adding 0 would lose the sign of a zero */
            ((uint8_t *)data)[i] =
                (uint8_t)minifloat_encode(dtype, zero_point != 0 ? xs[i] + zero_point : xs[i], saturates);
        }
        return;
    }
    int64_t codes[QUANT_CHUNK];
    for (int64_t start = 0; start < count; start += QUANT_CHUNK) {
        const int64_t length = min_i64(count - start, QUANT_CHUNK);
        round_to_codes(dtype, length, xs + start, zero_points + start * zero_point_step, zero_point_step, codes);
        store_ints(dtype, (char *)data + (size_t)start * dtype_size(dtype), length, codes);
    }
}

/* A single scale serves the whole tensor, whatever the attributes say. */
static Status infer_granularity(InferCtx *c) {
    const Shape *x = &c->in[X_IN]->shape, *scale = &c->in[SCALE_IN]->shape;
    const int64_t block_size = attr_int(c->attrs, "block_size", 0);
    c->out[0].shape = *x;
    if (block_size < 0) return fail(c->diag, "block_size is %" PRId64 ", but must not be negative", block_size);
    if (scale->rank == UNRANKED) return OK;
    if (may_be_single(scale)) return shape_is_static(scale) ? check_single(c, ZERO_POINT_IN, "the zero point") : OK;
    if (x->rank == UNRANKED) return OK;

    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 1), x->rank, &axis));
    Shape expected = block_size ? *x : SHAPE(x->dims[axis]);
    if (block_size) expected.dims[axis] = dim_ceil_div(c->dims, x->dims[axis], block_size);
    TRY(check_shape(c, SCALE_IN, "the scale", &expected));
    return check_shape(c, ZERO_POINT_IN, "the zero point", &expected);
}

/* A 0 stands for the default. */
static Status read_dtype(const InferCtx *c, const char *name, DType fallback, DTypeSet allowed, DType *dtype) {
    return attr_dtype(c->diag, attr_int(c->attrs, name, 0) ? c->attrs : NO_ATTRS, name, fallback, allowed, dtype);
}

static Status quantize_infer(InferCtx *c) {
    const Type *zero_point = c->in[ZERO_POINT_IN];
    DType precision;
    TRY(read_dtype(c, "precision", DT_F32, FLOAT_TYPES, &precision));
    TRY(read_dtype(c, "output_dtype", zero_point ? zero_point->dtype : DT_U8, QUANTIZED_TYPES, &c->out[0].dtype));
    if (zero_point && zero_point->dtype != c->out[0].dtype)
        return fail(c->diag, "output_dtype is %s, but the zero point is %s", dtype_name(c->out[0].dtype),
                    dtype_name(zero_point->dtype));
    return infer_granularity(c);
}

static Status dequantize_infer(InferCtx *c) {
    TRY(read_dtype(c, "output_dtype", c->in[SCALE_IN]->dtype, REAL_TYPES, &c->out[0].dtype));
    return infer_granularity(c);
}

/* Up to QUANT_CHUNK adjacent elements. They share their parameters if the step is 0. */
typedef struct {
    int64_t count, step;
    double *restrict xs;
    const double *scales, *zero_points;
    char *y;
} Run;

typedef struct {
    const Tensor *x, *y;
    const double *scales, *zero_points;
    void (*convert)(const Run *run, DType dtype, const void *options);
    const void *options;
} Conversion;

static void convert_run(const Conversion *job, int64_t first, int64_t count, int64_t parameter, int64_t step) {
    double xs[QUANT_CHUNK];
    for (int64_t done = 0; done < count; done += QUANT_CHUNK) {
        const int64_t at = parameter + done * step;
        const Run run = {min_i64(count - done, QUANT_CHUNK), step, xs, job->scales + at, job->zero_points + at,
                         tensor_at(job->y, first + done)};
        load_reals(job->x->dtype, tensor_at(job->x, first + done), 1, run.count, xs);
        job->convert(&run, job->y->dtype, job->options);
    }
}

/* Takes the elements in the longest runs along which the parameters stay, or advance by one. */
static Status convert_tensor(EvalCtx *c, Conversion job) {
    const Tensor *scale = c->in[SCALE_IN], *zero_point = c->in[ZERO_POINT_IN];
    job.x = c->in[X_IN];
    job.y = &c->out[0];
    job.scales = tensor_reals(c->scratch, scale);
    job.zero_points = zero_point ? tensor_reals(c->scratch, zero_point) : NEW_ARRAY(c->scratch, double, scale->count);
    if (scale->count == 1) {
        convert_run(&job, 0, job.x->count, 0, 0);
        return OK;
    }
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 1), job.x->shape.rank, &axis));
    const AxisView view = axis_view(&job.x->shape, axis);
    const int64_t block = min_i64(attr_int(c->attrs, "block_size", 0), view.length);
    const int64_t blocks = block ? scale->shape.dims[axis] : 0;
    const int64_t rows_per_run = view.inner > 1 ? 1 : block ? block : view.length;
    const int64_t step = block ? view.inner > 1 : view.inner == 1;
    for (int64_t outer = 0; outer < view.outer; outer++)
        for (int64_t row = 0; row < view.length; row += rows_per_run)
            convert_run(&job, (outer * view.length + row) * view.inner,
                        min_i64(rows_per_run, view.length - row) * view.inner,
                        block ? (outer * blocks + row / block) * view.inner : row, step);
    return OK;
}

typedef struct {
    DType precision;
    bool saturates;
} Rounding;

static ALWAYS_INLINE double rounded(DType dtype, double x) {
    return dtype == DT_F64 ? x : minifloat_decode(dtype, minifloat_encode(dtype, x, false));
}

static ALWAYS_INLINE void divide_by(int64_t step, DType precision, Run run) {
    for (int64_t i = 0; i < run.count; i++) {
        const double x = run.xs[i], scale = run.scales[i * step];
        run.xs[i] = precision == DT_F32 ? (float)x / (float)scale
                                        : rounded(precision, rounded(precision, x) / rounded(precision, scale));
    }
}

VECTORIZED static void quantize_run(const Run *run, DType dtype, const void *options) {
    const Rounding *rounding = options;
    if (rounding->precision != DT_F32)
        divide_by(run->step, rounding->precision, *run);
    else if (run->step)
        divide_by(1, DT_F32, *run);
    else
        divide_by(0, DT_F32, *run);
    store_quantized(dtype, run->y, run->count, run->xs, run->zero_points, run->step, rounding->saturates);
}

static Status quantize_eval(EvalCtx *c) {
    const DType asked = (DType)attr_int(c->attrs, "precision", 0), of_scale = c->in[SCALE_IN]->dtype;
    const Rounding rounding = {asked                             ? asked
                               : dtype_in(of_scale, FLOAT_TYPES) ? of_scale
                                                                 : DT_F32,
                               attr_int(c->attrs, "saturate", 1)};
    return convert_tensor(c, (Conversion){.convert = quantize_run, .options = &rounding});
}

static ALWAYS_INLINE void multiply_by(int64_t step, Run run) {
    for (int64_t i = 0; i < run.count; i++)
        run.xs[i] = (float)(run.xs[i] - run.zero_points[i * step]) * (float)run.scales[i * step];
}

VECTORIZED static void dequantize_run(const Run *run, DType dtype, const void *options) {
    (void)options;
    if (run->step)
        multiply_by(1, *run);
    else
        multiply_by(0, *run);
    store_reals(dtype, run->y, run->count, run->xs);
}

static Status dequantize_eval(EvalCtx *c) { return convert_tensor(c, (Conversion){.convert = dequantize_run}); }

const OpDef op_QuantizeLinear = {.name = "QuantizeLinear",
                                 .signature = "T U V? -> _",
                                 .types = {REAL_TYPES | BIT(DT_I32), SCALE_TYPES | BIT(DT_I32), QUANTIZED_TYPES},
                                 .attrs = "axis:i block_size:i output_dtype:i precision:i saturate:i",
                                 .flags = OP_ANY_RANK,
                                 .infer = quantize_infer,
                                 .eval = quantize_eval};

const OpDef op_DequantizeLinear = {.name = "DequantizeLinear",
                                   .signature = "T U T? -> _",
                                   .types = {QUANTIZED_TYPES | BIT(DT_I32), SCALE_TYPES},
                                   .attrs = "axis:i block_size:i output_dtype:i",
                                   .flags = OP_ANY_RANK,
                                   .infer = dequantize_infer,
                                   .eval = dequantize_eval};

static Status dynamic_quantize_infer(InferCtx *c) {
    c->out[0].shape = c->in[0]->shape;
    c->out[1].shape = c->out[2].shape = SCALAR_SHAPE;
    return OK;
}

/* Widens a range around zero to hold the elements; a NaN stays in `high`. Floats may not be reordered, so the lanes are
 * spelled out. */
VECTORIZED static void find_range(const float *xs, int64_t count, float *low, float *high) {
    enum { LANES = 64 };
    float lows[LANES] = {0}, highs[LANES] = {0};
    for (int64_t done = 0; done < count; done += LANES)
        for (int64_t i = 0, length = min_i64(count - done, LANES); i < length; i++) {
            lows[i] = xs[done + i] < lows[i] ? xs[done + i] : lows[i];
            highs[i] = xs[done + i] > highs[i] || isnan(xs[done + i]) ? xs[done + i] : highs[i];
        }
    for (int i = 0; i < LANES; i++) {
        *low = lows[i] < *low ? lows[i] : *low;
        *high = highs[i] > *high || isnan(highs[i]) ? highs[i] : *high;
    }
}

void store_dynamic_parameters(float low, float high, const Tensor *scale, const Tensor *zero_point) {
    const float step = high == low ? 1 : (high - low) / UINT8_MAX;
    tensor_set_real(scale, 0, step);
    store_quantized(DT_U8, zero_point->data, 1, &(double){-low / step}, &(double){0}, 0, true);
}

static Status dynamic_quantize_eval(EvalCtx *c) {
    float low = 0, high = 0;
    find_range(c->in[0]->data, c->in[0]->count, &low, &high);
    store_dynamic_parameters(low, high, &c->out[1], &c->out[2]);

    const Conversion job = {c->in[0],
                            &c->out[0],
                            &(double){tensor_real(&c->out[1], 0)},
                            &(double){tensor_real(&c->out[2], 0)},
                            quantize_run,
                            &(Rounding){DT_F32, true}};
    convert_run(&job, 0, c->in[0]->count, 0, 0);
    return OK;
}

const OpDef op_DynamicQuantizeLinear = {.name = "DynamicQuantizeLinear",
                                        .signature = "f32 -> u8 f32 u8",
                                        .flags = OP_ANY_RANK,
                                        .infer = dynamic_quantize_infer,
                                        .eval = dynamic_quantize_eval};
