/* Drives the GEMM kernel over a whole product: blocks that suit the caches, and tasks for the threads. */
#pragma once

#include "backend/cpu/steps/packed.h"

enum { MAX_BLOCK_ROWS = 768 };

/* c = a * b. A row of a is `taps` runs of equal length, which make up b's depth. */
typedef struct {
    const CpuKernels *kernels;
    Packed b;
    const float *a;
    int64_t a_stride, a_group_stride;
    const Walk *row_starts;     /* if not NULL, in place of a_stride */
    const int64_t *tap_offsets; /* may be NULL if there is one tap */
    int64_t taps;
    float *c;
    int64_t c_stride;
    Epilogue epilogue;
} Product;

/* A product of dense matrices, still without its pointers. */
static inline Product dense_product(const CpuKernels *kernels, const Packed *b) {
    return (Product){kernels, *b, .a_stride = b->depth, .taps = 1, .c_stride = b->groups * b->columns};
}

typedef struct {
    int64_t first, end;
} Span;

/* `prefetches` if the weights are not in the core's cache yet. */
void product_block(const Product *product, Span rows, Span panels, bool prefetches);

typedef struct {
    int64_t rows, block_rows;
    int64_t row_blocks; /* the items are blocks of rows, or each panel's blocks in turn */
    bool shares_panels, weights_stay;
    Ranges ranges;
} ProductTasks;

double product_cycles(const CpuKernels *kernels, int64_t rows, const Packed *b);
ProductTasks product_tasks(const Machine *machine, int threads, int64_t rows, const Packed *b);
void product_run(const RunCtx *c, const Product *product, const ProductTasks *tasks);
