/* Drives the GEMM kernel over a whole product: blocks that suit the caches, and tasks for the threads. */
#pragma once

#include "backend/cpu/steps/packed.h"

enum { MAX_BLOCK_ROWS = 768 };

/* The tap offsets of rows that are a single run. */
extern const int64_t only_tap;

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
    const float *gates; /* if not NULL, they multiply each column of a, which is dense */
    bool is_cold;       /* a and c are too large for the core's cache, or another core may have had them last */
    float *scratch;     /* product_scratch() floats that are the worker's own */
} Product;

/* A product of dense matrices, still without its pointers. */
static inline Product dense_product(const CpuKernels *kernels, const Packed *b) {
    return (Product){kernels, *b, .a_stride = b->depth, .taps = 1, .c_stride = b->groups * b->columns};
}

/* For blocks of at most this many rows: the widened weights, and then the scaled rows. */
int64_t product_scratch(const Packed *b, int64_t rows);
/* The share of the weights in that. */
int64_t widened_size(const Packed *b);
/* What gates need after that. */
int64_t gate_scratch(const Packed *b, int64_t rows);
/* The epilogue for one of the stretches of the depth, which add up in c. */
Epilogue stretch_epilogue(const GemmPanel *whole, bool is_first, bool is_last);
/* Points `part`, for one of the panels, at what to fetch along the way: `weights`, or if those are in the cache
 * already, its share of the next rows of a. */
void aim_prefetch(const Product *product, GemmPanel *part, Span panels, int64_t index, Span weights);
/* `prefetches` if the weights are not in the core's cache yet. */
void product_block(const Product *product, Span rows, Span panels, bool prefetches);

typedef struct {
    int64_t rows, block_rows, tile_rows;
    int64_t row_blocks, parts; /* the items are the blocks of rows, for each part of the panels */
    bool weights_stay, is_cold;
    Ranges ranges;
} ProductTasks;

double product_cycles(const CpuKernels *kernels, int64_t rows, const Packed *b);
/* Asks for the workers' scratch memory. */
ProductTasks product_tasks(PlanCtx *c, int64_t rows, const Packed *b);

typedef struct {
    Span rows, panels;
    bool prefetches;
} ProductItem;

/* `is_first` if the worker has not just done the item before. */
ProductItem product_item(const ProductTasks *tasks, const Packed *b, int64_t item, bool is_first);
void product_run(const RunCtx *c, const Product *product, const ProductTasks *tasks);
