/* Products of bytes, and the ways between their sums, floats and codes. Integer arithmetic is unsigned, so it wraps. */
#include "backend/cpu/kernels/integer.h"

#include "backend/cpu/kernels/tile.h"

/* Without an instruction for it, the even and the odd bytes take registers of their own. */
enum { SHORTEST_TILE = HAS_BYTE_DOTS ? TILE_ROWS : 4 };

INLINE void multiply_tile(const BytePanel *p, int64_t row, const int rows, const int vectors, Prefetch *shared) {
    vu32 sums[MAX_TILE_ROWS][PANEL_VECTORS];
    FOR_TILE sums[r][v] = (vu32){0};
    const uint8_t *a[MAX_TILE_ROWS];
    EACH (r, rows)
        a[r] = p->a + p->row_offsets[row + r];
    const float *b = (const float *)p->b;
    Prefetch prefetch = *shared;
    for (const int64_t *at = p->word_offsets, *end = at + p->words; at < end; at++, b += vectors * VF32_LANES) {
        EACH (i, vectors / 2)
            prefetch_line(&prefetch);
        const int64_t offset = *at;
        vu32 weights[PANEL_VECTORS];
        EACH (v, vectors)
            weights[v] = (vu32)vf32_load(b + v * VF32_LANES);
        EACH (r, rows) {
            uint32_t word;
            memcpy(&word, a[r] + offset, sizeof word);
            EACH (v, vectors)
                vu32_add_byte_dots(&sums[r][v], (vu32){0} + word, weights[v]);
        }
    }
    *shared = prefetch;
    float *to = (float *)p->sums + row * vectors * VF32_LANES;
    FOR_TILE vf32_store(to + (r * vectors + v) * VF32_LANES, (vf32)sums[r][v]);
}

INLINE void multiply_panel(const BytePanel *p, const int vectors) {
    const int tallest = vectors == PANEL_VECTORS ? SHORTEST_TILE : MAX_TILE_ROWS;
    Prefetch prefetch = {(const char *)p->b, 0};
    if (p->prefetch_bytes && vectors > 1) {
        const int64_t requests = ceil_div(p->rows, tallest) * p->words * (vectors / 2);
        prefetch = (Prefetch){(const char *)p->prefetch, min_i64(ceil_div(p->prefetch_bytes, requests), CACHE_LINE)};
    }
    for (int64_t row = 0, count; row < p->rows; row += count) {
        count = next_tile_rows(p->rows - row, tallest);
        WITH_TILE_ROWS(count, tallest, multiply_tile(p, row, rows, vectors, &prefetch));
    }
}

/* Runs the statement with `vectors` as a constant that equals `count`, which is at most PANEL_VECTORS. */
#define WITH_VECTORS(count, ...)                                                                                       \
    EACH (fewer, PANEL_VECTORS) {                                                                                      \
        const int vectors = fewer + 1;                                                                                 \
        if (vectors == (count)) __VA_ARGS__;                                                                           \
    }

#define PANEL_OF(count)                                                                                                \
    static __attribute__((noinline)) void multiply_panel_##count(const BytePanel *p) {                                 \
        if ((count) <= PANEL_VECTORS) multiply_panel(p, count);                                                        \
    }
PANEL_OF(1)
PANEL_OF(2)
PANEL_OF(3)
PANEL_OF(4)

static void multiply(const BytePanel *panel) {
    static void (*const widths[])(const BytePanel *) = {multiply_panel_1, multiply_panel_2, multiply_panel_3,
                                                        multiply_panel_4};
    widths[panel->width / VF32_LANES - 1](panel);
}

INLINE vf32 as_floats(vu32 x) { return __builtin_convertvector((vi32)x, vf32); }

/* What a quotient is held within before it is rounded. */
typedef struct {
    vf32 low, high;
} Bounds;

INLINE Bounds code_bounds(Coding coding, float low, float high) {
    const vf32 least = vf32_splat((float)((coding.is_signed ? INT8_MIN : 0) - coding.zero)), most = least + UINT8_MAX;
    return (Bounds){vf32_clamp(vf32_splat(low / coding.scale), least, most),
                    vf32_clamp(vf32_splat(high / coding.scale), least, most)};
}

/* NaN becomes the lowest. */
INLINE vf32 saturate(vf32 x, Bounds bounds) { return vf32_min(vf32_max(x, bounds.low), bounds.high); }

INLINE void store_codes(uint8_t *to, vpart part, vf32 quotient, Bounds bounds, Coding coding) {
    vu32_store_bytes(to, part, (vu32)(saturate(quotient, bounds) + WHOLE_IN_LOW_BITS) + (uint32_t)coding.zero);
}

/* Less their zero. */
INLINE vf32 load_codes(const uint8_t *from, vpart part, Coding coding) {
    const uint32_t flip = coding.is_signed ? SIGN_BIT : 0;
    return as_floats((vu32_load_bytes(from, part) ^ flip) - ((uint32_t)coding.zero + flip));
}

INLINE vf32 load_columns(PerColumn values, int64_t column, vpart part, float fallback) {
    if (!values.data) return vf32_splat(fallback);
    if (!values.is_uniform) return vf32_load_part((const float *)values.data + column, part);
    uint32_t bits;
    memcpy(&bits, values.data, sizeof bits);
    return (vf32)((vu32){0} + bits);
}

/* `is_plain` promises a way to bytes with none of the optional stages. */
INLINE void rescale_columns(const Rescaling *p, int64_t first, const int vectors, const bool is_plain) {
    const bool gives_bytes = is_plain || p->type == ELEMENTS_U8 || p->type == ELEMENTS_I8;
    const bool rounds = !is_plain && p->rounds;
    const float unit = gives_bytes ? p->coding.scale : 1, first_unit = rounds ? p->rounded.scale : unit;
    const float reread_scale = p->reread.scale / unit, addend_scale = p->addend_coding.scale / unit, inverse = 1 / unit;
    vpart parts[PANEL_VECTORS];
    vu32 offsets[PANEL_VECTORS], zeros[PANEL_VECTORS];
    vf32 scales[PANEL_VECTORS], bias[PANEL_VECTORS], late_bias[PANEL_VECTORS];
    EACH (v, vectors) {
        const int64_t column = p->column + first + v * VF32_LANES;
        const vpart part = parts[v] = vf32_part(v == vectors - 1 ? p->columns - first - v * VF32_LANES : VF32_LANES);
        offsets[v] = (vu32)load_columns(p->offsets, column, part, 0) + (uint32_t)p->shift -
                     (vu32)load_columns(p->weight_totals, column, part, 0) * (uint32_t)p->x_zero;
        zeros[v] = (vu32)load_columns(p->weight_zeros, column, part, 0);
        scales[v] = load_columns(p->scales, column, part, 1) / first_unit;
        bias[v] = load_columns(p->bias, column, part, 0) * (1 / first_unit);
        late_bias[v] = load_columns(p->late_bias, column, part, 0) * inverse +
                       (float)(p->rounded.zero - p->reread.zero) * reread_scale;
    }
    const Bounds early = rounds ? code_bounds(p->rounded, p->early_low, p->early_high) : (Bounds){0};
    const Bounds bounds =
        gives_bytes ? code_bounds(p->coding, p->low, p->high) : (Bounds){vf32_splat(p->low), vf32_splat(p->high)};

    for (int64_t row = 0; row < p->rows; row++) {
        const int64_t at = row * p->y_stride + first, addend_at = row * p->addend_stride + first;
        vu32 sums[PANEL_VECTORS];
        vf32 x[PANEL_VECTORS];
        EACH (v, vectors)
            sums[v] =
                (vu32)vf32_load((const float *)p->sums + row * p->sums_stride + first + v * VF32_LANES) + offsets[v];
        if (!is_plain && p->row_totals) {
            EACH (v, vectors)
                sums[v] -= zeros[v] * (uint32_t)p->row_totals[row * VF32_LANES];
        }
        if (!is_plain && p->type == ELEMENTS_I32) {
            EACH (v, vectors)
                vf32_store_part((float *)p->y + at + v * VF32_LANES, parts[v], (vf32)sums[v]);
            continue;
        }
        EACH (v, vectors)
            x[v] = vf32_fma(as_floats(sums[v]), scales[v], bias[v]);
        if (rounds) {
            EACH (v, vectors)
                x[v] = vf32_fma(vf32_round(saturate(x[v], early)), vf32_splat(reread_scale), late_bias[v]);
        }
        if (!is_plain && p->coded_addend) {
            EACH (v, vectors)
                x[v] = vf32_fma(load_codes(p->coded_addend + addend_at + v * VF32_LANES, parts[v], p->addend_coding),
                                vf32_splat(addend_scale), x[v]);
        } else if (!is_plain && p->addend) {
            EACH (v, vectors)
                x[v] = vf32_fma(vf32_load_part(p->addend + addend_at + v * VF32_LANES, parts[v]), vf32_splat(inverse),
                                x[v]);
        }
        if (gives_bytes) {
            EACH (v, vectors)
                store_codes((uint8_t *)p->y + at + v * VF32_LANES, parts[v], x[v], bounds, p->coding);
        } else {
            EACH (v, vectors)
                vf32_store_part((float *)p->y + at + v * VF32_LANES, parts[v],
                                vf32_clamp(x[v], bounds.low, bounds.high));
        }
    }
}

static void rescale(const Rescaling *given) {
    const Rescaling p = *given; /* a copy, which no store can alias */
    const bool is_plain =
        (p.type == ELEMENTS_U8 || p.type == ELEMENTS_I8) && !p.row_totals && !p.rounds && !p.addend && !p.coded_addend;
    for (int64_t first = 0; first < p.columns; first += PANEL_VECTORS * VF32_LANES) {
        const int64_t count = min_i64(ceil_div(p.columns - first, VF32_LANES), PANEL_VECTORS);
        if (is_plain) {
            WITH_VECTORS(count, rescale_columns(&p, first, vectors, true));
        } else {
            WITH_VECTORS(count, rescale_columns(&p, first, vectors, false));
        }
    }
}

static void quantize(uint8_t *to, int64_t to_stride, const Block *block, Coding coding) {
    const Block from = *block;
    const Bounds bounds = code_bounds((Coding){1, coding.zero, coding.is_signed}, -INFINITY, INFINITY);
    for (int64_t row = 0; row < from.rows; row++, to += to_stride) {
        const float *x = from.data + row * from.stride;
        FOR_VECTORS(from.columns,
                    store_codes(to + at, part, vf32_load_part(x + at, part) / coding.scale, bounds, coding));
    }
}

static void dequantize(const Block *block, const uint8_t *from, int64_t from_stride, Coding coding) {
    Block to = *block;
    if (to.stride == to.columns && from_stride == to.columns) to = (Block){to.data, 1, to.rows * to.columns};
    for (int64_t row = 0; row < to.rows; row++, from += from_stride) {
        float *y = to.data + row * to.stride;
        FOR_VECTORS(to.columns, vf32_store_part(y + at, part, load_codes(from + at, part, coding) * coding.scale));
    }
}

static void flip_signs(int64_t count, uint8_t *to, const uint8_t *from) {
    int64_t at = 0;
    for (vu32 x; at + (int64_t)sizeof x <= count; at += sizeof x) {
        memcpy(&x, from + at, sizeof x);
        x ^= SIGN_BIT * 0x01010101u;
        memcpy(to + at, &x, sizeof x);
    }
    for (; at < count; at++)
        to[at] = from[at] ^ SIGN_BIT;
}

static void range(int64_t count, const float *x, float *low, float *high) {
    vf32 least = vf32_zero(), most = vf32_zero();
    FOR_VECTORS(count, {
        const vf32 next = vf32_load_part(x + at, part);
        least = vf32_min(next, least);
        most = vf32_max(next, most);
    });
    *low = -vf32_largest(-least);
    *high = vf32_largest(most);
}

const IntegerKernels ISA_NAME(integer_kernels) = {ISA_TEXT, multiply, rescale, quantize, dequantize, flip_signs, range};
