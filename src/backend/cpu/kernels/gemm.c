/* The register tile behind every matrix product and dense convolution. */
#include "backend/cpu/kernels/tier.h"

enum { MAX_TILE_ROWS = 8, CACHE_LINE = 64 };

/* A narrow tile is taller, so that enough independent sums hide the latency of a multiply-add. */
INLINE int tallest_tile(int vectors) { return vectors == PANEL_VECTORS ? TILE_ROWS : MAX_TILE_ROWS; }

typedef struct {
    const char *next;
    int64_t step; /* bytes for each row of b that a tile reads */
} Prefetch;

INLINE void multiply_tile(const GemmPanel *p, int64_t row, const int rows, const int vectors, Prefetch *prefetch) {
    const Epilogue *epilogue = &p->epilogue;
    const int64_t c_stride = p->c.stride, b_stride = p->b_stride;
    const vpart last = vf32_part(p->c.columns - (vectors - 1) * VF32_LANES);
#define LOAD(from, v) ((v) == vectors - 1 ? vf32_load_part((from) + (v)*VF32_LANES, last) : vf32_load((from) + (v)*VF32_LANES))
#define FOR_TILE UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)

    vf32 sums[MAX_TILE_ROWS][PANEL_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) sums[0][v] = epilogue->bias ? LOAD(epilogue->bias, v) : vf32_zero();
    FOR_TILE sums[r][v] = sums[0][v];
    const float *a[MAX_TILE_ROWS];
    UNROLL for (int r = 0; r < rows; r++) a[r] = p->a + (p->row_offsets ? p->row_offsets[row + r] : (row + r) * p->a_stride);

    const float *b = p->b;
    const char *ahead = prefetch->next;
    const int64_t ahead_step = prefetch->step;
    for (int64_t tap = 0; tap < p->taps; tap++) {
        const int64_t end = p->tap_offsets[tap] + p->depth;
        for (int64_t k = p->tap_offsets[tap]; k < end; k++, b += b_stride, ahead += ahead_step) {
            __builtin_prefetch(ahead, 0, 2);
            vf32 weights[PANEL_VECTORS];
            UNROLL for (int v = 0; v < vectors; v++) weights[v] = vf32_load(b + v * VF32_LANES);
            FOR_TILE sums[r][v] = vf32_fma(vf32_splat(a[r][k]), weights[v], sums[r][v]);
        }
    }
    prefetch->next = ahead;

    if (epilogue->addend) {
        const float *addend = epilogue->addend + row * c_stride;
        FOR_TILE sums[r][v] += LOAD(addend + r * c_stride, v);
    }
    if (epilogue_clamps(epilogue)) {
        FOR_TILE sums[r][v] = epilogue_clamp(epilogue, sums[r][v]);
    }
    float *c = p->c.data + row * c_stride;
    FOR_TILE {
        if (v == vectors - 1)
            vf32_store_part(c + r * c_stride + v * VF32_LANES, last, sums[r][v]);
        else
            vf32_store(c + r * c_stride + v * VF32_LANES, sums[r][v]);
    }
    epilogue_finish(epilogue, &(Block){c, rows, p->c.columns, c_stride}, row * c_stride);
#undef LOAD
#undef FOR_TILE
}

INLINE void multiply_panel(const GemmPanel *p, const int vectors) {
    const int tallest = tallest_tile(vectors);
    Prefetch prefetch = {(const char *)p->b, 0};
    if (p->prefetch_bytes) {
        const uint64_t steps = (uint64_t)(ceil_div(p->c.rows, tallest) * p->taps * p->depth);
        prefetch = (Prefetch){p->prefetch, min_i64((int64_t)(((uint64_t)p->prefetch_bytes + steps - 1) / steps), CACHE_LINE)};
    }
    int64_t row = 0;
    /* A last tile of one or two rows would wait on loads and latency, so it shares the rows of the one before. */
    for (; p->c.rows - row == tallest || p->c.rows - row > tallest + 2; row += tallest)
        multiply_tile(p, row, tallest, vectors, &prefetch);
    while (row < p->c.rows) {
        const int64_t left = p->c.rows - row, rows = left > tallest ? left / 2 : left;
#define TILE_OF(count)                                                                                                 \
    if ((count) < tallest && rows == (count)) multiply_tile(p, row, count, vectors, &prefetch)
        TILE_OF(1);
        TILE_OF(2);
        TILE_OF(3);
        TILE_OF(4);
        TILE_OF(5);
        TILE_OF(6);
        TILE_OF(7);
        row += rows;
    }
}

#define PANEL_OF(count)                                                                                                \
    static __attribute__((noinline)) void multiply_panel_##count(const GemmPanel *p) {                                 \
        if ((count) <= PANEL_VECTORS) multiply_panel(p, count);                                                        \
    }
PANEL_OF(1)
PANEL_OF(2)
PANEL_OF(3)
PANEL_OF(4)

void ISA_NAME(gemm)(const GemmPanel *panel) {
    switch (ceil_div(panel->c.columns, VF32_LANES)) {
    case 1: multiply_panel_1(panel); break;
    case 2: multiply_panel_2(panel); break;
    case 3: multiply_panel_3(panel); break;
    default: multiply_panel_4(panel);
    }
}
