/* What MXNet's canonicalizers share. Their context is the path of the parameters, or NULL. */
#pragma once

#include "formats/foreign/layers.h"

extern const Canonicalizer mxnet_math[], mxnet_shapes[], mxnet_indexing[], mxnet_layers[], mxnet_sequences[],
    mxnet_images[];

#define MX_NONE INT64_MIN /* in a tuple */
#define MX_MISSING_WEIGHT "(missing-weight)"

static inline Value *mx_x(Canon *c) { return foreign_input(c, 0); }
static inline Value *mx_y(Canon *c) { return foreign_input(c, 1); }
static inline Values mx_inputs(Canon *c) { return foreign_inputs(c, 0, c->node->inputs.count); }
/* NumPy's operators give truths as bool and positions as int64, where the classic ones give floats. */
static inline bool mx_is_numpy(const Canon *c) { return !strncmp(c->node->op, "_np", 3); }
/* An input that holds positions, perhaps as floats. */
static inline Value *mx_indices(Canon *c, int input) { return build_cast(c->b, foreign_input(c, input), DT_I64); }

/* By its name or its number; DT_UNKNOWN if it is none. */
DType mx_named_dtype(const ForeignAttr *attr);
DType mx_dtype(Canon *c, DType fallback);
/* The default serves for an empty tuple too, and one number for all the axes. */
Ints mx_tuple(Canon *c, const char *name, int count, int64_t fallback);
/* Whether each position along an axis of x lies within its length. The lengths have x's rank. */
Value *mx_within_lengths(Canon *c, Value *x, int axis, Value *lengths);
