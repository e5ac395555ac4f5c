/* Depthwise convolution and pooling: a tile of pixels by a vector of channels at a time, along one output row. */
#include "backend/cpu/kernels/tier.h"

enum { TILE_PIXELS = 7, WIDEST_UNROLLED = 7 };

/* What is constant in one instance of the loops. */
typedef struct {
    enum { WEIGHTED_SUM, LARGEST, AVERAGE } kind;
    int columns, stride; /* of the window; 0 if it is not unrolled */
    enum { FLAT, GROUPED, FRAMED } depth;
    bool is_edge; /* only such a tile may overhang the input or the output, or have a partial vector */
} Form;

INLINE vf32 neutral(const Form form) { return vf32_splat(form.kind == LARGEST ? -INFINITY : 0); }

INLINE vf32 join(const Form form, vf32 so_far, vf32 x, vf32 tap) {
    return form.kind == WEIGHTED_SUM ? vf32_fma(x, tap, so_far)
           : form.kind == LARGEST    ? vf32_max(x, so_far)
                                     : so_far + x;
}

INLINE vf32 load_tap(const Form form, const float *weights, int64_t index) {
    return form.kind == WEIGHTED_SUM ? vf32_load(weights + index * VF32_LANES) : vf32_zero();
}

INLINE vf32 load_pixel(const WindowRow *w, const Form form, const float *at, int64_t pixel, vpart part) {
    if (!form.is_edge) return vf32_load(at);
    return (uint64_t)pixel < (uint64_t)w->width ? vf32_load_part(at, part) : neutral(form);
}

/* With a constant window, each input pixel is loaded once and meets every tap that it is under. */
INLINE void slide_window(const WindowRow *w, const Form form, vf32 *sums, const float *x, const float *weights,
                         int64_t left, vpart part, vi32 lanes) {
    vf32 taps[WIDEST_UNROLLED];
    EACH (k, form.columns)
        taps[k] = load_tap(form, weights, k);
    EACH (i, (TILE_PIXELS - 1) * form.stride + form.columns) {
        vf32 pixel = load_pixel(w, form, x, left + i, part);
        if (form.depth == GROUPED) pixel = vf32_pick(pixel, pixel, lanes);
        ADVANCE(x, w->x_stride);
        EACH (k, form.columns) {
            const int p = (i - k) / form.stride;
            if (i >= k && (i - k) % form.stride == 0 && p < TILE_PIXELS) sums[p] = join(form, sums[p], pixel, taps[k]);
        }
    }
}

INLINE void step_window(const WindowRow *w, const Form form, vf32 *sums, const float *x, const float *weights,
                        int64_t left, vpart part) {
    for (int64_t k = 0; k < w->window_columns; k++) {
        const vf32 tap = load_tap(form, weights, k);
        EACH (p, TILE_PIXELS) {
            const int64_t i = p * w->stride + k * w->dilation;
            sums[p] = join(form, sums[p], load_pixel(w, form, x + i * w->x_stride, left + i, part), tap);
        }
    }
}

INLINE void apply_filter(const WindowRow *w, const Form form, vf32 *sums, const float *x, const float *weights,
                         int64_t left, vpart part, vi32 lanes) {
    for (int64_t r = 0, top = w->top; r < w->window_rows; r++) {
        if (form.columns)
            slide_window(w, form, sums, x + top, weights, left, part, lanes);
        else
            step_window(w, form, sums, x + top, weights, left, part);
        if (form.kind == WEIGHTED_SUM) weights += (form.columns ? form.columns : w->window_columns) * VF32_LANES;
        top += w->window_row_stride;
        top -= top >= w->ring ? w->ring : 0;
    }
}

/* Each lane takes the channels of its group in turn. A group may be wider than a vector. */
INLINE void apply_group(const WindowRow *w, const Form form, vf32 *sums, const float *x, const float *weights,
                        int64_t left, vpart part, int64_t channel) {
    vi32 first;
    EACH (i, VF32_LANES)
        first[i] = i;
    first &= -(int32_t)w->group;
    for (int member = 0; member < w->group; member++)
        apply_filter(w, form, sums, x - (channel & (w->group - 1)) + (member & -VF32_LANES),
                     weights + member * w->weights_per_filter, left, part, first + member % VF32_LANES);
}

INLINE void window_tile(const WindowRow *w, const Form form, int64_t first, int64_t channel, const float *weights) {
    const Epilogue *epilogue = &w->epilogue;
    const int64_t left = first * w->stride - w->pad, pixels = form.is_edge ? w->y.rows - first : TILE_PIXELS;
    const vpart part = vf32_part(form.is_edge ? w->y.columns - channel : VF32_LANES);
    vf32 sums[TILE_PIXELS];
    sums[0] =
        form.kind == WEIGHTED_SUM && epilogue->bias ? vf32_load_part(epilogue->bias + channel, part) : neutral(form);
    EACH (p, TILE_PIXELS)
        sums[p] = sums[0];
    const float *x = w->x + left * w->x_stride + channel;
    if (form.depth == GROUPED)
        apply_group(w, form, sums, x, weights, left, part, channel);
    else
        for (int64_t frame = 0; frame < (form.depth == FRAMED ? w->frames : 1); frame++)
            apply_filter(w, form, sums, x + frame * w->frame_stride, weights + frame * w->weights_per_filter, left,
                         part, (vi32){0});
    const int64_t offset = first * w->y.stride + channel;
    if (form.kind == AVERAGE) {
        EACH (p, TILE_PIXELS)
            if (p < pixels) sums[p] *= w->row_factor * w->column_factors[first + p];
    }
    if (form.kind == WEIGHTED_SUM && epilogue->addend) {
        EACH (p, TILE_PIXELS)
            if (p < pixels) sums[p] += vf32_load_part(epilogue->addend + offset + p * w->y.stride, part);
    }
    if (form.kind == WEIGHTED_SUM && epilogue_clamps(epilogue)) {
        EACH (p, TILE_PIXELS)
            sums[p] = epilogue_clamp(epilogue, sums[p]);
    }
    float *y = w->y.data + offset;
    if (w->y_ahead) {
        EACH (p, TILE_PIXELS)
            __builtin_prefetch(y + w->y_ahead + p * w->y.stride, 1);
    }
    EACH (p, TILE_PIXELS)
        if (p < pixels) vf32_store_part(y + p * w->y.stride, part, sums[p]);
}

INLINE void window_row(const WindowRow *given, const Form form) {
    const WindowRow w = *given; /* a copy, which no store can alias */
    const int64_t span = (TILE_PIXELS - 1) * w.stride + (w.window_columns - 1) * w.dilation + 1;
    const Form edge = {form.kind, form.columns, form.stride, form.depth, true};
    for (int64_t first = 0; first < w.y.rows; first += TILE_PIXELS) {
        const int64_t left = first * w.stride - w.pad;
        const bool is_inside = left >= 0 && left + span <= w.width && first + TILE_PIXELS <= w.y.rows;
        const float *weights = w.weights;
        int64_t channel = 0;
        for (; is_inside && channel + VF32_LANES <= w.y.columns; channel += VF32_LANES, weights += w.weights_per_vector)
            window_tile(&w, form, first, channel, weights);
        for (; channel < w.y.columns; channel += VF32_LANES, weights += w.weights_per_vector)
            window_tile(&w, edge, first, channel, weights);
    }
    epilogue_finish(&w.epilogue, &w.y, 0);
}

/* The first that fits is taken. */
/* clang-format off */
#define WINDOW_FORMS(X) \
    X(WEIGHTED_SUM, 3, 1, FLAT) X(WEIGHTED_SUM, 3, 2, FLAT) X(WEIGHTED_SUM, 5, 1, FLAT) X(WEIGHTED_SUM, 5, 2, FLAT) \
    X(WEIGHTED_SUM, 7, 1, FLAT) X(WEIGHTED_SUM, 3, 1, GROUPED) X(WEIGHTED_SUM, 3, 2, GROUPED) \
    X(WEIGHTED_SUM, 3, 1, FRAMED) X(WEIGHTED_SUM, 0, 0, FRAMED) \
    X(LARGEST, 2, 2, FLAT) X(LARGEST, 3, 2, FLAT) X(LARGEST, 0, 0, FLAT) X(AVERAGE, 0, 0, FLAT)
/* clang-format on */

#define DEFINE_FORM(kind, columns, stride, depth)                                                                      \
    static __attribute__((noinline)) void row_##kind##_##columns##_##stride##_##depth(const WindowRow *row) {          \
        window_row(row, (Form){kind, columns, stride, depth});                                                         \
    }
WINDOW_FORMS(DEFINE_FORM)

void ISA_NAME(window)(const WindowRow *row) {
    const int own_kind = row->weights ? WEIGHTED_SUM : row->column_factors ? AVERAGE : LARGEST;
    const int own_depth = row->group > 1 ? GROUPED : row->frames != 1 ? FRAMED : FLAT;
#define TRY_FORM(kind, columns, step, depth)                                                                           \
    if (own_kind == (kind) && (own_depth == (depth) || (own_depth == FLAT && (depth) == FRAMED)) &&                    \
        (!(columns) || (row->window_columns == (columns) && row->stride == (step) && row->dilation == 1))) {           \
        row_##kind##_##columns##_##step##_##depth(row);                                                                \
        return;                                                                                                        \
    }
    WINDOW_FORMS(TRY_FORM)
}
