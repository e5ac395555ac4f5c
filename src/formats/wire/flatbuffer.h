/* Reads FlatBuffers in place.
 *
 * No accessor leaves the buffer, whatever it holds. What lies outside reads as absent and marks the buffer as damaged,
 * so a reader checks that once, at its end. An absent table has no fields, and an absent vector no items. */
#pragma once

#include "base/file.h"
#include "formats/wire/flat_field.h"

typedef struct {
    Bytes bytes;
    bool is_damaged;
} FlatBuffer;

typedef struct {
    FlatBuffer *buffer; /* NULL if the table is absent */
    size_t at, vtable, vtable_size;
} FlatTable;

typedef struct {
    FlatBuffer *buffer; /* NULL if the vector is absent */
    size_t at;
    int count;
    FlatType type;
} FlatVector;

FlatTable flat_root(FlatBuffer *buffer);

bool flat_has(FlatTable table, FlatField field);
int64_t flat_int(FlatTable table, FlatField field);
float flat_float(FlatTable table, FlatField field);
FlatTable flat_table(FlatTable table, FlatField field);
FlatVector flat_vector(FlatTable table, FlatField field);
/* A copy of a string; empty if it is absent. */
const char *flat_text(Arena *arena, FlatTable table, FlatField field);

/* An index past the end counts as damage. */
int64_t flat_int_at(FlatVector vector, int64_t index);
FlatTable flat_table_at(FlatVector vector, int64_t index);
/* All the items, which may be unaligned. */
Bytes flat_bytes(FlatVector vector);
int64_t *flat_ints(Arena *arena, FlatVector vector);
