/* Where each output position of a Resize reads, and with what weights. */
#include "ops/image/resize.h"

#include "ops/image/interpolate.h"

/* Up to this length a float still tells quarters of a pixel apart. */
enum { MAX_SINGLE_LENGTH = 1 << 22 };

typedef struct {
    ResizeTransform transform;
    bool is_single;
    double from, to, scale, roi_start, roi_end;
} Mapping;

static double rounded(const Mapping *m, double x) { return round_to_single(m->is_single, x); }

static double cropped_coordinate(const Mapping *m, double x) {
    const double last = m->from - 1;
    if (m->to == 1) return rounded(m, 0.5 * rounded(m, m->roi_start + m->roi_end) * last);
    const double along = rounded(m, rounded(m, x * rounded(m, m->roi_end - m->roi_start)) * last);
    return rounded(m, rounded(m, m->roi_start * last) + rounded(m, along / (m->to - 1)));
}

static double source_coordinate(const Mapping *m, double x) {
    const double scale = rounded(m, m->scale), centred = (x + 0.5) / scale;
    switch (m->transform) {
    case ASYMMETRIC: return rounded(m, x / scale);
    case ALIGN_CORNERS: return m->to > 1 ? rounded(m, x * (m->from - 1) / (m->to - 1)) : 0;
    case TF_CROP_AND_RESIZE: return cropped_coordinate(m, x);
    case HALF_PIXEL_SYMMETRIC: {
        const double coverage = rounded(m, m->to / rounded(m, scale * m->from));
        return rounded(m, rounded(m, m->from / 2 * (1 - coverage)) + centred - 0.5);
    }
    default: return m->transform == PYTORCH_HALF_PIXEL && m->to == 1 ? 0 : rounded(m, centred) - 0.5;
    }
}

static Mapping mapping_of(const Resize *resize, const Tensor *roi, int axis) {
    const ResizeAxis *along = &resize->axes[axis];
    const bool is_single = !resize->is_double && max_i64(along->from, along->to) <= MAX_SINGLE_LENGTH;
    Mapping m = {resize->transform, is_single, (double)along->from, (double)along->to, along->scale, 0, 1};
    if (resize->transform != TF_CROP_AND_RESIZE || !roi || !roi->count) return m;
    for (int i = 0; i < resize->listed_count; i++) {
        if (resize->listed[i] != axis) continue;
        m.roi_start = tensor_real(roi, i);
        m.roi_end = tensor_real(roi, resize->listed_count + i);
    }
    return m;
}

/* As in ONNX Runtime, a tie that rounding has just missed is still a tie. */
static double nearest(ResizeRounding rounding, double x) {
    const double slack = 1e-6;
    switch (rounding) {
    case ROUND_PREFER_FLOOR: return ceil(x - 0.5 - slack);
    case ROUND_PREFER_CEIL: return floor(x + 0.5 + slack);
    case ROUND_FLOOR: return floor(x);
    default: return ceil(x);
    }
}

/* The filter, squeezed by `sharpness`, around x. Taps beyond the ends read the edge unless they are excluded. */
static void filter_taps(const Resize *resize, double x, double sharpness, int64_t length, int64_t taps,
                        int64_t *indices, double *weights) {
    const int64_t first = (int64_t)floor(x) - taps / 2 + 1;
    double total = 0;
    for (int64_t t = 0; t < taps; t++) {
        const double distance = ((double)(first + t) - x) * sharpness;
        indices[t] = clamp_i64(first + t, 0, length - 1);
        if (resize->exclude_outside && indices[t] != first + t) continue;
        weights[t] = resize->mode == RESIZE_CUBIC ? cubic_weight(distance, resize->cubic_a) : linear_weight(distance);
        total += weights[t];
    }
    for (int64_t t = 0; t < taps && total != 0; t++)
        weights[t] /= total;
}

ResizeTable resize_table(Arena *arena, const Resize *resize, const Tensor *roi, int axis) {
    const Mapping m = mapping_of(resize, roi, axis);
    if (m.from == m.to && m.scale == 1 && m.roi_start == 0 && m.roi_end == 1) return (ResizeTable){0};

    const int64_t from = resize->axes[axis].from, to = resize->axes[axis].to;
    const double sharpness = resize->antialias ? fmin(m.scale, 1) : 1, radius = resize->mode == RESIZE_CUBIC ? 2 : 1;
    const int64_t taps = resize->mode == RESIZE_NEAREST ? 1 : 2 * (int64_t)ceil(radius / sharpness);
    int64_t *indices = NEW_ARRAY(arena, int64_t, to * taps);
    double *weights = NEW_ARRAY(arena, double, to *taps);
    bool *outside = NULL;
    for (int64_t i = 0; i < to; i++) {
        const double x = source_coordinate(&m, (double)i);
        if (m.transform == TF_CROP_AND_RESIZE && !(x >= 0 && x <= m.from - 1)) {
            if (!outside) outside = NEW_ARRAY(arena, bool, to);
            outside[i] = true;
        } else if (resize->mode == RESIZE_NEAREST) {
            indices[i] = clamp_i64((int64_t)nearest(resize->rounding, x), 0, from - 1);
            weights[i] = 1;
        } else {
            filter_taps(resize, x, sharpness, from, taps, indices + i * taps, weights + i * taps);
        }
    }
    return (ResizeTable){taps, indices, weights, outside};
}
