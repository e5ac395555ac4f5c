/* NumPy's matrix product, for every operator and kernel that has its shapes. */
#pragma once

#include "ir/walk.h"

/* Both operands must be ranked. */
Status matmul_shape(Diag *diag, DimPool *pool, const Shape *a, const Shape *b, Shape *result);

/* A product of concrete shapes that have passed matmul_shape(), as `batches` products of m x k by k x n. */
typedef struct {
    int64_t batches, m, n, k;
    Walk walk; /* over the batch axes, counting whole matrices of a and of b */
} MatMulBatches;

MatMulBatches matmul_batches(const Shape *a, const Shape *b);
/* All the products, of dense operands. */
void matmul_reals(const MatMulBatches *batches, const double *a, const double *b, double *result);
