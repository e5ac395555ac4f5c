/* Operators that make tensors, or only rearrange them. */
#include "formats/paddle/canon.h"

#include <stdlib.h>

static Value *fill_value(Canon *c, const char *spellings, DType dtype) {
    Value *value = pd_scalar(c, spellings, dtype);
    const char *exact = foreign_text(c, "str_value", "");
    if (!*exact || pd_optional(c, spellings)) return value;
    char *end;
    const int64_t integer = strtoll(exact, &end, 10);
    return dtype == DT_I64 && !*end ? build_int(c->b, integer) : build_scalar(c->b, dtype, parse_real(exact, NULL));
}

static Value *filled(Canon *c, Value *sizes, Value *value) {
    if (!value) return foreign_fail(c, ERROR_MODEL, "it has no value");
    return is_const(sizes) && !sizes->type.constant->count ? value : build_fill(c->b, sizes, value);
}

static Value *full(Canon *c) {
    Value *sizes = pd_needed_list(c, "ShapeTensor ShapeTensorList shape");
    return filled(c, sizes, fill_value(c, "ValueTensor value", pd_dtype(c, "dtype", DT_F32)));
}

static Value *full_with_tensor(Canon *c) {
    return filled(c, pd_needed_list(c, "1"), pd_scalar(c, "0", pd_dtype(c, "dtype", DT_F32)));
}

static Value *full_like(Canon *c) {
    const DType dtype = pd_dtype(c, "dtype", pd_x(c)->type.dtype);
    Value *value = pd_scalar(c, "1 value", dtype);
    return filled(c, EMIT(c->b, Shape, pd_x(c)), value ? value : build_scalar(c->b, dtype, 0));
}

static Value *full_with_batch(Canon *c) {
    Builder *b = c->b;
    Value *x = pd_x(c), *sizes = pd_needed_list(c, "shape");
    const int from = foreign_axis(c, x, foreign_int(c, "input_dim_idx", 0));
    const int64_t to = clamp_i64(foreign_int(c, "output_dim_idx", 0), 0, MAX_RANK);
    sizes = build_size_list(b, VALUES(build_slice(b, sizes, 0, 0, to), build_extent(b, x, from, from + 1),
                                      build_slice(b, sizes, 0, to + 1, INT64_MAX)));
    return filled(c, sizes, fill_value(c, "value", pd_dtype(c, "dtype", DT_F32)));
}

static Value *int_array(Canon *c) { return build_cast(c->b, pd_needed_list(c, "value"), pd_dtype(c, "dtype", DT_I64)); }

static Value *assign_value(Canon *c) { return pd_listed_values(c, pd_dtype(c, "dtype", DT_F32)); }

static Value *range(Canon *c) {
    const DType dtype = pd_dtype(c, "dtype", pd_input(c, "0 Start")->type.dtype);
    return EMIT(c->b, Range, pd_scalar(c, "0 Start", dtype), pd_scalar(c, "1 End", dtype),
                pd_scalar(c, "2 Step", dtype));
}

static Value *linspace(Canon *c) {
    const DType dtype = pd_dtype(c, "dtype", DT_F32), real = dtype == DT_F32 ? DT_F32 : DT_F64;
    Value *start = pd_scalar(c, "0 Start", real), *stop = pd_scalar(c, "1 Stop", real);
    if (!start) return foreign_fail(c, ERROR_MODEL, "it has no start");
    return build_cast(c->b, build_line_space(c->b, start, stop, pd_scalar(c, "2 Num", real)), dtype);
}

static Value *eye(Canon *c) {
    Builder *b = c->b;
    Value *rows = pd_scalar(c, "0 num_rows", DT_I64), *columns = pd_scalar(c, "1 num_columns", DT_I64);
    if (!columns || (is_const(columns) && foreign_known_int(c, columns, "the columns") == -1)) columns = rows;
    Value *zero = build_int(b, 0), *one = build_int(b, 1);
    Value *down = build_unsqueeze(b, EMIT(b, Range, zero, rows, one), INTS(1));
    return build_cast(b, EMIT(b, Equal, down, EMIT(b, Range, zero, columns, one)), pd_dtype(c, "dtype", DT_F32));
}

static Value *shape_of(Canon *c) { return build_cast(c->b, EMIT(c->b, Shape, pd_x(c)), (DType)c->entry->variant); }
static Value *size_of(Canon *c) { return pd_as_declared(c, EMIT(c->b, Size, pd_x(c))); }
static Value *reshape(Canon *c) { return EMIT(c->b, Reshape, pd_x(c), pd_needed_list(c, "1 ShapeTensor Shape shape")); }
static Value *flatten_to_matrix(Canon *c) { return EMIT_AXIS(c->b, Flatten, foreign_int(c, "axis", 1), pd_x(c)); }
static Value *flip(Canon *c) { return layer_flip(c, pd_x(c), pd_ints(c, "1 axis")); }

static Value *flatten(Canon *c) {
    Value *x = pd_x(c);
    const int64_t start = foreign_int(c, "start_axis", 1), stop = foreign_int(c, "stop_axis", 1);
    if (foreign_rank(c, x) == 0) return build_reshape(c->b, x, INTS(1));
    return layer_join_axes(c, x, foreign_axis(c, x, start), foreign_axis(c, x, stop) + 1);
}

/* Leaves the rank open until it runs. */
static Value *squeeze_when_run(Canon *c, Value *x, Ints axes) {
    Builder *b = c->b;
    double is_listed[MAX_RANK] = {0};
    for (int i = 0; i < axes.count; i++)
        is_listed[foreign_axis(c, x, axes.items[i])] = true;
    Value *sizes = EMIT(b, Shape, x), *listed = build_reals(b, DT_BOOL, SHAPE(value_rank(x)), is_listed);
    Value *goes = EMIT(b, And, listed, EMIT(b, Equal, sizes, build_int(b, 1)));
    return build_reshape_to(b, x, VALUES(EMIT(b, Compress, sizes, EMIT(b, Not, goes))));
}

/* Axes whose size is not 1 stay. Where later operators need a rank, an unknown size is taken to be 1. */
static Value *squeeze(Canon *c) {
    Value *x = pd_x(c);
    const Ints axes = pd_ints(c, "1 axes");
    if (!axes.count) return EMIT(c->b, Squeeze, x);
    VEC(int64_t) ones = {0};
    uint32_t seen = 0;
    for (int i = 0; i < axes.count && foreign_rank(c, x); i++) {
        const int axis = foreign_axis(c, x, axes.items[i]);
        const Dim size = x->type.shape.dims[axis];
        if (!dim_is_const(size) && foreign_attr(c, "@last") && !producer_if(x, &op_Slice))
            return squeeze_when_run(c, x, axes);
        if (!dim_conflict(size, 1) && !(seen & BIT(axis))) VEC_PUSH(c->arena, ones, axes.items[i]);
        seen |= BIT(axis);
    }
    return pd_as_declared(c, build_squeeze(c->b, x, (Ints){ones.items, ones.count}));
}

/* Each axis counts in the shape that those before it leave. */
static Value *unsqueeze(Canon *c) {
    Value *x = pd_x(c);
    const Ints axes = pd_ints(c, "1 AxesTensorList AxesTensor axes");
    bool ascends = true;
    for (int i = 0; i < axes.count; i++)
        ascends &= axes.items[i] > (i ? axes.items[i - 1] : -1);
    for (int i = 0; i < axes.count && !ascends; i++)
        x = build_unsqueeze(c->b, x, INTS(axes.items[i]));
    return ascends ? build_unsqueeze(c->b, x, axes) : x;
}

static Value *transpose(Canon *c) {
    Value *x = pd_x(c);
    const Ints given = foreign_ints(c, pd_name(c, "perm axis"));
    int64_t *perm = NEW_ARRAY(c->arena, int64_t, given.count);
    for (int i = 0; i < given.count; i++)
        perm[i] = given.items[i] < 0 ? given.items[i] + given.count : given.items[i];
    return build_transpose(c->b, x, (Ints){perm, given.count});
}

/* Old programs join sizes that have since become scalars. */
static Value *concat(Canon *c) {
    const Values given = pd_inputs(c, "0 X");
    Value **parts = NEW_ARRAY(c->arena, Value *, given.count);
    for (int i = 0; i < given.count; i++)
        parts[i] = value_rank(given.items[i]) ? given.items[i] : build_unsqueeze(c->b, given.items[i], INTS(0));
    return build_concat(c->b, (Values){parts, given.count}, pd_int(c, "1 AxisTensor axis", 0));
}

static Value *stack(Canon *c) { return layer_stack(c, pd_inputs(c, "0 X"), foreign_int(c, "axis", 0)); }

static Value *split_evenly(Canon *c) {
    const int axis = foreign_axis(c, pd_x(c), pd_int(c, "1 AxisTensor axis", 0));
    foreign_set_outputs(c, layer_split(c, pd_x(c), axis, c->node->outputs.count, c->entry->variant));
    return NULL;
}

/* A section of -1 takes the rest. */
static Value *split(Canon *c) {
    Builder *b = c->b;
    Value *x = pd_x(c), *sections = pd_list(c, "1 SectionsTensorList sections");
    if (!sections || !foreign_size(c, sections, 0)) return split_evenly(c);
    const int axis = foreign_axis(c, x, pd_int(c, "2 AxisTensor axis", 0)), count = c->node->outputs.count;
    Value *is_rest = EMIT(b, Equal, sections, build_int(b, -1));
    Value *rest =
        EMIT(b, Sub, build_extent(b, x, axis, axis + 1), EMIT(b, Add, EMIT(b, ReduceSum, sections), build_int(b, 1)));
    const Values in = VALUES(x, EMIT(b, Where, is_rest, rest, sections));
    foreign_set_outputs(c, (Values){build_outputs(b, &op_Split, ATTRS(int_attr("axis", axis)), in, count), count});
    return NULL;
}

static Value *tile(Canon *c) {
    const char *spellings =
        "1 RepeatTimes ExpandTimes repeat_times_tensor expand_times_tensor repeat_times expand_times";
    return layer_tile(c, pd_x(c), pd_needed_list(c, spellings));
}

/* A size of -1 keeps the input's, as 1 does in ONNX. */
static Value *expand(Canon *c) {
    Value *sizes = pd_needed_list(c, "1 Shape expand_shapes_tensor shape");
    return EMIT(c->b, Expand, pd_x(c),
                EMIT(c->b, Where, EMIT(c->b, Equal, sizes, build_int(c->b, -1)), build_int(c->b, 1), sizes));
}

static Value *expand_as(Canon *c) {
    Value *like = pd_optional(c, "1 Y target_tensor"), *sizes = pd_list(c, "target_shape");
    return EMIT(c->b, Expand, pd_x(c), like ? EMIT(c->b, Shape, like) : sizes);
}

static Value *meshgrid(Canon *c) {
    const Values lines = pd_inputs(c, "0 X");
    if (lines.count > MAX_RANK) return foreign_refuse(c, "it has too many inputs");
    Value *sizes[MAX_RANK];
    for (int i = 0; i < lines.count; i++)
        sizes[i] = build_extent(c->b, lines.items[i], 0, foreign_rank(c, lines.items[i]));
    Value *whole = build_size_list(c->b, (Values){sizes, lines.count});
    for (int i = 0; i < lines.count; i++)
        foreign_set_output(c, i, EMIT(c->b, Expand, layer_aligned(c, lines.items[i], i, lines.count), whole));
    return NULL;
}

static Value *roll(Canon *c) {
    Value *x = pd_x(c), *shifts = pd_needed_list(c, "1 ShiftsTensor shifts");
    const Ints axes = foreign_ints(c, "axis");
    if (!axes.count)
        return build_reshape_to(c->b, build_rolled(c->b, build_reshape(c->b, x, INTS(-1)), 0, shifts),
                                VALUES(EMIT(c->b, Shape, x)));
    for (int i = 0; i < axes.count; i++)
        x = build_rolled(c->b, x, foreign_axis(c, x, axes.items[i]), build_slice(c->b, shifts, 0, i, i + 1));
    return x;
}

static Value *repeat(Canon *c) {
    const int axis = foreign_axis(c, pd_x(c), foreign_int(c, pd_name(c, "axis dim"), 0));
    return layer_repeat(c, pd_x(c), axis, foreign_int(c, pd_name(c, "repeats Repeats"), 1));
}

static Value *triangle(Canon *c) {
    const Attr upper = int_attr("upper", !foreign_int(c, "lower", (int64_t)c->entry->variant));
    return EMIT_WITH(c->b, Trilu, ATTRS(upper), pd_x(c), build_int(c->b, foreign_int(c, "diagonal", 0)));
}

static Value *pad(Canon *c) {
    Value *x = pd_x(c), *value = pd_scalar(c, "1 pad_value", x->type.dtype);
    return EMIT(c->b, Pad, x, layer_pads_from_pairs(c, pd_needed_list(c, "paddings")), value);
}

const Canonicalizer paddle_shapes[] = {
    {"assign assign_out share_data memcpy memcpy_d2h memcpy_h2d", pd_x, "1 dst_place_type"},
    {"full fill_constant", full, "0"},
    {"full_with_tensor", full_with_tensor},
    {"full_like fill_any_like fill_zeros_like", full_like},
    {"full_batch_size_like fill_constant_batch_size_like", full_with_batch},
    {"full_int_array", int_array},
    {"assign_value", assign_value, "0"},
    {"arange range range_v2", range},
    {"linspace", linspace},
    {"eye", eye},
    {"shape", shape_of, .variant = DT_I32},
    {"shape64", shape_of, .variant = DT_I64},
    {"numel size", size_of},
    {"reshape reshape2", reshape},
    {"flatten2", flatten_to_matrix},
    {"flatten flatten_contiguous_range", flatten},
    {"squeeze squeeze2", squeeze},
    {"unsqueeze unsqueeze2", unsqueeze},
    {"transpose transpose2", transpose, "data_format"},
    {"flip reverse", flip},
    {"concat", concat},
    {"stack", stack},
    {"split", split, "num"},
    {"split_with_num", split_evenly, "num"},
    {"unstack unbind", split_evenly, "num", .variant = true},
    {"tile", tile},
    {"expand expand_v2", expand},
    {"expand_as expand_as_v2", expand_as},
    {"meshgrid", meshgrid},
    {"roll", roll},
    {"repeat_interleave", repeat, "output_size"},
    {"tril tril_triu", triangle, .variant = true},
    {"triu", triangle},
    {"pad", pad},
    {0},
};
