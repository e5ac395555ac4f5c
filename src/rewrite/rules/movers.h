/* Follows an axis through the Transposes and reshapes that exporters put around layers. */
#pragma once

#include "rewrite/rules/match.h"

/* The producer, if it is a Transpose or a reshape and the value has no other reader. */
Node *sole_mover(const Value *value);
/* Where such a node puts an axis of its input, or -1 if it splits or merges it. It accepts -1. */
int moved_axis(DimPool *pool, const Node *mover, int axis);
