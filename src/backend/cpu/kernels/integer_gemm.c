/* The register tile behind every product of bytes, and the way from its sums to the output. Integer arithmetic is
 * unsigned, so that it wraps. */
#include "backend/cpu/kernels/codes.h"
#include "backend/cpu/kernels/tile.h"

/* Without an instruction for it, the even and the odd bytes take registers of their own. */
enum { SHORTEST_TILE = HAS_BYTE_DOTS ? TILE_ROWS : 4 };

typedef vu32 WholeSums[MAX_TILE_ROWS][PANEL_VECTORS];

/* A Rescaling's numbers for the columns of one panel, in units of the codes that they lead to. */
typedef struct {
    vu32 offsets[PANEL_VECTORS], zeros[PANEL_VECTORS];
    vf32 scales[PANEL_VECTORS], bias[PANEL_VECTORS], late_bias[PANEL_VECTORS];
    Saturation early, last;
    float reread_scale, addend_scale;
} Columns;

INLINE bool gives_bytes(const Rescaling *p) { return p->type == ELEMENTS_U8 || p->type == ELEMENTS_I8; }
INLINE vpart column_part(const Rescaling *p, int v) { return vf32_part(max_i64(p->columns - v * VF32_LANES, 0)); }

INLINE vf32 load_columns(const Rescaling *p, PerColumn values, int v, float fallback) {
    if (!values.data) return vf32_splat(fallback);
    if (!values.is_uniform)
        return vf32_load_part((const float *)values.data + p->column + v * VF32_LANES, column_part(p, v));
    uint32_t bits;
    memcpy(&bits, values.data, sizeof bits);
    return (vf32)((vu32){0} + bits);
}

static void prepare_columns(const Rescaling *p, int64_t vectors, Columns *c) {
    const float unit = gives_bytes(p) ? p->coding.scale : 1, first_unit = p->rounds ? p->rounded.scale : unit;
    c->reread_scale = p->reread.scale / unit;
    c->addend_scale = (p->coded_addend ? p->addend_coding.scale : 1) / unit;
    c->last = gives_bytes(p) ? saturation_of(p->coding, p->low, p->high)
                             : (Saturation){vf32_splat(p->low), vf32_splat(p->high)};
    if (p->rounds) c->early = saturation_of(p->rounded, p->early_low, p->early_high);
    for (int v = 0; v < vectors; v++) {
        c->offsets[v] = (vu32)load_columns(p, p->offsets, v, 0) -
                        (vu32)load_columns(p, p->weight_totals, v, 0) * (uint32_t)p->x_zero;
        c->zeros[v] = (vu32)load_columns(p, p->weight_zeros, v, 0);
        c->scales[v] = load_columns(p, p->scales, v, 1) / first_unit;
        c->bias[v] = load_columns(p, p->bias, v, 0) * (1 / first_unit);
        c->late_bias[v] = load_columns(p, p->late_bias, v, 0) * (1 / unit) +
                          (float)(p->rounded.zero - p->reread.zero) * c->reread_scale;
    }
}

INLINE void rescale_row(const Rescaling *p, const Columns *c, const vu32 *given, int64_t row, const int vectors) {
    const int64_t at = row * p->y_stride, addend_at = row * p->addend_stride;
    vu32 sums[PANEL_VECTORS];
    vf32 x[PANEL_VECTORS];
    EACH (v, vectors)
        sums[v] = given[v];
    if (p->row_totals) {
        EACH (v, vectors)
            sums[v] -= c->zeros[v] * (uint32_t)p->row_totals[row];
    }
    EACH (v, vectors)
        x[v] = vf32_fma(as_floats(sums[v]), c->scales[v], c->bias[v]);
    if (p->rounds) {
        EACH (v, vectors)
            x[v] = vf32_fma(vf32_round(vf32_min(vf32_max(x[v], c->early.low), c->early.high)),
                            vf32_splat(c->reread_scale), c->late_bias[v]);
    }
    if (p->coded_addend) {
        EACH (v, vectors)
            x[v] =
                vf32_fma(load_codes(p->coded_addend + addend_at + v * VF32_LANES, column_part(p, v), p->addend_coding),
                         vf32_splat(c->addend_scale), x[v]);
    } else if (p->addend) {
        EACH (v, vectors)
            x[v] = vf32_fma(vf32_load_part(p->addend + addend_at + v * VF32_LANES, column_part(p, v)),
                            vf32_splat(c->addend_scale), x[v]);
    }
    if (gives_bytes(p)) {
        store_codes((uint8_t *)p->y + at, p->columns, x, vectors, &c->last);
        return;
    }
    EACH (v, vectors)
        vf32_store_part((float *)p->y + at + v * VF32_LANES, column_part(p, v),
                        p->type == ELEMENTS_I32 ? (vf32)sums[v] : vf32_clamp(x[v], c->last.low, c->last.high));
}

INLINE void add_word(WholeSums sums, const uint8_t *const *a, int64_t offset, const float *b, const int rows,
                     const int vectors, const bool is_depthwise, const bool is_mild) {
    vu32 weights[PANEL_VECTORS];
    EACH (v, vectors)
        weights[v] = (vu32)vf32_load(b + v * VF32_LANES);
    EACH (r, rows) {
        float word; /* a float is broadcast straight from memory */
        memcpy(&word, a[r] + offset, sizeof word);
        EACH (v, vectors) {
            const vu32 x =
                is_depthwise ? (vu32)vf32_load((const float *)(a[r] + offset + v * RUN_BYTES)) : (vu32)vf32_splat(word);
            (is_mild ? vu32_add_mild_dots : vu32_add_byte_dots)(&sums[r][v], x, weights[v]);
        }
    }
}

/* What one call works on: copies, which no store can alias. */
typedef struct {
    BytePanel panel;
    Rescaling rescaling;
    bool is_plain; /* it leads to bytes, with none of the optional stages */
    Prefetch prefetch;
} Job;

/* Sums that are not plain are left in `pending`. */
INLINE void multiply_tile(Job *job, const Columns *c, WholeSums pending, int64_t row, const int rows,
                          const int vectors) {
    const BytePanel *p = &job->panel;
    WholeSums sums;
    FOR_TILE sums[r][v] = c->offsets[v];
    const uint8_t *a[MAX_TILE_ROWS];
    EACH (r, rows)
        a[r] = p->a + p->row_offsets[row + r];
    const float *b = (const float *)p->b;
    const int64_t *at = p->word_offsets, *end = at + p->words;
    if (p->is_depthwise) {
        do
            add_word(sums, a, *at, b, rows, vectors, true, false);
        while (b += vectors * VF32_LANES, ++at < end);
    } else if (HAS_MILD_DOTS && p->order[0] > p->words / 4) {
        const int32_t *word = p->order + 1;
        Prefetch prefetch = job->prefetch;
        for (const int32_t *last = word + p->order[0]; word < last; word++) {
            EACH (i, vectors / 2)
                prefetch_line(&prefetch);
            add_word(sums, a, at[*word], b + (int64_t)*word * vectors * VF32_LANES, rows, vectors, false, true);
        }
        job->prefetch = prefetch;
        for (; word <= p->order + p->words; word++)
            add_word(sums, a, at[*word], b + (int64_t)*word * vectors * VF32_LANES, rows, vectors, false, false);
    } else {
        Prefetch prefetch = job->prefetch;
        do {
            EACH (i, vectors / 2)
                prefetch_line(&prefetch);
            add_word(sums, a, *at, b, rows, vectors, false, false);
        } while (b += vectors * VF32_LANES, ++at < end);
        job->prefetch = prefetch;
    }
    if (!job->is_plain) {
        FOR_TILE pending[r][v] = sums[r][v];
        return;
    }
    const Rescaling *to = &job->rescaling;
    EACH (r, rows) {
        vf32 x[PANEL_VECTORS];
        EACH (v, vectors)
            x[v] = vf32_fma(as_floats(sums[r][v]), c->scales[v], c->bias[v]);
        store_codes((uint8_t *)to->y + (row + r) * to->y_stride, to->columns, x, vectors, &c->last);
    }
}

INLINE void multiply_panel(const BytePanel *p, const Rescaling *r, const int vectors) {
    const int tallest = vectors == PANEL_VECTORS ? SHORTEST_TILE : MAX_TILE_ROWS;
    Job job = {*p,
               *r,
               gives_bytes(r) && !r->row_totals && !r->rounds && !r->addend && !r->coded_addend,
               {(const char *)p->b, 0}};
    if (p->prefetch_bytes && vectors > 1) {
        const int64_t requests = ceil_div(p->rows, tallest) * p->words * (vectors / 2);
        job.prefetch =
            (Prefetch){(const char *)p->prefetch, min_i64(ceil_div(p->prefetch_bytes, requests), CACHE_LINE)};
    }
    Columns columns;
    prepare_columns(r, vectors, &columns);
    for (int64_t row = 0, count; row < job.panel.rows; row += count) {
        WholeSums pending;
        count = next_tile_rows(job.panel.rows - row, tallest);
        for (int64_t i = row + count; i < row + 2 * count && job.rescaling.coded_addend; i++)
            __builtin_prefetch(job.rescaling.coded_addend + i * job.rescaling.addend_stride);
        WITH_TILE_ROWS(count, tallest, multiply_tile(&job, &columns, pending, row, rows, vectors));
        for (int64_t i = 0; i < count && !job.is_plain; i++)
            rescale_row(&job.rescaling, &columns, pending[i], row + i, vectors);
    }
}

#define PANEL_OF(count)                                                                                                \
    static void multiply_panel_##count(const BytePanel *p, const Rescaling *rescaling) {                               \
        if ((count) <= PANEL_VECTORS) multiply_panel(p, rescaling, count);                                             \
    }
PANEL_OF(1)
PANEL_OF(2)
PANEL_OF(3)
PANEL_OF(4)

void ISA_NAME(integer_gemm)(const BytePanel *panel, const Rescaling *rescaling) {
    static void (*const widths[])(const BytePanel *, const Rescaling *) = {multiply_panel_1, multiply_panel_2,
                                                                           multiply_panel_3, multiply_panel_4};
    widths[panel->width / VF32_LANES - 1](panel, rescaling);
}
