/* Operators that pick or place elements by their positions, and those that find positions. */
#include "formats/paddle/canon.h"

/* Before Paddle 3, an end of -1 is an open one where the step is negative. */
static Value *opened_ends(Canon *c, Value *ends, Value *steps) {
    Builder *b = c->b;
    if (!steps || !may_be_negative(steps) || !((const PaddleReader *)c->context)->is_before_3) return ends;
    Value *is_open = EMIT(b, And, EMIT(b, Less, steps, build_int(b, 0)), EMIT(b, Equal, ends, build_int(b, -1)));
    return EMIT(b, Where, is_open, build_int(b, INT64_MIN), ends);
}

static Value *sliced(Canon *c, Value *x) {
    Value *starts = pd_needed_list(c, c->entry->variant ? "2" : "1 StartsTensor StartsTensorList starts");
    Value *ends = pd_needed_list(c, c->entry->variant ? "3" : "2 EndsTensor EndsTensorList ends");
    Value *steps =
        pd_list(c, c->entry->variant ? "4" : "3 StridesTensor StridesTensorList StepsTensorList strides steps");
    const Ints axes = foreign_ints(c, "axes");
    if (axes.count) x = EMIT(c->b, Slice, x, starts, opened_ends(c, ends, steps), build_ints(c->b, axes), steps);
    return build_squeeze(c->b, x, foreign_ints(c, pd_name(c, "decrease_axis decrease_axes")));
}

/* A slice that takes one position and drops its axis is a Gather. */
static Value *slice(Canon *c) {
    Value *x = pd_x(c);
    const Ints axes = foreign_ints(c, "axes"), dropped = foreign_ints(c, "decrease_axis");
    if (axes.count != 1 || dropped.count != 1 || axes.items[0] != dropped.items[0])
        return pd_as_declared(c, sliced(c, x));
    Value *index = build_reshape(c->b, pd_needed_list(c, "1 StartsTensor StartsTensorList starts"), (Ints){0});
    pd_list(c, "2 EndsTensor EndsTensorList ends");
    if (x->type.is_sequence) return EMIT(c->b, SequenceAt, x, index);
    return pd_as_declared(c, EMIT_AXIS(c->b, Gather, axes.items[0], x, index));
}

static Value *strided_slice(Canon *c) { return pd_as_declared(c, sliced(c, pd_x(c))); }

/* x[slices] = value. The same slices of the elements' numbers say where it goes. */
static Value *set_value(Canon *c) {
    Builder *b = c->b;
    Value *x = pd_x(c), *value = pd_optional(c, c->entry->variant ? "1" : "ValueTensor");
    value = value ? build_cast(b, value, x->type.dtype) : pd_listed_values(c, x->type.dtype);
    pd_name(c, "shape values fp32_values fp64_values fp16_values int32_values int64_values bool_values");
    Value *sizes = EMIT(b, Shape, x), *flat = build_reshape(b, x, INTS(-1));
    Value *places = sliced(c, build_reshape_to(b, layer_positions(c, flat, 0), VALUES(sizes)));
    places = build_unsqueeze(b, places, foreign_ints(c, "none_axes"));
    Value *updates = build_reshape(b, EMIT(b, Expand, value, EMIT(b, Shape, places)), INTS(-1));
    return build_reshape_to(b, EMIT(b, ScatterND, flat, build_reshape(b, places, INTS(-1, 1)), updates), VALUES(sizes));
}

/* A column of indices counts as a vector. */
static Value *index_vector(Canon *c, Value *index) {
    return value_rank(index) == 2 ? build_squeeze(c->b, index, INTS(1)) : index;
}

static Value *gather(Canon *c) {
    const int64_t axis = pd_int(c, "2 Axis axis dim", 0);
    return EMIT_AXIS(c->b, Gather, axis, pd_x(c), index_vector(c, pd_input(c, "1 Index")));
}

static Value *wide_index(Canon *c) { return build_cast(c->b, pd_input(c, "1 Index Ids"), DT_I64); }
static Value *gather_nd(Canon *c) { return EMIT(c->b, GatherND, pd_x(c), wide_index(c)); }

static Value *take_along_axis(Canon *c) {
    return EMIT_AXIS(c->b, GatherElements, foreign_int(c, pd_name(c, "axis Axis"), 1), pd_x(c), pd_input(c, "1 Index"));
}

static Value *put_along_axis(Canon *c) {
    static const char *const reductions[] = {"none", "add", "mul", "mul", "max", "min"};
    const int reduction = foreign_choice(c, pd_name(c, "reduce Reduce"), "assign add mul multiply amax amin");
    const Attrs attrs = ATTRS(int_attr("axis", foreign_int(c, pd_name(c, "axis Axis"), 0)),
                              string_attr("reduction", reductions[reduction]));
    return EMIT_WITH(c->b, ScatterElements, attrs, pd_x(c), pd_input(c, "1 Index"), pd_input(c, "2 Value"));
}

static Value *scatter_add(Canon *c, Value *x, Value *index) {
    return EMIT_WITH(c->b, ScatterND, ATTRS(string_attr("reduction", "add")), x, index, pd_input(c, "2 Updates"));
}

static Value *scatter_nd_add(Canon *c) { return scatter_add(c, pd_x(c), wide_index(c)); }

/* Without `overwrite`, the rows become the sums of their updates. */
static Value *scatter(Canon *c) {
    Builder *b = c->b;
    Value *x = pd_x(c), *rows = build_reshape(b, wide_index(c), INTS(-1, 1)), *updates = pd_input(c, "2 Updates");
    if (foreign_int(c, "overwrite", 1)) return EMIT(b, ScatterND, x, rows, updates);
    Value *zeros = build_fill(b, EMIT(b, Shape, updates), build_scalar_like(b, x, 0));
    return scatter_add(c, EMIT(b, ScatterND, x, rows, zeros), rows);
}

static Value *nonzero(Canon *c) {
    return build_transpose(c->b, EMIT(c->b, NonZero, pd_input(c, "0 Condition")), INTS(1, 0));
}

static Value *masked_select(Canon *c) {
    Value *x = pd_x(c), *mask = EMIT(c->b, Expand, pd_input(c, "1 Mask"), EMIT(c->b, Shape, x));
    return EMIT(c->b, Compress, EMIT(c->b, Expand, x, EMIT(c->b, Shape, mask)), build_reshape(c->b, mask, INTS(-1)));
}

/* The first versions of these two take their indices with a last axis of size 1. */
static Value *class_indices(Canon *c) {
    Value *indices = pd_input(c, "0 X Ids");
    const bool is_first = same_text(c->node->op, "lookup_table") || same_text(c->node->op, "one_hot_v1");
    return is_first ? build_squeeze(c->b, indices, INTS(-1)) : indices;
}

static Value *embedding(Canon *c) {
    Builder *b = c->b;
    Value *indices = class_indices(c), *table = pd_input(c, "1 W"), *rows = EMIT(b, Gather, table, indices);
    const int64_t padding = foreign_int(c, "padding_idx", -1);
    if (padding == -1) return rows;
    Value *is_padding = EMIT(b, Equal, indices, build_scalar_like(b, indices, (double)padding));
    return EMIT(b, Where, build_unsqueeze(b, is_padding, INTS(-1)), build_scalar_like(b, table, 0), rows);
}

static Value *one_hot(Canon *c) {
    Value *values = build_reals(c->b, pd_dtype(c, "dtype", DT_F32), SHAPE(2), (double[]){0, 1});
    return EMIT(c->b, OneHot, build_cast(c->b, class_indices(c), DT_I64), pd_scalar(c, "1 depth_tensor depth", DT_I64),
                values);
}

static Value *arg_extreme(Canon *c) {
    Value *x = pd_x(c);
    const int64_t axis = pd_int(c, "1 axis", -1);
    const bool flattens = foreign_int(c, "flatten", 0), keeps = foreign_int(c, "keepdims", 0);
    const Attrs attrs = ATTRS(int_attr("axis", flattens ? 0 : axis), int_attr("keepdims", keeps && !flattens));
    Value *found =
        build_outputs(c->b, c->entry->op, attrs, VALUES(flattens ? build_reshape(c->b, x, INTS(-1)) : x), 1)[0];
    if (flattens && keeps) found = build_reshape(c->b, found, repeated_ints(c->arena, 1, foreign_rank(c, x)));
    return pd_as_declared(c, build_cast(c->b, found, pd_dtype(c, "dtype", DT_I64)));
}

static Value *give_sorted(Canon *c, Value *count, bool descends) {
    Value **sorted = layer_top_k(c, pd_x(c), count, foreign_int(c, "axis", -1), descends);
    pd_set(c, "1 Indices", VALUES(sorted[1]));
    return sorted[0];
}

static Value *top_k(Canon *c) { return give_sorted(c, pd_needed_list(c, "1 K k"), foreign_int(c, "largest", 1)); }
static Value *sort(Canon *c) { return give_sorted(c, NULL, foreign_int(c, "descending", 0)); }

const Canonicalizer paddle_indexing[] = {
    {"slice", slice, "infer_flags"},
    {"strided_slice", strided_slice, "infer_flags"},
    {"set_value", set_value, "dtype"},
    {"set_value_with_tensor", set_value, .variant = true},
    {"gather index_select", gather, "overwrite"},
    {"gather_nd", gather_nd},
    {"take_along_axis index_sample", take_along_axis},
    {"put_along_axis", put_along_axis, "include_self=1 Include_self=1"},
    {"scatter_nd_add", scatter_nd_add},
    {"scatter", scatter},
    {"nonzero where_index", nonzero},
    {"masked_select", masked_select},
    {"embedding lookup_table_v2 lookup_table", embedding,
     "sparse is_sparse is_distributed=0 remote_prefetch grad_inplace trainer_id slot epmap height_sections table_* "
     "entry*"},
    {"one_hot one_hot_v1 one_hot_v2", one_hot, "allow_out_of_range"},
    {"argmax arg_max", arg_extreme, NULL, &op_ArgMax},
    {"argmin arg_min", arg_extreme, NULL, &op_ArgMin},
    {"topk top_k top_k_v2", top_k, "sorted"},
    {"argsort", sort, "stable"},
    {0},
};
