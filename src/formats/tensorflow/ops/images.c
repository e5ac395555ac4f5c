/* Resizing, cropping, and choosing among boxes. */
#include "formats/tensorflow/ops/ops.h"

enum { NEAREST, LINEAR, CUBIC };

static Value *resize(Canon *c) {
    static const char *const modes[] = {"nearest", "linear", "cubic"};
    Builder *b = c->b;
    const int mode = (int)c->entry->variant;
    const bool aligns = foreign_int(c, "align_corners", 0), is_centered = foreign_int(c, "half_pixel_centers", 0);
    const char *mapping = aligns ? "align_corners" : is_centered ? "half_pixel" : "asymmetric";
    Attrs attrs = ATTRS(string_attr("mode", modes[mode]), string_attr("coordinate_transformation_mode", mapping));
    if (mode == NEAREST)
        attrs = attrs_with(c->arena, attrs,
                           string_attr("nearest_mode", aligns || is_centered ? "round_prefer_ceil" : "floor"));
    if (mode == CUBIC && is_centered)
        attrs = attrs_with(c->arena, attrs_with(c->arena, attrs, float_attr("cubic_coeff_a", -0.5)),
                           int_attr("exclude_outside", 1));
    Value *x = foreign_with_rank(c, IN(0), 4);
    x = build_channels_first(b, mode == NEAREST ? x : build_cast(b, x, DT_F32), 4);
    x = EMIT_WITH(b, Resize, attrs_with(c->arena, attrs, ints_attr("axes", INTS(2, 3))), x, NULL, NULL,
                  tf_index_input(c, 1));
    return build_channels_last(b, x, 4);
}

/* Where the samples of each box lie along one axis, shaped to broadcast to [boxes, rows, columns]. */
typedef struct {
    Value *places[2]; /* the pixels on either side */
    Value *weight;    /* of the second */
    Value *is_inside;
} Samples;

static Samples sample_axis(Canon *c, int axis, int64_t count, bool is_nearest) {
    Builder *b = c->b;
    Value *zero = build_scalar(b, DT_F32, 0), *one = build_scalar(b, DT_F32, 1), *half = build_scalar(b, DT_F32, 0.5);
    Value *last = EMIT(b, Sub, build_cast(b, build_extent(b, IN(0), axis + 1, axis + 2), DT_F32), one);
    Value *from = build_slice(b, IN(1), 1, axis, axis + 1), *to = build_slice(b, IN(1), 1, axis + 2, axis + 3), *at;
    if (count > 1) {
        Value *step =
            EMIT(b, Div, EMIT(b, Mul, EMIT(b, Sub, to, from), last), build_scalar(b, DT_F32, (double)count - 1));
        Value *steps = EMIT(b, Range, zero, build_scalar(b, DT_F32, (double)count), one);
        at = EMIT(b, Add, EMIT(b, Mul, from, last), EMIT(b, Mul, steps, step));
    } else {
        at = EMIT(b, Mul, EMIT(b, Mul, EMIT(b, Add, from, to), half), last);
    }
    at = build_unsqueeze(b, at, INTS(2 - axis));
    Value *clamped = EMIT(b, Min, EMIT(b, Max, at, zero), last);
    Value *low = EMIT(b, Floor, is_nearest ? EMIT(b, Add, clamped, half) : clamped);
    return (Samples){{build_cast(b, low, DT_I32), build_cast(b, EMIT(b, Ceil, clamped), DT_I32)},
                     build_unsqueeze(b, EMIT(b, Sub, clamped, low), INTS(3)),
                     EMIT(b, Equal, at, clamped)};
}

static Value *mix(Builder *b, Value *const ends[2], Value *weight) {
    return EMIT(b, Add, ends[0], EMIT(b, Mul, EMIT(b, Sub, ends[1], ends[0]), weight));
}

static Value *crop_and_resize(Canon *c) {
    Builder *b = c->b;
    Value *image = build_cast(b, foreign_with_rank(c, IN(0), 4), DT_F32);
    const bool is_nearest = foreign_choice(c, "method", "bilinear nearest");
    const Ints size = foreign_known_ints(c, IN(3), "the size of the crops");
    const Samples rows = sample_axis(c, 0, ints_at(size, 0, 1), is_nearest),
                  columns = sample_axis(c, 1, ints_at(size, 1, 1), is_nearest);
    Value *pixels = build_reshape_to(b, image, VALUES(build_ints(b, INTS(-1)), build_extent(b, image, 3, 4)));
    Value *height = build_cast(b, build_extent(b, image, 1, 2), DT_I32),
          *width = build_cast(b, build_extent(b, image, 2, 3), DT_I32);
    Value *top = EMIT(b, Mul, build_reshape(b, IN(2), INTS(-1, 1, 1)), height), *lines[2], *corners[2][2];
    for (int y = 0; y < 2; y++) {
        Value *start = EMIT(b, Mul, EMIT(b, Add, top, rows.places[y]), width);
        for (int x = 0; x < 2; x++)
            corners[y][x] = EMIT(b, Gather, pixels, EMIT(b, Add, start, columns.places[x]));
        lines[y] = mix(b, corners[y], columns.weight);
    }
    Value *is_inside = build_unsqueeze(b, EMIT(b, And, rows.is_inside, columns.is_inside), INTS(3));
    Value *outside = build_scalar(b, DT_F32, foreign_real(c, "extrapolation_value", 0));
    return EMIT(b, Where, is_inside, is_nearest ? corners[0][0] : mix(b, lines, rows.weight), outside);
}

/* The variant is the operator's version. */
static Value *suppress_boxes(Canon *c) {
    Builder *b = c->b;
    const int version = (int)c->entry->variant;
    if (version == 5 && foreign_known_real(c, IN(5), "soft_nms_sigma") != 0)
        return foreign_refuse(c, "soft suppression is not supported");
    Value *limit = tf_index_input(c, 2),
          *overlap = version == 1 ? build_scalar(b, DT_F32, foreign_real(c, "iou_threshold", 0.5)) : IN(3);
    Value *rows =
        EMIT(b, NonMaxSuppression, build_unsqueeze(b, IN(0), INTS(0)), build_unsqueeze(b, IN(1), INTS(0, 1)), limit,
             build_unsqueeze(b, overlap, INTS(0)), version < 3 ? NULL : build_unsqueeze(b, IN(4), INTS(0)));
    Value *chosen = build_cast(b, EMIT_WITH(b, Gather, ATTRS(int_attr("axis", 1)), rows, build_int(b, 2)), DT_I32);
    Value *scores = EMIT(b, Gather, IN(1), chosen), *count = build_extent(b, chosen, 0, 1);
    if (foreign_int(c, "pad_to_max_output_size", 0)) {
        Value *pads = build_size_list(b, VALUES(build_ints(b, INTS(0)), EMIT(b, Sub, limit, count)));
        chosen = EMIT(b, Pad, chosen, pads);
        scores = EMIT(b, Pad, scores, pads);
    }
    if (version == 5) foreign_set_output(c, 1, scores);
    if (version >= 4) foreign_set_output(c, version - 3, build_cast(b, build_squeeze(b, count, INTS(0)), DT_I32));
    return chosen;
}

const Canonicalizer tf_images[] = {
    {"CropAndResize", crop_and_resize},
    {"NonMaxSuppression", suppress_boxes, .variant = 1},
    {"NonMaxSuppressionV2", suppress_boxes, .variant = 2},
    {"NonMaxSuppressionV3", suppress_boxes, .variant = 3},
    {"NonMaxSuppressionV4", suppress_boxes, .variant = 4},
    {"NonMaxSuppressionV5", suppress_boxes, .variant = 5},
    {"ResizeBicubic", resize, .variant = CUBIC},
    {"ResizeBilinear", resize, .variant = LINEAR},
    {"ResizeNearestNeighbor", resize, .variant = NEAREST},
    {0},
};
