/* Resampling, padding and shuffling of images. */
#include "formats/paddle/canon.h"

#include <math.h>

/* One for each spatial axis, or NULL. */
static Value *resize_scales(Canon *c, int spatial) {
    const ForeignAttr *listed = foreign_attr(c, "scale");
    Value *scales = pd_optional(c, "3 Scale");
    if (!scales && listed && listed->count && listed->reals && listed->reals[0] > 0)
        scales = pd_constant(c, listed, DT_F32, SHAPE(listed->count));
    return scales ? EMIT(c->b, Expand, build_cast(c->b, scales, DT_F32), build_ints(c->b, INTS(spatial))) : NULL;
}

static bool are_whole(Canon *c, const Value *scales) {
    for (int64_t i = 0; is_const(scales) && i < scales->type.constant->count; i++)
        if (fmod(tensor_real(scales->type.constant, i), 1) != 0) return false;
    return is_const(scales) && !foreign_failed(c);
}

static Value *interpolate(Canon *c) {
    static const char *const modes[] = {"linear", "linear", "linear", "nearest", "cubic"};
    enum { NEAREST = 3, CUBIC };
    Builder *b = c->b;
    const int rank = foreign_rank(c, pd_x(c)), spatial = (int)clamp_i64(rank - 2, 1, 3);
    const int method = foreign_choice(c, "interp_method", "bilinear linear trilinear nearest bicubic");
    const bool aligns_corners = foreign_int(c, "align_corners", 1), centres = !foreign_int(c, "align_mode", 1);
    const int64_t listed[] = {foreign_int(c, "out_d", -1), foreign_int(c, "out_h", -1), foreign_int(c, "out_w", -1)};
    Value *x = pd_image(c, spatial + 2), *scales = resize_scales(c, spatial),
          *sizes = pd_list(c, "2 SizeTensor 1 OutSize");
    if (!sizes && !scales) sizes = build_ints(b, (Ints){listed + 3 - spatial, spatial});
    /* Here the step between samples follows from the sizes, and not from the scales. */
    if (!sizes && aligns_corners && !are_whole(c, scales))
        sizes = build_cast(b, EMIT(b, Mul, build_cast(b, build_sizes(c->b, x, 2, rank), DT_F32), scales), DT_I64);
    for (int64_t i = 0; method == CUBIC && !aligns_corners && is_const(sizes) && i < sizes->type.constant->count; i++)
        if (tensor_int(sizes->type.constant, i) == 1) foreign_refuse(c, "bicubic to a size of 1 is not supported");
    const bool is_centred = method == CUBIC || (centres && method != NEAREST);
    const char *coordinates = aligns_corners ? "align_corners" : is_centred ? "pytorch_half_pixel" : "asymmetric";
    return pd_restored(c, layer_resize(c, x, sizes ? NULL : scales, sizes, modes[method], coordinates));
}

/* pad2d has its pairs from the first spatial axis on, and pad3d from the last. */
static Value *pad_image(Canon *c) {
    static const char *const modes[] = {"constant", "reflect", "edge", "edge", "wrap"};
    Builder *b = c->b;
    const int spatial = (int)c->entry->variant,
              mode = foreign_choice(c, "mode", "constant reflect edge replicate circular");
    Value *x = pd_x(c), *pairs = pd_needed_list(c, "1 Paddings paddings");
    if (spatial == 3) pairs = EMIT(b, Gather, pairs, build_ints(b, INTS(4, 5, 2, 3, 0, 1)));
    Value *none = build_ints(b, INTS(0, 0));
    pairs = build_size_list(b, pd_is_channels_last(c) ? VALUES(none, pairs, none) : VALUES(none, none, pairs));
    Value *value = pd_scalar(c, "pad_value value", x->type.dtype);
    /* Images of lower rank come unsqueezed; padding them as they were lets a convolution take the padding over. */
    const Node *raised = producer_if(x, &op_Unsqueeze);
    const int extra = pd_is_channels_last(c) ? 1 : 2;
    if (raised && is_const(raised->in[1]) && is_const(pairs) && raised->in[1]->type.constant->count == 1 &&
        tensor_int(raised->in[1]->type.constant, 0) == extra && pairs->type.constant->count == 10 &&
        !tensor_int(pairs->type.constant, 2 * (int64_t)extra) && !tensor_int(pairs->type.constant, 2 * extra + 1)) {
        pairs = build_size_list(
            b, VALUES(build_slice(b, pairs, 0, 0, 2 * (int64_t)extra), build_slice(b, pairs, 0, 2 * extra + 2, 10)));
        x = raised->in[0];
    } else {
        raised = NULL;
    }
    x = EMIT_WITH(b, Pad, ATTRS(string_attr("mode", modes[mode])), x, layer_pads_from_pairs(c, pairs),
                  mode ? NULL : value);
    return raised ? build_unsqueeze(b, x, INTS(extra)) : x;
}

static Value *pixel_shuffle(Canon *c) {
    const Attr size = int_attr("blocksize", foreign_int(c, "upscale_factor", 1));
    return pd_restored(c, EMIT_WITH(c->b, DepthToSpace, ATTRS(size, string_attr("mode", "CRD")), pd_image(c, 4)));
}

static Value *pixel_unshuffle(Canon *c) {
    const Attr size = int_attr("blocksize", foreign_int(c, "downscale_factor", 1));
    return pd_restored(c, EMIT_WITH(c->b, SpaceToDepth, ATTRS(size, string_attr("mode", "CRD")), pd_image(c, 4)));
}

static Value *channel_shuffle(Canon *c) {
    Value *groups = build_ints(c->b, INTS(foreign_int(c, pd_name(c, "groups group"), 1)));
    Value *split = build_split_axis(c->b, pd_image(c, 4), 1, groups);
    return pd_restored(c, build_merge_axes(c->b, layer_swap_axes(c, split, 1, 2), 1));
}

/* Moves each point to the centre of its nearest pixel, as an unaligned grid. GridSample would round halves to even,
 * and reflect only afterwards. */
static Value *snapped_grid(Canon *c, Value *grid, bool aligns, bool reflects) {
    Builder *b = c->b;
    Value *sizes = build_cast(b, build_flipped(b, build_sizes(b, pd_x(c), 2, MAX_RANK), 0), grid->type.dtype);
    Value *one = build_scalar_like(b, grid, 1), *margin = build_scalar_like(b, grid, aligns ? 0 : 0.5);
    Value *span = aligns ? EMIT(b, Sub, sizes, one) : sizes;
    Value *at = EMIT(b, Mul, EMIT(b, Add, grid, one), build_scaled(b, span, 0.5));
    if (reflects) {
        Value *period = EMIT(b, Max, build_scaled(b, span, 2), one), *phase = build_floor_mod(b, at, period);
        at = EMIT(b, Min, phase, EMIT(b, Sub, period, phase));
    }
    at = pd_rounded(b, EMIT(b, Sub, at, margin));
    return EMIT(b, Sub, EMIT(b, Div, EMIT(b, Add, build_scaled(b, at, 2), one), sizes), one);
}

static Value *grid_sample(Canon *c) {
    const bool is_nearest = foreign_choice(c, "mode", "bilinear nearest"), aligns = foreign_int(c, "align_corners", 1);
    const char *padding = foreign_text(c, "padding_mode", "zeros");
    Value *grid = pd_input(c, "1 Grid");
    if (is_nearest) grid = snapped_grid(c, grid, aligns, same_text(padding, "reflection"));
    const Attrs attrs = ATTRS(string_attr("mode", is_nearest ? "nearest" : "linear"),
                              string_attr("padding_mode", padding), int_attr("align_corners", aligns && !is_nearest));
    return EMIT_WITH(c->b, GridSample, attrs, pd_x(c), grid);
}

static Value *affine_grid(Canon *c) {
    const Attr corners = int_attr("align_corners", foreign_int(c, "align_corners", 1));
    return EMIT_WITH(c->b, AffineGrid, ATTRS(corners), pd_input(c, "0 Theta"),
                     pd_needed_list(c, "1 OutputShape output_shape"));
}

static int64_t window_number(Canon *c, const char *name, int index) {
    return clamp_i64(ints_at(foreign_ints(c, name), index, 1), 1, INT32_MAX);
}

static Value *unfold(Canon *c) {
    Builder *b = c->b;
    const Ints pads = foreign_ints(c, "paddings");
    if (pads.count != 4) return foreign_fail(c, ERROR_MODEL, "it has %d paddings", pads.count);
    const int64_t *p = pads.items;
    Value *x = EMIT(b, Pad, foreign_with_rank(c, pd_x(c), 4), build_ints(b, INTS(0, 0, p[0], p[1], 0, 0, p[2], p[3])));
    for (int i = 0; i < 2; i++)
        x = layer_windows(c, x, 2 + 2 * i, window_number(c, "kernel_sizes", i), window_number(c, "dilations", i),
                          window_number(c, "strides", i));
    return layer_join_axes(c, layer_join_axes(c, layer_swap_axes(c, x, 3, 4), 4, 6), 1, 4);
}

const Canonicalizer paddle_images[] = {
    {"nearest_interp linear_interp bilinear_interp trilinear_interp bicubic_interp nearest_interp_v2 linear_interp_v2 "
     "bilinear_interp_v2 trilinear_interp_v2 bicubic_interp_v2",
     interpolate},
    {"pad2d", pad_image, .variant = 2},
    {"pad3d", pad_image, .variant = 3},
    {"pixel_shuffle", pixel_shuffle},
    {"pixel_unshuffle", pixel_unshuffle},
    {"channel_shuffle shuffle_channel", channel_shuffle},
    {"grid_sample grid_sampler", grid_sample},
    {"affine_grid", affine_grid},
    {"unfold", unfold},
    {0},
};
