/* Operators that sum, search or sort along axes. */
#include "formats/tensorflow/ops/ops.h"

static Value *reduce_value(Canon *c, Value *x) {
    const bool keeps_dims = foreign_int(c, "keep_dims", 0);
    if (!is_const(IN(1)))
        return build_outputs(c->b, c->entry->op,
                             ATTRS(int_attr("keepdims", keeps_dims), int_attr("noop_with_empty_axes", 1)),
                             VALUES(x, tf_index_input(c, 1)), 1)[0];
    const Ints axes = foreign_known_ints(c, IN(1), "the axes");
    return axes.count ? build_reduce(c->b, c->entry->op, x, axes, keeps_dims) : x;
}

static Value *reduce(Canon *c) { return reduce_value(c, IN(0)); }

/* Counts the elements that are true for Any, or false for All. An empty axis has none. */
static Value *reduce_flags(Canon *c) {
    Builder *b = c->b;
    const bool is_all = c->entry->variant;
    Value *count = reduce_value(c, build_cast(b, is_all ? EMIT(b, Not, IN(0)) : IN(0), DT_I32));
    return is_all ? EMIT(b, Equal, count, build_scalar(b, DT_I32, 0)) : build_cast(b, count, DT_BOOL);
}

static Value *find_extreme(Canon *c) {
    const Attrs attrs = ATTRS(int_attr("axis", foreign_known_int(c, IN(1), "the axis")), int_attr("keepdims", 0));
    return build_cast(c->b, build_outputs(c->b, c->entry->op, attrs, VALUES(IN(0)), 1)[0],
                      tf_type_attr(c, "output_type", DT_I64));
}

static Value *accumulate(Canon *c) {
    const Attrs attrs =
        ATTRS(int_attr("exclusive", foreign_int(c, "exclusive", 0)), int_attr("reverse", foreign_int(c, "reverse", 0)));
    return build_outputs(c->b, c->entry->op, attrs, VALUES(IN(0), IN(1)), 1)[0];
}

static Value *l2_loss(Canon *c) {
    return build_scaled(c->b, build_reduce(c->b, &op_ReduceSumSquare, IN(0), (Ints){0}, false), 0.5);
}

static Value *top_k(Canon *c) {
    Value **out = build_outputs(c->b, &op_TopK, NO_ATTRS, VALUES(IN(0), tf_index_input(c, 1)), 2);
    foreign_set_output(c, 1, build_cast(c->b, out[1], tf_type_attr(c, "index_type", DT_I32)));
    return out[0];
}

static Value *unique(Canon *c) {
    Value **out = build_outputs(c->b, &op_Unique, ATTRS(int_attr("sorted", 0)), VALUES(IN(0)), 4);
    const DType dtype = tf_type_attr(c, "out_idx", DT_I32);
    foreign_set_output(c, 1, build_cast(c->b, out[2], dtype));
    foreign_set_output(c, 2, build_cast(c->b, out[3], dtype));
    return out[0];
}

/* The variant says that the count is an input. */
static Value *sum_segments(Canon *c) {
    Value *ids = build_cast(c->b, IN(1), DT_I64);
    Value *count = c->entry->variant ? tf_index_input(c, 2) : build_segment_count(c->b, ids);
    return build_segments(c->b, IN(0), (Segments){ids, count, foreign_rank(c, ids), "add"});
}

static Value *search_sorted(Canon *c) {
    Value *x = foreign_with_rank(c, IN(1), 2), *bounds = foreign_with_rank(c, IN(0), 2);
    return build_cast(c->b, build_search(c->b, x, bounds, 1, c->entry->variant), tf_type_attr(c, "out_type", DT_I32));
}

static Value *bucketize(Canon *c) {
    const ForeignAttr *bounds = foreign_attr(c, "boundaries");
    if (!bounds || !bounds->reals) return foreign_fail(c, ERROR_MODEL, "it has no boundaries");
    return build_buckets(c->b, IN(0), build_reals(c->b, DT_F32, SHAPE(bounds->count), bounds->reals));
}

const Canonicalizer tf_reductions[] = {
    {"All", reduce_flags, .op = &op_ReduceSum, .variant = true},
    {"Any", reduce_flags, .op = &op_ReduceSum},
    {"ArgMax", find_extreme, .op = &op_ArgMax},
    {"ArgMin", find_extreme, .op = &op_ArgMin},
    {"Bucketize", bucketize},
    {"Cumprod", accumulate, .op = &op_CumProd},
    {"Cumsum", accumulate, .op = &op_CumSum},
    {"EuclideanNorm", reduce, .op = &op_ReduceL2},
    {"L2Loss", l2_loss},
    {"LowerBound", search_sorted},
    {"Max", reduce, .op = &op_ReduceMax},
    {"Mean", reduce, .op = &op_ReduceMean},
    {"Min", reduce, .op = &op_ReduceMin},
    {"Prod", reduce, .op = &op_ReduceProd},
    {"SegmentSum", sum_segments},
    {"Sum", reduce, .op = &op_ReduceSum},
    {"TopKV2", top_k, "sorted"},
    {"Unique UniqueWithCounts", unique},
    {"UnsortedSegmentSum", sum_segments, .variant = true},
    {"UpperBound", search_sorted, .variant = true},
    {0},
};
