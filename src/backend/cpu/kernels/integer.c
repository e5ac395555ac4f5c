/* The passes over bytes, and the table of the integer kernels. */
#include "backend/cpu/kernels/codes.h"

/* The first `rows` rows are read; the others are padding. */
INLINE void interleave_rows(const WordRow *w, float *to, vu32 padding, const int rows) {
    const vu32 flips = sign_flips(w->coding.is_signed);
    for (int64_t pixel = 0, at = 0; pixel < w->pixels; pixel++, at += w->from_stride, to += w->width) {
        vu32 runs[WORD_BYTES];
        EACH (i, WORD_BYTES)
            runs[i] = i < rows && w->from[i] ? vu32_load_run(w->from[i] + at, w->channels) ^ flips : padding;
        vu32_interleave_bytes(runs);
        EACH (v, PANEL_VECTORS)
            if (v * VF32_LANES < w->width) vf32_store(to + v * VF32_LANES, (vf32)runs[v]);
    }
}

static void interleave(const WordRow *row) {
    const WordRow w = *row; /* a copy, which no store can alias */
    const vu32 padding = splat_bytes(unsigned_zero(w.coding));
    float *before = (float *)w.to, *inside = before + w.before * w.width, *after = inside + w.pixels * w.width;
    for (int64_t at = 0; at < w.before * w.width; at += VF32_LANES)
        vf32_store(before + at, (vf32)padding);
    if (w.from[WORD_BYTES - 1])
        interleave_rows(&w, inside, padding, WORD_BYTES);
    else
        interleave_rows(&w, inside, padding, WORD_BYTES - 1);
    for (int64_t at = 0; at < w.after * w.width; at += VF32_LANES)
        vf32_store(after + at, (vf32)padding);
}

static void maximum(const ByteMaximum *given) {
    const ByteMaximum m = *given;
    const vu32 flips = sign_flips(m.is_signed);
    for (int64_t row = 0; row < m.rows; row++)
        for (int64_t at = 0; at < m.columns; at += RUN_BYTES) {
            vu32 largest = {0};
            for (int64_t tap = 0; tap < m.taps; tap++)
                largest = vu32_max_bytes(
                    largest, vu32_load_run(m.x + row * m.x_stride + tap * m.tap_stride + at, m.columns - at) ^ flips);
            vu32_store_run(m.y + row * m.columns + at, m.columns - at, largest ^ flips);
        }
}

static void quantize(uint8_t *to, int64_t to_stride, const Block *block, Coding coding) {
    const Block from = *block;
    for (int64_t row = 0; row < from.rows; row++)
        quantize_row(from.columns, to + row * to_stride, from.data + row * from.stride, coding, true);
}

static void flip_signs(int64_t count, uint8_t *to, const uint8_t *from) {
    for (int64_t at = 0; at < count; at += RUN_BYTES)
        vu32_store_run(to + at, count - at, vu32_load_run(from + at, count - at) ^ sign_flips(true));
}

static void look_up(int64_t count, uint8_t *to, const uint8_t *from, const uint8_t *table) {
    for (int64_t at = 0; at < count; at += RUN_BYTES)
        vu32_store_run(to + at, count - at, vu32_look_up(vu32_load_run(from + at, count - at), table));
}

static void range(int64_t count, const float *x, float *low, float *high) {
    vf32 least = vf32_zero(), most = vf32_zero(), nans = vf32_zero();
    FOR_VECTORS(count, {
        const vf32 next = vf32_load_part(x + at, part);
        least = vf32_min(next, least);
        most = vf32_max(next, most);
        nans = vf32_select(vf32_equal(next, next), nans, next);
    });
    *low = -vf32_largest(-least);
    *high = vf32_largest(most) + vf32_sum(nans);
}

const IntegerKernels ISA_NAME(integer_kernels) = {
    ISA_TEXT, ISA_NAME(integer_gemm),   interleave,       maximum, quantize,     flip_signs,
    range,    ISA_NAME(multiply_coded), ISA_NAME(decode), look_up, HAS_MILD_DOTS};
