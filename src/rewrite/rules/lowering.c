/* Operators that have no kernel of their own run faster as a few that do. */
#include "ops/math/build.h"
#include "ops/nn/window.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/blocks.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"
#include "rewrite/layout/permute.h"

#include <float.h>

static bool runs_on_floats(const Rewriter *rw, const Node *node) {
    return rw->target->runs && node->in[0]->type.dtype == DT_F32 && node_is_checked(node);
}

static Value *build_f32(Builder *b, double x) { return build_scalar(b, DT_F32, x); }

/* The largest element is taken off first. It is kept finite, so that it never cancels an infinity. */
static Outcome lower_log_sum_exp(Rewriter *rw, Node *node) {
    if (!runs_on_floats(rw, node)) return NO_MATCH;
    Builder *b = rw->b;
    Value *x = node->in[0], *axes = node_input(node, 1);
    const Attrs keeping = attrs_with(builder_arena(b), node->attrs, int_attr("keepdims", 1));
    Reduction reduction;
    GUARD(rw, reduction_of(node, &reduction), "the axes are not known");
    Value *peak =
        EMIT(b, Clip, EMIT_WITH(b, ReduceMax, keeping, x, axes), build_f32(b, -FLT_MAX), build_f32(b, FLT_MAX));
    Value *sum = EMIT_WITH(b, ReduceSum, keeping, EMIT(b, Exp, EMIT(b, Sub, x, peak)), axes);
    Value *y = EMIT(b, Add, EMIT(b, Log, sum), peak);
    int64_t dropped[MAX_RANK];
    int count = 0;
    for (int i = 0; i < value_rank(x); i++)
        if (!reduction.keeps_dims && (reduction.axes & BIT(i))) dropped[count++] = i;
    return rw_replace(rw, node, count ? EMIT(b, Squeeze, y, build_ints(b, (Ints){dropped, count})) : y);
}

const Rule rule_lower_log_sum_exp = {.name = "lower-log-sum-exp",
                                     .summary = "run ReduceLogSumExp as a maximum and a sum",
                                     .roots = {&op_ReduceLogSumExp},
                                     .rounds = true,
                                     .is_late = true,
                                     .apply = lower_log_sum_exp};

static Outcome lower_byte_resize(Rewriter *rw, Node *node) {
    const DType dtype = node->in[0]->type.dtype;
    if (!rw->target->runs || !dtype_in(dtype, BYTE_TYPES)) return NO_MATCH;
    GUARD(rw, !same_text(attr_string(node->attrs, "mode", "nearest"), "nearest"), "it only moves elements");
    Builder *b = rw->b;
    Value *y = EMIT(b, Round, build_with_input(b, node, 0, build_cast(b, node->in[0], DT_F32)));
    y = EMIT(b, Clip, y, build_f32(b, (double)dtype_int_min(dtype)), build_f32(b, (double)dtype_int_max(dtype)));
    return rw_replace(rw, node, build_cast(b, y, dtype));
}

const Rule rule_lower_byte_resize = {.name = "lower-byte-resize",
                                     .summary = "interpolate bytes as floats, and round the result",
                                     .roots = {&op_Resize},
                                     .rounds = true,
                                     .is_late = true,
                                     .apply = lower_byte_resize};

/* For a DeformConv with a 2-D window: the grid that GridSample reads its taps at, as [batch * groups, pixels, taps, 2].
 */
static Value *build_deformed_grid(Builder *b, const Node *node, const Window *window, int64_t taps) {
    Value *offsets = node->in[2], *coordinates[2];
    Value *planes = build_reshape_to(b, offsets,
                                     VALUES(EMIT(b, Mul, build_extent(b, offsets, 0, 1),
                                                 build_ints(b, INTS(attr_int(node->attrs, "offset_group", 1)))),
                                            build_ints(b, INTS(taps, 2)), build_extent(b, offsets, 2, 3),
                                            build_extent(b, offsets, 3, 4)));
    for (int i = 0; i < 2; i++) {
        const WindowAxis *axis = &window->axes[i];
        double *starts = NEW_ARRAY(builder_arena(b), double, taps);
        for (int64_t t = 0; t < taps; t++)
            starts[t] =
                (double)((i ? t % axis->kernel : t / window->axes[1].kernel) * axis->dilation - axis->pad_before);
        Value *count = EMIT(b, Squeeze, build_extent(b, offsets, 2 + i, 3 + i));
        Value *places = build_cast(b, EMIT(b, Range, build_int(b, 0), count, build_int(b, 1)), DT_F32);
        places = EMIT(b, Unsqueeze, build_scaled(b, places, (double)axis->stride), build_ints(b, INTS(1 - i)));
        Value *size = build_cast(b, build_extent(b, node->in[0], 2 + i, 3 + i), DT_F32);
        /* A grid counts from the centre of the image, in halves of its size. */
        Value *centre = build_scaled(b, EMIT(b, Sub, size, build_f32(b, 1)), 0.5);
        Value *base = EMIT(b, Sub, EMIT(b, Add, places, build_reals(b, DT_F32, SHAPE(taps, 1, 1, 1), starts)), centre);
        coordinates[i] =
            EMIT(b, Div, EMIT(b, Add, build_slice(b, planes, 2, i, i + 1), base), build_scaled(b, size, 0.5));
    }
    Value *grid = EMIT_WITH(b, Concat, ATTRS(int_attr("axis", 2)), coordinates[1], coordinates[0]);
    grid = build_reshape_to(
        b, grid, VALUES(build_extent(b, grid, 0, 1), build_ints(b, INTS(taps, 2)), build_extent(b, offsets, 2, 4)));
    return build_transpose(b, grid, INTS(0, 3, 1, 2));
}

/* The taps of each output pixel are sampled into a row, over which a plain convolution goes. */
static Outcome lower_deform_conv(Rewriter *rw, Node *node) {
    if (!runs_on_floats(rw, node)) return NO_MATCH;
    Builder *b = rw->b;
    Value *x = node->in[0], *offsets = node->in[2], *mask = node_input(node, 4);
    const Shape *w = &node->in[1]->type.shape;
    Diag unused;
    Window window;
    GUARD(rw,
          w->rank == 4 && shape_is_static(w) && shape_product(NULL, w, 0, 4) > 0 && value_rank(offsets) == 4 &&
              window_resolve(&unused, rw->dims, node->attrs, spatial_dims(&x->type.shape), spatial_dims(w), &window) ==
                  OK,
          "the window is not a known one of two axes");
    const int64_t taps = w->dims[2] * w->dims[3], groups = attr_int(node->attrs, "group", 1);
    const int64_t channels = w->dims[1] * groups, offset_groups = attr_int(node->attrs, "offset_group", 1);
    Value *grid = build_deformed_grid(b, node, &window, taps), *images = build_extent(b, grid, 0, 1);
    Value *batch = build_extent(b, x, 0, 1), *pixels = build_extent(b, offsets, 2, 4), *row = build_ints(b, INTS(taps));
    if (offset_groups > 1)
        x = build_reshape_to(b, x,
                             VALUES(images, build_ints(b, INTS(channels / offset_groups)), build_extent(b, x, 2, 3),
                                    build_extent(b, x, 3, 4)));
    Value *samples = EMIT(b, GridSample, x, grid);
    if (mask) {
        mask = build_reshape_to(b, mask, VALUES(images, build_ints(b, INTS(1)), row, pixels));
        samples = EMIT(b, Mul, samples, build_transpose(b, mask, INTS(0, 1, 3, 2)));
    }
    if (offset_groups > 1)
        samples = build_reshape_to(b, samples, VALUES(batch, build_ints(b, INTS(channels)), pixels, row));
    Value *weights = EMIT(b, Reshape, node->in[1], build_ints(b, INTS(0, 0, 1, taps)));
    Value *y = EMIT_WITH(b, Conv, ATTRS(int_attr("group", groups)), samples, weights, node_input(node, 3));
    return rw_replace(rw, node,
                      build_reshape_to(b, y,
                                       VALUES(batch, build_ints(b, INTS(w->dims[0])), build_extent(b, offsets, 2, 3),
                                              build_extent(b, offsets, 3, 4))));
}

const Rule rule_lower_deform_conv = {.name = "lower-deform-conv",
                                     .summary = "run DeformConv as a GridSample and a Conv",
                                     .roots = {&op_DeformConv},
                                     .rounds = true,
                                     .apply = lower_deform_conv};

static Outcome lower_lrn(Rewriter *rw, Node *node) {
    enum { WIDEST = 16 };
    if (!runs_on_floats(rw, node)) return NO_MATCH;
    const int64_t size = attr_int(node->attrs, "size", 0);
    GUARD(rw, size <= WIDEST, "the window is too wide to spell out");
    Builder *b = rw->b;
    Value *x = node->in[0], *sum = NULL;
    Value *squares =
        EMIT(b, Pad, EMIT(b, Mul, x, x), build_ints(b, INTS((size - 1) / 2, size / 2)), NULL, build_ints(b, INTS(1)));
    for (int64_t i = 0; i < size; i++) {
        Value *term = build_slice(b, squares, 1, i, i == size - 1 ? INT64_MAX : i + 1 - size);
        sum = sum ? EMIT(b, Add, sum, term) : term;
    }
    Value *base = EMIT(b, Add, build_scaled(b, sum, attr_float(node->attrs, "alpha", 1e-4f) / (double)size),
                       build_f32(b, attr_float(node->attrs, "bias", 1)));
    return rw_replace(rw, node,
                      EMIT(b, Div, x, EMIT(b, Pow, base, build_f32(b, attr_float(node->attrs, "beta", 0.75f)))));
}

const Rule rule_lower_lrn = {.name = "lower-lrn",
                             .summary = "run LRN as a sum of shifted squares and a power",
                             .roots = {&op_LRN},
                             .rounds = true,
                             .apply = lower_lrn};

/* Whether the value comes from a convolution or a pool, but for a few elementwise nodes. */
static bool follows_image_op(const Value *value, int depth) {
    const Node *node = value ? value->producer : NULL;
    if (!node || !node->op) return false;
    if (node->op->flags & OP_HAS_LAYOUT) return true;
    return depth && (node->op->flags & OP_ELEMENTWISE) &&
           (follows_image_op(node->in[0], depth - 1) || follows_image_op(node_input(node, 1), depth - 1));
}

/* The Transposes around it cancel those of the convolutions, later on. */
static Outcome lower_blocks(Rewriter *rw, Node *node) {
    enum { LOOK_BACK = 6 };
    if (!runs_on_floats(rw, node) || !rw->target->channels_last) return NO_MATCH;
    GUARD(rw, follows_image_op(node->in[0], LOOK_BACK), "the input will not be channels-last");
    const Permutation order = channels_last_order(4);
    Value *y = build_blocks_channels_last(rw->b, node, build_reordered(rw->b, node->in[0], &order));
    return rw_replace(rw, node, build_restored(rw->b, y, &order));
}

const Rule rule_lower_blocks = {.name = "lower-blocks",
                                .summary =
                                    "run DepthToSpace and SpaceToDepth after a convolution as one channels-last copy",
                                .roots = {&op_DepthToSpace, &op_SpaceToDepth},
                                .apply = lower_blocks};
