/* What the parts of the TensorFlow reader share. */
#pragma once

#include "base/map.h"
#include "formats/foreign/foreign.h"
#include "formats/tensorflow/tensor.h"

typedef struct TfNode TfNode;
typedef struct TfGraph TfGraph;
typedef struct Region Region;

enum { CONTROL_EDGE = -1 };

typedef struct {
    TfNode *from;
    int output; /* or CONTROL_EDGE */
} Edge;

/* A node with its edges, which `node` gets as inputs. Output 0 has the node's name, and output 1 is "name:1". */
struct TfNode {
    ForeignNode *node;
    Bytes message;
    VEC(Edge) edges; /* the data first */
    TfGraph *callee; /* its first function */
    int argument;    /* its position, if it stands for a function's argument; else -1 */
    Region *region;  /* the TF 1 loop or branch that it runs in, or NULL */
    int next_edge;
    bool is_seen, is_read, is_training, is_from_input;
};

/* The main graph, or a function. */
struct TfGraph {
    ForeignGraph graph;
    VEC(TfNode *) nodes; /* each after its inputs, but for the edges that close loops */
    Map by_name, arguments;
    Bytes message;
    bool is_started, is_finished, has_effect;
};

/* A checkpoint: an index, and the shards that hold the data. */
typedef struct {
    const char *prefix; /* of their paths; NULL if there is no checkpoint */
    Map entries;        /* keys to the Bytes of their messages */
    Map shards;
    int64_t shard_count;
} Bundle;

typedef struct {
    Diag *diag;
    Arena *arena;
    Module *module;
    Map functions; /* names to TfGraphs */
    int depth;
    int64_t implied_bytes, port_bytes;
    Bundle bundle;
    Map keys;         /* the names of variable nodes to their keys in the checkpoint */
    bool joins_lists; /* so the items of a list may differ in length */
} Reader;

static inline bool op_is(const TfNode *node, const char *op) { return same_text(node->node->op, op); }
static inline const char *edge_tensor(Edge edge) { return edge.from->node->outputs.items[edge.output].tensor; }
/* The edge that a chain of Identity nodes starts from. */
Edge tf_skip_identities(Edge edge);

/* Reads a GraphDef's nodes and the functions that they call. It leaves `graph->graph` to tf_structure(). */
Status tf_read_graph(Reader *r, Bytes message, TfGraph *graph);
/* Finds "node" or "node:1". `from` is NULL if there is no such node. */
Status tf_find_tensor(Reader *r, const TfGraph *graph, const char *name, Edge *edge);
/* Fills the foreign graph's nodes, turning the loops and conditionals of TF 1 into While and If. */
Status tf_structure(Reader *r, TfGraph *graph);
/* Makes outputs of the results of inference that nothing reads. */
void tf_add_sinks(Reader *r, TfGraph *graph);

/* Gives the graph the inputs and outputs of the signature, or of the default one. Does nothing if there is none. */
Status tf_apply_signature(Reader *r, TfGraph *graph, Bytes meta_graph, const char *key);
/* Makes an input of a tensor. */
void tf_feed(Reader *r, TfGraph *graph, const char *name, Edge edge, Type type);

Status tf_open_bundle(Reader *r, const char *index_path);
/* Learns the variables' keys from the nodes that restore them. */
void tf_find_keys(Reader *r, const TfGraph *graph, Bytes saver);
/* The data lives in the module's weights. */
Status tf_load_variable(Reader *r, const char *node_name, Tensor *tensor);

Status tf_convert(Reader *r, const ForeignGraph *graph, const ReadOptions *options);
