/* Lays out the slots of one block of memory, lowest first, which keeps the working set compact. Zero is empty. */
#pragma once

#include "base/arena.h"

typedef struct {
    size_t bytes, offset;
} Slot;

/* The order in which slots open and close is kept, so that they can be laid out again at other sizes. */
typedef struct {
    VEC(Slot) slots;
    VEC(int) events; /* a slot as it opens, and its complement as it closes */
    bool is_placed;
    size_t peak;
} Offsets;

int offsets_open(Arena *arena, Offsets *offsets, size_t bytes);
void offsets_close(Arena *arena, Offsets *offsets, int slot);
void offsets_resize(Offsets *offsets, int slot, size_t bytes);
/* Sets the offsets, aligned to DATA_ALIGNMENT, and the peak. Even an empty slot has an offset of its own. */
void offsets_place(Arena *scratch, Offsets *offsets);
