/* The inputs and outputs of two models, side by side. */
#pragma once

#include "ir/graph.h"

/* Fails, saying how, unless a caller of the source could call the result. Unless the test `is_strict`, the result may
 * fix dimensions, and the two may differ in inputs that have defaults. `positions` has an entry for each output of the
 * source, and gets that output's position in the result. */
Status match_ports(Diag *diag, Arena *arena, const Graph *source, const Graph *result, bool is_strict, int *positions);

/* For each output, whether any input leads to it. */
bool *outputs_with_inputs(Arena *arena, const Graph *graph);
