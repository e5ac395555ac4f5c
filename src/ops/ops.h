/* The core operators. Each is defined in a file of its family's folder, and listed in ops.def. */
#pragma once

#include "ir/builder.h"

#define OP(name) extern const OpDef op_##name;
#include "ops/ops.def"
#undef OP

extern const OpTable core_ops;

/* The type rule of an operator whose outputs all have the shape of input 0. */
Status infer_same_shape(InferCtx *c);
