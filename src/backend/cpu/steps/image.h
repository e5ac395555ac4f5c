/* What the steps on channels-last images share. */
#pragma once

#include "backend/cpu/steps/step.h"
#include "ops/nn/window.h"

/* An f32 Conv on a channels-last image, with weights of a known shape that is not empty. */
bool is_image_conv(const Node *node);
/* The same with constant 1 x 1 weights, one group, and no strides or padding. */
bool is_pointwise_conv(const Node *node);
static inline int64_t conv_groups(const Node *conv) { return attr_int(conv->attrs, "group", 1); }
static inline const Shape *conv_filter(const Node *conv) { return &conv->in[1]->type.shape; }

/* The window of a channels-last convolution or pool, on an input of this shape. */
Status image_window(Diag *diag, const Node *node, const Shape *input, Window *window);
static inline int64_t window_reach(const WindowAxis *axis, int64_t outputs) {
    return (outputs - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}

/* A window of one or two axes, as two. */
typedef struct {
    WindowAxis down, across;
} FlatWindow;

Status flat_window(const PlanCtx *c, const Node *node, FlatWindow *window);
/* Points `row` at the rows of a dense image that an output row meets, and gives the first tap that meets one. */
int64_t aim_window_row(WindowRow *row, const FlatWindow *window, int64_t output_row);
/* All but the pointers and what aim_window_row() sets. */
WindowRow window_row(const FlatWindow *window, int64_t channels);
