/* Changing a value's shape with one node whose other operands are constants. */
#pragma once

#include "rewrite/rules/match.h"

/* x in a shape with as many elements. It is x itself if that has the shape already, and NULL if no constants say it for
 * all sizes. */
Value *build_reshaped(Rewriter *rw, Value *x, const Shape *to);
/* The same for the shape of the node's result, and only for the sizes at which the node works. */
Value *build_reshaped_like(Rewriter *rw, Value *x, const Node *node);
