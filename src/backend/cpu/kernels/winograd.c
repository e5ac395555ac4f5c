/* The three transforms of Winograd's minimal filtering, at the points 0, 1, -1, (2, -2,) and infinity.
 * Each is a one-dimensional transform applied down the columns of a tile and then along its rows. */
#include "backend/cpu/kernels/tier.h"

enum { MAX_SIZE = 4, MAX_POINTS = MAX_SIZE + 2, FRAMES = 0, DOWN, ACROSS };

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

/* Runs the statement with `size` and `is_line` as constants. */
#define WITH_FORM(given_size, given_is_line, ...)                                                                      \
    do {                                                                                                               \
        FORM_CASE(given_is_line, 4, true, __VA_ARGS__)                                                                 \
        FORM_CASE((given_size) == 2, 2, false, __VA_ARGS__)                                                            \
        FORM_CASE(true, 4, false, __VA_ARGS__)                                                                         \
    } while (0)
#define FORM_CASE(condition, its_size, its_is_line, ...)                                                               \
    if (condition) {                                                                                                   \
        const int size = its_size;                                                                                     \
        const bool is_line = its_is_line;                                                                              \
        __VA_ARGS__;                                                                                                   \
        break;                                                                                                         \
    }

INLINE void transform_weights(const int size, const bool is_line, int64_t count, const float *taps, float *points) {
    const int rows = is_line ? 1 : size + 2, tap_rows = is_line ? 1 : 3;
    for (int64_t at = 0; at < count; at += VF32_LANES) {
        vf32 half[3][MAX_POINTS], line[MAX_POINTS], u[MAX_POINTS];
        EACH (j, 3) {
            EACH (i, tap_rows)
                line[i] = half[j][i] = vf32_load(taps + (i * 3 + j) * count + at);
            if (!is_line) transform_taps(size, line, half[j]);
        }
        EACH (i, rows) {
            EACH (j, 3)
                line[j] = half[j][i];
            transform_taps(size, line, u);
            EACH (j, size + 2)
                vf32_store(points + (i * (size + 2) + j) * count + at, u[j]);
        }
    }
}

void ISA_NAME(winograd_weights)(int tile_size, bool of_line, int64_t count, const float *taps, float *points) {
    WITH_FORM(tile_size, of_line, transform_weights(size, is_line, count, taps, points));
}

/* The first pixel of a tile, which may lie in the padding. */
typedef struct {
    int64_t at[TILE_AXES], offset;
} Corner;

INLINE Corner corner_of(const WinogradTiles *t, int64_t tile) {
    Corner corner = {0};
    EACH (back, TILE_AXES) {
        const int i = TILE_AXES - 1 - back;
        const TileAxis *axis = &t->axes[i];
        const int64_t rest = axis->tiles > 1 ? tile / axis->tiles : tile, index = tile - rest * axis->tiles;
        corner.at[i] =
            axis->start + index * axis->step - (axis->spacing > 1 ? index % axis->spacing * (axis->step - 1) : 0);
        corner.offset += corner.at[i] * axis->stride;
        tile = rest;
    }
    corner.offset += tile * t->image_stride;
    return corner;
}

INLINE bool is_inside(const WinogradTiles *t, const Corner *corner, int axis, int index) {
    return (uint64_t)(corner->at[axis] + index * t->axes[axis].spacing) < (uint64_t)t->axes[axis].pixels;
}

INLINE int64_t pixel_step(const WinogradTiles *t, int axis) { return t->axes[axis].spacing * t->axes[axis].stride; }

INLINE void input_tile(const WinogradTiles *t, const float *x, const Corner *corner, float *points, const int size,
                       const bool is_line, const bool is_edge) {
    const int rows = is_line ? 1 : size + 2;
    for (int64_t c = 0; c < t->channels; c += VF32_LANES) {
        const vpart part = vf32_part(t->channels - c);
        vf32 half[MAX_POINTS][MAX_POINTS], line[MAX_POINTS], v[MAX_POINTS];
        EACH (i, rows) {
            const int64_t row = corner->offset + i * pixel_step(t, DOWN) + c;
            const bool has_row = is_inside(t, corner, FRAMES, 0) && is_inside(t, corner, DOWN, i);
            EACH (j, size + 2)
                line[j] = is_edge && !(has_row && is_inside(t, corner, ACROSS, j))
                              ? vf32_zero()
                              : vf32_load_part(x + (row + j * pixel_step(t, ACROSS)), part);
            transform_pixels(size, line, half[i]);
        }
        EACH (j, size + 2) {
            EACH (i, rows)
                line[i] = v[i] = half[i][j];
            if (!is_line) transform_pixels(size, line, v);
            EACH (i, rows)
                vf32_store(points + (i * (size + 2) + j) * t->point_stride + c, v[i]);
        }
    }
}

INLINE void input_tiles(const WinogradTiles *given, const float *x, const int size, const bool is_line) {
    const WinogradTiles t = *given; /* a copy, which no store can alias */
    for (int64_t n = 0; n < t.count; n++) {
        const Corner corner = corner_of(&t, t.first + n);
        bool is_whole = is_inside(&t, &corner, ACROSS, size + 1) && (is_line || is_inside(&t, &corner, DOWN, size + 1));
        EACH (axis, TILE_AXES)
            is_whole &= is_inside(&t, &corner, axis, 0);
        if (is_whole)
            input_tile(&t, x, &corner, t.points + n * t.tile_stride, size, is_line, false);
        else
            input_tile(&t, x, &corner, t.points + n * t.tile_stride, size, is_line, true);
    }
}

void ISA_NAME(winograd_input)(const WinogradTiles *tiles, const float *x) {
    WITH_FORM(tiles->size, tiles->is_line, input_tiles(tiles, x, size, is_line));
}

INLINE int pixels_inside(const WinogradTiles *t, const Corner *corner, int axis, int count) {
    while (count && !is_inside(t, corner, axis, count - 1))
        count--;
    return count;
}

INLINE void output_tile(const WinogradTiles *t, float *y, const Epilogue *epilogue, Corner corner, const float *points,
                        const int size, const bool is_line) {
    const int point_rows = is_line ? 1 : size + 2, pixel_rows = is_line ? 1 : size;
    const int rows = pixels_inside(t, &corner, DOWN, pixel_rows), columns = pixels_inside(t, &corner, ACROSS, size);
    const int64_t down = pixel_step(t, DOWN), across = pixel_step(t, ACROSS);
    for (int64_t c = 0; c < t->channels; c += VF32_LANES) {
        const vpart part = vf32_part(t->channels - c);
        const vf32 bias = epilogue->bias ? vf32_load_part(epilogue->bias + c, part) : vf32_zero();
        vf32 half[MAX_POINTS][MAX_SIZE], line[MAX_POINTS], pixels[MAX_SIZE];
        EACH (j, size + 2) {
            EACH (i, point_rows)
                line[i] = vf32_load(points + (i * (size + 2) + j) * t->point_stride + c);
            half[j][0] = line[0];
            if (!is_line) transform_products(size, line, half[j]);
        }
        EACH (i, pixel_rows) {
            EACH (j, size + 2)
                line[j] = half[j][i];
            transform_products(size, line, pixels);
            EACH (j, size) {
                if (i >= rows || j >= columns) continue;
                const int64_t at = corner.offset + i * down + j * across + c;
                vf32 result = pixels[j] + bias;
                if (epilogue->addend) result += vf32_load_part(epilogue->addend + at, part);
                vf32_store_part(y + at, part, epilogue_clamps(epilogue) ? epilogue_clamp(epilogue, result) : result);
            }
        }
    }
    for (int64_t i = 0, at = corner.offset; i < rows; i++, at += down)
        epilogue_finish(epilogue, &(Block){y + at, columns, t->channels, across}, at);
}

void ISA_NAME(winograd_output)(const WinogradTiles *tiles, float *y, const Epilogue *epilogue) {
    const WinogradTiles t = *tiles;
    const Epilogue own = *epilogue;
    for (int64_t n = 0; n < t.count; n++)
        WITH_FORM(t.size, t.is_line,
                  output_tile(&t, y, &own, corner_of(&t, t.first + n), t.points + n * t.tile_stride, size, is_line));
}
