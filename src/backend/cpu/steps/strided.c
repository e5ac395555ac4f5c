#include "backend/cpu/steps/strided.h"

enum { TO, FROM };
enum { COPY_AREA = 4096, TRANSPOSED_COLUMNS = 64, SHORT_ROW = 8 };

void copy_prepare(Copy *copy, const CpuKernels *kernels, size_t element_size, const Shape *box, const Strides *to,
                  const Strides *from) {
    const Walk *walk = &copy->tiles.walk;
    walk_init(&copy->tiles.walk, box, 2, (Strides[]){*to, *from});
    copy->kernels = kernels;
    copy->element_size = element_size;
    copy->kind = COPY_ELEMENTS;
    int axis = walk->rank - 1;
    if (element_size == sizeof(float) && walk->step[TO] == 1) {
        if (walk->step[FROM] == 0 || walk->step[FROM] == 1) copy->kind = COPY_ROWS;
        for (int i = 0; i < walk->rank && copy->kind == COPY_ELEMENTS; i++)
            if (walk->strides[i][FROM] == 1) axis = i, copy->kind = COPY_TRANSPOSED;
    }
    const bool is_tall = copy->kind == COPY_TRANSPOSED && walk->dims[axis] > MAX_LANES;
    tiles_cut(&copy->tiles, axis,
              is_tall                         ? TRANSPOSED_COLUMNS
              : copy->kind == COPY_TRANSPOSED ? COPY_AREA / MAX_LANES
                                              : COPY_AREA,
              COPY_AREA);
}

static void copy_elements(const Copy *copy, const Tile *tile, char *to, const char *from) {
    const Tiles *tiles = &copy->tiles;
    Walk walk; /* too large to clear for each tile */
    walk.operands = 2;
    walk.rank = 1;
    /* Strided rows that are short, as the pixels of an image are, go column by column. */
    const bool turns = tile->columns < SHORT_ROW && tile->rows > tile->columns && tiles->walk.step[FROM] > 1;
    walk.rows = walk.dims[0] = turns ? tile->columns : tile->rows;
    walk.length = turns ? tile->rows : tile->columns;
    memcpy(walk.step, turns ? tiles->row_stride : tiles->walk.step, sizeof walk.step);
    memcpy(walk.strides[0], turns ? tiles->walk.step : tiles->row_stride, sizeof walk.strides[0]);
    copy_rows(&walk, 0, walk.rows, copy->element_size, to, from);
}

void copy_tiles(const Copy *copy, int64_t first, int64_t end, void *to, const void *from) {
    if (first == end) return;
    const Tiles *tiles = &copy->tiles;
    const int64_t size = (int64_t)copy->element_size, from_step = tiles->walk.step[FROM];
    Tile tile;
    for (tiles_seek(tiles, first, &tile); first < end; first++, tiles_next(tiles, &tile)) {
        void *target = (char *)to + tile.offset[TO] * size;
        const void *source = (const char *)from + tile.offset[FROM] * size;
        const Block block = {target, tile.rows, tile.columns, tiles->row_stride[TO]};
        if (copy->kind == COPY_ROWS)
            copy->kernels->pointwise((PointFunction){POINT_NONE}, &block,
                                     &(RowOperand){source, tiles->row_stride[FROM], !from_step});
        else if (copy->kind == COPY_TRANSPOSED)
            copy->kernels->transpose(&block, source, from_step);
        else
            copy_elements(copy, &tile, target, source);
    }
}

int padding_slabs(const Shape *padded, const Shape *box, const int64_t *before, Slab *slabs) {
    const Strides strides = dense_strides(padded);
    Slab inner = {*padded, 0};
    int count = 1;
    for (int axis = 0; axis < padded->rank; axis++) {
        const int64_t end = before[axis] + box->dims[axis];
        const int64_t starts[] = {0, end}, sizes[] = {before[axis], padded->dims[axis] - end};
        for (int side = 0; side < 2; side++) {
            if (!sizes[side]) continue;
            slabs[count] = (Slab){inner.shape, inner.offset + starts[side] * strides.of[axis]};
            slabs[count++].shape.dims[axis] = sizes[side];
        }
        inner.shape.dims[axis] = box->dims[axis];
        inner.offset += before[axis] * strides.of[axis];
    }
    slabs[0] = inner;
    return count;
}
