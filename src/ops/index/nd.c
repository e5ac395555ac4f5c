/* GatherND and ScatterND: the last axis of the indices holds a tuple that picks a slice of the data. */
#include "ops/index/slices.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

/* The shape of all the slices that are picked: unranked if the length of a tuple is not known. */
static Status picked_shape(const InferCtx *c, Shape *picked) {
    const Shape *data = &c->in[0]->shape, *indices = &c->in[1]->shape;
    const int64_t batch = attr_int(c->attrs, "batch_dims", 0);
    *picked = shape_unknown(UNRANKED);
    if (!indices->rank) return fail(c->diag, "the indices must not be a scalar");
    if (batch < 0 || batch >= indices->rank || batch > data->rank)
        return fail(c->diag, "batch_dims is %" PRId64 ", but the inputs have ranks %d and %d", batch, data->rank,
                    indices->rank);
    const Dim depth = indices->dims[indices->rank - 1];
    if (!dim_is_const(depth)) return OK;
    if (depth > data->rank - batch)
        return fail(c->diag, "an index has %" PRId64 " coordinates, too many for shape %s", depth,
                    shape_text(data).text);

    *picked = *indices;
    for (int i = 0; i < batch; i++) {
        if (dim_conflict(data->dims[i], indices->dims[i]))
            return fail(c->diag, "shapes %s and %s differ on batch axis %d", shape_text(data).text,
                        shape_text(indices).text, i);
        picked->dims[i] = dim_either(indices->dims[i], data->dims[i]);
    }
    const int first = (int)(batch + depth);
    return shape_splice(c->diag, picked, indices->rank - 1, 1, (Ints){data->dims + first, data->rank - first});
}

static Status picked_positions(EvalCtx *c, Positions *positions, int64_t *slice_length) {
    const Shape *data = &c->in[0]->shape, *indices = &c->in[1]->shape;
    const int batch = (int)attr_int(c->attrs, "batch_dims", 0), depth = (int)indices->dims[indices->rank - 1];
    const int64_t batches = shape_span(indices, 0, batch), tuples = shape_span(indices, batch, indices->rank - 1);
    int64_t *position = NEW_ARRAY(c->scratch, int64_t, batches * tuples);
    *positions = (Positions){position, batches * tuples};
    *slice_length = shape_span(data, batch + depth, data->rank);

    const int64_t *coordinate = index_values(c, 1);
    for (int64_t b = 0; b < batches; b++)
        for (int64_t t = 0; t < tuples; t++) {
            int64_t at = b, index;
            for (int axis = batch; axis < batch + depth; axis++) {
                TRY(checked_index(c->diag, *coordinate++, data->dims[axis], &index));
                at = at * data->dims[axis] + index;
            }
            *position++ = at;
        }
    return OK;
}

static Status gather_nd_infer(InferCtx *c) { return picked_shape(c, &c->out[0].shape); }

static Status gather_nd_eval(EvalCtx *c) {
    Positions positions;
    int64_t slice_length;
    TRY(picked_positions(c, &positions, &slice_length));
    gather_slices(c->out[0].data, c->in[0]->data, positions, (size_t)slice_length * tensor_element_size(c->in[0]));
    return OK;
}

const OpDef op_GatherND = {.name = "GatherND",
                           .signature = "T I -> T",
                           .attrs = "batch_dims:i",
                           .dim_inputs = BIT(0),
                           .infer = gather_nd_infer,
                           .eval = gather_nd_eval,
                           .eval_dims = gather_nd_eval};

static Status scatter_nd_infer(InferCtx *c) {
    TRY(check_reduction(c));
    c->out[0].shape = c->in[0]->shape;
    if (!is_ranked(c->in[0]) || !is_ranked(c->in[1])) return OK;
    Shape picked;
    TRY(picked_shape(c, &picked));
    return check_shape(c, 2, "updates", &picked);
}

static Status scatter_nd_eval(EvalCtx *c) {
    Positions positions;
    int64_t slice_length;
    TRY(picked_positions(c, &positions, &slice_length));
    return scatter_slices(c, positions, slice_length);
}

const OpDef op_ScatterND = {.name = "ScatterND",
                            .signature = "T I T -> T",
                            .attrs = "reduction:s",
                            .flags = OP_ANY_RANK,
                            .infer = scatter_nd_infer,
                            .eval = scatter_nd_eval};
