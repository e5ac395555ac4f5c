#include "ops/ops.h"

static const OpDef *const all_ops[] = {
#define OP(name) &op_##name,
#include "ops/ops.def"
#undef OP
};

const OpTable core_ops = {all_ops, COUNT_OF(all_ops)};

Status infer_same_shape(InferCtx *c) {
    for (int i = 0; i < c->out_count; i++)
        c->out[i].shape = c->in[0]->shape;
    return OK;
}
