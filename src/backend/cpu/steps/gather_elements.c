/* GatherElements, with its evaluation shared among the threads. */
#include "backend/cpu/steps/step.h"
#include "ops/index/elements.h"

#include <stdatomic.h>

typedef struct {
    EvalCtx eval;
    Ranges ranges;
} ElementsPlan;

typedef struct {
    const ElementsPlan *plan;
    atomic_bool *has_failed;
} ElementsJob;

static bool elements_seeds(const Node *node) { return node->op == &op_GatherElements; }

static Status plan_elements(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const EvalCtx eval = plan_evaluation(c, region->seed);
    const ElementsPlan p = {eval, ranges_for(c->threads, eval.out->count, 2 * (double)eval.out->count)};
    *plan = arena_copy(c->arena, &p, sizeof p);
    return OK;
}

static Status gather_between(Diag *diag, const ElementsPlan *p, int64_t first, int64_t end) {
    EvalCtx eval = p->eval;
    eval.diag = diag;
    return gather_elements_between(&eval, first, end);
}

static void gather_share(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const ElementsJob *job = context;
    Diag unused;
    if (gather_between(&unused, job->plan, first, end) != OK) *job->has_failed = true;
}

/* After a failure one thread goes over it again, to name the first bad index. */
static Status run_elements(const RunCtx *c, const void *plan) {
    const ElementsPlan *p = plan;
    atomic_bool has_failed = false;
    run_ranges(c, p->ranges, gather_share, &(ElementsJob){p, &has_failed});
    return has_failed ? gather_between(c->diag, p, 0, p->ranges.count) : OK;
}

const Kernel gather_elements_step = {
    .name = "gather elements", .seeds = elements_seeds, .plan = plan_elements, .run = run_elements};
