#include "ops/index/order.h"

#include <math.h>

/* A float's magnitude ascends with its bits, and NaNs lie beyond infinity. */
#define LOAD_FLOAT_KEYS(step, Bits, infinity)                                                                          \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        Bits bits;                                                                                                     \
        memcpy(&bits, (const Bits *)data + i * (step), sizeof bits);                                                   \
        const int64_t magnitude = (Bits)(bits << 1) >> 1, sign = -(int64_t)(bits >> (8 * sizeof bits - 1));            \
        keys[i] = (magnitude > (infinity) ? INT64_MAX : (magnitude ^ sign) - sign) ^ flip;                             \
    }                                                                                                                  \
    return

/* Complementing a key, by an exclusive or with a `flip` of all ones, reverses the order. */
VECTORIZED static void load_flipped_keys(DType dtype, const void *data, int64_t stride, int64_t count, int64_t flip,
                                         int64_t *restrict keys) {
    if (dtype == DT_F32 && stride == 1) {
        LOAD_FLOAT_KEYS(1, uint32_t, 0x7f800000);
    }
    switch (dtype) {
    case DT_F16: LOAD_FLOAT_KEYS(stride, uint16_t, 0x7c00);
    case DT_BF16: LOAD_FLOAT_KEYS(stride, uint16_t, 0x7f80);
    case DT_F32: LOAD_FLOAT_KEYS(stride, uint32_t, 0x7f800000);
    case DT_F64: LOAD_FLOAT_KEYS(stride, uint64_t, 0x7ff0000000000000);
    default:
        load_ints(dtype, data, stride, count, keys);
        if (dtype == DT_U64) flip ^= INT64_MIN;
        for (int64_t i = 0; i < count && flip; i++)
            keys[i] ^= flip;
    }
}

void load_keys(DType dtype, const void *data, int64_t stride, int64_t count, int64_t *keys) {
    load_flipped_keys(dtype, data, stride, count, 0, keys);
}

void load_descending_keys(DType dtype, const void *data, int64_t stride, int64_t count, int64_t *keys) {
    load_flipped_keys(dtype, data, stride, count, -1, keys);
}

/* Merges two sorted runs, the first of `split` items. */
static void merge_keyed(const Keyed *from, int64_t split, int64_t total, Keyed *to) {
    int64_t left = 0, right = split, count = total;
    for (; left < split && right < total; count--) {
        const bool takes_right = from[right].key < from[left].key; /* unpredictable, so no branch hangs on it */
        *to++ = from[takes_right ? right : left];
        right += takes_right;
        left += !takes_right;
    }
    copy_bytes(to, from + (left < split ? left : right), (size_t)count * sizeof *to);
}

static void insertion_sort(Keyed *items, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        const Keyed item = items[i];
        int64_t at = i;
        for (; at && items[at - 1].key > item.key; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

void sort_keyed(Keyed *items, Keyed *spare, int64_t count) {
    enum { FIRST_RUN = 4 };
    for (int64_t at = 0; at < count; at += FIRST_RUN)
        insertion_sort(items + at, min_i64(FIRST_RUN, count - at));
    Keyed *from = items, *to = spare;
    for (int64_t run = FIRST_RUN; run < count; run *= 2) {
        for (int64_t at = 0; at < count; at += 2 * run) {
            const int64_t total = min_i64(2 * run, count - at);
            merge_keyed(from + at, min_i64(run, total), total, to + at);
        }
        Keyed *const merged = to;
        to = from;
        from = merged;
    }
    if (from != items) memcpy(items, from, (size_t)count * sizeof *items);
}

Selector selector_create(Arena *arena, int64_t capacity) {
    int64_t *keys = arena_data(arena, 4 * (size_t)capacity * sizeof *keys);
    Keyed *chosen = arena_data(arena, 2 * (size_t)capacity * sizeof *chosen);
    return (Selector){keys, {keys + capacity, keys + 2 * capacity, keys + 3 * capacity}, chosen, chosen + capacity};
}

/* One pass for each that is chosen, without a branch that depends on the keys. */
static void select_among_few(const int64_t *keys, int64_t count, int64_t k, Keyed *chosen) {
    for (uint64_t left = UINT64_MAX >> (64 - count); k--;) {
        Keyed best = {INT64_MAX, 0};
        for (int64_t i = count - 1; i >= 0; i--) {
            const int64_t wins = -(int64_t)(left >> i & (keys[i] <= best.key));
            best.key ^= (best.key ^ keys[i]) & wins;
            best.index ^= (best.index ^ i) & wins;
        }
        *chosen++ = best;
        left ^= UINT64_C(1) << best.index;
    }
}

/* Quickselect: the key that sorting would put at `place`. Overwrites both arrays. */
static int64_t key_at_place(int64_t *keys, int64_t *spare, int64_t count, int64_t place) {
    for (uint64_t seed = 0;;) {
        const int64_t pivot = keys[(int64_t)(random_unit(&seed) * (double)count)];
        int64_t below = 0, above = 0;
        for (int64_t i = 0; i < count; i++) {
            const int64_t key = keys[i];
            keys[below] = spare[above] = key;
            below += key < pivot;
            above += key > pivot;
        }
        if (place >= below && place < count - above) return pivot;
        if (place >= below) {
            memcpy(keys, spare, (size_t)above * sizeof *keys);
            place -= count - above;
            below = above;
        }
        count = below;
    }
}

VECTORIZED static void find_column_minima(const int64_t *keys, int64_t count, int64_t width, int64_t *restrict minima) {
    memcpy(minima, keys, (size_t)width * sizeof *keys);
    for (int64_t row = width; row < count; row += width)
        for (int64_t i = 0, length = min_i64(count - row, width); i < length; i++)
            minima[i] = min_i64(minima[i], keys[row + i]);
}

/* Seen as a table, the keys fold into the minima of its columns, and those into a few times k. The k-th smallest of
 * these is a bound that few keys lie within, and only the columns that have one are read again. */
const Keyed *select_smallest(const Selector *s, int64_t count, int64_t k) {
    enum { FEW = 64, LANES = 8 };
    if (count * k <= FEW) {
        select_among_few(s->keys, count, k, s->chosen);
        return s->chosen;
    }
    const int64_t width = min_i64(round_up(max_i64((int64_t)sqrt((double)count * (double)k), 3 * k), FEW), count);
    const int64_t narrow_width = min_i64(round_up(3 * k, LANES), width);
    int64_t *minima = s->spare[0], *columns = s->spare[1], column_count = 0, found = 0, ties = 0;
    find_column_minima(s->keys, count, width, minima);
    find_column_minima(minima, width, narrow_width, s->spare[1]);
    const int64_t bound = key_at_place(s->spare[1], s->spare[2], narrow_width, k - 1);
    for (int64_t i = 0; i < width; i++) {
        columns[column_count] = i;
        column_count += minima[i] <= bound;
    }
    for (int64_t row = 0; row < count; row += width)
        for (int64_t i = 0; i < column_count && row + columns[i] < count; i++) {
            const int64_t index = row + columns[i], key = s->keys[index];
            s->chosen[found] = (Keyed){key, index};
            ties += key == bound;
            found += (key < bound) | ((key == bound) & (ties <= k));
        }
    sort_keyed(s->chosen, s->spare_chosen, found);
    return s->chosen;
}
