/* Arenas own all memory, and form a tree: destroying one destroys its children.
 *
 * Allocation never returns NULL. When memory runs out, control jumps to the innermost catch_out_of_memory(), which
 * returns ERROR_MEMORY. Nothing leaks, provided that every resource held across an allocation belongs to an arena. */
#pragma once

#include "base/status.h"

typedef struct Arena Arena;

enum { DATA_ALIGNMENT = 64 };

Status catch_out_of_memory(Diag *diag, Status (*job)(void *context), void *context);

/* A root arena has no parent; creating one may return NULL, and needs no catch. */
Arena *arena_create(Arena *parent);
void arena_destroy(Arena *arena);
/* Forgets every allocation but keeps the memory, so that repeating the same work allocates nothing. */
void arena_reset(Arena *arena);
/* Calls cleanup(context) on reset or destruction, the latest first. Register before acquiring the resource. */
void arena_defer(Arena *arena, void (*cleanup)(void *context), void *context);
/* Calls visit(context, visitor) for each context that waits for this cleanup. */
void arena_visit_deferred(const Arena *arena, void (*cleanup)(void *context),
                          void (*visit)(const void *context, void *visitor), void *visitor);

/* Whether the address lies in memory that the arena itself allocated, and how much of that there is. */
bool arena_holds(const Arena *arena, const void *address);
size_t arena_size(const Arena *arena);

/* From now on, large data lies on pages of its own, away from small allocations. One of those would keep a whole huge
 * page from being freed when the data around it is released. */
void arena_set_data_apart(Arena *arena);
/* Gives back the pages of a range that will not be read again, if the arena holds it: other memory is left alone. */
void arena_release_pages(Arena *arena, const void *start, size_t size);
/* The same for a range that may be read again: it acts only in a mapped file, from which the pages come back. */
void arena_release_file_pages(Arena *arena, const void *start, size_t size);
/* Counts a mapping that lives as long as the arena among what it holds. */
void arena_hold_mapping(Arena *arena, const void *start, size_t size, bool is_file);

/* Zeroed. A negative count or an overflowing product counts as running out of memory. */
void *arena_array(Arena *arena, int64_t count, size_t item_size) __attribute__((returns_nonnull));
/* Not zeroed, and aligned to DATA_ALIGNMENT: for tensor data. */
void *arena_data(Arena *arena, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));
/* Copies length bytes and adds a terminator. */
char *arena_text(Arena *arena, const char *text, size_t length) __attribute__((returns_nonnull));
static inline char *arena_strdup(Arena *arena, const char *text) { return arena_text(arena, text, strlen(text)); }

#define NEW(arena, Type) ((Type *)arena_array(arena, 1, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_array(arena, count, sizeof(Type)))

/* A growing array; zero is the empty one. Pushing may move the items. */
#define VEC(Type)                                                                                                      \
    struct {                                                                                                           \
        Type *items;                                                                                                   \
        int count, capacity;                                                                                           \
    }
#define VEC_PUSH(arena, vec, ...)                                                                                      \
    do {                                                                                                               \
        if ((vec).count == (vec).capacity)                                                                             \
            (vec).items = vec_grow(arena, (vec).items, &(vec).capacity, sizeof *(vec).items);                          \
        (vec).items[(vec).count] = (__VA_ARGS__);                                                                      \
        (vec).count++;                                                                                                 \
    } while (0)
void *vec_grow(Arena *arena, const void *items, int *capacity, size_t item_size) __attribute__((returns_nonnull));
