#include "backend/cpu/steps/strided.h"

enum { TO, FROM };
enum { COPY_AREA = 4096, TRANSPOSED_COLUMNS = 64, SHORT_ROW = 8, MOST_INTERLEAVED = 4 };

static bool is_few(int64_t count) { return count > 1 && count <= MOST_INTERLEAVED; }

void copy_prepare(Copy *copy, const CpuKernels *kernels, size_t element_size, const Shape *box, const Strides *to,
                  const Strides *from) {
    const Walk *walk = &copy->tiles.walk;
    walk_init(&copy->tiles.walk, box, 2, (Strides[]){*to, *from});
    copy->kernels = kernels;
    copy->element_size = element_size;
    copy->kind = COPY_ELEMENTS;
    int axis = walk->rank - 1;
    const int64_t from_step = walk->step[FROM];
    const bool is_float = element_size == sizeof(float);
    if ((is_float || element_size == 1) && walk->step[TO] == 1) {
        int across = -1; /* the axis along which the source is dense, if the rows are not */
        for (int i = walk->rank - 1; i >= 0 && from_step != 0 && from_step != 1; i--)
            if (walk->strides[i][FROM] == 1) across = i;
        if (is_few(walk->length) && across >= 0 && walk->strides[across][TO] == walk->length)
            copy->kind = COPY_INTERLEAVED, axis = across;
        else if (is_few(from_step) && walk->length >= SHORT_ROW)
            copy->kind = COPY_SPACED, axis = across >= 0 && walk->length > MAX_LANES * MAX_LANES ? across : axis;
        else if (is_float && across >= 0)
            copy->kind = COPY_TRANSPOSED, axis = across;
        else if (is_float && (from_step == 0 || from_step == 1))
            copy->kind = COPY_ROWS;
    }
    const bool is_tall = copy->kind == COPY_TRANSPOSED && walk->dims[axis] > MAX_LANES;
    tiles_cut(&copy->tiles, axis,
              is_tall                         ? TRANSPOSED_COLUMNS
              : copy->kind == COPY_TRANSPOSED ? COPY_AREA / MAX_LANES
              : copy->kind == COPY_SPACED     ? COPY_AREA / MOST_INTERLEAVED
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

/* With a constant size and number of ways, these loops become vector permutations. */
static ALWAYS_INLINE void copy_ways(const Copy *copy, const Tile *tile, const int64_t size, const int64_t ways,
                                    char *restrict to, const char *restrict from) {
    const Tiles *tiles = &copy->tiles;
    const int64_t rows = tile->rows, columns = tile->columns, from_step = tiles->walk.step[FROM];
    if (copy->kind == COPY_INTERLEAVED) {
        for (int64_t row = 0; row < rows; row++)
#pragma GCC unroll 4
            for (int64_t i = 0; i < ways; i++)
                memcpy(to + (row * ways + i) * size, from + (row + i * from_step) * size, (size_t)size);
        return;
    }
    for (int64_t row = 0; row < rows; row++) {
        char *to_row = to + row * tiles->row_stride[TO] * size;
        const char *from_row = from + row * tiles->row_stride[FROM] * size;
        for (int64_t i = 0; i < columns; i++)
            memcpy(to_row + i * size, from_row + i * ways * size, (size_t)size);
    }
}

static ALWAYS_INLINE void copy_sized_ways(const Copy *copy, const Tile *tile, const int64_t size, char *to,
                                          const char *from) {
    switch (copy->kind == COPY_INTERLEAVED ? tile->columns : copy->tiles.walk.step[FROM]) {
    case 2: copy_ways(copy, tile, size, 2, to, from); break;
    case 3: copy_ways(copy, tile, size, 3, to, from); break;
    default: copy_ways(copy, tile, size, MOST_INTERLEAVED, to, from);
    }
}

VECTORIZED static void copy_few_ways(const Copy *copy, const Tile *tile, char *restrict to, const char *restrict from) {
    if (copy->element_size == 1)
        copy_sized_ways(copy, tile, 1, to, from);
    else
        copy_sized_ways(copy, tile, sizeof(float), to, from);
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
        else if (copy->kind != COPY_ELEMENTS)
            copy_few_ways(copy, &tile, target, source);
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
