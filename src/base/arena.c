#include "base/arena.h"

#include "base/system.h"

#include <limits.h>
#include <setjmp.h>
#include <stdlib.h>

enum { PAGE = 4 << 10, FIRST_CHUNK = 4 << 10, LARGEST_SHARED_CHUNK = 32 << 20, WORTH_RELEASING = 64 << 10 };

/* Under a sanitizer each allocation is a chunk of its own, so that overruns show. */
#ifdef PLANISH_SANITIZE
static const bool share_chunks = false;
#else
static const bool share_chunks = true;
#endif

typedef struct Chunk {
    struct Chunk *next;
    size_t size;          /* with this header, which takes DATA_ALIGNMENT bytes */
    bool has_whole_pages; /* no two allocations share one */
} Chunk;

typedef struct Cleanup {
    struct Cleanup *next;
    void (*run)(void *context);
    void *context;
} Cleanup;

typedef struct Mapping {
    struct Mapping *next;
    const void *start;
    size_t size;
    bool is_file;
} Mapping;

struct Arena {
    Chunk *chunks;
    char *free, *end; /* what is left of the shared chunk */
    size_t next_size;
    bool sets_data_apart;
    char *free_pages, *pages_end;
    size_t page_bytes; /* allocated in whole pages so far */
    Cleanup *cleanups;
    Mapping *mappings;
    Arena *children, *sibling, **link; /* link is the pointer that holds this arena in its parent's list */
};

static _Thread_local jmp_buf *innermost_catch;

Status catch_out_of_memory(Diag *diag, Status (*job)(void *context), void *context) {
    jmp_buf here, *const outer = innermost_catch;
    if (setjmp(here)) {
        innermost_catch = outer;
        return fail_as(ERROR_MEMORY, diag, "out of memory");
    }
    innermost_catch = &here;
    const Status status = job(context);
    innermost_catch = outer;
    return status;
}

static _Noreturn void out_of_memory(void) { longjmp(*innermost_catch, 1); }

Arena *arena_create(Arena *parent) {
    Arena *arena = calloc(1, sizeof *arena);
    if (!arena && parent) out_of_memory();
    if (!arena) return NULL;
    arena->next_size = FIRST_CHUNK;
    if (parent) {
        arena->sibling = parent->children;
        if (arena->sibling) arena->sibling->link = &arena->sibling;
        arena->link = &parent->children;
        parent->children = arena;
    }
    return arena;
}

static void release_dependents(Arena *arena) {
    for (Arena *child = arena->children, *next; child; child = next) {
        next = child->sibling;
        arena_destroy(child);
    }
    for (; arena->cleanups; arena->cleanups = arena->cleanups->next)
        arena->cleanups->run(arena->cleanups->context);
    arena->mappings = NULL;
}

static size_t free_chunks(Arena *arena) {
    size_t total = 0;
    for (Chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        total += chunk->size;
        memory_free(chunk, chunk->size);
    }
    arena->chunks = NULL;
    arena->free = arena->end = arena->free_pages = arena->pages_end = NULL;
    arena->page_bytes = 0;
    return total;
}

void arena_destroy(Arena *arena) {
    if (!arena) return;
    release_dependents(arena);
    free_chunks(arena);
    if (arena->link) *arena->link = arena->sibling;
    if (arena->sibling) arena->sibling->link = arena->link;
    free(arena);
}

void arena_reset(Arena *arena) {
    release_dependents(arena);
    if (!arena->chunks) return;
    if (arena->chunks->next || arena->page_bytes || !share_chunks) {
        arena->next_size = free_chunks(arena); /* next time, one chunk holds it all */
        return;
    }
    arena->free = (char *)arena->chunks + DATA_ALIGNMENT;
    arena->end = (char *)arena->chunks + arena->chunks->size;
}

void arena_defer(Arena *arena, void (*cleanup)(void *context), void *context) {
    Cleanup *entry = NEW(arena, Cleanup);
    *entry = (Cleanup){arena->cleanups, cleanup, context};
    arena->cleanups = entry;
}

void arena_visit_deferred(const Arena *arena, void (*cleanup)(void *context),
                          void (*visit)(const void *context, void *visitor), void *visitor) {
    for (const Cleanup *entry = arena->cleanups; entry; entry = entry->next)
        if (entry->run == cleanup) visit(entry->context, visitor);
}

void arena_hold_mapping(Arena *arena, const void *start, size_t size, bool is_file) {
    arena->mappings = arena_copy(arena, &(Mapping){arena->mappings, start, size, is_file}, sizeof(Mapping));
}

static bool lies_in(const void *address, const void *start, size_t size) {
    return (uintptr_t)address - (uintptr_t)start < size;
}

static const Chunk *chunk_at(const Arena *arena, const void *address) {
    const Chunk *chunk = arena->chunks;
    while (chunk && !lies_in(address, chunk, chunk->size))
        chunk = chunk->next;
    return chunk;
}

bool arena_holds(const Arena *arena, const void *address) { return chunk_at(arena, address); }

size_t arena_size(const Arena *arena) {
    size_t total = 0;
    for (const Chunk *chunk = arena->chunks; chunk; chunk = chunk->next)
        total += chunk->size;
    return total;
}

void arena_release_pages(Arena *arena, const void *start, size_t size) {
    if (size < WORTH_RELEASING) return;
    const Chunk *chunk = chunk_at(arena, start);
    if (chunk && chunk->has_whole_pages) size += -((uintptr_t)start + size) % PAGE;
    bool is_held = chunk;
    for (const Mapping *mapping = arena->mappings; mapping && !is_held; mapping = mapping->next)
        is_held = lies_in(start, mapping->start, mapping->size);
    if (is_held) memory_release(start, size);
}

void arena_release_file_pages(Arena *arena, const void *start, size_t size) {
    for (const Mapping *mapping = arena->mappings; mapping && size >= WORTH_RELEASING; mapping = mapping->next)
        if (mapping->is_file && lies_in(start, mapping->start, mapping->size)) memory_release(start, size);
}

static char *add_chunk(Arena *arena, size_t capacity) {
    Chunk *chunk = capacity < PTRDIFF_MAX / 2 ? memory_allocate(capacity + DATA_ALIGNMENT) : NULL;
    if (!chunk) out_of_memory();
    *chunk = (Chunk){arena->chunks, capacity + DATA_ALIGNMENT};
    arena->chunks = chunk;
    return (char *)chunk + DATA_ALIGNMENT;
}

static void *allocate(Arena *arena, size_t size, size_t alignment) {
    if (!size) size = 1; /* constants are told apart by their addresses, so an empty one needs its own too */
    const size_t padding = -(uintptr_t)arena->free & (alignment - 1), left = (size_t)(arena->end - arena->free);
    if (arena->free && padding <= left && size <= left - padding) {
        arena->free += padding + size;
        return arena->free - size;
    }
    if (!share_chunks || (size > arena->next_size && size > LARGEST_SHARED_CHUNK / 4)) return add_chunk(arena, size);

    while (arena->next_size < size)
        arena->next_size *= 2;
    char *start = add_chunk(arena, arena->next_size);
    arena->free = start + size;
    arena->end = start + arena->next_size;
    arena->next_size = (size_t)min_i64((int64_t)arena->next_size * 2, LARGEST_SHARED_CHUNK);
    return start;
}

void *arena_array(Arena *arena, int64_t count, size_t item_size) {
    size_t size;
    if (count < 0 || __builtin_mul_overflow((size_t)count, item_size, &size)) out_of_memory();
    return memset(allocate(arena, size, _Alignof(max_align_t)), 0, size);
}

static void *allocate_pages(Arena *arena, size_t size) {
    size += -size % PAGE;
    if (size > (size_t)(arena->pages_end - arena->free_pages)) {
        const size_t capacity =
            (size_t)max_i64((int64_t)size, min_i64((int64_t)arena->page_bytes, LARGEST_SHARED_CHUNK));
        char *start = add_chunk(arena, capacity + PAGE);
        arena->chunks->has_whole_pages = true;
        arena->free_pages = start + -(uintptr_t)start % PAGE;
        arena->pages_end = arena->free_pages + capacity;
    }
    arena->page_bytes += size;
    arena->free_pages += size;
    return arena->free_pages - size;
}

void arena_set_data_apart(Arena *arena) { arena->sets_data_apart = share_chunks; }

void *arena_data(Arena *arena, size_t size) {
    const bool is_apart = arena->sets_data_apart && size >= WORTH_RELEASING && size <= LARGEST_SHARED_CHUNK;
    return is_apart ? allocate_pages(arena, size) : allocate(arena, size, DATA_ALIGNMENT);
}

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *copy = allocate(arena, size, _Alignof(max_align_t));
    copy_bytes(copy, data, size);
    return copy;
}

char *arena_text(Arena *arena, const char *text, size_t length) {
    char *copy = allocate(arena, length + 1, 1);
    copy_bytes(copy, text, length);
    copy[length] = '\0';
    return copy;
}

void *vec_grow(Arena *arena, const void *items, int *capacity, size_t item_size) {
    if (*capacity > INT_MAX / 2) out_of_memory();
    const int grown = *capacity ? *capacity * 2 : 4;
    void *moved = arena_array(arena, grown, item_size);
    copy_bytes(moved, items, (size_t)*capacity * item_size);
    *capacity = grown;
    return moved;
}
