#include "backend/cpu/steps/image.h"

enum { MOST_PADDED_PIXELS = 1 << 22 }; /* around an image of one pixel */

bool is_image_conv(const Node *node) {
    if (!node || node->op != &op_Conv || !is_channels_last(node->attrs) || !is_f32(node->in[0])) return false;
    const Shape *filter = conv_filter(node);
    if (!node_is_checked(node) || !shape_is_static(filter)) return false;
    const Dim count = shape_product(NULL, filter, 0, filter->rank);
    return dim_is_const(count) && count > 0;
}

bool is_pointwise_conv(const Node *node) {
    if (!is_image_conv(node) || !is_weight(node->in[1]) || conv_groups(node) > 1) return false;
    const Shape *filter = conv_filter(node);
    bool is_plain = shape_span(filter, 2, filter->rank) == 1;
    for (int i = 0; i < 2 * (filter->rank - 2); i++)
        is_plain &=
            ints_at(attr_ints(node->attrs, "strides"), i, 1) == 1 && !ints_at(attr_ints(node->attrs, "pads"), i, 0);
    return is_plain;
}

Ints window_kernel(const Node *node) {
    return node->in_count > 1 ? spatial_dims(conv_filter(node)) : attr_ints(node->attrs, "kernel_shape");
}

const char *padding_objection(const void *backend_state, const Node *node) {
    (void)backend_state;
    const Ints kernel = window_kernel(node), pads = attr_ints(node->attrs, "pads"),
               dilations = attr_ints(node->attrs, "dilations");
    const bool overhangs =
        attr_int(node->attrs, "ceil_mode", 0) || strstr(attr_string(node->attrs, "auto_pad", ""), "SAME");
    double pixels = 1;
    for (int i = 0; i < kernel.count; i++) {
        const double overhang = overhangs ? (double)(kernel.items[i] - 1) * (double)ints_at(dilations, i, 1) : 0;
        pixels *= 1 + overhang + (double)ints_at(pads, i, 0) + (double)ints_at(pads, kernel.count + i, 0);
    }
    return pixels > MOST_PADDED_PIXELS ? "its padding holds millions of pixels" : NULL;
}

Status image_window(Diag *diag, const Node *node, const Shape *input, Window *window) {
    TRY(window_resolve(diag, NULL, node->attrs, (Ints){input->dims + 1, input->rank - 2}, window_kernel(node), window));
    /* The other axes of an empty image are not bounded by memory, so the size of a padded copy could overflow. */
    double padded = (double)input->dims[0] * (double)last_dim(input);
    for (int i = 0; i < window->rank; i++)
        padded *= (double)padded_length(&window->axes[i]);
    if (padded < 0x1p56) return OK;
    return fail_as(ERROR_MEMORY, diag, "its input %s is too large to pad", shape_text(input).text);
}

FlatWindow flat_window(const Window *window) {
    const WindowAxis *last = &window->axes[window->rank - 1];
    const WindowAxis single = pointwise_axis(1);
    return (FlatWindow){window->rank > 1 ? last[-1] : single, *last, window->rank > 2 ? last[-2] : single};
}

WindowRow window_row(const FlatWindow *window, int64_t channels) {
    const WindowAxis *across = &window->across;
    return (WindowRow){.y = {NULL, across->output, channels, channels},
                       .x_stride = channels,
                       .width = across->input,
                       .ring = INT64_MAX,
                       .group = 1,
                       .frames = 1,
                       .window_columns = across->kernel,
                       .stride = across->stride,
                       .dilation = across->dilation,
                       .pad = across->pad_before};
}

int64_t aim_window_row(WindowRow *row, const FlatWindow *window, int64_t output_row) {
    const WindowAxis *down = &window->down;
    const int64_t top = output_row * down->stride - down->pad_before, pitch = row->width * row->x_stride;
    const IndexRange taps = steps_inside(top, down->dilation, down->kernel, down->input);
    row->window_rows = taps.count;
    row->window_row_stride = down->dilation * pitch;
    row->top = taps.count ? (top + taps.first * down->dilation) * pitch % row->ring : 0;
    return taps.first;
}
