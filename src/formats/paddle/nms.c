/* Non-maximum suppression. Boxes are [image, box, 4], and scores [image, class, box]. */
#include "formats/paddle/canon.h"

#include <float.h>

static Value *real(Canon *c, double number) { return build_scalar(c->b, DT_F32, number); }

static Value *column(Canon *c, Value *rows, int64_t index) {
    return EMIT_AXIS(c->b, Gather, 1, rows, build_int(c->b, index));
}

static Value *without_background(Canon *c, Value *scores) {
    const int64_t background = foreign_int(c, "background_label", 0);
    if (background < 0) return scores;
    Value *is_background = EMIT(c->b, Equal, layer_positions(c, scores, 1), build_int(c->b, background));
    return EMIT(c->b, Where, build_unsqueeze(c->b, is_background, INTS(1)), real(c, -FLT_MAX), scores);
}

/* The scores and the numbers of the boxes that each class considers, best first. */
static Value **best_of_classes(Canon *c, Value *scores) {
    const int64_t limit = foreign_int(c, "nms_top_k", -1);
    Value *count = limit < 0 ? NULL : EMIT(c->b, Min, build_extent(c->b, scores, 2, 3), build_int(c->b, limit));
    return layer_top_k(c, scores, count, 2, true);
}

/* Unless they are normalized, boxes include their last pixel. */
static Value *measured_boxes(Canon *c, Value *boxes) {
    if (foreign_int(c, "normalized", 1)) return boxes;
    return EMIT(c->b, Add, boxes, build_reals(c->b, DT_F32, SHAPE(4), (double[]){0, 0, 1, 1}));
}

/* Whether each row of (image, class, box) belongs to each image, as i64. */
static Value *membership(Canon *c, Value *rows, Value *boxes) {
    return build_cast(c->b, EMIT(c->b, Equal, build_slice(c->b, rows, 1, 0, 1), layer_positions(c, boxes, 0)), DT_I64);
}

/* The numbers of the rows that are among their image's best: by image, and then best first or in their old order. */
static Value *kept_rows(Canon *c, Value *rows, Value *scores, Value *boxes, bool by_score) {
    Builder *b = c->b;
    const int64_t limit = foreign_int(c, "keep_top_k", -1);
    Value *order = layer_top_k(c, scores, NULL, 0, true)[1], *sorted = EMIT(b, Gather, rows, order);
    Value *members = membership(c, sorted, boxes);
    Value *places = build_reduce(b, &op_ReduceSum, EMIT(b, Mul, EMIT(b, CumSum, members, build_int(b, 0)), members),
                                 INTS(1), false);
    Value *is_kept = EMIT(b, LessOrEqual, places, build_int(b, limit < 0 ? INT64_MAX : limit));
    Value *kept = EMIT_AXIS(b, Compress, 0, order, is_kept);
    Value *keys = by_score ? EMIT_AXIS(b, Compress, 0, column(c, sorted, 0), is_kept) : kept;
    return EMIT(b, Gather, kept, layer_top_k(c, keys, NULL, 0, false)[1]);
}

/* Gives the class, score and corners of each detection; its box's number in the batch; and a count for each image. */
static Value *give_detections(Canon *c, Value *rows, Value *scores, Value *boxes, bool by_score) {
    Builder *b = c->b;
    Value *kept = kept_rows(c, rows, scores, boxes, by_score);
    rows = EMIT(b, Gather, rows, kept);
    Value *index = EMIT(b, Add, EMIT(b, Mul, column(c, rows, 0), build_extent(b, boxes, 1, 2)), column(c, rows, 2));
    Value *counts = build_reduce(b, &op_ReduceSum, membership(c, rows, boxes), INTS(0), false);
    pd_set(c, "1 Index", VALUES(build_cast(b, build_unsqueeze(b, index, INTS(1)), DT_I32)));
    pd_set(c, "2 NmsRoisNum RoisNum", VALUES(build_cast(b, counts, DT_I32)));
    return build_concat(b,
                        VALUES(build_cast(b, build_slice(b, rows, 1, 1, 2), DT_F32),
                               build_unsqueeze(b, EMIT(b, Gather, scores, kept), INTS(1)),
                               EMIT(b, Gather, build_reshape(b, boxes, INTS(-1, 4)), index)),
                        1);
}

static Value *multiclass_nms(Canon *c) {
    Builder *b = c->b;
    Value *boxes = pd_input(c, "0 BBoxes"), *scores = pd_input(c, "1 Scores");
    if (foreign_rank(c, scores) != 3) return foreign_refuse(c, "boxes for each class are not supported");
    Value *eligible = without_background(c, scores);
    if (foreign_int(c, "nms_top_k", -1) >= 0) {
        Value **best = best_of_classes(c, eligible);
        eligible = EMIT_AXIS(b, ScatterElements, 2, build_fill(b, EMIT(b, Shape, scores), real(c, -FLT_MAX)), best[1],
                             best[0]);
    }
    const int64_t limit = foreign_int(c, "keep_top_k", -1);
    Value *rows = EMIT(b, NonMaxSuppression, measured_boxes(c, boxes), eligible,
                       build_ints(b, INTS(limit < 0 ? INT32_MAX : limit)),
                       real(c, foreign_real(c, "nms_threshold", 0.3)), real(c, foreign_real(c, "score_threshold", 0)));
    return give_detections(c, rows, EMIT(b, GatherND, scores, rows), boxes, false);
}

/* Of each box with each, for boxes [..., box, 4]. */
static Value *overlaps(Canon *c, Value *boxes) {
    Builder *b = c->b;
    Value *low[2], *high[2], *areas[2];
    for (int i = 0; i < 2; i++) {
        Value *spread = build_unsqueeze(b, boxes, INTS(-2 - i));
        low[i] = build_slice(b, spread, -1, 0, 2), high[i] = build_slice(b, spread, -1, 2, 4);
        areas[i] = build_reduce(b, &op_ReduceProd, EMIT(b, Relu, EMIT(b, Sub, high[i], low[i])), INTS(-1), false);
    }
    Value *sides = EMIT(b, Relu, EMIT(b, Sub, EMIT(b, Min, high[0], high[1]), EMIT(b, Max, low[0], low[1])));
    Value *shared = build_reduce(b, &op_ReduceProd, sides, INTS(-1), false);
    return EMIT(b, Div, shared, EMIT(b, Max, EMIT(b, Sub, EMIT(b, Add, areas[0], areas[1]), shared), real(c, FLT_MIN)));
}

/* Each score decays by the better boxes that overlap it, less so where those are overlapped themselves. */
static Value *matrix_nms(Canon *c) {
    Builder *b = c->b;
    Value *boxes = pd_input(c, "0 BBoxes"), **best = best_of_classes(c, without_background(c, pd_input(c, "1 Scores")));
    Value *picked = EMIT_WITH(b, GatherND, ATTRS(int_attr("batch_dims", 1)), measured_boxes(c, boxes),
                              build_unsqueeze(b, best[1], INTS(3)));
    Value *overlap = EMIT(b, Trilu, overlaps(c, picked), build_int(b, 1));
    Value *own = layer_swap_axes(c, build_reduce(b, &op_ReduceMax, overlap, INTS(2), true), 2, 3), *one = real(c, 1);
    const double sigma = foreign_real(c, "gaussian_sigma", 2);
    Value *decay =
        foreign_int(c, "use_gaussian", 0)
            ? EMIT(b, Exp, build_scaled(b, EMIT(b, Sub, EMIT(b, Mul, own, own), EMIT(b, Mul, overlap, overlap)), sigma))
            : EMIT(b, Div, EMIT(b, Sub, one, overlap), EMIT(b, Max, EMIT(b, Sub, one, own), real(c, FLT_MIN)));
    Value *scores = EMIT(b, Mul, best[0], build_reduce(b, &op_ReduceMin, decay, INTS(2), false));
    Value *stays = EMIT(b, And, EMIT(b, Greater, best[0], real(c, foreign_real(c, "score_threshold", 0))),
                        EMIT(b, Greater, scores, real(c, foreign_real(c, "post_threshold", 0))));
    Value *places = build_transpose(b, EMIT(b, NonZero, stays), INTS(1, 0));
    Value *numbers = build_unsqueeze(b, EMIT(b, GatherND, best[1], places), INTS(1));
    Value *rows = build_concat(b, VALUES(build_slice(b, places, 1, 0, 2), numbers), 1);
    return give_detections(c, rows, EMIT(b, GatherND, scores, places), boxes, true);
}

/* The boxes come best first. */
static Value *sorted_nms(Canon *c) {
    Builder *b = c->b;
    Value *boxes = pd_input(c, "0 Boxes"), *scores = EMIT(b, Neg, build_cast(b, layer_positions(c, boxes, 0), DT_F32));
    Value *rows =
        EMIT(b, NonMaxSuppression, build_unsqueeze(b, boxes, INTS(0)), build_unsqueeze(b, scores, INTS(0, 1)),
             build_ints(b, INTS(INT32_MAX)), real(c, foreign_real(c, pd_name(c, "threshold iou_threshold"), 1)));
    return column(c, rows, 2);
}

const Canonicalizer paddle_nms[] = {
    {"multiclass_nms multiclass_nms2 multiclass_nms3", multiclass_nms, "nms_eta=1"},
    {"matrix_nms", matrix_nms},
    {"nms", sorted_nms},
    {0},
};
