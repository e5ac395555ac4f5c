/* What all convolutions share: float, integer, transposed and deformable. Shapes are channels-first. */
#pragma once

#include "ir/op.h"
#include "ops/nn/window.h"

#define CONV_ATTRS "auto_pad:s dilations:I group:i kernel_shape:I pads:I strides:I"

/* Checks input 0 against the weights and the bias, which may be NULL, and sets the shape of output 0. */
Status conv_infer_shape(InferCtx *c, const Type *weights, const Type *bias, bool is_transposed);

/* A tensor's shape with its elements as doubles, which hold sums of products of bytes exactly. */
typedef struct {
    const Shape *shape;
    const double *reals;
} ConvOperand;

/* Both give the elements of output 0, in scratch memory: just the bias, which may be NULL, or the whole result. */
double *conv_start_sums(EvalCtx *c, const Tensor *bias);
Status conv_compute(EvalCtx *c, ConvOperand x, ConvOperand weights, const Tensor *bias, bool is_transposed,
                    double **result);
