/* A GEMM for processors that add in other pipes than they multiply. Winograd's inner product
 *
 *     a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
 *
 * takes two additions and one multiply-add for two terms, since the last two products are summed only once for each row
 * and each column. Two thirds of the depth go that way and one third the usual way, which keeps all four pipes busy.
 * It is as accurate as the usual way only if a and b are of a size, so both are scaled, by powers of two. */
#include "backend/cpu/kernels/tile.h"

enum { TALLEST = VF32_REGISTERS / 4, EXPONENT_SHIFT = 23, EXPONENT_BIAS = 127 };

/* The power of two nearest to the root of a normal number, and its inverse. */
INLINE void root_scales(vf32 square, vf32 *scale, vf32 *inverse) {
    const vi32 exponent = (((vi32)square >> EXPONENT_SHIFT) - EXPONENT_BIAS + 1) >> 1;
    *scale = (vf32)((EXPONENT_BIAS + exponent) << EXPONENT_SHIFT);
    *inverse = (vf32)((EXPONENT_BIAS - exponent) << EXPONENT_SHIFT);
}

/* Gives the squares that it has copied, lane by lane. */
INLINE vf32 copy_row(const GemmPanel *p, const PairedRows *paired, int64_t row, int64_t tap, int64_t skipped,
                     float *to) {
    const float *a = p->a + (p->row_offsets ? p->row_offsets[row] : row * p->a_stride), *factors = paired->factors;
    vf32 squares = vf32_zero();
    for (int64_t left = paired->depth, count; left; left -= count, to += count, factors += count, tap++, skipped = 0) {
        const float *run = a + p->tap_offsets[tap] + skipped;
        count = min_i64(left, p->depth - skipped);
        FOR_VECTORS(count, {
            const vf32 x = vf32_load_part(run + at, part) * vf32_load_part(factors + at, part);
            vf32_store(to + at, x);
            squares = vf32_fma(x, x, squares);
        });
    }
    return squares;
}

INLINE vf32 scale_row(float *row, int64_t depth, float factor) {
    const int64_t pairs = depth / 3;
    vf32 products = vf32_zero();
    FOR_VECTORS(pairs,
                products = vf32_fma(vf32_load_part(row + at, part), vf32_load_part(row + pairs + at, part), products));
    for (int64_t at = 0; at < depth; at += VF32_LANES)
        vf32_store(row + at, vf32_load(row + at) * factor);
    return products * factor * factor;
}

void ISA_NAME(pair_rows)(const GemmPanel *panel, const PairedRows *paired) {
    const GemmPanel p = *panel;
    const PairedRows to = *paired;
    const int64_t tap = to.first / p.depth, skipped = to.first % p.depth;
    for (int64_t first = 0; first < p.c.rows; first += VF32_LANES) {
        const int64_t count = min_i64(p.c.rows - first, VF32_LANES);
        float *rows = to.data + first * PAIRED_PITCH;
        vf32 sums[VF32_LANES], scale, inverse;
        for (int64_t i = 0; i < VF32_LANES; i++)
            sums[i] = i < count ? copy_row(&p, &to, first + i, tap, skipped, rows + i * PAIRED_PITCH) : vf32_zero();
        const vf32 square = sum_each(sums) / (float)to.depth, one = vf32_splat(1);
        const vbool is_ordinary = vf32_equal(vf32_min(vf32_max(square, vf32_splat(1e-30f)), vf32_splat(1e30f)), square);
        root_scales(vf32_select(is_ordinary, square, one), &scale, &inverse);
        vf32_store(to.scales + first, scale);
        for (int64_t i = 0; i < VF32_LANES; i++)
            sums[i] = i < count ? scale_row(rows + i * PAIRED_PITCH, to.depth, inverse[i]) : vf32_zero();
        vf32_store(to.excess + first, vf32_select(is_ordinary, sum_each(sums), vf32_splat(NAN)));
    }
}

INLINE void add_single(Sums sums, const float *a, const float *b, const int rows, const int vectors) {
    vf32 weights[PAIRED_VECTORS];
    EACH (v, vectors)
        weights[v] = vf32_load(b + v * VF32_LANES);
    FOR_TILE vf32_add_product(&sums[r][v], vf32_splat(a[r * PAIRED_PITCH]), weights[v]);
}

INLINE void add_pair(Sums sums, const float *a0, const float *a1, const float *b0, const float *b1, const int rows,
                     const int vectors) {
    vf32 first[PAIRED_VECTORS], second[PAIRED_VECTORS];
    EACH (v, vectors)
        first[v] = vf32_load(b0 + v * VF32_LANES), second[v] = vf32_load(b1 + v * VF32_LANES);
    FOR_TILE vf32_add_product(&sums[r][v], vf32_splat(a0[r * PAIRED_PITCH]) + second[v],
                              vf32_splat(a1[r * PAIRED_PITCH]) + first[v]);
}

INLINE void multiply_tile(const PairedPanel *p, int64_t row, const int rows, Prefetch *shared) {
    enum { vectors = PAIRED_VECTORS, WIDTH = PAIRED_VECTORS * VF32_LANES };
    const GemmPanel *g = &p->panel;
    const float *excess = p->rows->excess + row, *a = p->rows->data + row * PAIRED_PITCH, *b = g->b;
    float any_nan = 0;
    EACH (r, rows)
        any_nan += excess[r];
    const int64_t depth = p->rows->depth, pairs = isnan(any_nan) ? 0 : depth / 3;

    Sums sums;
    FOR_TILE sums[r][v] = vf32_zero();
    Prefetch prefetch = *shared;
    for (const float *end = a + pairs; a < end; a++, b += WIDTH) {
        EACH (i, 3)
            prefetch_line(&prefetch);
        add_pair(sums, a, a + pairs, b, b + pairs * WIDTH, rows, vectors);
        add_single(sums, a + 2 * pairs, b + 2 * pairs * WIDTH, rows, vectors);
    }
    *shared = prefetch;
    for (int64_t k = 2 * pairs; k < depth - pairs; k++)
        add_single(sums, a + k, b + k * WIDTH, rows, vectors);

    if (pairs) {
        FOR_TILE sums[r][v] -= vf32_load(p->excess + v * VF32_LANES) + excess[r];
    }
    vf32 bias[PAIRED_VECTORS];
    EACH (v, vectors)
        bias[v] = g->epilogue.bias ? vf32_load_part(g->epilogue.bias + v * VF32_LANES,
                                                    vf32_part(max_i64(g->c.columns - v * VF32_LANES, 0)))
                                   : vf32_zero();
    FOR_TILE sums[r][v] =
        vf32_fma(sums[r][v] * vf32_load(p->scales + v * VF32_LANES), vf32_splat(p->rows->scales[row + r]), bias[v]);
    if (g->c.columns > VF32_LANES)
        store_tile(&g->c, &g->epilogue, sums, row, rows, vectors);
    else
        store_tile(&g->c, &g->epilogue, sums, row, rows, 1);
}

void ISA_NAME(paired_gemm)(const PairedPanel *p) {
    const GemmPanel *g = &p->panel;
    Prefetch prefetch = prefetch_over(g, ceil_div(g->c.rows, TALLEST) * (p->rows->depth / 3 * 3));
    for (int64_t row = 0, finished = 0; row < g->c.rows;) {
        const int64_t count = next_tile_rows(g->c.rows - row, TALLEST);
        WITH_TILE_ROWS(count, TALLEST, multiply_tile(p, row, rows, &prefetch));
        finished = finish_rows(g, finished, row += count);
    }
}

bool ISA_NAME(pair_weights)(const PairedWeights *w) {
    enum { WIDTH = PAIRED_VECTORS * VF32_LANES };
    const vf32 one = vf32_splat(1), zero = vf32_zero();
    bool is_dense = true;
    for (int v = 0; v < PAIRED_VECTORS; v++) {
        float *column = w->panel + v * VF32_LANES;
        vf32 squares = zero, scale, inverse, small = zero;
        for (int64_t k = 0; k < w->depth; k++) {
            const vf32 x = vf32_load(column + k * WIDTH) * w->inverse_factors[k];
            squares = vf32_fma(x, x, squares);
        }
        const vf32 square = squares / (float)w->depth;
        const vbool is_zero = vf32_less(square, vf32_splat(1e-30f));
        is_dense &= vf32_sum(square) < 1e30f;
        root_scales(vf32_select(is_zero, one, square), &scale, &inverse);
        for (int64_t k = 0; k < w->depth; k++) {
            const vf32 x = vf32_load(column + k * WIDTH) * w->inverse_factors[k] * inverse;
            vf32_store(column + k * WIDTH, x);
            small += vf32_select(vf32_less(vf32_abs(x), vf32_splat(1.0f / 32)), one, zero);
        }
        is_dense &= vf32_largest(vf32_select(is_zero, zero, small)) < 0.4f * (float)w->depth;
        vf32_store(w->scales + v * VF32_LANES, vf32_select(is_zero, zero, scale));
        for (int64_t first = 0, index = 0; first < w->depth; first += w->stretch, index++) {
            const int64_t pairs = min_i64(w->stretch, w->depth - first) / 3;
            vf32 products = zero;
            for (int64_t k = first; k < first + pairs; k++)
                products = vf32_fma(vf32_load(column + k * WIDTH), vf32_load(column + (k + pairs) * WIDTH), products);
            vf32_store(w->excess + index * WIDTH + v * VF32_LANES, products);
        }
    }
    return is_dense;
}
