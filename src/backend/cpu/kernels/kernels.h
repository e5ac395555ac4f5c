/* The innermost loops, on f32. Each is written once over simd.h and compiled for every tier. None can fail or allocate,
 * and none touches memory beyond its operands. Sizes and strides count floats. */
#pragma once

#include "base/util.h"

/* What one elementwise instruction does. A bool is 0 or 1. */
typedef enum {
    POINT_NONE, /* as an instruction, a copy */
#define POINT(name, arity, formula) POINT_##name,
#include "backend/cpu/kernels/pointwise.def"
#undef POINT
} PointOp;

typedef struct {
    PointOp op;
    float alpha, beta;
} PointFunction;

/* Rows that may repeat (stride 0), each dense or one value throughout. */
typedef struct {
    const float *data;
    int64_t stride;
    bool is_uniform;
} RowOperand;

typedef struct {
    float *data;
    int64_t rows, columns, stride;
} Block;

/* out = activation(result + bias + addend) + late_addend. The addends lie as the output does; any may be NULL. */
typedef struct {
    const float *bias, *addend, *late_addend;
    PointFunction activation;
} Epilogue;

/* The epilogue of the part of an output that starts `offset` floats in, at `column`. */
static inline Epilogue epilogue_at(const Epilogue *whole, int64_t offset, int64_t column) {
    return (Epilogue){whole->bias ? whole->bias + column : NULL, whole->addend ? whole->addend + offset : NULL,
                      whole->late_addend ? whole->late_addend + offset : NULL, whole->activation};
}

/* c = a * b for one panel of b, of at most panel_columns columns.
 * A row of a is `taps` runs of `depth` floats, so that a convolution reads its input in place. */
typedef struct {
    Block c;
    const float *a;
    int64_t a_stride;
    const int64_t *row_offsets; /* if not NULL, where each row starts, in place of a_stride */
    const int64_t *tap_offsets; /* where each run starts within its row */
    int64_t taps, depth;
    const float *b; /* its rows can be read in whole vectors */
    int64_t b_stride;
    Epilogue epilogue; /* the addend may be c itself */
    /* Fetched into the cache along the way: the weights that come next. */
    const void *prefetch;
    int64_t prefetch_bytes;
} GemmPanel;

/* One row of a depthwise convolution or a pool, channels-last. */
typedef struct {
    Block y;        /* a row for each output pixel */
    const float *x; /* the first input row that the window meets, from pixel 0 */
    int64_t x_stride, width;
    int64_t window_rows, window_row_stride; /* the input rows that it meets */
    int64_t window_columns, stride, dilation, pad;
    /* Depthwise: for each vector of channels, the taps of the rows that it meets, row by row, a vector each. */
    const float *weights;
    int64_t weights_per_vector;
    Epilogue epilogue;
    /* Average pooling: the sum is multiplied by both factors. Max pooling has no column_factors. */
    float row_factor;
    const float *column_factors;
} WindowRow;

/* A run of the tiles of Winograd's F(size x size, 3 x 3) on channels-last images. Tiles count across the batch. */
typedef struct {
    int size; /* 2 or 4 */
    int64_t first, count, tiles_across, tiles_down;
    int64_t height, width, pixel_stride, channels; /* of the image that is read or written */
    int64_t pad_top, pad_left;
    float *points; /* (size + 2)^2 matrices, with a row for each tile, in whole vectors */
    int64_t point_stride, tile_stride;
} WinogradTiles;

typedef struct {
    Block y;
    const float *x; /* with the stride of y, which it may be */
    float scale;
    RowOperand mask;     /* added after scaling, if it has data */
    float *inverse_sums; /* if not NULL, the rows are left for the caller to multiply by these */
    bool is_log, zeroes_nan;
} SoftmaxRows;

typedef struct {
    Block y;
    const float *x; /* with the stride of y, which it may be */
    RowOperand scale, bias; /* the bias may have no data */
    float epsilon;
    bool is_centred; /* otherwise it divides by the root mean square */
} NormRows;

typedef enum { FOLD_SUM, FOLD_SUM_OF_SQUARES, FOLD_MAX, FOLD_MIN } Fold;

typedef struct {
    const char *name;
    int lanes, panel_columns, tile_rows;

    void (*gemm)(const GemmPanel *panel);
    /* Copies a depth x columns matrix into dense rows of `width` floats, a multiple of the lanes, padded with zeros.
     * The source may be unaligned. */
    void (*pack)(float *panel, int64_t width, int64_t depth, int64_t columns, const float *from, int64_t depth_stride,
                 int64_t column_stride);
    void (*transpose)(const Block *to, const float *from, int64_t from_stride);

    void (*depthwise)(const WindowRow *row);
    void (*pool)(const WindowRow *row);

    /* From 9 runs of `count` floats, a multiple of the lanes, to a run for each point. */
    void (*winograd_weights)(int size, int64_t count, const float *taps, float *points);
    void (*winograd_input)(const WinogradTiles *tiles, const float *x);
    void (*winograd_output)(const WinogradTiles *tiles, float *y, const Epilogue *epilogue);

    /* y may be one of the operands, if that is dense and has its stride. */
    void (*pointwise)(PointFunction function, const Block *y, const RowOperand *operands);
    void (*softmax_rows)(const SoftmaxRows *rows);
    void (*softmax_columns)(const Block *y, const float *x, bool is_log);
    void (*norm_rows)(const NormRows *rows);
    /* y = factor * fold(x), for each row or each column. */
    void (*fold_rows)(Fold fold, const Block *x, float factor, float *y);
    void (*fold_columns)(Fold fold, const Block *x, float factor, float *y);
} CpuKernels;

extern const CpuKernels cpu_kernels_portable, cpu_kernels_avx2, cpu_kernels_avx512;
