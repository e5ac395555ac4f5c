/* Operators that several frameworks define alike and ONNX lacks. They need only a builder, and take no size for
 * granted, so they serve TFLite's reader too. */
#pragma once

#include "formats/foreign/build.h"

/* False only for constant integers, none of which is. */
bool may_be_negative(const Value *list);

Value *build_atan2(Builder *b, Value *y, Value *x);
/* As i32, how many sorted bounds lie below each element; or, with `passes_equal`, not above it. The axis is 0 for a
 * vector of bounds, and 1 for a matrix with a row for each row of x. */
Value *build_search(Builder *b, Value *x, Value *bounds, int axis, bool passes_equal);
/* As i32, how many of the bounds each element is not below. So NaN falls into the last bucket. */
Value *build_buckets(Builder *b, Value *x, Value *bounds);
/* `count` numbers of one float type, evenly from `start` to `stop`. All three are scalars of that type. */
Value *build_line_space(Builder *b, Value *start, Value *stop, Value *count);

Value *build_flipped(Builder *b, Value *x, int64_t axis);
/* The shift is an i64 vector of one element. */
Value *build_rolled(Builder *b, Value *x, int axis, Value *shift);
/* Mirrors with the edges included. There is a pair of amounts for each axis. */
Status build_symmetric_pad(Builder *b, Value **x, Ints pairs);

typedef struct {
    int rank, index_rank, axis;
    int64_t batch; /* the first axes, which the data and the indices share; may count from the end of the indices' */
} BatchedGather;
Status build_batched_gather(Builder *b, BatchedGather gather, Value **x, Value *indices);

typedef struct {
    Value *ids, *count; /* i64, the count as a vector of one element; a negative id drops its item */
    int id_rank;
    const char *reduction; /* ScatterND's */
    double start;
} Segments;
/* The count that sorted ids imply. */
Value *build_segment_count(Builder *b, Value *ids);
Value *build_segments(Builder *b, Value *x, Segments segments);
