#include "ops/nn/window.h"

typedef enum { PAD_EXPLICIT, PAD_VALID, PAD_SAME_UPPER, PAD_SAME_LOWER } AutoPad;

/* With attributes and sizes below these, no sum or product of window arithmetic leaves 64 bits. */
#define MAX_ATTRIBUTE ((int64_t)INT32_MAX)
#define MAX_SIZE (INT64_C(1) << 60)

static int64_t extent_of(const WindowAxis *axis) { return (axis->kernel - 1) * axis->dilation + 1; }
static bool is_same(AutoPad mode) { return mode == PAD_SAME_UPPER || mode == PAD_SAME_LOWER; }

/* An empty list stands for the defaults. */
static Status check_list(Diag *diag, const char *name, Ints list, int count, int64_t least) {
    if (list.count && list.count != count) return fail(diag, "%s has %d values, but needs %d", name, list.count, count);
    for (int i = 0; i < list.count; i++)
        if (list.items[i] < least || list.items[i] > MAX_ATTRIBUTE)
            return fail(diag, "%s holds %" PRId64 ", which is not between %" PRId64 " and %" PRId64, name,
                        list.items[i], least, MAX_ATTRIBUTE);
    return OK;
}

/* Fills in all but the output sizes and automatic padding. */
static Status read_window(Diag *diag, Attrs attrs, Ints input, Ints kernel, Window *window, AutoPad *mode) {
    const int rank = input.count;
    if (rank < 1 || rank > MAX_SPATIAL) return fail(diag, "the input has %d spatial axes", rank);
    if (kernel.count != rank)
        return fail(diag, "the kernel has %d spatial axes, but the input has %d", kernel.count, rank);
    int choice = PAD_EXPLICIT;
    if (*attr_string(attrs, "auto_pad", "")) /* some exporters write an empty one */
        TRY(attr_choice(diag, attrs, "auto_pad", "NOTSET VALID SAME_UPPER SAME_LOWER", &choice));
    *mode = (AutoPad)choice;

    const Ints strides = attr_ints(attrs, "strides"), dilations = attr_ints(attrs, "dilations");
    const Ints pads = *mode == PAD_EXPLICIT ? attr_ints(attrs, "pads") : (Ints){0};
    TRY(check_list(diag, "the kernel's shape", kernel, rank, 1));
    TRY(check_list(diag, "strides", strides, rank, 1));
    TRY(check_list(diag, "dilations", dilations, rank, 1));
    TRY(check_list(diag, "pads", pads, 2 * rank, 0));

    window->rank = rank;
    for (int i = 0; i < rank; i++) {
        WindowAxis *axis = &window->axes[i];
        *axis = (WindowAxis){.kernel = kernel.items[i],
                             .stride = ints_at(strides, i, 1),
                             .dilation = ints_at(dilations, i, 1),
                             .input = input.items[i],
                             .pad_before = ints_at(pads, i, 0),
                             .pad_after = ints_at(pads, rank + i, 0)};
        if (extent_of(axis) > MAX_ATTRIBUTE || (dim_is_const(axis->input) && axis->input > MAX_SIZE))
            return fail(diag, "the input or the dilated kernel is too large along spatial axis %d", i);
    }
    return OK;
}

/* The odd element goes to the end only under SAME_UPPER. */
static Dim leading_share(DimPool *pool, Dim padding, AutoPad mode) {
    return mode == PAD_SAME_UPPER ? dim_div(pool, padding, 2) : dim_ceil_div(pool, padding, 2);
}

static void pad_to_same(DimPool *pool, WindowAxis *axis, AutoPad mode) {
    axis->output = dim_ceil_div(pool, axis->input, axis->stride);
    const Dim reach = dim_add(pool, dim_mul(pool, axis->output, axis->stride), extent_of(axis) - axis->stride);
    const Dim padding = extent_of(axis) == 1 ? 0 : dim_max(pool, dim_sub(pool, reach, axis->input), 0);
    axis->pad_before = leading_share(pool, padding, mode);
    axis->pad_after = dim_sub(pool, padding, axis->pad_before);
}

static Dim count_windows(DimPool *pool, const WindowAxis *axis, bool rounds_up) {
    /* Windows start at the multiples of the stride up to this distance past the input's end. Rounding up admits a
     * window that overhangs, but none that starts in the padding. */
    int64_t last_start = axis->pad_after - extent_of(axis);
    if (rounds_up) last_start = min_i64(last_start + axis->stride - 1, -1);
    return dim_div(pool, dim_add(pool, axis->input, axis->pad_before + last_start + axis->stride), axis->stride);
}

Status window_resolve(Diag *diag, DimPool *pool, Attrs attrs, Ints input, Ints kernel, Window *window) {
    AutoPad mode;
    TRY(read_window(diag, attrs, input, kernel, window, &mode));
    for (int i = 0; i < window->rank; i++) {
        WindowAxis *axis = &window->axes[i];
        if (is_same(mode))
            pad_to_same(pool, axis, mode);
        else
            axis->output = count_windows(pool, axis, attr_int(attrs, "ceil_mode", 0));
        if (dim_is_const(axis->output) && axis->output < 0)
            return fail(diag, "the kernel spans %" PRId64 " along spatial axis %d, but the padded input only %" PRId64,
                        extent_of(axis), i, axis->input + axis->pad_before + axis->pad_after);
    }
    return OK;
}

Status window_resolve_transposed(Diag *diag, DimPool *pool, Attrs attrs, Ints input, Ints kernel, Window *window) {
    AutoPad mode;
    TRY(read_window(diag, attrs, input, kernel, window, &mode));
    const Ints extra = attr_ints(attrs, "output_padding");
    Ints wanted = attr_ints(attrs, "output_shape");
    if (wanted.count == window->rank + 2) wanted = (Ints){wanted.items + 2, window->rank}; /* with batch and channels */
    TRY(check_list(diag, "output_padding", extra, window->rank, 0));
    TRY(check_list(diag, "output_shape", wanted, window->rank, 0));

    for (int i = 0; i < window->rank; i++) {
        WindowAxis *axis = &window->axes[i];
        if (dim_is_const(axis->input) && axis->input > MAX_SIZE / axis->stride)
            return fail(diag, "the result is too large along spatial axis %d", i);
        const Dim stretched = dim_mul(pool, axis->input, axis->stride);
        const Dim reach = dim_add(pool, stretched, extent_of(axis) - axis->stride);
        const Dim uncropped = dim_add(pool, reach, ints_at(extra, i, 0));
        if (wanted.count || is_same(mode)) {
            axis->output = ints_at(wanted, i, stretched);
            /* An output that is larger than what the windows reach grows at its end alone. */
            axis->pad_before = leading_share(pool, dim_max(pool, dim_sub(pool, uncropped, axis->output), 0), mode);
        } else {
            axis->output = dim_sub(pool, uncropped, axis->pad_before + axis->pad_after);
        }
        if (dim_is_const(axis->output) && axis->output < 0)
            return fail(diag, "the pads remove more than the whole result along spatial axis %d", i);
        axis->pad_after = dim_sub(pool, dim_sub(pool, reach, axis->pad_before), axis->output);
    }
    return OK;
}

Shape window_output_shape(const Window *window, Dim batch, Dim channels) {
    Shape shape = {window->rank + 2, {batch, channels}};
    for (int i = 0; i < window->rank; i++)
        shape.dims[i + 2] = window->axes[i].output;
    return shape;
}

Status check_spatial(Diag *diag, const Shape *shape) {
    if (shape->rank >= 3) return OK;
    return fail(diag, "the input has shape %s, but needs a batch, channels and a spatial axis", shape_text(shape).text);
}
