/* Resampling and cropping of images, and the boxes of detectors. */
#include "formats/mxnet/canon.h"

#include <float.h>

static Value *image(Canon *c, int input) { return foreign_with_rank(c, foreign_input(c, input), 4); }
static Value *plane_size(Canon *c, int input) { return build_sizes(c->b, image(c, input), 2, 4); }
static Value *real(Canon *c, double number) { return build_scalar(c->b, DT_F32, number); }

/* Bilinear upsampling is a transposed convolution with stored weights. Otherwise all inputs grow to the first's size.
 */
static Value *upsample(Canon *c) {
    Builder *b = c->b;
    const int64_t scale = clamp_i64(foreign_int(c, "scale", 1), 0, INT32_MAX), pad = scale / 2;
    const bool adds = foreign_choice(c, "multi_input_mode", "concat sum");
    if (foreign_choice(c, "sample_type", "nearest bilinear")) {
        const Attrs attrs = ATTRS(ints_attr("strides", INTS(scale, scale)), ints_attr("pads", INTS(pad, pad, pad, pad)),
                                  int_attr("group", foreign_size(c, mx_y(c), 0)));
        return EMIT_WITH(b, ConvTranspose, attrs, image(c, 0), mx_y(c));
    }
    Value *y = layer_resize(c, image(c, 0), build_fill(b, build_ints(b, INTS(2)), real(c, (double)scale)), NULL,
                            "nearest", "asymmetric");
    for (int i = 1; i < c->node->inputs.count; i++) {
        Value *next = layer_resize(c, image(c, i), NULL, build_sizes(c->b, y, 2, 4), "nearest", "asymmetric");
        y = adds ? EMIT(b, Add, y, next) : build_concat(b, VALUES(y, next), 1);
    }
    return y;
}

static Value *resized_extent(Canon *c, int axis, const char *size_name, const char *scale_name) {
    Builder *b = c->b;
    Value *size = build_ints(b, INTS(foreign_int(c, size_name, 1)));
    if (!foreign_attr(c, scale_name)) return size;
    Value *extent = build_cast(b, build_extent(b, image(c, 0), axis, axis + 1), DT_F32);
    return build_cast(b, build_scaled(b, extent, foreign_real(c, scale_name, 1)), DT_I64);
}

static Value *bilinear_resize(Canon *c) {
    Value *sizes = build_size_list(
        c->b, VALUES(resized_extent(c, 2, "height", "scale_height"), resized_extent(c, 3, "width", "scale_width")));
    if (foreign_choice(c, "mode", "size like")) sizes = plane_size(c, 1);
    return layer_resize(c, image(c, 0), NULL, sizes, "linear",
                        foreign_int(c, "align_corners", 1) ? "align_corners" : "pytorch_half_pixel");
}

static Value *adaptive_pool(Canon *c) {
    return layer_adaptive_pool(c, mx_x(c), mx_tuple(c, "output_size", 2, 1), false);
}

static Value *crop(Canon *c) {
    Builder *b = c->b;
    Value *sizes = build_ints(b, mx_tuple(c, "h_w", 2, 0)), *starts = build_ints(b, mx_tuple(c, "offset", 2, 0));
    if (c->node->inputs.count > 1) sizes = plane_size(c, 1);
    if (foreign_int(c, "center_crop", 0)) starts = EMIT(b, Div, EMIT(b, Sub, plane_size(c, 0), sizes), build_int(b, 2));
    return EMIT(b, Slice, image(c, 0), starts, EMIT(b, Add, starts, sizes), build_ints(b, INTS(2, 3)));
}

static Value *bilinear_sampler(Canon *c) {
    return EMIT_WITH(c->b, GridSample, ATTRS(int_attr("align_corners", 1)), image(c, 0),
                     build_channels_last(c->b, image(c, 1), 4));
}

static Value *roi_pooling(Canon *c) {
    const Attrs attrs = ATTRS(ints_attr("pooled_shape", mx_tuple(c, "pooled_size", 2, 1)),
                              float_attr("spatial_scale", foreign_real(c, "spatial_scale", 1)));
    return EMIT_WITH(c->b, MaxRoiPool, attrs, image(c, 0), mx_y(c));
}

static Value *roi_align(Canon *c) {
    Builder *b = c->b;
    const Ints size = mx_tuple(c, "pooled_size", 2, 1);
    const Attrs attrs = ATTRS(int_attr("output_height", size.items[0]), int_attr("output_width", size.items[1]),
                              int_attr("sampling_ratio", max_i64(foreign_int(c, "sample_ratio", 0), 0)),
                              float_attr("spatial_scale", foreign_real(c, "spatial_scale", 1)),
                              string_attr("coordinate_transformation_mode",
                                          foreign_int(c, "aligned", 0) ? "half_pixel" : "output_half_pixel"));
    Value *images = build_cast(b, EMIT_AXIS(b, Gather, 1, mx_y(c), build_int(b, 0)), DT_I64);
    return EMIT_WITH(b, RoiAlign, attrs, image(c, 0), build_slice(b, mx_y(c), 1, 1, 5), images);
}

static Value *fields(Canon *c, Value *rows, int64_t first, int64_t count) {
    first = clamp_i64(first, 0, INT32_MAX);
    return build_slice(c->b, rows, 2, first, first + count);
}

/* Boxes of different classes are moved apart, so that they cannot overlap. */
static Value *apart_by_class(Canon *c, Value *boxes, Value *classes) {
    Builder *b = c->b;
    Value *finite = EMIT(b, Where, layer_is_finite(c, boxes), boxes, real(c, 0));
    Value *span = EMIT(b, Sub, EMIT(b, ReduceMax, finite), EMIT(b, ReduceMin, finite));
    return EMIT(b, Add, boxes, EMIT(b, Mul, classes, span));
}

/* Sorts the rows by score, and puts rows of -1 at the end in place of those that it suppresses. */
static Value *box_nms(Canon *c) {
    Builder *b = c->b;
    Value *given = mx_x(c), *rows = foreign_rank(c, given) == 2 ? build_unsqueeze(b, given, INTS(0)) : given;
    rows = layer_join_axes(c, rows, 0, foreign_rank(c, rows) - 2);
    const int64_t class_field = foreign_int(c, "id_index", -1), background = foreign_int(c, "background_id", -1),
                  limit = foreign_int(c, "topk", -1);
    Value *lowest = real(c, -FLT_MAX), *scores = fields(c, rows, foreign_int(c, "score_index", 1), 1);
    if (class_field >= 0 && background >= 0)
        scores = EMIT(b, Where, EMIT(b, Equal, fields(c, rows, class_field, 1), real(c, (double)background)), lowest,
                      scores);
    Value *count = build_extent(b, rows, 1, 2),
          *considered = limit > 0 ? EMIT(b, Min, count, build_int(b, limit)) : count;
    Value **best = layer_top_k(c, scores, considered, 1, true);
    const Attrs by_image = ATTRS(int_attr("batch_dims", 1));
    rows = EMIT_WITH(b, GatherND, by_image, rows, best[1]);
    scores = layer_swap_axes(c, best[0], 1, 2);

    Value *boxes = fields(c, rows, foreign_int(c, "coord_start", 2), 4);
    if (!foreign_int(c, "force_suppress", 0) && class_field >= 0)
        boxes = apart_by_class(c, boxes, fields(c, rows, class_field, 1));
    Value *kept = EMIT(b, NonMaxSuppression, boxes, scores, build_ints(b, INTS(INT32_MAX)),
                       real(c, foreign_real(c, "overlap_thresh", 0.5)), real(c, foreign_real(c, "valid_thresh", 0)));
    scores = EMIT(b, ScatterND, build_fill(b, EMIT(b, Shape, scores), lowest), kept, EMIT(b, GatherND, scores, kept));
    best = layer_top_k(c, layer_swap_axes(c, scores, 1, 2), NULL, 1, true);
    rows =
        EMIT(b, Where, EMIT(b, Greater, best[0], lowest), EMIT_WITH(b, GatherND, by_image, rows, best[1]), real(c, -1));
    Value *pads = build_size_list(
        b, VALUES(build_ints(b, INTS(0, 0, 0, 0)), EMIT(b, Sub, count, considered), build_ints(b, INTS(0))));
    return build_reshape_to(b, EMIT(b, Pad, rows, pads, real(c, -1)), VALUES(EMIT(b, Shape, given)));
}

const Canonicalizer mxnet_images[] = {
    {"UpSampling", upsample, "num_filter"},
    {"_contrib_BilinearResize2D", bilinear_resize},
    {"_contrib_AdaptiveAvgPooling2D", adaptive_pool},
    {"Crop", crop},
    {"BilinearSampler", bilinear_sampler},
    {"ROIPooling", roi_pooling},
    {"_contrib_ROIAlign", roi_align, "position_sensitive=0"},
    {"_contrib_box_nms", box_nms, "in_format=corner out_format=corner"},
    {0},
};
