/* The weights of a MatMul on floats that are worth keeping as codes of at most 8 bits. */
#pragma once

#include "ir/graph.h"

typedef struct {
    const Node *dequantize, *transpose;   /* the second may be NULL */
    const Tensor *codes, *scales, *zeros; /* the last may be NULL */
    int64_t depth, columns;
    int64_t block; /* the depth that shares a scale: all of it, or a multiple of 8 */
    /* In elements: of the codes, and of the parameters from block to block. */
    int64_t depth_stride, column_stride, block_stride, parameter_column_stride;
} CodedMatrix;

/* Whether the node is such a MatMul. With many rows, decoding the weights for each run would cost too much. */
bool match_coded_matrix(const Node *node, CodedMatrix *matrix);
