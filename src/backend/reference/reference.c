#include "backend/reference/reference.h"

const Backend reference_backend = {.name = "reference"};

bool reference_takes(const OpDef *op) { return op->eval || (op->flags & OP_RESHAPES); }

static Status plan_reference(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const EvalCtx eval = plan_evaluation(c, region->seed);
    *plan = arena_copy(c->arena, &eval, sizeof eval);
    c->name = eval.op->name;
    return OK;
}

static Status run_reference(const RunCtx *c, const void *plan) {
    EvalCtx eval = *(const EvalCtx *)plan;
    eval.scratch = c->eval_scratch;
    eval.heap = c->heap;
    eval.random = c->random;
    eval.diag = c->diag;
    const Status status = op_eval(&eval);
    arena_reset(c->eval_scratch);
    return status;
}

const Kernel reference_kernel = {.name = "reference", .plan = plan_reference, .run = run_reference};
