/* Products on the paired GEMM kernel: in floats by constant weights, where that is faster and as accurate, and in
 * int16 under the precision "fast". */
#pragma once

#include "backend/cpu/steps/product.h"

/* The left-hand side of a product. */
typedef struct {
    Dim rows;
    int64_t run; /* how many of a row's elements lie side by side */
} Operand;

/* The rows of a product with this result. */
Dim rows_of(const Value *result);
typedef enum { PLAIN, PAIRED_FLOATS, PAIRED_NARROW } Method;

Method choose_method(const Machine *machine, const Packed *plain, Operand a);
/* An estimate for one row. */
double method_cycles(const Machine *machine, Method method, const Packed *plain, Operand a);
/* False, with b as it was, if the weights are too sparse. */
bool pair_weights(CompileCtx *c, Packed *b, const Unpacked *from, Method method);
/* Like pack_weights(), but it may change b's layout. */
void pack_product_weights(CompileCtx *c, const Value *constant, PackingKind kind, Packed *b, Unpacked from, Operand a);

bool is_narrow(const Packed *b);

/* For a matrix that is computed, and then meets so many rows: its layout in int16, or zero if that does not pay. */
Packed narrow_layout(const PlanCtx *c, const Packed *plain, int64_t rows);
/* The floats that its data takes. */
int64_t narrow_size(const Packed *b);
/* False if the matrix is too sparse, or not finite. */
bool pack_narrow(const CpuKernels *kernels, const Packed *b, const Unpacked *from);

/* `whole` has all the columns of at most MAX_PAIRED_ROWS rows. */
void multiply_paired(const Product *product, const GemmPanel *whole, Span panels, bool prefetches);
