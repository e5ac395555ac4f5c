/* Sparse weights. They are stored as a tree with a level for each axis, and then for each axis of a block. A level
 * either has every index or, as in CSR, lists some. The values are the leaves, in order. */
#include "formats/tflite/read/reader.h"
#include "ir/walk.h"

enum { MAX_LEVELS = 2 * MAX_RANK };

typedef struct {
    bool is_dense;
    int64_t size, stride;
    FlatVector segments, indices;
} Level;

typedef struct {
    Diag *diag;
    Level levels[MAX_LEVELS];
    int level_count;
    const Tensor *values, *dense;
    int64_t used;
} Tree;

static FlatVector index_vector(FlatTable dimension, FlatField kind, FlatField field) {
    const FlatTable table = flat_table(dimension, field);
    switch (flat_int(dimension, kind)) {
    case SparseIndexVector_Int32Vector: return flat_vector(table, Int32Vector_values);
    case SparseIndexVector_Uint16Vector: return flat_vector(table, Uint16Vector_values);
    case SparseIndexVector_Uint8Vector: return flat_vector(table, Uint8Vector_values);
    default: return (FlatVector){0};
    }
}

static Status read_levels(Tree *tree, FlatTable sparsity) {
    const FlatVector order = flat_vector(sparsity, SparsityParameters_traversal_order);
    const FlatVector blocked = flat_vector(sparsity, SparsityParameters_block_map);
    const FlatVector dimensions = flat_vector(sparsity, SparsityParameters_dim_metadata);
    Shape rest = tree->dense->shape;
    Strides strides = dense_strides(&rest);
    tree->level_count = order.count;
    if (blocked.count > rest.rank || order.count != rest.rank + blocked.count || dimensions.count != order.count)
        return fail(tree->diag, "its sparse levels do not match its rank");

    uint32_t seen = 0;
    for (int i = order.count - 1; i >= 0; i--) { /* blocks first, since they divide the sizes of their axes */
        const FlatTable dimension = flat_table_at(dimensions, i);
        const int64_t at = flat_int_at(order, i);
        const bool is_block = i >= rest.rank;
        const int64_t axis = is_block ? flat_int_at(blocked, at - rest.rank) : at;
        if (at < 0 || at >= order.count || seen & BIT(at) || axis < 0 || axis >= rest.rank)
            return fail(tree->diag, "its sparse levels are in no valid order");
        seen |= BIT(at);
        const int64_t size = is_block ? flat_int(dimension, DimensionMetadata_dense_size) : rest.dims[axis];
        if (size < 1 || rest.dims[axis] % size) return fail(tree->diag, "its sparse blocks do not divide its shape");
        tree->levels[i] =
            (Level){flat_int(dimension, DimensionMetadata_format) == DimensionType_DENSE, size, strides.of[axis],
                    index_vector(dimension, DimensionMetadata_array_segments_type, DimensionMetadata_array_segments),
                    index_vector(dimension, DimensionMetadata_array_indices_type, DimensionMetadata_array_indices)};
        rest.dims[axis] /= size;
        strides.of[axis] *= size;
    }
    return OK;
}

/* `node` counts the nodes of the level above, and `offset` is where its part of the dense tensor starts. */
static Status scatter(Tree *tree, int depth, int64_t node, int64_t offset) {
    if (depth == tree->level_count) {
        if (tree->used == tree->values->count) return fail(tree->diag, "it holds too few sparse values");
        memcpy(tensor_at(tree->dense, offset), tensor_at(tree->values, tree->used++), tensor_element_size(tree->dense));
        return OK;
    }
    const Level *level = &tree->levels[depth];
    if (!level->is_dense && node + 1 >= level->segments.count) return fail(tree->diag, "a sparse segment is missing");
    const int64_t first = level->is_dense ? node * level->size : flat_int_at(level->segments, node);
    const int64_t end = level->is_dense ? first + level->size : flat_int_at(level->segments, node + 1);
    if (first < 0 || end - first > level->size) return fail(tree->diag, "a sparse segment is out of range");
    for (int64_t child = first; child < end; child++) {
        const int64_t index = level->is_dense ? child - first : flat_int_at(level->indices, child);
        if (index < 0 || index >= level->size) return fail(tree->diag, "a sparse index is out of range");
        TRY(scatter(tree, depth + 1, child, offset + index * level->stride));
    }
    return OK;
}

Status tflite_densify(Reader *r, FlatTable sparsity, const Tensor *values, Tensor *dense) {
    Tree tree = {r->diag, .values = values, .dense = dense};
    TRY(allocate_implied(r->diag, r->module->weights, &r->implied_bytes, dense));
    TRY(read_levels(&tree, sparsity));
    return scatter(&tree, 0, 0, 0);
}
