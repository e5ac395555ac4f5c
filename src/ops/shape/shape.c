/* Shape and Size. Their type rules know the result, symbolically if need be. */
#include "ir/contents.h"
#include "ops/ops.h"

static Ints selected_dims(Attrs attrs, const Shape *shape) {
    const int64_t start = attr_int(attrs, "start", 0), end = attr_int(attrs, "end", shape->rank);
    const int64_t first = clamp_i64(start < 0 ? start + shape->rank : start, 0, shape->rank);
    const int64_t last = clamp_i64(end < 0 ? end + shape->rank : end, first, shape->rank);
    return (Ints){shape->dims + first, (int)(last - first)};
}

static Status shape_infer(InferCtx *c) {
    c->out[0].shape = shape_unknown(1);
    if (!is_ranked(c->in[0])) return OK;
    const Ints dims = selected_dims(c->attrs, &c->in[0]->shape);
    c->out[0].shape = SHAPE(dims.count);
    contents_set(c->arena, &c->out[0], dims.items);
    return OK;
}

static Status shape_eval(EvalCtx *c) {
    tensor_set_ints(&c->out[0], selected_dims(c->attrs, &c->in[0]->shape).items);
    return OK;
}

const OpDef op_Shape = {.name = "Shape",
                        .signature = "T -> i64",
                        .attrs = "start:i end:i",
                        .flags = OP_ANY_RANK,
                        .type_inputs = BIT(0),
                        .infer = shape_infer,
                        .eval = shape_eval};

static Status size_infer(InferCtx *c) {
    const Shape *shape = &c->in[0]->shape;
    c->out[0].shape = SCALAR_SHAPE;
    if (is_ranked(c->in[0])) contents_set(c->arena, &c->out[0], &(Dim){shape_product(c->dims, shape, 0, shape->rank)});
    return OK;
}

static Status size_eval(EvalCtx *c) {
    tensor_set_int(&c->out[0], 0, c->in[0]->count);
    return OK;
}

const OpDef op_Size = {.name = "Size",
                       .signature = "T -> i64",
                       .flags = OP_ANY_RANK,
                       .type_inputs = BIT(0),
                       .infer = size_infer,
                       .eval = size_eval};
