/* The graph: SSA values with use lists, and nodes in topological order.
 *
 * The body of an If, Loop or Scan is a closed graph. What it reads from outside, its captures, are the last inputs of
 * its node and the last inputs of each of that node's bodies, so they are uses like any other.
 *
 * A `record` is the source file's own description of a model, a graph or a node, from which a writer of that format
 * copies what only people read, such as doc strings. It may be empty, and lives as long as the weights. */
#pragma once

#include "base/file.h"
#include "ir/op.h"

typedef struct Graph Graph;

enum { MAX_NESTING = 32, MAX_ORIGINS = 16 };

typedef struct Use {
    Node *user;
    int index; /* among the user's inputs */
    struct Use *next, **link;
} Use;

/* A node's output, a graph's input, or a constant. */
struct Value {
    Type type;
    const char *name; /* may be NULL */
    Node *producer;   /* NULL for an input or a constant */
    int index;        /* among the producer's outputs, or the graph's inputs; -1 for a constant */
    int id;           /* below the graph's value_count, for side tables */
    Use *uses;
    const Tensor *default_value; /* makes a graph input optional; never a constant, since callers may override it */
    uint32_t own_dims;           /* the axes whose symbols were made for this value */
    bool has_new_type;           /* while a body is being inferred again */
};

/* The names of the source nodes that a node stands for, the principal one first. */
typedef struct {
    const char *const *names;
    int count;
} Origins;

struct Node {
    const OpDef *op; /* NULL for a graph's sink */
    Attrs attrs;
    int in_count, out_count; /* in_count includes the captures */
    Value **in;              /* NULL where omitted; read optional ones through node_input() */
    Value **out;
    Use *uses; /* one for each input */
    Graph **bodies;
    int body_count, capture_count;
    Origins origins;
    Bytes record;
    Graph *graph; /* NULL once removed */
    Node *previous, *next;
    int id;              /* below the graph's node_count, in order of creation until graph_renumber() */
    bool is_stale;       /* new, or its surroundings changed since rules last looked at it */
    const char *failure; /* in a body: why it failed its type rule. Rules and kernels leave it; running it fails */
};

typedef struct {
    const char *key, *value;
} Property;

/* Metadata that is not text. It lives as long as the weights. */
typedef struct {
    const char *name;
    Bytes bytes;
} Attachment;

/* A whole model. */
typedef struct {
    Arena *arena;   /* everything but the data of constants */
    Arena *weights; /* that data and the mapped files; a loaded model keeps none of it */
    DimPool *dims;
    const OpTable *ops;
    Graph *graph;
    int frozen_weights;            /* the inputs that became constants when it was opened */
    const char *format, *producer; /* as the reader describes them; may be NULL */
    int64_t opset;                 /* the source's version of ONNX's operators */
    int64_t file_bytes;            /* the source's size, with its external data */
    VEC(Property) metadata;
    VEC(Attachment) attachments;
    Bytes archive;         /* a ZIP of further files that the source ends with */
    const char *signature; /* the key of the one that was read; may be NULL */
    VEC(Property) aliases; /* from the name of an input's or output's tensor to its own */
    /* So many of the graph's last outputs are the next run's values of as many last inputs, which have defaults. */
    int state_count;
    Bytes record;
    bool has_hybrid_layers;          /* the source's float layers read integer weights themselves */
    bool has_sparse_weights;         /* the source does, though all constants are dense here */
    int64_t fold_growth, fold_slack; /* folding may give at most growth * (the bytes it reads) + slack bytes */
    int64_t folded_bytes;            /* what it has given so far */
    bool packs_weights;              /* see ops/shape/packing.h */
    const void *lowered;             /* what a writer has noted while lowering it */
} Module;

struct Graph {
    Module *module;
    const char *name; /* may be NULL */
    int depth;        /* 0 for the module's own graph */
    VEC(Value *) inputs;
    Node *first; /* the list ends with the sink */
    Node *sink;  /* its inputs are the graph's outputs, so being an output counts as a use */
    const char **output_names;
    const Type *declared_outputs; /* what the file says of each output, which may be wrong; may be NULL */
    Bytes record;
    int value_count, node_count;
};

/* Every node but the sink. The body must not remove the node. */
#define FOR_EACH_NODE(node, graph) for (Node * (node) = (graph)->first; (node) != (graph)->sink; (node) = (node)->next)
#define FOR_EACH_USE(use, value) for (const Use *(use) = (value)->uses; (use); (use) = (use)->next)

/* The module lives in children of the arena, and starts with an empty graph. */
Module *module_create(Arena *parent, const OpTable *ops);
/* The name that an alias stands for, or else the name itself. */
const char *module_unalias(const Module *module, const char *name);
Graph *graph_create(Module *module, int depth);
Value *graph_add_input(Graph *graph, const char *name, Type type);
/* The input must have no uses. */
void graph_remove_input(Graph *graph, int index);
/* The tensor's data must live in the module's weights or arena, and never changes again. */
Value *graph_constant(Graph *graph, const Tensor *tensor);
/* Replaces all the outputs. `names` may be NULL. */
void graph_set_outputs(Graph *graph, int count, Value *const *values, const char *const *names);
/* Adds a node with outputs of unknown type. Builders are the usual way to do this. */
Node *graph_insert(Graph *graph, Node *before, const OpDef *op, int in_count, Value *const *in, int out_count);
/* Its outputs must have no uses. */
void graph_remove(Node *node);
/* Removes the nodes that no output depends on, in bodies too. */
void graph_remove_dead(Graph *graph);
/* Gives the nodes ids from 0 in their order, the sink last. */
void graph_renumber(Graph *graph);

/* These mark the nodes around the change as stale. */
void node_set_input(Node *node, int index, Value *value);
void node_set_inputs(Node *node, int count, Value *const *in);
void value_replace_uses(Value *old, Value *replacement);
/* Takes a capture that none of the bodies uses out of the node and its bodies. */
void node_remove_capture(Node *node, int capture);
/* Runs the type rule, gives unknown dimensions symbols, and marks the users of changed outputs as stale.
 * In a body, which may never run, a node that fails gets unknown types, and the error waits until it runs. */
Status node_infer(Diag *diag, Node *node);
/* Whether the type rule has passed with every operand's type and rank in sight. Until then, the attributes and the
 * other operands' shapes may be anything. */
bool node_is_checked(const Node *node);
/* Puts "node 'name' (Op): " before the message. */
void node_blame(Diag *diag, const Node *node);
Origins origins_merge(Arena *arena, Origins first, Origins second);

static inline Value *node_input(const Node *node, int index) { return index < node->in_count ? node->in[index] : NULL; }
static inline int node_operand_count(const Node *node) { return node->in_count - node->capture_count; }
/* The input of a body that stands for one of the node's captures. */
static inline Value *inner_capture(const Node *node, int body, int capture) {
    const Graph *graph = node->bodies[body];
    return graph->inputs.items[graph->inputs.count - node->capture_count + capture];
}
static inline bool is_const(const Value *value) { return value && value->type.constant; }
static inline bool is_graph_input(const Value *value) { return !value->producer && value->index >= 0; }
static inline bool has_one_use(const Value *value) { return value->uses && !value->uses->next; }
static inline int value_rank(const Value *value) { return value->type.shape.rank; }
static inline bool has_one_element(const Value *value) {
    return is_ranked(&value->type) && shape_product(NULL, &value->type.shape, 0, value_rank(value)) == 1;
}
static inline Node *producer_if(const Value *value, const OpDef *op) {
    return value && value->producer && value->producer->op == op ? value->producer : NULL;
}
bool is_graph_output(const Value *value);
bool node_is_dead(const Node *node);
