/* What the parts of the ONNX reader share. */
#pragma once

#include "formats/onnx/tensor.h"
#include "ops/ops.h"

typedef struct {
    Diag *diag;
    Arena *scratch; /* until the reading ends */
    Module *module;
    TensorReader tensors;
    int64_t ir_version;
    Map opsets;           /* a domain's version, as an int64_t */
    Map functions;        /* by domain, name and overload */
    Map opaque_ops;       /* the definitions made so far */
    bool has_blamed_node; /* the error on its way up names one already */
    int call_depth;
    int64_t inlined_nodes, inlined_bytes;
} Reader;

/* A graph under construction, and how it reaches the values around it. */
typedef struct Region {
    Graph *graph;
    struct Bodies *siblings; /* NULL for the module's own graph */
} Region;

/* The bodies of one node, which share their captures. */
typedef struct Bodies {
    Arena *arena;
    const Region *outer;
    VEC(Graph *) graphs;
    VEC(Value *) captures; /* values of the outer graph */
    Map captured;          /* from each of those to its index among them */
} Bodies;

/* One call of a function, while it is being inlined. */
typedef struct {
    const char *name; /* of the calling node */
    const Map *opsets;
    Map attributes; /* the Attributes that the function's nodes may refer to */
} Call;

/* The names of one graph or one call. A call adds its nodes to the caller's region, but sees none of its names. */
typedef struct Scope {
    Arena *arena;
    const struct Scope *parent; /* may be NULL */
    const Region *region;
    const Call *call; /* NULL outside functions */
    Map bindings;
    Map declared; /* a name's TypeProto, as Bytes */
} Scope;

/* An AttributeProto, after following any reference to the caller's attributes. */
typedef struct {
    const char *name;
    AttributeType type;
    Bytes message;
    const Scope *scope; /* where it was written, and so whose names a graph in it sees */
} Attribute;

/* ONNX leaves attributes with such names to tools. */
static inline bool is_annotation(const char *name) { return !strncmp(name, "__", 2); }

/* A NodeProto, with its inputs looked up. */
typedef struct {
    Arena *arena; /* until the node is built */
    Bytes message;
    const char *name, *domain, *op_type;
    VEC(Value *) in;
    VEC(Bytes) out;
    VEC(Attribute) attributes;
} SourceNode;

typedef VEC(Bytes) NodeList;

/* model.c */
const char *onnx_domain(Arena *arena, Bytes message, int field);
Status onnx_opsets(Reader *r, Bytes message, int field, Map *opsets);

/* graph.c: reading takes two steps, since all of a node's bodies need their own inputs before any gets a capture. */
Status onnx_begin_graph(Reader *r, Scope *scope, Bytes message);
Status onnx_finish_graph(Reader *r, Scope *scope, Bytes message);
/* Inlines a node's graph of one input and one output, and replaces `x` with what it gives for `x`. */
Status onnx_apply_graph(Reader *r, const Scope *caller, const SourceNode *node, const Attribute *graph, Value **x);

/* order.c: the nodes in a field of a graph or a function, each after those that it reads from. */
Status onnx_order_nodes(Reader *r, Arena *arena, Bytes message, int field, NodeList *nodes);
Status onnx_check_nesting(Diag *diag, int depth);

/* node.c */
Status onnx_read_nodes(Reader *r, Scope *scope, const NodeList *nodes);
/* All but the graphs. */
Status onnx_attrs(Reader *r, const SourceNode *node, Attrs *attrs);
/* NULL if the node has no such graph. */
const Attribute *onnx_find_body(const SourceNode *node, const char *name, size_t length);

/* flex_attention.c */
bool onnx_is_flex_attention(const SourceNode *node);
Status onnx_flex_attention(Reader *r, const Scope *scope, const SourceNode *node, Builder *b, Value **out);

/* scope.c */
Status scope_define(Reader *r, Scope *scope, Bytes name, Value *value);
/* For an optional input of a function that the caller leaves out. */
void scope_define_omitted(Scope *scope, Bytes name);
/* For an output that only training has, which is an error to use. */
void scope_define_withheld(Scope *scope, Bytes name);
/* The value in the scope's own graph, captured if need be. NULL for what is omitted. */
Status scope_find(Reader *r, const Scope *scope, Bytes name, Value **value);
/* Notes the ValueInfoProtos in a field. */
Status scope_declare(Reader *r, Scope *scope, Bytes message, int field);
Status scope_declared_type(Reader *r, const Scope *scope, Bytes name, Type *type);

/* type.c: each dynamic dimension gets a new symbol. What a Type cannot describe, such as a map, is unknown. */
Status onnx_type(Reader *r, Bytes message, Type *type);

/* attribute.c: a reference to an attribute that the caller does not give has no message. */
Status onnx_attribute(Reader *r, Arena *arena, const Scope *scope, Bytes message, Attribute *attribute);
/* The value of any attribute but a graph. */
Status onnx_attr(Reader *r, Arena *arena, const Attribute *attribute, Attr *attr);
/* The tensor that an attribute of a Constant node stands for. */
Status onnx_attribute_tensor(Reader *r, const Attribute *attribute, Tensor *tensor);

/* function.c */
typedef struct Function Function;
Status onnx_index_functions(Reader *r, Bytes model);
/* NULL if the node calls none. */
Function *onnx_find_function(const Reader *r, const SourceNode *node);
/* Gives a value for each of the node's outputs. */
Status onnx_inline(Reader *r, const Scope *caller, Function *function, const SourceNode *node, Value **out);
/* Raises call_depth, within its limit. */
Status onnx_enter_call(Reader *r);
/* Refuses at once what would pass the limits only after seconds of work. */
Status onnx_check_inlining(Reader *r, Bytes graph);
/* Counts what is read on behalf of a call against the limits, since graphs passed as attributes escape that check. */
Status onnx_count_inlined(Reader *r, int nodes, size_t bytes);
