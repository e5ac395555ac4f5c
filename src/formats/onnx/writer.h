/* What the parts of the ONNX writer share. */
#pragma once

#include "base/map.h"
#include "formats/onnx/fields.h"
#include "formats/wire/protobuf_encoder.h"
#include "ir/graph.h"

/* A large constant is stored once, in the outermost graph or as external data. Small ones stay beside their readers,
 * where shape inference looks for them. */
static inline bool is_large(const Tensor *tensor) { return tensor_bytes(tensor) >= 1024; }
static inline bool is_initializer(const Value *value) { return value && !value->producer && value->index < 0; }

typedef VEC(const Value *) ValueList;

typedef struct {
    Arena *arena;
    const Module *module;
    Map packed;           /* the Bytes that a Tensor of narrow elements has in a file */
    const char *location; /* of external data; NULL if there is none */
    Map offsets;          /* in that file, as an int64_t for the Bytes of each large tensor */
} Storage;

/* One encoding of a model. */
typedef struct {
    Arena *arena;
    const Module *module;
    Storage *storage;
    Encoder e;
    Map seen_constants;
    Map dim_names, named_dims;
    VEC(const OpDef *) domains; /* an operator of each, apart from ONNX's own */
    Map seen_domains;
    DTypeSet dtypes; /* all that were written */
} Writer;

/* write_names.c: gives each value a name that is unique in the model, and each output a value of its own. Bodies then
 * read the values around them directly, and equal constants are one value. A node's name is its first origin. */
void onnx_assign_names(Module *module);

/* write_model.c */
void onnx_encode_model(Writer *w);

/* write_graph.c */
void onnx_encode_graph(Writer *w, int field, const Graph *graph);

/* write_node.c */
void onnx_encode_node(Writer *w, const Node *node);

/* write_type.c: in these, and below, a record is the source's message for the same thing, and may be empty. */
void onnx_encode_type(Writer *w, int field, const Type *type, Bytes record);
void onnx_encode_info(Writer *w, int field, const char *name, const Type *type, Bytes record);
/* What is known of a graph's output, from inference and from the source. */
Type onnx_output_type(const Graph *graph, int index);

/* write_tensor.c: the name may be NULL. */
void onnx_encode_tensor(Writer *w, int field, const char *name, const Tensor *tensor, Bytes record);
void onnx_encode_sparse(Writer *w, int field, const char *name, const Tensor *tensor);
/* Whether the source had sparse tensors, and this one is far smaller that way. */
bool onnx_stays_sparse(const Module *module, const Tensor *tensor);
