/* Softmax, LogSoftmax and Hardmax over all the axes from `axis` on, as ONNX had them before opset 13. Each is one
 * operator, so that it can be written back as one node. */
#include "ops/math/build.h"
#include "ops/math/lines.h"
#include "ops/ops.h"

static Status flat_infer(InferCtx *c) { return infer_lines(c, 1); }

static Status flat_decompose(Builder *b, const Node *node, Value **out) {
    Value *rows = EMIT_WITH(b, Flatten, node->attrs, node->in[0]);
    rows = build_outputs(b, node->op->params, NO_ATTRS, VALUES(rows), 1)[0];
    out[0] = build_reshape_to(b, rows, VALUES(EMIT(b, Shape, node->in[0])));
    return OK;
}

#define FLAT_OP(Name)                                                                                                  \
    const OpDef op_Flat##Name = {.name = "Flat" #Name,                                                                 \
                                 .signature = "T -> T",                                                                \
                                 .types = {FLOAT_TYPES},                                                               \
                                 .attrs = "axis:i!",                                                                   \
                                 .flags = OP_PRIVATE,                                                                  \
                                 .infer = flat_infer,                                                                  \
                                 .decompose = flat_decompose,                                                          \
                                 .params = &op_##Name}

FLAT_OP(Softmax);
FLAT_OP(LogSoftmax);
FLAT_OP(Hardmax);
