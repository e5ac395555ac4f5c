/* Operators that make tensors, or only rearrange them. */
#include "formats/mxnet/canon.h"

typedef enum { LITERAL, INFERRED, COPY, COPY_REST, MERGE, SPLIT, SKIP, INVALID } Code;

/* By minus the number. The two operators give the same numbers different meanings. */
static const Code classic_codes[] = {COPY, INFERRED, COPY_REST, MERGE, SPLIT, INVALID, INVALID};
static const Code numpy_codes[] = {LITERAL, INFERRED, COPY, SKIP, COPY_REST, MERGE, SPLIT};

typedef struct {
    Canon *c;
    Value *x;
    bool is_reversed;
    int next_axis; /* from the end, if reversed */
    VEC(Value *) sizes;
} Reshaping;

static Value *take_axis(Reshaping *r) {
    const int axis = foreign_axis(r->c, r->x, r->is_reversed ? -1 - r->next_axis : r->next_axis);
    r->next_axis++;
    return build_extent(r->c->b, r->x, axis, axis + 1);
}

static void put(Reshaping *r, Value *size) { VEC_PUSH(r->c->arena, r->sizes, size); }

static void split_axis(Reshaping *r, int64_t first, int64_t second) {
    Builder *b = r->c->b;
    if (max_i64(first, second) < 1 || min_i64(first, second) < -1)
        foreign_fail(r->c, ERROR_MODEL, "it splits an axis badly");
    Value *whole = take_axis(r), *sizes[] = {build_ints(b, INTS(first)), build_ints(b, INTS(second))};
    put(r, first == -1 ? EMIT(b, Div, whole, sizes[1]) : sizes[0]);
    put(r, second == -1 ? EMIT(b, Div, whole, sizes[0]) : sizes[1]);
}

static Value *reshape_by_codes(Canon *c, Ints target, const Code *codes) {
    Reshaping r = {c, mx_x(c), foreign_int(c, "reverse", 0)};
    bool is_plain = !r.is_reversed && codes == classic_codes;
    int64_t *numbers = NEW_ARRAY(c->arena, int64_t, target.count + 2);
    for (int i = 0; i < target.count; i++) {
        numbers[i] = target.items[r.is_reversed ? target.count - 1 - i : i];
        is_plain &= numbers[i] >= -1;
    }
    if (is_plain) return EMIT(c->b, Reshape, r.x, build_ints(c->b, target));
    for (int i = 0; i < target.count && !foreign_failed(c); i++) {
        const Code code = numbers[i] > 0 ? LITERAL : numbers[i] > -COUNT_OF(numpy_codes) ? codes[-numbers[i]] : INVALID;
        if (code == INVALID) foreign_fail(c, ERROR_MODEL, "%" PRId64 " means nothing in a shape", numbers[i]);
        if (code == LITERAL || code == INFERRED) put(&r, build_ints(c->b, INTS(numbers[i])));
        if (code == LITERAL || code == INFERRED || code == SKIP) r.next_axis++;
        if (code == COPY || code == MERGE) put(&r, take_axis(&r));
        if (code == MERGE)
            r.sizes.items[r.sizes.count - 1] = EMIT(c->b, Mul, r.sizes.items[r.sizes.count - 1], take_axis(&r));
        while (code == COPY_REST && r.next_axis < foreign_rank(c, r.x))
            put(&r, take_axis(&r));
        if (code == SPLIT) split_axis(&r, numbers[i + 1], numbers[i + 2]), i += 2;
    }
    Value **sizes = NEW_ARRAY(c->arena, Value *, r.sizes.count);
    for (int i = 0; i < r.sizes.count; i++)
        sizes[i] = r.sizes.items[r.is_reversed ? r.sizes.count - 1 - i : i];
    return EMIT(c->b, Reshape, r.x, build_size_list(c->b, (Values){sizes, r.sizes.count}));
}

/* In the older `target_shape`, 0 is inferred. */
static Value *reshape(Canon *c) {
    const Ints target = foreign_ints(c, "shape"), old = foreign_ints(c, "target_shape");
    const bool keeps_first = foreign_int(c, "keep_highest", 0);
    if (target.count) return reshape_by_codes(c, target, classic_codes);
    int64_t *numbers = NEW_ARRAY(c->arena, int64_t, old.count);
    for (int i = keeps_first; i < old.count; i++)
        numbers[i] = old.items[i] ? old.items[i] : -1;
    return reshape_by_codes(c, (Ints){numbers, old.count}, classic_codes);
}

static Value *numpy_reshape(Canon *c) { return build_reshape(c->b, mx_x(c), foreign_ints(c, "newshape")); }
static Value *extended_reshape(Canon *c) { return reshape_by_codes(c, foreign_ints(c, "newshape"), numpy_codes); }

static int bound(Canon *c, const char *name, int64_t fallback) {
    return (int)clamp_i64(foreign_int(c, name, fallback), -MAX_RANK, MAX_RANK);
}

static Value *reshape_like(Canon *c) {
    Value *x = mx_x(c), *middle = build_sizes(c->b, mx_y(c), bound(c, "rhs_begin", 0), bound(c, "rhs_end", MAX_RANK));
    return build_reshape_to(c->b, x,
                            VALUES(build_sizes(c->b, x, 0, bound(c, "lhs_begin", 0)), middle,
                                   build_sizes(c->b, x, bound(c, "lhs_end", MAX_RANK), MAX_RANK)));
}

static Value *expand_dims(Canon *c) { return build_unsqueeze(c->b, mx_x(c), INTS(foreign_int(c, "axis", 0))); }
static Value *swap_axes(Canon *c) {
    return layer_swap_axes(c, mx_x(c), foreign_int(c, "dim1", 0), foreign_int(c, "dim2", 0));
}
static Value *stack(Canon *c) { return layer_stack(c, mx_inputs(c), foreign_int(c, "axis", 0)); }
static Value *tile(Canon *c) { return layer_tile(c, mx_x(c), build_ints(c->b, foreign_ints(c, "reps"))); }
static Value *size_array(Canon *c) { return build_unsqueeze(c->b, EMIT(c->b, Size, mx_x(c)), INTS(0)); }

static Value *concat(Canon *c) {
    return build_concat(c->b, mx_inputs(c), foreign_int(c, "dim", foreign_int(c, "axis", (int64_t)c->entry->variant)));
}

static Value *squeeze(Canon *c) {
    const Ints axes = foreign_ints(c, "axis");
    Value *y = axes.items ? build_squeeze(c->b, mx_x(c), axes) : EMIT(c->b, Squeeze, mx_x(c));
    return value_rank(y) || mx_is_numpy(c) ? y : build_unsqueeze(c->b, y, INTS(0));
}

static Value *transpose(Canon *c) {
    const Ints given = foreign_ints(c, "axes");
    if (!given.count) return EMIT(c->b, Transpose, mx_x(c));
    int64_t *perm = NEW_ARRAY(c->arena, int64_t, given.count);
    for (int i = 0; i < given.count; i++)
        perm[i] = given.items[i] < 0 ? given.items[i] + given.count : given.items[i];
    return build_transpose(c->b, foreign_with_rank(c, mx_x(c), given.count), (Ints){perm, given.count});
}

static Value *flip(Canon *c) {
    const Ints axes = foreign_ints(c, "axis");
    return layer_flip(c, mx_x(c), axes.items ? axes : counted_ints(c->arena, foreign_rank(c, mx_x(c))));
}

static Value *repeat(Canon *c) {
    Value *x = foreign_attr(c, "axis") ? mx_x(c) : build_reshape(c->b, mx_x(c), INTS(-1));
    return layer_repeat(c, x, foreign_axis(c, x, foreign_int(c, "axis", 0)), foreign_int(c, "repeats", 1));
}

/* `indices` lists where each part starts. */
static Value *split(Canon *c) {
    Value *x = mx_x(c);
    const int axis = foreign_axis(c, x, foreign_int(c, "axis", 1));
    const Ints starts = foreign_ints(c, "indices");
    const bool squeezes = foreign_int(c, "squeeze_axis", 0);
    if (foreign_int(c, "sections", 0) || !starts.count) {
        foreign_set_outputs(c, layer_split(c, x, axis, c->node->outputs.count, squeezes));
        return NULL;
    }
    for (int i = 0; i < starts.count; i++) {
        Value *part = build_slice(c->b, x, axis, starts.items[i], ints_at(starts, i + 1, INT64_MAX));
        foreign_set_output(c, i, squeezes ? build_squeeze(c->b, part, INTS(axis)) : part);
    }
    return NULL;
}

static Value *pad(Canon *c) {
    static const char *const modes[] = {"constant", "edge", "reflect"};
    const int mode = foreign_choice(c, "mode", "constant edge reflect");
    const Ints pairs = foreign_ints(c, "pad_width");
    Value *x = foreign_with_rank(c, mx_x(c), pairs.count / 2),
          *value = build_scalar_like(c->b, x, foreign_real(c, "constant_value", 0));
    return EMIT_WITH(c->b, Pad, ATTRS(string_attr("mode", modes[mode])), x,
                     layer_pads_from_pairs(c, build_ints(c->b, pairs)), mode ? NULL : value);
}

/* A size that MXNet would infer from its surroundings is left to broadcasting. */
static Value *open_sizes_as_ones(Canon *c, Ints sizes) {
    int64_t *filled = NEW_ARRAY(c->arena, int64_t, sizes.count);
    for (int i = 0; i < sizes.count; i++)
        filled[i] = max_i64(sizes.items[i], 1);
    return build_ints(c->b, (Ints){filled, sizes.count});
}

static Value *broadcast_to(Canon *c) {
    return EMIT(c->b, Expand, mx_x(c), open_sizes_as_ones(c, foreign_ints(c, "shape")));
}

/* Along the listed axes: to the listed sizes, or to those of the second input. */
static Value *broadcast_axes(Canon *c) {
    Value *x = mx_x(c), *like = foreign_optional_input(c, 1), *sizes[MAX_RANK];
    const Ints axes = foreign_ints(c, like ? "lhs_axes" : "axis"), given = foreign_ints(c, like ? "rhs_axes" : "size");
    if (like && !axes.count) return EMIT(c->b, Expand, x, EMIT(c->b, Shape, like));
    if (axes.count != given.count) return foreign_fail(c, ERROR_MODEL, "its two lists differ in length");
    const int rank = foreign_rank(c, x);
    for (int i = 0; i < rank; i++)
        sizes[i] = build_ints(c->b, INTS(1));
    for (int i = 0; i < axes.count; i++) {
        const int source = like ? foreign_axis(c, like, given.items[i]) : 0;
        sizes[foreign_axis(c, x, axes.items[i])] =
            like ? build_extent(c->b, like, source, source + 1) : build_ints(c->b, INTS(given.items[i]));
    }
    return EMIT(c->b, Expand, x, build_size_list(c->b, (Values){sizes, rank}));
}

static Value *full(Canon *c) {
    Value *value = build_scalar(c->b, mx_dtype(c, DT_F32), foreign_real(c, "value", c->entry->variant));
    return build_fill(c->b, open_sizes_as_ones(c, foreign_ints(c, "shape")), value);
}

static Value *full_like(Canon *c) {
    Value *value =
        build_scalar(c->b, mx_dtype(c, mx_x(c)->type.dtype), foreign_real(c, "fill_value", c->entry->variant));
    return build_fill(c->b, EMIT(c->b, Shape, mx_x(c)), value);
}

static Value *range(Canon *c) {
    Builder *b = c->b;
    const double first = foreign_real(c, "start", 0);
    const int64_t repeats = foreign_int(c, "repeat", 1);
    Value *start = build_scalar(b, DT_F64, foreign_attr(c, "stop") ? first : 0);
    Value *y = EMIT(b, Range, start, build_scalar(b, DT_F64, foreign_real(c, "stop", first)),
                    build_scalar(b, DT_F64, foreign_real(c, "step", 1)));
    return build_cast(b, repeats == 1 ? y : layer_repeat(c, y, 0, repeats), mx_dtype(c, DT_F32));
}

static Value *range_like(Canon *c) {
    Builder *b = c->b;
    Value *x = mx_x(c);
    const bool has_axis = foreign_attr(c, "axis");
    Value *places = has_axis ? layer_positions(c, x, foreign_axis(c, x, foreign_int(c, "axis", 0)))
                             : build_positions(b, EMIT(b, Size, x));
    Value *y = build_scaled(b, build_cast(b, places, x->type.dtype), foreign_real(c, "step", 1));
    y = EMIT(b, Add, y, build_scalar_like(b, x, foreign_real(c, "start", 0)));
    return has_axis ? y : build_reshape_to(b, y, VALUES(EMIT(b, Shape, x)));
}

static Value *lower_triangle(Canon *c) {
    return EMIT_WITH(c->b, Trilu, ATTRS(int_attr("upper", 0)), mx_x(c), build_int(c->b, foreign_int(c, "k", 0)));
}

static Value *blocks(Canon *c) {
    const Attr size = int_attr("blocksize", foreign_int(c, "block_size", 1));
    return build_outputs(c->b, c->entry->op, ATTRS(size), VALUES(foreign_with_rank(c, mx_x(c), 4)), 1)[0];
}

const Canonicalizer mxnet_shapes[] = {
    {"_copy identity _np_copy BlockGrad stop_gradient _CrossDeviceCopy", foreign_identity},
    {"Reshape reshape", reshape},
    {"_np_reshape", numpy_reshape, "order=C"},
    {"_npx_reshape", extended_reshape, "order=C"},
    {"reshape_like", reshape_like},
    {"Flatten flatten", foreign_direct, NULL, &op_Flatten},
    {"shape_array", foreign_direct, NULL, &op_Shape},
    {"size_array", size_array},
    {"expand_dims", expand_dims},
    {"squeeze _np_squeeze", squeeze},
    {"transpose _np_transpose", transpose},
    {"SwapAxis swapaxes", swap_axes},
    {"reverse flip _npi_flip", flip},
    {"Concat concat _rnn_param_concat", concat, .variant = 1},
    {"_npi_concatenate", concat},
    {"stack _npi_stack", stack},
    {"SliceChannel split _split_v2", split, "num_outputs"},
    {"tile", tile},
    {"repeat", repeat},
    {"Pad pad _npi_pad", pad, "reflect_type=even"},
    {"broadcast_to _npi_broadcast_to", broadcast_to},
    {"broadcast_axis broadcast_axes broadcast_like", broadcast_axes},
    {"_zeros _npi_zeros _full _npi_full", full},
    {"_ones _npi_ones", full, .variant = 1},
    {"zeros_like _npi_full_like", full_like},
    {"ones_like", full_like, .variant = 1},
    {"_arange _npi_arange", range, "infer_range=0"},
    {"_contrib_arange_like", range_like, "repeat=1"},
    {"_npi_tril", lower_triangle},
    {"depth_to_space", blocks, NULL, &op_DepthToSpace},
    {"space_to_depth", blocks, NULL, &op_SpaceToDepth},
    {0},
};
