/* A GEMM on scaled operands, for processors that add in other pipes than they multiply. Winograd's inner product
 *
 *     a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
 *
 * takes two additions and one multiply-add for two terms, since the excess, the last two products, is summed only once
 * for each row and each column. Two thirds of the depth go that way and one third the usual way, which keeps all four
 * pipes busy. A lane is a word: one float, or two int16 if the operands are narrow. */
#include "backend/cpu/kernels/tile.h"

enum { LONGEST_LAP = 64, TALLEST = VF32_REGISTERS / 4, WIDTH = PAIRED_VECTORS * VF32_LANES };
static const int vectors = PAIRED_VECTORS;

INLINE void add_single(Sums sums, const float *a, const float *b, const int rows, const bool is_narrow) {
    OPAQUE(a);
    vf32 weights[PAIRED_VECTORS];
    EACH (v, vectors)
        weights[v] = vf32_load(b + v * VF32_LANES);
    FOR_TILE words_add_product(&sums[r][v], vf32_splat(a[r * PAIRED_PITCH]), weights[v], is_narrow);
}

/* The second of the pair lies `apart` words further along the depth. */
INLINE void add_pair(Sums sums, const float *a, const float *b, int64_t apart, const int rows, const bool is_narrow) {
    const float *later = a + apart;
    OPAQUE(later);
    vf32 first[PAIRED_VECTORS], second[PAIRED_VECTORS];
    EACH (v, vectors)
        first[v] = vf32_load(b + v * VF32_LANES), second[v] = vf32_load(b + apart * WIDTH + v * VF32_LANES);
    FOR_TILE words_add_product(&sums[r][v], words_add(vf32_splat(a[r * PAIRED_PITCH]), second[v], is_narrow),
                               words_add(vf32_splat(later[r * PAIRED_PITCH]), first[v], is_narrow), is_narrow);
}

typedef struct {
    const float *a, *b;
    int64_t words;
    const float *row_scales, *row_excess, *column_scales, *column_excess;
} TileBlock;

/* Gives the block's sums in the scale of their rows. */
INLINE void multiply_block(Sums sums, TileBlock t, bool pairs, Prefetch *shared, const int rows, const bool is_narrow) {
    float any_nan = 0;
    EACH (r, rows)
        any_nan += is_narrow ? 0 : t.row_excess[r];
    const int64_t third = pairs && !isnan(any_nan) ? t.words / 3 : 0;
    FOR_TILE sums[r][v] = vf32_zero();
    Prefetch prefetch = *shared;
    /* Rounding grows with the length of a sum of floats, so a long one is set aside now and then. */
    Sums aside;
    const int64_t lap = is_narrow || third <= LONGEST_LAP ? third : ceil_div(third, ceil_div(third, LONGEST_LAP));
    for (int64_t left = third; left > 0;) {
        for (const float *end = t.a + min_i64(left, lap); t.a < end; t.a++, t.b += WIDTH) {
            EACH (i, 3)
                prefetch_line(&prefetch);
            add_pair(sums, t.a, t.b, third, rows, is_narrow);
            add_single(sums, t.a + 2 * third, t.b + 2 * third * WIDTH, rows, is_narrow);
        }
        if (is_narrow) break;
        if (left < third) {
            FOR_TILE sums[r][v] += aside[r][v];
        }
        if ((left -= lap) <= 0) break;
        FOR_TILE aside[r][v] = sums[r][v], sums[r][v] = vf32_zero();
        __asm__("" : "+m"(aside));
    }
    for (int64_t k = 2 * third; k < t.words - third; k++) {
        prefetch_line(&prefetch);
        add_single(sums, t.a + k, t.b + k * WIDTH, rows, is_narrow);
    }
    *shared = prefetch;
    if (third) {
        FOR_TILE {
            const vf32 of_column = vf32_load(t.column_excess + v * VF32_LANES), of_row = vf32_splat(t.row_excess[r]);
            sums[r][v] = is_narrow ? (vf32)((vu32)sums[r][v] - (vu32)of_column - (vu32)of_row)
                                   : sums[r][v] - (of_column + of_row);
        }
    }
    FOR_TILE sums[r][v] = (is_narrow ? __builtin_convertvector((vi32)sums[r][v], vf32) : sums[r][v]) *
                          vf32_load(t.column_scales + v * VF32_LANES);
}

INLINE void multiply_tile(const PairedPanel *p, int64_t row, Prefetch *prefetch, const int rows, const bool is_narrow) {
    const GemmPanel *g = &p->panel;
    const PairedRows *a = p->rows;
    prefetch_block(g, row, rows, vectors);
    Sums sums, totals;
    EACH (v, vectors) {
        const vpart part = vf32_part(max_i64(g->c.columns - v * VF32_LANES, 0));
        const vf32 bias = g->epilogue.bias ? vf32_load_part(g->epilogue.bias + v * VF32_LANES, part) : vf32_zero();
        EACH (r, rows)
            totals[r][v] = bias;
    }
    TileBlock t = {
        a->data + row * PAIRED_PITCH, g->b, 0, a->scales + row, a->excess + row, p->columns, p->columns + WIDTH};
    for (int64_t left = a->depth;;) {
        t.words = paired_words(min_i64(left, a->form.block), VF32_LANES, is_narrow);
        multiply_block(sums, t, a->form.pairs, prefetch, rows, is_narrow);
        FOR_TILE sums[r][v] = vf32_fma(sums[r][v], vf32_splat(t.row_scales[r]), totals[r][v]);
        if (!is_narrow || (left -= a->form.block) <= 0) break;
        FOR_TILE totals[r][v] = sums[r][v];
        __asm__("" : "+m"(totals)); /* they must not take the registers */
        t = (TileBlock){t.a + t.words,
                        t.b + t.words * WIDTH,
                        0,
                        t.row_scales + MAX_PAIRED_ROWS,
                        t.row_excess + MAX_PAIRED_ROWS,
                        t.column_scales + 2 * WIDTH,
                        t.column_excess + 2 * WIDTH};
    }
    if (g->c.columns > VF32_LANES)
        store_tile(&g->c, &g->epilogue, sums, row, rows, vectors);
    else
        store_tile(&g->c, &g->epilogue, sums, row, rows, 1);
}

INLINE void multiply_panel(const PairedPanel *p, const bool is_narrow) {
    const GemmPanel *g = &p->panel;
    Prefetch prefetch =
        prefetch_over(g, ceil_div(g->c.rows, TALLEST) * paired_words(p->rows->depth, VF32_LANES, is_narrow));
    for (int64_t row = 0, finished = 0; row < g->c.rows;) {
        const int64_t count = next_tile_rows(g->c.rows - row, TALLEST);
        WITH_TILE_ROWS(count, TALLEST, multiply_tile(p, row, &prefetch, rows, is_narrow));
        finished = finish_rows(g, finished, row += count);
    }
}

static __attribute__((noinline)) void multiply_floats(const PairedPanel *p) { multiply_panel(p, false); }
static __attribute__((noinline)) void multiply_narrow(const PairedPanel *p) { multiply_panel(p, true); }

void ISA_NAME(paired_gemm)(const PairedPanel *panel) {
    if (HAS_PAIRED_GEMM) (panel->rows->form.is_narrow ? multiply_narrow : multiply_floats)(panel);
}
