/* A hash map from byte strings to pointers. Zero is the empty map. It cannot be iterated, so order never leaks. */
#pragma once

#include "base/arena.h"

typedef struct {
    struct MapEntry *entries;
    size_t count, capacity;
} Map;

/* NULL if the key is absent. */
void *map_get(const Map *map, const void *key, size_t length);
/* Where the key's value is kept, holding NULL if the key is new. Copies the key. Valid until the next insertion. */
void **map_slot(Arena *arena, Map *map, const void *key, size_t length);

static inline void *map_get_text(const Map *map, const char *key) { return map_get(map, key, strlen(key)); }
static inline void **map_slot_text(Arena *arena, Map *map, const char *key) {
    return map_slot(arena, map, key, strlen(key));
}
static inline void *map_get_pointer(const Map *map, const void *key) { return map_get(map, &key, sizeof key); }
static inline void **map_slot_pointer(Arena *arena, Map *map, const void *key) {
    return map_slot(arena, map, &key, sizeof key);
}

uint64_t hash_bytes(const void *data, size_t length);
