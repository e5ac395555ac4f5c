/* Doing a node's work with its axes in another order. */
#pragma once

#include "rewrite/rules/match.h"

/* Axis i of the node's tensors is axis to[i] of the reordered ones, and axis i of those is from[i] of the node's. So a
 * Transpose by `to` gives the node's order back. */
typedef struct {
    int rank;
    int64_t to[MAX_RANK], from[MAX_RANK];
} Permutation;

Permutation permutation_of(int rank, const int64_t *to);
Permutation channels_last_order(int rank);
bool same_permutation(const Permutation *a, const Permutation *b);
/* Whether the value is a Transpose of a reordered tensor, and by which permutation. */
bool is_transposed(const Value *value, Permutation *order);
/* Whether reordering the value moves no data at run time. */
bool reorders_freely(const Value *value, const Permutation *order);
/* The value in the new order; a lower rank is broadcast first. */
Value *build_reordered(Builder *b, Value *value, const Permutation *order);
Value *build_restored(Builder *b, Value *reordered, const Permutation *order);

/* How many of the node's first inputs are reordered with it; 0 if it cannot be. */
int reordered_inputs(const Node *node);
/* Builds the node on reordered inputs, and gives its outputs in their old order. False if it turns out that it cannot.
 */
bool build_in_order(Rewriter *rw, const Node *node, const Permutation *order, Value **out);
