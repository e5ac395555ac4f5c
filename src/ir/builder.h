/* Adds typed nodes to a graph. The first error sticks in `status`, and later calls still return values, of unknown
 * type, so a sequence of calls needs one check at its end. */
#pragma once

#include "ir/graph.h"

struct Builder {
    Graph *graph;
    Node *before;    /* where new nodes go */
    Origins origins; /* given to each new node */
    bool folds;      /* evaluate a node whose inputs are constants, and hand out constants instead */
    Status status;
    Diag *diag;
};

typedef struct {
    Value *const *items;
    int count;
} Values;

#define VALUES(...) ((Values){(Value *const[]){__VA_ARGS__}, COUNT_OF(((Value *const[]){__VA_ARGS__}))})
static inline Values node_inputs(const Node *node) { return (Values){node->in, node->in_count}; }

static inline Builder builder_at_end(Diag *diag, Graph *graph) { return (Builder){graph, graph->sink, .diag = diag}; }
static inline Builder builder_before(Diag *diag, Node *node) {
    return (Builder){node->graph, node, node->origins, .folds = true, .diag = diag};
}
static inline Arena *builder_arena(const Builder *b) { return b->graph->module->arena; }

/* Adds a node, copying the attributes, and returns its outputs. NULL inputs are omitted ones. */
Value **build_outputs(Builder *b, const OpDef *op, Attrs attrs, Values in, int out_count);
/* The same for control flow; the last capture_count inputs are the captures. Never folds. */
Value **build_with_bodies(Builder *b, const OpDef *op, Attrs attrs, Values in, int out_count, Graph *const *bodies,
                          int body_count, int capture_count);
/* A node like this one, with other inputs and perhaps other attributes. It takes over the node's bodies. */
Value **build_like(Builder *b, const Node *node, Attrs attrs, Values in);

/* One output, as in EMIT(b, Add, x, y) or EMIT_WITH(b, Softmax, ATTRS(int_attr("axis", 1)), x). */
#define EMIT_WITH(b, Op, attrs, ...) (build_outputs(b, &op_##Op, attrs, VALUES(__VA_ARGS__), 1)[0])
#define EMIT(b, Op, ...) EMIT_WITH(b, Op, NO_ATTRS, __VA_ARGS__)

/* Constants. These copy their elements. */
Value *build_reals(Builder *b, DType dtype, Shape shape, const double *elements);
Value *build_scalar(Builder *b, DType dtype, double x);
Value *build_ints(Builder *b, Ints elements); /* an i64 vector */
Value *build_int(Builder *b, int64_t x);      /* an i64 scalar */

/* Whether node_fold() applies: the node is deterministic and can be evaluated, all that it reads is known, and the
 * result is within the module's budget. */
bool node_can_fold(const Node *node);
/* Evaluates the node, and gives a new constant for each of its outputs. */
Status node_fold(Diag *diag, const Node *node, Value **constants);
