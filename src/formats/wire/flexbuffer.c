#include "formats/wire/flexbuffer.h"

enum { FLEX_INT = 1, FLEX_UINT = 2, FLEX_FLOAT = 3, FLEX_MAP = 9, FLEX_BOOL = 26 };

/* 0 if it lies outside. Positions wrap around, which also takes them outside. */
static uint64_t load(Bytes buffer, size_t at, size_t width) {
    uint64_t bits = 0;
    if (width <= sizeof bits && at <= buffer.size && width <= buffer.size - at) memcpy(&bits, buffer.data + at, width);
    return bits;
}

/* Offsets point backward. */
static size_t follow(Bytes buffer, size_t at, size_t width) { return at - load(buffer, at, width); }

static bool decode(uint64_t bits, size_t width, uint64_t type, double *number) {
    const int unused = 64 - 8 * (int)width;
    float single;
    memcpy(&single, &bits, sizeof single);
    if (type == FLEX_INT)
        *number = (double)((int64_t)(bits << unused) >> unused);
    else if (type == FLEX_UINT || type == FLEX_BOOL)
        *number = (double)bits;
    else if (type == FLEX_FLOAT && width == sizeof single)
        *number = single;
    else if (type == FLEX_FLOAT && width == sizeof *number)
        memcpy(number, &bits, sizeof *number);
    else
        return false;
    return true;
}

/* The buffer ends with the root, its type and its width. A map's values come after the offset of its keys, their
 * width and its length, and before a byte for the type of each. */
bool flex_number(Bytes buffer, const char *key, double *number) {
    const size_t root_width = load(buffer, buffer.size - 1, 1), root_type = load(buffer, buffer.size - 2, 1);
    if (root_type >> 2 != FLEX_MAP) return false;
    const size_t map = follow(buffer, buffer.size - 2 - root_width, root_width), width = BIT(root_type & 3);
    const size_t keys = follow(buffer, map - 3 * width, width), key_width = load(buffer, map - 2 * width, width);
    const size_t count = load(buffer, map - width, width);
    for (size_t i = 0; i < count && count < buffer.size; i++) {
        const size_t name = follow(buffer, keys + i * key_width, key_width);
        if (name < buffer.size && bytes_hold(buffer, name, key, strlen(key) + 1))
            return decode(load(buffer, map + i * width, width), width, load(buffer, map + count * width + i, 1) >> 2,
                          number);
    }
    return false;
}
