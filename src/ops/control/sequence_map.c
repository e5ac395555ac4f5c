#include "ops/control/body.h"
#include "ops/ops.h"
#include "ops/sequence/sequence.h"

static Status sequence_map_infer(InferCtx *c) {
    TRY(check_sequence_input(c, 0));
    TRY(check_inputs_given(c, 1));
    Type *in = NEW_ARRAY(c->arena, Type, c->in_count), *results = NEW_ARRAY(c->arena, Type, c->out_count);
    for (int i = 0; i < c->in_count; i++) {
        if (c->in[i]->is_optional) return fail(c->diag, "input %d is an optional", i);
        in[i] = tensor_type(c->in[i]->dtype, c->in[i]->shape);
    }
    TRY(c->infer_body(c, 0, in, c->in_count, results, c->out_count));
    for (int i = 0; i < c->out_count; i++) {
        if (!results[i].dtype) continue;
        if (!is_plain_tensor(&results[i])) return fail(c->diag, "output %d of its body is not a tensor", i);
        c->out[i] = sequence_type(results[i].dtype, shape_outside_body(c, results[i].shape));
    }
    return OK;
}

static Status sequence_map_eval(EvalCtx *c) {
    if (!c->in[0]->is_sequence) return fail(c->diag, "input 0 is not a sequence");
    const int64_t length = c->in[0]->count;
    for (int i = 1; i < c->in_count; i++)
        if (c->in[i]->is_sequence && c->in[i]->count != length)
            return fail(c->diag, "input %d has %" PRId64 " items, but input 0 has %" PRId64, i, c->in[i]->count,
                        length);
    for (int i = 0; i < c->out_count; i++)
        c->out[i] = sequence_allocate(c->heap, c->out[i].dtype, length);

    Tensor *in = NEW_ARRAY(c->scratch, Tensor, c->in_count), *results = NEW_ARRAY(c->scratch, Tensor, c->out_count);
    for (int64_t item = 0; item < length; item++) {
        for (int i = 0; i < c->in_count; i++)
            in[i] = c->in[i]->is_sequence ? sequence_items(c->in[i])[item] : *c->in[i];
        TRY(c->run_body(c, 0, in, results, c->heap));
        for (int i = 0; i < c->out_count; i++) {
            if (!c->out[i].dtype) c->out[i].dtype = results[i].dtype;
            if (results[i].is_sequence || results[i].is_absent || results[i].dtype != c->out[i].dtype)
                return fail(c->diag, "output %d of its body is not a tensor of %s", i, dtype_name(c->out[i].dtype));
            sequence_items(&c->out[i])[item] = results[i];
        }
    }
    return OK;
}

const OpDef op_SequenceMap = {.name = "SequenceMap",
                              .signature = "_ _* -> _*",
                              .bodies = "body",
                              .flags = OP_SIZES_OUTPUTS,
                              .infer = sequence_map_infer,
                              .eval = sequence_map_eval};
