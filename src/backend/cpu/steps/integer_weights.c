#include "backend/cpu/steps/integer_weights.h"

#include "backend/cpu/steps/coding.h"
#include "backend/cpu/steps/image.h"
#include "backend/cpu/steps/rescaling.h"

typedef struct {
    const Packed *layout;
    const uint8_t *from;
    const int64_t *sources; /* for each packed byte of a column, where it lies in the constant's; -1 for filling */
    int64_t column_stride;
    uint8_t flip;
    int32_t *totals, *orders;
} PackJob;

/* Two products with 255 fit an int16 if their weights add up to at most 128 either way. Most of trained ones do. */
static bool is_mild(const int8_t *words, int64_t width) {
    bool exceeds = false;
    for (int64_t i = 0; i < width * WORD_BYTES; i += 2)
        exceeds |= words[i] + words[i + 1] > 128 || words[i] + words[i + 1] < -128;
    return !exceeds;
}

static void order_words(const Packed *layout, const int8_t *panel, int32_t *order) {
    int32_t mild = 0;
    for (int64_t word = 0, last = layout->depth; word < layout->depth; word++)
        order[is_mild(panel + word * layout->width * WORD_BYTES, layout->width) ? ++mild : last--] = (int32_t)word;
    order[0] = mild;
}

static void pack_byte_panel(const void *context, int64_t index, int worker) {
    (void)worker;
    const PackJob job = *(const PackJob *)context;
    const Packed layout = *job.layout;
    const Panel panel = panel_at(&layout, index);
    int8_t *to = (int8_t *)(layout.data + index * panel_size(&layout));
    const uint8_t *from = job.from + panel.column * job.column_stride;
    int32_t *totals = job.totals + panel.column;
    memset(to, 0, float_bytes(panel_size(&layout)));
    memset(totals, 0, (size_t)panel.columns * sizeof *totals);
    for (int64_t k = 0; k < layout.depth * WORD_BYTES; k++) {
        const int64_t source = job.sources[k];
        int8_t *row = to + k / WORD_BYTES * layout.width * WORD_BYTES + k % WORD_BYTES;
        for (int64_t column = 0; source >= 0 && column < panel.columns; column++) {
            const int8_t weight = (int8_t)(from[source + column * job.column_stride] ^ job.flip);
            row[column * WORD_BYTES] = weight;
            totals[column] += weight;
        }
    }
    if (job.orders) order_words(&layout, to, job.orders + index * (layout.depth + 1));
}

/* A filter holds channels x taps, and is packed as taps x channels. */
static const int64_t *find_sources(Arena *arena, const IntegerWeights *w, int64_t depth_stride) {
    const int64_t channels = w->group_channels;
    const int64_t count = w->layout.depth * WORD_BYTES, filled = round_up(w->run, WORD_BYTES);
    int64_t *sources = NEW_ARRAY(arena, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        const int64_t k = i / filled * w->run + i % filled;
        sources[i] = i % filled < w->run ? (k % channels * (w->depth / channels) + k / channels) * depth_stride : -1;
    }
    return sources;
}

static const int8_t *pack_ones(CompileCtx *c, const Packed *layout, const int64_t *sources) {
    const int64_t lanes = kernels_of(c->backend_state)->lanes;
    int8_t *ones = NEW_ARRAY(c->arena, int8_t, layout->depth * lanes * WORD_BYTES);
    for (int64_t k = 0; k < layout->depth * WORD_BYTES; k++)
        ones[k / WORD_BYTES * lanes * WORD_BYTES + k % WORD_BYTES] = (int8_t)(sources[k] >= 0);
    return ones;
}

IntegerWeights pack_integer_weights(CompileCtx *c, const Node *product) {
    const Tensor *constant = product->in[PRODUCT_W]->type.constant;
    const Shape *shape = &constant->shape;
    const bool is_conv = product->op == &op_ConvInteger;
    const int64_t groups = conv_groups(product), columns = shape->dims[!is_conv], channels = shape->dims[is_conv];
    const bool joins_taps =
        is_conv && groups == 1 && ints_at(attr_ints(product->attrs, "dilations"), shape->rank - 3, 1) == 1;
    IntegerWeights w = {.depth = constant->count / columns,
                        .run = channels * (joins_taps ? last_dim(shape) : 1),
                        .group_channels = channels};
    w.layout = packed_layout(kernels_of(c->backend_state), groups, w.depth / w.run * ceil_div(w.run, WORD_BYTES),
                             columns / groups);
    const int64_t *sources = find_sources(c->scratch, &w, is_conv ? 1 : columns);
    const uint8_t flip = constant->dtype == DT_U8 ? SIGN_BIT : 0;

    /* The plain total of each column follows the panels, and then the orders. */
    const int64_t ordered = integers_of(c->backend_state)->gains_by_mild_words ? packed_panels(&w.layout) : 0;
    void **shared = compile_packing(c, product->in[PRODUCT_W], 2 * groups + joins_taps);
    const bool is_new = !*shared;
    if (is_new)
        *shared = arena_data(c->arena, float_bytes(packed_size(&w.layout) + columns + ordered * (w.layout.depth + 1)));
    w.layout.data = *shared;
    int32_t *plain_totals = (int32_t *)(w.layout.data + packed_size(&w.layout));
    int32_t *orders = ordered ? plain_totals + columns : NULL;
    w.orders = orders;
    if (is_new)
        pool_run(c->pool, packed_panels(&w.layout), pack_byte_panel,
                 &(PackJob){&w.layout, constant->data, sources, is_conv ? w.depth : 1, flip, plain_totals, orders});

    int32_t *totals = NEW_ARRAY(c->arena, int32_t, columns), *zeros = NEW_ARRAY(c->scratch, int32_t, columns);
    bool has_zeros = false;
    for (int64_t column = 0; column < columns; column++) {
        zeros[column] = weight_zero(product, column) - flip;
        totals[column] = plain_totals[column] - (int32_t)w.depth * zeros[column];
        has_zeros |= zeros[column] != 0;
    }
    w.totals = totals;
    if (!has_zeros) return w;
    w.zeros = arena_copy(c->arena, zeros, (size_t)columns * sizeof *zeros);
    w.ones = pack_ones(c, &w.layout, sources);
    return w;
}
