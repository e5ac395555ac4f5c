/* The three transforms of Winograd's minimal filtering, at the points 0, 1, -1, (2, -2,) and infinity.
 * Each is a one-dimensional transform applied down the columns of a tile and then along its rows. */
#include "backend/cpu/kernels/tier.h"

enum { MAX_SIZE = 4, MAX_POINTS = MAX_SIZE + 2 };

INLINE vf32 scaled_add(float factor, vf32 x, vf32 y) { return vf32_fma(vf32_splat(factor), x, y); }

INLINE void transform_taps(const int size, const vf32 *g, vf32 *u) {
    const vf32 ends = g[0] + g[2];
    if (size == 2) {
        u[0] = g[0];
        u[1] = (ends + g[1]) * 0.5f;
        u[2] = (ends - g[1]) * 0.5f;
        u[3] = g[2];
        return;
    }
    const vf32 even = scaled_add(4, g[2], g[0]);
    u[0] = g[0] * 0.25f;
    u[1] = (ends + g[1]) / -6;
    u[2] = (ends - g[1]) / -6;
    u[3] = scaled_add(2, g[1], even) / 24;
    u[4] = scaled_add(-2, g[1], even) / 24;
    u[5] = g[2];
}

INLINE void transform_pixels(const int size, const vf32 *d, vf32 *v) {
    if (size == 2) {
        v[0] = d[0] - d[2];
        v[1] = d[1] + d[2];
        v[2] = d[2] - d[1];
        v[3] = d[1] - d[3];
        return;
    }
    const vf32 even1 = scaled_add(-4, d[2], d[4]), odd1 = scaled_add(-4, d[1], d[3]);
    const vf32 even2 = d[4] - d[2], odd2 = d[3] - d[1];
    v[0] = scaled_add(4, d[0] - d[2], even2);
    v[1] = even1 + odd1;
    v[2] = even1 - odd1;
    v[3] = scaled_add(2, odd2, even2);
    v[4] = scaled_add(-2, odd2, even2);
    v[5] = scaled_add(-4, odd2, d[5] - d[3]);
}

INLINE void transform_products(const int size, const vf32 *m, vf32 *y) {
    const vf32 sum1 = m[1] + m[2], difference1 = m[1] - m[2];
    if (size == 2) {
        y[0] = m[0] + sum1;
        y[1] = difference1 - m[3];
        return;
    }
    const vf32 sum2 = m[3] + m[4], difference2 = m[3] - m[4];
    y[0] = m[0] + sum1 + sum2;
    y[1] = scaled_add(2, difference2, difference1);
    y[2] = scaled_add(4, sum2, sum1);
    y[3] = scaled_add(8, difference2, difference1) + m[5];
}

INLINE void transform_weights(const int size, int64_t count, const float *taps, float *points) {
    for (int64_t at = 0; at < count; at += VF32_LANES) {
        vf32 half[3][MAX_POINTS], line[MAX_POINTS], u[MAX_POINTS];
        EACH (j, 3) {
            EACH (i, 3)
                line[i] = vf32_load(taps + (i * 3 + j) * count + at);
            transform_taps(size, line, half[j]);
        }
        EACH (i, size + 2) {
            EACH (j, 3)
                line[j] = half[j][i];
            transform_taps(size, line, u);
            EACH (j, size + 2)
                vf32_store(points + (i * (size + 2) + j) * count + at, u[j]);
        }
    }
}

void ISA_NAME(winograd_weights)(int size, int64_t count, const float *taps, float *points) {
    if (size == 2)
        transform_weights(2, count, taps, points);
    else
        transform_weights(4, count, taps, points);
}

typedef struct {
    int64_t top, left, offset; /* of the tile's corner, which may lie in the padding */
} Corner;

/* Tiles with space between their pixels interleave. */
INLINE int64_t tile_start(const WinogradTiles *t, int64_t index) {
    return index * t->size - (t->spacing > 1 ? index % t->spacing * (t->size - 1) : 0);
}

INLINE Corner corner_of(const WinogradTiles *t, int64_t tile) {
    const int64_t row = tile / t->tiles_across, image = row / t->tiles_down;
    const int64_t top = tile_start(t, row - image * t->tiles_down) - t->pad_top;
    const int64_t left = tile_start(t, tile - row * t->tiles_across) - t->pad_left;
    const int64_t video = image / t->tiled_frames, frame = t->frame + (image - video * t->tiled_frames) * t->frame_step;
    if (frame < 0 || frame >= t->frames) return (Corner){t->height};
    return (Corner){top, left, (((video * t->frames + frame) * t->height + top) * t->width + left) * t->pixel_stride};
}

INLINE bool is_inside(const WinogradTiles *t, Corner corner, int i, int j) {
    return (uint64_t)(corner.top + i * t->spacing) < (uint64_t)t->height &&
           (uint64_t)(corner.left + j * t->spacing) < (uint64_t)t->width;
}

INLINE void input_tile(const WinogradTiles *t, const float *x, Corner corner, float *points, const int size,
                       const bool is_edge) {
    const int64_t step = t->spacing * t->pixel_stride;
    for (int64_t c = 0; c < t->channels; c += VF32_LANES) {
        const vpart part = vf32_part(t->channels - c);
        vf32 half[MAX_POINTS][MAX_POINTS], line[MAX_POINTS], v[MAX_POINTS];
        EACH (i, size + 2) {
            const int64_t row = corner.offset + i * t->width * step + c;
            EACH (j, size + 2)
                line[j] =
                    is_edge && !is_inside(t, corner, i, j) ? vf32_zero() : vf32_load_part(x + (row + j * step), part);
            transform_pixels(size, line, half[i]);
        }
        EACH (j, size + 2) {
            EACH (i, size + 2)
                line[i] = half[i][j];
            transform_pixels(size, line, v);
            EACH (i, size + 2)
                vf32_store(points + (i * (size + 2) + j) * t->point_stride + c, v[i]);
        }
    }
}

INLINE void input_tiles(const WinogradTiles *given, const float *x, const int size) {
    const WinogradTiles t = *given; /* a copy, which no store can alias */
    for (int64_t n = 0; n < t.count; n++) {
        const Corner corner = corner_of(&t, t.first + n);
        if (is_inside(&t, corner, 0, 0) && is_inside(&t, corner, size + 1, size + 1))
            input_tile(&t, x, corner, t.points + n * t.tile_stride, size, false);
        else
            input_tile(&t, x, corner, t.points + n * t.tile_stride, size, true);
    }
}

void ISA_NAME(winograd_input)(const WinogradTiles *tiles, const float *x) {
    if (tiles->size == 2)
        input_tiles(tiles, x, 2);
    else
        input_tiles(tiles, x, 4);
}

INLINE void output_tile(const WinogradTiles *t, float *y, const Epilogue *epilogue, Corner corner, const float *points,
                        const int size) {
    int64_t rows = size, columns = size;
    while (rows && !is_inside(t, corner, (int)rows - 1, 0))
        rows--;
    while (columns && !is_inside(t, corner, 0, (int)columns - 1))
        columns--;
    const int64_t step = t->spacing * t->pixel_stride;
    for (int64_t c = 0; c < t->channels; c += VF32_LANES) {
        const vpart part = vf32_part(t->channels - c);
        const vf32 bias = epilogue->bias ? vf32_load_part(epilogue->bias + c, part) : vf32_zero();
        vf32 half[MAX_POINTS][MAX_SIZE], line[MAX_POINTS], pixels[MAX_SIZE];
        EACH (j, size + 2) {
            EACH (i, size + 2)
                line[i] = vf32_load(points + (i * (size + 2) + j) * t->point_stride + c);
            transform_products(size, line, half[j]);
        }
        EACH (i, size) {
            EACH (j, size + 2)
                line[j] = half[j][i];
            transform_products(size, line, pixels);
            EACH (j, size) {
                if (i >= rows || j >= columns) continue;
                const int64_t at = corner.offset + (i * t->width + j) * step + c;
                vf32 result = pixels[j] + bias;
                if (epilogue->addend) result += vf32_load_part(epilogue->addend + at, part);
                vf32_store_part(y + at, part, epilogue_clamps(epilogue) ? epilogue_clamp(epilogue, result) : result);
            }
        }
    }
    for (int64_t i = 0, at = corner.offset; i < rows; i++, at += t->width * step)
        epilogue_finish(epilogue, &(Block){y + at, columns, t->channels, step}, at);
}

void ISA_NAME(winograd_output)(const WinogradTiles *tiles, float *y, const Epilogue *epilogue) {
    const WinogradTiles t = *tiles;
    const Epilogue own = *epilogue;
    for (int64_t n = 0; n < t.count; n++) {
        if (t.size == 2)
            output_tile(&t, y, &own, corner_of(&t, t.first + n), t.points + n * t.tile_stride, 2);
        else
            output_tile(&t, y, &own, corner_of(&t, t.first + n), t.points + n * t.tile_stride, 4);
    }
}
