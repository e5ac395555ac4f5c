/* Other ways to say what an opset has no form for, though it has the operator. */
#include "formats/onnx/lower.h"
#include "ops/math/build.h"
#include "ops/shape/slice.h"
#include "ops/shape/transpose.h"
#include "rewrite/rules/match.h"

static Value *build_one(Builder *b, const OpDef *op, Attrs attrs, Values in) {
    return build_outputs(b, op, attrs, in, 1)[0];
}

static bool move_axis_last(Builder *b, const Node *node, Value **out) {
    const int axis = node_axis(node, -1), rank = value_rank(node->in[0]);
    if (axis < 0) return false;
    int64_t swap[MAX_RANK];
    for (int i = 0; i < rank; i++)
        swap[i] = i == axis ? rank - 1 : i == rank - 1 ? axis : i;
    Value *moved = build_transpose(b, node->in[0], (Ints){swap, rank});
    out[0] = build_transpose(b, build_one(b, node->op, NO_ATTRS, VALUES(moved)), (Ints){swap, rank});
    return true;
}

static bool slice_whole_shape(Builder *b, const Node *node, Value **out) {
    const int64_t start = attr_int(node->attrs, "start", 0), end = attr_int(node->attrs, "end", INT64_MAX);
    out[0] = build_slice(b, EMIT(b, Shape, node->in[0]), 0, start, end);
    return true;
}

/* Gives the operand a size of 0 wherever the target has one, so that copying it changes nothing. */
static bool match_zeros(Builder *b, const Node *node, Value **out) {
    const int rank = value_rank(node->out[0]);
    if (rank == UNRANKED) return false;
    int64_t column[MAX_RANK] = {-1};
    for (int i = 1; i < rank; i++)
        column[i] = 1;
    Value *x = EMIT(b, Reshape, node->in[0], build_ints(b, (Ints){column, rank}));
    x = EMIT(b, Expand, x, build_cast(b, build_cast(b, node->in[1], DT_BOOL), DT_I64));
    out[0] = EMIT(b, Reshape, x, node->in[1]);
    return true;
}

static bool slice_parts(Builder *b, const Node *node, Value **out) {
    Value *x = node->in[0], *sizes = unless_empty(node_input(node, 1));
    Value *axes = build_ints(b, INTS(attr_int(node->attrs, "axis", 0)));
    Value *size = NULL, *start = build_ints(b, INTS(0));
    if (!sizes) {
        Value *length = EMIT(b, Gather, EMIT(b, Shape, x), axes);
        size = EMIT(b, Div, EMIT(b, Add, length, build_int(b, node->out_count - 1)), build_int(b, node->out_count));
    }
    for (int i = 0; i < node->out_count; i++) {
        if (sizes) size = build_slice(b, sizes, 0, i, i + 1);
        Value *end = i ? EMIT(b, Add, start, size) : size;
        out[i] = EMIT(b, Slice, x, start, end, axes);
        start = end;
    }
    return true;
}

/* Reducing no axes is reducing a new one. */
static bool reduce_new_axis(Builder *b, const Node *node, Value **out) {
    if (!attr_int(node->attrs, "noop_with_empty_axes", 0) || unless_empty(node_input(node, 1))) return false;
    Value *first = build_ints(b, INTS(0));
    out[0] =
        build_one(b, node->op, ATTRS(int_attr("keepdims", 0)), VALUES(EMIT(b, Unsqueeze, node->in[0], first), first));
    return true;
}

/* Turns `groups` runs of an entry for each listed axis into runs over all axes, with the rest taken from `others`. */
static Value *spread(Builder *b, Value *listed, Ints axes, int rank, int groups, Value *others) {
    int64_t picks[2 * MAX_RANK];
    for (int i = 0; i < groups * rank; i++)
        picks[i] = groups * axes.count + i;
    for (int group = 0; group < groups; group++)
        for (int i = 0; i < axes.count; i++)
            picks[group * rank + axes.items[i] + (axes.items[i] < 0 ? rank : 0)] = group * axes.count + i;
    return EMIT(b, Gather, build_size_list(b, VALUES(listed, others)), build_ints(b, (Ints){picks, groups * rank}));
}

/* `rank` times the first number, and in a second group as many times the second. */
static Value *build_runs(Builder *b, const Value *like, int rank, int groups, double first, double second) {
    double elements[2 * MAX_RANK];
    for (int i = 0; i < groups * rank; i++)
        elements[i] = i < rank ? first : second;
    return build_reals(b, like->type.dtype, SHAPE(groups * rank), elements);
}

static bool pad_all_axes(Builder *b, const Node *node, Value **out) {
    const Ints axes = ints_of(builder_arena(b), node_input(node, 3));
    const int rank = value_rank(node->in[0]);
    if (!axes.items || rank == UNRANKED) return false;
    Value *pads = spread(b, node->in[1], axes, rank, 2, build_runs(b, node->in[1], rank, 2, 0, 0));
    out[0] = build_one(b, &op_Pad, node->attrs, VALUES(node->in[0], pads, node->in[2]));
    return true;
}

static bool resize_all_axes(Builder *b, const Node *node, Value **out) {
    const Ints axes = attr_ints(node->attrs, "axes");
    Value *x = node->in[0], *roi = unless_empty(node_input(node, 1)), *scales = unless_empty(node_input(node, 2));
    Value *sizes = unless_empty(node_input(node, 3));
    const int rank = value_rank(x);
    const bool stretches = same_text(attr_string(node->attrs, "keep_aspect_ratio_policy", "stretch"), "stretch");
    if (!axes.count || rank == UNRANKED || !stretches) return false;
    if (roi) roi = spread(b, roi, axes, rank, 2, build_runs(b, roi, rank, 2, 0, 1));
    if (scales) scales = spread(b, scales, axes, rank, 1, build_runs(b, scales, rank, 1, 1, 1));
    if (sizes) sizes = spread(b, sizes, axes, rank, 1, EMIT(b, Shape, x));
    out[0] =
        build_one(b, &op_Resize, attrs_without(builder_arena(b), node->attrs, "axes"), VALUES(x, roi, scales, sizes));
    return true;
}

static bool search_from_end(Builder *b, const Node *node, Value **out) {
    Value *x = node->in[0], *back = build_ints(b, INTS(-1));
    const int64_t axis = attr_int(node->attrs, "axis", 0);
    Value *reversed = EMIT(b, Slice, x, back, build_ints(b, INTS(INT64_MIN)), build_ints(b, INTS(axis)), back);
    const Attrs attrs = attrs_without(builder_arena(b), node->attrs, "select_last_index");
    Value *last = EMIT(b, Sub, EMIT(b, Gather, EMIT(b, Shape, x), build_int(b, axis)), build_int(b, 1));
    out[0] = EMIT(b, Sub, last, build_one(b, node->op, attrs, VALUES(reversed)));
    return true;
}

static bool keep_everything(Builder *b, const Node *node, Value **out) {
    if (node->out_count < 2 || (node_input(node, 2) && !is_filled_with(node->in[2], 0))) return false;
    out[0] = node->in[0];
    out[1] = EMIT(b, Expand, build_scalar(b, DT_BOOL, true), EMIT(b, Shape, node->in[0]));
    return true;
}

static bool widen_base(Builder *b, const Node *node, Value **out) {
    out[0] = build_cast(b, EMIT(b, Pow, build_widened(b, node->in[0]), node->in[1]), node->out[0]->type.dtype);
    return true;
}

static bool ask_plain_value(Builder *b, const Node *node, Value **out) {
    Value *x = node_input(node, 0);
    out[0] = node->op == &op_OptionalGetElement ? x : build_scalar(b, DT_BOOL, x != NULL);
    return true;
}

static const struct {
    const char *ops;
    bool (*build)(Builder *b, const Node *node, Value **out);
} workarounds[] = {
    {"ArgMax ArgMin", search_from_end},
    {"Dropout", keep_everything},
    {"OptionalGetElement OptionalHasElement", ask_plain_value},
    {"Pad", pad_all_axes},
    {"Pow", widen_base},
    {"ReduceSum " OTHER_REDUCTIONS, reduce_new_axis},
    {"Reshape", match_zeros},
    {"Resize", resize_all_axes},
    {"Shape", slice_whole_shape},
    {SOFTMAXES, move_axis_last},
    {"Split", slice_parts},
};

bool work_around_form(Builder *b, const Node *node, Value **out) {
    for (int i = 0; i < COUNT_OF(workarounds); i++)
        if (is_listed(workarounds[i].ops, node->op->name)) return workarounds[i].build(b, node, out);
    return false;
}

/* Indices and sizes keep their types. */
static bool compute_wider(Builder *b, const Node *node, const Addition *addition, Value **out) {
    const DType narrow = node->in[addition->operand]->type.dtype;
    Value **in = NEW_ARRAY(builder_arena(b), Value *, node->in_count);
    for (int i = 0; i < node->in_count; i++)
        in[i] = node->in[i] && node->in[i]->type.dtype == narrow ? build_cast(b, node->in[i], addition->wider)
                                                                 : node->in[i];
    Value **wide = build_like(b, node, node->attrs, (Values){in, node->in_count}), *first = wide[0];
    /* The extreme of no elements is infinite, where the integer type has an end of its range. */
    if (dtype_is_int(narrow) && is_listed("MaxPool ReduceMax ReduceMin", node->op->name))
        first = EMIT(b, Clip, first, build_scalar(b, addition->wider, (double)dtype_int_min(narrow)),
                     build_scalar(b, addition->wider, (double)dtype_int_max(narrow)));
    for (int i = 0; i < node->out_count; i++)
        out[i] = build_cast(b, i ? wide[i] : first, node->out[i]->type.dtype);
    return true;
}

static Value *build_extreme(Builder *b, const OpDef *beats, Value *x, Value *y) {
    return y ? EMIT(b, Where, build_one(b, beats, NO_ATTRS, VALUES(y, x)), y, x) : x;
}

/* For integers that no float holds exactly. */
static bool choose_by_comparing(Builder *b, const Node *node, Value **out) {
    Value *x = node->in[0];
    if (node->op == &op_Relu) {
        out[0] = EMIT(b, Max, x, build_scalar(b, x->type.dtype, 0));
    } else if (node->op == &op_Clip) {
        out[0] = build_extreme(b, &op_Less, build_extreme(b, &op_Greater, x, node_input(node, 1)), node_input(node, 2));
    } else {
        out[0] = x;
        for (int i = 1; i < node->in_count; i++)
            out[0] = build_extreme(b, node->op == &op_Max ? &op_Greater : &op_Less, out[0], node->in[i]);
    }
    return true;
}

bool work_around_types(Builder *b, const Node *node, const Addition *addition, Value **out) {
    if (addition->wider) return compute_wider(b, node, addition, out);
    if (node->op == &op_Identity && addition->sequences) {
        out[0] = node->in[0];
        return !out[0]->type.is_optional;
    }
    return addition->ops && is_listed("Clip Max Min Relu", node->op->name) && choose_by_comparing(b, node, out);
}
