#pragma once

#include "ir/op.h"

/* Whether a Reshape that takes a 0 in its target as a size gives the same when it copies the input's instead. */
bool reshape_may_copy_zeros(const InferCtx *c);
