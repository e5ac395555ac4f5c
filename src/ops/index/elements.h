#pragma once

#include "ir/op.h"

/* Evaluates elements [first, end) of a GatherElements. It allocates nothing, so threads may share the output. */
Status gather_elements_between(const EvalCtx *c, int64_t first, int64_t end);
