/* The operators that repeat elements: Expand, Tile and ConstantOfShape. */
#include "ir/walk.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

static Status expand_infer(InferCtx *c) {
    Shape target;
    TRY(given_shape(c, 1, "shape", &target));
    if (target.rank == UNRANKED) return OK;
    return shape_broadcast(c->diag, c->dims, &c->in[0]->shape, &target, &c->out[0].shape);
}

static Status expand_eval(EvalCtx *c) {
    tensor_fill_from(&c->out[0], c->in[0]->data, broadcast_strides(&c->in[0]->shape, c->out[0].shape.rank));
    return OK;
}

const OpDef op_Expand = {.name = "Expand",
                         .signature = "T i64 -> T",
                         .shape_inputs = BIT(1),
                         .dim_inputs = BIT(0),
                         .infer = expand_infer,
                         .eval = expand_eval,
                         .eval_dims = expand_eval};

static Status tile_infer(InferCtx *c) {
    const Shape *from = &c->in[0]->shape;
    Shape repeats;
    TRY(given_shape(c, 1, "repeats", &repeats));
    if (repeats.rank == UNRANKED) repeats = shape_unknown(from->rank);
    TRY(check_length(c->diag, "repeats", shape_dims(&repeats), from->rank));
    c->out[0].shape.rank = from->rank;
    for (int i = 0; i < from->rank; i++)
        c->out[0].shape.dims[i] = dim_mul(c->dims, from->dims[i], repeats.dims[i]);
    return OK;
}

/* Extends the first `filled` bytes periodically, doubling them with each copy. */
static void repeat_bytes(char *bytes, int64_t filled, int64_t total) {
    for (; filled < total; filled *= 2)
        memcpy(bytes + filled, bytes, (size_t)min_i64(filled, total - filled));
}

/* Puts the input in a corner of the output, then repeats what is there along each axis, the innermost first. */
static Status tile_eval(EvalCtx *c) {
    const Tensor *x = c->in[0], *y = &c->out[0];
    const Strides strides = dense_strides(&y->shape);
    const int64_t size = (int64_t)tensor_element_size(y);
    copy_strided(&x->shape, (size_t)size, y->data, strides, x->data, dense_strides(&x->shape));
    for (Shape outer = x->shape; outer.rank-- > 0;) {
        const int axis = outer.rank;
        if (x->shape.dims[axis] == y->shape.dims[axis]) continue;
        const int64_t slice_bytes = strides.of[axis] * size;
        Walk walk;
        walk_init(&walk, &outer, 1, &strides);
        Cursor cursor = {0};
        for (int64_t row = 0; row < walk.rows; row++, walk_next(&walk, &cursor))
            for (int64_t i = 0; i < walk.length; i++)
                repeat_bytes(tensor_at(y, cursor.offset[0] + i * walk.step[0]), x->shape.dims[axis] * slice_bytes,
                             y->shape.dims[axis] * slice_bytes);
    }
    return OK;
}

const OpDef op_Tile = {.name = "Tile",
                       .signature = "T i64 -> T",
                       .shape_inputs = BIT(1),
                       .dim_inputs = BIT(0),
                       .infer = tile_infer,
                       .eval = tile_eval,
                       .eval_dims = tile_eval};

static Status constant_of_shape_infer(InferCtx *c) {
    const Attr *value = attr_find(c->attrs, "value");
    if (value && value->tensor->count != 1)
        return fail(c->diag, "value has shape %s, but must be a single value", shape_text(&value->tensor->shape).text);
    if (value && value->tensor->dtype == DT_STRING) return fail(c->diag, "value must not be a string");
    c->out[0].dtype = value ? value->tensor->dtype : DT_F32;
    return given_shape(c, 0, "the shape", &c->out[0].shape);
}

static Status constant_of_shape_eval(EvalCtx *c) {
    const Attr *value = attr_find(c->attrs, "value");
    const Tensor *y = &c->out[0];
    fill_elements(y->data, value ? value->tensor->data : zero_element(y->dtype), y->count, tensor_element_size(y));
    return OK;
}

const OpDef op_ConstantOfShape = {.name = "ConstantOfShape",
                                  .signature = "i64 -> _",
                                  .attrs = "value:t",
                                  .flags = OP_ANY_RANK,
                                  .shape_inputs = BIT(0),
                                  .infer = constant_of_shape_infer,
                                  .eval = constant_of_shape_eval};
