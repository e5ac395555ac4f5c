/* A 3 x 3 convolution by Winograd's method: a block of tiles is transformed, multiplied point by point, and transformed
 * back, all within the cache. In a video, the frames that a filter meets stand side by side, as more channels. */
#include "backend/cpu/steps/conv.h"

/* The items are each block's parts of the panels. With several parts, all tiles are transformed first, in one block. */
typedef struct {
    ConvPlan common;
    WinogradTiles input, output;
    WindowAxis time;
    int64_t tiles, blocks, parts, product_scratch;
    Ranges ranges, shared_tiles;
} WinogradPlan;

typedef struct {
    const WinogradPlan *plan;
    float *shared_points;
} WinogradJob;

static const Packed *layout_of(const Conv *conv) { return conv->paired_points ? conv->paired_points : &conv->weights; }

static void transform_input(const WinogradPlan *p, int64_t first, int64_t end, float *points) {
    WinogradTiles tiles = p->input;
    tiles.first = first;
    tiles.count = end - first;
    for (int64_t tap = 0; tap < p->time.kernel; tap++) {
        tiles.points = points + tap * tiles.channels;
        tiles.frame = tap * p->time.dilation - p->time.pad_before;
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
    const Packed *points = p->common.conv->paired_points;
    const int64_t column = panels.first * points->width;
    for (int point = 0; point < points_of(outputs->size); point++) {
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
    static const int64_t only_tap = 0;
    const Conv *conv = p->common.conv;
    const Panel panel = panel_at(&conv->weights, index);
    const int points = points_of(conv->winograd);
    const int64_t size = point_size(conv);
    GemmPanel product = {.c = {outputs->points, outputs->count, conv->weights.width, outputs->tile_stride},
                         .a = inputs,
                         .a_stride = p->input.tile_stride,
                         .tap_offsets = &only_tap,
                         .taps = 1,
                         .depth = conv->weights.depth / WINOGRAD_TAPS,
                         .b = conv->weights.data + index * points * size,
                         .b_stride = conv->weights.width,
                         .prefetch_bytes = (int64_t)float_bytes(size)};
    product.c.columns = round_up(panel.columns, p->common.kernels->lanes);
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
    const Conv *conv = p->common.conv;
    WinogradTiles outputs = p->output;
    outputs.points = (float *)scratch + p->product_scratch;
    float *inputs = p->parts > 1 ? job->shared_points : outputs.points + points_of(outputs.size) * outputs.point_stride;
    for (int64_t item = first; item < end; item++) {
        const int64_t block = item / p->parts, part = item % p->parts;
        outputs.first = p->tiles * block / p->blocks;
        outputs.count = p->tiles * (block + 1) / p->blocks - outputs.first;
        if (p->parts == 1) transform_input(p, outputs.first, outputs.first + outputs.count, inputs);
        const Span panels = share_of(packed_panels(layout_of(conv)), part, p->parts);
        if (conv->paired_points) multiply_paired_points(p, inputs, &outputs, panels, scratch);
        for (int64_t panel = panels.first; !conv->paired_points && panel < panels.end; panel++)
            multiply_panel(p, inputs, &outputs, panel);
    }
}

static void run_winograd(const RunCtx *c, const ConvPlan *common) {
    const WinogradPlan *p = (const WinogradPlan *)common;
    const WinogradJob job = {p, c->scratch};
    if (p->parts > 1) run_ranges(c, p->shared_tiles, transform_shared, &job);
    run_ranges(c, p->ranges, convolve_blocks, &job);
}

static WinogradTiles tiles_of(const WinogradPlan *p, const Shape *image, int64_t tile_stride, int64_t block) {
    const int size = p->common.conv->winograd;
    const FlatWindow window = flat_window(&p->common.window);
    const int64_t spacing = window.down.dilation, *sides = image->dims + image->rank - 3;
    /* The padding keeps the points of one tile out of each other's cache sets. */
    return (WinogradTiles){.size = size,
                           .tiles_down = tile_count(window.down.output, size, spacing),
                           .tiles_across = tile_count(window.across.output, size, spacing),
                           .height = sides[0],
                           .width = sides[1],
                           .pixel_stride = sides[2],
                           .channels = sides[2],
                           .spacing = spacing,
                           .frames = p->time.output,
                           .tiled_frames = p->time.output,
                           .frame_step = 1,
                           .point_stride = (ceil_div(block * tile_stride, MAX_LANES) | 1) * MAX_LANES,
                           .tile_stride = tile_stride};
}

const ConvPlan *plan_winograd_conv(PlanCtx *c, const ConvPlan *common) {
    const Machine *machine = c->backend_state;
    const Packed *weights = &common->conv->weights;
    const Shape *x = &common->x->shape, *y = &common->epilogue.result->shape;
    const int size = common->conv->winograd, points = points_of(size);
    const Packed *paired = common->conv->paired_points, *layout = layout_of(common->conv);
    const int64_t tile = paired ? 8 : common->kernels->tile_rows;
    const FlatWindow window = flat_window(&common->window);
    const int64_t lanes = common->kernels->lanes, frame_channels = last_dim(x);
    const int64_t channels =
                      round_up((window.time.kernel - 1) * frame_channels + round_up(frame_channels, lanes), lanes),
                  panels = packed_panels(layout);
    WinogradPlan *p = NEW(c->arena, WinogradPlan);
    p->common = *common;
    p->common.run = run_winograd;
    p->time = window.time;
    p->tiles = y->dims[0] * p->time.output * tile_count(window.down.output, size, window.down.dilation) *
               tile_count(window.across.output, size, window.across.dilation);

    /* Weights that do not stay in the cache are read again for each block, which then has to be worth it. */
    const int64_t room = machine->cache * 3 / 4 - packed_size(weights) / WINOGRAD_TAPS * points,
                  per_tile = points * (channels + (paired ? panels : 1) * layout->width);
    const int64_t most_tiles = room >= tile * per_tile ? clamp_i64(room / per_tile / tile, 2, 4) * tile
                                                       : max_i64(machine->cache * 2 / 3 / per_tile, 5 * tile);
    p->blocks = ceil_div(p->tiles, most_tiles);
    p->parts = p->blocks == 1 && c->threads > 1 ? (paired ? min_i64(panels, c->threads) : panels) : 1;
    const double cycles = product_cycles(common->kernels, p->tiles, weights) / WINOGRAD_TAPS * points;
    if (p->parts == 1)
        p->blocks =
            min_i64(round_up(p->blocks, min_i64(ranges_for(c->threads, p->tiles, cycles).tasks, c->threads)), p->tiles);
    p->ranges = ranges_for(c->threads, p->blocks * p->parts, cycles);
    p->shared_tiles = ranges_for(c->threads, p->tiles, (double)(p->tiles * points * channels) / 4);

    const int64_t block = ceil_div(p->tiles, p->blocks);
    p->input = tiles_of(p, x, channels, block);
    p->input.pad_top = window.down.pad_before;
    p->input.pad_left = window.across.pad_before;
    p->input.frames = p->time.input;
    p->input.frame_step = p->time.stride;
    p->output = tiles_of(p, y, (paired ? ceil_div(panels, p->parts) : 1) * layout->width, block);
    p->product_scratch = product_scratch(layout, block);
    const size_t input_bytes = float_bytes(points * p->input.point_stride);
    c->worker_bytes =
        float_bytes(p->product_scratch + points * p->output.point_stride) + (p->parts == 1 ? input_bytes : 0);
    c->scratch_bytes = p->parts == 1 ? 0 : input_bytes;
    c->name = is_narrow(layout) ? "winograd 2x2 int16" : size == 2 ? "winograd 2x2" : "winograd 4x4";
    return &p->common;
}
