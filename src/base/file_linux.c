#include "base/file.h"

#include "base/system.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    int descriptor; /* -1 once closed */
    void *start;    /* NULL until mapped */
    size_t size;
    bool is_file; /* not a copy of a stream */
    FileStamp stamp;
} Mapping;

static void close_descriptor(Mapping *mapping) {
    if (mapping->descriptor >= 0) close(mapping->descriptor);
    mapping->descriptor = -1;
}

static void unmap(void *context) {
    Mapping *mapping = context;
    close_descriptor(mapping);
    if (mapping->start) munmap(mapping->start, mapping->size);
}

static Status fail_with_errno(Diag *diag) {
    char buffer[128];
    if (errno == ENOENT) return fail_as(ERROR_FILE, diag, "there is no such file");
    return fail_as(ERROR_FILE, diag, "it cannot be read: %s", strerror_r(errno, buffer, sizeof buffer));
}

static Status grow_mapping(Diag *diag, Mapping *mapping) {
    const size_t size = mapping->start ? mapping->size * 2 : 1 << 16;
    void *start = MAP_FAILED;
    if ((int64_t)size <= memory_limit() / 2)
        start = mapping->start ? mremap(mapping->start, mapping->size, size, MREMAP_MAYMOVE)
                               : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return fail_as(ERROR_MEMORY, diag, "the stream does not fit in memory");
    mapping->start = start;
    mapping->size = size;
    return OK;
}

static Status read_stream(Diag *diag, Mapping *mapping, Bytes *contents) {
    size_t length = 0;
    for (ssize_t count = -1; count != 0;) {
        if (length == mapping->size) TRY(grow_mapping(diag, mapping));
        count = read(mapping->descriptor, (char *)mapping->start + length, mapping->size - length);
        if (count < 0 && errno != EINTR) return fail_with_errno(diag);
        if (count > 0) length += (size_t)count;
    }
    *contents = (Bytes){mapping->start, length};
    return OK;
}

static Status map_descriptor(Diag *diag, Mapping *mapping, Bytes *contents) {
    struct stat info;
    if (fstat(mapping->descriptor, &info)) return fail_with_errno(diag);
    mapping->stamp = (FileStamp){mapping->stamp.path, info.st_ino, info.st_size,
                                 info.st_ctim.tv_sec * INT64_C(1000000000) + info.st_ctim.tv_nsec};
    if (S_ISDIR(info.st_mode)) return fail_as(ERROR_FILE, diag, "it is a folder, but a file was expected");
    if (S_ISCHR(info.st_mode)) return fail_as(ERROR_FILE, diag, "it is a device, but a file or a pipe was expected");
    void *start = MAP_FAILED;
    if (S_ISREG(info.st_mode) && info.st_size > 0)
        start = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, mapping->descriptor, 0);
    if (start == MAP_FAILED) return read_stream(diag, mapping, contents);
    mapping->start = start;
    mapping->size = (size_t)info.st_size;
    mapping->is_file = true;
    *contents = (Bytes){start, mapping->size};
    return OK;
}

Status file_map(Diag *diag, Arena *arena, const char *path, Bytes *contents) {
    Mapping *mapping = NEW(arena, Mapping);
    mapping->descriptor = -1;
    mapping->stamp.path = arena_strdup(arena, path);
    arena_defer(arena, unmap, mapping);
    mapping->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (mapping->descriptor < 0) return fail_with_errno(diag);
    const Status status = map_descriptor(diag, mapping, contents);
    close_descriptor(mapping);
    arena_hold_mapping(arena, mapping->start, mapping->size, mapping->is_file);
    return status;
}

typedef struct {
    void (*visit)(const FileStamp *stamp, void *context);
    void *context;
} StampVisitor;

static void visit_stamp(const void *mapping, void *context) {
    const StampVisitor *visitor = context;
    visitor->visit(&((const Mapping *)mapping)->stamp, visitor->context);
}

void file_visit_mapped(const Arena *arena, void (*visit)(const FileStamp *stamp, void *context), void *context) {
    arena_visit_deferred(arena, unmap, visit_stamp, &(StampVisitor){visit, context});
}

bool file_is_regular(const char *path) {
    struct stat info;
    return !stat(path, &info) && S_ISREG(info.st_mode);
}

bool file_is_folder(const char *path) {
    struct stat info;
    return !stat(path, &info) && S_ISDIR(info.st_mode);
}

static void close_folder(void *folder) {
    if (*(DIR **)folder) closedir(*(DIR **)folder);
}

static int compare_paths(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

Status folder_list(Diag *diag, Arena *arena, const char *folder, Paths *paths) {
    DIR **entries = NEW(arena, DIR *);
    arena_defer(arena, close_folder, entries);
    if (!(*entries = opendir(folder))) return fail_with_errno(diag);
    *paths = (Paths){0};
    for (const struct dirent *entry; (entry = readdir(*entries));)
        if (entry->d_name[0] != '.') VEC_PUSH(arena, *paths, path_join(arena, folder, entry->d_name));
    if (paths->count) qsort(paths->items, (size_t)paths->count, sizeof *paths->items, compare_paths);
    return OK;
}

Status path_resolve(Diag *diag, Arena *arena, const char *path, const char **resolved) {
    char buffer[PATH_MAX];
    if (!realpath(path, buffer)) return fail_with_errno(diag);
    *resolved = arena_strdup(arena, buffer);
    return OK;
}

const char *path_folder(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash) return ".";
    return slash == path ? "/" : arena_text(arena, path, (size_t)(slash - path));
}

const char *path_join(Arena *arena, const char *folder, const char *name) {
    return arena_printf(arena, "%s/%s", same_text(folder, "/") ? "" : folder, name);
}

bool path_stays_below(const char *path) {
    for (const char *part = path; *part;) {
        const size_t length = strcspn(part, "/");
        if (length == 2 && part[0] == '.' && part[1] == '.') return false;
        part += length + (part[length] == '/');
    }
    return path[0] != '/';
}

bool path_is_inside(const char *path, const char *folder) {
    const size_t length = strlen(folder);
    return same_text(folder, "/") || (!strncmp(path, folder, length) && path[length] == '/');
}
