/* Copying a box of elements between strided tensors, with vector kernels for elements of one or four bytes. */
#pragma once

#include "backend/cpu/steps/tiles.h"

typedef struct {
    const CpuKernels *kernels;
    size_t element_size;
    /* The last two take every second, third or fourth element, and weave as many planes together. */
    enum { COPY_ELEMENTS, COPY_ROWS, COPY_TRANSPOSED, COPY_SPACED, COPY_INTERLEAVED } kind;
    Tiles tiles;
} Copy;

void copy_prepare(Copy *copy, const CpuKernels *kernels, size_t element_size, const Shape *box, const Strides *to,
                  const Strides *from);
void copy_tiles(const Copy *copy, int64_t first, int64_t end, void *to, const void *from);

/* A box with a border, cut into the box itself and the slabs around it. */
typedef struct {
    Shape shape;
    int64_t offset; /* in the padded tensor, which is dense */
} Slab;

enum { MAX_SLABS = 1 + 2 * MAX_RANK };

/* `before` is not negative, and the box ends within `padded`. The box comes first. Gives the count. */
int padding_slabs(const Shape *padded, const Shape *box, const int64_t *before, Slab *slabs);
