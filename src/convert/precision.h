/* Measures what the precision "fast" costs a model in accuracy. docs/precision.md describes the method. */
#pragma once

#include "convert/compare.h"

/* Runs the comparison's source in both precisions, on one sample. Fails only if the model cannot be opened. The result
 * lives in the arena. */
Status measure_precision(Diag *diag, Arena *arena, const Comparison *comparison, Verification *result);
