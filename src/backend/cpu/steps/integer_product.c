/* ConvInteger and MatMulInteger with their rescaling, as one product that reads its input in place. It reads a copy
 * if the input is signed, if windows meet the padding, or if its last word would reach past the end. */
#include "backend/cpu/steps/image.h"
#include "backend/cpu/steps/integer_weights.h"
#include "backend/cpu/steps/product.h"
#include "backend/cpu/steps/rescaling.h"
#include "backend/cpu/steps/tiles.h"

typedef struct {
    const RescalingNodes *rescaling;
    IntegerWeights weights;
} IntegerProduct;

typedef struct {
    const IntegerWeights *weights;
    RescalingPlan rescaling;
    Window window;
    Shape x, source; /* as images; the second is that of the copy, if there is one */
    Ranges copied_rows;
    Walk pixels;
    int64_t *word_offsets;
    ProductTasks tasks;
} IntegerPlan;

static bool integer_product_seeds(const Node *node) {
    return is_integer_product(node, &op_ConvInteger) || is_integer_product(node, &op_MatMulInteger);
}

static const void *compile_integer_product(CompileCtx *c, const Region *region) {
    const IntegerProduct product = {compile_rescaling(c, region), pack_integer_weights(c, region->seed)};
    return arena_copy(c->arena, &product, sizeof product);
}

static void plan_copy(PlanCtx *c, IntegerPlan *p) {
    p->source = p->x;
    for (int i = 0; i < p->window.rank; i++)
        p->source.dims[1 + i] = padded_length(&p->window.axes[i]);
    if (shape_equal(&p->source, &p->x) && p->rescaling.x->dtype == DT_U8 && p->weights->run % WORD_BYTES == 0) return;
    const int64_t bytes = shape_span(&p->source, 0, p->source.rank);
    p->copied_rows = ranges_for(c->threads, shape_span(&p->source, 0, p->window.rank), (double)bytes / 16);
    c->scratch_bytes = (size_t)bytes + WORD_BYTES;
}

static void plan_offsets(PlanCtx *c, IntegerPlan *p) {
    const IntegerWeights *w = p->weights;
    const int rank = p->window.rank;
    const Strides strides = dense_strides(&p->source);
    Shape pixels = {rank + 1, {p->x.dims[0]}}, taps = {rank + 1};
    Strides pixel_strides = {{strides.of[0]}}, tap_strides = {0};
    for (int i = 0; i < rank; i++) {
        const WindowAxis *axis = &p->window.axes[i];
        pixels.dims[1 + i] = axis->output;
        pixel_strides.of[1 + i] = axis->stride * strides.of[1 + i];
        taps.dims[i] = axis->kernel;
        tap_strides.of[i] = axis->dilation * strides.of[1 + i];
    }
    taps.dims[rank - 1] /= w->run / w->group_channels;
    taps.dims[rank] = ceil_div(w->run, WORD_BYTES);
    tap_strides.of[rank] = WORD_BYTES;
    walk_init(&p->pixels, &pixels, 1, &pixel_strides);
    p->word_offsets = list_offsets(c->arena, &taps, tap_strides);
}

static Status plan_integer_product(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const IntegerProduct *product = compiled;
    const IntegerWeights *w = &product->weights;
    IntegerPlan *p = NEW(c->arena, IntegerPlan);
    *plan = p;
    p->weights = w;
    p->rescaling = plan_rescaling(c, region, product->rescaling);
    const int64_t rows = p->rescaling.y->count / (w->layout.groups * w->layout.columns);
    const bool is_conv = region->seed->op == &op_ConvInteger;
    p->x = is_conv ? p->rescaling.x->shape : SHAPE(rows, 1, w->depth);
    p->window = (Window){1, {pointwise_axis(1)}};
    if (is_conv) TRY(image_window(c->diag, region->seed, &p->x, &p->window));
    plan_copy(c, p);
    plan_offsets(c, p);
    p->tasks = product_tasks(c, rows, &w->layout);
    c->name = is_conv ? "integer conv" : "integer matmul";
    c->flops = 2 * (double)p->rescaling.y->count * (double)w->depth;
    return OK;
}

typedef struct {
    const IntegerPlan *plan;
    uint8_t *source;
    uint8_t zero; /* as an unsigned code */
} IntegerJob;

/* The row of the input that a row of the copy holds, or -1 in the padding. */
static int64_t input_row(const IntegerPlan *p, int64_t row) {
    int64_t found = 0, stride = 1;
    for (int axis = p->window.rank - 1; axis > 0; axis--) {
        const int64_t index = row % p->source.dims[axis] - p->window.axes[axis - 1].pad_before;
        if (index < 0 || index >= p->x.dims[axis]) return -1;
        found += index * stride;
        stride *= p->x.dims[axis];
        row /= p->source.dims[axis];
    }
    return found + row * stride;
}

static void copy_padded_rows(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const IntegerJob *job = context;
    const IntegerPlan *p = job->plan;
    const Tensor *x = p->rescaling.x;
    const int across = p->window.rank;
    const int64_t channels = last_dim(&p->x), pitch = p->source.dims[across] * channels,
                  before = p->window.axes[across - 1].pad_before * channels, length = p->x.dims[across] * channels;
    for (int64_t row = first; row < end; row++) {
        uint8_t *to = job->source + row * pitch;
        const int64_t from = length ? input_row(p, row) : -1;
        memset(to, job->zero, (size_t)(from < 0 ? pitch : before));
        if (from < 0) continue;
        const uint8_t *codes = (const uint8_t *)x->data + from * length;
        if (x->dtype == DT_I8)
            p->rescaling.machine->integers->flip_signs(length, to + before, codes);
        else
            memcpy(to + before, codes, (size_t)length);
        memset(to + before + length, job->zero, (size_t)(pitch - before - length));
    }
}

static void multiply_block(const IntegerJob *job, Span rows, Span panels, bool prefetches) {
    const IntegerPlan *p = job->plan;
    const IntegerWeights *w = p->weights;
    const Packed *b = &w->layout;
    const Machine *machine = p->rescaling.machine;
    const int64_t count = rows.end - rows.first, panel_bytes = panel_size(b) * WORD_BYTES;
    int64_t row_offsets[MAX_BLOCK_ROWS];
    int32_t row_totals[MAX_BLOCK_ROWS];
    walk_offsets(&p->pixels, rows.first, count, row_offsets);
    Rescaling rescaling = bound_rescaling(&p->rescaling);
    rescaling.weight_totals.data = w->totals;
    rescaling.weight_zeros.data = w->zeros;
    rescaling.row_totals = w->zeros ? row_totals : NULL;
    BytePanel part = {count, .words = b->depth, .row_offsets = row_offsets, .word_offsets = p->word_offsets};
    for (int64_t index = panels.first; index < panels.end; index++) {
        const Panel panel = panel_at(b, index);
        part.a = job->source + panel.group * w->group_channels;
        part.order = word_order(w, index);
        if (w->zeros && (index == panels.first || index % b->group_panels == 0)) {
            part.width = machine->kernels->lanes;
            part.b = w->ones;
            machine->integers->gemm(&part,
                                    &(Rescaling){.columns = 1, .type = ELEMENTS_I32, .y = row_totals, .y_stride = 1});
        }
        part.width = b->width;
        part.b = (const int8_t *)b->data + index * panel_bytes;
        part.prefetch = part.b + panel_bytes;
        part.prefetch_bytes = prefetches && index + 1 < packed_panels(b) ? panel_bytes : 0;
        rescaling.column = panel.column;
        rescaling.columns = panel.columns;
        multiply_rescaled(&p->rescaling, &part, &rescaling, rows.first);
    }
}

static void multiply_byte_items(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const IntegerJob *job = context;
    for (int64_t item = first; item < end; item++) {
        const ProductItem part = product_item(&job->plan->tasks, &job->plan->weights->layout, item, item == first);
        for (int64_t row = part.rows.first; row < part.rows.end; row += MAX_BLOCK_ROWS)
            multiply_block(job, (Span){row, min_i64(row + MAX_BLOCK_ROWS, part.rows.end)}, part.panels,
                           part.prefetches);
    }
}

static Status run_integer_product(const RunCtx *c, const void *plan) {
    const IntegerPlan *p = plan;
    const IntegerJob job = {p, p->copied_rows.count ? c->scratch : p->rescaling.x->data,
                            unsigned_zero(input_coding(&p->rescaling))};
    run_ranges(c, p->copied_rows, copy_padded_rows, &job);
    run_ranges(c, p->tasks.ranges, multiply_byte_items, &job);
    return OK;
}

const Kernel integer_product_step = {.name = "integer product",
                                     .seeds = integer_product_seeds,
                                     .takes_producer = rescaling_takes_producer,
                                     .takes_consumer = rescaling_takes_consumer,
                                     .compile = compile_integer_product,
                                     .plan = plan_integer_product,
                                     .run = run_integer_product,
                                     .objects = padding_objection};
