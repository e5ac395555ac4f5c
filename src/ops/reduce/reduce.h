/* What the Reduce operators share with rules and kernels. */
#pragma once

#include "ir/builder.h"

typedef struct {
    uint32_t axes; /* a bit for each axis that is reduced; none at all under noop_with_empty_axes */
    bool keeps_dims;
} Reduction;

/* `axes` is input 1, and is empty if that is omitted. */
Status reduction_resolve(Diag *diag, Attrs attrs, Ints axes, int rank, Reduction *reduction);
/* The same for a Reduce node. False if its rank or its axes are not known. */
bool reduction_of(const Node *node, Reduction *reduction);
Shape reduced_shape(const Shape *shape, Reduction reduction);

/* With no axes, it reduces all of them. */
Value *build_reduce(Builder *b, const OpDef *op, Value *x, Ints axes, bool keeps_dims);
