#include "formats/wire/zip.h"

enum { END_BYTES = 22, END_DIRECTORY_SIZE = 12, END_DIRECTORY_OFFSET = 16 };
enum { ENTRY_BYTES = 46, ENTRY_LENGTHS = 28, ENTRY_OFFSET = 42 };

static int64_t number_at(Bytes bytes, int64_t at, size_t size) {
    uint32_t number = 0;
    memcpy(&number, bytes.data + at, size);
    return number;
}

/* The directory's entries lie in [start, end). Adding `shift` to an offset gives a position in the bytes. */
typedef struct {
    int64_t start, end, shift;
} Directory;

static Directory directory_of(Bytes bytes) {
    const int64_t end = (int64_t)bytes.size - END_BYTES, start = end - number_at(bytes, end + END_DIRECTORY_SIZE, 4);
    return (Directory){start, end, start - number_at(bytes, end + END_DIRECTORY_OFFSET, 4)};
}

/* A name, an extra field and a comment follow each entry. */
static int64_t next_entry(Bytes bytes, int64_t at) {
    const int64_t lengths = at + ENTRY_LENGTHS;
    return at + ENTRY_BYTES + number_at(bytes, lengths, 2) + number_at(bytes, lengths + 2, 2) +
           number_at(bytes, lengths + 4, 2);
}

Bytes zip_at_end(Bytes file) {
    if (file.size < END_BYTES || !bytes_hold(file, file.size - END_BYTES, "PK\5\6", 4)) return (Bytes){0};
    const Directory directory = directory_of(file);
    int64_t first = directory.start;
    for (int64_t at = directory.start; first >= 0 && at < directory.end; at = next_entry(file, at)) {
        if (at + ENTRY_BYTES > directory.end || !bytes_hold(file, (size_t)at, "PK\1\2", 4)) return (Bytes){0};
        first = min_i64(first, number_at(file, at + ENTRY_OFFSET, 4) + directory.shift);
    }
    return first < 0 ? (Bytes){0} : (Bytes){file.data + first, file.size - (size_t)first};
}

static void move_offset(Bytes bytes, int64_t at, int64_t distance) {
    const uint32_t offset = (uint32_t)(number_at(bytes, at, 4) + distance);
    memcpy((uint8_t *)bytes.data + at, &offset, sizeof offset);
}

Bytes zip_moved(Arena *arena, Bytes archive, int64_t start) {
    if (start + (int64_t)archive.size > UINT32_MAX) return (Bytes){0};
    const Bytes moved = {arena_copy(arena, archive.data, archive.size), archive.size};
    const Directory directory = directory_of(archive);
    for (int64_t at = directory.start; at < directory.end; at = next_entry(archive, at))
        move_offset(moved, at + ENTRY_OFFSET, start + directory.shift);
    move_offset(moved, directory.end + END_DIRECTORY_OFFSET, start + directory.shift);
    return moved;
}
