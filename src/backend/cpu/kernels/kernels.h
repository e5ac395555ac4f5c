/* The innermost loops, on f32. Each is written once over simd.h and compiled for every tier. None can fail or allocate,
 * and none touches memory beyond its operands. Sizes and strides count floats. */
#pragma once

#include "base/util.h"

enum { MAX_LANES = 16 };

typedef enum { ELEMENTS_F32, ELEMENTS_U8, ELEMENTS_I8, ELEMENTS_I32, ELEMENTS_F16, ELEMENTS_BF16 } Elements;

static inline bool are_halves(Elements type) { return type >= ELEMENTS_F16; }
/* The floats that an even number of weights take. */
static inline int64_t stored_size(Elements type, int64_t count) { return count >> are_halves(type); }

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

/* out = combine(activation(result + bias + addend), operand). The addend lies as the output does, and so does the
 * operand, unless it is one row. Any of them may be NULL. */
typedef struct {
    const float *bias, *addend, *operand;
    PointFunction activation;
    PointOp combine;
    bool operand_is_row;
} Epilogue;

/* The epilogue of the part of an output that starts `offset` floats in, at `column`. */
static inline Epilogue epilogue_at(const Epilogue *whole, int64_t offset, int64_t column) {
    Epilogue part = *whole;
    if (part.bias) part.bias += column;
    if (part.addend) part.addend += offset;
    if (part.operand) part.operand += part.operand_is_row ? column : offset;
    return part;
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
    Elements b_type;   /* floats or halves */
    Epilogue epilogue; /* the addend may be c itself */
    /* Fetched into the cache along the way: the weights that come next. */
    const void *prefetch;
    int64_t prefetch_bytes;
    int64_t c_ahead; /* unless 0, the block of c and of the addend that lies this far on is fetched too */
} GemmPanel;

/* The operands of the paired GEMM, which paired.c explains. The pitch is an odd number of cache lines. */
enum {
    PAIRED_VECTORS = 2,
    MAX_PAIRED_ROWS = 256,
    MAX_PAIRED_WORDS = 816,
    PAIRED_PITCH = MAX_PAIRED_WORDS + 32,
    MAX_NARROW_BLOCK = 288,
};

typedef struct {
    int64_t block;  /* the depth that shares a scale; in whole vectors of words */
    bool is_narrow; /* the operands are int16 */
    bool pairs;     /* or else all the terms go the usual way */
} PairedForm;

/* The words that hold this many elements. */
static inline int64_t paired_words(int64_t depth, int64_t lanes, bool is_narrow) {
    return is_narrow ? (depth + 2 * lanes - 1) / (2 * lanes) * lanes : depth;
}

/* Panels of PAIRED_VECTORS vectors' width. */
typedef struct {
    PairedForm form;
    int64_t depth;
    const float *from, *inverse_factors; /* a factor for each row */
    float *to, *columns;                 /* for each block, a row of scales and a row of excess */
} PairedWeights;

/* A scaled copy of a stretch of the rows of a. Floats have a single block. */
typedef struct {
    PairedForm form;
    float *data;
    int64_t first, depth;
    const float *factors; /* for each column of a */
    /* MAX_PAIRED_ROWS for each block. The excess is NaN for a row of floats that could not be scaled. */
    float *scales, *excess;
} PairedRows;

typedef struct {
    GemmPanel panel; /* without its a */
    const PairedRows *rows;
    const float *columns;
} PairedPanel;

/* One row of a depthwise convolution or a pool, channels-last. */
typedef struct {
    Block y; /* a row for each output pixel */
    const float *x;
    int64_t x_stride, width;
    /* The input rows that the window meets start at x + (top + i * window_row_stride) % ring. */
    int64_t window_rows, top, window_row_stride, ring;
    int64_t window_columns, stride, dilation, pad;
    /* Depthwise, unless NULL: for each vector of channels, the taps of the rows that it meets, row by row, a vector
     * each. */
    const float *weights;
    int64_t weights_per_vector;
    /* Further sums, each with its own weights: over the channels of a small group, or over the frames of a video. */
    int64_t group, frames, frame_stride, weights_per_filter;
    Epilogue epilogue;
    int64_t y_ahead;             /* unless 0, the output that lies this far on is fetched along the way */
    float row_factor;            /* an average is the sum times both factors */
    const float *column_factors; /* NULL for a maximum */
} WindowRow;

enum { TILE_AXES = 3 };

typedef struct {
    int64_t tiles, pixels, stride;
    int64_t spacing;     /* between a tile's pixels. So many tiles interleave. */
    int64_t step, start; /* from tile to tile, and of the first, which may lie in the padding */
} TileAxis;

/* A run of the tiles of Winograd's F(size, 3), along the last two axes of channels-last images. Tiles count across the
 * batch. */
typedef struct {
    int size;     /* 2 or 4 */
    bool is_line; /* along the last axis alone, and of size 4 */
    int64_t first, count;
    TileAxis axes[TILE_AXES]; /* of the images that are read or written */
    int64_t image_stride, channels;
    float *points; /* size + 2 matrices for each of those axes, with a row for each tile, in whole vectors */
    int64_t point_stride, tile_stride;
} WinogradTiles;

typedef struct {
    Block y;
    const float *x; /* with the stride of y, which it may be */
    float scale;
    RowOperand mask;     /* added after scaling, if it has data */
    float *inverse_sums; /* if not NULL, the rows are left for the caller to multiply by these */
    float fills_below;   /* if negative, a mask that is no higher takes the place of the score */
    bool is_log, zeroes_nan;
} SoftmaxRows;

typedef struct {
    Block y;
    const float *x;         /* with the stride of y, which it may be */
    RowOperand scale, bias; /* the bias may have no data */
    float epsilon;
    bool is_centred; /* otherwise it divides by the root mean square */
} NormRows;

enum { RNN_GATES = 1, GRU_GATES = 3, LSTM_GATES = 4 };

/* One step of a recurrent layer for one sequence, with the default functions. Gates lie `size` floats apart. */
typedef struct {
    int64_t size;
    const float *from_input, *from_state; /* the two shares of each gate */
    float *h, *c;                         /* updated in place; only an LSTM has the second */
    float *output;                        /* a copy of the new h */
    bool is_reset;                        /* a GRU's candidate has met the reset gate already */
} RecurrentCell;

/* One move toward a vector of a shuffled row: lanes past the first vector's come from the source. */
typedef struct {
    int32_t lanes[MAX_LANES];
    int32_t source, from, readable; /* where the source's vector starts, and how much of the row is left there */
    int32_t target, to, writable;   /* nothing is writable until the vector's last move */
} Pick;

/* Each row of y is a weighted sum of rows of x. A negative index stands for a row of zeros. */
typedef struct {
    Block y;
    const float *x;
    int64_t x_stride, taps;
    const int64_t *indices;
    const double *weights;
    int64_t row_step, tap_step; /* through both of those */
    bool adds;                  /* to what y holds */
} Blend;

typedef enum { FOLD_SUM, FOLD_SUM_OF_SQUARES, FOLD_SUM_OF_SIZES, FOLD_MAX, FOLD_MIN } Fold;

typedef struct {
    int lanes, panel_columns, tile_rows;

    void (*gemm)(const GemmPanel *panel);
    /* False if a block of a column has so many small weights that it would lose accuracy. */
    bool (*pair_weights)(const PairedWeights *weights);
    /* Scales a block of weights again as that did, but from halves, and by the scales that it found. */
    void (*pair_halves)(const PairedWeights *block, Elements type);
    void (*pair_rows)(const GemmPanel *from, const PairedRows *to);
    void (*paired_gemm)(const PairedPanel *panel);
    /* y[i] = the product of x with row i of the matrix. */
    void (*dot_rows)(const Block *matrix, const float *x, float *y);
    /* Copies a depth x columns matrix into dense rows of `width` floats, a multiple of the lanes, padded with zeros.
     * The source may be unaligned. */
    void (*pack)(float *panel, int64_t width, int64_t depth, int64_t columns, const float *from, int64_t depth_stride,
                 int64_t column_stride);
    void (*transpose)(const Block *to, const float *from, int64_t from_stride);

    void (*window)(const WindowRow *row);

    /* From 9 runs, or 3 for a line, of `count` floats, a multiple of the lanes, to a run for each point. */
    void (*winograd_weights)(int size, bool is_line, int64_t count, const float *taps, float *points);
    void (*winograd_input)(const WinogradTiles *tiles, const float *x);
    void (*winograd_output)(const WinogradTiles *tiles, float *y, const Epilogue *epilogue);

    /* y may be one of the operands, if that is dense and has its stride. */
    void (*pointwise)(PointFunction function, const Block *y, const RowOperand *operands);
    /* Between dense runs. Narrowing rounds to halves, and for integers takes whole numbers that fit. */
    void (*widen)(Elements type, int64_t count, float *to, const void *from);
    void (*narrow)(Elements type, int64_t count, void *to, const float *from);
    void (*blend)(const Blend *blend);
    /* Every block has the rows of the first target. */
    void (*shuffle)(const Pick *picks, int64_t count, const Block *targets, const Block *sources);
    void (*recurrent_cell)(int gates, const RecurrentCell *cell);
    void (*softmax_rows)(const SoftmaxRows *rows);
    void (*softmax_columns)(const Block *y, const float *x, bool is_log);
    void (*norm_rows)(const NormRows *rows);
    /* y = factor * fold(x), for each row or each column. */
    void (*fold_rows)(Fold fold, const Block *x, float factor, float *y);
    void (*fold_columns)(Fold fold, const Block *x, float factor, float *y);
} CpuKernels;

extern const CpuKernels cpu_kernels_portable, cpu_kernels_neon, cpu_kernels_avx2, cpu_kernels_avx512;
