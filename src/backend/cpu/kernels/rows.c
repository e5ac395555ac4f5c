/* Softmax, norms and reductions: passes over rows that are short enough to stay in the cache. */
#include "backend/cpu/kernels/tier.h"
#include "backend/cpu/kernels/vmath.h"

/* Rows go through each pass in a group, so that one row's chain of dependent steps overlaps the next one's. */
enum { ROW_GROUP = 8 };

INLINE float scale_and_find_largest(const SoftmaxRows *s, int64_t row) {
    const float *x = s->x + row * s->y.stride;
    float *y = s->y.data + row * s->y.stride;
    vf32 largest = vf32_splat(-INFINITY);
    FOR_VECTORS(s->y.columns, {
        const vf32 mask = s->mask.data ? operand_load(&s->mask, row, at, part) : vf32_zero();
        vf32 score = vf32_fma(vf32_load_part(x + at, part), vf32_splat(s->scale), mask);
        if (s->fills_below < 0) score = vf32_select(vf32_less_equal(mask, vf32_splat(s->fills_below)), mask, score);
        vf32_store_part(y + at, part, score);
        largest = vf32_max(or_else(score, -INFINITY), largest);
    });
    return vf32_largest(largest);
}

/* For logarithms, the peak's 1 stays out of the sum, so that terms which are tiny beside it survive. */
INLINE void add_power_apart(vf32 shifted, vf32 *peaks, vf32 *others) {
    const vbool is_peak = vf32_equal(shifted, vf32_zero());
    *peaks += vf32_select(is_peak, vf32_splat(1), vf32_zero());
    *others += vf32_select(is_peak, vf32_zero(), vf32_quick_exp(shifted));
}

INLINE void finish_log_softmax(float *y, int64_t length, float largest) {
    vf32 peaks = vf32_zero(), others = vf32_zero();
    FOR_VECTORS(length, add_power_apart(or_else(vf32_load_part(y + at, part) - largest, -INFINITY), &peaks, &others));
    const float log_sum = log1pf(vf32_sum(peaks) - 1 + vf32_sum(others));
    FOR_VECTORS(length, vf32_store_part(y + at, part, vf32_load_part(y + at, part) - largest - log_sum));
}

INLINE float exponentiate(float *y, int64_t length, float largest) {
    vf32 sum = vf32_zero();
    FOR_VECTORS(length, {
        const vf32 shifted = vf32_load_part(y + at, part) - largest;
        const vf32 e = vf32_quick_exp(or_else(shifted, -INFINITY));
        vf32_store_part(y + at, part, e);
        sum += e;
    });
    return vf32_sum(sum);
}

INLINE void finish_softmax(const SoftmaxRows *s, int64_t row, float sum) {
    float *y = s->y.data + row * s->y.stride;
    if (s->zeroes_nan && isnan(sum)) {
        memset(y, 0, (size_t)s->y.columns * sizeof(float));
        sum = 1;
    }
    if (s->inverse_sums) {
        s->inverse_sums[row] = 1 / sum;
        return;
    }
    const vf32 factor = vf32_splat(1 / sum);
    FOR_VECTORS(s->y.columns, vf32_store_part(y + at, part, vf32_load_part(y + at, part) * factor));
}

void ISA_NAME(softmax_rows)(const SoftmaxRows *rows) {
    const SoftmaxRows s = *rows; /* a copy, which no store can alias */
    for (int64_t first = 0; first < s.y.rows; first += ROW_GROUP) {
        const int64_t count = min_i64(ROW_GROUP, s.y.rows - first);
        float found[ROW_GROUP];
        for (int64_t i = 0; i < count; i++)
            found[i] = scale_and_find_largest(&s, first + i);
        if (s.is_log) {
            for (int64_t i = 0; i < count; i++)
                finish_log_softmax(s.y.data + (first + i) * s.y.stride, s.y.columns, found[i]);
            continue;
        }
        for (int64_t i = 0; i < count; i++)
            found[i] = exponentiate(s.y.data + (first + i) * s.y.stride, s.y.columns, found[i]);
        for (int64_t i = 0; i < count; i++)
            finish_softmax(&s, first + i, found[i]);
    }
}

void ISA_NAME(softmax_columns)(const Block *block, const float *x, bool is_log) {
    const Block y = *block;
    for (int64_t column = 0; column < y.columns; column += VF32_LANES) {
        const vpart part = vf32_part(y.columns - column);
        const int64_t end = y.rows * y.stride;
        vf32 largest = vf32_splat(-INFINITY), sum = vf32_zero(), peaks = vf32_zero();
        for (int64_t at = column; at < end; at += y.stride)
            largest = vf32_max(vf32_load_part(x + at, part), largest);
        for (int64_t at = column; at < end; at += y.stride) {
            const vf32 shifted = vf32_load_part(x + at, part) - largest, e = vf32_quick_exp(shifted);
            vf32_store_part(y.data + at, part, is_log ? shifted : e);
            if (is_log)
                add_power_apart(shifted, &peaks, &sum);
            else
                sum += e;
        }
        const vf32 factor = is_log ? vf32_splat(1) : 1 / sum;
        const vf32 shift = is_log ? -vf32_log1p(peaks - 1 + sum) : vf32_zero();
        for (int64_t at = column; at < end; at += y.stride)
            vf32_store_part(y.data + at, part, vf32_fma(vf32_load_part(y.data + at, part), factor, shift));
    }
}

/* A minimum is found as the maximum of the negated elements. */
INLINE bool is_extreme(Fold fold) { return fold == FOLD_MAX || fold == FOLD_MIN; }
INLINE float fold_start(Fold fold) { return is_extreme(fold) ? -INFINITY : 0; }
INLINE vf32 fold_term(Fold fold, vf32 x) {
    return fold == FOLD_SUM_OF_SQUARES ? x * x : fold == FOLD_SUM_OF_SIZES ? vf32_abs(x) : fold == FOLD_MIN ? -x : x;
}
/* A NaN, once found, stays. */
INLINE vf32 fold_join(Fold fold, vf32 so_far, vf32 term) {
    return is_extreme(fold) ? vf32_select(vf32_equal(term, term), vf32_max(term, so_far), term) : so_far + term;
}

/* Sums go in stretches of this many terms for each lane, which keeps rounding from growing with the length. */
enum { STRETCH = 128, CHAINS = 4 };

INLINE float fold_row(const Fold fold, const float *x, int64_t length, float centre) {
    const vf32 start = vf32_splat(fold_start(fold));
    vf32 total = start;
    for (; length >= CHAINS * VF32_LANES;) {
        vf32 chains[CHAINS] = {start, start, start, start};
        for (int n = 0; n < STRETCH && length >= CHAINS * VF32_LANES; n++, length -= CHAINS * VF32_LANES)
            UNROLL for (int i = 0; i < CHAINS; i++, x += VF32_LANES) chains[i] =
                fold_join(fold, chains[i], fold_term(fold, vf32_load(x) - centre));
        total = fold_join(
            fold, total, fold_join(fold, fold_join(fold, chains[0], chains[1]), fold_join(fold, chains[2], chains[3])));
    }
    FOR_VECTORS(length,
                total = fold_join(fold, total,
                                  or_else(fold_term(fold, vf32_load_part(x + at, part) - centre), fold_start(fold))));
    if (!is_extreme(fold)) return vf32_sum(total);
    const float nan_or_zero = vf32_sum(vf32_select(vf32_equal(total, total), vf32_zero(), total));
    return isnan(nan_or_zero) ? nan_or_zero : fold == FOLD_MIN ? -vf32_largest(total) : vf32_largest(total);
}

void ISA_NAME(norm_rows)(const NormRows *rows) {
    const NormRows n = *rows;
    const int64_t length = n.y.columns;
    for (int64_t first = 0; first < n.y.rows; first += ROW_GROUP) {
        const int64_t count = min_i64(ROW_GROUP, n.y.rows - first);
        const float *x = n.x + first * n.y.stride;
        float means[ROW_GROUP] = {0}, factors[ROW_GROUP];
        for (int64_t i = 0; n.is_centred && i < count; i++)
            means[i] = fold_row(FOLD_SUM, x + i * n.y.stride, length, 0) / (float)length;
        for (int64_t i = 0; i < count; i++)
            factors[i] = 1 / sqrtf(fold_row(FOLD_SUM_OF_SQUARES, x + i * n.y.stride, length, means[i]) / (float)length +
                                   n.epsilon);
        for (int64_t i = 0, row = first; i < count; i++, row++) {
            const vf32 mean = vf32_splat(means[i]), factor = vf32_splat(factors[i]);
            FOR_VECTORS(length, {
                const vf32 normal = (vf32_load_part(x + i * n.y.stride + at, part) - mean) * factor;
                const vf32 bias = n.bias.data ? operand_load(&n.bias, row, at, part) : vf32_zero();
                vf32_store_part(n.y.data + row * n.y.stride + at, part,
                                vf32_fma(normal, operand_load(&n.scale, row, at, part), bias));
            });
        }
    }
}

INLINE void fold_each_row(const Fold fold, const Block *x, float factor, float *y) {
    for (int64_t row = 0; row < x->rows; row++)
        y[row] = factor * fold_row(fold, x->data + row * x->stride, x->columns, 0);
}

INLINE void fold_each_column(const Fold fold, const Block *block, float factor, float *y) {
    const Block x = *block;
    const vf32 start = vf32_splat(fold_start(fold));
    /* A stretch of rows at a time, so that the input is read nearly in order. */
    for (int64_t first = 0; first == 0 || first < x.rows; first += STRETCH) {
        const int64_t end = min_i64(first + STRETCH, x.rows);
        const float finish = end < x.rows ? 1 : fold == FOLD_MIN ? -factor : factor;
        for (int64_t column = 0; column < x.columns; column += VF32_LANES) {
            const vpart part = vf32_part(x.columns - column);
            const float *top = x.data + column;
            vf32 even = start, odd = start;
            int64_t row = first;
            for (; row + 1 < end; row += 2) {
                even = fold_join(fold, even, fold_term(fold, vf32_load_part(top + row * x.stride, part)));
                odd = fold_join(fold, odd, fold_term(fold, vf32_load_part(top + (row + 1) * x.stride, part)));
            }
            if (row < end) even = fold_join(fold, even, fold_term(fold, vf32_load_part(top + row * x.stride, part)));
            const vf32 before = first ? vf32_load_part(y + column, part) : start;
            vf32_store_part(y + column, part, fold_join(fold, before, fold_join(fold, even, odd)) * finish);
        }
    }
}

#define FOR_THE_FOLD(loop)                                                                                             \
    switch (fold) {                                                                                                    \
    case FOLD_SUM: loop(FOLD_SUM, x, factor, y); break;                                                                \
    case FOLD_SUM_OF_SQUARES: loop(FOLD_SUM_OF_SQUARES, x, factor, y); break;                                          \
    case FOLD_SUM_OF_SIZES: loop(FOLD_SUM_OF_SIZES, x, factor, y); break;                                              \
    case FOLD_MAX: loop(FOLD_MAX, x, factor, y); break;                                                                \
    case FOLD_MIN: loop(FOLD_MIN, x, factor, y); break;                                                                \
    }

void ISA_NAME(fold_rows)(Fold fold, const Block *x, float factor, float *y) { FOR_THE_FOLD(fold_each_row) }
void ISA_NAME(fold_columns)(Fold fold, const Block *x, float factor, float *y) { FOR_THE_FOLD(fold_each_column) }

void ISA_NAME(dot_rows)(const Block *matrix, const float *x, float *y) {
    const Block m = *matrix;
    for (int64_t first = 0; first < m.rows; first += VF32_LANES) {
        vf32 sums[VF32_LANES] = {0};
        const float *top = m.data + first * m.stride;
        const int64_t last = min_i64(m.rows - first, VF32_LANES) - 1;
        FOR_VECTORS(m.columns, {
            const vf32 factor = vf32_load_part(x + at, part);
            UNROLL for (int i = 0; i < VF32_LANES; i++) sums[i] =
                vf32_fma(vf32_load_part(top + min_i64(i, last) * m.stride + at, part), factor, sums[i]);
        });
        vf32_store_part(y + first, vf32_part(last + 1), sum_each(sums));
    }
}
