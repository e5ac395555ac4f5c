/* What the kernels of one tier share. */
#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/simd/simd.h"

/* A GEMM tile fills three quarters of the registers with sums. */
enum { PANEL_VECTORS = VF32_REGISTERS / 8, TILE_ROWS = 6 };

#define TIER_KERNELS(X)                                                                                                \
    X(gemm) X(pack) X(transpose) X(depthwise) X(pool) X(winograd_weights) X(winograd_input) X(winograd_output)         \
    X(pointwise) X(softmax_rows) X(softmax_columns) X(norm_rows) X(fold_rows) X(fold_columns)

#define DECLARE_KERNEL(name) __typeof__(*((CpuKernels *)0)->name) ISA_NAME(name);
TIER_KERNELS(DECLARE_KERNEL)

INLINE vf32 operand_load(const RowOperand *operand, int64_t row, int64_t column, vpart part) {
    const float *start = operand->data + row * operand->stride;
    return operand->is_uniform ? vf32_splat(*start) : vf32_load_part(start + column, part);
}

/* A clamp is cheap enough to apply in registers. The rest of an epilogue follows once the block is stored. */
INLINE bool epilogue_clamps(const Epilogue *epilogue) { return epilogue->activation.op == POINT_CLAMP; }

INLINE vf32 epilogue_clamp(const Epilogue *epilogue, vf32 x) {
    return vf32_clamp(x, vf32_splat(epilogue->activation.alpha), vf32_splat(epilogue->activation.beta));
}

/* `offset` is the block's within the output that the epilogue belongs to. */
INLINE void epilogue_finish(const Epilogue *epilogue, const Block *y, int64_t offset) {
    if (epilogue->activation.op > POINT_CLAMP)
        ISA_NAME(pointwise)(epilogue->activation, y, &(RowOperand){y->data, y->stride, false});
    if (epilogue->late_addend)
        ISA_NAME(pointwise)((PointFunction){POINT_ADD}, y, (RowOperand[]){{y->data, y->stride, false}, {epilogue->late_addend + offset, y->stride, false}});
}
