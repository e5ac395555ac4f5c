/* A convolution as one product that reads its input in place. Where windows meet the padding, it reads a padded copy
 * of one band of rows at a time, which stays in the cache. */
#include "backend/cpu/steps/conv.h"
#include "backend/cpu/steps/strided.h"

/* A loop over a shorter run costs more than a list of its elements. */
enum { LEAST_BAND_PIXELS = 192, SHORTEST_RUN = 12 };

typedef struct {
    ConvPlan common;
    Product product;
    Walk pixels;
    ProductTasks tasks;
    /* With padding, the items are each band's parts of the panels. */
    bool is_padded, is_padded_across;
    int first_spatial; /* among the input's axes */
    Shape band;        /* the padded copy */
    int64_t band_rows, image_bands, row_pixels, parts;
    int64_t band_offset; /* in the scratch memory */
} DirectPlan;

/* `source` is the input or a band of it, and `outputs` the pixels that it gives. */
static void aim_product(PlanCtx *c, DirectPlan *p, const Shape *source, const Shape *outputs) {
    const Window *window = &p->common.window;
    const bool is_planar = p->common.conv->is_planar;
    const Strides strides = dense_strides(source);
    const int64_t channels = p->common.filter->shape.dims[1];
    Strides pixel_strides = {{strides.of[0]}}, tap_strides = {0};
    Shape taps = {window->rank + 1};
    const int channel_axis = is_planar ? 0 : window->rank;
    taps.dims[channel_axis] = channels;
    tap_strides.of[channel_axis] = is_planar ? strides.of[1] : 1;
    for (int i = 0; i < window->rank; i++) {
        const int64_t stride = strides.of[p->first_spatial + i];
        pixel_strides.of[1 + i] = window->axes[i].stride * stride;
        taps.dims[is_planar + i] = window->axes[i].kernel;
        tap_strides.of[is_planar + i] = window->axes[i].dilation * stride;
    }
    walk_init(&p->pixels, outputs, 1, &pixel_strides);
    p->product.a_stride = p->pixels.step[0];
    p->product.row_starts = p->pixels.rank ? &p->pixels : NULL;
    p->product.a_group_stride = channels;

    Walk runs;
    walk_init(&runs, &taps, 1, &tap_strides);
    if (runs.step[0] == 1 && (runs.length >= SHORTEST_RUN || p->product.b.pairing)) runs.length = 1;
    p->product.taps = runs.rows * runs.length;
    int64_t *tap_offsets = arena_data(c->arena, (size_t)p->product.taps * sizeof(int64_t));
    walk_offsets(&runs, 0, p->product.taps, tap_offsets);
    p->product.tap_offsets = tap_offsets;
}

static void plan_bands(PlanCtx *c, DirectPlan *p, Shape *outputs) {
    const Window *window = &p->common.window;
    const int64_t images = outputs->dims[0], height = window->axes[0].output;
    p->row_pixels = shape_span(outputs, 2, outputs->rank);
    p->parts = min_i64(p->tasks.parts, c->threads);
    const int64_t pixels = p->parts > 1 ? MAX_BLOCK_ROWS : max_i64(p->tasks.block_rows, LEAST_BAND_PIXELS);
    p->image_bands = ceil_div(height, ceil_div(pixels, p->row_pixels));
    if (p->parts == 1 && images % c->threads)
        p->image_bands = min_i64(round_up(p->image_bands, min_i64(c->threads, p->tasks.ranges.tasks)), height);
    p->band_rows = ceil_div(height, p->image_bands);
    const double cycles = product_cycles(p->common.kernels, p->tasks.rows, &p->product.b);
    p->tasks.ranges = ranges_for(c->threads, images * p->image_bands * p->parts, cycles);

    p->band = p->common.x->shape;
    p->band.dims[0] = outputs->dims[0] = 1;
    outputs->dims[1] = p->band_rows;
    for (int i = 0; i < window->rank; i++) {
        const WindowAxis *axis = &window->axes[i];
        const int64_t reach = window_reach(axis, outputs->dims[1 + i]);
        p->band.dims[p->first_spatial + i] = i ? max_i64(reach, axis->pad_before + axis->input) : reach;
        p->is_padded_across |= i && p->band.dims[p->first_spatial + i] != axis->input;
    }
    p->band_offset = product_scratch(&p->product.b, p->band_rows * p->row_pixels);
    c->worker_bytes = float_bytes(p->band_offset + shape_span(&p->band, 0, p->band.rank));
}

/* Gives the band that starts at this input row, which may lie in the padding. */
static const float *stage_band(const DirectPlan *p, int64_t image, int64_t top, float *copy) {
    const Window *window = &p->common.window;
    const Shape *x = &p->common.x->shape;
    const Strides from = dense_strides(x), to = dense_strides(&p->band), everywhere = {0};
    const int down = p->first_spatial;
    const IndexRange inside = steps_inside(top, 1, p->band.dims[down], x->dims[down]);
    const float *source =
        floats_of(p->common.x) + image * from.of[0] + (inside.count ? top + inside.first : 0) * from.of[down];
    if (inside.count == p->band.dims[down] && !p->is_padded_across && !p->common.conv->is_planar) return source;

    Shape box = *x;
    box.dims[0] = 1;
    box.dims[down] = inside.count;
    int64_t before[MAX_RANK] = {0};
    for (int i = 0; i < window->rank; i++)
        before[down + i] = i ? window->axes[i].pad_before : inside.first;
    Slab slabs[MAX_SLABS];
    const int count = padding_slabs(&p->band, &box, before, slabs);
    for (int i = 0; i < count; i++) {
        Copy slab;
        copy_prepare(&slab, p->common.kernels, sizeof(float), &slabs[i].shape, &to, i ? &everywhere : &from);
        copy_tiles(&slab, 0, slab.tiles.count, copy + slabs[i].offset, i ? &(float){0} : source);
    }
    return copy;
}

typedef struct {
    const DirectPlan *plan;
    const Product *product;
} BandJob;

static void multiply_bands(const void *context, int64_t first, int64_t end, void *scratch) {
    const BandJob *job = context;
    const DirectPlan *p = job->plan;
    const WindowAxis *down = &p->common.window.axes[0];
    const int64_t panels = packed_panels(&p->product.b), bands = p->tasks.ranges.count / p->parts;
    Product product = *job->product;
    product.scratch = scratch;
    product.is_cold = p->tasks.is_cold;
    for (int64_t item = first; item < end; item++) {
        const int64_t part = item / bands, image = item % bands / p->image_bands, band = item % p->image_bands;
        const Span share = share_of(down->output, band, p->image_bands);
        const int64_t row = share.first, rows = share.end - row;
        const int64_t offset = (image * down->output + row) * p->row_pixels * product.c_stride;
        product.a = stage_band(p, image, row * down->stride - down->pad_before, product.scratch + p->band_offset);
        product.c = job->product->c + offset;
        product.epilogue = epilogue_at(&job->product->epilogue, offset, 0);
        product_block(&product, (Span){0, rows * p->row_pixels}, share_of(panels, part, p->parts),
                      item == first || !p->tasks.weights_stay);
    }
}

static void multiply_gated(const RunCtx *c, const DirectPlan *p, Product product) {
    product.gates = floats_of(p->common.gates);
    for (int64_t image = 0; image < p->common.x->shape.dims[0]; image++) {
        product_run(c, &product, &p->tasks);
        product.gates += product.b.depth;
        product.a += p->tasks.rows * product.b.depth;
        product.c += p->tasks.rows * product.c_stride;
        product.epilogue = epilogue_at(&product.epilogue, p->tasks.rows * product.c_stride, 0);
    }
}

static void run_direct(const RunCtx *c, const ConvPlan *common) {
    const DirectPlan *p = (const DirectPlan *)common;
    Product product = p->product;
    product.a = floats_of(common->x);
    product.c = floats_of(common->epilogue.result);
    product.epilogue = bound_epilogue(&common->epilogue);
    if (!product.b.data) {
        Unpacked filter = common->conv->filter;
        filter.data = common->filter->data;
        product.b.data = c->scratch;
        pack_panels(common->kernels, c->pool, &product.b, &filter);
    }
    if (p->is_padded)
        run_ranges(c, p->tasks.ranges, multiply_bands, &(BandJob){p, &product});
    else if (common->gates)
        multiply_gated(c, p, product);
    else
        product_run(c, &product, &p->tasks);
}

const ConvPlan *plan_direct_conv(PlanCtx *c, const ConvPlan *common) {
    const Packed *weights = &common->conv->weights;
    DirectPlan *p = NEW(c->arena, DirectPlan);
    p->common = *common;
    p->common.run = run_direct;
    p->product = dense_product(common->kernels, weights);
    p->first_spatial = common->conv->is_planar ? 2 : 1;
    Shape outputs = common->epilogue.result->shape;
    outputs.rank--;
    p->tasks = product_tasks(c, shape_span(&outputs, common->gates ? 1 : 0, outputs.rank), weights);
    if (common->gates) c->worker_bytes += float_bytes(gate_scratch(weights, p->tasks.block_rows));
    for (const WindowAxis *axis = common->window.axes; axis < common->window.axes + common->window.rank; axis++)
        p->is_padded |= axis->pad_before || window_reach(axis, axis->output) > axis->input;
    if (p->is_padded) plan_bands(c, p, &outputs);
    aim_product(c, p, p->is_padded ? &p->band : &common->x->shape, &outputs);
    if (!weights->data) c->scratch_bytes = float_bytes(packed_size(weights));
    return &p->common;
}
