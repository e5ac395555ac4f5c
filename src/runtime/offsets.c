#include "runtime/offsets.h"

/* With more ranges than this alive, only the gaps among the last are tried, so that planning stays linear. */
enum { MAX_GAPS_TRIED = 256 };

size_t offsets_take(Arena *arena, Offsets *offsets, size_t bytes) {
    bytes = (size_t)round_up(max_i64((int64_t)bytes, 1), DATA_ALIGNMENT);
    int at = (int)max_i64(offsets->taken.count - MAX_GAPS_TRIED, 0);
    size_t start = at ? offsets->taken.items[at - 1].end : 0;
    for (; at < offsets->taken.count && offsets->taken.items[at].start - start < bytes; at++)
        start = offsets->taken.items[at].end;

    VEC_PUSH(arena, offsets->taken, (Range){0});
    Range *place = &offsets->taken.items[at];
    memmove(place + 1, place, (size_t)(offsets->taken.count - 1 - at) * sizeof *place);
    *place = (Range){start, start + bytes};
    if (place->end > offsets->peak) offsets->peak = place->end;
    return start;
}

void offsets_give_back(Offsets *offsets, size_t start) {
    int low = 0;
    for (int high = offsets->taken.count - 1; low < high;) {
        const int middle = (low + high) / 2;
        if (offsets->taken.items[middle].start < start)
            low = middle + 1;
        else
            high = middle;
    }
    Range *place = &offsets->taken.items[low];
    memmove(place, place + 1, (size_t)(--offsets->taken.count - low) * sizeof *place);
}
