#include "ops/nn/window.h"
#include "rewrite/rules/match.h"

#include <math.h>

static bool meets_input(const WindowAxis *axis, int64_t tap) {
    return steps_inside(tap * axis->dilation - axis->pad_before, axis->stride, axis->output, axis->input).count > 0;
}

static bool is_finite(const Tensor *weights) {
    bool finite = true;
    for (int64_t i = 0; i < weights->count; i++) {
        float weight;
        memcpy(&weight, (const char *)weights->data + (size_t)i * sizeof weight, sizeof weight);
        finite &= isfinite(weight) != 0;
    }
    return finite;
}

/* On an image that is smaller than the window, the outer taps meet nothing but padding. */
static Outcome trim_taps(Rewriter *rw, Node *node) {
    const Shape *x = &node->in[0]->type.shape;
    const Tensor *weights = node->in[1]->type.constant;
    if (!rw->target->runs || !weights || weights->dtype != DT_F32 || x->rank < 3 || is_channels_last(node->attrs))
        return NO_MATCH;
    Diag unused;
    Window window;
    if (window_resolve(&unused, rw->dims, node->attrs, spatial_dims(x), spatial_dims(&weights->shape), &window) != OK)
        return NO_MATCH;
    int64_t starts[MAX_SPATIAL], ends[MAX_SPATIAL], axes[MAX_SPATIAL], pads[2 * MAX_SPATIAL];
    bool trims = false;
    for (int i = 0; i < window.rank; i++) {
        const WindowAxis *axis = &window.axes[i];
        int64_t *before = &pads[i], *after = &pads[window.rank + i];
        if (!dim_is_const(*before = axis->pad_before) || !dim_is_const(*after = axis->pad_after)) return NO_MATCH;
        starts[i] = 0;
        ends[i] = axis->kernel;
        axes[i] = 2 + i;
        if (!dim_is_const(axis->input)) continue;
        for (; ends[i] - starts[i] > 1 && *before >= axis->dilation && !meets_input(axis, starts[i]); starts[i]++)
            *before -= axis->dilation;
        for (; ends[i] - starts[i] > 1 && *after >= axis->dilation && !meets_input(axis, ends[i] - 1); ends[i]--)
            *after -= axis->dilation;
        trims |= ends[i] - starts[i] < axis->kernel;
    }
    if (!trims) return NO_MATCH;
    GUARD(rw, is_finite(weights), "a weight is not finite, so it counts even on padding");

    Builder *b = rw->b;
    Arena *arena = builder_arena(b);
    const int rank = window.rank;
    Value *trimmed = EMIT(b, Slice, node->in[1], build_ints(b, (Ints){starts, rank}), build_ints(b, (Ints){ends, rank}),
                          build_ints(b, (Ints){axes, rank}));
    const Attrs others = attrs_without(arena, attrs_without(arena, node->attrs, "auto_pad"), "kernel_shape");
    const Attrs attrs = attrs_with(arena, others, ints_attr("pads", (Ints){pads, 2 * rank}));
    return rw_replace(rw, node, build_like(b, node, attrs, VALUES(node->in[0], trimmed, node_input(node, 2)))[0]);
}

const Rule rule_trim_taps = {.name = "trim-taps",
                             .summary = "drop the taps of a convolution that only ever meet its padding",
                             .roots = {&op_Conv},
                             .is_late = true,
                             .apply = trim_taps};
