/* The register tile behind every matrix product and dense convolution. */
#include "backend/cpu/kernels/halves.h"
#include "backend/cpu/kernels/tile.h"

enum { HALF_TILE_ROWS = 4, TERMS = VF32_REGISTERS > 16 ? 1 : 4 };

INLINE void add_term(Sums sums, const float *const *a, int64_t k, const float *b, const int rows, const int vectors,
                     Prefetch *prefetch, Elements type) {
    EACH (i, vectors / 2)
        if (prefetch) prefetch_line(prefetch);
    vf32 weights[PANEL_VECTORS];
    EACH (v, vectors)
        weights[v] = type ? load_halves(type, b + v * VF32_LANES / 2) : vf32_load(b + v * VF32_LANES);
    FOR_TILE {
        if (vectors == 1) /* the broadcast can then be part of the instruction */
            sums[r][v] = vf32_fma(vf32_splat(a[r][k]), weights[v], sums[r][v]);
        else
            vf32_add_product(&sums[r][v], vf32_splat(a[r][k]), weights[v]);
    }
}

INLINE void multiply_tile(const GemmPanel *p, int64_t row, const int rows, const int vectors, Prefetch *shared,
                          const bool has_halves) {
    prefetch_block(p, row, rows, vectors);
    Sums sums;
    EACH (v, vectors)
        sums[0][v] = p->epilogue.bias ? tile_load(&p->c, p->epilogue.bias, v, vectors) : vf32_zero();
    FOR_TILE sums[r][v] = sums[0][v];
    const float *a[MAX_TILE_ROWS];
    if (p->row_offsets) {
        EACH (r, rows)
            a[r] = p->a + p->row_offsets[row + r];
    } else {
        const float *next = p->a + row * p->a_stride;
        EACH (r, rows) {
            a[r] = next;
            ADVANCE(next, p->a_stride);
        }
    }

    const float *b = p->b;
    const Elements type = !has_halves ? ELEMENTS_F32 : p->b_type == ELEMENTS_F16 ? ELEMENTS_F16 : ELEMENTS_BF16;
    const int64_t b_stride = p->b_stride >> has_halves, depth = p->depth, *tap = p->tap_offsets,
                  *taps_end = tap + p->taps;
    Prefetch prefetch = *shared;
    if (depth == 1 && !has_halves) {
        for (; tap < taps_end; tap++, b += b_stride)
            add_term(sums, a, *tap, b, rows, vectors, &prefetch, type);
    } else {
        for (; tap < taps_end; tap++) {
            int64_t k = *tap;
            const int64_t end = k + depth;
            for (; TERMS > 1 && rows >= TILE_ROWS - 1 && k <= end - TERMS; k += TERMS) {
                __asm__("" : "+r"(k));
                EACH (i, TERMS) {
                    add_term(sums, a, k + i, b, rows, vectors, i % 2 ? NULL : &prefetch, type);
                    ADVANCE(b, b_stride);
                }
            }
            for (; k < end; k++, b += b_stride)
                add_term(sums, a, k, b, rows, vectors, &prefetch, type);
        }
    }
    *shared = prefetch;
    store_tile(&p->c, &p->epilogue, sums, row, rows, vectors);
}

INLINE void multiply_panel(const GemmPanel *p, const int vectors, const bool has_halves) {
    /* A narrow tile is taller, so that enough independent sums hide the latency of a multiply-add.
     * With halves, such tiles are too rare to be worth the code. */
    const int tallest = vectors == PANEL_VECTORS ? TILE_ROWS : has_halves ? HALF_TILE_ROWS : MAX_TILE_ROWS;
    Prefetch prefetch =
        prefetch_over(p, ceil_div(p->c.rows, tallest) * p->taps * p->depth * (vectors / 2) / (TERMS > 1 ? 2 : 1));
    for (int64_t row = 0, finished = 0; row < p->c.rows;) {
        const int64_t count = next_tile_rows(p->c.rows - row, tallest);
        WITH_TILE_ROWS(count, tallest, multiply_tile(p, row, rows, vectors, &prefetch, has_halves));
        finished = finish_rows(p, finished, row += count);
    }
}

#define PANEL_OF(count)                                                                                                \
    static __attribute__((noinline)) void multiply_panel_##count(const GemmPanel *p) {                                 \
        if ((count) <= PANEL_VECTORS) multiply_panel(p, count, false);                                                 \
    }                                                                                                                  \
    static __attribute__((noinline)) void multiply_halves_##count(const GemmPanel *p) {                                \
        if ((count) <= PANEL_VECTORS) multiply_panel(p, count, true);                                                  \
    }
PANEL_OF(1)
PANEL_OF(2)
PANEL_OF(3)
PANEL_OF(4)

void ISA_NAME(gemm)(const GemmPanel *panel) {
    static void (*const widths[][4])(const GemmPanel *) = {
        {multiply_panel_1, multiply_panel_2, multiply_panel_3, multiply_panel_4},
        {multiply_halves_1, multiply_halves_2, multiply_halves_3, multiply_halves_4}};
    widths[are_halves(panel->b_type)][(panel->c.columns - 1) / VF32_LANES](panel);
}
