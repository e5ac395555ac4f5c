/* Runs Winograd's convolution: a block of tiles is transformed, multiplied point by point, and transformed back, all
 * within the cache. */
#include "backend/cpu/steps/winograd.h"

/* The items are each block's parts of the panels. With several parts, all tiles are transformed first, in one block. */
typedef struct {
    ConvPlan common;
    const Winograd *winograd;
    WinogradTiles input, output;
    int64_t piece_steps[TILE_AXES];
    int64_t tiles, blocks, parts, product_scratch;
    Ranges ranges, shared_tiles;
} WinogradPlan;

typedef struct {
    const WinogradPlan *plan;
    float *shared_points;
} WinogradJob;

static const Packed *layout_of(const Winograd *w) { return w->paired ? w->paired : &w->point; }

/* A piece's last vector may spill into the next piece, which is written after it. */
static void transform_input(const WinogradPlan *p, int64_t first, int64_t end, float *points) {
    WinogradTiles tiles = p->input;
    tiles.first = first;
    tiles.count = end - first;
    int64_t at[TILE_AXES] = {0};
    for (int64_t piece = 0; piece < piece_count(p->winograd); piece++, next_index(TILE_AXES, p->winograd->pieces, at)) {
        tiles.points = points + piece * tiles.channels;
        for (int i = 0; i < TILE_AXES; i++)
            tiles.axes[i].start = p->input.axes[i].start + at[i] * p->piece_steps[i];
        p->common.kernels->winograd_input(&tiles, floats_of(p->common.x));
    }
}

static void transform_shared(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const WinogradJob *job = context;
    transform_input(job->plan, first, end, job->shared_points + first * job->plan->input.tile_stride);
}

static void transform_output(const WinogradPlan *p, WinogradTiles *outputs, int64_t column, int64_t columns) {
    const Epilogue whole = bound_epilogue(&p->common.epilogue), epilogue = epilogue_at(&whole, column, column);
    outputs->channels = columns;
    p->common.kernels->winograd_output(outputs, floats_of(p->common.epilogue.result) + column, &epilogue);
}

/* Point by point, so that each point's rows are scaled once for all these panels. */
static void multiply_paired_points(const WinogradPlan *p, const float *inputs, WinogradTiles *outputs, Span panels,
                                   float *scratch) {
    const Packed *points = p->winograd->paired;
    const int64_t column = panels.first * points->width;
    for (int point = 0; point < point_count(p->winograd); point++) {
        const Product product = {p->common.kernels,
                                 points[point],
                                 inputs + point * p->input.point_stride,
                                 p->input.tile_stride,
                                 .taps = 1,
                                 .c = outputs->points + point * outputs->point_stride - column,
                                 .c_stride = outputs->tile_stride,
                                 .scratch = scratch};
        product_block(&product, (Span){0, outputs->count}, panels, true);
    }
    transform_output(p, outputs, column, min_i64(panels.end * points->width, points->columns) - column);
}

static void multiply_panel(const WinogradPlan *p, const float *inputs, WinogradTiles *outputs, int64_t index) {
    const Packed *weights = &p->winograd->point;
    const Panel panel = panel_at(weights, index);
    const int points = point_count(p->winograd);
    const int64_t size = panel_size(weights);
    GemmPanel product = {
        .c = {outputs->points, outputs->count, round_up(panel.columns, p->common.kernels->lanes), outputs->tile_stride},
        .a = inputs,
        .a_stride = p->input.tile_stride,
        .tap_offsets = &only_tap,
        .taps = 1,
        .depth = weights->depth,
        .b = weights->data + index * points * size,
        .b_stride = weights->width,
        .prefetch_bytes = (int64_t)float_bytes(size)};
    for (int point = 0; point < points; point++) {
        product.prefetch = product.b + size;
        p->common.kernels->gemm(&product);
        product.a += p->input.point_stride;
        product.b += size;
        product.c.data += outputs->point_stride;
    }
    transform_output(p, outputs, panel.column, panel.columns);
}

static void convolve_blocks(const void *context, int64_t first, int64_t end, void *scratch) {
    const WinogradJob *job = context;
    const WinogradPlan *p = job->plan;
    const Winograd *w = p->winograd;
    WinogradTiles outputs = p->output;
    outputs.points = (float *)scratch + p->product_scratch;
    float *inputs = p->parts > 1 ? job->shared_points : outputs.points + point_count(w) * outputs.point_stride;
    for (int64_t item = first; item < end; item++) {
        const Span tiles = share_of(p->tiles, item / p->parts, p->blocks),
                   panels = share_of(packed_panels(layout_of(w)), item % p->parts, p->parts);
        outputs.first = tiles.first;
        outputs.count = tiles.end - tiles.first;
        if (p->parts == 1) transform_input(p, tiles.first, tiles.end, inputs);
        if (w->paired) multiply_paired_points(p, inputs, &outputs, panels, scratch);
        for (int64_t panel = panels.first; !w->paired && panel < panels.end; panel++)
            multiply_panel(p, inputs, &outputs, panel);
    }
}

static void run_winograd(const RunCtx *c, const ConvPlan *common) {
    const WinogradPlan *p = (const WinogradPlan *)common;
    const WinogradJob job = {p, c->scratch};
    if (p->parts > 1) run_ranges(c, p->shared_tiles, transform_shared, &job);
    run_ranges(c, p->ranges, convolve_blocks, &job);
}

static void plan_tiles(WinogradPlan *p) {
    const Winograd *w = p->winograd;
    const Shape *x = &p->common.x->shape, *y = &p->common.epilogue.result->shape;
    const Strides from = dense_strides(x), to = dense_strides(y);
    p->input = (WinogradTiles){w->size, w->is_line, .image_stride = from.of[0], .channels = last_dim(x)};
    p->output = (WinogradTiles){w->size, w->is_line, .image_stride = to.of[0]};
    p->tiles = y->dims[0];
    for (int i = 0; i < TILE_AXES; i++) {
        const WindowAxis axis = w->axes[i] < 0 ? pointwise_axis(1) : p->common.window.axes[w->axes[i]];
        const int own = (int)max_i64(1 + w->axes[i], 0);
        const int64_t tiles = tile_count(w, i, axis.output, axis.dilation), step = is_transformed(w, i) ? w->size : 1,
                      spacing = is_transformed(w, i) ? axis.dilation : 1;
        p->input.axes[i] = (TileAxis){tiles, axis.input, from.of[own], spacing, step * axis.stride, -axis.pad_before};
        p->output.axes[i] = (TileAxis){tiles, axis.output, to.of[own], spacing, step};
        p->piece_steps[i] = axis.dilation * (is_transformed(w, i) ? PIECE_TAPS : 1);
        p->tiles *= tiles;
    }
}

/* The padding keeps the points of one tile out of each other's cache sets. */
static void lay_out_points(WinogradTiles *tiles, int64_t tile_stride, int64_t block) {
    tiles->tile_stride = tile_stride;
    tiles->point_stride = (ceil_div(block * tile_stride, MAX_LANES) | 1) * MAX_LANES;
}

const ConvPlan *plan_winograd_conv(PlanCtx *c, const ConvPlan *common) {
    const Machine *machine = c->backend_state;
    const Winograd *w = common->conv->winograd;
    WinogradPlan *p = NEW(c->arena, WinogradPlan);
    *p = (WinogradPlan){*common, w};
    p->common.run = run_winograd;
    plan_tiles(p);
    const Packed *layout = layout_of(w);
    const int points = point_count(w), lanes = common->kernels->lanes;
    const int64_t tile = w->paired ? 8 : common->kernels->tile_rows, panels = packed_panels(layout),
                  depth = round_up(layout->depth + (-p->input.channels & (lanes - 1)), lanes);

    /* Weights that do not stay in the cache are read again for each block, which then has to be worth it. */
    const int64_t room = machine->cache * 3 / 4 - packed_size(layout) * points,
                  per_tile = points * (depth + (w->paired ? panels : 1) * layout->width);
    const int64_t most_tiles = room >= tile * per_tile ? clamp_i64(room / per_tile / tile, 2, 4) * tile
                                                       : max_i64(machine->cache * 2 / 3 / per_tile, 5 * tile);
    p->blocks = ceil_div(p->tiles, most_tiles);
    p->parts = p->blocks > 1 || c->threads == 1 ? 1 : w->paired ? min_i64(panels, c->threads) : panels;
    const double cycles = product_cycles(common->kernels, p->tiles, layout) * points;
    if (p->parts == 1)
        p->blocks =
            min_i64(round_up(p->blocks, min_i64(ranges_for(c->threads, p->tiles, cycles).tasks, c->threads)), p->tiles);
    p->ranges = ranges_for(c->threads, p->blocks * p->parts, cycles);
    p->shared_tiles = ranges_for(c->threads, p->tiles, (double)(p->tiles * points * depth) / 4);

    const int64_t block = ceil_div(p->tiles, p->blocks);
    lay_out_points(&p->input, depth, block);
    lay_out_points(&p->output, (w->paired ? ceil_div(panels, p->parts) : 1) * layout->width, block);
    p->product_scratch = product_scratch(layout, block);
    const size_t input_bytes = float_bytes(points * p->input.point_stride);
    c->worker_bytes =
        float_bytes(p->product_scratch + points * p->output.point_stride) + (p->parts == 1 ? input_bytes : 0);
    c->scratch_bytes = p->parts == 1 ? 0 : input_bytes;
    c->name = is_narrow(layout) ? "winograd 2x2 int16"
              : w->is_line      ? "winograd 1x4"
              : w->size == 2    ? "winograd 2x2"
                                : "winograd 4x4";
    return &p->common;
}
