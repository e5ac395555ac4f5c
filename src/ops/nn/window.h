/* The sliding window that convolutions and pools share. */
#pragma once

#include "ir/attr.h"

enum { MAX_SPATIAL = MAX_RANK - 2 };

typedef struct {
    int64_t kernel, stride, dilation;
    Dim input, output;
    Dim pad_before,
        pad_after; /* as given or as auto_pad works out; under ceil_mode the last window may reach further */
} WindowAxis;

typedef struct {
    int rank; /* of the spatial axes */
    WindowAxis axes[MAX_SPATIAL];
} Window;

/* Reads strides, dilations, pads, auto_pad and ceil_mode. `input` holds the spatial sizes; `kernel` is constant. */
Status window_resolve(Diag *diag, DimPool *pool, Attrs attrs, Ints input, Ints kernel, Window *window);
/* The same for a transposed convolution, with output_padding and output_shape. Input position i and tap k add to
 * output position i * stride + k * dilation - pad_before; the pads may be negative. */
Status window_resolve_transposed(Diag *diag, DimPool *pool, Attrs attrs, Ints input, Ints kernel, Window *window);
Shape window_output_shape(const Window *window, Dim batch, Dim channels);

/* Whether a channels-first shape has spatial axes; and their sizes, if so. */
Status check_spatial(Diag *diag, const Shape *shape);
static inline Ints spatial_dims(const Shape *shape) { return (Ints){shape->dims + 2, shape->rank - 2}; }

typedef struct {
    int64_t first, count;
} IndexRange;

/* The i in [0, count) for which start + i * step lies in [0, size): the taps of a window that miss the padding, or the
 * windows in which one tap does. */
static inline IndexRange steps_inside(int64_t start, int64_t step, int64_t count, int64_t size) {
    const int64_t first = clamp_i64(ceil_div(-start, step), 0, count);
    return (IndexRange){first, clamp_i64(ceil_div(size - start, step), first, count) - first};
}
