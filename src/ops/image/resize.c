#include "ops/image/resize.h"

#include "ir/walk.h"
#include "ops/index/slices.h"
#include "ops/ops.h"

#include <math.h>

enum { DATA, ROI, SCALES, SIZES };
typedef enum { STRETCH, NOT_LARGER, NOT_SMALLER } AspectPolicy;
/* A scale that is a multiple of 1/256 is applied exactly, which suits symbolic lengths too. */
enum { MAX_DENOMINATOR = 256 };

static Status read_attrs(Diag *diag, Attrs attrs, int rank, Resize *resize) {
    int mode, transform, rounding;
    TRY(attr_choice(diag, attrs, "mode", "nearest linear cubic", &mode));
    TRY(attr_choice(diag, attrs, "coordinate_transformation_mode",
                    "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric tf_crop_and_resize",
                    &transform));
    TRY(attr_choice(diag, attrs, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil", &rounding));
    const Ints axes = attr_ints(attrs, "axes");
    *resize = (Resize){.mode = (ResizeMode)mode,
                       .transform = (ResizeTransform)transform,
                       .rounding = (ResizeRounding)rounding,
                       .antialias = attr_int(attrs, "antialias", 0),
                       .exclude_outside = attr_int(attrs, "exclude_outside", 0),
                       .cubic_a = attr_float(attrs, "cubic_coeff_a", -0.75f),
                       .extrapolation = attr_float(attrs, "extrapolation_value", 0),
                       .rank = rank,
                       .listed_count = axes.count ? axes.count : rank};
    return listed_axes(diag, axes.count ? axes : (Ints){0}, resize->listed_count, rank, resize->listed);
}

static Dim whole_length(double length) { return length < 0x1p62 ? (int64_t)length : DIM_UNKNOWN; }

static Dim scaled_length(DimPool *pool, Dim length, double scale) {
    for (int64_t denominator = 1; denominator <= MAX_DENOMINATOR; denominator *= 2) {
        const double numerator = scale * (double)denominator;
        if (numerator == floor(numerator))
            return dim_div(pool, dim_mul(pool, length, whole_length(numerator)), denominator);
    }
    /* In float, so that 10 scaled by 0.7f is 7, as the model's author meant. */
    return dim_is_const(length) ? whole_length((float)scale * (float)length) : DIM_UNKNOWN;
}

static Status apply_scales(const InferCtx *c, Resize *resize) {
    TRY(check_shape(c, SCALES, "scales", &SHAPE(resize->listed_count)));
    const Tensor *scales = c->in[SCALES]->constant;
    for (int i = 0; scales && i < resize->listed_count; i++) {
        ResizeAxis *axis = &resize->axes[resize->listed[i]];
        axis->scale = tensor_real(scales, i);
        if (!(axis->scale > 0) || isinf(axis->scale))
            return fail(c->diag, "the scale of axis %d is %g, but must be positive and finite", resize->listed[i],
                        axis->scale);
        axis->to = scaled_length(c->dims, axis->from, axis->scale);
    }
    return OK;
}

static void keep_aspect_ratio(Resize *resize, AspectPolicy policy) {
    double scale = resize->axes[resize->listed[0]].scale;
    for (int i = 1; i < resize->listed_count; i++) {
        const double other = resize->axes[resize->listed[i]].scale;
        if (isnan(other) || (policy == NOT_LARGER ? other < scale : other > scale)) scale = other;
    }
    for (int i = 0; i < resize->listed_count; i++) {
        ResizeAxis *axis = &resize->axes[resize->listed[i]];
        axis->scale = scale;
        axis->to = dim_is_const(axis->from) ? whole_length(scale * (double)axis->from + 0.5) : DIM_UNKNOWN;
    }
}

static Status apply_sizes(const InferCtx *c, Resize *resize) {
    int policy;
    Ints sizes;
    TRY(attr_choice(c->diag, c->attrs, "keep_aspect_ratio_policy", "stretch not_larger not_smaller", &policy));
    TRY(known_vector(c, SIZES, "sizes", &sizes));
    TRY(check_length(c->diag, "sizes", sizes, resize->listed_count));
    for (int i = 0; i < sizes.count; i++) {
        ResizeAxis *axis = &resize->axes[resize->listed[i]];
        axis->to = sizes.items[i];
        if (dim_is_negative(axis->to) || (axis->from == 0 && dim_conflict(axis->to, 0)))
            return fail(c->diag, "axis %d of shape %s cannot be resized to %" PRId64, resize->listed[i],
                        shape_text(&c->in[DATA]->shape).text, axis->to);
        if (dim_equal(axis->from, axis->to))
            axis->scale = 1;
        else if (dim_is_const(axis->from) && dim_is_const(axis->to))
            axis->scale = (double)axis->to / (double)axis->from;
    }
    if (policy != STRETCH && sizes.count) keep_aspect_ratio(resize, (AspectPolicy)policy);
    return OK;
}

Status resize_resolve(const InferCtx *c, Resize *resize) {
    const Shape *shape = &c->in[DATA]->shape;
    TRY(read_attrs(c->diag, c->attrs, shape->rank, resize));
    resize->is_double = c->in[DATA]->dtype == DT_F64;
    for (int i = 0; i < shape->rank; i++)
        resize->axes[i] = (ResizeAxis){shape->dims[i], shape->dims[i], 1};
    for (int i = 0; i < resize->listed_count; i++)
        resize->axes[resize->listed[i]] = (ResizeAxis){shape->dims[resize->listed[i]], DIM_UNKNOWN, NAN};

    /* An empty tensor counts as omitted. */
    const Dim scales = element_count(c, SCALES), sizes = element_count(c, SIZES);
    if (dim_is_const(scales) && dim_is_const(sizes) && (scales == 0) == (sizes == 0))
        return fail(c->diag, "it needs exactly one of scales and sizes");
    if (dim_conflict(sizes, 0) || scales == 0) return apply_sizes(c, resize);
    return apply_scales(c, resize);
}

static Status resize_infer(InferCtx *c) {
    if (!is_ranked(c->in[DATA])) return OK;
    Resize resize;
    TRY(resize_resolve(c, &resize));
    const bool crops = resize.transform == TF_CROP_AND_RESIZE;
    if (crops && element_count(c, ROI) != 0) TRY(check_shape(c, ROI, "roi", &SHAPE(2 * (Dim)resize.listed_count)));
    if ((resize.mode != RESIZE_NEAREST || crops) && !dtype_in(c->in[DATA]->dtype, NUMBER_TYPES | BIT(DT_BOOL)))
        return fail_as(ERROR_UNSUPPORTED, c->diag, "%s elements cannot be interpolated or extrapolated",
                       dtype_name(c->in[DATA]->dtype));
    c->out[0].shape.rank = resize.rank;
    for (int i = 0; i < resize.rank; i++)
        c->out[0].shape.dims[i] = resize.axes[i].to;
    return OK;
}

/* For an integer type the values are rounded and saturated, in place. */
static void store_interpolated(const Tensor *y, double *reals) {
    if (dtype_is_int(y->dtype)) {
        const double low = (double)dtype_int_min(y->dtype);
        const double high = y->dtype == DT_U64 ? 0x1p64 : (double)dtype_int_max(y->dtype);
        for (int64_t i = 0; i < y->count; i++)
            reals[i] = reals[i] < low ? low : reals[i] > high ? high : nearbyint(reals[i]);
    }
    tensor_set_reals(y, reals);
}

static void interpolate_along(double *restrict y, const double *restrict x, AxisView view, const ResizeTable *table,
                              int64_t length) {
    for (int64_t outer = 0; outer < view.outer; outer++, x += view.length * view.inner)
        for (int64_t i = 0; i < length; i++) {
            const int64_t *indices = table->indices + i * table->taps;
            const double *weights = table->weights + i * table->taps;
            for (int64_t j = 0; j < view.inner; j++) {
                double sum = 0;
                for (int64_t t = 0; t < table->taps; t++)
                    sum += weights[t] * x[indices[t] * view.inner + j];
                *y++ = sum;
            }
        }
}

/* Lists the axes that change. Those that shrink come first, so that no pass makes more than the input or the output
 * holds; those that grow go from the inside out, so that the largest passes move whole rows. */
static int order_passes(const Resize *resize, const ResizeTable *tables, int *order) {
    int count = 0;
    for (int axis = 0; axis < resize->rank; axis++)
        if (tables[axis].taps && resize->axes[axis].to < resize->axes[axis].from) order[count++] = axis;
    for (int axis = resize->rank - 1; axis >= 0; axis--)
        if (tables[axis].taps && resize->axes[axis].to >= resize->axes[axis].from) order[count++] = axis;
    return count;
}

static void run_passes(EvalCtx *c, const Resize *resize, const ResizeTable *tables) {
    const Tensor *y = &c->out[0];
    int order[MAX_RANK];
    const int passes = order_passes(resize, tables, order);
    if (!passes) {
        memcpy(y->data, c->in[DATA]->data, tensor_bytes(y));
        return;
    }
    const bool moves = resize->mode == RESIZE_NEAREST;
    const size_t size = moves ? tensor_element_size(y) : sizeof(double);
    Shape shape = c->in[DATA]->shape;
    void *current = moves ? c->in[DATA]->data : tensor_reals(c->scratch, c->in[DATA]);
    for (int pass = 0; pass < passes; pass++) {
        const int axis = order[pass];
        const AxisView view = axis_view(&shape, axis);
        const int64_t length = shape.dims[axis] = y->shape.dims[axis];
        const size_t bytes = (size_t)shape_span(&shape, 0, shape.rank) * size;
        void *next = moves && pass == passes - 1 ? y->data : arena_data(c->scratch, bytes);
        if (moves)
            gather_along(next, current, view, (Positions){tables[axis].indices, length}, size);
        else
            interpolate_along(next, current, view, &tables[axis], length);
        current = next;
    }
    if (!moves) store_interpolated(y, current);
}

static void extrapolate(const Tensor *y, int axis, const bool *outside, double value) {
    int64_t element;
    store_interpolated(&(Tensor){.dtype = y->dtype, .count = 1, .data = &element}, &value);
    const Strides strides = dense_strides(&y->shape);
    Shape slice = y->shape;
    slice.dims[axis] = 1;
    for (int64_t i = 0; i < y->shape.dims[axis]; i++)
        if (outside[i])
            copy_strided(&slice, tensor_element_size(y), tensor_at(y, i * strides.of[axis]), strides, &element,
                         (Strides){0});
}

static Status resize_eval(EvalCtx *c) {
    const InferCtx operands = eval_context(c);
    Resize resize;
    TRY(resize_resolve(&operands, &resize));
    ResizeTable tables[MAX_RANK] = {0};
    for (int axis = 0; axis < resize.rank; axis++)
        tables[axis] = resize_table(c->scratch, &resize, c->in[ROI], axis);
    run_passes(c, &resize, tables);
    for (int axis = 0; axis < resize.rank; axis++)
        if (tables[axis].outside) extrapolate(&c->out[0], axis, tables[axis].outside, resize.extrapolation);
    return OK;
}

const OpDef op_Resize = {.name = "Resize",
                         .signature = "T U? f32? i64? -> T",
                         .types = {0, FLOAT_TYPES},
                         .attrs = "antialias:i axes:I coordinate_transformation_mode:s cubic_coeff_a:f "
                                  "exclude_outside:i extrapolation_value:f keep_aspect_ratio_policy:s mode:s "
                                  "nearest_mode:s",
                         .flags = OP_ANY_RANK,
                         .shape_inputs = BIT(SCALES) | BIT(SIZES),
                         .infer = resize_infer,
                         .eval = resize_eval};
