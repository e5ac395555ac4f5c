/* The loop of operators that transform each line along one axis and keep the shape, such as Softmax and CumSum. */
#pragma once

#include "ir/op.h"
#include "ops/math/number.h"

typedef void LineFunction(Number *line, int64_t length, const void *context);

/* Fills output 0 from input 0. Lines are in the domain of their type. The axis may be negative, and is checked. */
Status map_lines(EvalCtx *c, int64_t axis, LineFunction *function, const void *context);
/* The type rule, where the axis is an attribute. */
Status infer_lines(InferCtx *c, int64_t default_axis);
