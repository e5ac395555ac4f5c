#pragma once

#include "ir/builder.h"

/* The permutation that a Transpose's attributes give for a rank: reversed axes if they give none. */
Status transpose_perm(Diag *diag, Attrs attrs, int rank, int64_t *perm);
/* x itself if the permutation changes nothing. */
Value *build_transpose(Builder *b, Value *x, Ints perm);
/* Transposes the right-hand matrix of a MatMul. Large weights keep the node, unfolded, if the back end packs them. */
Value *build_transposed_weights(Builder *b, Value *x);
/* Whether the value is given by such a node, and a MatMul alone reads it. */
bool is_transposed_in_packing(const Value *value);
