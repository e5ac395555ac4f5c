/* A 3 x 3 convolution by Winograd's method: a block of tiles is transformed, multiplied point by point, and transformed
 * back, all within the cache. */
#include "backend/cpu/steps/conv.h"

#include <math.h>

enum { TAPS = 9, ASSUMED_SIDE = 64 };

static int points_of(int size) { return (size + 2) * (size + 2); }

/* Larger tiles need fewer multiplications but more weights, and on a small image reading those takes longest. */
static double estimate_cycles(const Machine *machine, int size, const Shape *filter, const Shape *y) {
    const CpuKernels *kernels = machine->kernels;
    const double floats_per_cycle = 2, transform_cycles_per_point = 2.5;
    double rows = dim_is_const(y->dims[0]) ? (double)y->dims[0] : 1;
    for (int i = 1; i <= 2; i++)
        rows *= (double)ceil_div(dim_is_const(y->dims[i]) ? y->dims[i] : ASSUMED_SIDE, size ? size : 1);
    const double in = (double)filter->dims[1], out = (double)round_up(filter->dims[0], kernels->lanes);
    const double points = size ? points_of(size) : TAPS;
    const Packed direct = packed_layout(kernels, 1, TAPS * filter->dims[1], filter->dims[0]);
    const double multiplying =
        rows * (size ? points * (in + 6) * out / kernels->lanes / 2
                     : row_cycles(machine, &direct, (Operand){DIM_UNKNOWN, 3 * filter->dims[1]}));
    const double reading = points * in * out / floats_per_cycle / (!size && machine->narrows ? 2 : 1);
    const double vectors = (double)ceil_div(filter->dims[1], kernels->lanes) + out / kernels->lanes;
    return fmax(multiplying, reading) + fmin(multiplying, reading) / 3 +
           (size ? rows * points * vectors * transform_cycles_per_point : 0);
}

int choose_winograd(const Machine *machine, const Node *node) {
    const Shape *filter = conv_filter(node), *y = &node->out[0]->type.shape;
    if (filter->rank != 4 || filter->dims[2] != 3 || filter->dims[3] != 3 || conv_groups(node) > 1) return 0;
    for (int i = 0; i < 2; i++)
        if (ints_at(attr_ints(node->attrs, "strides"), i, 1) > 1 ||
            ints_at(attr_ints(node->attrs, "dilations"), i, 1) > 1)
            return 0;
    int best = 0;
    for (int size = 2; size <= 4; size += 2)
        if (estimate_cycles(machine, size, filter, y) < estimate_cycles(machine, best, filter, y)) best = size;
    return best;
}

typedef struct {
    const CpuKernels *kernels;
    const Conv *conv;
    Unpacked filter;
} WeightsJob;

static int64_t point_size(const Conv *conv) { return panel_size(&conv->weights) / TAPS; }

/* The taps are packed into the first points, and each vector of them is read before its points are written. */
static void transform_panel(const void *context, int64_t index, int worker) {
    (void)worker;
    const WeightsJob *job = context;
    const Conv *conv = job->conv;
    float *points = conv->weights.data + index * points_of(conv->winograd) * point_size(conv);
    pack_panel(job->kernels, &conv->weights, index, &job->filter, points);
    job->kernels->winograd_weights(conv->winograd, point_size(conv), points, points);
}

void pack_winograd(CompileCtx *c, const Value *filter, Conv *conv) {
    void **shared = compile_packing(c, filter, conv->winograd == 2 ? AS_WINOGRAD_2 : AS_WINOGRAD_4);
    const int64_t panels = packed_panels(&conv->weights);
    const bool is_new = !*shared;
    if (is_new) *shared = arena_data(c->arena, float_bytes(panels * points_of(conv->winograd) * point_size(conv)));
    conv->weights.data = *shared;
    WeightsJob job = {kernels_of(c->backend_state), conv, conv->filter};
    job.filter.data = filter->type.constant->data;
    if (is_new) pool_run(c->pool, panels, transform_panel, &job);
}

/* The items are each block's parts of the panels. With several parts, all tiles are transformed first, in one block. */
typedef struct {
    ConvPlan common;
    WinogradTiles input, output;
    int64_t tiles, blocks, parts;
    Ranges ranges, shared_tiles;
} WinogradPlan;

typedef struct {
    const WinogradPlan *plan;
    float *shared_points;
} WinogradJob;

static void transform_input(const WinogradPlan *p, int64_t first, int64_t end, float *points) {
    WinogradTiles tiles = p->input;
    tiles.first = first;
    tiles.count = end - first;
    tiles.points = points;
    p->common.kernels->winograd_input(&tiles, floats_of(p->common.x));
}

static void transform_shared(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const WinogradJob *job = context;
    transform_input(job->plan, first, end, job->shared_points + first * job->plan->input.tile_stride);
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
                         .depth = p->input.channels,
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
    const Epilogue whole = bound_epilogue(&p->common.epilogue),
                   epilogue = epilogue_at(&whole, panel.column, panel.column);
    outputs->channels = panel.columns;
    p->common.kernels->winograd_output(outputs, floats_of(p->common.epilogue.result) + panel.column, &epilogue);
}

static void convolve_blocks(const void *context, int64_t first, int64_t end, void *scratch) {
    const WinogradJob *job = context;
    const WinogradPlan *p = job->plan;
    const int64_t panels = packed_panels(&p->common.conv->weights);
    WinogradTiles outputs = p->output;
    outputs.points = scratch;
    float *inputs = p->parts > 1 ? job->shared_points : outputs.points + points_of(outputs.size) * outputs.point_stride;
    for (int64_t item = first; item < end; item++) {
        const int64_t block = item / p->parts, part = item % p->parts;
        outputs.first = p->tiles * block / p->blocks;
        outputs.count = p->tiles * (block + 1) / p->blocks - outputs.first;
        if (p->parts == 1) transform_input(p, outputs.first, outputs.first + outputs.count, inputs);
        for (int64_t panel = panels * part / p->parts; panel < panels * (part + 1) / p->parts; panel++)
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
    const WindowAxis *axes = p->common.window.axes;
    /* The padding keeps the points of one tile out of each other's cache sets. */
    return (WinogradTiles){.size = size,
                           .tiles_down = ceil_div(axes[0].output, size),
                           .tiles_across = ceil_div(axes[1].output, size),
                           .height = image->dims[1],
                           .width = image->dims[2],
                           .pixel_stride = image->dims[3],
                           .channels = image->dims[3],
                           .point_stride = (ceil_div(block * tile_stride, MAX_LANES) | 1) * MAX_LANES,
                           .tile_stride = tile_stride};
}

const ConvPlan *plan_winograd_conv(PlanCtx *c, const ConvPlan *common) {
    const Machine *machine = c->backend_state;
    const Packed *weights = &common->conv->weights;
    const Shape *x = &common->x->shape, *y = &common->epilogue.result->shape;
    const int size = common->conv->winograd, points = points_of(size), tile = common->kernels->tile_rows;
    const int64_t channels = round_up(x->dims[3], common->kernels->lanes), panels = packed_panels(weights);
    WinogradPlan *p = NEW(c->arena, WinogradPlan);
    p->common = *common;
    p->common.run = run_winograd;
    p->tiles = y->dims[0] * ceil_div(y->dims[1], size) * ceil_div(y->dims[2], size);

    /* Weights that do not stay in the cache are read again for each block, which then has to be worth it. */
    const int64_t room = machine->cache * 3 / 4 - packed_size(weights) / TAPS * points,
                  per_tile = points * (channels + weights->width);
    const int64_t most_tiles = room >= tile * per_tile ? clamp_i64(room / per_tile / tile, 2, 4) * tile
                                                       : max_i64(machine->cache * 2 / 3 / per_tile, 5 * tile);
    p->blocks = ceil_div(p->tiles, most_tiles);
    p->parts = p->blocks == 1 && c->threads > 1 ? panels : 1;
    const double cycles = product_cycles(common->kernels, p->tiles, weights) / TAPS * points;
    if (p->parts == 1)
        p->blocks =
            min_i64(round_up(p->blocks, min_i64(ranges_for(c->threads, p->tiles, cycles).tasks, c->threads)), p->tiles);
    p->ranges = ranges_for(c->threads, p->blocks * p->parts, cycles);
    p->shared_tiles = ranges_for(c->threads, p->tiles, (double)(p->tiles * points * channels) / 4);

    const int64_t block = ceil_div(p->tiles, p->blocks);
    p->input = tiles_of(p, x, channels, block);
    p->input.pad_top = common->window.axes[0].pad_before;
    p->input.pad_left = common->window.axes[1].pad_before;
    p->output = tiles_of(p, y, weights->width, block);
    const size_t input_bytes = float_bytes(points * p->input.point_stride);
    c->worker_bytes = float_bytes(points * p->output.point_stride) + (p->parts == 1 ? input_bytes : 0);
    c->scratch_bytes = p->parts == 1 ? 0 : input_bytes;
    c->name = size == 2 ? "winograd 2x2" : "winograd 4x4";
    return &p->common;
}
