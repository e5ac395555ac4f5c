/* GridSample. A grid's coordinates run from -1 to 1, innermost axis first. */
#include "ops/image/grid.h"

#include "ir/walk.h"
#include "ops/image/interpolate.h"
#include "ops/math/build.h"
#include "ops/nn/window.h"
#include "ops/ops.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"

enum { WIDEST_FILTER = 4, LONGEST_RUN = 128, TAPS_PER_RUN = 2048 };
static const int filter_widths[] = {[GRID_LINEAR] = 2, [GRID_NEAREST] = 1, [GRID_CUBIC] = WIDEST_FILTER};

static Status read_sampler(Diag *diag, Attrs attrs, Sampler *s) {
    int filter, padding;
    TRY(attr_choice(diag, attrs, "mode", "linear nearest cubic", &filter));
    TRY(attr_choice(diag, attrs, "padding_mode", "zeros border reflection", &padding));
    *s = (Sampler){(GridFilter)filter, (GridPadding)padding, attr_int(attrs, "align_corners", 0)};
    return OK;
}

Status sampler_resolve(Diag *diag, Attrs attrs, Ints sizes, DType grid, Sampler *s) {
    TRY(read_sampler(diag, attrs, s));
    s->sizes = sizes;
    s->is_single = grid != DT_F64;
    s->taps = 1;
    for (int axis = 0; axis < sizes.count; axis++)
        s->taps *= filter_widths[s->filter];
    s->longest_run = min_i64(ceil_div(TAPS_PER_RUN, s->taps), LONGEST_RUN);
    return OK;
}

static Status grid_sample_infer(InferCtx *c) {
    const Shape *x = &c->in[0]->shape, *grid = &c->in[1]->shape;
    Sampler s;
    TRY(read_sampler(c->diag, c->attrs, &s));
    TRY(check_spatial(c->diag, x));
    if (s.filter != GRID_NEAREST && !dtype_in(c->in[0]->dtype, NUMBER_TYPES | BIT(DT_BOOL)))
        return fail_as(ERROR_UNSUPPORTED, c->diag, "%s elements cannot be interpolated", dtype_name(c->in[0]->dtype));
    Shape *y = &c->out[0].shape, expected = shape_unknown(x->rank);
    expected.dims[0] = x->dims[0];
    expected.dims[x->rank - 1] = x->rank - 2;
    TRY(check_shape(c, 1, "the grid", &expected));
    *y = SHAPE(dim_either(x->dims[0], grid->dims[0]), x->dims[1]);
    return shape_splice(c->diag, y, 2, 0, (Ints){grid->dims + 1, x->rank - 2});
}

/* In pixels. What is absurdly far, or NaN, becomes merely very far. */
static ALWAYS_INLINE double pixel_coordinate(bool is_single, double unaligned, double given, double size) {
    const double shifted = round_to_single(is_single, given + 1);
    const double stretched = round_to_single(is_single, shifted * (size - 1 + unaligned));
    const double x = round_to_single(is_single, stretched - unaligned) / 2;
    return x > 0x1p52 ? 0x1p52 : x >= -0x1p52 ? x : -0x1p52;
}

/* The mirrors stand on the centres of the outermost pixels, or on their outer edges. */
static int64_t reflected_index(const Sampler *s, int64_t index, int64_t size) {
    if (index >= 0 && index < size) return index;
    const int64_t period = 2 * (size - s->aligns_corners), phase = index - floor_div(index, period) * period;
    return phase < size ? phase : period - phase - !s->aligns_corners;
}

/* Each index becomes the pixel that stands in for it, or -1 for a zero. */
static ALWAYS_INLINE void pad_indices(const Sampler *s, int64_t size, int64_t count, int64_t *indices) {
    if (s->padding == GRID_ZEROS || !size)
        for (int64_t i = 0; i < count; i++)
            indices[i] = (uint64_t)indices[i] < (uint64_t)size ? indices[i] : -1;
    else if (s->padding == GRID_BORDER || size == 1)
        for (int64_t i = 0; i < count; i++)
            indices[i] = clamp_i64(indices[i], 0, size - 1);
    else
        for (int64_t i = 0; i < count; i++)
            indices[i] = reflected_index(s, indices[i], size);
}

typedef struct {
    int64_t indices[WIDEST_FILTER][LONGEST_RUN];
    double weights[WIDEST_FILTER][LONGEST_RUN];
} AxisTaps;

static ALWAYS_INLINE void find_axis_taps(const Sampler *s, int64_t size, int64_t count, double *x, AxisTaps *along) {
    const double unaligned = !s->aligns_corners;
    for (int64_t i = 0; s->is_single && i < count; i++)
        x[i] = pixel_coordinate(true, unaligned, x[i], (double)size);
    for (int64_t i = 0; !s->is_single && i < count; i++)
        x[i] = pixel_coordinate(false, unaligned, x[i], (double)size);
    for (int64_t i = 0; s->filter == GRID_NEAREST && i < count; i++)
        x[i] = nearbyint(x[i]);
    const int width = filter_widths[s->filter];
    for (int t = 0; t < width; t++) {
        const int shift = t - (width - 1) / 2;
        for (int64_t i = 0; i < count; i++)
            along->indices[t][i] = (int64_t)floor(x[i]) + shift;
        pad_indices(s, size, count, along->indices[t]);
        if (s->filter == GRID_CUBIC)
            for (int64_t i = 0; i < count; i++)
                along->weights[t][i] = cubic_weight(floor(x[i]) + shift - x[i], -0.75);
        else
            for (int64_t i = 0; i < count; i++)
                along->weights[t][i] = linear_weight(floor(x[i]) + shift - x[i]);
    }
}

/* Multiplies the `taps` of the axes so far by those of one more. From the back, so that they grow in place. */
VECTORIZED static void add_axis_taps(const Sampler *s, int64_t size, int64_t count, double *coordinates, int64_t taps,
                                     int64_t *pixels, double *weights) {
    AxisTaps along;
    find_axis_taps(s, size, count, coordinates, &along);
    const int width = filter_widths[s->filter];
    for (int64_t t = taps * width - 1; t >= 0; t--) {
        const int64_t from = t / width * count, to = t * count, *indices = along.indices[t % width];
        for (int64_t i = 0; i < count; i++)
            pixels[to + i] = (pixels[from + i] | indices[i]) < 0 ? -1 : pixels[from + i] * size + indices[i];
        for (int64_t i = 0; i < count; i++)
            weights[to + i] = weights[from + i] * along.weights[t % width][i];
    }
}

void grid_taps(const Sampler *s, const Tensor *grid, int64_t first, int64_t count, int64_t *pixels, double *weights) {
    const int rank = s->sizes.count;
    fill_elements(pixels, &(int64_t){0}, count, sizeof *pixels);
    fill_elements(weights, &(double){1}, count, sizeof *weights);
    int64_t taps = 1;
    for (int axis = 0; axis < rank; axis++, taps *= filter_widths[s->filter]) {
        double coordinates[LONGEST_RUN];
        load_reals(grid->dtype, tensor_at(grid, first * rank + rank - 1 - axis), rank, count, coordinates);
        add_axis_taps(s, s->sizes.items[axis], count, coordinates, taps, pixels, weights);
    }
}

/* The taps of a run of grid points, which every channel uses. */
typedef struct {
    int64_t *pixels;
    double *weights;
    int64_t taps, count;
} Run;

static void interpolate_run(const Run *run, const double *plane, DType dtype, char *y) {
    double sums[LONGEST_RUN];
    for (int64_t i = 0; i < run->count; i++) {
        sums[i] = 0;
        for (int64_t t = i; t < run->taps * run->count; t += run->count)
            if (run->pixels[t] >= 0) sums[i] += run->weights[t] * plane[run->pixels[t]];
    }
    store_reals(dtype, y, run->count, sums);
}

static void copy_run(const Run *run, const char *plane, DType dtype, char *y) {
    const size_t size = dtype_size(dtype);
    for (int64_t i = 0; i < run->count; i++, y += size)
        memcpy(y, run->pixels[i] >= 0 ? plane + (size_t)run->pixels[i] * size : zero_element(dtype), size);
}

static Status grid_sample_eval(EvalCtx *c) {
    const Tensor *x = c->in[0], *grid = c->in[1], *y = &c->out[0];
    Sampler s;
    TRY(sampler_resolve(c->diag, c->attrs, spatial_dims(&x->shape), grid->dtype, &s));
    const int64_t channels = x->shape.dims[1], pixels = shape_span(&x->shape, 2, x->shape.rank);
    const int64_t points = shape_span(&y->shape, 2, y->shape.rank), room = s.longest_run * s.taps;
    const double *reals = s.filter == GRID_NEAREST ? NULL : tensor_reals(c->scratch, x);
    Run run = {NEW_ARRAY(c->scratch, int64_t, room), NEW_ARRAY(c->scratch, double, room), s.taps};
    for (int64_t item = 0; item < x->shape.dims[0]; item++)
        for (int64_t first = 0; first < points; first += s.longest_run) {
            run.count = min_i64(s.longest_run, points - first);
            grid_taps(&s, grid, item * points + first, run.count, run.pixels, run.weights);
            for (int64_t plane = item * channels; plane < (item + 1) * channels; plane++) {
                char *to = tensor_at(y, plane * points + first);
                if (s.filter == GRID_NEAREST)
                    copy_run(&run, tensor_at(x, plane * pixels), y->dtype, to);
                else
                    interpolate_run(&run, reals + plane * pixels, y->dtype, to);
            }
        }
    return OK;
}

/* A tap for every point of the grid. A weight of 1 is NULL. */
typedef struct {
    Value *offset, *weight;
} TapValues;

static Value *build_product(Builder *b, Value *x, Value *y) { return x && y ? EMIT(b, Mul, x, y) : x ? x : y; }
static Value *build_shifted(Builder *b, Value *x, double shift) {
    return shift == 0 ? x : EMIT(b, Add, x, build_scalar(b, x->type.dtype, shift));
}

/* As pad_indices(), on floats. */
static TapValues build_tap(Builder *b, const Sampler *s, Value *index, Value *weight, Value *size) {
    const DType dtype = index->type.dtype;
    if (s->padding == GRID_REFLECTION) {
        Value *period = build_scaled(b, build_shifted(b, size, -s->aligns_corners), 2);
        period = EMIT(b, Max, period, build_scalar(b, dtype, 1));
        Value *phase = EMIT(b, Sub, index, EMIT(b, Mul, EMIT(b, Floor, EMIT(b, Div, index, period)), period));
        index = EMIT(b, Min, phase, EMIT(b, Sub, build_shifted(b, period, -!s->aligns_corners), phase));
    }
    Value *inside = EMIT(b, Min, EMIT(b, Max, index, build_scalar(b, dtype, 0)), build_shifted(b, size, -1));
    if (s->padding == GRID_ZEROS)
        weight = build_product(b, weight, build_cast(b, EMIT(b, Equal, inside, index), dtype));
    return (TapValues){build_cast(b, inside, DT_I64), weight};
}

static void build_axis_taps(Builder *b, const Sampler *s, Value *given, Value *size, TapValues *taps) {
    Value *stretched = EMIT(b, Mul, build_shifted(b, given, 1), build_shifted(b, size, -s->aligns_corners));
    Value *x = build_scaled(b, build_shifted(b, stretched, -!s->aligns_corners), 0.5);
    if (s->filter == GRID_NEAREST) {
        taps[0] = build_tap(b, s, EMIT(b, Round, x), NULL, size);
        return;
    }
    Value *low = EMIT(b, Floor, x), *high = build_shifted(b, low, 1);
    taps[0] = build_tap(b, s, low, EMIT(b, Sub, high, x), size);
    taps[1] = build_tap(b, s, high, EMIT(b, Sub, x, low), size);
}

/* Gathers from planes of shape [batch, channels, pixels], with taps of shape [batch, 1, points]. */
static Status grid_sample_decompose(Builder *b, const Node *node, Value **out) {
    enum { MOST_AXES = 3 };
    Sampler s;
    TRY(read_sampler(b->diag, node->attrs, &s));
    Value *x = build_widened(b, node->in[0]), *grid = build_widened(b, node->in[1]);
    const int rank = value_rank(x) - 2, width = filter_widths[s.filter];
    if (s.filter == GRID_CUBIC || rank < 1 || rank > MOST_AXES || !dtype_is_float(x->type.dtype) ||
        is_channels_last(node->attrs))
        return fail_as(ERROR_UNSUPPORTED, b->diag, "only linear and nearest sampling of floats can be decomposed");
    Value *points = build_transpose(b, EMIT(b, Reshape, grid, build_ints(b, INTS(0, -1, rank))), INTS(0, 2, 1));

    TapValues taps[1 << MOST_AXES] = {{NULL}}, along[2] = {{NULL}};
    int count = 1;
    for (int axis = 0; axis < rank; axis++, count *= width) {
        Value *size = build_extent(b, x, axis + 2, axis + 3);
        Value *given = build_slice(b, points, 1, rank - 1 - axis, rank - axis);
        build_axis_taps(b, &s, given, build_cast(b, size, grid->type.dtype), along);
        for (int t = count - 1; t >= 0; t--) {
            const TapValues outer = {axis ? EMIT(b, Mul, taps[t].offset, size) : NULL, taps[t].weight};
            for (int i = 0; i < width; i++)
                taps[t * width + i] = (TapValues){axis ? EMIT(b, Add, outer.offset, along[i].offset) : along[i].offset,
                                                  build_product(b, outer.weight, along[i].weight)};
        }
    }

    Value *planes = EMIT(b, Reshape, x, build_ints(b, INTS(0, 0, -1))), *sum = NULL;
    Value *channels = build_size_list(b, VALUES(build_extent(b, x, 1, 2), build_ints(b, INTS(1))));
    for (int t = 0; t < count; t++) {
        Value *offsets = EMIT(b, Expand, taps[t].offset, channels);
        Value *term = EMIT_WITH(b, GatherElements, ATTRS(int_attr("axis", 2)), planes, offsets);
        if (taps[t].weight) term = EMIT(b, Mul, term, build_cast(b, taps[t].weight, x->type.dtype));
        sum = sum ? EMIT(b, Add, sum, term) : term;
    }
    Value *sizes =
        build_size_list(b, VALUES(build_ints(b, INTS(0, 0)), build_slice(b, EMIT(b, Shape, grid), 0, 1, -1)));
    out[0] = build_cast(b, EMIT(b, Reshape, sum, sizes), node->in[0]->type.dtype);
    return OK;
}

const OpDef op_GridSample = {.name = "GridSample",
                             .signature = "T U -> T",
                             .types = {0, FLOAT_TYPES},
                             .attrs = "align_corners:i mode:s padding_mode:s",
                             .flags = OP_HAS_LAYOUT,
                             .infer = grid_sample_infer,
                             .eval = grid_sample_eval,
                             .decompose = grid_sample_decompose};
