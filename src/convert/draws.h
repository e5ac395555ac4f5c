/* Gives two models the same random numbers. */
#pragma once

#include "ir/graph.h"

/* Seeds each random node of the source that has no seed, and gives its counterpart in the result, which may be NULL,
 * the same one. Distinct nodes get distinct seeds, so merging two of them shows. */
void pair_random_draws(Arena *arena, Module *source, Module *result);
