#include "ops/math/build.h"
#include "ops/nn/heads.h"
#include "ops/ops.h"
#include "ops/shape/slice.h"

enum { X_IN, COSINES_IN, SINES_IN, POSITIONS_IN };

/* A batch of 1 serves every sequence. */
static Dim batch_or_one(const Type *type, Dim batch) {
    return type && type->shape.rank > 0 && type->shape.dims[0] == 1 ? 1 : batch;
}

static Status rotary_infer(InferCtx *c) {
    Shape x = c->in[X_IN]->shape;
    if (x.rank != 4) TRY(split_heads_shape(c, "X", &c->in[X_IN]->shape, attr_int(c->attrs, "num_heads", 0), &x));
    const int64_t given = attr_int(c->attrs, "rotary_embedding_dim", 0);
    const Dim rotated = given ? given : x.dims[3];
    if (given < 0 || (dim_is_const(rotated) && rotated % 2) || (dim_is_const(x.dims[3]) && given > x.dims[3]))
        return fail(c->diag, "heads of shape %s have no %" PRId64 " elements to rotate in pairs", shape_text(&x).text,
                    rotated);

    const Dim pairs = dim_div(c->dims, rotated, 2), length = x.dims[2];
    const Shape positions = SHAPE(batch_or_one(c->in[POSITIONS_IN], x.dims[0]), length);
    const Shape angles = c->in[POSITIONS_IN] ? SHAPE(DIM_UNKNOWN, pairs)
                                             : SHAPE(batch_or_one(c->in[COSINES_IN], x.dims[0]), length, pairs);
    TRY(check_shape(c, POSITIONS_IN, "position_ids", &positions));
    TRY(check_shape(c, COSINES_IN, "cos_cache", &angles));
    TRY(check_shape(c, SINES_IN, "sin_cache", &angles));
    return infer_same_shape(c);
}

static Value *angles_for_heads(Builder *b, const Node *node, int input, int head_axis) {
    Value *positions = node_input(node, POSITIONS_IN);
    Value *rows = positions ? EMIT(b, Gather, node->in[input], positions) : node->in[input];
    return EMIT(b, Unsqueeze, build_widened(b, rows), build_ints(b, INTS(head_axis)));
}

static Status rotary_decompose(Builder *b, const Node *node, Value **out) {
    Value *x = node->in[X_IN];
    const DType dtype = x->type.dtype;
    const int64_t heads = attr_int(node->attrs, "num_heads", 0),
                  rotated = attr_int(node->attrs, "rotary_embedding_dim", 0);
    const bool is_packed = is_ranked(&x->type) ? value_rank(x) == 3 : heads != 0;
    if (is_packed) x = build_split_axis(b, x, 2, build_ints(b, INTS(heads)));

    Value *rest = NULL;
    if (rotated && (value_rank(x) != 4 || x->type.shape.dims[3] != rotated)) {
        rest = build_slice(b, x, 3, rotated, INT64_MAX);
        x = build_slice(b, x, 3, 0, rotated);
    }
    /* In f32, since the two products of a rotation may nearly cancel. */
    Value *cosines = angles_for_heads(b, node, COSINES_IN, is_packed ? 2 : 1);
    Value *sines = angles_for_heads(b, node, SINES_IN, is_packed ? 2 : 1);
    x = build_rotation(b, build_widened(b, x), cosines, sines, attr_int(node->attrs, "interleaved", 0));
    x = build_cast(b, x, dtype);
    if (rest) x = EMIT_WITH(b, Concat, ATTRS(int_attr("axis", 3)), x, rest);
    out[0] = is_packed ? build_merge_axes(b, x, 2) : x;
    return b->status;
}

const OpDef op_RotaryEmbedding = {.name = "RotaryEmbedding",
                                  .signature = "T T T i64? -> T",
                                  .types = {FLOAT_TYPES & ~BIT(DT_F64)},
                                  .attrs = "interleaved:i num_heads:i rotary_embedding_dim:i",
                                  .infer = rotary_infer,
                                  .decompose = rotary_decompose};
