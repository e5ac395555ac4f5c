/* Shapes, symbolic or concrete, and short integer lists such as axes. */
#pragma once

#include "ir/dim.h"

enum { MAX_RANK = 12, UNRANKED = -1 };

typedef struct {
    int rank;
    Dim dims[MAX_RANK];
} Shape;

#define SHAPE(...) ((Shape){COUNT_OF(((Dim[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SCALAR_SHAPE ((Shape){.rank = 0})

/* A borrowed list. `items` is NULL only if the list is absent or not known; an empty list has a pointer. */
typedef struct {
    const int64_t *items;
    int count;
} Ints;

#define INTS(...) ((Ints){(const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__}))})
static inline int64_t ints_at(Ints ints, int index, int64_t fallback) {
    return ints.items && index < ints.count ? ints.items[index] : fallback;
}

/* The given rank, with every dimension unknown. */
Shape shape_unknown(int rank);
bool shape_is_static(const Shape *shape);
/* True only if both are ranked and equal for all values of the symbols. */
bool shape_equal(const Shape *a, const Shape *b);
/* The most that is true of both: a dimension survives where they agree, and the rank if it is the same. */
Shape shape_union(const Shape *a, const Shape *b);
/* The product of dimensions [from, to). */
Dim shape_product(DimPool *pool, const Shape *shape, int from, int to);
/* The same for the shape of a tensor that exists, which cannot overflow. */
static inline int64_t shape_span(const Shape *shape, int from, int to) {
    int64_t count = 1;
    for (int i = from; i < to; i++)
        count *= shape->dims[i];
    return count;
}

/* Axis i of the result is axis perm[i] of the shape. */
Shape shape_permute(const Shape *shape, const int64_t *perm);
/* The permutation that moves axis 1 to the end, or back. */
void channels_last_perm(int rank, int64_t *perm);
void channels_first_perm(int rank, int64_t *perm);
/* Replaces `removed` dimensions from `at` on with `inserted`. */
Status shape_splice(Diag *diag, Shape *shape, int at, int removed, Ints inserted);
static inline Ints shape_dims(const Shape *shape) { return (Ints){shape->dims, shape->rank}; }
/* NumPy's rule. `result` may be `a` or `b`. */
Status shape_broadcast(Diag *diag, DimPool *pool, const Shape *a, const Shape *b, Shape *result);
/* True only if `part` broadcasts to `whole` without enlarging it, for all values of the symbols. */
bool shape_fits_within(const Shape *part, const Shape *whole);

Status check_rank(Diag *diag, int64_t rank);
/* Accepts -rank <= given < rank. */
Status checked_axis(Diag *diag, int64_t given, int rank, int *axis);
/* Accepts -length <= given < length. */
static inline Status checked_index(Diag *diag, int64_t given, int64_t length, int64_t *index) {
    *index = given < 0 ? given + length : given;
    if (*index >= 0 && *index < length) return OK;
    return fail(diag, "index %" PRId64 " is out of range for an axis of size %" PRId64, given, length);
}
/* A bit for each axis. Repeats are an error. */
Status checked_axes(Diag *diag, Ints given, int rank, uint32_t *axes);

/* For messages: "[1,3,?,?]". Use as shape_text(&shape).text within one expression. */
typedef struct {
    char text[MAX_RANK * 21 + 4];
} ShapeText;
ShapeText shape_text(const Shape *shape);
/* The last is at distance 1. Beyond the rank it is 1, as in broadcasting. */
Dim dim_from_end(const Shape *shape, int distance);
