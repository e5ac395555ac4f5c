#include "base/map.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct MapEntry {
    const void *key; /* NULL in a free entry */
    size_t length;
    uint64_t hash;
    void *value;
} MapEntry;

uint64_t hash_bytes(const void *data, size_t length) { return XXH3_64bits(data, length); }

/* The entry that holds the key, or the free one where it belongs. */
static MapEntry *probe(const Map *map, const void *key, size_t length, uint64_t hash) {
    for (size_t i = hash;; i++) {
        MapEntry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->key) return entry;
        if (entry->hash == hash && entry->length == length && (!length || !memcmp(entry->key, key, length)))
            return entry;
    }
}

static void grow(Arena *arena, Map *map) {
    Map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    grown.entries = NEW_ARRAY(arena, MapEntry, (int64_t)grown.capacity);
    for (size_t i = 0; i < map->capacity; i++) {
        const MapEntry *entry = &map->entries[i];
        if (entry->key) *probe(&grown, entry->key, entry->length, entry->hash) = *entry;
    }
    *map = grown;
}

void *map_get(const Map *map, const void *key, size_t length) {
    return map->count ? probe(map, key, length, hash_bytes(key, length))->value : NULL;
}

void **map_slot(Arena *arena, Map *map, const void *key, size_t length) {
    if (map->count * 2 >= map->capacity) grow(arena, map);
    const uint64_t hash = hash_bytes(key, length);
    MapEntry *entry = probe(map, key, length, hash);
    if (!entry->key) {
        *entry = (MapEntry){arena_copy(arena, key, length), length, hash, NULL};
        map->count++;
    }
    return &entry->value;
}
