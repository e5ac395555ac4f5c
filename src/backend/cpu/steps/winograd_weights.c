/* Chooses among the forms of Winograd's convolution, and transforms the weights for it. */
#include "backend/cpu/steps/winograd.h"

#include <math.h>

/* Paired floats fill the cache with all the panels' products at once, which only wide and large layers repay. */
enum { ASSUMED_SIDE = 64, LEAST_PAIRED_CHANNELS = 256, LEAST_PAIRED_TILES = 48 };

typedef struct {
    Winograd winograd; /* of size 0 for the direct form */
    Method method;
    double cycles;
} Form;

static int64_t kernel_along(const Shape *filter, int axis) { return axis < 0 ? 1 : filter->dims[2 + axis]; }
static int64_t dilation_along(const Node *node, int axis) {
    return ints_at(attr_ints(node->attrs, "dilations"), axis, 1);
}

static double output_along(const Node *node, int axis, const Winograd *w, int own_axis) {
    const Dim dim = node->out[0]->type.shape.dims[1 + axis];
    const int64_t pixels = dim_is_const(dim) ? dim : ASSUMED_SIDE;
    return (double)(w ? tile_count(w, own_axis, pixels, dilation_along(node, axis)) : pixels);
}

static double images_of(const Node *node) {
    const Dim images = node->out[0]->type.shape.dims[0];
    return dim_is_const(images) ? (double)images : 1;
}

/* Larger tiles need fewer multiplications but more weights, and on a small image reading those takes longest. */
static double product_time(double multiplying, double weights, Method method) {
    const double floats_per_cycle = 2, reading = weights / floats_per_cycle / (method == PAIRED_NARROW ? 2 : 1);
    return fmax(multiplying, reading) + fmin(multiplying, reading) / 3;
}

static Form direct_form(const Machine *machine, const Node *node, const Packed *weights) {
    const Shape *filter = conv_filter(node);
    double rows = images_of(node);
    for (int i = 0; i < filter->rank - 2; i++)
        rows *= output_along(node, i, NULL, 0);
    const Operand a = {DIM_UNKNOWN, last_dim(filter) * filter->dims[1]};
    const Method method = choose_method(machine, weights, a);
    return (Form){.cycles = product_time(rows * method_cycles(machine, method, weights, a),
                                         (double)packed_size(weights), method)};
}

static Form winograd_form(Machine machine, const Node *node, Winograd w) {
    const double transform_cycles_per_point = 2.5, cycles_per_piece = 50;
    const Shape *filter = conv_filter(node);
    double rows = images_of(node);
    for (int i = 0; i < TILE_AXES; i++) {
        w.pieces[i] = ceil_div(kernel_along(filter, w.axes[i]), is_transformed(&w, i) ? PIECE_TAPS : 1);
        if (w.axes[i] >= 0) rows *= output_along(node, w.axes[i], &w, i);
    }
    const int64_t lanes = machine.kernels->lanes, depth = piece_count(&w) * filter->dims[1];
    w.point = packed_layout(machine.kernels, 1, depth, filter->dims[0]);
    machine.narrows &= w.size == 2; /* the larger transform would multiply the rounding several times */
    const Operand a = {DIM_UNKNOWN, depth};
    Method method = choose_method(&machine, &w.point, a);
    if (method == PAIRED_FLOATS &&
        (min_i64(depth, filter->dims[0]) < LEAST_PAIRED_CHANNELS || rows < LEAST_PAIRED_TILES))
        method = PLAIN;
    const double points = point_count(&w), in = (double)(piece_count(&w) * ceil_div(filter->dims[1], lanes)),
                 out = (double)ceil_div(filter->dims[0], lanes);
    const double multiplying = rows * points * (method_cycles(&machine, method, &w.point, a) + 2 * out);
    return (Form){w, method,
                  product_time(multiplying, points * (double)packed_size(&w.point), method) +
                      rows * (points * (in + out) * transform_cycles_per_point +
                              (double)(piece_count(&w) - 1) * cycles_per_piece)};
}

static bool can_transform(const Node *node, int axis) {
    return kernel_along(conv_filter(node), axis) > 1 && ints_at(attr_ints(node->attrs, "strides"), axis, 1) == 1 &&
           dilation_along(node, axis) <= ASSUMED_SIDE;
}

static Form choose_form(const Machine *machine, const Node *node, const Conv *conv, bool may_pair) {
    Form best = direct_form(machine, node, &conv->weights);
    Machine allowed = *machine;
    allowed.pairs &= may_pair;
    allowed.narrows &= may_pair;
    const int last = conv_filter(node)->rank - 3;
    if (last >= TILE_AXES || conv_groups(node) > 1) return best;
    Winograd w = {.axes = {last - 2, last - 1, last},
                  .is_line = !can_transform(node, last) || !can_transform(node, last - 1)};
    for (int i = TILE_AXES - 2; i >= 0 && !can_transform(node, w.axes[TILE_AXES - 1]); i--) {
        const int other = w.axes[i];
        w.axes[i] = w.axes[TILE_AXES - 1];
        w.axes[TILE_AXES - 1] = other;
    }
    for (w.size = w.is_line ? 4 : 2; w.size <= 4 && can_transform(node, w.axes[TILE_AXES - 1]); w.size += 2) {
        const Form form = winograd_form(allowed, node, w);
        const bool is_thin = piece_count(&form.winograd) > 1 && conv_filter(node)->dims[1] < MAX_LANES;
        if (form.cycles < best.cycles && !is_thin) best = form;
    }
    return best;
}

typedef struct {
    const CpuKernels *kernels;
    const Winograd *winograd;
    const Packed *direct;
    const Shape *shape;
    Unpacked filter;
    float *to;
    bool gives_matrices; /* a whole one for each point, in the place of panels */
    float *spare;
} WeightsJob;

static int64_t spare_size(const WeightsJob *job) {
    return panel_size(job->direct) + point_count(job->winograd) * panel_size(&job->winograd->point);
}

/* From the filter's taps to those of a piece, each with all the pieces. A last piece is filled up with zeros. */
static void cut_into_pieces(const WeightsJob *job, const float *taps, float *to) {
    const Winograd *w = job->winograd;
    const Strides strides = dense_strides(job->shape);
    const int64_t size = job->shape->dims[1] * w->point.width;
    const Shape places = SHAPE(w->is_line ? 1 : PIECE_TAPS, PIECE_TAPS, w->pieces[0], w->pieces[1], w->pieces[2]);
    int64_t at[MAX_RANK] = {0};
    for (int64_t left = shape_span(&places, 0, places.rank); left;
         left--, to += size, next_index(places.rank, places.dims, at)) {
        int64_t tap = 0;
        bool is_inside = true;
        for (int i = 0; i < TILE_AXES; i++) {
            const int64_t index = is_transformed(w, i) ? at[2 + i] * PIECE_TAPS + at[i - 1] : at[2 + i];
            is_inside &= index < kernel_along(job->shape, w->axes[i]);
            if (index) tap += index * strides.of[2 + w->axes[i]];
        }
        if (is_inside)
            memcpy(to, taps + tap * size, float_bytes(size));
        else
            memset(to, 0, float_bytes(size));
    }
}

/* The taps go into the first points, and each vector of them is read before its points are written. */
static void transform_panel(const void *context, int64_t index, int worker) {
    const WeightsJob *job = context;
    const Winograd *w = job->winograd;
    const int64_t size = point_count(w) * panel_size(&w->point), width = w->point.width;
    float *taps = job->spare + worker * spare_size(job);
    float *points = job->gives_matrices ? taps + panel_size(job->direct) : job->to + index * size;
    pack_panel(job->kernels, job->direct, index, &job->filter, taps);
    cut_into_pieces(job, taps, points);
    job->kernels->winograd_weights(w->size, w->is_line, panel_size(&w->point), points, points);
    for (int64_t row = 0; job->gives_matrices && row < size / width; row++)
        memcpy(job->to + (row * packed_panels(&w->point) + index) * width, points + row * width, float_bytes(width));
}

static float *transform_weights(CompileCtx *c, const Value *filter, const Conv *conv, const Winograd *w,
                                bool gives_matrices) {
    WeightsJob job = {
        kernels_of(c->backend_state),
        w,
        &conv->weights,
        &filter->type.shape,
        conv->filter,
        arena_data(gives_matrices ? c->scratch : c->arena, float_bytes(point_count(w) * packed_size(&w->point))),
        gives_matrices};
    job.filter.data = filter->type.constant->data;
    job.spare = arena_data(c->scratch, float_bytes(c->threads * spare_size(&job)));
    pool_run(c->pool, packed_panels(&w->point), transform_panel, &job);
    return job.to;
}

/* NULL if the weights are too sparse. */
static Packed *pair_points(CompileCtx *c, const Value *filter, const Conv *conv, const Form *form) {
    const Winograd *w = &form->winograd;
    const float *matrices = transform_weights(c, filter, conv, w, true);
    Packed *points = NEW_ARRAY(c->arena, Packed, point_count(w));
    for (int i = 0; i < point_count(w); i++) {
        const Unpacked from = {matrices + i * packed_size(&w->point), packed_panels(&w->point) * w->point.width, 1};
        points[i] = w->point;
        if (!pair_weights(c, &points[i], &from, form->method)) return NULL;
    }
    return points;
}

static void **shared_packing(CompileCtx *c, const Value *filter, const Form *form) {
    const Winograd *w = &form->winograd;
    const int transform = w->is_line ? 2 + w->axes[TILE_AXES - 1] : w->size == 4;
    return compile_packing(c, filter, (2 * transform + (form->method != PLAIN)) * PACKING_KINDS + AS_WINOGRAD);
}

const Winograd *pack_winograd(CompileCtx *c, const Node *node, const Conv *conv) {
    const Value *filter = node->in[1];
    Form form = choose_form(c->backend_state, node, conv, true);
    Winograd *w = &form.winograd;
    if (form.method != PLAIN) {
        void **shared = shared_packing(c, filter, &form);
        if (!*shared) *shared = pair_points(c, filter, conv, &form);
        w->paired = *shared;
        if (!w->paired) form = choose_form(c->backend_state, node, conv, false);
    }
    if (!w->size) return NULL;
    if (!w->paired) {
        void **shared = shared_packing(c, filter, &form);
        if (!*shared) *shared = transform_weights(c, filter, conv, w, false);
        w->point.data = *shared;
    }
    return arena_copy(c->arena, w, sizeof *w);
}
