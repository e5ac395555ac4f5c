#include "ir/walk.h"

Strides dense_strides(const Shape *shape) {
    Strides strides = {0};
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; stride *= shape->dims[axis--])
        strides.of[axis] = stride;
    return strides;
}

Strides broadcast_strides(const Shape *part, int rank) {
    const Strides dense = dense_strides(part);
    Strides strides = {0};
    for (int axis = 0; axis < part->rank; axis++)
        strides.of[axis + rank - part->rank] = part->dims[axis] == 1 ? 0 : dense.of[axis];
    return strides;
}

Strides permuted_strides(const Shape *shape, const int64_t *perm) {
    const Strides dense = dense_strides(shape);
    Strides strides = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        strides.of[axis] = dense.of[perm[axis]];
    return strides;
}

void walk_init(Walk *walk, const Shape *shape, int operands, const Strides *strides) {
    walk->operands = operands;
    walk->rank = 0;
    walk->rows = walk->length = 1;
    memset(walk->step, 0, sizeof walk->step);
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t size = shape->dims[axis];
        if (size == 1) continue;
        bool continues_row = true;
        for (int i = 0; i < operands && walk->length != 1; i++)
            continues_row &= walk->step[i] == strides[i].of[axis] * size;
        if (!continues_row) {
            memcpy(walk->strides[walk->rank], walk->step, sizeof walk->step);
            walk->dims[walk->rank++] = walk->length;
            walk->rows *= walk->length;
            walk->length = 1;
        }
        walk->length *= size;
        for (int i = 0; i < operands; i++)
            walk->step[i] = strides[i].of[axis];
    }
    if (!walk->length) walk->rows = 0;
}

void walk_seek(const Walk *walk, int64_t row, Cursor *cursor) {
    *cursor = (Cursor){0};
    for (int axis = walk->rank - 1; axis >= 0 && row; row /= walk->dims[axis--]) {
        cursor->index[axis] = row % walk->dims[axis];
        for (int i = 0; i < walk->operands; i++)
            cursor->offset[i] += cursor->index[axis] * walk->strides[axis][i];
    }
}

static ALWAYS_INLINE void fill_sized(char *to, const void *element, int64_t count, size_t size) {
    uint64_t copy;
    memcpy(&copy, element, size);
    for (int64_t i = 0; i < count; i++)
        memcpy(to + (size_t)i * size, &copy, size);
}

VECTORIZED static void fill_some(char *to, const void *element, int64_t count, size_t size) {
    switch (size) {
    case 1: fill_sized(to, element, count, 1); break;
    case 2: fill_sized(to, element, count, 2); break;
    case 4: fill_sized(to, element, count, 4); break;
    case 8: fill_sized(to, element, count, 8); break;
    default:
        for (int64_t i = 0; i < count; i++)
            memmove(to + (size_t)i * size, element, size);
    }
}

void fill_elements(void *to, const void *element, int64_t count, size_t size) {
    if (count) fill_some(to, element, count, size);
}

/* Inlined with each common size, which turns the memcpy of one element into a move. */
static ALWAYS_INLINE void copy_sized_rows(const Walk *walk, int64_t first, int64_t last, int64_t size, char *to,
                                          const char *from) {
    const int64_t length = walk->length, to_step = walk->step[0] * size, from_step = walk->step[1] * size;
    Cursor cursor;
    walk_seek(walk, first, &cursor);
    for (int64_t row = first; row < last; row++, walk_next(walk, &cursor)) {
        char *to_row = to + cursor.offset[0] * size;
        const char *from_row = from + cursor.offset[1] * size;
        if (to_step == size && from_step == size)
            memcpy(to_row, from_row, (size_t)(length * size));
        else if (to_step == size && !from_step && length > 8)
            fill_elements(to_row, from_row, length, (size_t)size);
        else
#pragma GCC unroll 4
            for (int64_t i = 0; i < length; i++)
                memcpy(to_row + i * to_step, from_row + i * from_step, (size_t)size);
    }
}

void copy_rows(const Walk *walk, int64_t first, int64_t last, size_t element_size, void *to, const void *from) {
    switch (element_size) {
    case 1: copy_sized_rows(walk, first, last, 1, to, from); break;
    case 2: copy_sized_rows(walk, first, last, 2, to, from); break;
    case 4: copy_sized_rows(walk, first, last, 4, to, from); break;
    case 8: copy_sized_rows(walk, first, last, 8, to, from); break;
    default: copy_sized_rows(walk, first, last, (int64_t)element_size, to, from);
    }
}

void copy_strided(const Shape *shape, size_t element_size, void *to, Strides to_strides, const void *from,
                  Strides from_strides) {
    Walk walk;
    walk_init(&walk, shape, 2, (const Strides[]){to_strides, from_strides});
    /* A transposition goes in narrow strips, so that the lines that one row reads are still cached for the next. */
    enum { STRIP = 32 };
    const int64_t length = walk.length, size = (int64_t)element_size;
    const bool transposes = walk.rank && walk.strides[walk.rank - 1][1] == 1 && walk.step[1] > STRIP;
    for (int64_t done = 0; done < length && walk.rows; done += walk.length) {
        walk.length = transposes ? min_i64(length - done, STRIP) : length;
        copy_rows(&walk, 0, walk.rows, element_size, (char *)to + done * walk.step[0] * size,
                  (const char *)from + done * walk.step[1] * size);
    }
}

void tensor_fill_from(const Tensor *to, const void *from, Strides from_strides) {
    copy_strided(&to->shape, tensor_element_size(to), to->data, dense_strides(&to->shape), from, from_strides);
}
