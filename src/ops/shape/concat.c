#include "ir/walk.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

/* Of two sizes that must be equal, the later operand's as a rule: what is appended to a cache has the sizes that the
 * rest of the graph uses, while the cache is an input with symbols of its own. */
static Dim shared_size(DimPool *pool, Dim earlier, Dim later) {
    const DimParts parts = dim_parts(pool, later);
    return parts.kind == DIM_SYMBOL && !parts.name ? dim_either(earlier, later) : dim_either(later, earlier);
}

static Status append_shape(InferCtx *c, int axis, int input) {
    Shape *whole = &c->out[0].shape;
    const Shape part = is_ranked(c->in[input]) ? c->in[input]->shape : shape_unknown(whole->rank);
    bool fits = part.rank == whole->rank;
    for (int i = 0; fits && i < whole->rank; i++)
        fits = i == axis || !dim_conflict(whole->dims[i], part.dims[i]);
    if (!fits)
        return fail(c->diag, "input %d has shape %s, which cannot be joined to %s along axis %d", input,
                    shape_text(&part).text, shape_text(whole).text, axis);
    for (int i = 0; i < whole->rank; i++)
        whole->dims[i] = i == axis ? dim_add(c->dims, whole->dims[i], part.dims[i])
                                   : shared_size(c->dims, whole->dims[i], part.dims[i]);
    return OK;
}

static Status concat_infer(InferCtx *c) {
    int rank = UNRANKED, axis;
    for (int i = 0; i < c->in_count && rank == UNRANKED; i++)
        rank = c->in[i]->shape.rank;
    if (rank == UNRANKED) return OK;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), rank, &axis));
    c->out[0].shape = shape_unknown(rank);
    c->out[0].shape.dims[axis] = 0;
    for (int i = 0; i < c->in_count; i++)
        TRY(append_shape(c, axis, i));
    return OK;
}

static Status concat_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", 0), y->shape.rank, &axis));
    const Strides strides = dense_strides(&y->shape);
    int64_t offset = 0;
    for (int i = 0; i < c->in_count; i++) {
        const Tensor *part = c->in[i];
        copy_strided(&part->shape, tensor_element_size(y), tensor_at(y, offset * strides.of[axis]), strides, part->data,
                     dense_strides(&part->shape));
        offset += part->shape.dims[axis];
    }
    return OK;
}

const OpDef op_Concat = {.name = "Concat",
                         .signature = "T* -> T",
                         .attrs = "axis:i!",
                         .flags = OP_ANY_RANK,
                         .dim_inputs = ALL_INPUTS,
                         .infer = concat_infer,
                         .eval = concat_eval,
                         .eval_dims = concat_eval};
