/* Products by constant weights on the paired GEMM kernel, where that is both faster and as accurate. */
#pragma once

#include "backend/cpu/steps/product.h"

enum { MAX_PAIRED_ROWS = 256 };

/* Like pack_weights(), for a matrix that meets this many rows, in runs of this length. It may change b's layout. */
void pack_product_weights(CompileCtx *c, const Value *constant, PackingKind kind, Packed *b, Unpacked from, Dim rows,
                          int64_t run);
/* The rows of a product with this result. */
Dim rows_of(const Value *result);

/* `whole` has all the columns of at most MAX_PAIRED_ROWS rows. */
void multiply_paired(const Product *product, const GemmPanel *whole, Span panels, bool prefetches);
