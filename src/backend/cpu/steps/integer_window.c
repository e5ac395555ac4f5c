/* A depthwise ConvInteger with its rescaling, or MaxPool on bytes. The f32 window kernel does both exactly, on a few
 * rows of a few channels that are widened into the first-level cache. */
#include "backend/cpu/steps/image.h"
#include "backend/cpu/steps/product.h"
#include "backend/cpu/steps/rescaling.h"

/* With at most this many taps, a sum that starts from WHOLE_IN_LOW_BITS keeps its exponent. */
enum { MOST_TAPS = 64, SLICE_FLOATS = 8192, NARROWEST_SLICE = 32, WIDEST_SLICE = 256 };

typedef struct {
    const RescalingNodes *rescaling;
    Packed weights; /* less their zero points */
    float start[WIDEST_SLICE];
} Filter;

/* The items are the rows of the output, across the images, for each slice of the channels of each piece of them. */
typedef struct {
    const Filter *filter; /* NULL for MaxPool, which has only the machine, x and y of its rescaling */
    RescalingPlan rescaling;
    FlatWindow window;
    int64_t rows, channels, slice_width, slices, pieces, ring_rows;
    Ranges ranges;
} ByteWindowPlan;

static bool integer_window_seeds(const Node *node) {
    if (node->op == &op_MaxPool)
        return node->out_count == 1 && is_channels_last(node->attrs) && is_bytes(node->in[0]) &&
               value_rank(node->in[0]) <= 4;
    if (!is_integer_product(node, &op_ConvInteger)) return false;
    const Shape *filter = conv_filter(node);
    return filter->rank <= 4 && filter->dims[1] == 1 && filter->dims[0] == conv_groups(node) && filter->dims[0] > 1 &&
           shape_span(filter, 2, filter->rank) <= MOST_TAPS;
}

static bool window_takes_consumer(const Region *region, const Node *consumer) {
    return region->seed->op == &op_ConvInteger && rescaling_takes_consumer(region, consumer);
}

static bool window_takes_producer(const Region *region, const Node *producer) {
    return region->seed->op == &op_ConvInteger && rescaling_takes_producer(region, producer);
}

static const void *compile_integer_window(CompileCtx *c, const Region *region) {
    const Node *node = region->seed;
    if (node->op == &op_MaxPool) return NULL;
    const CpuKernels *kernels = kernels_of(c->backend_state);
    const Tensor *codes = node->in[PRODUCT_W]->type.constant;
    const int64_t channels = codes->shape.dims[0], taps = codes->count / channels;
    const int64_t *numbers = tensor_ints(c->scratch, codes);
    float *centred = NEW_ARRAY(c->scratch, float, codes->count);
    for (int64_t channel = 0; channel < channels; channel++)
        for (int64_t i = channel * taps, zero = weight_zero(node, channel); i < (channel + 1) * taps; i++)
            centred[i] = (float)(numbers[i] - zero);
    compile_absorb(c, node->in[PRODUCT_W]);

    Filter *filter = NEW(c->arena, Filter);
    filter->rescaling = compile_rescaling(c, region);
    filter->weights = (Packed){1, taps, channels, kernels->lanes, ceil_div(channels, kernels->lanes)};
    filter->weights.data = arena_data(c->arena, float_bytes(packed_size(&filter->weights)));
    pack_panels(kernels, c->pool, &filter->weights, &(Unpacked){centred, 1, taps});
    for (int i = 0; i < WIDEST_SLICE; i++)
        filter->start[i] = WHOLE_IN_LOW_BITS;
    return filter;
}

static Status plan_integer_window(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const Node *node = region->seed;
    ByteWindowPlan *p = NEW(c->arena, ByteWindowPlan);
    *plan = p;
    p->filter = compiled;
    p->rescaling = p->filter ? plan_rescaling(c, region, p->filter->rescaling)
                             : (RescalingPlan){c->backend_state, .x = plan_tensor(c, node->in[0]),
                                               .y = plan_tensor(c, node->out[0])};
    TRY(flat_window(c, node, &p->window));
    const WindowAxis *down = &p->window.down, *across = &p->window.across;
    const Tensor *y = p->rescaling.y;
    p->rows = y->shape.dims[0] * down->output;
    p->channels = last_dim(&y->shape);
    p->ring_rows = min_i64(window_reach(down, 1), max_i64(down->input, 1));
    const int64_t pixels = p->ring_rows * across->input + across->output;
    const int64_t widest = clamp_i64(SLICE_FLOATS / pixels & -NARROWEST_SLICE, NARROWEST_SLICE, WIDEST_SLICE);
    p->slice_width = min_i64(widest, round_up(p->channels, kernels_of(c->backend_state)->lanes));
    p->slices = ceil_div(p->channels, p->slice_width);

    const double taps = (double)down->kernel * (double)across->kernel;
    const double cycles = (double)y->count * taps / kernels_of(c->backend_state)->lanes;
    p->pieces = min_i64(min_i64(ranges_for(c->threads, INT32_MAX, cycles).tasks, c->threads), p->rows);
    p->ranges = ranges_for(c->threads, p->slices * p->pieces, cycles);
    c->worker_bytes = float_bytes(pixels * p->slice_width);
    c->name = p->filter ? "integer depthwise" : "integer pool";
    c->flops = p->filter ? 2 * (double)y->count * taps : 0;
    return OK;
}

static void filter_slice(const ByteWindowPlan *p, Span rows, int64_t channel, float *ring) {
    const Machine *machine = p->rescaling.machine;
    const WindowAxis *down = &p->window.down;
    const Coding coding = input_coding(&p->rescaling);
    WindowRow row = window_row(&p->window, p->slice_width);
    const int64_t pitch = row.width * p->slice_width, channels = min_i64(p->slice_width, p->channels - channel);
    row.x = ring;
    row.ring = max_i64(p->ring_rows * pitch, 1);
    row.y.data = ring + p->ring_rows * pitch;
    row.y.columns = channels;
    Rescaling rescaling = {0};
    if (p->filter) {
        row.weights_per_vector = panel_size(&p->filter->weights);
        row.epilogue.bias = p->filter->start;
        rescaling = bound_rescaling(&p->rescaling);
        rescaling.sums = (const int32_t *)row.y.data;
        rescaling.rows = row.y.rows;
        rescaling.column = channel;
        rescaling.columns = channels;
        rescaling.sums_stride = row.y.stride;
        memcpy(&rescaling.shift, p->filter->start, sizeof rescaling.shift);
        rescaling.shift = -rescaling.shift;
    }
    for (int64_t r = rows.first, widened = 0; r < rows.end; r++) {
        const int64_t image = r / down->output, own = r % down->output, top = own * down->stride - down->pad_before;
        const int64_t bottom = min_i64(top + window_reach(down, 1), down->input);
        for (widened = max_i64(own ? widened : 0, top); row.width && widened < bottom; widened++) {
            const int64_t offset = (image * down->input + widened) * row.width * p->channels + channel;
            machine->integers->dequantize(
                &(Block){ring + widened % p->ring_rows * pitch, row.width, channels, row.x_stride},
                (const uint8_t *)p->rescaling.x->data + offset, p->channels, coding);
        }
        const int64_t tap = aim_window_row(&row, &p->window, own) * row.window_columns;
        const Packed *weights = p->filter ? &p->filter->weights : NULL;
        if (weights) row.weights = weights->data + channel * weights->depth + tap * weights->width;
        machine->kernels->window(&row);
        if (weights)
            rescale_block(&p->rescaling, &rescaling, r * row.y.rows);
        else
            machine->integers->quantize((uint8_t *)p->rescaling.y->data + r * row.y.rows * p->channels + channel,
                                        p->channels, &row.y, coding);
    }
}

static void filter_slices(const void *job, int64_t first, int64_t end, void *scratch) {
    const ByteWindowPlan *p = job;
    for (int64_t item = first; item < end; item++)
        filter_slice(p, share_of(p->rows, item / p->slices, p->pieces), item % p->slices * p->slice_width, scratch);
}

static Status run_integer_window(const RunCtx *c, const void *plan) {
    run_ranges(c, ((const ByteWindowPlan *)plan)->ranges, filter_slices, plan);
    return OK;
}

const Kernel integer_window_step = {"integer window",      integer_window_seeds,   window_takes_producer,
                                    window_takes_consumer, compile_integer_window, plan_integer_window,
                                    run_integer_window};
