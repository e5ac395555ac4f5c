/* The innermost loops on 8-bit integers. They have a table of their own, since two more tiers build only these.
 * Strides count elements. */
#pragma once

#include "backend/cpu/kernels/kernels.h"

enum { WORD_BYTES = 4, SIGN_BIT = 0x80, MAX_CODED_ROWS = 4 };

/* A byte stands for (code - zero) * scale. */
typedef struct {
    float scale;
    int zero;
    bool is_signed;
} Coding;

static inline uint8_t unsigned_zero(Coding coding) {
    return (uint8_t)(coding.zero + (coding.is_signed ? SIGN_BIT : 0));
}

/* The products of rows of unsigned bytes with one panel of signed ones. A word is four steps of the depth. */
typedef struct {
    int64_t rows, width, words;
    bool is_depthwise; /* a has a word for each column, side by side, in the place of one for all */
    const uint8_t *a;
    const int64_t *row_offsets, *word_offsets; /* a word of a lies at the sum of the two */
    const int8_t *b;                           /* for each word, that word of each column */
    const int8_t *prefetch;
    int64_t prefetch_bytes;
    /* For kernels that gain by it: the count of the mild words, which cannot saturate 16 bits, then those words, then
     * the others. */
    const int32_t *order;
} BytePanel;

/* One value for each column, or one for all. It may have no data. */
typedef struct {
    const void *data;
    bool is_uniform;
} PerColumn;

/* The way from a panel's sums to the output, in the order of the fields. Any pointer but y may be NULL. */
typedef struct {
    int64_t column, columns; /* the first is where the panel starts in what is given per column */

    /* The exact result is sum + offset - x_zero * weight_total - row_total * weight_zero. */
    int32_t x_zero;
    PerColumn offsets, weight_totals, weight_zeros;
    const int32_t *row_totals;

    PerColumn scales, bias;

    /* If `rounds`, it is clamped, quantized as `rounded`, and read back as `reread`; then it gets another bias. */
    bool rounds;
    float early_low, early_high;
    Coding rounded, reread;
    PerColumn late_bias;

    const float *addend;
    const uint8_t *coded_addend;
    Coding addend_coding;
    int64_t addend_stride;
    float low, high;

    Elements type;
    Coding coding; /* of bytes */
    void *y;       /* it may be an addend */
    int64_t y_stride;
} Rescaling;

/* One row of words for a depthwise convolution: for each pixel and channel, the unsigned codes of four input rows. */
typedef struct {
    uint8_t *to;
    int64_t width;                   /* words for each pixel */
    const uint8_t *from[WORD_BYTES]; /* NULL in the padding */
    int64_t from_stride, channels;
    int64_t before, pixels, after; /* the first and the last are padding */
    Coding coding;
} WordRow;

/* Each row of y is the largest of `taps` rows of x. */
typedef struct {
    uint8_t *y; /* dense */
    int64_t rows, columns;
    const uint8_t *x;
    int64_t x_stride, taps, tap_stride;
    bool is_signed;
} ByteMaximum;

/* A panel of the GEMM kernel's full width, of weights that are (code - zero) * scale. A word holds the unsigned codes
 * of one column for several steps of the depth, the first in its low bits. */
typedef struct {
    const uint32_t *words;
    const float *scales; /* a row for each block, as of the zeros */
    const uint8_t *zeros;
    int64_t depth, block; /* the second in whole words, unless it is the first */
    int bits;
} CodedPanel;

typedef struct {
    const char *name;
    void (*gemm)(const BytePanel *panel, const Rescaling *rescaling);
    void (*interleave)(const WordRow *row);
    void (*maximum)(const ByteMaximum *maximum);
    void (*quantize)(uint8_t *to, int64_t to_stride, const Block *from, Coding coding);
    /* Turns signed codes into unsigned ones that are 128 higher. */
    void (*flip_signs)(int64_t count, uint8_t *to, const uint8_t *from);
    /* The least and the greatest of the numbers and 0. With a NaN among them, the greatest is NaN. */
    void (*range)(int64_t count, const float *x, float *low, float *high);
    /* c = a * panel, for at most MAX_CODED_ROWS dense rows. */
    void (*multiply_coded)(const CodedPanel *panel, int64_t rows, const float *a, float *c);
    /* Rows [first, end) of the panel, as floats. */
    void (*decode)(const CodedPanel *panel, int64_t first, int64_t end, float *to);
    /* The table has an entry for each byte. `to` may be `from`. */
    void (*look_up)(int64_t count, uint8_t *to, const uint8_t *from, const uint8_t *table);
    bool gains_by_mild_words;
} IntegerKernels;

extern const IntegerKernels integer_kernels_portable, integer_kernels_neon, integer_kernels_avx2,
    integer_kernels_avx2vnni, integer_kernels_avx512, integer_kernels_avx512vnni;
