#include "backend/reference/reference.h"

const Backend reference_backend = {.name = "reference"};

bool reference_takes(const OpDef *op) { return op->eval || (op->flags & OP_RESHAPES); }

static Status plan_reference(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    const Tensor **in = NEW_ARRAY(c->arena, const Tensor *, max_i64(node->in_count, MIN_INPUT_SLOTS));
    for (int i = 0; i < node->in_count; i++)
        in[i] = plan_tensor(c, node->in[i]);
    /* The tensors of one node's outputs lie side by side. */
    EvalCtx *eval = NEW(c->arena, EvalCtx);
    *eval = (EvalCtx){node->op, node->attrs, node->in_count, node->out_count, in, plan_tensor(c, node->out[0])};
    *plan = eval;
    c->name = node->op->name;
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
