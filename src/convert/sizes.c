#include "convert/sizes.h"

#include <math.h>

/* An odd size first, since that catches most; then sizes that strides divide, sizes that fit in any table of
 * positions, and sizes that audio needs. */
static const int64_t usual_extents[] = {35, 64, 96, 13, 224, 256, 8, 5, 4, 3, 2, 1, 512, 640, 1024, 4096, 16000};
static const int64_t batches[] = {2, 1};

/* Files seldom say which dimensions must be equal. */
typedef enum { DISTINCT_EXTENTS, EQUAL_EXTENTS, ONE_EXTENT, ALL_EQUAL } Pattern;

typedef enum { BATCH, EXTENT, PAST, TOTAL } Role; /* a decoder's TOTAL length is its PAST and the first EXTENT */

enum { PAST_LENGTH = 3, STRIDE = 32, LARGEST_BATCH = 35, MOST_OWN_EXTENTS = 16, MANY_ELEMENTS = 1 << 21 };

struct Symbol {
    int index;
    Role role;
    int64_t fixed; /* or -1 */
};

static bool mentions(const char *name, const char *word) { return name && strcasestr(name, word); }

static Role role_of(const char *name, int axis, int rank) {
    if (mentions(name, "batch")) return BATCH;
    if (mentions(name, "total") || (mentions(name, "past") && mentions(name, "+"))) return TOTAL;
    if (mentions(name, "past")) return PAST;
    return axis == 0 && rank > 1 && !mentions(name, "seq") ? BATCH : EXTENT;
}

static Symbol *find_symbol(const SizeTable *table, Dim dim) { return map_get(&table->by_dim, &dim, sizeof dim); }

static void add_symbol(SizeTable *table, const Shape *shape, int axis) {
    const Dim dim = shape->dims[axis];
    if (dim_is_const(dim) || find_symbol(table, dim)) return;
    const char *name = dim_parts(table->module->dims, dim).name;
    Symbol *symbol = name ? map_get_text(&table->by_name, name) : NULL;
    if (!symbol) {
        symbol = NEW(table->arena, Symbol);
        *symbol = (Symbol){table->symbols.count, role_of(name, axis, shape->rank), -1};
        VEC_PUSH(table->arena, table->symbols, symbol);
    }
    if (name) *map_slot_text(table->arena, &table->by_name, name) = symbol;
    *map_slot(table->arena, &table->by_dim, &dim, sizeof dim) = symbol;
}

SizeTable sizes_start(Arena *arena, const Module *module) {
    SizeTable table = {arena, module};
    for (int i = 0; i < module->graph->inputs.count; i++) {
        const Shape *shape = &module->graph->inputs.items[i]->type.shape;
        for (int axis = 0; axis < shape->rank; axis++)
            add_symbol(&table, shape, axis);
    }
    return table;
}

void sizes_fix(SizeTable *table, const Value *input, const Shape *shape) {
    for (int axis = 0; axis < shape->rank && shape->rank == value_rank(input); axis++) {
        Symbol *symbol = find_symbol(table, input->type.shape.dims[axis]);
        if (symbol && symbol->fixed < 0 && dim_is_const(shape->dims[axis])) symbol->fixed = shape->dims[axis];
    }
}

/* `earlier` counts the extents before this symbol. */
static int64_t size_for(Role role, Pattern pattern, int64_t batch, int64_t extent, int earlier) {
    const int64_t past = pattern == EQUAL_EXTENTS ? 0 : PAST_LENGTH;
    if (pattern == ALL_EQUAL) return extent;
    switch (role) {
    case BATCH: return batch;
    case PAST: return past;
    case TOTAL: return past + extent;
    case EXTENT: break;
    }
    if (pattern == DISTINCT_EXTENTS) return extent + earlier % 3 * (extent % STRIDE ? 2 : STRIDE);
    return pattern == ONE_EXTENT && earlier ? batch : extent;
}

Shape sizes_shape(const SizeTable *table, const Sizes *sizes, const Value *input, int rank) {
    Shape shape = is_ranked(&input->type) ? input->type.shape : shape_unknown(rank);
    for (int axis = 0; axis < shape.rank; axis++) {
        if (dim_is_const(shape.dims[axis])) continue;
        const Symbol *symbol = find_symbol(table, shape.dims[axis]);
        shape.dims[axis] = symbol ? sizes->of[symbol->index] : 3;
    }
    return shape;
}

static double largest_input(const SizeTable *table, const Sizes *sizes) {
    double largest = 0;
    for (int i = 0; i < table->module->graph->inputs.count; i++) {
        const Shape shape = sizes_shape(table, sizes, table->module->graph->inputs.items[i], 0);
        double count = 1;
        for (int axis = 0; axis < shape.rank; axis++)
            count *= (double)shape.dims[axis];
        largest = fmax(largest, count);
    }
    return largest;
}

static Sizes make_sizes(const SizeTable *table, Pattern pattern, int64_t batch, int64_t extent) {
    int64_t *of = NEW_ARRAY(table->arena, int64_t, table->symbols.count), first_extent = 0;
    for (int i = 0, earlier = 0; i < table->symbols.count; i++) {
        const Symbol *symbol = table->symbols.items[i];
        of[i] = symbol->fixed >= 0 ? symbol->fixed : size_for(symbol->role, pattern, batch, extent, earlier);
        if (symbol->role == EXTENT && !earlier++) first_extent = of[i];
    }
    return (Sizes){of, first_extent};
}

static void propose(SizeTable *table, Map *seen, double most_elements, Sizes sizes) {
    void **slot = map_slot(table->arena, seen, sizes.of, (size_t)table->symbols.count * sizeof *sizes.of);
    if (!*slot && largest_input(table, &sizes) <= most_elements) VEC_PUSH(table->arena, table->candidates, sizes);
    *slot = table;
}

typedef struct {
    int64_t items[COUNT_OF(usual_extents) + MOST_OWN_EXTENTS];
    int count;
} Extents;

static void add_extent(Extents *extents, int64_t size) {
    for (int i = 0; i < extents->count; i++)
        if (extents->items[i] == size) return;
    if (size > 0 && size <= MANY_ELEMENTS && extents->count < COUNT_OF(extents->items))
        extents->items[extents->count++] = size;
}

/* Many a dimension is declared dynamic, though a weight or a Reshape takes only one size. */
static void add_own_extents(Extents *extents, const Graph *graph) {
    FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->in_count && extents->count < COUNT_OF(extents->items); i++) {
            const Tensor *constant = is_const(node->in[i]) ? node->in[i]->type.constant : NULL;
            for (int axis = 0; constant && axis < constant->shape.rank; axis++)
                add_extent(extents, constant->shape.dims[axis]);
            for (int j = 0; constant && constant->dtype == DT_I64 && j < min_i64(constant->count, MAX_RANK); j++)
                add_extent(extents, tensor_int(constant, j));
        }
    }
}

void sizes_propose(SizeTable *table) {
    Extents extents = {.count = COUNT_OF(usual_extents)};
    memcpy(extents.items, usual_extents, sizeof usual_extents);
    if (table->symbols.count) add_own_extents(&extents, table->module->graph);
    /* Large inputs would take long to make, mostly to be refused. */
    const Sizes ones = make_sizes(table, ALL_EQUAL, 1, 1);
    const double most = fmax(MANY_ELEMENTS, 4 * largest_input(table, &ones));

    Map seen = {0};
    for (int e = 0; e < extents.count; e++) {
        for (int b = 0; b < COUNT_OF(batches); b++)
            for (Pattern pattern = 0; pattern < ALL_EQUAL; pattern++)
                propose(table, &seen, most, make_sizes(table, pattern, batches[b], extents.items[e]));
        if (extents.items[e] == 1) table->smallest = table->candidates.count - 1;
    }
    for (int64_t size = LARGEST_BATCH; size > 0; size--)
        propose(table, &seen, most, make_sizes(table, ALL_EQUAL, size, size));
}

double sizes_distance(const SizeTable *table, const Sizes *a, const Sizes *b) {
    int free_count = 0, differing = 0;
    for (int i = 0; i < table->symbols.count; i++) {
        free_count += table->symbols.items[i]->fixed < 0;
        differing += a->of[i] != b->of[i];
    }
    return free_count ? (double)differing / free_count : 0;
}

int64_t sizes_of_symbol(const SizeTable *table, const Sizes *sizes, Dim dim) {
    const Symbol *symbol = find_symbol(table, dim);
    return symbol ? sizes->of[symbol->index] : -1;
}
