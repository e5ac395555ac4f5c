/* Follows an axis through the Transposes and reshapes that exporters put around layers. */
#pragma once

#include "rewrite/rules/match.h"

/* Whether the node, which may be NULL or a sink, is a Transpose or a reshape. */
bool is_mover(const Node *node);
/* The producer, if it is a mover and the value has no other reader. */
Node *sole_mover(const Value *value);
/* Where such a node puts an axis of its input, or -1 if it splits or merges it. It accepts -1. */
int moved_axis(DimPool *pool, const Node *mover, int axis);
/* Takes x through nodes like these, as their input 0. They are listed the last one first. */
Value *build_moved(Builder *b, const Node *const *movers, int count, Value *x);
