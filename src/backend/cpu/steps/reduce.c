/* Reductions, as one pass for each run of adjacent axes, the innermost first. */
#include "ops/reduce/reduce.h"

#include "backend/cpu/steps/passes.h"

static const struct {
    const OpDef *op;
    Fold fold;
    PointOp finish;
} reductions[] = {
    {&op_ReduceMean, FOLD_SUM},
    {&op_ReduceSum, FOLD_SUM},
    {&op_ReduceMax, FOLD_MAX},
    {&op_ReduceMin, FOLD_MIN},
    {&op_ReduceSumSquare, FOLD_SUM_OF_SQUARES},
    {&op_ReduceL2, FOLD_SUM_OF_SQUARES, POINT_SQRT},
    {&op_ReduceL1, FOLD_SUM_OF_SIZES},
    {&op_ReduceLogSum, FOLD_SUM, POINT_LOG},
};

/* The items are rows, or blocks of columns. */
typedef struct {
    AxisView view;
    Fold fold;
    float factor;
    int64_t block_columns;
} ReducePass;

typedef struct {
    Passes passes;
    PointOp finish;
} ReducePlan;

static int find_reduction(const Node *node) {
    for (int i = 0; i < COUNT_OF(reductions); i++)
        if (reductions[i].op == node->op) return i;
    return -1;
}

static bool reduce_seeds(const Node *node) { return find_reduction(node) >= 0 && is_f32(node->in[0]); }

static void fold_items(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const PassJob *job = context;
    const ReducePass *pass = job->details;
    const int64_t length = pass->view.length, inner = pass->view.inner, blocks = ceil_div(inner, pass->block_columns);
    if (inner == 1) {
        job->kernels->fold_rows(pass->fold, &(Block){job->from + first * length, end - first, length, length},
                                pass->factor, job->to + first);
        return;
    }
    for (int64_t item = first; item < end; item++) {
        const int64_t outer = item / blocks, column = item % blocks * pass->block_columns;
        const Block x = {job->from + outer * length * inner + column, length,
                         min_i64(pass->block_columns, inner - column), inner};
        job->kernels->fold_columns(pass->fold, &x, pass->factor, job->to + outer * inner + column);
    }
}

static void add_pass(PlanCtx *c, Passes *p, const Node *node, AxisView view) {
    const Fold fold = reductions[find_reduction(node)].fold;
    const double cycles = (double)(view.outer * view.length * view.inner) / 8;
    const int64_t blocks = ceil_div(min_i64(ranges_for(c->threads, INT32_MAX, cycles).tasks, c->threads), view.outer);
    const ReducePass pass = {view, p->count && fold == FOLD_SUM_OF_SQUARES ? FOLD_SUM : fold,
                             node->op == &op_ReduceMean ? 1 / (float)view.length : 1,
                             round_up(ceil_div(view.inner, blocks), MAX_LANES)};
    const Ranges ranges = ranges_for(c->threads, view.outer * ceil_div(view.inner, pass.block_columns), cycles);
    append_pass(c, p, (Pass){arena_copy(c->arena, &pass, sizeof pass), ranges, view.outer * view.inner});
}

static Status plan_reduce(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    ReducePlan *whole = NEW(c->arena, ReducePlan);
    *plan = whole;
    *whole = (ReducePlan){start_passes(c, node, fold_items), reductions[find_reduction(node)].finish};
    Passes *p = &whole->passes;
    if (!p->x->count) { /* results on the way could be far larger than both ends */
        add_pass(c, p, node, (AxisView){1, 0, p->y->count});
        return OK;
    }
    const InferCtx context = plan_context(c, node);
    const Shape *x = &p->x->shape;
    Reduction reduction;
    TRY(reduction_resolve(c->diag, node->attrs, known_ints(&context, 1), x->rank, &reduction));
    int64_t inner = 1;
    for (int end = x->rank, first; end > 0; end = first) {
        const bool is_reduced = reduction.axes & BIT(end - 1);
        for (first = end - 1;
             first > 0 && (x->dims[first - 1] == 1 || !!(reduction.axes & BIT(first - 1)) == is_reduced);)
            first--;
        if (is_reduced)
            add_pass(c, p, node, (AxisView){shape_span(x, 0, first), shape_span(x, first, end), inner});
        else
            inner *= shape_span(x, first, end);
    }
    if (!p->count) add_pass(c, p, node, (AxisView){1, 1, inner});
    return OK;
}

static Status run_reduce(const RunCtx *c, const void *plan) {
    const ReducePlan *p = plan;
    TRY(run_passes(c, &p->passes));
    const Block y = {floats_of(p->passes.y), 1, p->passes.y->count};
    if (p->finish) p->passes.kernels->pointwise((PointFunction){p->finish}, &y, &(RowOperand){y.data});
    return OK;
}

const Kernel reduce_step = {.name = "reduce", .seeds = reduce_seeds, .plan = plan_reduce, .run = run_reduce};
