/* Scales the operands of the paired GEMM, a block of the depth at a time.
 *
 * Floats are scaled by powers of two to a root mean square near 1, since their sums lose the smaller operand's bits.
 * Narrow operands are scaled so that the sum of two fits an int16, and so that the L2 norm is below the root of 2^31:
 * by Cauchy and Schwarz the block's product then fits an int32, and what wraps around on the way does no harm. */
#include "backend/cpu/kernels/halves.h"
#include "base/arena.h"

enum { WIDTH = PAIRED_VECTORS * VF32_LANES, EXPONENT_SHIFT = 23, EXPONENT_BIAS = 127 };
static const float largest_narrow = 16383, largest_norm = 46300;

typedef struct {
    vf32 scale, inverse;
} Scale;

INLINE vbool is_within(vf32 x, float low, float high) {
    return vf32_equal(vf32_min(vf32_max(x, vf32_splat(low)), vf32_splat(high)), x);
}
INLINE vbool is_ordinary_square(vf32 square) { return is_within(square, 1e-30f, 1e30f); }

/* The power of two nearest to a normal size. */
INLINE Scale float_scale(vf32 size) {
    const vi32 exponent = (vi32)(size * (float)M_SQRT2) >> EXPONENT_SHIFT;
    return (Scale){(vf32)(exponent << EXPONENT_SHIFT), (vf32)((2 * EXPONENT_BIAS - exponent) << EXPONENT_SHIFT)};
}

/* What becomes largest_narrow, given at least the root mean square. It is NaN if an element is not finite. */
INLINE Scale narrow_scale(vf32 typical, vf32 largest, int64_t count) {
    const vf32 size = vf32_max(largest, typical * (sqrtf((float)count) * largest_narrow / largest_norm));
    const vf32 scale = vf32_select(vf32_less(size, vf32_splat(8e37f)), size, vf32_splat(NAN));
    return (Scale){scale, vf32_select(vf32_less(vf32_splat(2e-38f), scale), 1 / scale, vf32_zero())};
}

/* The root mean square, or the largest where the squares have left the range of floats. NaN stays. */
INLINE vf32 typical_size(vf32 squares, vf32 largest, int64_t count) {
    const vf32 root = vf32_sqrt(squares / (float)count);
    return vf32_select(is_ordinary_square(squares), root, vf32_select(vf32_equal(root, root), largest, root));
}

INLINE vf32 narrow_word(vf32 low, vf32 high, vf32 inverse) {
    const vu32 first = (vu32)vi32_nearest(low * inverse * largest_narrow),
               second = (vu32)vi32_nearest(high * inverse * largest_narrow);
    return (vf32)((first & UINT16_MAX) | second << 16);
}

typedef struct {
    vf32 squares, largest;
} Sizes;

INLINE void measure(Sizes *sizes, vf32 x) {
    sizes->squares = vf32_fma(x, x, sizes->squares);
    sizes->largest = vf32_max(vf32_abs(x), sizes->largest);
}

/* A block of the depth, and where it starts among a row's runs. */
typedef struct {
    int64_t tap, skipped, count;
    const float *factors;
} Source;

INLINE Sizes copy_row(const GemmPanel *p, Source from, int64_t row, float *to) {
    const float *a = p->a + (p->row_offsets ? p->row_offsets[row] : row * p->a_stride);
    Sizes sizes = {0};
    for (int64_t count; from.count;
         from.count -= count, to += count, from.factors += count, from.tap++, from.skipped = 0) {
        const float *run = a + p->tap_offsets[from.tap] + from.skipped;
        count = min_i64(from.count, p->depth - from.skipped);
        FOR_VECTORS(count, {
            const vf32 x = vf32_load_part(run + at, part) * vf32_load_part(from.factors + at, part);
            vf32_store(to + at, x);
            measure(&sizes, x);
        });
    }
    return sizes;
}

INLINE vf32 row_excess(const float *row, int64_t words, const bool is_narrow) {
    const int64_t third = words / 3;
    vf32 products = vf32_zero();
    FOR_VECTORS(third, words_add_product(&products, vf32_load_part(row + at, part),
                                         vf32_load_part(row + third + at, part), is_narrow));
    return products;
}

INLINE void scale_float_rows(const GemmPanel *p, Source from, int64_t first, const PairedRows *to) {
    const int64_t count = min_i64(p->c.rows - first, VF32_LANES);
    float *rows = to->data + first * PAIRED_PITCH;
    vf32 sums[VF32_LANES];
    for (int64_t i = 0; i < VF32_LANES; i++)
        sums[i] = i < count ? copy_row(p, from, first + i, rows + i * PAIRED_PITCH).squares : vf32_zero();
    const vf32 square = sum_each(sums) / (float)from.count;
    const Scale scale = float_scale(vf32_select(is_ordinary_square(square), vf32_sqrt(square), vf32_splat(1)));
    for (int64_t i = 0; i < VF32_LANES; i++) {
        float *row = rows + i * PAIRED_PITCH;
        sums[i] = i < count ? row_excess(row, from.count, false) : vf32_zero();
        for (int64_t at = 0; i < count && at < from.count; at += VF32_LANES)
            vf32_store(row + at, vf32_load(row + at) * scale.inverse[i]);
    }
    vf32_store(to->scales + first, scale.scale);
    vf32_store(to->excess + first, vf32_select(is_ordinary_square(square),
                                               sum_each(sums) * scale.inverse * scale.inverse, vf32_splat(NAN)));
}

/* A word holds elements that are a vector apart. */
INLINE void scale_narrow_rows(const GemmPanel *p, Source from, int64_t first, const PairedRows *to) {
    const int64_t count = min_i64(p->c.rows - first, VF32_LANES), words = paired_words(from.count, VF32_LANES, true);
    _Alignas(DATA_ALIGNMENT) float copies[VF32_LANES][MAX_NARROW_BLOCK + 2 * VF32_LANES];
    vf32 sums[VF32_LANES], largest[VF32_LANES];
    for (int64_t i = 0; i < VF32_LANES; i++) {
        if (from.count < 2 * words)
            EACH (v, 2)
                vf32_store(copies[i] + 2 * words - (v + 1) * VF32_LANES, vf32_zero());
        const Sizes sizes = i < count ? copy_row(p, from, first + i, copies[i]) : (Sizes){0};
        sums[i] = sizes.squares;
        largest[i] = sizes.largest;
    }
    vf32_transpose(largest);
    EACH (i, VF32_LANES)
        largest[0] = vf32_max(largest[i], largest[0]);
    const Scale scale = narrow_scale(typical_size(sum_each(sums), largest[0], from.count), largest[0], from.count);
    vf32_store(to->scales + first, scale.scale);
    float *rows = to->data + first * PAIRED_PITCH;
    for (int64_t i = 0; i < count; i++)
        for (int64_t at = 0; at < words; at += VF32_LANES)
            vf32_store(rows + i * PAIRED_PITCH + at,
                       narrow_word(vf32_load(copies[i] + 2 * at), vf32_load(copies[i] + 2 * at + VF32_LANES),
                                   vf32_splat(scale.inverse[i])));
    if (!to->form.pairs) return;
    for (int64_t i = 0; i < VF32_LANES; i++)
        sums[i] = i < count ? row_excess(rows + i * PAIRED_PITCH, words, true) : vf32_zero();
    vf32_transpose(sums);
    vu32 excess = {0};
    EACH (i, VF32_LANES)
        excess += (vu32)sums[i];
    vf32_store(to->excess + first, (vf32)excess);
}

void ISA_NAME(pair_rows)(const GemmPanel *panel, const PairedRows *paired) {
    const GemmPanel p = *panel;
    for (int64_t first = 0; HAS_PAIRED_GEMM && first < p.c.rows; first += VF32_LANES) {
        PairedRows to = *paired;
        for (int64_t done = 0; done < to.depth; done += to.form.block) {
            const int64_t start = to.first + done;
            const Source from = {start / p.depth, start % p.depth, min_i64(to.form.block, to.depth - done),
                                 to.factors + start};
            if (to.form.is_narrow)
                scale_narrow_rows(&p, from, first, &to);
            else
                scale_float_rows(&p, from, first, &to);
            to.data += to.form.block / 2;
            to.scales += MAX_PAIRED_ROWS;
            to.excess += MAX_PAIRED_ROWS;
        }
    }
}

INLINE vf32 load_weight(const PairedWeights *w, const float *column, int64_t k, int64_t end) {
    return k < end ? vf32_load(column + k * WIDTH) * w->inverse_factors[k] : vf32_zero();
}

/* One vector of columns in one block. Gives how many of each column's weights are small beside the others. */
INLINE vf32 scale_weights(const PairedWeights *w, int64_t first, int64_t column, const bool is_narrow) {
    const int64_t end = min_i64(first + w->form.block, w->depth),
                  words = paired_words(end - first, VF32_LANES, is_narrow);
    const float *from = w->from + column;
    float *to = w->to + (first >> is_narrow) * WIDTH + column,
          *columns = w->columns + first / w->form.block * 2 * WIDTH + column;
    Sizes halves[2] = {0};
    for (int64_t k = first; k < end; k += 2)
        EACH (i, 2)
            measure(&halves[i], load_weight(w, from, k + i, end));
    const vf32 squares = halves[0].squares + halves[1].squares,
               largest = vf32_max(halves[0].largest, halves[1].largest);
    vf32 typical = typical_size(squares, largest, end - first);
    if (vf32_sum(vf32_select(is_ordinary_square(squares), vf32_zero(), largest)) > 0) {
        const vf32 unit = vf32_max(largest, vf32_splat(2e-38f));
        Sizes relative = {0};
        for (int64_t k = first; k < end; k++)
            measure(&relative, load_weight(w, from, k, end) / unit);
        typical = vf32_sqrt(relative.squares / (float)(end - first)) * unit;
    }
    const vbool is_zero = vf32_less(typical, vf32_splat(2e-38f));
    const Scale scale = is_narrow ? narrow_scale(typical, largest, end - first)
                                  : float_scale(vf32_select(is_zero, vf32_splat(1), typical));
    vf32_store(columns, is_narrow ? scale.scale / (largest_narrow * largest_narrow)
                                  : vf32_select(is_zero, vf32_zero(), scale.scale));

    vf32 small = vf32_zero(), excess = vf32_zero();
    for (int64_t word = 0; word < words; word++) {
        const int64_t k = first + (is_narrow ? word + (word & -VF32_LANES) : word);
        vf32 x[2];
        EACH (i, 1 + is_narrow) {
            x[i] = load_weight(w, from, k + i * VF32_LANES, end);
            if (k + i * VF32_LANES < end)
                small += vf32_select(vf32_less(vf32_abs(x[i]), typical / 32), vf32_splat(1), vf32_zero());
        }
        vf32_store(to + word * WIDTH, is_narrow ? narrow_word(x[0], x[1], scale.inverse) : x[0] * scale.inverse);
    }
    for (int64_t word = 0, third = words / 3; word < third; word++)
        words_add_product(&excess, vf32_load(to + word * WIDTH), vf32_load(to + (third + word) * WIDTH), is_narrow);
    vf32_store(columns + WIDTH, excess);
    const vf32 finite = vf32_select(vf32_equal(squares, squares), largest, vf32_splat(INFINITY));
    return vf32_select(vf32_less(finite, vf32_splat(1e36f)), small, vf32_splat(INFINITY));
}

bool ISA_NAME(pair_weights)(const PairedWeights *w) {
    bool is_dense = HAS_PAIRED_GEMM;
    for (int64_t column = 0; column < WIDTH; column += VF32_LANES)
        for (int64_t first = 0; first < w->depth && is_dense; first += w->form.block) {
            const vf32 small =
                w->form.is_narrow ? scale_weights(w, first, column, true) : scale_weights(w, first, column, false);
            is_dense = vf32_largest(small) < 0.6f * (float)min_i64(w->form.block, w->depth - first);
        }
    return is_dense;
}

void ISA_NAME(pair_halves)(const PairedWeights *block, Elements type) {
    const PairedWeights w = *block;
    vf32 inverses[PAIRED_VECTORS];
    EACH (v, PAIRED_VECTORS) {
        const vf32 scale = vf32_load(w.columns + v * VF32_LANES);
        inverses[v] = 1 / vf32_select(vf32_equal(scale, vf32_zero()), vf32_splat(1), scale);
    }
    for (int64_t k = 0; k < w.depth; k++) {
        const vf32 factor = vf32_splat(w.inverse_factors[k]);
        EACH (v, PAIRED_VECTORS) {
            const int64_t at = k * WIDTH + v * VF32_LANES;
            vf32_store(w.to + at, load_halves(type, w.from + at / 2) * factor * inverses[v]);
        }
    }
}
