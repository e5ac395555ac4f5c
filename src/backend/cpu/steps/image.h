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
/* Whether each of several channels has one filter of its own, over one or two axes. */
static inline bool is_depthwise(const Node *conv) {
    const Shape *filter = conv_filter(conv);
    return filter->rank <= 4 && filter->dims[1] == 1 && filter->dims[0] == conv_groups(conv) && filter->dims[0] > 1;
}

/* The spatial sizes of a convolution's filter, or of a pool's window. */
Ints window_kernel(const Node *node);

/* For steps whose time or memory grows with the padding. The reference evaluation skips it, however vast it is. */
const char *padding_objection(const void *backend_state, const Node *node);
/* The window of a channels-last convolution or pool, on an input of this shape. */
Status image_window(Diag *diag, const Node *node, const Shape *input, Window *window);
static inline int64_t window_reach(const WindowAxis *axis, int64_t outputs) {
    return (outputs - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}
/* The input, with the padding before it and what the last window meets after it. */
static inline int64_t padded_length(const WindowAxis *axis) {
    return max_i64(window_reach(axis, axis->output), axis->pad_before + axis->input);
}

/* An axis that a window passes over pixel by pixel, as it does over one that the image lacks. */
static inline WindowAxis pointwise_axis(int64_t pixels) { return (WindowAxis){1, 1, 1, pixels, pixels}; }

/* A window's last three axes. One of fewer is a single frame, or a single row. */
typedef struct {
    WindowAxis down, across, time;
} FlatWindow;

FlatWindow flat_window(const Window *window);
/* Points `row` at the rows of a dense image that an output row meets, and gives the first tap that meets one. */
int64_t aim_window_row(WindowRow *row, const FlatWindow *window, int64_t output_row);
/* All but the pointers and what aim_window_row() sets. */
WindowRow window_row(const FlatWindow *window, int64_t channels);
