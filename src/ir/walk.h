/* Walking a concrete shape while following strided operands: the loop behind broadcasting, Transpose and Slice. */
#pragma once

#include "ir/tensor.h"

enum { MAX_WALKED = 8 };

/* In elements, one for each axis of the shape that is walked. */
typedef struct {
    int64_t of[MAX_RANK];
} Strides;

Strides dense_strides(const Shape *shape);
/* How a dense tensor of shape `part` is read when broadcast to `rank` axes. */
Strides broadcast_strides(const Shape *part, int rank);
/* How a dense tensor is read in the order of shape_permute(). */
Strides permuted_strides(const Shape *shape, const int64_t *perm);

/* A shape as rows, in row-major order. Axes are merged wherever every operand allows, so rows are as long as can be. */
typedef struct {
    int operands, rank;       /* rank counts the axes outside a row */
    int64_t rows, length;     /* no rows if the shape is empty */
    int64_t step[MAX_WALKED]; /* each operand's stride along a row */
    int64_t dims[MAX_RANK];
    int64_t strides[MAX_RANK][MAX_WALKED];
} Walk;

typedef struct {
    int64_t offset[MAX_WALKED]; /* where each operand's row starts */
    int64_t index[MAX_RANK];
} Cursor;

void walk_init(Walk *walk, const Shape *shape, int operands, const Strides *strides);
void walk_seek(const Walk *walk, int64_t row, Cursor *cursor);

/* Moves to the next row. A zeroed Cursor is at the first. */
static inline void walk_next(const Walk *walk, Cursor *cursor) {
    for (int axis = walk->rank - 1; axis >= 0; axis--) {
        const bool wraps = ++cursor->index[axis] == walk->dims[axis];
        const int64_t moves = wraps ? 1 - walk->dims[axis] : 1;
        for (int i = 0; i < walk->operands; i++)
            cursor->offset[i] += moves * walk->strides[axis][i];
        if (!wraps) return;
        cursor->index[axis] = 0;
    }
}

/* Advances a row-major index. False once it has wrapped around to all zeros. */
static inline bool next_index(int rank, const int64_t *dims, int64_t *index) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (++index[axis] < dims[axis]) return true;
        index[axis] = 0;
    }
    return false;
}

/* Repeats one element, which may be the first of the destination. */
void fill_elements(void *to, const void *element, int64_t count, size_t size);
/* Copies rows [first, last) of a walk whose operand 0 is the destination and operand 1 the source. */
void copy_rows(const Walk *walk, int64_t first, int64_t last, size_t element_size, void *to, const void *from);
void copy_strided(const Shape *shape, size_t element_size, void *to, Strides to_strides, const void *from,
                  Strides from_strides);
/* Fills a tensor from strided elements of its type. */
void tensor_fill_from(const Tensor *to, const void *from, Strides from_strides);
