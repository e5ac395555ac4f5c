/* Elements of any type as int64 keys in the same order, so that one sort serves all types.
 * Equal elements have equal keys: both zeros have the key 0, and every NaN has one key, above that of infinity. */
#pragma once

#include "ir/tensor.h"

/* For real, integer and bool types. The stride counts elements. Zero has the key 0 in every type but u64. */
void load_keys(DType dtype, const void *data, int64_t stride, int64_t count, int64_t *keys);

typedef struct {
    int64_t key, index;
} Keyed;

/* By ascending key, keeping the order of equals. `spare` is as long as `items`. */
void sort_keyed(Keyed *items, Keyed *spare, int64_t count);
/* Merges two sorted runs, the first of `split` items, as far as `count` items. */
void merge_keyed(const Keyed *from, int64_t split, int64_t total, Keyed *to, int64_t count);
