#include "base/recycler.h"

#include "base/arena.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { WORTH_ALIGNING = 1 << 10, WORTH_KEEPING = 16 << 10, OVERSIZE_FACTOR = 4 };

/* Lies just before a buffer. */
typedef struct {
    _Alignas(max_align_t) void *block;
    Recycler *home; /* NULL for a small buffer */
    size_t capacity;
} Header;

struct Recycler {
    _Atomic(Header *) spare;
    _Atomic int64_t references; /* its owner, and each of its buffers */
    size_t last_size;
};

/* Takes the spare's place once the owner is gone. */
static Header closed;

static void drop_reference(Recycler *recycler) {
    if (recycler && --recycler->references == 0) free(recycler);
}

static void destroy(Header *header) {
    if (!header) return;
    drop_reference(header->home);
    free(header->block);
}

static void *create(Recycler *home, size_t capacity) {
    const size_t padding = capacity < WORTH_ALIGNING ? 0 : DATA_ALIGNMENT;
    char *block = malloc(sizeof(Header) + padding + capacity + 1);
    if (!block) return NULL;
    char *buffer = block + sizeof(Header);
    if (padding) buffer += -(uintptr_t)buffer % DATA_ALIGNMENT;
    ((Header *)buffer)[-1] = (Header){block, home, capacity};
    if (home) home->references++;
    return buffer;
}

void *recycler_allocate(Recycler **place, size_t size) {
    if (size < WORTH_KEEPING) return create(NULL, size);
    if (!*place) {
        if (!(*place = malloc(sizeof **place))) return NULL;
        **place = (Recycler){.references = 1, .last_size = size};
    }
    Recycler *recycler = *place;
    const bool grows = size > recycler->last_size;
    recycler->last_size = size;
    Header *spare = atomic_exchange(&recycler->spare, NULL);
    if (spare && spare->capacity >= size && spare->capacity / OVERSIZE_FACTOR <= size) return spare + 1;
    destroy(spare);
    return create(recycler, grows ? size + size / 2 : size); /* what is never touched costs nothing */
}

void recycler_free(void *buffer) {
    Header *header = buffer ? (Header *)buffer - 1 : NULL;
    if (header && header->home && atomic_compare_exchange_strong(&header->home->spare, &(Header *){NULL}, header))
        return;
    destroy(header);
}

void recycler_close(Recycler *recycler) {
    if (recycler) destroy(atomic_exchange(&recycler->spare, &closed));
    drop_reference(recycler);
}
