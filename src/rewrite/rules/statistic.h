/* Sums, means and maxima that are broadcast back over the tensor they were taken from, as norms and Softmax do.
 * Some exporters drop the reduced axes and restore them later, so reshapes count for nothing until then. */
#pragma once

#include "rewrite/rules/formula.h"

typedef struct {
    Value *x;
    uint32_t axes;
} Statistic;

/* The value before any nodes that only reshape it. */
Value *before_reshapes(Value *value);
/* A reduction by that operator, over known axes. */
bool match_reduction(Value *value, const OpDef *op, Statistic *statistic);
/* A mean times `scale`, which is also what a sum over axes of known size is. */
bool match_mean(Value *value, Statistic *mean, double *scale);
/* Whether broadcasting the value gives each element of x its own statistic. */
bool lines_up(const Value *value, Statistic statistic);
