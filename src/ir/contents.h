/* Small integer tensors carry their elements as Dims, so that shape arithmetic dissolves while sizes stay dynamic. */
#pragma once

#include "ir/op.h"

/* An i64 tensor of what is known of each element, or NULL if the type is not one whose contents are tracked. */
const Tensor *contents_of(Arena *arena, const Type *type);
/* Records the elements of an output whose dtype and static shape are set: as its constant, if none is symbolic. */
void contents_set(Arena *arena, Type *type, const Dim *elements);
/* Runs the operator's eval_dims, where that can tell anything. */
Status contents_infer(InferCtx *c);
