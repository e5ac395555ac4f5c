/* Non-maximum suppression, alone and as the end of an SSD detector. Results have a fixed length, filled with zeros. */
#include "formats/tflite/read/reader.h"
#include "formats/wire/flexbuffer.h"

#include <math.h>

/* Pads the first axis to a length that is given as a vector of one element. */
static Value *build_filled_up(Builder *b, Value *x, Value *length) {
    Value *missing = EMIT(b, Sub, length, build_sizes(b, x, 0, 1)), *zero = build_ints(b, INTS(0));
    Value *padded = EMIT(b, Pad, x, build_size_list(b, VALUES(zero, missing)), NULL, zero);
    /* So that the length is known before the run. */
    return build_with_sizes(b, padded, VALUES(length, build_sizes(b, x, 1, MAX_RANK)));
}

static Value *build_column(Builder *b, Value *table, int column) {
    return EMIT_WITH(b, Gather, ATTRS(int_attr("axis", 1)), table, build_int(b, column));
}

/* Rows of (0, class, box), for boxes [count, 4] and scores [classes, count]. */
static Value *build_survivors(Builder *b, Value *boxes, Value *scores, Value *limit, Value *overlap, Value *least) {
    return EMIT(b, NonMaxSuppression, build_unsqueeze(b, boxes, INTS(0)), build_unsqueeze(b, scores, INTS(0)), limit,
                overlap, least);
}

static Status non_max_suppression(Operator *op) {
    Builder *b = op->b;
    if (op->code == BUILTIN_NON_MAX_SUPPRESSION_V5) {
        const Tensor *sigma = real_in(op, 5)->type.constant;
        if (!sigma || sigma->count != 1 || sigma->dtype != DT_F32 || tensor_real(sigma, 0) != 0)
            return unsupported(op->diag, "soft suppression");
    }
    Value *scores = real_in(op, 1), *limit = vector_in(op, 2);
    Value *rows =
        build_survivors(b, real_in(op, 0), build_unsqueeze(b, scores, INTS(0)), limit, real_in(op, 3), real_in(op, 4));
    Value *chosen = build_column(b, rows, 2);
    op->out[1] = build_filled_up(b, EMIT(b, Gather, scores, chosen), limit);
    op->out[op->out_count - 1] = EMIT(b, Size, chosen);
    return give(op, build_filled_up(b, chosen, limit));
}

typedef struct {
    int64_t detections, classes_each, detections_each, classes;
    bool is_per_class;
    double least_score, overlap, scales[4];
} Detector;

static Status number(const Operator *op, const char *key, double *x) {
    return flex_number(op->custom_options, key, x) ? OK : fail(op->diag, "its options lack '%s'", key);
}

/* The count keeps its value if the option is missing and that is not 0. */
static Status count(const Operator *op, const char *key, int64_t *n) {
    double x = (double)*n;
    if (number(op, key, &x) != OK && !*n) return ERROR_MODEL;
    if (!(x >= 1 && x <= 1 << 24)) return fail(op->diag, "its option '%s' is out of range", key);
    *n = (int64_t)x;
    return OK;
}

static Status read_detector(const Operator *op, Detector *d) {
    *d = (Detector){.detections_each = 100};
    TRY(count(op, "max_detections", &d->detections));
    TRY(count(op, "max_classes_per_detection", &d->classes_each));
    TRY(count(op, "detections_per_class", &d->detections_each));
    TRY(count(op, "num_classes", &d->classes));
    TRY(number(op, "nms_score_threshold", &d->least_score));
    TRY(number(op, "nms_iou_threshold", &d->overlap));
    for (int i = 0; i < 4; i++)
        TRY(number(op, (const char *[]){"y_scale", "x_scale", "h_scale", "w_scale"}[i], &d->scales[i]));
    double is_regular = 0;
    d->is_per_class = flex_number(op->custom_options, "use_regular_nms", &is_regular) && is_regular != 0;
    return d->classes_each > d->classes ? unsupported(op->diag, "more classes for a box than there are") : OK;
}

/* From offsets against anchors, both as centre and size, to corners. Further columns hold key points. */
static Value *build_boxes(const Operator *op, const Detector *d) {
    Builder *b = op->b;
    Value *codes = build_slice(b, build_squeeze(b, real_in(op, 0), INTS(0)), 1, 0, 4);
    codes = EMIT(b, Div, codes, build_reals(b, DT_F32, SHAPE(4), d->scales));
    Value *anchors = real_in(op, 2), *sizes = build_slice(b, anchors, 1, 2, 4);
    Value *centres =
        EMIT(b, Add, EMIT(b, Mul, build_slice(b, codes, 1, 0, 2), sizes), build_slice(b, anchors, 1, 0, 2));
    Value *halves = EMIT(b, Mul, EMIT(b, Exp, build_slice(b, codes, 1, 2, 4)), build_scaled(b, sizes, 0.5));
    return build_concat(b, VALUES(EMIT(b, Sub, centres, halves), EMIT(b, Add, centres, halves)), 1);
}

/* A score that equals the threshold passes here, but not in ONNX. */
static Value *build_detections(Builder *b, const Detector *d, Value *boxes, Value *scores, int64_t limit) {
    return build_survivors(b, boxes, build_transpose(b, scores, INTS(1, 0)), build_ints(b, INTS(limit)),
                           build_scalar(b, DT_F32, d->overlap),
                           build_scalar(b, DT_F32, nextafterf((float)d->least_score, -INFINITY)));
}

/* Vectors with an entry for each detection. */
typedef struct {
    Value *anchors, *classes, *scores, *count;
} Found;

/* Each class is suppressed by itself, and the best of all remain. */
static Found detect_per_class(Builder *b, const Detector *d, Value *boxes, Value *scores) {
    Value *rows = build_detections(b, d, boxes, scores, min_i64(d->detections_each, d->detections));
    Value *anchors = build_column(b, rows, 2), *classes = build_column(b, rows, 1);
    Value *places = EMIT(b, Add, EMIT(b, Mul, anchors, build_int(b, d->classes)), classes);
    Value *found = EMIT(b, Gather, EMIT(b, Reshape, scores, build_ints(b, INTS(-1))), places);
    Value *count = EMIT(b, Min, EMIT(b, Shape, found), build_ints(b, INTS(d->detections)));
    Value **best = build_outputs(b, &op_TopK, NO_ATTRS, VALUES(found, count), 2);
    return (Found){EMIT(b, Gather, anchors, best[1]), EMIT(b, Gather, classes, best[1]), best[0], count};
}

/* A box competes with its best score, and is listed once for each of its best classes. */
static Found detect_across_classes(Builder *b, const Detector *d, Value *boxes, Value *scores) {
    Value *top = EMIT(b, ReduceMax, scores, build_ints(b, INTS(1))), *flat = build_ints(b, INTS(-1));
    Value *anchors = build_column(b, build_detections(b, d, boxes, top, d->detections), 2);
    Value **best = build_outputs(b, &op_TopK, NO_ATTRS,
                                 VALUES(EMIT(b, Gather, scores, anchors), build_ints(b, INTS(d->classes_each))), 2);
    Value *repeated = EMIT(b, Expand, build_unsqueeze(b, anchors, INTS(1)), build_ints(b, INTS(1, d->classes_each)));
    return (Found){EMIT(b, Reshape, repeated, flat), EMIT(b, Reshape, best[1], flat), EMIT(b, Reshape, best[0], flat),
                   EMIT(b, Shape, anchors)};
}

static Status detection_post_process(Operator *op) {
    Builder *b = op->b;
    Detector d;
    TRY(read_detector(op, &d));
    Value *boxes = build_boxes(op, &d), *scores = build_squeeze(b, real_in(op, 1), INTS(0));
    scores = build_slice(b, scores, 1, -d.classes, INT64_MAX); /* the background, if there is one, comes first */
    const Found found = (d.is_per_class ? detect_per_class : detect_across_classes)(b, &d, boxes, scores);
    Value *length = build_ints(b, INTS(d.detections * d.classes_each));
    Value *lists[] = {EMIT(b, Gather, boxes, found.anchors), build_cast(b, found.classes, DT_F32), found.scores};
    for (int i = 0; i < COUNT_OF(lists); i++)
        op->out[i] = build_unsqueeze(b, build_filled_up(b, lists[i], length), INTS(0));
    op->out[3] = found.count;
    return OK;
}

const Translator tflite_detection[] = {
    {BUILTIN_NON_MAX_SUPPRESSION_V4, non_max_suppression, 5, .outputs = 2},
    {BUILTIN_NON_MAX_SUPPRESSION_V5, non_max_suppression, 6, .outputs = 3},
    {BUILTIN_CUSTOM, detection_post_process, 3, .outputs = 4, .custom = "TFLite_Detection_PostProcess"},
    {0},
};
