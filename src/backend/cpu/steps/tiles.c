#include "backend/cpu/steps/tiles.h"

void tiles_cut(Tiles *tiles, int axis, int64_t most_columns, int64_t area) {
    Walk *walk = &tiles->walk;
    tiles->height = 1;
    memset(tiles->row_stride, 0, sizeof tiles->row_stride);
    tiles->count = 0;
    if (!walk->rows) return;
    if (axis >= 0) {
        tiles->height = walk->dims[axis];
        memcpy(tiles->row_stride, walk->strides[axis], sizeof tiles->row_stride);
        const size_t later = (size_t)(--walk->rank - axis);
        memmove(&walk->dims[axis], &walk->dims[axis + 1], later * sizeof walk->dims[0]);
        memmove(&walk->strides[axis], &walk->strides[axis + 1], later * sizeof walk->strides[0]);
        walk->rows /= tiles->height;
    }
    tiles->tile_columns = min_i64(walk->length, most_columns);
    tiles->tile_rows = area / tiles->tile_columns;
    if (tiles->tile_rows > MAX_LANES) tiles->tile_rows &= -MAX_LANES;
    tiles->down = ceil_div(tiles->height, tiles->tile_rows);
    tiles->across = ceil_div(walk->length, tiles->tile_columns);
    tiles->count = walk->rows * tiles->down * tiles->across;
}

static void place(const Tiles *tiles, Tile *tile) {
    tile->rows = min_i64(tiles->tile_rows, tiles->height - tile->row);
    tile->columns = min_i64(tiles->tile_columns, tiles->walk.length - tile->column);
    for (int i = 0; i < tiles->walk.operands; i++)
        tile->offset[i] = tile->plane.offset[i] + tile->row * tiles->row_stride[i] + tile->column * tiles->walk.step[i];
}

void tiles_seek(const Tiles *tiles, int64_t index, Tile *tile) {
    const int64_t strip = index / tiles->across;
    tile->column = index % tiles->across * tiles->tile_columns;
    tile->row = strip % tiles->down * tiles->tile_rows;
    walk_seek(&tiles->walk, strip / tiles->down, &tile->plane);
    place(tiles, tile);
}

void tiles_next(const Tiles *tiles, Tile *tile) {
    if ((tile->column += tile->columns) == tiles->walk.length) {
        tile->column = 0;
        if ((tile->row += tile->rows) == tiles->height) {
            tile->row = 0;
            walk_next(&tiles->walk, &tile->plane);
        }
    }
    place(tiles, tile);
}

void walk_offsets(const Walk *walk, int64_t first, int64_t count, int64_t *offsets) {
    if (!count) return;
    Cursor row;
    walk_seek(walk, first / walk->length, &row);
    const int64_t step = walk->step[0];
    for (int64_t along = first % walk->length; count; along = 0, walk_next(walk, &row))
        for (const int64_t start = row.offset[0], end = min_i64(walk->length, along + count); along < end;
             along++, count--)
            *offsets++ = start + along * step;
}

void walk_locate(const Walk *walk, int64_t item, int64_t *offsets) {
    Cursor row;
    walk_seek(walk, item / walk->length, &row);
    for (int i = 0; i < walk->operands; i++)
        offsets[i] = row.offset[i] + item % walk->length * walk->step[i];
}

int64_t *list_offsets(Arena *arena, const Shape *box, Strides strides) {
    const int64_t count = shape_span(box, 0, box->rank);
    int64_t *offsets = NEW_ARRAY(arena, int64_t, count);
    Walk walk;
    walk_init(&walk, box, 1, &strides);
    walk_offsets(&walk, 0, count, offsets);
    return offsets;
}
