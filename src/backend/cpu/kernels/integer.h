/* The innermost loops on 8-bit integers. They have a table of their own, since one more tier builds only these.
 * Strides count elements. */
#pragma once

#include "backend/cpu/kernels/kernels.h"

enum { WORD_BYTES = 4, SIGN_BIT = 0x80 };

/* Adding this to a number below 2^22 rounds it, and leaves it in the low bits of the sum. */
#define WHOLE_IN_LOW_BITS 0x1.8p23f

/* A byte stands for (code - zero) * scale. */
typedef struct {
    float scale;
    int zero;
    bool is_signed;
} Coding;

/* The products of rows of unsigned bytes with one panel of signed ones. A word is four steps of the depth. */
typedef struct {
    int32_t *sums; /* dense rows of the panel's width */
    int64_t rows, width, words;
    const uint8_t *a;
    const int64_t *row_offsets, *word_offsets; /* a word of a lies at the sum of the two */
    const int8_t *b;                           /* for each word, that word of each column */
    const int8_t *prefetch;
    int64_t prefetch_bytes;
} BytePanel;

/* One value for each column, or one for all. It may have no data. */
typedef struct {
    const void *data;
    bool is_uniform;
} PerColumn;

/* The way from a block of sums to the output, in the order of the fields. Any pointer but y may be NULL. */
typedef struct {
    const int32_t *sums;
    int64_t rows, column, columns, sums_stride; /* `column` is where the block starts in what is given per column */

    /* The exact result is sum + shift + offset - x_zero * weight_total - row_total * weight_zero. */
    int32_t shift, x_zero;
    PerColumn offsets, weight_totals, weight_zeros;
    const int32_t *row_totals; /* a vector apart */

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
    void *y;       /* it may be the sums or an addend, if it lies as they do */
    int64_t y_stride;
} Rescaling;

typedef struct {
    const char *name;
    void (*gemm)(const BytePanel *panel);
    void (*rescale)(const Rescaling *rescaling);
    void (*quantize)(uint8_t *to, int64_t to_stride, const Block *from, Coding coding);
    void (*dequantize)(const Block *to, const uint8_t *from, int64_t from_stride, Coding coding);
    /* Turns signed codes into unsigned ones that are 128 higher. */
    void (*flip_signs)(int64_t count, uint8_t *to, const uint8_t *from);
    /* The least and the greatest of the numbers and 0, leaving out NaN. */
    void (*range)(int64_t count, const float *x, float *low, float *high);
} IntegerKernels;

extern const IntegerKernels integer_kernels_portable, integer_kernels_avx2, integer_kernels_avx512,
    integer_kernels_avx512vnni;
