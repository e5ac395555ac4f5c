/* Deals out ranges of one block of memory, lowest first, which keeps the working set compact. Zero is empty. */
#pragma once

#include "base/arena.h"

typedef struct {
    size_t start, end;
} Range;

typedef struct {
    VEC(Range) taken; /* by address */
    size_t peak;
} Offsets;

/* Aligned to DATA_ALIGNMENT. Even an empty range has an offset of its own. */
size_t offsets_take(Arena *arena, Offsets *offsets, size_t bytes);
void offsets_give_back(Offsets *offsets, size_t start);
