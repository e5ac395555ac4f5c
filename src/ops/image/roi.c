/* RoiAlign and MaxRoiPool: each region of interest is cut into a grid of bins, and each bin is pooled. */
#include "ops/image/roi.h"

#include "ops/image/interpolate.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

enum { IMAGES, REGIONS, BATCH_INDICES };
/* Samples along one side of a bin, as asked for and as a region's size may imply. They bound the work. */
enum { MAX_SAMPLING_RATIO = 256, MAX_SAMPLES = 1 << 20 };

static Status pooled_shape(InferCtx *c, int64_t region_length, int64_t height, int64_t width) {
    TRY(check_shape(c, IMAGES, "the input", &SHAPE(DIM_UNKNOWN, DIM_UNKNOWN, DIM_UNKNOWN, DIM_UNKNOWN)));
    TRY(check_shape(c, REGIONS, "rois", &SHAPE(DIM_UNKNOWN, region_length)));
    if (height < 1 || width < 1) return fail(c->diag, "the pooled size is %" PRId64 " by %" PRId64, height, width);
    c->out[0].shape = SHAPE(c->in[REGIONS]->shape.dims[0], c->in[IMAGES]->shape.dims[1], height, width);
    return OK;
}

static Status check_image(Diag *diag, int64_t index, int64_t count) {
    if (index >= 0 && index < count) return OK;
    return fail(diag, "batch index %" PRId64 " is out of range for a batch of %" PRId64, index, count);
}

typedef struct {
    int takes_max, is_unshifted;
    int64_t sampling_ratio;
    double scale;
} Alignment;

static Status read_alignment(Diag *diag, Attrs attrs, Alignment *a) {
    *a = (Alignment){.sampling_ratio = attr_int(attrs, "sampling_ratio", 0),
                     .scale = attr_float(attrs, "spatial_scale", 1)};
    if (a->sampling_ratio > MAX_SAMPLING_RATIO)
        return fail_as(ERROR_UNSUPPORTED, diag, "sampling_ratio is %" PRId64 ", but the limit is %d", a->sampling_ratio,
                       MAX_SAMPLING_RATIO);
    TRY(attr_choice(diag, attrs, "mode", "avg max", &a->takes_max));
    return attr_choice(diag, attrs, "coordinate_transformation_mode", "half_pixel output_half_pixel", &a->is_unshifted);
}

static Status roi_align_infer(InferCtx *c) {
    Alignment a;
    TRY(read_alignment(c->diag, c->attrs, &a));
    TRY(pooled_shape(c, 4, attr_int(c->attrs, "output_height", 1), attr_int(c->attrs, "output_width", 1)));
    return check_shape(c, BATCH_INDICES, "batch_indices", &SHAPE(c->out[0].shape.dims[0]));
}

static Status place_side(Diag *diag, const Alignment *a, bool is_single, double from, double to, int64_t bins,
                         RoiSide *side) {
    const double shift = a->is_unshifted ? 0 : 0.5;
    const double start = round_to_single(is_single, from * a->scale) - shift;
    double extent = round_to_single(is_single, round_to_single(is_single, to * a->scale) - shift - start);
    if (a->is_unshifted && extent < 1) extent = 1;
    const double bin = round_to_single(is_single, extent / (double)bins);
    if (a->sampling_ratio <= 0 && bin > MAX_SAMPLES)
        return fail_as(ERROR_UNSUPPORTED, diag, "a region's bins span %g pixels, but the limit is %d", bin,
                       MAX_SAMPLES);

    side->per_bin = a->sampling_ratio > 0 ? a->sampling_ratio : bin > 0 ? (int64_t)ceil(bin) : 0;
    side->start = start;
    side->bin = bin;
    return OK;
}

Status place_rois(Diag *diag, Attrs attrs, int64_t batch, const Dim *sizes, const Tensor *regions,
                  const Tensor *batch_indices, Roi *rois) {
    Alignment a;
    TRY(read_alignment(diag, attrs, &a));
    const int64_t bins[] = {attr_int(attrs, "output_height", 1), attr_int(attrs, "output_width", 1)};
    for (int64_t r = 0; r < batch_indices->count; r++) {
        rois[r].image = tensor_int(batch_indices, r);
        TRY(check_image(diag, rois[r].image, batch));
        double corners[4];
        load_reals(regions->dtype, tensor_at(regions, 4 * r), 1, 4, corners);
        for (int i = VERTICAL; i <= HORIZONTAL; i++) {
            rois[r].sides[i].size = sizes[i];
            TRY(place_side(diag, &a, regions->dtype != DT_F64, corners[1 - i], corners[3 - i], bins[i],
                           &rois[r].sides[i]));
        }
    }
    return OK;
}

bool roi_sample(const RoiSide *side, int64_t bin, int64_t i, RoiSample *sample) {
    const double at = side->start + side->bin * ((double)bin + ((double)i + 0.5) / (double)side->per_bin);
    if (!side->size || !(at >= -1 && at <= (double)side->size)) return false;
    const double last = (double)side->size - 1, x = at < 0 ? 0 : at > last ? last : at;
    const int64_t low = (int64_t)x;
    const double fraction = x - (double)low;
    *sample = (RoiSample){low, min_i64(low + 1, side->size - 1), 1 - fraction, fraction};
    return true;
}

/* The samples of a side that lie inside the image, for all channels to use: bin i has those from starts[i] on. */
typedef struct {
    int64_t size, bins, per_bin;
    VEC(RoiSample) samples;
    int *starts;
} Side;

static void list_samples(Arena *arena, const RoiSide *placed, Side *side) {
    side->per_bin = placed->per_bin;
    side->samples.count = 0;
    for (int64_t b = 0; b < side->bins; b++) {
        RoiSample sample;
        for (int64_t i = 0; i < side->per_bin; i++)
            if (roi_sample(placed, b, i, &sample)) VEC_PUSH(arena, side->samples, sample);
        side->starts[b + 1] = side->samples.count;
    }
}

/* The maximum is ONNX's: over the weighted pixels, not over the interpolated samples. */
static double pool_bin(const double *plane, const Side *sides, int64_t row, int64_t column, bool takes_max) {
    const Side *rows = &sides[VERTICAL], *columns = &sides[HORIZONTAL];
    const int64_t samples = rows->per_bin * columns->per_bin;
    int64_t inside = 0;
    double sum = 0, most = -INFINITY;
    for (int i = rows->starts[row]; i < rows->starts[row + 1]; i++) {
        const RoiSample *v = &rows->samples.items[i];
        const double *upper = plane + v->low * columns->size, *lower = plane + v->high * columns->size;
        for (int j = columns->starts[column]; j < columns->starts[column + 1]; j++, inside++) {
            const RoiSample *h = &columns->samples.items[j];
            const double terms[] = {
                v->low_weight * h->low_weight * upper[h->low], v->low_weight * h->high_weight * upper[h->high],
                v->high_weight * h->low_weight * lower[h->low], v->high_weight * h->high_weight * lower[h->high]};
            sum += terms[0] + terms[1] + terms[2] + terms[3];
            if (takes_max) most = fmax(most, fmax(fmax(terms[0], terms[1]), fmax(terms[2], terms[3])));
        }
    }
    if (!inside) return 0;
    return !takes_max ? sum / (double)samples : inside < samples ? fmax(most, 0) : most;
}

static Status roi_align_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    const Dim *x_dims = c->in[IMAGES]->shape.dims;
    Alignment a;
    TRY(read_alignment(c->diag, c->attrs, &a));
    Side sides[2];
    for (int i = VERTICAL; i <= HORIZONTAL; i++)
        sides[i] =
            (Side){x_dims[2 + i], y->shape.dims[2 + i], .starts = NEW_ARRAY(c->scratch, int, y->shape.dims[2 + i] + 1)};
    Roi *rois = NEW_ARRAY(c->scratch, Roi, y->shape.dims[0]);
    TRY(place_rois(c->diag, c->attrs, x_dims[0], x_dims + 2, c->in[REGIONS], c->in[BATCH_INDICES], rois));
    const double *x = tensor_reals(c->scratch, c->in[IMAGES]);
    const int64_t per_region = shape_span(&y->shape, 1, 4);
    double *pooled = NEW_ARRAY(c->scratch, double, per_region);
    for (int64_t r = 0; r < y->shape.dims[0]; r++) {
        const int64_t image = rois[r].image;
        for (int i = VERTICAL; i <= HORIZONTAL; i++)
            list_samples(c->scratch, &rois[r].sides[i], &sides[i]);
        double *next = pooled;
        for (int64_t plane = image * x_dims[1]; plane < (image + 1) * x_dims[1]; plane++)
            for (int64_t row = 0; row < sides[VERTICAL].bins; row++)
                for (int64_t column = 0; column < sides[HORIZONTAL].bins; column++)
                    *next++ = pool_bin(x + plane * x_dims[2] * x_dims[3], sides, row, column, a.takes_max);
        store_reals(y->dtype, tensor_at(y, r * per_region), per_region, pooled);
    }
    return OK;
}

const OpDef op_RoiAlign = {.name = "RoiAlign",
                           .signature = "T T i64 -> T",
                           .types = {FLOAT_TYPES},
                           .attrs = "coordinate_transformation_mode:s mode:s output_height:i output_width:i "
                                    "sampling_ratio:i spatial_scale:f",
                           .flags = OP_HAS_LAYOUT,
                           .infer = roi_align_infer,
                           .eval = roi_align_eval};

static Status max_roi_pool_infer(InferCtx *c) {
    const Ints pooled = attr_ints(c->attrs, "pooled_shape");
    TRY(check_length(c->diag, "pooled_shape", pooled, 2));
    return pooled_shape(c, 5, ints_at(pooled, 0, 0), ints_at(pooled, 1, 0));
}

typedef struct {
    int64_t first, end;
} Span;

/* The pixels that each bin touches, when a region's ends are rounded to pixels and both are included. */
static void place_bins(float from, float to, int64_t size, int64_t bins, Span *spans) {
    const double start = roundf(from);
    const float bin = fmaxf(roundf(to) - roundf(from) + 1, 1) / (float)bins;
    for (int64_t i = 0; i < bins; i++) {
        spans[i].first = (int64_t)fmin(fmax(start + floorf((float)i * bin), 0), (double)size);
        spans[i].end = (int64_t)fmin(fmax(start + ceilf((float)(i + 1) * bin), 0), (double)size);
    }
}

static double max_within(const double *plane, int64_t width, Span rows, Span columns) {
    if (rows.first >= rows.end || columns.first >= columns.end) return 0;
    double most = -INFINITY;
    for (int64_t row = rows.first; row < rows.end; row++)
        for (int64_t column = columns.first; column < columns.end; column++)
            if (plane[row * width + column] > most) most = plane[row * width + column];
    return most;
}

static Status max_roi_pool_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    const Dim *x_dims = c->in[IMAGES]->shape.dims, height = y->shape.dims[2], width = y->shape.dims[3];
    const float scale = attr_float(c->attrs, "spatial_scale", 1);
    const double *x = tensor_reals(c->scratch, c->in[IMAGES]), *region = tensor_reals(c->scratch, c->in[REGIONS]);
    Span *rows = NEW_ARRAY(c->scratch, Span, height), *columns = NEW_ARRAY(c->scratch, Span, width);
    double *pooled = NEW_ARRAY(c->scratch, double, y->count), *next = pooled;
    for (int64_t r = 0; r < y->shape.dims[0]; r++, region += 5) {
        const int64_t image = tensor_int(c->in[REGIONS], r * 5);
        TRY(check_image(c->diag, image, x_dims[0]));
        place_bins((float)region[2] * scale, (float)region[4] * scale, x_dims[2], height, rows);
        place_bins((float)region[1] * scale, (float)region[3] * scale, x_dims[3], width, columns);
        for (int64_t plane = image * x_dims[1]; plane < (image + 1) * x_dims[1]; plane++)
            for (int64_t row = 0; row < height; row++)
                for (int64_t column = 0; column < width; column++)
                    *next++ = max_within(x + plane * x_dims[2] * x_dims[3], x_dims[3], rows[row], columns[column]);
    }
    tensor_set_reals(y, pooled);
    return OK;
}

const OpDef op_MaxRoiPool = {.name = "MaxRoiPool",
                             .signature = "T T -> T",
                             .types = {FLOAT_TYPES},
                             .attrs = "pooled_shape:I! spatial_scale:f",
                             .infer = max_roi_pool_infer,
                             .eval = max_roi_pool_eval};
