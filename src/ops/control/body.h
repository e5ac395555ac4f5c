/* What passes into and out of a body: its types at load, and its tensors at run time. */
#pragma once

#include "ir/op.h"

/* Fails if an input from `first` on is omitted. */
Status check_inputs_given(const InferCtx *c, int first);
Status check_single_value(Diag *diag, const Tensor *tensor, DType dtype, const char *what);

/* Fails if both types are known, and differ in their elements or in being a sequence. */
Status check_same_kind(Diag *diag, const Type *a, const Type *b);
/* Holds a body's result to the kind that was promised for it, which a body of unknown type never confirmed. */
Status check_result_kind(Diag *diag, const Tensor *result, const Tensor *promised);

/* A body's own symbols take new values in each iteration, so only those of the node's inputs mean anything outside. */
Shape shape_outside_body(const InferCtx *c, Shape shape);
