/* A depthwise ConvInteger with its rescaling. Four rows of the input at a time are interleaved into words, in the
 * first-level cache, so that one instruction of the integer GEMM kernel takes a column of the window. */
#include "backend/cpu/steps/image.h"
#include "backend/cpu/steps/packed.h"
#include "backend/cpu/steps/rescaling.h"
#include "backend/cpu/steps/tiles.h"

enum { BAND_BYTES = 24 << 10 };

/* A weight less its zero point may not fit in a byte. It is then the sum of several terms, which are taps of their
 * own: the words of a channel are terms x groups of four rows x columns of the window. */
typedef struct {
    const RescalingNodes *rescaling;
    Packed weights; /* with a word in the place of each float */
    int64_t terms, row_groups;
    int32_t *totals;
} Filter;

/* The items are the panels of each band of output rows, which count across the images. */
typedef struct {
    const Filter *filter;
    RescalingPlan rescaling;
    FlatWindow window;
    int64_t rows, bands, padded_width;
    int64_t *row_offsets, *word_offsets;
    Ranges ranges;
} FilterPlan;

static bool integer_depthwise_seeds(const Node *node) {
    return is_integer_product(node, &op_ConvInteger) && is_depthwise(node);
}

static void pack_filter(const Filter *f, const int64_t *centred, int64_t height, int64_t width) {
    const Packed *b = &f->weights;
    memset(b->data, 0, float_bytes(packed_size(b)));
    for (int64_t channel = 0; channel < b->columns; channel++) {
        int8_t *words = (int8_t *)(b->data + channel / b->width * panel_size(b) + channel % b->width);
        for (int64_t y = 0; y < height; y++)
            for (int64_t x = 0; x < width; x++) {
                int64_t rest = *centred++;
                f->totals[channel] += (int32_t)rest;
                for (int64_t group = y / WORD_BYTES; rest; group += f->row_groups) {
                    const int64_t term = clamp_i64(rest, INT8_MIN, INT8_MAX);
                    words[(group * width + x) * b->width * WORD_BYTES + y % WORD_BYTES] = (int8_t)term;
                    rest -= term;
                }
            }
    }
}

static const void *compile_integer_depthwise(CompileCtx *c, const Region *region) {
    const Node *node = region->seed;
    const Tensor *codes = node->in[PRODUCT_W]->type.constant;
    const int64_t channels = codes->shape.dims[0], taps = codes->count / channels, width = last_dim(&codes->shape);
    Filter *f = NEW(c->arena, Filter);
    *f = (Filter){compile_rescaling(c, region), .terms = 1, .row_groups = ceil_div(taps / width, WORD_BYTES),
                  .totals = NEW_ARRAY(c->arena, int32_t, channels)};
    int64_t *centred = tensor_ints(c->scratch, codes);
    for (int64_t channel = 0; channel < channels; channel++)
        for (int64_t i = channel * taps, zero = weight_zero(node, channel); i < (channel + 1) * taps; i++) {
            centred[i] -= zero;
            f->terms = max_i64(f->terms, max_i64(ceil_div(centred[i], INT8_MAX), ceil_div(-centred[i], -INT8_MIN)));
        }
    compile_absorb(c, node->in[PRODUCT_W]);
    f->weights = packed_layout(kernels_of(c->backend_state), 1, f->terms * f->row_groups * width, channels);
    f->weights.data = arena_data(c->arena, float_bytes(packed_size(&f->weights)));
    pack_filter(f, centred, taps / width, width);
    return f;
}

static Status plan_integer_depthwise(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const Filter *f = compiled;
    FilterPlan *p = NEW(c->arena, FilterPlan);
    *plan = p;
    *p = (FilterPlan){f, plan_rescaling(c, region, f->rescaling)};
    Window window;
    TRY(image_window(c->diag, region->seed, &p->rescaling.x->shape, &window));
    p->window = flat_window(&window);
    const WindowAxis *down = &p->window.down, *across = &p->window.across;
    const Tensor *y = p->rescaling.y;
    p->rows = y->shape.dims[0] * down->output;
    p->padded_width = padded_length(across);
    const int64_t pixel = f->weights.width * WORD_BYTES, pitch = p->padded_width * pixel, row = f->row_groups * pitch;
    const double cycles = (double)y->count * (double)(f->weights.depth + 4) / kernels_of(c->backend_state)->lanes;
    p->bands = ceil_div(p->rows, max_i64(BAND_BYTES / row, 1));
    if (ranges_for(c->threads, INT32_MAX, cycles).tasks > 1) p->bands = round_up(p->bands, c->threads);
    p->bands = max_i64(min_i64(p->bands, p->rows), 1);
    p->ranges = ranges_for(c->threads, p->bands * packed_panels(&f->weights), cycles);

    const int64_t band_rows = ceil_div(p->rows, p->bands);
    p->row_offsets =
        list_offsets(c->arena, &SHAPE(band_rows, across->output), (Strides){{row, across->stride * pixel}});
    p->word_offsets = list_offsets(c->arena, &SHAPE(f->terms, f->row_groups, across->kernel),
                                   (Strides){{0, pitch, across->dilation * pixel}});
    c->worker_bytes = (size_t)(band_rows * row);
    c->flops = 2 * (double)y->count * (double)down->kernel * (double)across->kernel;
    return OK;
}

static void interleave_band(const FilterPlan *p, Span rows, Panel panel, WordRow *words) {
    const WindowAxis *down = &p->window.down;
    const int64_t pitch = words->pixels * words->from_stride;
    words->channels = panel.columns;
    for (int64_t row = rows.first, image = row / down->output, own = row % down->output; row < rows.end; row++) {
        for (int64_t first = 0; first < down->kernel; first += WORD_BYTES) {
            for (int i = 0; i < WORD_BYTES; i++) {
                const int64_t y = own * down->stride - down->pad_before + (first + i) * down->dilation;
                const bool is_inside = first + i < down->kernel && y >= 0 && y < down->input && pitch;
                const int64_t offset = (image * down->input + y) * pitch + panel.column;
                words->from[i] = is_inside ? (const uint8_t *)p->rescaling.x->data + offset : NULL;
            }
            p->rescaling.machine->integers->interleave(words);
            words->to += p->padded_width * words->width * WORD_BYTES;
        }
        if (++own == down->output) own = 0, image++;
    }
}

static void filter_bands(const void *job, int64_t first, int64_t end, void *scratch) {
    const FilterPlan *p = job;
    const Packed *b = &p->filter->weights;
    const WindowAxis *across = &p->window.across;
    WordRow words = {.width = b->width,
                     .from_stride = b->columns,
                     .before = across->pad_before,
                     .pixels = across->input,
                     .after = p->padded_width - across->pad_before - across->input,
                     .coding = input_coding(&p->rescaling)};
    Rescaling rescaling = bound_rescaling(&p->rescaling);
    rescaling.weight_totals.data = p->filter->totals;
    for (int64_t item = first; item < end; item++) {
        const int64_t index = item % packed_panels(b);
        const Span rows = share_of(p->rows, item / packed_panels(b), p->bands);
        const Panel panel = panel_at(b, index);
        words.to = scratch;
        interleave_band(p, rows, panel, &words);
        rescaling.column = panel.column;
        rescaling.columns = panel.columns;
        const BytePanel part = {(rows.end - rows.first) * across->output,
                                b->width,
                                b->depth,
                                true,
                                scratch,
                                p->row_offsets,
                                p->word_offsets,
                                (const int8_t *)(b->data + index * panel_size(b)),
                                .prefetch = scratch};
        multiply_rescaled(&p->rescaling, &part, &rescaling, rows.first * across->output);
    }
}

static Status run_integer_depthwise(const RunCtx *c, const void *plan) {
    run_ranges(c, ((const FilterPlan *)plan)->ranges, filter_bands, plan);
    return OK;
}

const Kernel integer_depthwise_step = {.name = "integer depthwise",
                                       .seeds = integer_depthwise_seeds,
                                       .takes_producer = rescaling_takes_producer,
                                       .takes_consumer = rescaling_takes_consumer,
                                       .compile = compile_integer_depthwise,
                                       .plan = plan_integer_depthwise,
                                       .run = run_integer_depthwise,
                                       .objects = padding_objection};
