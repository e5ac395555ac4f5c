/* ONNX Runtime's own operators. Each is nothing but a decomposition, from which its type rule follows. */
#pragma once

#include "ops/math/build.h"
#include "ops/ops.h"

/* Decomposes a stand-in for the node, and takes the types of the result. What is unsupported keeps unknown shapes,
 * so that it is an error only for a target that needs the decomposition. */
Status infer_by_decomposing(InferCtx *c);

/* Defines op_MsName. The rest are more fields of its OpDef. */
#define MICROSOFT_OP(Name, decomposition, ...)                                                                         \
    const OpDef op_Ms##Name = {.name = #Name,                                                                          \
                               .domain = "com.microsoft",                                                              \
                               .flags = OP_ANY_RANK,                                                                   \
                               .infer = infer_by_decomposing,                                                          \
                               .decompose = decomposition,                                                             \
                               __VA_ARGS__}

/* These keep an earlier error of the builder, which is the cause of whatever follows it. */
#define refuse_as(code, b, ...) ((b)->status ? (b)->status : fail_as(code, (b)->diag, __VA_ARGS__))
#define refuse(b, ...) refuse_as(ERROR_MODEL, b, __VA_ARGS__)
#define unsupported(b, ...) refuse_as(ERROR_UNSUPPORTED, b, __VA_ARGS__)

Status require_rank(Builder *b, const Value *x, const char *name, int least, int most);
/* Reads an attribute that must be positive, and small enough for products of two not to overflow. */
Status read_count(Builder *b, Attrs attrs, const char *name, int64_t fallback, int64_t *count);
/* For inputs, outputs and attributes that are not supported. */
Status forbid_input(Builder *b, const Node *node, int input, const char *name);
Status forbid_output(Builder *b, const Node *node, int output, const char *name);
Status forbid_flag(Builder *b, const Node *node, const char *name);

/* The node's attributes that a core operator has too. */
Attrs attrs_for(Builder *b, const Node *node, const OpDef *op);
/* x + addend in x's type, or x if there is no addend. */
Value *build_plus(Builder *b, Value *x, Value *addend);
/* Softmax over all the axes from one on. */
Value *build_flat_softmax(Builder *b, Value *x, int64_t axis);
