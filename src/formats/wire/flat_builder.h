/* Builds a FlatBuffer from its end to its start, so whatever is referred to is built first.
 *
 * The buffer may end in a tail that the builder never holds: large vectors, which the caller streams after it. */
#pragma once

#include "base/file.h"
#include "base/map.h"
#include "formats/wire/flat_field.h"

enum { FLAT_ALIGNMENT = 16, FLAT_MAX_SIZE = INT32_MAX };

/* The distance from the end of the tail. 0 is nothing. */
typedef int64_t FlatRef;

typedef struct {
    Arena *arena;
    uint8_t *end; /* what is built lies before it */
    int64_t size, capacity, tail;
    Map vtables;
} FlatBuilder;

/* A number, the bits of a float, or a FlatRef. A field that has its default is left out. */
typedef struct {
    FlatField field;
    int64_t value;
} FlatEntry;

/* The tail's size is a multiple of FLAT_ALIGNMENT. */
static inline FlatBuilder flat_start(Arena *arena, int64_t tail) { return (FlatBuilder){arena, .tail = tail}; }
static inline FlatRef flat_in_tail(const FlatBuilder *b, int64_t offset) { return b->tail - offset; }
static inline int64_t flat_float_bits(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

FlatRef flat_put_vector(FlatBuilder *b, FlatType type, const void *items, int64_t count);
FlatRef flat_put_text(FlatBuilder *b, const char *text);
FlatRef flat_put_refs(FlatBuilder *b, const FlatRef *refs, int count);
FlatRef flat_put_table(FlatBuilder *b, const FlatEntry *entries, int count);
#define FLAT_PUT(b, ...)                                                                                               \
    flat_put_table(b, (const FlatEntry[]){__VA_ARGS__}, COUNT_OF(((const FlatEntry[]){__VA_ARGS__})))

/* All before the tail, in a multiple of FLAT_ALIGNMENT bytes. Valid only if both together are within FLAT_MAX_SIZE. */
Bytes flat_finish(FlatBuilder *b, FlatRef root, const char *identifier);
