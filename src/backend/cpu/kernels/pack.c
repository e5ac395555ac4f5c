/* Rearranging matrices. */
#include "backend/cpu/kernels/tier.h"

/* Reads `rows` rows of `columns` floats, and writes `columns` rows of `written` floats, zero past `rows`. */
INLINE void transpose_square(float *to, int64_t to_stride, const float *from, int64_t from_stride, int64_t rows,
                             int64_t columns, int64_t written) {
    vf32 square[VF32_LANES];
    const vpart read = vf32_part(columns), write = vf32_part(written);
    UNROLL for (int i = 0; i < VF32_LANES; i++) square[i] =
        i < rows ? vf32_load_part(from + i * from_stride, read) : vf32_zero();
    vf32_transpose(square);
    UNROLL for (int i = 0; i < VF32_LANES; i++) if (i < columns) vf32_store_part(to + i * to_stride, write, square[i]);
}

/* The source has `from_rows` rows; any columns of `to` past those become zero. */
static void transpose_padded(const Block *to, const float *from, int64_t from_stride, int64_t from_rows) {
    for (int64_t j = 0; j < to->columns; j += VF32_LANES)
        for (int64_t i = 0; i < to->rows; i += VF32_LANES) {
            float *corner = to->data + i * to->stride + j;
            const float *source = from + j * from_stride + i;
            if (i + VF32_LANES <= to->rows && j + VF32_LANES <= from_rows)
                transpose_square(corner, to->stride, source, from_stride, VF32_LANES, VF32_LANES, VF32_LANES);
            else
                transpose_square(corner, to->stride, source, from_stride, from_rows - j, to->rows - i, to->columns - j);
        }
}

void ISA_NAME(transpose)(const Block *to, const float *from, int64_t from_stride) {
    transpose_padded(to, from, from_stride, to->columns);
}

void ISA_NAME(pack)(float *panel, int64_t width, int64_t depth, int64_t columns, const float *from,
                    int64_t depth_stride, int64_t column_stride) {
    if (column_stride == 1 || columns == 1) {
        for (int64_t k = 0; k < depth; k++)
            for (int64_t n = 0; n < width; n += VF32_LANES)
                vf32_store(panel + k * width + n,
                           vf32_load_part(from + k * depth_stride + n, vf32_part(max_i64(columns - n, 0))));
    } else if (depth_stride == 1) {
        transpose_padded(&(Block){panel, depth, width, width}, from, column_stride, columns);
    } else {
        memset(panel, 0, (size_t)(depth * width) * sizeof(float));
        for (int64_t k = 0; k < depth; k++)
            for (int64_t n = 0; n < columns; n++)
                memcpy(panel + k * width + n, (const char *)(from + k * depth_stride + n * column_stride),
                       sizeof(float));
    }
}

void ISA_NAME(shuffle)(const Pick *picks, int64_t count, const Block *targets, const Block *sources) {
    enum { ROWS = 4 };
    const int64_t rows = targets->rows;
    for (int64_t first = 0; first < rows; first += ROWS) {
        vf32 picked[ROWS] = {0};
        int64_t row[ROWS];
        UNROLL for (int r = 0; r < ROWS; r++) row[r] = min_i64(first + r, rows - 1);
        for (const Pick *pick = picks; pick < picks + count; pick++) {
            const Block source = sources[pick->source];
            const vi32 lanes = (vi32)vf32_load((const float *)pick->lanes);
            const vpart read = vf32_part(pick->readable);
            const float *from = source.data + pick->from;
            UNROLL for (int r = 0; r < ROWS; r++) picked[r] =
                vf32_pick(picked[r], vf32_load_part(from + row[r] * source.stride, read), lanes);
            if (!pick->writable) continue;
            const Block target = targets[pick->target];
            const vpart write = vf32_part(pick->writable);
            float *to = target.data + pick->to;
            UNROLL for (int r = 0; r < ROWS; r++) vf32_store_part(to + row[r] * target.stride, write, picked[r]);
        }
    }
}
