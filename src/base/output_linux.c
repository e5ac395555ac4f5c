#include "base/output.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct Output {
    Arena *arena;
    const char *path, *staged_path;
    int descriptor;  /* -1 once closed */
    bool is_pending; /* what lies at the staged path is ours to remove */
};

static Status fail_to_write(Diag *diag) {
    char buffer[128];
    if (errno == ENOENT) return fail_as(ERROR_FILE, diag, "its folder does not exist");
    return fail_as(ERROR_FILE, diag, "it cannot be written: %s", strerror_r(errno, buffer, sizeof buffer));
}

static void abandon(void *context) {
    const Output *output = context;
    if (output->descriptor >= 0) close(output->descriptor);
    if (output->is_pending) unlink(output->staged_path);
}

/* Not mkstemp(), whose files ignore the umask. */
static Status open_staged(Diag *diag, Output *output) {
    static atomic_uint serial;
    const char *folder = path_folder(output->arena, output->path);
    do {
        const char *name = arena_printf(output->arena, ".planish-%d-%u.partial", (int)getpid(), serial++);
        output->staged_path = path_join(output->arena, folder, name);
        output->descriptor = open(output->staged_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (output->descriptor < 0 && errno == EEXIST);
    output->is_pending = output->descriptor >= 0;
    return output->is_pending ? OK : fail_to_write(diag);
}

Status output_create(Diag *diag, Arena *arena, const char *path, Output **output) {
    struct stat old;
    const bool replaces = !stat(path, &old);
    if (replaces && !S_ISREG(old.st_mode))
        return fail_as(ERROR_FILE, diag, "it is %s, but a file was expected",
                       S_ISDIR(old.st_mode) ? "a folder" : "a device or a pipe");
    Output *made = *output = NEW(arena, Output);
    *made = (Output){arena, arena_strdup(arena, path), .descriptor = -1};
    arena_defer(arena, abandon, made);
    TRY(open_staged(diag, made));
    /* A private file stays private. File systems without permissions refuse, which is no reason to fail. */
    if (replaces) (void)fchmod(made->descriptor, old.st_mode & ACCESSPERMS);
    return OK;
}

Status output_write(Diag *diag, Output *output, Bytes bytes) {
    while (bytes.size) {
        const ssize_t count = write(output->descriptor, bytes.data, bytes.size);
        if (count < 0 && errno != EINTR) return fail_to_write(diag);
        if (count > 0) bytes = (Bytes){bytes.data + count, bytes.size - (size_t)count};
    }
    return OK;
}

Status output_close(Diag *diag, Output *output) {
    const int result = close(output->descriptor);
    output->descriptor = -1;
    return result ? fail_to_write(diag) : OK;
}

const char *output_staged_path(const Output *output) { return output->staged_path; }

Status output_stage_as(Diag *diag, Output *output, const char *path) {
    output->path = arena_strdup(output->arena, path);
    const bool is_new = !file_is_regular(path);
    if (rename(output->staged_path, path)) return fail_to_write(diag);
    output->staged_path = output->path;
    output->is_pending = is_new;
    return OK;
}

Status output_commit(Diag *diag, Output *output) {
    const bool is_in_place = output->staged_path == output->path;
    if (!is_in_place && rename(output->staged_path, output->path)) return fail_to_write(diag);
    output->is_pending = false;
    return OK;
}
