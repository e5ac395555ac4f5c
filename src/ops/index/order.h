/* Elements of any type as int64 keys in the same order, so that one sort serves all types.
 * Equal elements have equal keys: both zeros have the key 0, and every NaN has one key, above that of infinity. */
#pragma once

#include "ir/tensor.h"

/* For real, integer and bool types. The stride counts elements. Zero has the key 0 in every type but u64. */
void load_keys(DType dtype, const void *data, int64_t stride, int64_t count, int64_t *keys);
/* Keys in the opposite order. */
void load_descending_keys(DType dtype, const void *data, int64_t stride, int64_t count, int64_t *keys);

typedef struct {
    int64_t key, index;
} Keyed;

/* By ascending key, keeping the order of equals. `spare` is as long as `items`. */
void sort_keyed(Keyed *items, Keyed *spare, int64_t count);

/* Room for choosing among up to `capacity` keys, which the caller puts in `keys`. */
typedef struct {
    int64_t *keys, *spare[3];
    Keyed *chosen, *spare_chosen;
} Selector;

Selector selector_create(Arena *arena, int64_t capacity);
/* The k smallest of `count` keys, in the order of sort_keyed(), until the next call. Needs 0 < k <= count. */
const Keyed *select_smallest(const Selector *selector, int64_t count, int64_t k);
