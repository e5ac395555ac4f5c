/* Operators that reshape, join, split, slice and pad. */
#include "formats/tflite/read/reader.h"

static Status moved_by_vector(Operator *op) {
    return give(op, build_outputs(op->b, op->core, NO_ATTRS, VALUES(stored_in(op, 0), vector_in(op, 1)), 1)[0]);
}

static Ints option_list(const Operator *op, FlatField field) {
    const FlatVector list = flat_vector(op->options, field);
    return (Ints){flat_ints(op->r->scratch, list), list.count};
}

static Status reshape(Operator *op) {
    Ints listed = option_list(op, Reshape_new_shape);
    if (listed.count == 1 && !listed.items[0]) listed.count = 0; /* how old converters spell a scalar */
    Value *shape = slot_in(op, 1) && rank_in(op, 1) == 1 ? indices_in(op, 1) : build_ints(op->b, listed);
    return give(op, build_with_sizes(op->b, stored_in(op, 0), VALUES(shape)));
}

static Status squeeze(Operator *op) {
    const Ints axes = option_list(op, Squeeze_squeeze_dims);
    return give(op, EMIT(op->b, Squeeze, stored_in(op, 0), axes.count ? build_ints(op->b, axes) : NULL));
}

static Status transpose(Operator *op) {
    Ints given;
    TRY(known_in(op, 1, &given));
    TRY(check_rank_in(op, 0, given.count));
    int64_t perm[MAX_RANK];
    for (int i = 0; i < given.count; i++)
        perm[i] = given.items[i] + (given.items[i] < 0 ? given.count : 0);
    return give(op, build_transpose(op->b, stored_in(op, 0), (Ints){perm, given.count}));
}

static Status concatenation(Operator *op) {
    Value *joined = build_concat(op->b, all_real_in(op), option(op, Concatenation_axis));
    return give_activated(op, Concatenation_fused_activation_function, joined);
}

static Status pack(Operator *op) {
    Value **parts = NEW_ARRAY(op->r->scratch, Value *, op->in_count);
    for (int i = 0; i < op->in_count; i++)
        parts[i] = build_unsqueeze(op->b, real_in(op, i), INTS(option(op, Pack_axis)));
    return give(op, build_concat(op->b, (Values){parts, op->in_count}, option(op, Pack_axis)));
}

/* Into equal parts if there are no sizes. */
static Status split_along(Operator *op, Value *x, int64_t axis, Value *sizes) {
    if (!op->out_count) return fail(op->diag, "it has no outputs");
    const Attr attrs[] = {int_attr("axis", axis), int_attr("num_outputs", op->out_count)};
    return give_all(op,
                    build_outputs(op->b, &op_Split, (Attrs){attrs, sizes ? 1 : 2}, VALUES(x, sizes), op->out_count));
}

static Status unpack(Operator *op) {
    const int64_t axis = option(op, Unpack_axis);
    TRY(split_along(op, stored_in(op, 0), axis, NULL));
    for (int i = 0; i < op->out_count; i++)
        op->out[i] = build_squeeze(op->b, op->out[i], INTS(axis));
    return OK;
}

static Status split(Operator *op) {
    int64_t axis;
    TRY(known_scalar_in(op, 0, &axis));
    return split_along(op, stored_in(op, 1), axis, NULL);
}

/* One size may be -1, for what the others leave. */
static Status split_by_sizes(Operator *op) {
    Builder *b = op->b;
    int64_t given;
    int axis;
    TRY(known_scalar_in(op, 2, &given));
    TRY(checked_axis(op->diag, given, rank_in(op, 0), &axis));
    Value *x = stored_in(op, 0), *sizes = vector_in(op, 1);
    if (!may_be_negative(sizes)) return split_along(op, x, axis, sizes);
    Value *rest = EMIT(b, Sub, build_sizes(b, x, axis, axis + 1), EMIT(b, ReduceSum, sizes));
    return split_along(op, x, axis,
                       EMIT(b, Where, EMIT(b, Less, sizes, build_int(b, 0)), EMIT(b, Add, sizes, rest), sizes));
}

static Status slice(Operator *op) {
    Builder *b = op->b;
    Value *starts = vector_in(op, 1), *sizes = vector_in(op, 2), *ends = EMIT(b, Add, starts, sizes);
    if (may_be_negative(sizes))
        ends = EMIT(b, Where, EMIT(b, Less, sizes, build_int(b, 0)), build_int(b, INT64_MAX), ends);
    return give(op, EMIT(b, Slice, stored_in(op, 0), starts, ends));
}

/* What a STRIDED_SLICE does, in three steps: ranges, then single indices, then new axes. */
typedef struct {
    Value *starts[MAX_RANK], *ends[MAX_RANK];
    int64_t axes[MAX_RANK], steps[MAX_RANK];
    int range_count;
    Value *indices[MAX_RANK]; /* by axis of the input */
    int64_t new_axes[MAX_CONTENTS];
    int new_count;
} Subscript;

static bool is_masked(const Operator *op, FlatField mask, int entry) {
    return entry < 32 && option(op, mask) & BIT(entry);
}

/* Returns whether the axis stays. */
static bool add_entry(const Operator *op, Subscript *s, int entry, int axis, int64_t step) {
    Builder *b = op->b;
    const bool from_edge = is_masked(op, StridedSlice_begin_mask, entry);
    const bool to_edge = is_masked(op, StridedSlice_end_mask, entry);
    Value *given = build_slice(b, vector_in(op, 1), 0, entry, entry + 1);
    Value *start = from_edge ? build_ints(b, INTS(step > 0 ? 0 : -1)) : given;
    if (is_masked(op, StridedSlice_shrink_axis_mask, entry)) return s->indices[axis] = build_as_scalar(b, start), false;
    if (from_edge && to_edge && step == 1) return true;

    Value *end = build_slice(b, vector_in(op, 2), 0, entry, entry + 1);
    if (option(op, StridedSlice_offset)) end = EMIT(b, Add, given, end);
    s->starts[s->range_count] = start;
    s->ends[s->range_count] = to_edge ? build_ints(b, INTS(step > 0 ? INT64_MAX : INT64_MIN)) : end;
    s->axes[s->range_count] = axis;
    s->steps[s->range_count++] = step;
    return true;
}

static Status read_subscript(const Operator *op, Subscript *s) {
    Ints steps;
    TRY(known_in(op, 3, &steps));
    int skipped = rank_in(op, 0);
    for (int i = 0; i < steps.count; i++)
        skipped -= !is_masked(op, StridedSlice_ellipsis_mask, i) && !is_masked(op, StridedSlice_new_axis_mask, i);
    if (skipped < 0) return fail(op->diag, "it slices more axes than the input has");
    for (int i = 0, axis = 0, result_axis = 0; i < steps.count; i++) {
        if (is_masked(op, StridedSlice_ellipsis_mask, i)) {
            axis += skipped;
            result_axis += skipped;
            skipped = 0;
        } else if (is_masked(op, StridedSlice_new_axis_mask, i)) {
            s->new_axes[s->new_count++] = result_axis++;
        } else {
            result_axis += add_entry(op, s, i, axis++, steps.items[i]);
        }
    }
    return OK;
}

static Status strided_slice(Operator *op) {
    Builder *b = op->b;
    Subscript s = {0};
    TRY(read_subscript(op, &s));
    Value *x = stored_in(op, 0);
    const int count = s.range_count;
    if (count)
        x = EMIT(b, Slice, x, build_size_list(b, (Values){s.starts, count}),
                 build_size_list(b, (Values){s.ends, count}), build_ints(b, (Ints){s.axes, count}),
                 build_ints(b, (Ints){s.steps, count}));
    for (int axis = MAX_RANK - 1; axis >= 0; axis--)
        if (s.indices[axis]) x = EMIT_WITH(b, Gather, ATTRS(int_attr("axis", axis)), x, s.indices[axis]);
    return give(op, s.new_count ? EMIT(b, Unsqueeze, x, build_ints(b, (Ints){s.new_axes, s.new_count})) : x);
}

static Status reverse(Operator *op) {
    Ints axes;
    TRY(known_in(op, 1, &axes));
    Value *x = stored_in(op, 0);
    for (int i = 0; i < axes.count; i++)
        x = build_flipped(op->b, x, axes.items[i]);
    return give(op, x);
}

/* From a pair for each axis to all the starts and then all the ends. */
static Value *pads_in(const Operator *op, int i) {
    return EMIT(op->b, Reshape, build_transpose(op->b, indices_in(op, i), INTS(1, 0)), build_ints(op->b, INTS(-1)));
}

static Status pad(Operator *op) {
    Value *filler = slot_in(op, 2) ? build_as_scalar(op->b, real_in(op, 2)) : NULL;
    return give(op, EMIT(op->b, Pad, real_in(op, 0), pads_in(op, 1), filler));
}

static Status mirror_pad(Operator *op) {
    Builder *b = op->b;
    Value *x = stored_in(op, 0);
    const int64_t mode = option(op, MirrorPad_mode);
    if (mode == MirrorPadMode_REFLECT)
        return give(op, EMIT_WITH(b, Pad, ATTRS(string_attr("mode", "reflect")), x, pads_in(op, 1)));
    if (mode != MirrorPadMode_SYMMETRIC) return unsupported(op->diag, "mode %" PRId64, mode);
    Ints pads;
    TRY(known_in(op, 1, &pads));
    TRY(check_rank_in(op, 0, pads.count / 2));
    TRY(build_symmetric_pad(b, &x, pads));
    return give(op, x);
}

static Status shape(Operator *op) { return give(op, EMIT(op->b, Shape, stored_in(op, 0))); }
static Status rank(Operator *op) { return give(op, EMIT(op->b, Size, EMIT(op->b, Shape, stored_in(op, 0)))); }
static Status fill(Operator *op) { return give(op, EMIT(op->b, Expand, real_in(op, 1), vector_in(op, 0))); }

static Status range(Operator *op) {
    Builder *b = op->b;
    return give(op, EMIT(b, Range, build_as_scalar(b, real_in(op, 0)), build_as_scalar(b, real_in(op, 1)),
                         build_as_scalar(b, real_in(op, 2))));
}

static Status broadcast_args(Operator *op) {
    Builder *b = op->b;
    return give(
        op,
        EMIT(b, Shape, EMIT(b, Expand, build_fill(b, vector_in(op, 0), build_scalar(b, DT_U8, 0)), vector_in(op, 1))));
}

/* The spatial axes follow the batch, and one axis of channels follows them. */
static Status read_blocks(const Operator *op, Ints *blocks) {
    TRY(known_in(op, 1, blocks));
    if (blocks->count < 1 || blocks->count > 2) return unsupported(op->diag, "%d spatial axes", blocks->count);
    return check_rank_in(op, 0, blocks->count + 2);
}

static Status space_to_batch(Operator *op) {
    Builder *b = op->b;
    Ints blocks;
    TRY(read_blocks(op, &blocks));
    const int n = blocks.count;
    Value *axes = build_ints(b, (Ints){INTS(1, 2).items, n}), *sizes = build_ints(b, blocks);
    Value *x = EMIT(b, Pad, real_in(op, 0), pads_in(op, 2), NULL, axes);
    Value *counts = EMIT(b, Div, build_sizes(b, x, 1, n + 1), sizes), *channels = build_sizes(b, x, n + 1, n + 2);
    Value *pairs = build_concat(b, VALUES(build_unsqueeze(b, counts, INTS(1)), build_unsqueeze(b, sizes, INTS(1))), 1);
    pairs = EMIT(b, Reshape, pairs, build_ints(b, INTS(-1)));
    x = build_with_sizes(b, x, VALUES(build_sizes(b, x, 0, 1), pairs, channels));
    x = build_transpose(b, x, n == 1 ? INTS(2, 0, 1, 3) : INTS(2, 4, 0, 1, 3, 5));
    return give(op, build_with_sizes(b, x, VALUES(build_ints(b, INTS(-1)), counts, channels)));
}

static Status batch_to_space(Operator *op) {
    Builder *b = op->b;
    Ints blocks;
    TRY(read_blocks(op, &blocks));
    const int n = blocks.count;
    Value *x = stored_in(op, 0), *sizes = build_ints(b, blocks), *any = build_ints(b, INTS(-1));
    Value *counts = build_sizes(b, x, 1, n + 1), *channels = build_sizes(b, x, n + 1, n + 2);
    Value *whole = EMIT(b, Mul, counts, sizes), *crops = pads_in(op, 2);
    x = build_with_sizes(b, x, VALUES(sizes, any, counts, channels));
    x = build_transpose(b, x, n == 1 ? INTS(1, 2, 0, 3) : INTS(2, 3, 0, 4, 1, 5));
    x = build_with_sizes(b, x, VALUES(any, whole, channels));
    Value *ends = EMIT(b, Sub, whole, build_slice(b, crops, 0, n, 2 * (int64_t)n));
    return give(op,
                EMIT(b, Slice, x, build_slice(b, crops, 0, 0, n), ends, build_ints(b, (Ints){INTS(1, 2).items, n})));
}

const Translator tflite_shapes[] = {
    {BUILTIN_RESHAPE, reshape, 1, .flags = MOVES},
    {BUILTIN_SQUEEZE, squeeze, 1, .flags = MOVES},
    {BUILTIN_EXPAND_DIMS, moved_by_vector, 2, &op_Unsqueeze, MOVES},
    {BUILTIN_TILE, moved_by_vector, 2, &op_Tile, MOVES},
    {BUILTIN_BROADCAST_TO, moved_by_vector, 2, &op_Expand, MOVES},
    {BUILTIN_TRANSPOSE, transpose, 2, .flags = MOVES},
    {BUILTIN_CONCATENATION, concatenation, 1, .flags = ALL_INPUTS_NEEDED},
    {BUILTIN_PACK, pack, 1, .flags = ALL_INPUTS_NEEDED},
    {BUILTIN_UNPACK, unpack, 1, .flags = AS_STORED | ANY_OUTPUTS},
    {BUILTIN_SPLIT, split, 2, .flags = AS_STORED | ANY_OUTPUTS},
    {BUILTIN_SPLIT_V, split_by_sizes, 3, .flags = AS_STORED | ANY_OUTPUTS},
    {BUILTIN_SLICE, slice, 3, .flags = MOVES},
    {BUILTIN_STRIDED_SLICE, strided_slice, 4, .flags = MOVES},
    {BUILTIN_REVERSE_V2, reverse, 2, .flags = MOVES},
    {BUILTIN_PAD, pad, 2},
    {BUILTIN_PADV2, pad, 2},
    {BUILTIN_MIRROR_PAD, mirror_pad, 2, .flags = MOVES},
    {BUILTIN_SHAPE, shape, 1, .flags = TAKES_COMPLEX},
    {BUILTIN_RANK, rank, 1, .flags = TAKES_COMPLEX},
    {BUILTIN_FILL, fill, 2},
    {BUILTIN_RANGE, range, 3},
    {BUILTIN_BROADCAST_ARGS, broadcast_args, 2},
    {BUILTIN_SPACE_TO_BATCH_ND, space_to_batch, 3},
    {BUILTIN_BATCH_TO_SPACE_ND, batch_to_space, 3, .flags = MOVES},
    {0},
};
