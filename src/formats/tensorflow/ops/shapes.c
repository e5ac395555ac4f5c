/* Operators that measure, reshape, join, split and pad. */
#include "formats/tensorflow/ops/ops.h"

static Value *measure(Canon *c) {
    const DType dtype = tf_type_attr(c, "out_type", DT_I32);
    for (int i = 0; i < c->node->inputs.count; i++)
        foreign_set_output(c, i,
                           build_cast(c->b, build_outputs(c->b, c->entry->op, NO_ATTRS, VALUES(IN(i)), 1)[0], dtype));
    return NULL;
}

static Value *rank(Canon *c) {
    if (is_ranked(&IN(0)->type)) return build_scalar(c->b, DT_I32, value_rank(IN(0)));
    return build_cast(c->b, EMIT(c->b, Size, EMIT(c->b, Shape, IN(0))), DT_I32);
}

static Value *reshape(Canon *c) {
    if (is_const(IN(1))) return build_reshape(c->b, IN(0), foreign_known_ints(c, IN(1), "the shape"));
    return EMIT_WITH(c->b, Reshape, ATTRS(int_attr("allowzero", 1)), IN(0), tf_index_input(c, 1));
}

static Value *expand_dims(Canon *c) { return EMIT(c->b, Unsqueeze, IN(0), tf_index_input(c, 1)); }

static Value *squeeze(Canon *c) {
    const Ints axes = foreign_ints(c, "squeeze_dims");
    return axes.count ? build_squeeze(c->b, IN(0), axes) : EMIT(c->b, Squeeze, IN(0));
}

static Value *transpose(Canon *c) {
    const Ints perm = foreign_known_ints(c, IN(1), "the permutation");
    Value *x = foreign_with_rank(c, IN(0), perm.count);
    int64_t axes[MAX_RANK];
    for (int i = 0; i < perm.count && !foreign_failed(c); i++)
        axes[i] = perm.items[i] < 0 ? perm.items[i] + perm.count : perm.items[i];
    return foreign_failed(c) ? x : build_transpose(c->b, x, (Ints){axes, perm.count});
}

/* The variant says that the axis comes last. */
static Value *concat(Canon *c) {
    const int last = c->node->inputs.count - 1, first = !c->entry->variant;
    const int64_t axis = foreign_known_int(c, IN(first ? 0 : last), "the axis");
    return build_concat(c->b, foreign_inputs(c, first, first + last), axis);
}

static Value *pack(Canon *c) {
    return layer_stack(c, foreign_inputs(c, 0, c->node->inputs.count), foreign_int(c, "axis", 0));
}

static int part_count(Canon *c, const char *name) {
    enum { MAX_PARTS = 1 << 16 };
    const int64_t count = foreign_int(c, name, 0);
    if (count < 1 || count > MAX_PARTS) foreign_refuse(c, "it makes %" PRId64 " parts", count);
    return foreign_failed(c) ? 1 : (int)count;
}

static Value *unpack(Canon *c) {
    const int axis = foreign_axis(c, IN(0), foreign_int(c, "axis", 0));
    foreign_set_outputs(c, layer_split(c, IN(0), axis, part_count(c, "num"), true));
    return NULL;
}

static Value *split(Canon *c) {
    const int axis = foreign_axis(c, IN(1), foreign_known_int(c, IN(0), "the axis"));
    foreign_set_outputs(c, layer_split(c, IN(1), axis, part_count(c, "num_split"), false));
    return NULL;
}

/* A size of -1 takes the rest. */
static Value *split_by_sizes(Canon *c) {
    Builder *b = c->b;
    const int axis = foreign_axis(c, IN(0), foreign_known_int(c, IN(2), "the axis")),
              count = part_count(c, "num_split");
    Value *sizes = tf_index_input(c, 1), *is_rest = EMIT(b, Less, sizes, build_int(b, 0));
    Value *taken = EMIT(b, ReduceSum, EMIT(b, Max, sizes, build_int(b, 0)));
    if (may_be_negative(sizes))
        sizes = EMIT(b, Where, is_rest, EMIT(b, Sub, build_extent(b, IN(0), axis, axis + 1), taken), sizes);
    foreign_set_outputs(
        c, (Values){build_outputs(b, &op_Split, ATTRS(int_attr("axis", axis)), VALUES(IN(0), sizes), count), count});
    return NULL;
}

static Value *with_sizes(Canon *c) {
    return build_outputs(c->b, c->entry->op, NO_ATTRS, VALUES(IN(0), tf_index_input(c, 1)), 1)[0];
}
static Value *fill(Canon *c) { return build_fill(c->b, tf_index_input(c, 0), IN(1)); }

static Value *fill_like(Canon *c) {
    return build_fill(c->b, EMIT(c->b, Shape, IN(0)), build_scalar_like(c->b, IN(0), c->entry->variant));
}

static Value *broadcast_shapes(Canon *c) {
    Builder *b = c->b;
    Value *spread =
        EMIT(b, Expand, build_fill(b, tf_index_input(c, 0), build_scalar(b, DT_F32, 0)), tf_index_input(c, 1));
    return build_cast(b, EMIT(b, Shape, spread), IN(0)->type.dtype);
}

Value *tf_pad(Canon *c, Value *x, Value *pairs, Value *filler, const char *mode) {
    Builder *b = c->b;
    Value *pads = build_reshape(b, build_transpose(b, build_cast(b, pairs, DT_I64), INTS(1, 0)), INTS(-1));
    return EMIT_WITH(b, Pad, mode ? ATTRS(string_attr("mode", mode)) : NO_ATTRS, x, pads, filler);
}

static Value *padded_input(Canon *c) {
    const Dim rank = value_rank(IN(1)) == 2 ? IN(1)->type.shape.dims[0] : DIM_UNKNOWN;
    return dim_is_const(rank) && rank <= MAX_RANK ? foreign_with_rank(c, IN(0), (int)rank) : IN(0);
}

static Value *pad(Canon *c) { return tf_pad(c, padded_input(c), IN(1), foreign_optional_input(c, 2), NULL); }

static Value *mirror_pad(Canon *c) {
    Value *x = padded_input(c);
    if (!foreign_choice(c, "mode", "REFLECT SYMMETRIC")) return tf_pad(c, x, IN(1), NULL, "reflect");
    const Ints pads = foreign_known_ints(c, IN(1), "the padding");
    if (!foreign_failed(c)) c->b->status = build_symmetric_pad(c->b, &x, pads);
    return x;
}

static Value *reverse(Canon *c) { return layer_flip(c, IN(0), foreign_known_ints(c, IN(1), "the axes")); }

static Value *reverse_sequences(Canon *c) {
    const int time = foreign_axis(c, IN(0), foreign_int(c, "seq_dim", 0));
    const int batch = foreign_axis(c, IN(0), foreign_int(c, "batch_dim", 0));
    const int moved_time = time == 0 ? batch : time;
    Value *x = layer_swap_axes(c, layer_swap_axes(c, IN(0), 0, batch), 1, moved_time);
    x = EMIT_WITH(c->b, ReverseSequence, ATTRS(int_attr("batch_axis", 0), int_attr("time_axis", 1)), x,
                  tf_index_input(c, 1));
    return layer_swap_axes(c, layer_swap_axes(c, x, 1, moved_time), 0, batch);
}

static Value *roll(Canon *c) {
    const Ints axes = foreign_known_ints(c, IN(2), "the axes");
    Value *x = IN(0), *shifts = tf_index_input(c, 1);
    for (int i = 0; i < axes.count && !foreign_failed(c); i++)
        x = build_rolled(c->b, x, foreign_axis(c, x, axes.items[i]), build_slice(c->b, shifts, 0, i, i + 1));
    return x;
}

static Value *line_space(Canon *c) {
    return build_line_space(c->b, IN(0), IN(1), build_cast(c->b, IN(2), IN(0)->type.dtype));
}

/* It only checks, but what it says of a rank or a size may be all that we learn. */
static Value *ensure_shape(Canon *c) {
    Shape shape;
    const Bytes message = tf_attr_field(foreign_attr(c, "shape"), VALUE_SHAPE);
    if (is_ranked(&IN(0)->type) || tf_shape(&(Diag){0}, message, &shape) != OK || shape.rank < 1) return IN(0);
    for (int i = 0; i < shape.rank; i++)
        if (shape.dims[i] == DIM_UNKNOWN) shape.dims[i] = 0;
    return EMIT(c->b, Reshape, IN(0), build_ints(c->b, shape_dims(&shape)));
}

static Value *bit_cast(Canon *c) {
    const DType to = tf_type_attr(c, "type", DT_UNKNOWN);
    if (dtype_size(to) != dtype_size(IN(0)->type.dtype))
        return foreign_refuse(c, "types of different widths are not supported");
    return EMIT_WITH(c->b, BitCast, ATTRS(int_attr("to", to)), IN(0));
}

const Canonicalizer tf_shapes[] = {
    {"Bitcast", bit_cast},
    {"BroadcastArgs", broadcast_shapes},
    {"BroadcastTo", with_sizes, .op = &op_Expand},
    {"Concat", concat},
    {"ConcatV2", concat, .variant = true},
    {"EnsureShape", ensure_shape},
    {"ExpandDims", expand_dims},
    {"Fill", fill, "index_type"},
    {"LinSpace", line_space},
    {"MirrorPad", mirror_pad},
    {"OnesLike", fill_like, .variant = 1},
    {"Pack", pack},
    {"Pad PadV2", pad},
    {"Range", foreign_direct, .op = &op_Range},
    {"Rank", rank},
    {"Reshape", reshape},
    {"ReverseSequence", reverse_sequences},
    {"ReverseV2", reverse},
    {"Roll", roll},
    {"Shape ShapeN", measure, .op = &op_Shape},
    {"Size", measure, .op = &op_Size},
    {"Split", split},
    {"SplitV", split_by_sizes},
    {"Squeeze", squeeze},
    {"Tile", with_sizes, .op = &op_Tile},
    {"Transpose", transpose},
    {"Unpack", unpack},
    {"ZerosLike", fill_like},
    {0},
};
