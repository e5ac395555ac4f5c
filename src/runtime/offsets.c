#include "runtime/offsets.h"

/* With more ranges than this alive, only the gaps among the last are tried, so that planning stays linear. */
enum { MAX_GAPS_TRIED = 256 };

typedef struct {
    size_t start, end;
} Range;

typedef VEC(Range) Ranges; /* by address */

static size_t take(Arena *arena, Ranges *taken, size_t bytes) {
    int at = (int)max_i64(taken->count - MAX_GAPS_TRIED, 0);
    size_t start = at ? taken->items[at - 1].end : 0;
    for (; at < taken->count && taken->items[at].start - start < bytes; at++)
        start = taken->items[at].end;

    VEC_PUSH(arena, *taken, (Range){0});
    Range *place = &taken->items[at];
    memmove(place + 1, place, (size_t)(taken->count - 1 - at) * sizeof *place);
    *place = (Range){start, start + bytes};
    return start;
}

static void drop_empty(Ranges *taken) {
    int kept = 0;
    for (int i = 0; i < taken->count; i++)
        if (taken->items[i].start < taken->items[i].end) taken->items[kept++] = taken->items[i];
    taken->count = kept;
}

/* A range far from the end is only emptied, and those are dropped together. `empty_count` is how many there are. */
static void give_back(Ranges *taken, int *empty_count, size_t start) {
    int low = 0;
    for (int high = taken->count - 1; low < high;) {
        const int middle = (low + high) / 2;
        if (taken->items[middle].start < start)
            low = middle + 1;
        else
            high = middle;
    }
    while (taken->items[low].end == start)
        low++;
    Range *place = &taken->items[low];
    if (taken->count - low <= MAX_GAPS_TRIED) {
        memmove(place, place + 1, (size_t)(--taken->count - low) * sizeof *place);
    } else {
        place->end = start;
        ++*empty_count;
    }
    if (*empty_count * 2 <= taken->count) return;
    drop_empty(taken);
    *empty_count = 0;
}

int offsets_open(Arena *arena, Offsets *offsets, size_t bytes) {
    const int slot = offsets->slots.count;
    VEC_PUSH(arena, offsets->slots, (Slot){0});
    VEC_PUSH(arena, offsets->events, slot);
    offsets_resize(offsets, slot, bytes);
    return slot;
}

void offsets_close(Arena *arena, Offsets *offsets, int slot) { VEC_PUSH(arena, offsets->events, ~slot); }

void offsets_resize(Offsets *offsets, int slot, size_t bytes) {
    bytes = (size_t)round_up(max_i64((int64_t)bytes, 1), DATA_ALIGNMENT);
    offsets->is_placed &= offsets->slots.items[slot].bytes == bytes;
    offsets->slots.items[slot].bytes = bytes;
}

void offsets_place(Arena *scratch, Offsets *offsets) {
    if (offsets->is_placed) return;
    Ranges taken = {NEW(scratch, Range), 0, 1};
    int empty_count = 0;
    offsets->peak = 0;
    for (int i = 0; i < offsets->events.count; i++) {
        const int event = offsets->events.items[i];
        Slot *slot = &offsets->slots.items[event < 0 ? ~event : event];
        if (event < 0)
            give_back(&taken, &empty_count, slot->offset);
        else
            slot->offset = take(scratch, &taken, slot->bytes);
        if (slot->offset + slot->bytes > offsets->peak) offsets->peak = slot->offset + slot->bytes;
    }
    offsets->is_placed = true;
}
