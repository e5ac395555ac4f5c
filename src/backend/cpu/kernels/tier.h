/* What the kernels of one tier share. */
#pragma once

#include "backend/cpu/kernels/kernels.h"
#include "backend/cpu/simd/simd.h"

/* A GEMM tile fills three quarters of the registers with sums. */
enum { PANEL_VECTORS = VF32_REGISTERS / 8, TILE_ROWS = 6 };

/* clang-format off */
#define TIER_KERNELS(X) \
    X(gemm) X(pair_weights) X(pair_halves) X(pair_rows) X(paired_gemm) X(dot_rows) X(pack) X(transpose) X(window) \
    X(winograd_weights) X(winograd_input) X(winograd_output) X(pointwise) X(widen) X(narrow) X(blend) X(shuffle) \
    X(recurrent_cell) X(softmax_rows) X(softmax_columns) X(norm_rows) X(fold_rows) X(fold_columns)
/* clang-format on */

#define DECLARE_KERNEL(name) __typeof__(*((CpuKernels *)0)->name) ISA_NAME(name);
TIER_KERNELS(DECLARE_KERNEL)

#define EACH(index, count) UNROLL for (int index = 0; (index) < (count); (index)++)

/* Runs the statements for each vector of a row, with `at` and `part` set. `or_else(x, fill)` replaces the lanes past
 * the end, and costs nothing before the last vector. */
#define FOR_VECTORS(length, ...)                                                                                       \
    do {                                                                                                               \
        int64_t at = 0;                                                                                                \
        for (const vpart part = vf32_part(VF32_LANES); at + VF32_LANES <= (length); at += VF32_LANES) {                \
            const bool is_whole __attribute__((unused)) = true;                                                        \
            __VA_ARGS__;                                                                                               \
        }                                                                                                              \
        if (at < (length)) {                                                                                           \
            const vpart part = vf32_part((length)-at);                                                                 \
            const bool is_whole __attribute__((unused)) = false;                                                       \
            __VA_ARGS__;                                                                                               \
        }                                                                                                              \
    } while (0)
#define or_else(x, fill) (is_whole ? (x) : vf32_select(vf32_in_part(part), x, vf32_splat(fill)))

/* Lane i is the sum of vector i. */
INLINE vf32 sum_each(vf32 *vectors) {
    vf32_transpose(vectors);
    UNROLL for (int half = VF32_LANES / 2; half; half /= 2) EACH (i, half) vectors[i] += vectors[i + half];
    return vectors[0];
}

/* Two vectors of four lanes gain nothing by it. */
enum { HAS_PAIRED_GEMM = VF32_LANES > 4 };

/* On the words of the paired GEMM. Narrow ones wrap around. */
INLINE vf32 words_add(vf32 a, vf32 b, const bool is_narrow) { return is_narrow ? (vf32)((vu16)a + (vu16)b) : a + b; }
INLINE void words_add_product(vf32 *sum, vf32 a, vf32 b, const bool is_narrow) {
    if (is_narrow)
        vi16_add_products(sum, a, b);
    else
        vf32_add_product(sum, a, b);
}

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
    if (!epilogue->operand) return;
    const RowOperand operand = epilogue->operand_is_row ? (RowOperand){epilogue->operand}
                                                        : (RowOperand){epilogue->operand + offset, y->stride};
    ISA_NAME(pointwise)((PointFunction){epilogue->combine}, y, (RowOperand[]){{y->data, y->stride}, operand});
}
