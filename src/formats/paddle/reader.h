/* What the readers of the two generations of programs share.
 *
 * An operator's ports keep their slots: names such as "X" in protobuf, and positions such as "0" in JSON. */
#pragma once

#include "base/map.h"
#include "formats/paddle/paddle.h"

typedef struct {
    const char *name;
    Type type;
} PaddleWeight;

typedef struct {
    Diag *diag;
    Arena *arena;
    ForeignGraph graph;
    VEC(PaddleWeight) weights;
    Map owners; /* each tensor of the blocks that are being read, to its block */
    int depth;
    bool is_before_3; /* the version of Paddle that wrote the program */
} PaddleReader;

bool paddle_is_protobuf(Bytes file);
Status paddle_read_protobuf(PaddleReader *r, Bytes file);
Status paddle_read_json(PaddleReader *r, Bytes file);
/* Adds the weights to the graph as constants. */
Status paddle_read_weights(PaddleReader *r, Module *module, const ReadOptions *options);

/* Paddle's number for an element type's name in JSON, or -1; and the type of a number, or DT_UNKNOWN. */
int paddle_dtype_number(const char *name);
DType paddle_dtype(int64_t number);
/* Adds a dimension, which is unknown if it is negative. */
Status paddle_append_dim(Diag *diag, Shape *shape, int64_t size);
/* From a TensorDesc. */
Status paddle_read_tensor_type(Diag *diag, Bytes message, Type *type);
bool paddle_is_tensor_type(Bytes message);

/* Notes that a block has a tensor, unless a block around it has. */
void paddle_define(PaddleReader *r, const ForeignGraph *block, const char *tensor);
/* Blocks read and write the tensors around them. This passes those through the node: it and its bodies take the
 * written ones and then the others as their last inputs, and give the written ones as their last outputs. */
void paddle_close_blocks(PaddleReader *r, ForeignNode *node, ForeignGraph *const *blocks, int count);

typedef struct {
    int64_t column;
    ForeignEnd end;
} PaddleEnd;
typedef VEC(PaddleEnd) PaddleEnds;
/* Makes them the graph's inputs and outputs, in the order of their columns. */
void paddle_set_ends(PaddleReader *r, PaddleEnds feeds, PaddleEnds fetches);
