/* Files, as the operating system gives them. Messages give the cause, and leave naming the file to the caller. */
#pragma once

#include "base/arena.h"

/* Borrowed bytes. */
typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

/* Whether `length` bytes of text lie at the offset. */
static inline bool bytes_hold(Bytes bytes, size_t offset, const char *text, size_t length) {
    return offset + length <= bytes.size && !memcmp(bytes.data + offset, text, length);
}

/* What a clone made without Git LFS holds in place of a large file. */
static inline bool is_git_lfs_pointer(Bytes file) {
    static const char start[] = "version https://git-lfs";
    return file.size < 1024 && bytes_hold(file, 0, start, sizeof start - 1);
}

/* The contents of a file, read-only, until the arena is destroyed. A pipe is read to its end. */
Status file_map(Diag *diag, Arena *arena, const char *path, Bytes *contents);

/* A file as it was when it was opened. */
typedef struct {
    const char *path;
    uint64_t inode;
    int64_t size, changed_ns;
} FileStamp;
/* Calls visit(stamp, context) for each file that file_map() has given the arena. */
void file_visit_mapped(const Arena *arena, void (*visit)(const FileStamp *stamp, void *context), void *context);

/* Whether the path leads to a file with contents of its own: no folder, pipe or device. */
bool file_is_regular(const char *path);
bool file_is_folder(const char *path);

typedef VEC(const char *) Paths;
/* The paths of what a folder holds, sorted, without the hidden ones. */
Status folder_list(Diag *diag, Arena *arena, const char *folder, Paths *paths);

/* The absolute path, with every link resolved. Fails if there is no such file. */
Status path_resolve(Diag *diag, Arena *arena, const char *path, const char **resolved);
const char *path_folder(Arena *arena, const char *path);
const char *path_join(Arena *arena, const char *folder, const char *name);
/* Whether the text alone keeps a path below its starting point: it is not absolute, and has no "..". */
bool path_stays_below(const char *path);
/* For resolved paths. */
bool path_is_inside(const char *path, const char *folder);
