#include "ops/control/body.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

enum { THEN_BRANCH, ELSE_BRANCH };

/* A branch of unknown type may still run, with any shape. But ONNX gives both branches one element type, so that
 * much is taken from the other, and checked when it runs. */
static Type either_type(const Type *a, const Type *b) {
    const Type *known = a->dtype ? a : b;
    return (Type){.dtype = known->dtype,
                  .is_sequence = known->is_sequence,
                  .is_optional = a->is_optional || b->is_optional,
                  .shape = shape_union(&a->shape, &b->shape)};
}

static Status if_infer(InferCtx *c) {
    TRY(check_single(c, 0, "the condition"));
    Type *then = NEW_ARRAY(c->arena, Type, c->out_count), *otherwise = NEW_ARRAY(c->arena, Type, c->out_count);
    TRY(c->infer_body(c, THEN_BRANCH, NULL, 0, then, c->out_count));
    TRY(c->infer_body(c, ELSE_BRANCH, NULL, 0, otherwise, c->out_count));
    for (int i = 0; i < c->out_count; i++) {
        TRY_IN(check_same_kind(c->diag, &then[i], &otherwise[i]), c->diag, "the branches differ in output %d", i);
        c->out[i] = either_type(&then[i], &otherwise[i]);
    }
    return OK;
}

static Status if_eval(EvalCtx *c) {
    TRY(check_single_value(c->diag, c->in[0], DT_BOOL, "the condition"));
    Tensor *results = NEW_ARRAY(c->scratch, Tensor, c->out_count);
    TRY(c->run_body(c, tensor_int(c->in[0], 0) ? THEN_BRANCH : ELSE_BRANCH, NULL, results, c->heap));
    for (int i = 0; i < c->out_count; i++) {
        TRY_IN(check_result_kind(c->diag, &results[i], &c->out[i]), c->diag, "the branches differ in output %d", i);
        c->out[i] = results[i];
    }
    return OK;
}

const OpDef op_If = {.name = "If",
                     .signature = "bool -> _*",
                     .bodies = "then_branch else_branch",
                     .flags = OP_SIZES_OUTPUTS,
                     .infer = if_infer,
                     .eval = if_eval};
