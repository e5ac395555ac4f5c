#include "ir/shape.h"

#include <stdio.h>

Shape shape_unknown(int rank) {
    Shape shape = {.rank = rank};
    for (int i = 0; i < rank; i++)
        shape.dims[i] = DIM_UNKNOWN;
    return shape;
}

bool shape_is_static(const Shape *shape) {
    for (int i = 0; i < shape->rank; i++)
        if (!dim_is_const(shape->dims[i])) return false;
    return shape->rank != UNRANKED;
}

bool shape_equal(const Shape *a, const Shape *b) {
    if (a->rank != b->rank || a->rank == UNRANKED) return false;
    for (int i = 0; i < a->rank; i++)
        if (!dim_equal(a->dims[i], b->dims[i])) return false;
    return true;
}

Shape shape_union(const Shape *a, const Shape *b) {
    Shape both = shape_unknown(a->rank == b->rank ? a->rank : UNRANKED);
    for (int i = 0; i < both.rank; i++)
        if (dim_equal(a->dims[i], b->dims[i])) both.dims[i] = a->dims[i];
    return both;
}

Dim shape_product(DimPool *pool, const Shape *shape, int from, int to) {
    Dim product = 1;
    for (int i = from; i < to; i++)
        product = dim_mul(pool, product, shape->dims[i]);
    return product;
}

Shape shape_permute(const Shape *shape, const int64_t *perm) {
    Shape permuted = {.rank = shape->rank};
    for (int i = 0; i < shape->rank; i++)
        permuted.dims[i] = shape->dims[perm[i]];
    return permuted;
}

void channels_last_perm(int rank, int64_t *perm) {
    for (int i = 0; i < rank; i++)
        perm[i] = i == 0 ? 0 : i == rank - 1 ? 1 : i + 1;
}

void channels_first_perm(int rank, int64_t *perm) {
    for (int i = 0; i < rank; i++)
        perm[i] = i == 0 ? 0 : i == 1 ? rank - 1 : i - 1;
}

Status shape_splice(Diag *diag, Shape *shape, int at, int removed, Ints inserted) {
    TRY(check_rank(diag, (int64_t)shape->rank - removed + inserted.count));
    Shape result = *shape;
    result.rank += inserted.count - removed;
    copy_bytes(result.dims + at, inserted.items, (size_t)inserted.count * sizeof(Dim));
    for (int i = at + removed; i < shape->rank; i++)
        result.dims[i + inserted.count - removed] = shape->dims[i];
    *shape = result;
    return OK;
}

Dim dim_from_end(const Shape *shape, int distance) {
    return distance <= shape->rank ? shape->dims[shape->rank - distance] : 1;
}

Status shape_broadcast(Diag *diag, DimPool *pool, const Shape *a, const Shape *b, Shape *result) {
    Shape merged = {.rank = a->rank > b->rank ? a->rank : b->rank};
    for (int distance = 1; distance <= merged.rank; distance++) {
        const Dim x = dim_from_end(a, distance), y = dim_from_end(b, distance);
        if (dim_conflict(x, y) && x != 1 && y != 1)
            return fail(diag, "shapes %s and %s do not broadcast", shape_text(a).text, shape_text(b).text);
        merged.dims[merged.rank - distance] = dim_broadcast(pool, x, y);
    }
    *result = merged;
    return OK;
}

bool shape_fits_within(const Shape *part, const Shape *whole) {
    if (part->rank == UNRANKED || part->rank > whole->rank) return false;
    for (int distance = 1; distance <= part->rank; distance++) {
        const Dim d = dim_from_end(part, distance);
        if (d != 1 && !dim_equal(d, dim_from_end(whole, distance))) return false;
    }
    return true;
}

Status check_rank(Diag *diag, int64_t rank) {
    if (rank <= MAX_RANK) return OK;
    return fail_as(ERROR_UNSUPPORTED, diag, "a tensor has rank %" PRId64 ", but the limit is %d", rank, MAX_RANK);
}

Status checked_axis(Diag *diag, int64_t given, int rank, int *axis) {
    *axis = 0;
    if (given < -rank || given >= rank) return fail(diag, "axis %" PRId64 " is out of range for rank %d", given, rank);
    *axis = (int)(given < 0 ? given + rank : given);
    return OK;
}

Status checked_axes(Diag *diag, Ints given, int rank, uint32_t *axes) {
    *axes = 0;
    for (int i = 0; i < given.count; i++) {
        int axis;
        TRY(checked_axis(diag, given.items[i], rank, &axis));
        if (*axes & BIT(axis)) return fail(diag, "axis %d is listed twice", axis);
        *axes |= BIT(axis);
    }
    return OK;
}

ShapeText shape_text(const Shape *shape) {
    if (shape->rank == UNRANKED) return (ShapeText){"[...]"};
    ShapeText out = {"["};
    size_t at = 1;
    for (int i = 0; i < shape->rank; i++) {
        if (i) out.text[at++] = ',';
        if (dim_is_const(shape->dims[i]))
            at += (size_t)snprintf(out.text + at, sizeof out.text - at, "%" PRId64, shape->dims[i]);
        else
            out.text[at++] = '?';
    }
    out.text[at] = ']';
    return out;
}
