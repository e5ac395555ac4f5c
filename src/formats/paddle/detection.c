/* The boxes of detectors: anchors, decoding and pooling. */
#include "formats/paddle/canon.h"

#include <math.h>

static Value *real(Canon *c, double number) { return build_scalar(c->b, DT_F32, number); }
static Value *part(Canon *c, Value *x, int64_t from, int64_t to) { return build_slice(c->b, x, -1, from, to); }

/* Width and height, as floats. */
static Value *plane_size(Canon *c, Value *x) {
    return build_cast(c->b, build_size_list(c->b, VALUES(build_extent(c->b, x, 3, 4), build_extent(c->b, x, 2, 3))),
                      DT_F32);
}

/* The column and the row of each cell: [height, width, 2]. */
static Value *cell_grid(Canon *c, Value *x) {
    Builder *b = c->b;
    Value *sizes = build_sizes(c->b, x, 2, 4), *columns = EMIT(b, Expand, layer_positions(c, x, 3), sizes);
    Value *rows = EMIT(b, Expand, build_unsqueeze(b, layer_positions(c, x, 2), INTS(1)), sizes);
    return build_cast(b, layer_stack(c, VALUES(columns, rows), -1), DT_F32);
}

static Value *corners(Canon *c, Value *centre, Value *size) {
    Value *half = build_scaled(c->b, size, 0.5);
    return build_concat(c->b, VALUES(EMIT(c->b, Sub, centre, half), EMIT(c->b, Add, centre, half)), -1);
}

static const ForeignAttr *numbers(Canon *c, const char *name) {
    static const ForeignAttr none;
    const ForeignAttr *attr = foreign_attr(c, name);
    return attr && attr->reals ? attr : &none;
}

static Value *yolo_box(Canon *c) {
    Builder *b = c->b;
    Value *x = foreign_with_rank(c, pd_x(c), 4), *cells = plane_size(c, x);
    const ForeignAttr *anchors = numbers(c, "anchors");
    const int64_t count = anchors->count / 2, classes = clamp_i64(foreign_int(c, "class_num", 1), 0, INT32_MAX);
    const bool knows_overlap = foreign_int(c, "iou_aware", 0);
    const double spread = foreign_real(c, "scale_x_y", 1), weight = foreign_real(c, "iou_aware_factor", 0.5);

    /* As [batch, anchor, cell, field]. */
    Value *flat = layer_join_axes(c, x, 2, 4);
    Value *fields = knows_overlap ? build_slice(b, flat, 1, count, INT64_MAX) : flat;
    fields = layer_swap_axes(c, build_split_axis(b, fields, 1, build_ints(b, INTS(count))), 2, 3);
    Value *confidence = EMIT(b, Sigmoid, part(c, fields, 4, 5));
    if (knows_overlap) {
        Value *overlap = EMIT(b, Sigmoid, build_unsqueeze(b, build_slice(b, flat, 1, 0, count), INTS(3)));
        confidence =
            EMIT(b, Mul, EMIT(b, Pow, confidence, real(c, 1 - weight)), EMIT(b, Pow, overlap, real(c, weight)));
    }
    Value *is_dropped = EMIT(b, Less, confidence, real(c, foreign_real(c, "conf_thresh", 0.01)));
    Value *scores = EMIT(b, Mul, EMIT(b, Sigmoid, part(c, fields, 5, 5 + classes)), confidence);
    pd_set(c, "1 Scores", VALUES(layer_join_axes(c, EMIT(b, Where, is_dropped, real(c, 0), scores), 1, 3)));

    Value *image = layer_flip(c, build_cast(b, pd_input(c, "1 ImgSize"), DT_F32), INTS(1));
    image = build_unsqueeze(b, image, INTS(1, 2));
    Value *origins = EMIT(b, Sub, build_reshape(b, cell_grid(c, x), INTS(-1, 2)), real(c, 0.5 * (spread - 1)));
    Value *centre =
        EMIT(b, Div, EMIT(b, Add, build_scaled(b, EMIT(b, Sigmoid, part(c, fields, 0, 2)), spread), origins), cells);
    Value *priors = EMIT(b, Div, pd_constant(c, anchors, DT_F32, SHAPE(count, 1, 2)),
                         build_scaled(b, cells, foreign_real(c, "downsample_ratio", 32)));
    Value *boxes = corners(c, EMIT(b, Mul, centre, image),
                           EMIT(b, Mul, EMIT(b, Mul, EMIT(b, Exp, part(c, fields, 2, 4)), priors), image));
    if (foreign_int(c, "clip_bbox", 1))
        boxes = build_concat(b,
                             VALUES(EMIT(b, Relu, part(c, boxes, 0, 2)),
                                    EMIT(b, Min, part(c, boxes, 2, 4), EMIT(b, Sub, image, real(c, 1)))),
                             -1);
    return layer_join_axes(c, EMIT(b, Where, is_dropped, real(c, 0), boxes), 1, 3);
}

typedef VEC(double) Reals;

static Reals aspect_ratios(Canon *c) {
    const ForeignAttr *given = numbers(c, "aspect_ratios");
    const bool flips = foreign_int(c, "flip", 1);
    Reals ratios = {0};
    VEC_PUSH(c->arena, ratios, 1);
    for (int i = 0; i < given->count; i++) {
        bool is_new = true;
        for (int j = 0; j < ratios.count; j++)
            is_new &= fabs(ratios.items[j] - given->reals[i]) >= 1e-6;
        if (is_new) VEC_PUSH(c->arena, ratios, given->reals[i]);
        if (is_new && flips) VEC_PUSH(c->arena, ratios, 1 / given->reals[i]);
    }
    return ratios;
}

/* The width and height of each box of a cell. */
static Value *prior_sizes(Canon *c) {
    enum { MAX_LISTED = 64 };
    const ForeignAttr *least = numbers(c, "min_sizes"), *most = numbers(c, "max_sizes");
    if ((most->count && most->count != least->count) || least->count > MAX_LISTED ||
        numbers(c, "aspect_ratios")->count > MAX_LISTED)
        return foreign_fail(c, ERROR_MODEL, "its sizes and ratios are miscounted");
    const Reals ratios = aspect_ratios(c);
    const int before_largest = foreign_int(c, "min_max_aspect_ratios_order", 0) ? 0 : ratios.count - 1;
    Reals sizes = {0};
    for (int i = 0; i < least->count; i++) {
        for (int j = 0; j < ratios.count; j++) {
            VEC_PUSH(c->arena, sizes, least->reals[i] * sqrt(ratios.items[j]));
            VEC_PUSH(c->arena, sizes, least->reals[i] / sqrt(ratios.items[j]));
            for (int side = 0; side < 2 && j == before_largest && most->count; side++)
                VEC_PUSH(c->arena, sizes, sqrt(least->reals[i] * most->reals[i]));
        }
    }
    return build_reals(c->b, DT_F32, SHAPE(sizes.count / 2, 2), sizes.items);
}

static Value *prior_box(Canon *c) {
    Builder *b = c->b;
    Value *x = foreign_with_rank(c, pd_x(c), 4),
          *image = plane_size(c, foreign_with_rank(c, pd_input(c, "1 Image"), 4));
    const double steps[] = {foreign_real(c, "step_w", 0), foreign_real(c, "step_h", 0)};
    Value *step =
        steps[0] && steps[1] ? build_reals(b, DT_F32, SHAPE(2), steps) : EMIT(b, Div, image, plane_size(c, x));
    Value *centre = EMIT(b, Mul, EMIT(b, Add, cell_grid(c, x), real(c, foreign_real(c, "offset", 0.5))), step);
    Value *boxes =
        corners(c, build_unsqueeze(b, EMIT(b, Div, centre, image), INTS(2)), EMIT(b, Div, prior_sizes(c), image));
    Value *variances = pd_constant(c, numbers(c, "variances"), DT_F32, SHAPE(4));
    pd_set(c, "1 Variances", VALUES(EMIT(b, Expand, variances, EMIT(b, Shape, boxes))));
    return foreign_int(c, "clip", 1) ? build_clip(b, boxes, 0, 1) : boxes;
}

static Value *box_decoder(Canon *c) {
    Builder *b = c->b;
    Value *priors = pd_input(c, "0 PriorBox"), *variances = pd_optional(c, "1 PriorBoxVar"),
          *deltas = pd_input(c, "2 TargetBox");
    const ForeignAttr *listed = numbers(c, "variance");
    const double extra = !foreign_int(c, "box_normalized", 1);
    if (foreign_int(c, "axis", 0)) {
        priors = build_unsqueeze(b, priors, INTS(1));
        if (variances) variances = build_unsqueeze(b, variances, INTS(1));
    }
    if (!variances && listed->count) variances = pd_constant(c, listed, DT_F32, SHAPE(4));
    if (variances) deltas = EMIT(b, Mul, deltas, variances);
    Value *size = EMIT(b, Add, EMIT(b, Sub, part(c, priors, 2, 4), part(c, priors, 0, 2)), real(c, extra));
    Value *middle = EMIT(b, Add, part(c, priors, 0, 2), build_scaled(b, size, 0.5));
    Value *boxes = corners(c, EMIT(b, Add, EMIT(b, Mul, part(c, deltas, 0, 2), size), middle),
                           EMIT(b, Mul, EMIT(b, Exp, part(c, deltas, 2, 4)), size));
    return extra ? EMIT(b, Sub, boxes, build_reals(b, DT_F32, SHAPE(4), (double[]){0, 0, 1, 1})) : boxes;
}

static Value *roi_align(Canon *c) {
    Builder *b = c->b;
    Value *boxes = pd_input(c, "1 ROIs"), *counts = build_cast(b, pd_input(c, "2 RoisNum"), DT_I64);
    Value *ends = EMIT(b, CumSum, counts, build_int(b, 0));
    Value *is_past = EMIT(b, GreaterOrEqual, build_unsqueeze(b, layer_positions(c, boxes, 0), INTS(1)), ends);
    Value *images = build_reduce(b, &op_ReduceSum, build_cast(b, is_past, DT_I64), INTS(1), false);
    const Attrs attrs = ATTRS(int_attr("output_height", foreign_int(c, "pooled_height", 1)),
                              int_attr("output_width", foreign_int(c, "pooled_width", 1)),
                              int_attr("sampling_ratio", max_i64(foreign_int(c, "sampling_ratio", 0), 0)),
                              float_attr("spatial_scale", foreign_real(c, "spatial_scale", 1)),
                              string_attr("coordinate_transformation_mode",
                                          foreign_int(c, "aligned", 0) ? "half_pixel" : "output_half_pixel"));
    return EMIT_WITH(b, RoiAlign, attrs, pd_x(c), boxes, images);
}

const Canonicalizer paddle_detection[] = {
    {"yolo_box", yolo_box},
    {"prior_box", prior_box},
    {"box_coder", box_decoder, "code_type=decode_center_size"},
    {"roi_align", roi_align},
    {0},
};
