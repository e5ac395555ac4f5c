#include "backend/cpu/steps/passes.h"

Passes start_passes(const PlanCtx *c, const Node *node, RangeTask task) {
    return (Passes){kernels_of(c->backend_state), plan_tensor(c, node->in[0]), plan_tensor(c, node->out[0]), task};
}

void append_pass(PlanCtx *c, Passes *passes, Pass pass) {
    if (passes->count) c->scratch_bytes += float_bytes(passes->of[passes->count - 1].size);
    passes->of[passes->count++] = pass;
}

Status run_passes(const RunCtx *c, const void *plan) {
    const Passes *p = plan;
    if (!p->count) copy_bytes(p->y->data, p->x->data, tensor_bytes(p->y));
    PassJob job = {p->kernels, .from = floats_of(p->x)};
    float *spare = c->scratch;
    for (int i = 0; i < p->count; i++, job.from = job.to) {
        const bool is_last = i == p->count - 1;
        job.details = p->of[i].details;
        job.to = is_last ? floats_of(p->y) : spare;
        if (!is_last) spare += p->of[i].size;
        run_ranges(c, p->of[i].ranges, p->task, &job);
    }
    return OK;
}
