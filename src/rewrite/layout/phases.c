/* Convolutions that the kernels would run badly, as ones that give several adjacent pixels at once, side by side in
 * their channels. */
#include "ir/walk.h"
#include "ops/math/build.h"
#include "ops/nn/window.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"
#include "rewrite/rules/match.h"

enum { MOST_SPATIAL = 3, FULL_VECTOR = 16 };

/* Along one axis: the new convolution, and which old tap its tap j is for the pixel at phase p. */
typedef struct {
    int64_t phases, kernel, stride, dilation, pad_before, pad_after;
    int64_t first_tap, tap_step, phase_step, divisor; /* (first_tap + j * tap_step + p * phase_step) / divisor */
} PhasedAxis;

static bool has_float_weights(const Rewriter *rw, const Node *node) {
    return rw->target->runs && node_is_checked(node) && is_channels_last(node->attrs) && is_const(node->in[1]) &&
           node->in[1]->type.dtype == DT_F32 && node->in[1]->type.constant->count &&
           value_rank(node->in[1]) <= MOST_SPATIAL + 2;
}

static bool resolve_window(const Rewriter *rw, const Node *node, Window *window) {
    const Shape *x = &node->in[0]->type.shape;
    Diag unused;
    if ((node->op == &op_Conv ? window_resolve : window_resolve_transposed)(
            &unused, rw->dims, node->attrs, (Ints){x->dims + 1, x->rank - 2}, spatial_dims(&node->in[1]->type.shape),
            window) != OK)
        return false;
    for (int i = 0; i < window->rank; i++)
        if (!dim_is_const(window->axes[i].pad_before) || !dim_is_const(window->axes[i].pad_after)) return false;
    return true;
}

/* Where an old tap lies within its filter, or -1 for a new tap that is zero. */
static int64_t old_tap(const Window *window, const PhasedAxis *axes, const int64_t *phase, const int64_t *tap) {
    int64_t offset = 0;
    for (int i = 0; i < window->rank; i++) {
        const int64_t place = axes[i].first_tap + tap[i] * axes[i].tap_step + phase[i] * axes[i].phase_step;
        if (place < 0 || place % axes[i].divisor || place / axes[i].divisor >= window->axes[i].kernel) return -1;
        offset = offset * window->axes[i].kernel + place / axes[i].divisor;
    }
    return offset;
}

/* The new output channels are groups x phases x the old channels of a group. */
static Value *build_phased_weights(Builder *b, const Node *node, const Window *window, const PhasedAxis *axes,
                                   const Shape *phases) {
    const Tensor *old = node->in[1]->type.constant;
    const bool is_transposed = node->op == &op_ConvTranspose;
    const int64_t groups = attr_int(node->attrs, "group", 1), old_taps = shape_span(&old->shape, 2, old->shape.rank);
    const int64_t leading = old->shape.dims[0] / groups, inputs = is_transposed ? leading : old->shape.dims[1],
                  outputs = is_transposed ? old->shape.dims[1] : leading;
    const int64_t phase_count = shape_span(phases, 0, phases->rank);
    Shape shape = {old->shape.rank, {groups * phase_count * outputs, inputs}};
    for (int i = 0; i < window->rank; i++)
        shape.dims[2 + i] = axes[i].kernel;
    Tensor weights;
    if (tensor_allocate(b->diag, b->graph->module->weights, DT_F32, &shape, &weights) != OK) return NULL;
    memset(weights.data, 0, tensor_bytes(&weights));

    const int64_t taps = shape_span(&shape, 2, shape.rank);
    const Strides to = {{phase_count * outputs * inputs * taps, inputs * taps, taps}};
    const Strides from = {{inputs * outputs * old_taps, (is_transposed ? 1 : inputs) * old_taps,
                           (is_transposed ? outputs : 1) * old_taps}};
    int64_t phase[MOST_SPATIAL] = {0}, tap[MOST_SPATIAL] = {0};
    for (int64_t p = 0; p < phase_count; p++, next_index(phases->rank, phases->dims, phase))
        for (int64_t t = 0; t < taps; t++, next_index(window->rank, shape.dims + 2, tap)) {
            const int64_t source = old_tap(window, axes, phase, tap);
            if (source >= 0)
                copy_strided(&SHAPE(groups, outputs, inputs), sizeof(float),
                             tensor_at(&weights, p * outputs * inputs * taps + t), to, tensor_at(old, source), from);
        }
    return graph_constant(b->graph, &weights);
}

/* From [N, pixels..., groups * phases... * channels] to [N, pixels * phases..., groups * channels]. */
static Value *build_interleaved(Builder *b, Value *y, int64_t groups, const Shape *phases, int64_t channels) {
    const int rank = phases->rank;
    int64_t split[MAX_RANK] = {0}, perm[MAX_RANK] = {0};
    Value *sizes[MAX_RANK] = {build_extent(b, y, 0, 1)};
    for (int i = 0; i < rank; i++) {
        split[rank + 2 + i] = phases->dims[i];
        perm[1 + 2 * i] = 1 + i;
        perm[2 + 2 * i] = rank + 2 + i;
        sizes[1 + i] = EMIT(b, Mul, build_extent(b, y, 1 + i, 2 + i), build_ints(b, INTS(phases->dims[i])));
    }
    split[rank + 1] = groups;
    split[2 * rank + 2] = channels;
    perm[2 * rank + 1] = rank + 1;
    perm[2 * rank + 2] = 2 * rank + 2;
    sizes[rank + 1] = build_ints(b, INTS(groups * channels));
    if (groups > 1 || shape_span(phases, 0, rank - 1) > 1)
        y = build_transpose(b, EMIT(b, Reshape, y, build_ints(b, (Ints){split, 2 * rank + 3})),
                            (Ints){perm, 2 * rank + 3});
    return build_reshape_to(b, y, (Values){sizes, rank + 2});
}

/* NULL if the weights would be too large. The result may have pixels to spare. */
static Value *build_phased_conv(Builder *b, const Node *node, const Window *window, const PhasedAxis *axes) {
    const int rank = window->rank;
    const int64_t groups = attr_int(node->attrs, "group", 1),
                  channels = node->out[0]->type.shape.dims[rank + 1] / groups;
    Shape phases = {rank};
    int64_t strides[MOST_SPATIAL], dilations[MOST_SPATIAL], pads[2 * MOST_SPATIAL];
    double growth = 1;
    for (int i = 0; i < rank; i++) {
        phases.dims[i] = axes[i].phases;
        strides[i] = axes[i].stride;
        dilations[i] = axes[i].dilation;
        pads[i] = axes[i].pad_before;
        pads[rank + i] = axes[i].pad_after;
        growth *= (double)axes[i].phases * (double)axes[i].kernel / (double)window->axes[i].kernel;
    }
    const Module *module = b->graph->module;
    const double bytes = (double)tensor_bytes(node->in[1]->type.constant);
    if (bytes * growth > bytes * (double)module->fold_growth + (double)module->fold_slack) return NULL;

    Value *weights = build_phased_weights(b, node, window, axes, &phases), *bias = node_input(node, 2);
    if (!weights) return NULL;
    if (bias) {
        bias = EMIT(b, Reshape, bias, build_ints(b, INTS(groups, 1, channels)));
        bias = EMIT(b, Expand, bias, build_ints(b, INTS(groups, shape_span(&phases, 0, rank), channels)));
        bias = EMIT(b, Reshape, bias, build_ints(b, INTS(-1)));
    }
    const Attrs attrs =
        ATTRS(int_attr("channels_last", 1), int_attr("group", groups), ints_attr("strides", (Ints){strides, rank}),
              ints_attr("dilations", (Ints){dilations, rank}), ints_attr("pads", (Ints){pads, 2 * rank}));
    Value *y = EMIT_WITH(b, Conv, attrs, node->in[0], weights, bias);
    return shape_span(&phases, 0, rank) > 1 ? build_interleaved(b, y, groups, &phases, channels) : y;
}

/* Output pixel q * stride + p takes its taps from the input pixels up to q. */
static Outcome untranspose_conv(Rewriter *rw, Node *node) {
    if (!has_float_weights(rw, node)) return NO_MATCH;
    Window window;
    GUARD(rw, resolve_window(rw, node, &window), "the padding depends on the input's size");
    PhasedAxis axes[MOST_SPATIAL];
    int64_t spare_before[MOST_SPATIAL], spare_after[MOST_SPATIAL];
    for (int i = 0; i < window.rank; i++) {
        const WindowAxis *old = &window.axes[i];
        const int64_t extent = (old->kernel - 1) * old->dilation + 1, stride = old->stride,
                      reach = ceil_div(extent, stride) - 1;
        const int64_t skipped = min_i64(old->pad_before / stride, reach),
                      after = max_i64(floor_div(extent - 1 - old->pad_after, stride), 0);
        const int64_t dilation = stride == 1 ? old->dilation : 1;
        axes[i] = (PhasedAxis){stride,         reach / dilation + 1, 1, dilation,     reach - skipped, after,
                               reach * stride, -stride * dilation,   1, old->dilation};
        spare_before[i] = old->pad_before - skipped * stride;
        spare_after[i] = (after + 1) * stride - extent + old->pad_after;
        GUARD(rw, old->input != 0, "the input is empty");
        GUARD(rw, dim_is_const(old->input) || old->pad_before + old->pad_after <= extent,
              "the pads may remove more than the whole result, which a Slice would not refuse");
    }
    Value *y = build_phased_conv(rw->b, node, &window, axes);
    GUARD(rw, y, "the weights would grow too much");
    int64_t ends[MOST_SPATIAL], spatial[MOST_SPATIAL];
    bool has_spare = false;
    for (int i = 0; i < window.rank; i++) {
        ends[i] = spare_after[i] ? -spare_after[i] : INT64_MAX;
        spatial[i] = 1 + i;
        has_spare |= spare_before[i] || spare_after[i];
    }
    if (has_spare)
        y = EMIT(rw->b, Slice, y, build_ints(rw->b, (Ints){spare_before, window.rank}),
                 build_ints(rw->b, (Ints){ends, window.rank}), build_ints(rw->b, (Ints){spatial, window.rank}));
    return rw_replace(rw, node, y);
}

const Rule rule_untranspose_conv = {
    .name = "untranspose-conv",
    .summary = "run a transposed convolution as a plain one that gives each stride's pixels together",
    .roots = {&op_ConvTranspose},
    .rounds = true,
    .serves_kernels = true,
    .apply = untranspose_conv};

static Outcome widen_conv(Rewriter *rw, Node *node) {
    if (!has_float_weights(rw, node) || attr_int(node->attrs, "group", 1) > 1) return NO_MATCH;
    int64_t phases = FULL_VECTOR / node->in[1]->type.shape.dims[0];
    Window window;
    if (phases < 2 || !resolve_window(rw, node, &window)) return NO_MATCH;
    const int last = window.rank - 1;
    const WindowAxis *row = &window.axes[last];
    /* Two vectors run faster than one, which pays where they add few taps. */
    if (6 * phases * row->stride <= row->kernel) phases *= 2;
    const int64_t spread = (phases - 1) * row->stride;
    GUARD(rw, row->dilation == 1 && 4 * (row->kernel + spread) <= 3 * phases * row->kernel,
          "adjacent windows overlap too little");
    GUARD(rw, dim_is_const(row->output) ? row->output >= 4 * phases : row->stride == 1,
          "the rows are short, or of a length that is hard to tell");

    PhasedAxis axes[MOST_SPATIAL];
    for (int i = 0; i < window.rank; i++) {
        const WindowAxis *old = &window.axes[i];
        axes[i] = (PhasedAxis){1, old->kernel, old->stride, old->dilation, old->pad_before, old->pad_after, 0, 1, 0, 1};
    }
    axes[last] = (PhasedAxis){phases,
                              row->kernel + spread,
                              phases * row->stride,
                              1,
                              row->pad_before,
                              row->pad_after + spread,
                              0,
                              1,
                              -row->stride,
                              1};
    Builder *b = rw->b;
    Value *y = build_phased_conv(b, node, &window, axes);
    GUARD(rw, y, "the weights would grow too much");
    if (dim_equal(y->type.shape.dims[1 + last], row->output)) return rw_replace(rw, node, y);
    Value *length = dim_is_const(row->output)
                        ? build_ints(b, INTS(row->output))
                        : EMIT(b, Add, build_extent(b, node->in[0], 1 + last, 2 + last),
                               build_ints(b, INTS(row->pad_before + row->pad_after - row->kernel + 1)));
    return rw_replace(rw, node, EMIT(b, Slice, y, build_ints(b, INTS(0)), length, build_ints(b, INTS(1 + last))));
}

const Rule rule_widen_conv = {.name = "widen-conv",
                              .summary = "run a convolution with few output channels on several pixels at once",
                              .roots = {&op_Conv},
                              .rounds = true,
                              .serves_kernels = true,
                              .apply = widen_conv};
