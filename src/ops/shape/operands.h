/* Reading the operands that say how data is moved: bounds, sizes, pads and axes.
 *
 * Slice, Split, Pad and Resize each have one function that resolves them from a type rule's context. Rules and
 * kernels reach the same function through the contexts made here, which have no output types. */
#pragma once

#include "ir/builder.h"

InferCtx node_context(Diag *diag, Arena *arena, const Node *node);
/* Every input counts as known. Only the tensors' dtypes and shapes need be valid where the values do not matter. */
InferCtx eval_context(const EvalCtx *c);

/* Like known_dims(), but checks that the input is a vector, and yields no constant that could pass for a handle. */
Status known_vector(const InferCtx *c, int input, const char *name, Ints *elements);
/* How many elements an input has: 0 if it is omitted. */
Dim element_count(const InferCtx *c, int input);
/* The shape that a vector input spells out: unranked if not even its length is known. */
Status given_shape(const InferCtx *c, int input, const char *name, Shape *shape);
/* Fails if the list is known and has another length. */
Status check_length(Diag *diag, const char *name, Ints list, int64_t length);
/* Whether a shape can have exactly one element; and the check that an input, unless it is omitted, can. */
bool may_be_single(const Shape *shape);
Status check_single(const InferCtx *c, int input, const char *name);
/* Fails if the input, which may be omitted, cannot have this shape. An unknown dimension or rank allows any. */
Status check_shape(const InferCtx *c, int input, const char *name, const Shape *expected);
/* Checks the axes and makes them nonnegative. Without any, they are the first `count`. `axes` holds MAX_RANK. */
Status listed_axes(Diag *diag, Ints given, int count, int rank, int *axes);

/* One element that is 0, false or the empty string. */
const void *zero_element(DType dtype);

/* The more telling of two sizes that are equal whenever the model is valid. */
static inline Dim dim_either(Dim a, Dim b) { return a == DIM_UNKNOWN || dim_is_const(b) ? b : a; }
static inline bool dim_is_negative(Dim d) { return dim_is_const(d) && d < 0; }
