/* DynamicQuantizeLinear: one pass for the range, and one for the codes. */
#include "backend/cpu/steps/coding.h"
#include "ops/quant/quantize.h"

enum { PIECE = 4096 };

typedef struct {
    const IntegerKernels *integers;
    const Tensor *x, *y, *scale, *zero;
    Ranges pieces;
} DynamicPlan;

typedef struct {
    const DynamicPlan *plan;
    float *ends; /* two for each piece */
    Coding coding;
} DynamicJob;

static bool dynamic_quantize_seeds(const Node *node) { return node->op == &op_DynamicQuantizeLinear; }

static Status plan_dynamic_quantize(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    DynamicPlan *p = NEW(c->arena, DynamicPlan);
    *plan = p;
    *p = (DynamicPlan){integers_of(c->backend_state), plan_tensor(c, node->in[0]), plan_tensor(c, node->out[0]),
                       plan_tensor(c, node->out[1]), plan_tensor(c, node->out[2])};
    p->pieces = ranges_for(c->threads, ceil_div(p->x->count, PIECE), (double)p->x->count / 4);
    c->scratch_bytes = float_bytes(2 * p->pieces.count);
    return OK;
}

static void find_ends(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const DynamicJob *job = context;
    const Tensor *x = job->plan->x;
    for (int64_t i = first; i < end; i++)
        job->plan->integers->range(min_i64(PIECE, x->count - i * PIECE), floats_of(x) + i * PIECE, &job->ends[2 * i],
                                   &job->ends[2 * i + 1]);
}

static void quantize_pieces(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const DynamicJob *job = context;
    const DynamicPlan *p = job->plan;
    const Block x = {floats_of(p->x) + first * PIECE, 1, min_i64(end * PIECE, p->x->count) - first * PIECE};
    p->integers->quantize((uint8_t *)p->y->data + first * PIECE, 0, &x, job->coding);
}

static Status run_dynamic_quantize(const RunCtx *c, const void *plan) {
    const DynamicPlan *p = plan;
    DynamicJob job = {p, c->scratch};
    run_ranges(c, p->pieces, find_ends, &job);
    float low, high;
    p->integers->range(2 * p->pieces.count, job.ends, &low, &high);
    store_dynamic_parameters(low, high, p->scale, p->zero);
    job.coding = (Coding){*floats_of(p->scale), (int)tensor_int(p->zero, 0)};
    run_ranges(c, p->pieces, quantize_pieces, &job);
    return OK;
}

const Kernel dynamic_quantize_step = {.name = "dynamic quantize",
                                      .seeds = dynamic_quantize_seeds,
                                      .plan = plan_dynamic_quantize,
                                      .run = run_dynamic_quantize};
