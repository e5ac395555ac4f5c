/* A walk cut into two-dimensional tiles, which is what the kernels take. */
#pragma once

#include "backend/cpu/steps/step.h"

typedef struct {
    Walk walk; /* over planes: the axis that runs down a tile has been taken out */
    int64_t height, row_stride[MAX_WALKED];
    int64_t tile_rows, tile_columns, down, across;
    int64_t count;
} Tiles;

typedef struct {
    int64_t rows, columns;
    int64_t offset[MAX_WALKED]; /* where each operand's tile starts */
    int64_t row, column;
    Cursor plane;
} Tile;

/* Cuts tiles->walk. `axis` is one of its outer axes, or -1 if it has none. A tile holds at most `area` elements. */
void tiles_cut(Tiles *tiles, int axis, int64_t most_columns, int64_t area);
void tiles_seek(const Tiles *tiles, int64_t index, Tile *tile);
void tiles_next(const Tiles *tiles, Tile *tile);

/* Where the items of a walk start, counting along its rows too. */
void walk_offsets(const Walk *walk, int64_t first, int64_t count, int64_t *offsets); /* for operand 0 */
void walk_locate(const Walk *walk, int64_t item, int64_t *offsets);                  /* for each operand */
/* Where each item of a box that is not empty lies. */
int64_t *list_offsets(Arena *arena, const Shape *box, Strides strides);
