/* A depthwise convolution, or one of small groups, with the 1 x 1 convolutions before and after it if there are such.
 * The wide tensors between them exist only a few rows at a time. */
#include "backend/cpu/steps/epilogue.h"
#include "backend/cpu/steps/image.h"
#include "backend/cpu/steps/paired.h"

enum { EXPANSION, FILTER, PROJECTION, LAYERS };

typedef struct {
    const Node *node; /* NULL if the region lacks this layer */
    EpilogueNodes epilogue;
    Packed weights;
} Layer;

/* Groups that would leave half of a vector or more idle in a product, as those of ResNeXt and RegNet. */
static bool has_small_groups(const Node *conv) {
    const Shape *filter = conv_filter(conv);
    const int64_t size = filter->dims[1];
    return filter->rank == 4 && (size == 2 || size == 4 || size == 8) && filter->dims[3] == 3 &&
           ints_at(attr_ints(conv->attrs, "strides"), 1, 1) <= 2 &&
           ints_at(attr_ints(conv->attrs, "dilations"), 1, 1) == 1;
}

static bool depthwise_seeds(const Node *node) {
    if (!is_image_conv(node) || !is_weight(node->in[1])) return false;
    const Shape *filter = conv_filter(node);
    return conv_groups(node) > 1 && filter->dims[0] / conv_groups(node) == filter->dims[1] &&
           (filter->dims[1] == 1 ? filter->rank <= 5 : has_small_groups(node));
}

static bool varies_by_pixel(const EpilogueNodes *epilogue) {
    return epilogue->addend || (epilogue->operand && !epilogue->form.operand_is_row);
}

/* The convolution that feeds this one alone, directly or through one node of its epilogue. */
static const Node *find_expansion(const Node *filter) {
    const Node *producer = filter->in[0]->producer;
    if (!producer || !has_one_use(filter->in[0]) || value_rank(filter->in[0]) != 4) return NULL;
    if (is_pointwise_conv(producer)) return producer;
    const Node *conv = producer->in_count && producer->in[0] ? producer->in[0]->producer : NULL;
    if (!is_pointwise_conv(conv)) return NULL;
    const Region both = {.nodes = (const Node *[]){conv, producer}, .node_count = 2};
    const EpilogueNodes epilogue = epilogue_of(&both, conv);
    return epilogue.result == filter->in[0] && !varies_by_pixel(&epilogue) ? conv : NULL;
}

/* The node between the two is offered first. It cannot run here without the convolution, so that must still be free. */
static bool depthwise_takes_producer(const Region *region, const Node *producer) {
    const Node *expansion = find_expansion(region->seed);
    return expansion && !region->is_taken[expansion->id] &&
           (producer == expansion || producer == region->seed->in[0]->producer);
}

static void find_layers(const Region *region, Layer *layers) {
    const Node *expansion = find_expansion(region->seed);
    layers[EXPANSION].node = region_has(region, expansion) ? expansion : NULL;
    layers[FILTER].node = region->seed;
    for (int i = EXPANSION; i < LAYERS; i++) {
        if (layers[i].node) layers[i].epilogue = epilogue_of(region, layers[i].node);
        const Node *next = i == FILTER ? only_reader(layers[i].epilogue.result) : NULL;
        if (region_has(region, next)) layers[PROJECTION].node = next;
    }
}

static bool depthwise_takes_consumer(const Region *region, const Node *consumer) {
    Layer layers[LAYERS] = {0};
    find_layers(region, layers);
    if (layers[PROJECTION].node) return epilogue_takes(&layers[PROJECTION].epilogue, consumer);
    const EpilogueNodes *filter = &layers[FILTER].epilogue;
    if (epilogue_takes(filter, consumer)) return true;
    return consumer == only_reader(filter->result) && is_pointwise_conv(consumer) &&
           consumer->in[0] == filter->result && value_rank(filter->result) == 4 && !varies_by_pixel(filter);
}

static const void *compile_depthwise(CompileCtx *c, const Region *region) {
    const CpuKernels *kernels = kernels_of(c->backend_state);
    Layer *layers = NEW_ARRAY(c->arena, Layer, LAYERS);
    find_layers(region, layers);
    for (int i = 0; i < LAYERS; i++) {
        if (!layers[i].node) continue;
        const Shape *filter = conv_filter(layers[i].node);
        const int64_t depth = shape_span(filter, 1, filter->rank), columns = filter->dims[0];
        const Unpacked from = {NULL, 1, depth};
        if (i == FILTER) {
            layers[i].weights = (Packed){1, depth, columns, kernels->lanes, ceil_div(columns, kernels->lanes)};
            pack_weights(c, layers[i].node->in[1], AS_DEPTHWISE, &layers[i].weights, from);
        } else {
            layers[i].weights = packed_layout(kernels, 1, depth, columns);
            pack_product_weights(c, layers[i].node->in[1], AS_FILTERS, &layers[i].weights, from,
                                 (Operand){rows_of(layers[i].node->out[0]), depth});
        }
    }
    return layers;
}

/* The items are each slice of the channels' pieces of the rows, which count across the images. With a single slice the
 * projection follows each band of rows; with several it follows them all, as a product of its own. */
typedef struct {
    const CpuKernels *kernels;
    const Layer *layers;
    const Tensor *x;
    EpiloguePlan epilogues[LAYERS];
    FlatWindow window;
    int64_t rows, channels, group;
    int64_t slices, slice_width, pieces;
    int64_t band_rows, ring_rows, product_scratch;
    Ranges ranges;
    bool is_cold; /* as for a product */
    ProductTasks projection;
} DepthwisePlan;

static void plan_slices(const PlanCtx *c, DepthwisePlan *p, double cycles) {
    const Machine *machine = c->backend_state;
    const Layer *layers = p->layers;
    const Packed *expansion = &layers[EXPANSION].weights;
    /* Each slice of paired weights scales the input again, so those have few slices. */
    const int64_t width =
        !layers[EXPANSION].node
            ? p->kernels->panel_columns
            : expansion->width * (expansion->pairing ? ceil_div(packed_panels(expansion), c->threads) : 1);
    const int64_t weights = packed_size(&layers[EXPANSION].weights) + packed_size(&layers[PROJECTION].weights);
    const int64_t filtered = p->epilogues[FILTER].result->count,
                  tasks = ranges_for(c->threads, INT32_MAX, cycles).tasks;
    /* By channels when that keeps less in each cache than by rows, or when rows are too few to share. */
    const bool is_sliced = layers[PROJECTION].node  ? weights > filtered || weights > machine->cache / 2
                           : layers[EXPANSION].node ? weights > 2 * p->x->count
                                                    : p->rows < 4 * tasks;
    p->slice_width = is_sliced && width % p->group == 0 ? min_i64(width, p->channels) : p->channels;
    p->slices = ceil_div(p->channels, p->slice_width);
    /* Each piece expands the rows that it shares with its neighbours again, so there are as few as balance allows. */
    const int64_t sharers = min_i64(tasks, c->threads);
    p->pieces = p->slices % sharers == 0 || p->slices >= 4 * sharers
                    ? 1
                    : min_i64(layers[EXPANSION].node ? sharers : tasks, p->rows);
    p->ranges = ranges_for(c->threads, p->slices * p->pieces, cycles);
    p->is_cold = tasks > 1 || p->x->count + filtered > machine->cache;

    const WindowAxis *down = &p->window.down, *across = &p->window.across;
    const int64_t row_floats = (down->stride * across->input + across->output) * p->slice_width;
    const int64_t slice_weights = weights / p->slices,
                  band_floats = clamp_i64(2 * slice_weights, machine->cache / 16, machine->cache);
    const int64_t wanted_rows = max_i64(band_floats / row_floats, ceil_div(48, across->output));
    p->band_rows = ceil_div(down->output, ceil_div(down->output, wanted_rows));
    p->ring_rows = layers[EXPANSION].node ? min_i64(window_reach(down, p->band_rows), down->input) : 0;
}

static int64_t ring_size(const DepthwisePlan *p) {
    return round_up(p->ring_rows * p->window.across.input * p->slice_width, MAX_LANES);
}

static Status plan_depthwise(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const Layer *layers = compiled;
    DepthwisePlan *p = NEW(c->arena, DepthwisePlan);
    *plan = p;
    *p = (DepthwisePlan){kernels_of(c->backend_state), layers,
                         plan_tensor(c, layers[layers[EXPANSION].node ? EXPANSION : FILTER].node->in[0])};
    Window window;
    TRY(image_window(c->diag, region->seed, &p->x->shape, &window));
    p->window = flat_window(&window);
    p->rows = p->x->shape.dims[0] * p->window.time.output * p->window.down.output;
    p->group = conv_filter(region->seed)->dims[1];
    p->channels = layers[FILTER].weights.columns;
    double cycles = 0;
    for (int i = 0; i < LAYERS; i++) {
        if (!layers[i].node) continue;
        p->epilogues[i] = plan_epilogue(c, &layers[i].epilogue);
        const int64_t count = p->epilogues[i].result->count;
        c->flops += 2 * (double)count * (double)layers[i].weights.depth;
        cycles += product_cycles(p->kernels, count / layers[i].weights.columns, &layers[i].weights);
    }
    plan_slices(c, p, cycles);

    const bool projects = layers[PROJECTION].node, projects_bands = projects && p->slices == 1;
    const int64_t most_rows = max_i64(p->ring_rows * p->window.across.input, p->band_rows * p->window.across.output);
    p->product_scratch = max_i64(product_scratch(&layers[EXPANSION].weights, most_rows),
                                 product_scratch(&layers[PROJECTION].weights, most_rows));
    c->worker_bytes = float_bytes(p->product_scratch + ring_size(p) +
                                  (projects_bands ? p->band_rows * p->window.across.output * p->channels : 0));
    if (projects && !projects_bands) {
        c->scratch_bytes = tensor_bytes(p->epilogues[FILTER].result);
        p->projection = product_tasks(c, p->rows * p->window.across.output, &layers[PROJECTION].weights);
    }
    offer_addend(c, region, &layers[projects ? PROJECTION : FILTER].epilogue);
    static const char *const names[2][2] = {{"depthwise", "depthwise+1x1"}, {"1x1+depthwise", "1x1+depthwise+1x1"}};
    c->name = names[layers[EXPANSION].node != NULL][projects];
    return OK;
}

/* One worker's way down one slice of the channels. */
typedef struct {
    const DepthwisePlan *plan;
    int64_t channel, channels;
    float *scratch, *ring, *band;
    float *filtered; /* the whole tensor, unless it is projected band by band */
    bool prefetches;
} Descent;

static void expand_rows(const Descent *d, int64_t image, int64_t first, int64_t end) {
    const DepthwisePlan *p = d->plan;
    const int64_t width = p->window.across.input;
    Product product = dense_product(p->kernels, &p->layers[EXPANSION].weights);
    product.epilogue = bound_epilogue(&p->epilogues[EXPANSION]);
    product.c_stride = p->slice_width;
    product.scratch = d->scratch;
    const Span panels = {d->channel / product.b.width, ceil_div(d->channel + d->channels, product.b.width)};
    for (int64_t row = first, count; row < end; row += count) {
        const int64_t slot = row % p->ring_rows;
        count = min_i64(end - row, p->ring_rows - slot);
        product.a = floats_of(p->x) + (image * p->window.down.input + row) * width * product.a_stride;
        product.c = d->ring + slot * width * product.c_stride - d->channel;
        product_block(&product, (Span){0, count * width}, panels, d->prefetches);
    }
}

static void filter_rows(const Descent *d, int64_t image, int64_t first, int64_t end) {
    const DepthwisePlan *p = d->plan;
    const Packed *weights = &p->layers[FILTER].weights;
    const Epilogue epilogue = bound_epilogue(&p->epilogues[FILTER]);
    WindowRow row = window_row(&p->window, p->channels);
    row.y.columns = d->channels;
    row.weights_per_vector = panel_size(weights);
    row.weights_per_filter = p->window.down.kernel * row.window_columns * weights->width;
    row.group = p->group;
    const WindowAxis *time = &p->window.time;
    const int64_t frame = image % time->output * time->stride - time->pad_before,
                  frame_size = p->window.down.input * row.width * p->channels;
    const IndexRange frames = steps_inside(frame, time->dilation, time->kernel, time->input);
    row.frames = frames.count;
    row.frame_stride = time->dilation * frame_size;
    if (p->layers[EXPANSION].node) {
        row.x = d->ring;
        row.x_stride = p->slice_width;
        row.ring = max_i64(p->ring_rows * row.width * row.x_stride, 1);
    } else {
        const int64_t skipped = frames.count ? frame + frames.first * time->dilation : 0;
        row.x = floats_of(p->x) + (image / time->output * time->input + skipped) * frame_size + d->channel;
    }
    const int64_t pitch = row.y.rows * p->channels;
    for (int64_t r = first; r < end; r++) {
        const int64_t offset = (image * p->window.down.output + r) * pitch + d->channel;
        const int64_t tap = aim_window_row(&row, &p->window, r) * row.window_columns;
        row.weights =
            weights->data + d->channel * weights->depth + tap * weights->width + frames.first * row.weights_per_filter;
        row.y.data = d->filtered ? d->filtered + offset : d->band + (r - first) * pitch;
        row.y_ahead = p->is_cold && d->filtered && r + 1 < p->window.down.output ? pitch : 0;
        row.epilogue = epilogue_at(&epilogue, offset, d->channel);
        p->kernels->window(&row);
    }
}

static Product projection_from(const DepthwisePlan *p, const float *filtered, int64_t row) {
    Product product = dense_product(p->kernels, &p->layers[PROJECTION].weights);
    const Epilogue epilogue = bound_epilogue(&p->epilogues[PROJECTION]);
    const int64_t offset = row * p->window.across.output * product.c_stride;
    product.a = filtered;
    product.is_cold = p->is_cold;
    product.c = floats_of(p->epilogues[PROJECTION].result) + offset;
    product.epilogue = epilogue_at(&epilogue, offset, 0);
    return product;
}

static void descend(Descent *d, int64_t image, int64_t first, int64_t end) {
    const DepthwisePlan *p = d->plan;
    const WindowAxis *down = &p->window.down;
    for (int64_t row = first, expanded = 0; row < end; row += p->band_rows, d->prefetches = false) {
        const int64_t rows = min_i64(p->band_rows, end - row), top = row * down->stride - down->pad_before;
        const int64_t bottom = min_i64(top + window_reach(down, rows), down->input);
        if (p->layers[EXPANSION].node) expand_rows(d, image, max_i64(top, expanded), bottom);
        expanded = max_i64(bottom, 0);
        filter_rows(d, image, row, row + rows);
        if (d->filtered) continue;
        Product product = projection_from(p, d->band, image * down->output + row);
        product.scratch = d->scratch;
        product_block(&product, (Span){0, rows * p->window.across.output}, (Span){0, packed_panels(&product.b)},
                      d->prefetches);
    }
}

static void run_pieces(const void *job, int64_t first, int64_t end, void *scratch) {
    Descent d = *(const Descent *)job;
    const DepthwisePlan *p = d.plan;
    const int64_t height = p->window.down.output;
    d.scratch = scratch;
    d.ring = d.scratch + p->product_scratch;
    d.band = d.ring + ring_size(p);
    for (int64_t item = first; item < end; item++) {
        const Span piece = share_of(p->rows, item / p->slices, p->pieces);
        d.channel = item % p->slices * p->slice_width;
        d.channels = min_i64(p->slice_width, p->channels - d.channel);
        d.prefetches = true;
        for (int64_t row = piece.first, count; row < piece.end; row += count) {
            count = min_i64(piece.end - row, height - row % height);
            descend(&d, row / height, row % height, row % height + count);
        }
    }
}

static Status run_depthwise(const RunCtx *c, const void *plan) {
    const DepthwisePlan *p = plan;
    const bool projects = p->layers[PROJECTION].node;
    const Descent d = {p, .filtered = !projects       ? floats_of(p->epilogues[FILTER].result)
                                      : p->slices > 1 ? c->scratch
                                                      : NULL};
    run_ranges(c, p->ranges, run_pieces, &d);
    if (projects && d.filtered) {
        const Product product = projection_from(p, d.filtered, 0);
        product_run(c, &product, &p->projection);
    }
    return OK;
}

const Kernel depthwise_step = {.name = "depthwise",
                               .seeds = depthwise_seeds,
                               .takes_producer = depthwise_takes_producer,
                               .takes_consumer = depthwise_takes_consumer,
                               .compile = compile_depthwise,
                               .plan = plan_depthwise,
                               .run = run_depthwise,
                               .objects = padding_objection};
