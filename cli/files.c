#include "files.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && !strcasecmp(dot, extension);
}

static const char *partial_path(const char *path) { return format_text("%s.%d.partial", path, getpid()); }

FILE *start_file(const char *path) {
    FILE *file = fopen(partial_path(path), "wbx");
    if (!file) die(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
    return file;
}

void finish_file(FILE *file, const char *path) {
    const char *partial = partial_path(path);
    const bool has_failed = ferror(file);
    if (fclose(file) || has_failed || rename(partial, path)) {
        const int cause = errno;
        unlink(partial);
        die(EXIT_FAILURE, "cannot write %s: %s", path, strerror(cause));
    }
}
