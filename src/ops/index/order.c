#include "ops/index/order.h"

/* A float's magnitude ascends with its bits, and NaNs lie beyond infinity. */
#define LOAD_FLOAT_KEYS(Bits, infinity)                                                                                \
    for (int64_t i = 0; i < count; i++) {                                                                              \
        Bits bits;                                                                                                     \
        memcpy(&bits, (const Bits *)data + i * stride, sizeof bits);                                                   \
        const int64_t magnitude = (Bits)(bits << 1) >> 1, sign = -(int64_t)(bits >> (8 * sizeof bits - 1));            \
        keys[i] = magnitude > (infinity) ? INT64_MAX : (magnitude ^ sign) - sign;                                      \
    }                                                                                                                  \
    break

void load_keys(DType dtype, const void *data, int64_t stride, int64_t count, int64_t *keys) {
    switch (dtype) {
    case DT_F16: LOAD_FLOAT_KEYS(uint16_t, 0x7c00);
    case DT_BF16: LOAD_FLOAT_KEYS(uint16_t, 0x7f80);
    case DT_F32: LOAD_FLOAT_KEYS(uint32_t, 0x7f800000);
    case DT_F64: LOAD_FLOAT_KEYS(uint64_t, 0x7ff0000000000000);
    default:
        load_ints(dtype, data, stride, count, keys);
        for (int64_t i = 0; i < count && dtype == DT_U64; i++)
            keys[i] ^= INT64_MIN;
    }
}

void merge_keyed(const Keyed *from, int64_t split, int64_t total, Keyed *to, int64_t count) {
    int64_t left = 0, right = split;
    for (; count && left < split && right < total; count--) {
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
            merge_keyed(from + at, min_i64(run, total), total, to + at, total);
        }
        Keyed *const merged = to;
        to = from;
        from = merged;
    }
    if (from != items) memcpy(items, from, (size_t)count * sizeof *items);
}
