/* What the parts that fit a module to an opset share. */
#pragma once

#include "formats/onnx/opsets.h"
#include "rewrite/rewrite.h"

enum {
    OLDEST_WRITTEN_OPSET = 7, /* broadcasting changed there, and runtimes take nothing older */
    OLDEST_ASKED_OPSET = 11,
    FIRST_WITHOUT_FLATTENING = 13, /* in Softmax and its kin */
    NEWEST_OPSET = 29,
};

/* A version that brought new operators, or more element types for old ones. */
typedef struct {
    int64_t since;
    const char *ops;
    DTypeSet types; /* none if the operators are new */
    DType wider;    /* a type that older versions can compute them in, if any */
    int operand;    /* the input that has them; or OUTPUTS or ANY_OPERAND */
    bool sequences, optionals;
} Addition;

enum { OUTPUTS = -1, ANY_OPERAND = -2 };

/* additions.c */
extern const Addition opset_additions[];
extern const int opset_addition_count;
/* The first opset that has one of ONNX's own operators. */
int64_t onnx_first_opset(const char *op);
/* Whether the node has a type that only the addition admits. */
bool relies_on(const Node *node, const Addition *addition, const Type **type);

/* downgrade.c: whether writing the operator at the opset must undo the change. */
bool is_undone_for(const OpsetChange *change, const char *op, int64_t opset);

/* workarounds.c: each builds the outputs of a node whose form the opset lacks from plainer nodes, if it can. */
bool work_around_form(Builder *b, const Node *node, Value **out);
bool work_around_types(Builder *b, const Node *node, const Addition *addition, Value **out);

static inline bool is_flat_softmax(const OpDef *op) {
    return op == &op_FlatSoftmax || op == &op_FlatLogSoftmax || op == &op_FlatHardmax;
}

/* The elements of an integer constant; NULL items for anything else. */
static inline Ints ints_of(Arena *arena, const Value *value) {
    if (!is_const(value) || !dtype_is_int(value->type.dtype) || value->type.constant->count > INT32_MAX)
        return (Ints){0};
    return (Ints){tensor_ints(arena, value->type.constant), (int)value->type.constant->count};
}
