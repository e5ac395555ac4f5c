/* Depthwise convolution and pooling: a vector of channels at a time, along one output row. */
#include "backend/cpu/kernels/tier.h"

enum { TILE_PIXELS = 7, WIDEST_UNROLLED = 7 };

INLINE const float *input_row(const WindowRow *w, int64_t index) {
    const int64_t offset = w->top + index * w->window_row_stride;
    return w->x + (offset < w->ring ? offset : offset - w->ring);
}

INLINE vf32 load_pixel(const WindowRow *w, const float *row, int64_t pixel, vpart part, bool may_be_outside) {
    if (may_be_outside && (uint64_t)pixel >= (uint64_t)w->width) return vf32_zero();
    return vf32_load_part(row + pixel * w->x_stride, part);
}

/* With a constant window, each input pixel is loaded once and meets every tap that it is under. */
INLINE void slide_window(const WindowRow *w, vf32 *sums, const float *row, const float *weights, int64_t left,
                         vpart part, const int columns, const int stride, const bool is_edge) {
    vf32 taps[WIDEST_UNROLLED];
    UNROLL for (int k = 0; k < columns; k++) taps[k] = vf32_load(weights + k * VF32_LANES);
    UNROLL for (int i = 0; i < (TILE_PIXELS - 1) * stride + columns; i++) {
        const vf32 x = load_pixel(w, row, left + i, part, is_edge);
        UNROLL for (int k = 0; k < columns; k++) if (i >= k && (i - k) % stride == 0 && (i - k) / stride < TILE_PIXELS)
            sums[(i - k) / stride] = vf32_fma(x, taps[k], sums[(i - k) / stride]);
    }
}

INLINE void step_window(const WindowRow *w, vf32 *sums, const float *row, const float *weights, int64_t left,
                        vpart part, const bool is_edge) {
    for (int64_t k = 0; k < w->window_columns; k++) {
        const vf32 tap = vf32_load(weights + k * VF32_LANES);
        UNROLL for (int p = 0; p < TILE_PIXELS; p++) sums[p] =
            vf32_fma(load_pixel(w, row, left + p * w->stride + k * w->dilation, part, is_edge), tap, sums[p]);
    }
}

/* `columns` is 0 for a window that is not unrolled. Only an edge tile may overhang the input or the output. */
INLINE void depthwise_tile(const WindowRow *w, int64_t first, const int columns, const int stride, const bool is_edge) {
    const Epilogue *epilogue = &w->epilogue;
    const int64_t left = first * w->stride - w->pad, offset = first * w->y.stride;
    const int64_t pixels = is_edge ? min_i64(TILE_PIXELS, w->y.rows - first) : TILE_PIXELS;
    const float *vector_weights = w->weights;
    for (int64_t c = 0; c < w->y.columns; c += VF32_LANES, vector_weights += w->weights_per_vector) {
        const vpart part = vf32_part(w->y.columns - c);
        vf32 sums[TILE_PIXELS];
        sums[0] = epilogue->bias ? vf32_load_part(epilogue->bias + c, part) : vf32_zero();
        UNROLL for (int p = 1; p < TILE_PIXELS; p++) sums[p] = sums[0];
        for (int64_t r = 0; r < w->window_rows; r++) {
            const float *row = input_row(w, r) + c;
            const float *weights = vector_weights + r * w->window_columns * VF32_LANES;
            if (columns)
                slide_window(w, sums, row, weights, left, part, columns, stride, is_edge);
            else
                step_window(w, sums, row, weights, left, part, is_edge);
        }
        UNROLL for (int p = 0; p < TILE_PIXELS; p++) {
            if (p >= pixels) continue;
            const int64_t at = offset + p * w->y.stride + c;
            if (epilogue->addend) sums[p] += vf32_load_part(epilogue->addend + at, part);
            vf32_store_part(w->y.data + at, part,
                            epilogue_clamps(epilogue) ? epilogue_clamp(epilogue, sums[p]) : sums[p]);
        }
    }
    epilogue_finish(epilogue, &(Block){w->y.data + offset, pixels, w->y.columns, w->y.stride}, offset);
}

INLINE void depthwise_row(const WindowRow *given, const int columns, const int stride) {
    const WindowRow w = *given; /* a copy, which no store can alias */
    const int64_t span = (TILE_PIXELS - 1) * w.stride + (w.window_columns - 1) * w.dilation + 1;
    for (int64_t first = 0; first < w.y.rows; first += TILE_PIXELS) {
        const int64_t left = first * w.stride - w.pad;
        if (left >= 0 && left + span <= w.width && first + TILE_PIXELS <= w.y.rows)
            depthwise_tile(&w, first, columns, stride, false);
        else
            depthwise_tile(&w, first, columns, stride, true);
    }
}

void ISA_NAME(depthwise)(const WindowRow *row) {
#define UNROLLED(columns, step)                                                                                        \
    if (row->window_columns == (columns) && row->stride == (step) && row->dilation == 1) {                             \
        depthwise_row(row, columns, step);                                                                             \
        return;                                                                                                        \
    }
    UNROLLED(3, 1)
    UNROLLED(3, 2)
    UNROLLED(5, 1)
    UNROLLED(5, 2)
    UNROLLED(7, 1)
    depthwise_row(row, 0, 0);
}

INLINE void pool_row(const WindowRow *given, const bool is_max) {
    const WindowRow w = *given;
    for (int64_t p = 0; p < w.y.rows; p++) {
        const int64_t left = p * w.stride - w.pad,
                      right = min_i64(left + (w.window_columns - 1) * w.dilation + 1, w.width);
        const int64_t first = left < 0 ? left + round_up(-left, w.dilation) : left;
        for (int64_t c = 0; c < w.y.columns; c += VF32_LANES) {
            const vpart part = vf32_part(w.y.columns - c);
            vf32 result = vf32_splat(is_max ? -INFINITY : 0);
            for (int64_t r = 0; r < w.window_rows; r++)
                for (int64_t i = first; i < right; i += w.dilation) {
                    const vf32 x = vf32_load_part(input_row(&w, r) + i * w.x_stride + c, part);
                    result = is_max ? vf32_max(x, result) : result + x;
                }
            if (!is_max) result *= w.row_factor * w.column_factors[p];
            vf32_store_part(w.y.data + p * w.y.stride + c, part, result);
        }
    }
}

void ISA_NAME(pool)(const WindowRow *row) {
    if (row->column_factors)
        pool_row(row, false);
    else
        pool_row(row, true);
}
