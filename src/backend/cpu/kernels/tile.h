/* What the register tiles of the GEMM kernels share. `rows` and `vectors` are constants wherever these are used. */
#pragma once

#include "backend/cpu/kernels/tier.h"

enum { MAX_TILE_ROWS = 8, CACHE_LINE = 64, LINE_FLOATS = 16 };

typedef vf32 Sums[MAX_TILE_ROWS][PANEL_VECTORS];

#define FOR_TILE                                                                                                       \
    EACH (r, rows)                                                                                                     \
        EACH (v, vectors)

/* Vector v of a row of the tile, of which only the last may be partial. */
INLINE vf32 tile_load(const Block *c, const float *row, int v, const int vectors) {
    const float *from = row + v * VF32_LANES;
    return v == vectors - 1 ? vf32_load_part(from, vf32_part(c->columns - v * VF32_LANES)) : vf32_load(from);
}

/* The sums have the bias already. */
INLINE void store_tile(const Block *block, const Epilogue *epilogue, Sums sums, int64_t row, const int rows,
                       const int vectors) {
    const Block c = {block->data + row * block->stride, rows, block->columns, block->stride};
    if (epilogue->addend) {
        const float *addend = epilogue->addend + row * c.stride;
        EACH (r, rows) {
            EACH (v, vectors)
                sums[r][v] += tile_load(&c, addend, v, vectors);
            ADVANCE(addend, c.stride);
        }
    }
    if (epilogue_clamps(epilogue)) {
        FOR_TILE sums[r][v] = epilogue_clamp(epilogue, sums[r][v]);
    }
    const vpart last = vf32_part(c.columns - (vectors - 1) * VF32_LANES);
    float *to = c.data;
    EACH (r, rows) {
        EACH (v, vectors - 1)
            vf32_store(to + v * VF32_LANES, sums[r][v]);
        vf32_store_part(to + (vectors - 1) * VF32_LANES, last, sums[r][vectors - 1]);
        ADVANCE(to, c.stride);
    }
}

/* The rest of the epilogue, once enough rows are stored to be worth a call. Gives how many are finished. */
INLINE int64_t finish_rows(const GemmPanel *p, int64_t finished, int64_t stored) {
    if (stored - finished < 2 * MAX_TILE_ROWS && stored < p->c.rows) return finished;
    const int64_t offset = finished * p->c.stride;
    epilogue_finish(&p->epilogue, &(Block){p->c.data + offset, stored - finished, p->c.columns, p->c.stride}, offset);
    return stored;
}

/* Spreads the fetching of the next weights evenly over the steps of all tiles. */
typedef struct {
    const char *next;
    int64_t step; /* in bytes, for each line that is asked for */
} Prefetch;

INLINE Prefetch prefetch_over(const GemmPanel *p, int64_t requests) {
    if (!p->prefetch_bytes || !requests) return (Prefetch){(const char *)p->b, 0};
    return (Prefetch){p->prefetch, min_i64(ceil_div(p->prefetch_bytes, requests), CACHE_LINE)};
}

INLINE void prefetch_line(Prefetch *prefetch) {
    __builtin_prefetch(prefetch->next, 0, 2);
    prefetch->next += prefetch->step;
}

INLINE void prefetch_rows(const float *at, int64_t stride, const int rows, const int vectors, const bool writes) {
    EACH (r, rows) {
        EACH (line, (vectors * VF32_LANES + LINE_FLOATS - 1) / LINE_FLOATS)
            if (writes)
                __builtin_prefetch(at + line * LINE_FLOATS, 1);
            else
                __builtin_prefetch(at + line * LINE_FLOATS, 0, 2);
        ADVANCE(at, stride);
    }
}

INLINE void prefetch_block(const GemmPanel *p, int64_t row, const int rows, const int vectors) {
    if (!p->c_ahead) return;
    const int64_t offset = row * p->c.stride + p->c_ahead;
    prefetch_rows(p->c.data + offset, p->c.stride, rows, vectors, true);
    if (p->epilogue.addend && p->epilogue.addend != p->c.data)
        prefetch_rows(p->epilogue.addend + offset, p->c.stride, rows, vectors, false);
}

/* A last tile of one or two rows would wait on loads and latency, so it shares the rows of the one before. */
INLINE int64_t next_tile_rows(int64_t left, const int tallest) {
    return left <= tallest ? left : left > tallest + 2 ? tallest : left / 2;
}

/* Runs the statement with `rows` as a constant that equals `count`. */
#define WITH_TILE_ROWS(count, tallest, ...)                                                                            \
    do {                                                                                                               \
        TILE_CASE(8, count, tallest, __VA_ARGS__)                                                                      \
        TILE_CASE(7, count, tallest, __VA_ARGS__)                                                                      \
        TILE_CASE(6, count, tallest, __VA_ARGS__)                                                                      \
        TILE_CASE(5, count, tallest, __VA_ARGS__)                                                                      \
        TILE_CASE(4, count, tallest, __VA_ARGS__)                                                                      \
        TILE_CASE(3, count, tallest, __VA_ARGS__)                                                                      \
        TILE_CASE(2, count, tallest, __VA_ARGS__)                                                                      \
        TILE_CASE(1, count, tallest, __VA_ARGS__)                                                                      \
    } while (0)
#define TILE_CASE(constant, count, tallest, ...)                                                                       \
    if ((constant) <= (tallest) && (count) == (constant)) {                                                            \
        const int rows = constant;                                                                                     \
        __VA_ARGS__;                                                                                                   \
        break;                                                                                                         \
    }
