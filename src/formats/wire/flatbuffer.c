#include "formats/wire/flatbuffer.h"

#include <limits.h>

static bool holds(FlatBuffer *buffer, size_t at, size_t size) {
    const bool is_inside = at <= buffer->bytes.size && size <= buffer->bytes.size - at;
    buffer->is_damaged |= !is_inside;
    return is_inside;
}

static int64_t load(FlatBuffer *buffer, size_t at, FlatType type) {
    uint64_t bits = 0;
    if (holds(buffer, at, flat_type_size(type))) memcpy(&bits, buffer->bytes.data + at, flat_type_size(type));
    if (type == FLAT_I8) return (int8_t)bits;
    return type == FLAT_I32 ? (int32_t)bits : (int64_t)bits;
}

static size_t follow(FlatBuffer *buffer, size_t at) { return at + (size_t)load(buffer, at, FLAT_U32); }

static FlatTable table_from(FlatBuffer *buffer, size_t reference) {
    const size_t at = follow(buffer, reference), vtable = at - (size_t)load(buffer, at, FLAT_I32);
    const size_t size = (size_t)load(buffer, vtable, FLAT_U16);
    buffer->is_damaged |= size < 4;
    return size >= 4 && holds(buffer, vtable, size) ? (FlatTable){buffer, at, vtable, size} : (FlatTable){0};
}

FlatTable flat_root(FlatBuffer *buffer) { return table_from(buffer, 0); }

/* 0 if the field is absent. */
static size_t locate(FlatTable table, FlatField field) {
    const size_t entry = 4 + 2 * (size_t)flat_slot(field);
    if (entry + 2 > table.vtable_size) return 0;
    const size_t offset = (size_t)load(table.buffer, table.vtable + entry, FLAT_U16);
    return offset ? table.at + offset : 0;
}

bool flat_has(FlatTable table, FlatField field) { return locate(table, field); }

int64_t flat_int(FlatTable table, FlatField field) {
    const size_t at = locate(table, field);
    return at ? load(table.buffer, at, flat_type(field)) : flat_default(field);
}

float flat_float(FlatTable table, FlatField field) {
    const uint32_t bits = (uint32_t)flat_int(table, field);
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

FlatTable flat_table(FlatTable table, FlatField field) {
    const size_t at = locate(table, field);
    return at ? table_from(table.buffer, at) : (FlatTable){0};
}

FlatVector flat_vector(FlatTable table, FlatField field) {
    const size_t reference = locate(table, field);
    if (!reference) return (FlatVector){0};
    const size_t at = follow(table.buffer, reference), count = (size_t)load(table.buffer, at, FLAT_U32);
    table.buffer->is_damaged |= count > INT_MAX;
    if (count > INT_MAX || !holds(table.buffer, at, 4 + count * flat_type_size(flat_type(field))))
        return (FlatVector){0};
    return (FlatVector){table.buffer, at + 4, (int)count, flat_type(field)};
}

const char *flat_text(Arena *arena, FlatTable table, FlatField field) {
    const Bytes text = flat_bytes(flat_vector(table, field));
    return arena_text(arena, (const char *)text.data, text.size);
}

/* 0 if there is no such item. */
static size_t locate_item(FlatVector vector, int64_t index) {
    if (index >= 0 && index < vector.count) return vector.at + (size_t)index * flat_type_size(vector.type);
    if (vector.buffer) vector.buffer->is_damaged = true;
    return 0;
}

int64_t flat_int_at(FlatVector vector, int64_t index) {
    const size_t at = locate_item(vector, index);
    return at ? load(vector.buffer, at, vector.type) : 0;
}

FlatTable flat_table_at(FlatVector vector, int64_t index) {
    const size_t at = locate_item(vector, index);
    return at ? table_from(vector.buffer, at) : (FlatTable){0};
}

Bytes flat_bytes(FlatVector vector) {
    if (!vector.buffer) return (Bytes){0};
    return (Bytes){vector.buffer->bytes.data + vector.at, (size_t)vector.count * flat_type_size(vector.type)};
}

int64_t *flat_ints(Arena *arena, FlatVector vector) {
    int64_t *items = NEW_ARRAY(arena, int64_t, vector.count);
    for (int i = 0; i < vector.count; i++)
        items[i] = flat_int_at(vector, i);
    return items;
}
