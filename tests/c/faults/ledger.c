#include "ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

#define WRAP(Result, name, ...)                                                                                        \
    Result real_##name(__VA_ARGS__) __asm__("__real_" #name);                                                          \
    Result wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                                       \
    Result wrapped_##name(__VA_ARGS__)

static int64_t bytes_held, grants_left = INT64_MAX;
static bool refuses_all;

int64_t ledger_bytes_held(void) { return bytes_held; }

int ledger_open_files(void) {
    enum { DESCRIPTORS_TRIED = 16 };
    int count = 0;
    for (int descriptor = 0; descriptor < DESCRIPTORS_TRIED; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

void ledger_refuse_after(int64_t count, bool keeps_refusing) {
    grants_left = count;
    refuses_all = keeps_refusing;
}

bool ledger_relent(void) {
    const bool has_refused = grants_left < 0;
    grants_left = INT64_MAX;
    return has_refused;
}

static bool grants(void) {
    if (--grants_left >= 0 || (grants_left < -1 && !refuses_all)) return true;
    errno = ENOMEM;
    return false;
}

static void *counted(void *memory) {
    bytes_held += (int64_t)malloc_usable_size(memory);
    return memory;
}

WRAP(void *, malloc, size_t size) { return grants() ? counted(real_malloc(size)) : NULL; }
WRAP(void *, calloc, size_t count, size_t size) { return grants() ? counted(real_calloc(count, size)) : NULL; }
WRAP(char *, strdup, const char *text) { return grants() ? counted(real_strdup(text)) : NULL; }

WRAP(void *, realloc, void *memory, size_t size) {
    if (!grants()) return NULL;
    bytes_held -= (int64_t)malloc_usable_size(memory);
    return counted(real_realloc(memory, size));
}

WRAP(int, posix_memalign, void **memory, size_t alignment, size_t size) {
    const int error = grants() ? real_posix_memalign(memory, alignment, size) : ENOMEM;
    if (!error) counted(*memory);
    return error;
}

WRAP(void, free, void *memory) {
    bytes_held -= (int64_t)malloc_usable_size(memory);
    real_free(memory);
}

WRAP(void *, mmap, void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
    void *start = grants() ? real_mmap(address, size, protection, flags, descriptor, offset) : MAP_FAILED;
    if (start != MAP_FAILED) bytes_held += (int64_t)size;
    return start;
}

WRAP(int, munmap, void *address, size_t size) {
    bytes_held -= (int64_t)size;
    return real_munmap(address, size);
}
