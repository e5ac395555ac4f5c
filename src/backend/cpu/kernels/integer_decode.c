/* Floats times weights that stay in codes of 4 or 8 bits until they are in a register. */
#include "backend/cpu/kernels/codes.h"
#include "backend/cpu/kernels/tile.h"

/* With these bits above it, a code reads as a float that is 2^23 higher. */
enum { RAISED = 0x4b000000, WORD_BITS = 32, WIDTH = PANEL_VECTORS * VF32_LANES, PREFETCHED_WORDS = 1024 };

INLINE vf32 centred_code(vu32 word, int index, vf32 raised_zero, const int bits) {
    return (vf32)((word >> (index * bits) & (BIT(bits) - 1)) | RAISED) - raised_zero;
}

INLINE void load_zeros(const CodedPanel *p, int64_t block, vf32 *zeros) {
    EACH (v, PANEL_VECTORS)
        zeros[v] = (vf32)(vu32_load_bytes(p->zeros + block * WIDTH + v * VF32_LANES, vf32_part(VF32_LANES)) | RAISED);
}

INLINE void load_words(const uint32_t *from, vu32 *words) {
    EACH (v, PANEL_VECTORS) {
        words[v] = (vu32)vf32_load((const float *)from + v * VF32_LANES);
        __builtin_prefetch(from + PREFETCHED_WORDS + v * VF32_LANES);
    }
}

INLINE void add_coded_term(Sums sums, const float *a, int64_t a_stride, const vu32 *words, int index, const vf32 *zeros,
                           const int rows, const int bits) {
    EACH (v, PANEL_VECTORS) {
        const vf32 weights = centred_code(words[v], index, zeros[v], bits);
        EACH (r, rows)
            vf32_add_product(&sums[r][v], vf32_splat(a[r * a_stride]), weights);
    }
}

INLINE void multiply_coded_rows(const CodedPanel *p, const float *a, float *c, const int rows, const int bits) {
    const int vectors = PANEL_VECTORS, per_word = WORD_BITS / bits;
    const uint32_t *from = p->words;
    FOR_TILE vf32_store(c + r * WIDTH + v * VF32_LANES, vf32_zero());
    for (int64_t block = 0, k = 0; k < p->depth; block++) {
        Sums sums;
        vf32 zeros[PANEL_VECTORS];
        FOR_TILE sums[r][v] = vf32_zero();
        load_zeros(p, block, zeros);
        const int64_t end = min_i64(k + p->block, p->depth);
        vu32 words[PANEL_VECTORS];
        for (; k + per_word <= end; k += per_word, from += WIDTH) {
            load_words(from, words);
            EACH (i, per_word)
                add_coded_term(sums, a + k + i, p->depth, words, i, zeros, rows, bits);
        }
        for (int i = 0; k < end; i++, k++) {
            load_words(from, words);
            add_coded_term(sums, a + k, p->depth, words, i, zeros, rows, bits);
        }
        FOR_TILE {
            float *total = c + r * WIDTH + v * VF32_LANES;
            vf32_store(total,
                       vf32_fma(sums[r][v], vf32_load(p->scales + block * WIDTH + v * VF32_LANES), vf32_load(total)));
        }
    }
}

void ISA_NAME(multiply_coded)(const CodedPanel *panel, int64_t count, const float *a, float *c) {
    const CodedPanel p = *panel; /* a copy, which no store can alias */
    if (p.bits == 4)
        WITH_TILE_ROWS(count, MAX_CODED_ROWS, multiply_coded_rows(&p, a, c, rows, 4));
    else
        WITH_TILE_ROWS(count, MAX_CODED_ROWS, multiply_coded_rows(&p, a, c, rows, 8));
}

INLINE void decode_rows(const CodedPanel *p, int64_t first, int64_t end, float *to, const int bits) {
    const int per_word = WORD_BITS / bits;
    for (int64_t block = first / p->block, k = first; k < end; block++) {
        vf32 zeros[PANEL_VECTORS], scales[PANEL_VECTORS];
        load_zeros(p, block, zeros);
        EACH (v, PANEL_VECTORS)
            scales[v] = vf32_load(p->scales + block * WIDTH + v * VF32_LANES);
        for (const int64_t block_end = min_i64((block + 1) * p->block, end); k < block_end; k += per_word) {
            vu32 words[PANEL_VECTORS];
            load_words(p->words + k / per_word * WIDTH, words);
            EACH (i, per_word)
                EACH (v, PANEL_VECTORS)
                    vf32_store(to + (k - first + i) * WIDTH + v * VF32_LANES,
                               centred_code(words[v], i, zeros[v], bits) * scales[v]);
        }
    }
}

void ISA_NAME(decode)(const CodedPanel *panel, int64_t first, int64_t end, float *to) {
    const CodedPanel p = *panel;
    if (p.bits == 4)
        decode_rows(&p, first, end, to, 4);
    else
        decode_rows(&p, first, end, to, 8);
}
