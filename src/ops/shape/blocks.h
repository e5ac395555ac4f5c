#pragma once

#include "ir/builder.h"

/* The work of a DepthToSpace or SpaceToDepth node on x, which is its input with the channels last. So is the result. */
Value *build_blocks_channels_last(Builder *b, const Node *node, Value *x);
