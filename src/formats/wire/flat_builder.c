#include "formats/wire/flat_builder.h"

enum { WORD = 4, MAX_SLOTS = 256, VTABLE_HEADER = 2 };

static FlatRef here(const FlatBuilder *b) { return b->tail + b->size; }

/* Zeroed room at the front. */
static uint8_t *grow(FlatBuilder *b, int64_t size) {
    if (!b->end || b->size + size > b->capacity) {
        b->capacity = 2 * (b->size + size) + 1024;
        uint8_t *end = NEW_ARRAY(b->arena, uint8_t, b->capacity) + b->capacity;
        if (b->end) memcpy(end - b->size, b->end - b->size, (size_t)b->size);
        b->end = end;
    }
    b->size += size;
    return b->end - b->size;
}

/* The same, starting on a multiple of the alignment. */
static uint8_t *grow_aligned(FlatBuilder *b, int64_t size, int64_t alignment) {
    return grow(b, round_up(b->size + size, alignment) - b->size);
}

static FlatRef put_number(FlatBuilder *b, int64_t value, size_t size) {
    memcpy(grow_aligned(b, (int64_t)size, (int64_t)size), &value, size);
    return here(b);
}

static FlatRef put_ref(FlatBuilder *b, FlatRef ref) {
    grow_aligned(b, 0, WORD);
    return put_number(b, here(b) + WORD - ref, WORD);
}

FlatRef flat_put_vector(FlatBuilder *b, FlatType type, const void *items, int64_t count) {
    const int64_t size = (int64_t)flat_type_size(type);
    copy_bytes(grow_aligned(b, count * size, max_i64(size, WORD)), items, (size_t)(count * size));
    return put_number(b, count, WORD);
}

FlatRef flat_put_text(FlatBuilder *b, const char *text) {
    grow(b, 1);
    return flat_put_vector(b, FLAT_U8, text, (int64_t)strlen(text));
}

FlatRef flat_put_refs(FlatBuilder *b, const FlatRef *refs, int count) {
    for (int i = count - 1; i >= 0; i--)
        put_ref(b, refs[i]);
    return put_number(b, count, WORD);
}

/* Tables of one form share a vtable. */
static FlatRef put_vtable(FlatBuilder *b, const uint16_t *vtable) {
    void **slot = map_slot(b->arena, &b->vtables, vtable, vtable[0]);
    if (!*slot) {
        memcpy(grow(b, vtable[0]), vtable, vtable[0]);
        *slot = arena_copy(b->arena, &(FlatRef){here(b)}, sizeof(FlatRef));
    }
    return *(const FlatRef *)*slot;
}

FlatRef flat_put_table(FlatBuilder *b, const FlatEntry *entries, int count) {
    FlatRef places[MAX_SLOTS];
    int slots = 0;
    grow_aligned(b, 0, WORD);
    const FlatRef end = here(b);
    for (const FlatEntry *entry = entries; entry < entries + count; entry++) {
        if (entry->value == flat_default(entry->field)) continue;
        const FlatType type = flat_type(entry->field);
        while (slots <= flat_slot(entry->field))
            places[slots++] = 0;
        places[flat_slot(entry->field)] = type == FLAT_TABLE || flat_is_vector(entry->field)
                                              ? put_ref(b, entry->value)
                                              : put_number(b, entry->value, flat_type_size(type));
    }
    const FlatRef table = put_number(b, 0, WORD);

    uint16_t vtable[VTABLE_HEADER + MAX_SLOTS];
    vtable[0] = (uint16_t)(sizeof *vtable * (size_t)(VTABLE_HEADER + slots));
    vtable[1] = (uint16_t)(table - end);
    for (int i = 0; i < slots; i++)
        vtable[VTABLE_HEADER + i] = places[i] ? (uint16_t)(table - places[i]) : 0;
    const int32_t distance = (int32_t)(put_vtable(b, vtable) - table);
    memcpy(b->end - (table - b->tail), &distance, sizeof distance);
    return table;
}

Bytes flat_finish(FlatBuilder *b, FlatRef root, const char *identifier) {
    uint8_t *start = grow_aligned(b, (int64_t)2 * WORD, FLAT_ALIGNMENT);
    memcpy(start, &(uint32_t){(uint32_t)(here(b) - root)}, WORD);
    memcpy(start + WORD, identifier, WORD);
    return (Bytes){start, (size_t)b->size};
}
