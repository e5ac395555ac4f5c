/* What Paddle's canonicalizers share. Each serves both generations, so these take every spelling of a name, separated
 * by spaces: "1 Shape shape" is operand 1 in JSON, or else the slot Shape, or else the slot or attribute shape. */
#pragma once

#include "formats/foreign/idioms.h"
#include "formats/foreign/layers.h"
#include "formats/paddle/reader.h"

extern const Canonicalizer paddle_math[], paddle_reductions[], paddle_products[], paddle_shapes[], paddle_indexing[],
    paddle_layers[], paddle_images[], paddle_detection[], paddle_nms[], paddle_control[];

/* The spelling of an attribute that this node uses. */
const char *pd_name(Canon *c, const char *spellings);
Values pd_inputs(Canon *c, const char *spellings);
Value *pd_optional(Canon *c, const char *spellings);
Value *pd_input(Canon *c, const char *spellings);
static inline Value *pd_x(Canon *c) { return pd_input(c, "0 X Input"); }
static inline Value *pd_y(Canon *c) { return pd_input(c, "1 Y"); }
void pd_set(Canon *c, const char *spellings, Values values);

/* These take inputs or an attribute: as a scalar of the type, or as an i64 vector. Both are NULL if there is none. */
Value *pd_scalar(Canon *c, const char *spellings, DType dtype);
Value *pd_list(Canon *c, const char *spellings);
/* The same, where it must be there; or be known while loading. */
Value *pd_needed_list(Canon *c, const char *spellings);
Ints pd_ints(Canon *c, const char *spellings);
int64_t pd_int(Canon *c, const char *spellings, int64_t fallback);
/* The numbers of an attribute, as a constant. */
Value *pd_constant(Canon *c, const ForeignAttr *attr, DType dtype, Shape shape);
/* The tensor that the attributes `shape` and `values` spell out. */
Value *pd_listed_values(Canon *c, DType dtype);

/* The fallback serves where the attribute leaves the type open. */
DType pd_dtype(Canon *c, const char *spellings, DType fallback);
bool pd_is_channels_last(Canon *c);
/* The first input with its channels first, and a result in the layout that the input had. */
Value *pd_image(Canon *c, int rank);
Value *pd_restored(Canon *c, Value *y);
/* Halves go away from zero. */
Value *pd_rounded(Builder *b, Value *x);
/* Before version 2.5 there were no scalars, and the program says so where a result has one element. */
Value *pd_as_declared(Canon *c, Value *x);
