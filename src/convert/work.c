#include "convert/work.h"

#include "ops/ops.h"

#include <math.h>

/* An element that passes through memory takes as long as many that are multiplied in registers. */
enum { ELEMENT_WORK = 16, NODE_WORK = 10000, DEEPEST_FORMULA = 64 };

typedef struct {
    const SizeTable *table;
    const Sizes *sizes;
    Arena *arena;
    Map known; /* from a Dim to its size */
} Estimator;

static double apply(DimKind kind, double a, double b) {
    switch (kind) {
    case DIM_ADD: return a + b;
    case DIM_MUL: return a * b;
    case DIM_DIV: return floor(a / fmax(b, 1));
    case DIM_MIN: return fmin(a, b);
    default: return fmax(a, b);
    }
}

/* What depends on data, or is otherwise unknown, counts as 1. */
static double estimate_dim(Estimator *e, Dim dim, int depth) {
    if (dim_is_const(dim)) return (double)dim;
    const int64_t given = sizes_of_symbol(e->table, e->sizes, dim);
    if (given >= 0) return (double)given;
    const double *known = map_get(&e->known, &dim, sizeof dim);
    if (known) return *known;
    const DimParts parts = dim_parts(e->table->module->dims, dim);
    if (parts.kind == DIM_SYMBOL || depth == DEEPEST_FORMULA) return 1;
    const double size =
        apply(parts.kind, estimate_dim(e, parts.left, depth + 1), estimate_dim(e, parts.right, depth + 1));
    *map_slot(e->arena, &e->known, &dim, sizeof dim) = arena_copy(e->arena, &size, sizeof size);
    return size;
}

/* The product of the dimensions from an axis on. */
static double estimate_span(Estimator *e, const Value *value, int from) {
    double count = 1;
    for (int axis = from; value && axis >= 0 && axis < value_rank(value); axis++)
        count *= fmax(estimate_dim(e, value->type.shape.dims[axis], 0), 0);
    return count;
}

static double multiply_adds(Estimator *e, const Node *node) {
    const OpDef *op = node->op;
    const Value *x = node_input(node, 0), *w = node_input(node, op == &op_QLinearConv ? 3 : 1);
    if (!x || !w) return 0;
    const double inputs = estimate_span(e, x, 0), outputs = estimate_span(e, node->out[0], 0);
    if (op == &op_Conv || op == &op_ConvInteger || op == &op_QLinearConv) return outputs * estimate_span(e, w, 1);
    if (op == &op_ConvTranspose) return inputs * estimate_span(e, w, 1);
    if (op == &op_MatMul || op == &op_MatMulInteger || op == &op_QLinearMatMul)
        return outputs * estimate_span(e, x, value_rank(x) - 1);
    if (op == &op_Gemm) return sqrt(inputs * estimate_span(e, w, 0) * outputs); /* whichever are transposed */
    if (op == &op_ScaledAttention)
        return 2 * inputs * estimate_span(e, w, value_rank(w) - 2) / fmax(estimate_span(e, w, value_rank(w) - 1), 1);
    if (op == &op_LSTM || op == &op_GRU || op == &op_RNN)
        return 2 * inputs / fmax(estimate_span(e, x, 2), 1) * estimate_span(e, w, 0);
    return 0;
}

static double estimate_graph(Estimator *e, const Graph *graph) {
    double work = 0;
    for (int i = 0; i < graph->inputs.count && !graph->depth; i++)
        work += ELEMENT_WORK * estimate_span(e, graph->inputs.items[i], 0);
    FOR_EACH_NODE (node, graph) {
        work += NODE_WORK + 2 * multiply_adds(e, node);
        for (int i = 0; i < node->out_count; i++)
            work += ELEMENT_WORK * estimate_span(e, node->out[i], 0);
        for (int i = 0; i < node->body_count; i++)
            work += estimate_graph(e, node->bodies[i]);
    }
    return work;
}

double estimate_work(const SizeTable *table, Sizes *sizes) {
    if (sizes->work > 0) return sizes->work;
    Estimator e = {table, sizes, arena_create(table->arena)};
    sizes->work = NODE_WORK + estimate_graph(&e, table->module->graph);
    arena_destroy(e.arena);
    return sizes->work;
}
