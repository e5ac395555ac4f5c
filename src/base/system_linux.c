#include "base/system.h"

#include "base/cgroup.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <time.h>
#include <unistd.h>

static bool is_mapped_directly(size_t size) {
#ifdef PLANISH_SANITIZE
    return (void)size, false;
#else
    return size >= HUGE_PAGE / 2;
#endif
}

static size_t mapped_size(size_t size) { return (size_t)round_up((int64_t)size, HUGE_PAGE); }

/* The kernel would grant it, and kill the process once it is used. */
static bool overflows_container(size_t size) {
    static _Atomic int64_t limit;
    if (!limit) limit = cgroup_memory("");
    return size > (size_t)limit;
}

void *memory_allocate(size_t size) {
    if (!is_mapped_directly(size)) {
        void *memory;
        return posix_memalign(&memory, 64, size) ? NULL : memory;
    }
    if (overflows_container(size)) return NULL;
    /* Huge pages need an aligned range, so map one page more and trim both ends. */
    size = mapped_size(size);
    char *wide = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (wide == MAP_FAILED) return NULL;
    const size_t head = -(uintptr_t)wide % HUGE_PAGE;
    if (head) munmap(wide, head);
    munmap(wide + head + size, HUGE_PAGE - head);
    madvise(wide + head, size, MADV_HUGEPAGE);
    return wide + head;
}

void memory_free(void *memory, size_t size) {
    if (is_mapped_directly(size))
        munmap(memory, mapped_size(size));
    else
        free(memory);
}

void memory_release(const void *start, size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), head = -(uintptr_t)start % page;
    if (size >= head + page) madvise((char *)start + head, (size - head) / page * page, MADV_DONTNEED);
}

int64_t memory_limit(void) {
    static _Atomic int64_t limit;
    if (!limit) {
        struct sysinfo info;
        limit = sysinfo(&info) ? INT64_MAX : (int64_t)((info.totalram + info.totalswap) * info.mem_unit);
    }
    return limit;
}

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

int64_t clock_coarse_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
