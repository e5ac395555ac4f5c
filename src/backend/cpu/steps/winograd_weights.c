/* Chooses among the forms of Winograd's convolution, and transforms the weights for it. */
#include "backend/cpu/steps/conv.h"

#include <math.h>

/* Paired floats fill the cache with all the panels' products at once, which only wide and large layers repay. */
enum { ASSUMED_SIDE = 64, LEAST_PAIRED_CHANNELS = 256, LEAST_PAIRED_TILES = 48 };

typedef struct {
    int size; /* 0 for the direct form */
    Method method;
    double cycles;
} Form;

/* Larger tiles need fewer multiplications but more weights, and on a small image reading those takes longest. */
static Form estimate(const Machine *machine, int size, const Shape *filter, const Shape *y, int64_t dilation) {
    const CpuKernels *kernels = machine->kernels;
    const double floats_per_cycle = 2, transform_cycles_per_point = 2.5;
    double rows = dim_is_const(y->dims[0]) ? (double)y->dims[0] : 1;
    for (int i = 1; i < y->rank - 1; i++) {
        const int64_t side = dim_is_const(y->dims[i]) ? y->dims[i] : ASSUMED_SIDE;
        rows *= (double)(size && i >= y->rank - 3 ? tile_count(side, size, dilation) : side);
    }
    const int64_t channels = shape_span(filter, 1, filter->rank - 2);
    const double in = (double)channels, out = (double)round_up(filter->dims[0], kernels->lanes);
    const double points = size ? points_of(size) : WINOGRAD_TAPS;
    const Packed matrix = packed_layout(kernels, 1, size ? channels : WINOGRAD_TAPS * channels, filter->dims[0]);
    const Operand a = {DIM_UNKNOWN, size ? channels : 3 * filter->dims[1]};
    Method method = choose_method(machine, &matrix, a);
    if (size && method == PAIRED_FLOATS && (channels < LEAST_PAIRED_CHANNELS || rows < LEAST_PAIRED_TILES))
        method = PLAIN;
    const double row_cycles = method_cycles(machine, method, &matrix, a);
    const double multiplying = rows * (size ? points * (row_cycles + 2 * out / kernels->lanes) : row_cycles);
    const double reading = points * in * out / floats_per_cycle / (method == PAIRED_NARROW ? 2 : 1);
    const double vectors = (double)ceil_div(channels, kernels->lanes) + out / kernels->lanes;
    return (Form){size, method,
                  fmax(multiplying, reading) + fmin(multiplying, reading) / 3 +
                      (size ? rows * points * vectors * transform_cycles_per_point : 0)};
}

static Form choose_form(const Machine *machine, const Node *node, bool may_pair) {
    const Shape *filter = conv_filter(node), *y = &node->out[0]->type.shape;
    const int rank = filter->rank - 2;
    if ((rank != 2 && rank != 3) || conv_groups(node) > 1) return (Form){0};
    const Ints dilations = attr_ints(node->attrs, "dilations");
    const int64_t dilation = ints_at(dilations, rank - 1, 1);
    for (int i = rank - 2; i < rank; i++)
        if (filter->dims[2 + i] != 3 || ints_at(attr_ints(node->attrs, "strides"), i, 1) > 1 ||
            ints_at(dilations, i, 1) != dilation || dilation > ASSUMED_SIDE)
            return (Form){0};
    Form best = estimate(machine, 0, filter, y, dilation);
    for (int size = 2; size <= 4; size += 2) {
        Machine allowed = *machine;
        allowed.pairs &= may_pair;
        allowed.narrows &= may_pair && size == 2; /* the larger transform would multiply the rounding tenfold */
        const Form form = estimate(&allowed, size, filter, y, dilation);
        if (form.cycles < best.cycles) best = form;
    }
    return best;
}

typedef struct {
    const CpuKernels *kernels;
    const Conv *conv;
    Unpacked filter;
    float *to;
    float *spare; /* if not NULL, a panel's points for each worker, on their way to a whole matrix for each point */
} WeightsJob;

/* The taps are packed into the first points, and each vector of them is read before its points are written. */
static void transform_panel(const void *context, int64_t index, int worker) {
    const WeightsJob *job = context;
    const Conv *conv = job->conv;
    const int64_t size = points_of(conv->winograd) * point_size(conv), width = conv->weights.width;
    float *points = job->spare ? job->spare + worker * size : job->to + index * size;
    pack_panel(job->kernels, &conv->weights, index, &job->filter, points);
    job->kernels->winograd_weights(conv->winograd, point_size(conv), points, points);
    for (int64_t row = 0; job->spare && row < size / width; row++)
        memcpy(job->to + (row * packed_panels(&conv->weights) + index) * width, points + row * width,
               float_bytes(width));
}

static float *transform_weights(CompileCtx *c, const Value *filter, const Conv *conv, bool as_matrices) {
    const int64_t panels = packed_panels(&conv->weights), size = points_of(conv->winograd) * point_size(conv);
    WeightsJob job = {kernels_of(c->backend_state), conv, conv->filter,
                      arena_data(as_matrices ? c->scratch : c->arena, float_bytes(panels * size)),
                      as_matrices ? arena_data(c->scratch, float_bytes(c->threads * size)) : NULL};
    job.filter.taps = shape_span(&filter->type.shape, 2, value_rank(filter));
    job.filter.frames = job.filter.taps / WINOGRAD_TAPS;
    job.filter.data = filter->type.constant->data;
    pool_run(c->pool, panels, transform_panel, &job);
    return job.to;
}

/* NULL if the weights are too sparse. */
static Packed *pair_points(CompileCtx *c, const Value *filter, const Conv *conv, Method method) {
    const Packed *weights = &conv->weights;
    const int64_t depth = weights->depth / WINOGRAD_TAPS, stride = packed_panels(weights) * weights->width;
    const float *matrices = transform_weights(c, filter, conv, true);
    Packed *points = NEW_ARRAY(c->arena, Packed, points_of(conv->winograd));
    for (int i = 0; i < points_of(conv->winograd); i++) {
        points[i] = (Packed){1, depth, weights->columns};
        if (!pair_weights(c, &points[i], &(Unpacked){matrices + i * depth * stride, stride, 1}, method)) return NULL;
    }
    return points;
}

bool pack_winograd(CompileCtx *c, const Node *node, Conv *conv) {
    const Value *filter = node->in[1];
    const Form form = choose_form(c->backend_state, node, true);
    conv->winograd = form.size;
    if (form.size && form.method != PLAIN) {
        void **shared = compile_packing(c, filter, form.size == 2 ? AS_PAIRED_WINOGRAD_2 : AS_PAIRED_WINOGRAD_4);
        if (!*shared) *shared = pair_points(c, filter, conv, form.method);
        conv->paired_points = *shared;
        if (conv->paired_points) return true;
        conv->winograd = choose_form(c->backend_state, node, false).size;
    }
    if (!conv->winograd) return false;
    void **shared = compile_packing(c, filter, conv->winograd == 2 ? AS_WINOGRAD_2 : AS_WINOGRAD_4);
    if (!*shared) *shared = transform_weights(c, filter, conv, false);
    conv->weights.data = *shared;
    return true;
}
