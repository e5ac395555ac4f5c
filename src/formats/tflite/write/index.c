/* Gathering and scattering. TFLite takes no negative index. */
#include "formats/tflite/write/select.h"
#include "ops/nn/heads.h"
#include "rewrite/rules/match.h"

#include <math.h>

/* `sizes` broadcasts to the indices. */
static Value *build_from_front(Builder *b, Value *indices, Value *sizes) {
    if (may_be_negative(indices)) {
        Value *offset = EMIT(b, Mul, build_clip(b, indices, -1, 0), build_cast(b, sizes, indices->type.dtype));
        indices = EMIT(b, Sub, indices, offset);
    }
    return is_const(indices) ? build_cast(b, indices, DT_I32) : indices;
}

/* Into how many groups a Gather divides an axis to interleave them; 0 if it does something else. */
static int64_t shuffled_groups(const Value *indices, Dim size) {
    const Tensor *order = indices->type.constant;
    if (!order || order->shape.rank != 1 || order->count != size || size < 4) return 0;
    const int64_t members = tensor_int(order, 1);
    if (members < 2 || size % members) return 0;
    const int64_t groups = size / members;
    for (int64_t i = 0; i < size; i++)
        if (tensor_int(order, i) != i % groups * members + i / groups) return 0;
    return groups;
}

static Status select_gather(Choice *c) {
    Builder *b = c->b;
    Value *x = c->in[0];
    const int axis = chosen_axis(c, 0);
    const Dim size = shape_of(x)->dims[axis];
    /* Along the last axis GATHER copies an element at a time. */
    const int64_t groups = axis == value_rank(x) - 1 ? shuffled_groups(c->in[1], size) : 0;
    if (groups) {
        Value *rows = EMIT(b, Reshape, x, build_ints(b, INTS(-1, groups, size / groups)));
        /* Two long transpositions are faster than many short ones. */
        Value *columns = EMIT(b, Reshape, build_transpose(b, rows, INTS(2, 1, 0)), build_ints(b, INTS(size, -1)));
        return give(c, build_reshape_to(b, build_transpose(b, columns, INTS(1, 0)), VALUES(EMIT(b, Shape, x))));
    }
    Value *indices = build_from_front(c->b, c->in[1], build_length(c->b, c->in[0], axis));
    return give_builtin(c, BUILTIN_GATHER, OPTIONS(Gather_axis, axis), VALUES(c->in[0], indices));
}

/* For each index, its own position along the first `count` axes, with `own` in place of that along `axis`. The
 * coordinates lie along a new last axis; `own` has that one already. */
static Value *build_coordinates(Builder *b, Value *indices, int count, Value *own, int axis) {
    Value *parts[MAX_RANK + 1], *sizes = EMIT(b, Shape, indices);
    for (int i = 0; i < count; i++)
        parts[i] =
            i == axis ? own : build_unsqueeze(b, EMIT(b, Expand, build_axis_positions(b, indices, i), sizes), INTS(-1));
    return build_concat(b, (Values){parts, count}, -1);
}

static Value *build_element_coordinates(Choice *c) {
    Builder *b = c->b;
    Value *own = build_unsqueeze(b, build_cast(b, c->in[1], DT_I64), INTS(-1));
    return build_coordinates(b, c->in[1], value_rank(c->in[1]), own, chosen_axis(c, 0));
}

static Status build_tuples(Choice *c, Value *indices, Value **tuples) {
    const Dim depth = shape_of(indices)->dims[value_rank(indices) - 1];
    if (!dim_is_const(depth)) return refuse(c, "the indices' last axis must have a fixed size");
    *tuples = build_from_front(c->b, indices, EMIT_WITH(c->b, Shape, ATTRS(int_attr("end", depth)), c->in[0]));
    return OK;
}

static Status select_gather_nd(Choice *c) {
    Builder *b = c->b;
    const int batch = (int)attr_int(c->node->attrs, "batch_dims", 0);
    Value *indices = c->in[1];
    if (batch) {
        indices = build_cast(b, indices, DT_I64);
        Value *rows = EMIT_WITH(b, Gather, ATTRS(int_attr("axis", -1)), indices, build_int(b, 0));
        return give(c, EMIT(b, GatherND, c->in[0], build_coordinates(b, rows, batch + 1, indices, batch)));
    }
    TRY(build_tuples(c, indices, &indices));
    return give_builtin(c, BUILTIN_GATHER_ND, NO_OPTIONS, VALUES(c->in[0], indices));
}

static Status select_gather_elements(Choice *c) {
    return give(c, EMIT(c->b, GatherND, c->in[0], build_element_coordinates(c)));
}

/* SCATTER_ND can only add. So each place finds the number of its last update, or 0, and fetches that. */
static Value *build_overwritten(Builder *b, Value *x, Value *tuples, Value *updates) {
    const int last = value_rank(tuples) - 1, depth = (int)shape_of(tuples)->dims[last];
    Value *count = build_extent(b, tuples, 0, last), *places = build_extent(b, x, 0, depth),
          *width = build_extent(b, x, depth, value_rank(x)), *strides[MAX_RANK];
    for (int i = 0; i < depth; i++)
        strides[i] = build_extent(b, x, i + 1, depth);
    Value *offsets = EMIT(b, Mul, build_reshape_to(b, tuples, VALUES(count, build_ints(b, INTS(depth)))),
                          build_cast(b, build_size_list(b, (Values){strides, depth}), DT_I32));
    Value *numbers = EMIT(b, Add, build_cast(b, build_positions(b, count), DT_I32), number(b, tuples, 1));
    const Values in = VALUES(numbers, build_reduce(b, &op_ReduceSum, offsets, INTS(1), false),
                             build_cast(b, EMIT(b, Squeeze, places), DT_I32));
    Value *rows = build_reshape_to(b, x, VALUES(places, width));
    Value *latest = emit(b, BUILTIN_UNSORTED_SEGMENT_MAX, NO_OPTIONS, in, DT_I32, &SHAPE(shape_of(rows)->dims[0]));
    latest = EMIT(b, Max, latest, number(b, latest, 0));
    Value *spare = build_fill(b, build_size_list(b, VALUES(build_ints(b, INTS(1)), width)), number(b, x, 0));
    updates = build_concat(b, VALUES(spare, build_reshape_to(b, updates, VALUES(count, width))), 0);
    Value *fetched =
        emit(b, BUILTIN_GATHER, OPTIONS(Gather_axis, 0), VALUES(updates, latest), x->type.dtype, shape_of(rows));
    rows = EMIT(b, Where, build_unsqueeze(b, build_cast(b, latest, DT_BOOL), INTS(1)), fetched, rows);
    return build_reshape_to(b, rows, VALUES(EMIT(b, Shape, x)));
}

static Status select_scatter_nd(Choice *c) {
    Builder *b = c->b;
    const char *reduction = attr_string(c->node->attrs, "reduction", "none");
    const bool adds = same_text(reduction, "add");
    if (!adds && !same_text(reduction, "none")) return refuse(c, "it cannot reduce by '%s'", reduction);
    Value *x = c->in[0], *updates = c->in[2], *indices;
    if (is_empty(updates)) return give(c, x);
    TRY(build_tuples(c, c->in[1], &indices));
    indices = build_cast(b, indices, DT_I32);
    TRY(b->status);
    if (!adds) return give(c, build_overwritten(b, x, indices, updates));
    if (value_rank(indices) == 1) {
        indices = build_unsqueeze(b, indices, INTS(0));
        updates = build_unsqueeze(b, updates, INTS(0));
    }
    const Values in = VALUES(indices, updates, build_cast(b, EMIT(b, Shape, x), DT_I32));
    return give(c, EMIT(b, Add, x, emit(b, BUILTIN_SCATTER_ND, NO_OPTIONS, in, x->type.dtype, shape_of(x))));
}

static Status select_scatter_elements(Choice *c) {
    const Attrs attrs = attrs_without(c->scratch, c->node->attrs, "axis");
    return give(c, EMIT_WITH(c->b, ScatterND, attrs, c->in[0], build_element_coordinates(c), c->in[2]));
}

static Status select_one_hot(Choice *c) {
    Builder *b = c->b;
    const int rank = value_rank(c->in[0]) + 1;
    const int64_t given = attr_int(c->node->attrs, "axis", -1);
    Value *depth = build_cast(b, EMIT(b, Squeeze, c->in[1]), DT_I32);
    Value *indices = build_from_front(b, build_cast(b, c->in[0], DT_I64), depth);
    Value *off = EMIT(b, Gather, c->in[2], build_int(b, 0)), *on = EMIT(b, Gather, c->in[2], build_int(b, 1));
    return give_builtin(c, BUILTIN_ONE_HOT, OPTIONS(OneHot_axis, given < 0 ? given + rank : given),
                        VALUES(indices, depth, on, off));
}

static Status select_non_zero(Choice *c) {
    const int rank = value_rank(c->in[0]);
    if (!rank) return refuse(c, "it takes no scalar");
    const Shape rows = SHAPE(shape_of(c->node->out[0])->dims[1], rank);
    Value *places = emit(c->b, BUILTIN_WHERE, NO_OPTIONS, VALUES(build_cast(c->b, c->in[0], DT_BOOL)), DT_I64, &rows);
    return give(c, EMIT(c->b, Transpose, places));
}

static Status select_compress(Choice *c) {
    Builder *b = c->b;
    Value *flat = build_ints(b, INTS(-1)),
          *x = attr_find(c->node->attrs, "axis") ? c->in[0] : EMIT(b, Reshape, c->in[0], flat);
    return give(c, EMIT_WITH(b, Gather, c->node->attrs, x, EMIT(b, Reshape, EMIT(b, NonZero, c->in[1]), flat)));
}

/* As [y1, x1, y2, x2]; the kernel orders the corners itself. */
static Value *build_corners(Builder *b, Value *centered) {
    Value *centers = build_slice(b, centered, -1, 0, 2),
          *reach = build_scaled(b, build_slice(b, centered, -1, 2, 4), 0.5);
    return EMIT_WITH(b, Concat, ATTRS(int_attr("axis", -1)), EMIT(b, Sub, centers, reach),
                     EMIT(b, Add, centers, reach));
}

/* The rows [batch, class, box] for one class of one image. `limits` are the last three operands. */
static Value *build_suppressed(Builder *b, Value *boxes, Value *scores, Value *const *limits, int64_t image,
                               int64_t class) {
    boxes = EMIT(b, Gather, boxes, build_int(b, image));
    scores = EMIT(b, Gather, EMIT(b, Gather, scores, build_int(b, image)), build_int(b, class));
    Node *node = emit_node(b, BUILTIN_NON_MAX_SUPPRESSION_V4, NO_OPTIONS,
                           VALUES(boxes, scores, limits[0], limits[1], limits[2]), 2);
    node->out[0]->type =
        tensor_type(DT_I32, SHAPE(is_const(limits[0]) ? tensor_int(limits[0]->type.constant, 0) : DIM_UNKNOWN));
    node->out[1]->type = tensor_type(DT_I32, SCALAR_SHAPE);
    Value *rows = EMIT(b, Mul, build_unsqueeze(b, node->out[0], INTS(1)), build_i32s(b, INTS(0, 0, 1)));
    rows = build_cast(b, EMIT(b, Add, rows, build_i32s(b, INTS(image, class, 0))), DT_I64);
    return EMIT(b, Slice, rows, build_i32s(b, INTS(0)), build_unsqueeze(b, node->out[1], INTS(0)));
}

static Status select_non_max_suppression(Choice *c) {
    enum { BOXES, SCORES, MOST, OVERLAP, LEAST_SCORE, MAX_GROUPS = 1024 };
    Builder *b = c->b;
    const Shape *shape = shape_of(c->in[SCORES]);
    const Dim groups = shape_product(NULL, shape, 0, 2);
    if (!dim_is_const(groups) || groups < 1 || groups > MAX_GROUPS)
        return refuse(c, "it needs a fixed number of images and classes, up to %d in all", MAX_GROUPS);
    double overlap = 0;
    if (c->in[OVERLAP] && !scalar_value(c->in[OVERLAP], &overlap))
        return refuse(c, "`iou_threshold` must be a constant");
    Value *most = c->in[MOST] ? EMIT(b, Squeeze, c->in[MOST]) : build_int(b, 0);
    /* The kernel also suppresses a box that lies right at the threshold. */
    Value *limits[] = {build_cast(b, EMIT(b, Clip, most, build_int(b, 0), build_length(b, c->in[SCORES], 2)), DT_I32),
                       build_scalar(b, DT_F32, nextafterf((float)overlap, 1)),
                       c->in[LEAST_SCORE] ? EMIT(b, Squeeze, c->in[LEAST_SCORE]) : build_scalar(b, DT_F32, -INFINITY)};
    Value *boxes = attr_int(c->node->attrs, "center_point_box", 0) ? build_corners(b, c->in[BOXES]) : c->in[BOXES];
    Value **rows = NEW_ARRAY(c->scratch, Value *, groups);
    for (int64_t i = 0; i < groups; i++)
        rows[i] = build_suppressed(b, boxes, c->in[SCORES], limits, i / shape->dims[1], i % shape->dims[1]);
    return give(c, build_size_list(b, (Values){rows, (int)groups}));
}

const Selection index_selections[] = {
    {&op_Gather, select_gather, MOVABLE},
    {&op_GatherND, select_gather_nd, ARITHMETIC},
    {&op_GatherElements, select_gather_elements},
    {&op_ScatterND, select_scatter_nd, ARITHMETIC, .data = BIT(0) | BIT(2)},
    {&op_ScatterElements, select_scatter_elements},
    {&op_OneHot, select_one_hot, ARITHMETIC, .data = BIT(2)},
    {&op_NonMaxSuppression, select_non_max_suppression},
    {&op_NonZero, select_non_zero},
    {&op_Compress, select_compress},
    {0},
};
