#include "ops/index/slices.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

static Status reverse_sequence_infer(InferCtx *c) {
    const Shape *shape = &c->in[0]->shape;
    const int64_t batch_axis = attr_int(c->attrs, "batch_axis", 1), time_axis = attr_int(c->attrs, "time_axis", 0);
    if ((batch_axis != 0 && batch_axis != 1) || time_axis != 1 - batch_axis)
        return fail(c->diag, "of batch_axis and time_axis, one must be 0 and the other 1");
    if (shape->rank < 2) return fail(c->diag, "the input has rank %d, not 2 or more", shape->rank);
    c->out[0].shape = *shape;
    return check_shape(c, 1, "sequence_lens", &SHAPE(shape->dims[batch_axis]));
}

static Status reverse_sequence_eval(EvalCtx *c) {
    const Tensor *x = c->in[0];
    const bool is_batch_first = attr_int(c->attrs, "batch_axis", 1) == 0;
    const int64_t batches = x->shape.dims[!is_batch_first], steps = x->shape.dims[is_batch_first];
    const int64_t batch_stride = is_batch_first ? steps : 1, step_stride = is_batch_first ? 1 : batches;
    const int64_t *lengths = c->in[1]->data;
    int64_t *positions = NEW_ARRAY(c->scratch, int64_t, batches * steps);
    for (int64_t b = 0; b < batches; b++) {
        if (lengths[b] < 0 || lengths[b] > steps)
            return fail(c->diag, "sequence length %" PRId64 " is out of range for %" PRId64 " steps", lengths[b],
                        steps);
        for (int64_t t = 0; t < steps; t++)
            positions[b * batch_stride + t * step_stride] =
                b * batch_stride + (t < lengths[b] ? lengths[b] - 1 - t : t) * step_stride;
    }
    const size_t slice_bytes = (size_t)shape_span(&x->shape, 2, x->shape.rank) * tensor_element_size(x);
    gather_slices(c->out[0].data, x->data, (Positions){positions, batches * steps}, slice_bytes);
    return OK;
}

const OpDef op_ReverseSequence = {.name = "ReverseSequence",
                                  .signature = "T i64 -> T",
                                  .attrs = "batch_axis:i time_axis:i",
                                  .infer = reverse_sequence_infer,
                                  .eval = reverse_sequence_eval};
