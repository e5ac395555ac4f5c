/* Gathering and scattering. TFLite takes no negative index. */
#include "formats/tflite/write/select.h"
#include "ops/shape/slice.h"

/* `sizes` broadcasts to the indices. */
static Value *build_from_front(Builder *b, Value *indices, Value *sizes) {
    const Tensor *known = indices->type.constant;
    bool may_be_negative = !known;
    for (int64_t i = 0; known && i < known->count; i++)
        may_be_negative |= tensor_int(known, i) < 0;
    if (may_be_negative) {
        Value *offset = EMIT(b, Mul, EMIT(b, Clip, indices, number(b, indices, -1), number(b, indices, 0)),
                             build_cast(b, sizes, indices->type.dtype));
        indices = EMIT(b, Sub, indices, offset);
    }
    return is_const(indices) ? build_cast(b, indices, DT_I32) : indices;
}

static Value *build_length(Builder *b, Value *x, int axis) {
    return EMIT(b, Squeeze, build_extent(b, x, axis, axis + 1));
}

static Status select_gather(Choice *c) {
    const int axis = chosen_axis(c, 0);
    Value *indices = build_from_front(c->b, c->in[1], build_length(c->b, c->in[0], axis));
    return give_builtin(c, BUILTIN_GATHER, OPTIONS(Gather_axis, axis), VALUES(c->in[0], indices));
}

/* For each index, its own position along the first `count` axes, with `own` in place of that along `axis`. The
 * coordinates lie along a new last axis; `own` has that one already. */
static Value *build_coordinates(Builder *b, Value *indices, int count, Value *own, int axis) {
    Value *parts[MAX_RANK + 1], *sizes = EMIT(b, Shape, indices);
    for (int i = 0; i < count; i++)
        parts[i] = i == axis ? own
                             : EMIT(b, Unsqueeze, EMIT(b, Expand, build_axis_positions(b, indices, i), sizes),
                                    build_ints(b, INTS(-1)));
    return build_outputs(b, &op_Concat, ATTRS(int_attr("axis", -1)), (Values){parts, count}, 1)[0];
}

static Value *build_element_coordinates(Choice *c) {
    Builder *b = c->b;
    Value *own = EMIT(b, Unsqueeze, build_cast(b, c->in[1], DT_I64), build_ints(b, INTS(-1)));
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

/* SCATTER_ND adds into zeros. */
static Status select_scatter_nd(Choice *c) {
    Builder *b = c->b;
    const char *reduction = attr_string(c->node->attrs, "reduction", "none");
    const bool adds = same_text(reduction, "add");
    if (!adds && !same_text(reduction, "none")) return refuse(c, "it cannot reduce by '%s'", reduction);
    Value *x = c->in[0], *updates = c->in[2], *indices;
    TRY(build_tuples(c, c->in[1], &indices));
    if (value_rank(indices) == 1) {
        indices = EMIT(b, Unsqueeze, indices, build_ints(b, INTS(0)));
        updates = EMIT(b, Unsqueeze, updates, build_ints(b, INTS(0)));
    }
    indices = build_cast(b, indices, DT_I32);
    Value *sizes = build_cast(b, EMIT(b, Shape, x), DT_I32);
    Value *placed =
        emit(b, BUILTIN_SCATTER_ND, NO_OPTIONS, VALUES(indices, updates, sizes), x->type.dtype, shape_of(x));
    if (adds) return give(c, EMIT(b, Add, x, placed));
    Value *ones = EMIT(b, Expand, build_scalar(b, DT_I32, 1), EMIT(b, Shape, updates));
    Value *hits = emit(b, BUILTIN_SCATTER_ND, NO_OPTIONS, VALUES(indices, ones, sizes), DT_I32, shape_of(x));
    return give(c, EMIT(b, Where, build_cast(b, hits, DT_BOOL), placed, x));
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

const Selection index_selections[] = {
    {&op_Gather, select_gather, MOVABLE},
    {&op_GatherND, select_gather_nd, ARITHMETIC},
    {&op_GatherElements, select_gather_elements},
    {&op_ScatterND, select_scatter_nd, ARITHMETIC, .data = BIT(0) | BIT(2)},
    {&op_ScatterElements, select_scatter_elements},
    {&op_OneHot, select_one_hot, ARITHMETIC, .data = BIT(2)},
    {&op_NonZero, select_non_zero},
    {&op_Compress, select_compress},
    {0},
};
