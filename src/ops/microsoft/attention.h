/* What the attention operators share. */
#pragma once

#include "ir/builder.h"

/* Adds the node's `scale`, unless that is 0, which stands for the default. */
Attrs with_given_scale(Builder *b, const Node *node, Attrs attrs);
/* Splits the last axis into `count` parts of the given sizes. */
Value **build_split_last(Builder *b, Value *x, Value *sizes, int count);
