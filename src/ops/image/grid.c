/* GridSample, and AffineGrid, which makes grids for it. A grid's coordinates run from -1 to 1, innermost axis first. */
#include "ir/walk.h"
#include "ops/image/interpolate.h"
#include "ops/math/build.h"
#include "ops/nn/window.h"
#include "ops/ops.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"

typedef enum { LINEAR, NEAREST, CUBIC } Filter;
typedef enum { ZEROS, BORDER, REFLECTION } Padding;
enum { WIDEST_FILTER = 4 };
static const int filter_widths[] = {[LINEAR] = 2, [NEAREST] = 1, [CUBIC] = WIDEST_FILTER};

typedef struct {
    Filter filter;
    Padding padding;
    bool aligns_corners, is_single;
    Ints sizes; /* of the input's spatial axes */
} Sampler;

static Status read_sampler(Diag *diag, Attrs attrs, Sampler *s) {
    int filter, padding;
    TRY(attr_choice(diag, attrs, "mode", "linear nearest cubic", &filter));
    TRY(attr_choice(diag, attrs, "padding_mode", "zeros border reflection", &padding));
    *s = (Sampler){(Filter)filter, (Padding)padding, attr_int(attrs, "align_corners", 0)};
    return OK;
}

static Status grid_sample_infer(InferCtx *c) {
    const Shape *x = &c->in[0]->shape, *grid = &c->in[1]->shape;
    Sampler s;
    TRY(read_sampler(c->diag, c->attrs, &s));
    TRY(check_spatial(c->diag, x));
    if (s.filter != NEAREST && !dtype_in(c->in[0]->dtype, NUMBER_TYPES | BIT(DT_BOOL)))
        return fail_as(ERROR_UNSUPPORTED, c->diag, "%s elements cannot be interpolated", dtype_name(c->in[0]->dtype));
    Shape *y = &c->out[0].shape, expected = shape_unknown(x->rank);
    expected.dims[0] = x->dims[0];
    expected.dims[x->rank - 1] = x->rank - 2;
    TRY(check_shape(c, 1, "the grid", &expected));
    *y = SHAPE(dim_either(x->dims[0], grid->dims[0]), x->dims[1]);
    return shape_splice(c->diag, y, 2, 0, (Ints){grid->dims + 1, x->rank - 2});
}

/* In pixels. What is absurdly far, or NaN, becomes merely very far. */
static double pixel_coordinate(const Sampler *s, double given, int64_t size) {
    const double shifted = round_to_single(s->is_single, given + 1);
    const double stretched = round_to_single(s->is_single, shifted * (double)(size - s->aligns_corners));
    const double x = (s->aligns_corners ? stretched : round_to_single(s->is_single, stretched - 1)) / 2;
    return x > 0x1p52 ? 0x1p52 : x >= -0x1p52 ? x : -0x1p52;
}

/* The pixel that stands in for an index, or -1 for a zero. */
static int64_t padded_index(const Sampler *s, int64_t index, int64_t size) {
    if (index >= 0 && index < size) return index;
    if (s->padding == ZEROS || !size) return -1;
    if (s->padding == BORDER || size == 1) return clamp_i64(index, 0, size - 1);
    /* The mirrors stand on the centres of the outermost pixels, or on their outer edges. */
    const int64_t period = 2 * (size - s->aligns_corners), phase = index - floor_div(index, period) * period;
    return phase < size ? phase : period - phase - !s->aligns_corners;
}

typedef struct {
    int64_t offset;
    double weight;
} Tap;

/* The pixels of a plane that one grid point reads; those that are zeros are left out. Returns their number. */
static int64_t point_taps(const Sampler *s, const double *point, Tap *taps) {
    const int width = filter_widths[s->filter];
    int64_t count = 1;
    taps[0] = (Tap){0, 1};
    for (int axis = 0; axis < s->sizes.count; axis++) {
        const int64_t size = s->sizes.items[axis];
        const double x = pixel_coordinate(s, point[s->sizes.count - 1 - axis], size);
        const int64_t first = s->filter == NEAREST ? (int64_t)nearbyint(x) : (int64_t)floor(x) - width / 2 + 1;
        Tap along[WIDEST_FILTER];
        int found = 0;
        for (int64_t i = first; i < first + width; i++) {
            const double distance = (double)i - x;
            along[found] = (Tap){padded_index(s, i, size),
                                 s->filter == CUBIC ? cubic_weight(distance, -0.75) : linear_weight(distance)};
            found += along[found].offset >= 0;
        }
        /* From the back, so that the product of the axes so far grows in place. */
        for (int64_t t = count - 1; t >= 0; t--)
            for (int i = found - 1; i >= 0; i--)
                taps[t * found + i] = (Tap){taps[t].offset * size + along[i].offset, taps[t].weight * along[i].weight};
        count *= found;
    }
    return count;
}

/* The taps of a run of grid points, which every channel uses: those of point i end at ends[i]. */
typedef struct {
    Tap *taps;
    int64_t *ends, count;
} Run;

static void interpolate_run(const Run *run, const double *plane, double *y) {
    for (int64_t i = 0, t = 0; i < run->count; i++) {
        double sum = 0;
        for (; t < run->ends[i]; t++)
            sum += run->taps[t].weight * plane[run->taps[t].offset];
        y[i] = sum;
    }
}

static void copy_run(const Run *run, DType dtype, const char *plane, char *y) {
    const size_t size = dtype_size(dtype);
    for (int64_t i = 0, t = 0; i < run->count; t = run->ends[i++], y += size)
        memcpy(y, t < run->ends[i] ? plane + (size_t)run->taps[t].offset * size : zero_element(dtype), size);
}

static Status grid_sample_eval(EvalCtx *c) {
    enum { TAPS_PER_RUN = 2048 };
    const Tensor *x = c->in[0], *y = &c->out[0];
    Sampler s;
    TRY(read_sampler(c->diag, c->attrs, &s));
    s.sizes = spatial_dims(&x->shape);
    s.is_single = c->in[1]->dtype != DT_F64;
    int64_t most_taps = 1;
    for (int axis = 0; axis < s.sizes.count; axis++)
        most_taps *= filter_widths[s.filter];

    const int64_t channels = x->shape.dims[1], pixels = shape_span(&x->shape, 2, x->shape.rank);
    const int64_t points = shape_span(&y->shape, 2, y->shape.rank), longest = ceil_div(TAPS_PER_RUN, most_taps);
    const double *point = tensor_reals(c->scratch, c->in[1]);
    const double *reals = s.filter == NEAREST ? NULL : tensor_reals(c->scratch, x);
    double *results = NEW_ARRAY(c->scratch, double, longest);
    Run run = {NEW_ARRAY(c->scratch, Tap, longest * most_taps), NEW_ARRAY(c->scratch, int64_t, longest)};
    for (int64_t item = 0; item < x->shape.dims[0]; item++)
        for (int64_t first = 0; first < points; first += longest) {
            run.count = min_i64(longest, points - first);
            for (int64_t i = 0, end = 0; i < run.count; i++, point += s.sizes.count)
                run.ends[i] = end += point_taps(&s, point, run.taps + end);
            for (int64_t plane = item * channels; plane < (item + 1) * channels; plane++) {
                char *to = tensor_at(y, plane * points + first);
                if (reals) {
                    interpolate_run(&run, reals + plane * pixels, results);
                    store_reals(y->dtype, to, run.count, results);
                } else {
                    copy_run(&run, y->dtype, tensor_at(x, plane * pixels), to);
                }
            }
        }
    return OK;
}

/* A Tap for every point of the grid. A weight of 1 is NULL. */
typedef struct {
    Value *offset, *weight;
} TapValues;

static Value *build_product(Builder *b, Value *x, Value *y) { return x && y ? EMIT(b, Mul, x, y) : x ? x : y; }
static Value *build_shifted(Builder *b, Value *x, double shift) {
    return shift == 0 ? x : EMIT(b, Add, x, build_scalar(b, x->type.dtype, shift));
}

/* As padded_index(), on floats. */
static TapValues build_tap(Builder *b, const Sampler *s, Value *index, Value *weight, Value *size) {
    const DType dtype = index->type.dtype;
    if (s->padding == REFLECTION) {
        Value *period = build_scaled(b, build_shifted(b, size, -s->aligns_corners), 2);
        period = EMIT(b, Max, period, build_scalar(b, dtype, 1));
        Value *phase = EMIT(b, Sub, index, EMIT(b, Mul, EMIT(b, Floor, EMIT(b, Div, index, period)), period));
        index = EMIT(b, Min, phase, EMIT(b, Sub, build_shifted(b, period, -!s->aligns_corners), phase));
    }
    Value *inside = EMIT(b, Min, EMIT(b, Max, index, build_scalar(b, dtype, 0)), build_shifted(b, size, -1));
    if (s->padding == ZEROS) weight = build_product(b, weight, build_cast(b, EMIT(b, Equal, inside, index), dtype));
    return (TapValues){build_cast(b, inside, DT_I64), weight};
}

static void build_axis_taps(Builder *b, const Sampler *s, Value *given, Value *size, TapValues *taps) {
    Value *stretched = EMIT(b, Mul, build_shifted(b, given, 1), build_shifted(b, size, -s->aligns_corners));
    Value *x = build_scaled(b, build_shifted(b, stretched, -!s->aligns_corners), 0.5);
    if (s->filter == NEAREST) {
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
    if (s.filter == CUBIC || rank < 1 || rank > MOST_AXES || !dtype_is_float(x->type.dtype))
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
                             .infer = grid_sample_infer,
                             .eval = grid_sample_eval,
                             .decompose = grid_sample_decompose};

static Status affine_grid_infer(InferCtx *c) {
    Shape size;
    TRY(given_shape(c, 1, "size", &size));
    if (size.rank == UNRANKED) return OK;
    if (size.rank != 4 && size.rank != 5) return fail(c->diag, "size has %d elements, but needs 4 or 5", size.rank);
    const int rank = size.rank - 2;
    TRY(check_shape(c, 0, "theta", &SHAPE(size.dims[0], rank, rank + 1)));
    c->out[0].shape = SHAPE(dim_either(c->in[0]->shape.dims[0], size.dims[0]), rank);
    return shape_splice(c->diag, &c->out[0].shape, 1, 0, spatial_dims(&size));
}

static double grid_coordinate(int64_t index, int64_t size, bool aligns_corners) {
    if (size == 1) return aligns_corners ? -1 : 0;
    return (double)(2 * index + !aligns_corners) / (double)(size - aligns_corners) - 1;
}

static Status affine_grid_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    const int rank = y->shape.rank - 2;
    const bool aligns_corners = attr_int(c->attrs, "align_corners", 0);
    const double *thetas = tensor_reals(c->scratch, c->in[0]);
    double *grid = NEW_ARRAY(c->scratch, double, y->count), *next = grid;
    int64_t index[MAX_RANK] = {0}; /* the item of the batch, then the point */
    do {
        double point[MAX_SPATIAL];
        for (int i = 0; i < rank; i++)
            point[i] = grid_coordinate(index[rank - i], y->shape.dims[rank - i], aligns_corners);
        const double *row = thetas + index[0] * rank * (rank + 1);
        for (int i = 0; i < rank; i++, row += rank + 1, next++) {
            *next = row[rank];
            for (int j = 0; j < rank; j++)
                *next += row[j] * point[j];
        }
    } while (next_index(rank + 1, y->shape.dims, index));
    tensor_set_reals(y, grid);
    return OK;
}

const OpDef op_AffineGrid = {.name = "AffineGrid",
                             .signature = "T i64 -> T",
                             .types = {FLOAT_TYPES},
                             .attrs = "align_corners:i",
                             .shape_inputs = BIT(1),
                             .infer = affine_grid_infer,
                             .eval = affine_grid_eval};
