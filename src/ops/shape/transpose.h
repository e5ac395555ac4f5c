#pragma once

#include "ir/builder.h"

/* The permutation that a Transpose's attributes give for a rank: reversed axes if they give none. */
Status transpose_perm(Diag *diag, Attrs attrs, int rank, int64_t *perm);
/* x itself if the permutation changes nothing. */
Value *build_transpose(Builder *b, Value *x, Ints perm);
