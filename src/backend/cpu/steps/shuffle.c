/* A Gather of known positions along the last axis, with the Concat before it and the Splits and Slices after it. Each
 * output column is one column of one input, so the whole is a single pass of vector permutations. */
#include "backend/cpu/steps/step.h"
#include "ops/shape/slice.h"

enum { MOST_COLUMNS = 4096, MOST_SIDES = 8 };

typedef struct {
    int input, column;
} Source;

typedef struct {
    VEC(Pick) picks;
    const Value *inputs[MOST_SIDES];
    int input_count;
} Shuffle;

static bool has_short_rows(const Value *value) {
    const Dim columns = last_dim(&value->type.shape);
    return is_f32(value) && dim_is_const(columns) && columns > 0 && columns <= MOST_COLUMNS;
}

static bool is_along_last(const Node *node) {
    return axis_among(node, value_rank(node->in[0]), 0) == value_rank(node->in[0]) - 1;
}

static bool shuffle_seeds(const Node *node) {
    if (node->op != &op_Gather || !has_short_rows(node->in[0]) || !has_short_rows(node->out[0]) ||
        !is_along_last(node) || !is_weight(node->in[1]))
        return false;
    const Tensor *indices = node->in[1]->type.constant;
    const int64_t length = last_dim(&node->in[0]->type.shape);
    bool are_valid = indices->shape.rank == 1;
    for (int64_t i = 0; are_valid && i < indices->count; i++)
        are_valid = tensor_int(indices, i) >= -length && tensor_int(indices, i) < length;
    return are_valid;
}

static bool shuffle_takes_producer(const Region *region, const Node *producer) {
    const Value *x = region->seed->in[0];
    bool takes = producer == producer_if(x, &op_Concat) && has_one_use(x) && producer->in_count <= MOST_SIDES &&
                 is_along_last(producer);
    for (int i = 0; takes && i < producer->in_count; i++)
        takes = has_short_rows(producer->in[i]);
    return takes;
}

/* False unless the node is a Slice of known columns alone. */
static bool sliced_columns(const Node *node, SliceAxis *columns) {
    Diag unused;
    const InferCtx context = node_context(&unused, node->graph->module->arena, node);
    Slice slice;
    if (node->op != &op_Slice || slice_resolve(&context, &slice) != OK) return false;
    *columns = slice.axes[slice.rank - 1];
    for (int i = 0; i < slice.rank - 1; i++)
        if (slice.axes[i].step != 1 || !dim_equal(slice.axes[i].count, node->in[0]->type.shape.dims[i])) return false;
    return dim_is_const(columns->start) && dim_is_const(columns->step);
}

static bool shuffle_takes_consumer(const Region *region, const Node *consumer) {
    int outputs = consumer->out_count;
    for (int n = 0; n < region->node_count; n++)
        outputs += region->nodes[n]->out_count;
    bool takes = consumer->in[0] == region->seed->out[0] && outputs <= MOST_SIDES &&
                 (consumer->op == &op_Split ? is_along_last(consumer) : sliced_columns(consumer, &(SliceAxis){0}));
    for (int i = 0; takes && i < consumer->out_count; i++)
        takes = has_short_rows(consumer->out[i]);
    return takes;
}

/* Where an output's columns lie among the Gather's. */
static SliceAxis columns_of(const Value *output) {
    SliceAxis columns = {0, 1, last_dim(&output->type.shape)};
    const Node *node = output->producer;
    if (node->op == &op_Slice) sliced_columns(node, &columns);
    for (int i = 0; i < output->index; i++)
        columns.start += last_dim(&node->out[i]->type.shape);
    return columns;
}

static Source source_of(const Shuffle *shuffle, const Node *gather, int64_t column) {
    int64_t index = tensor_int(gather->in[1]->type.constant, column);
    if (index < 0) index += last_dim(&gather->in[0]->type.shape);
    int input = 0;
    for (; index >= last_dim(&shuffle->inputs[input]->type.shape); input++)
        index -= last_dim(&shuffle->inputs[input]->type.shape);
    return (Source){input, (int)index};
}

/* Each pick starts at the lowest column that is still missing. */
static void add_picks(CompileCtx *c, Shuffle *shuffle, const Source *sources, int count, Pick destination) {
    const int lanes = kernels_of(c->backend_state)->lanes;
    for (uint32_t missing = BIT(count) - 1; missing;) {
        Source lowest = sources[__builtin_ctz(missing)];
        for (int i = 0; i < count; i++)
            if ((missing & BIT(i)) && sources[i].input == lowest.input && sources[i].column < lowest.column)
                lowest = sources[i];
        Pick pick = destination;
        pick.source = lowest.input;
        pick.from = lowest.column;
        pick.readable = (int32_t)last_dim(&shuffle->inputs[lowest.input]->type.shape) - lowest.column;
        for (int i = 0; i < count; i++) {
            const bool is_met =
                (missing & BIT(i)) && sources[i].input == lowest.input && sources[i].column - lowest.column < lanes;
            pick.lanes[i] = is_met ? lanes + sources[i].column - lowest.column : i;
            if (is_met) missing &= ~BIT(i);
        }
        pick.writable = missing ? 0 : count;
        VEC_PUSH(c->arena, shuffle->picks, pick);
    }
}

static const void *compile_shuffle(CompileCtx *c, const Region *region) {
    const int lanes = kernels_of(c->backend_state)->lanes;
    const Node *gather = region->seed, *first = region->nodes[0];
    Shuffle *shuffle = NEW(c->arena, Shuffle);
    shuffle->input_count = first == gather ? 1 : first->in_count;
    for (int i = 0; i < shuffle->input_count; i++)
        shuffle->inputs[i] = first->in[i];
    for (int target = 0; target < region->outputs.count; target++) {
        const SliceAxis columns = columns_of(region->outputs.items[target]);
        for (int to = 0; to < columns.count; to += lanes) {
            Source sources[MAX_LANES];
            const int count = (int)min_i64(lanes, columns.count - to);
            for (int i = 0; i < count; i++)
                sources[i] = source_of(shuffle, gather, columns.start + (to + i) * columns.step);
            add_picks(c, shuffle, sources, count, (Pick){.target = target, .to = to});
        }
    }
    return shuffle;
}

typedef struct {
    const CpuKernels *kernels;
    const Shuffle *shuffle;
    const Tensor *inputs[MOST_SIDES], *outputs[MOST_SIDES];
    Ranges rows;
} ShufflePlan;

static Status plan_shuffle(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    ShufflePlan *p = NEW(c->arena, ShufflePlan);
    *plan = p;
    *p = (ShufflePlan){kernels_of(c->backend_state), compiled};
    for (int i = 0; i < p->shuffle->input_count; i++)
        p->inputs[i] = plan_tensor(c, p->shuffle->inputs[i]);
    for (int i = 0; i < region->outputs.count; i++)
        p->outputs[i] = plan_tensor(c, region->outputs.items[i]);
    const int64_t rows = p->inputs[0]->count / last_dim(&p->inputs[0]->shape);
    p->rows = ranges_for(c->threads, rows, 2 * (double)rows * p->shuffle->picks.count);
    return OK;
}

static void cut_blocks(const Tensor *const *tensors, int64_t first, int64_t end, Block *blocks) {
    for (int i = 0; i < MOST_SIDES && tensors[i]; i++) {
        const int64_t columns = last_dim(&tensors[i]->shape);
        blocks[i] = (Block){floats_of(tensors[i]) + first * columns, end - first, columns, columns};
    }
}

static void shuffle_rows(const void *job, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const ShufflePlan *p = job;
    Block sources[MOST_SIDES], targets[MOST_SIDES];
    cut_blocks(p->inputs, first, end, sources);
    cut_blocks(p->outputs, first, end, targets);
    p->kernels->shuffle(p->shuffle->picks.items, p->shuffle->picks.count, targets, sources);
}

static Status run_shuffle(const RunCtx *c, const void *plan) {
    run_ranges(c, ((const ShufflePlan *)plan)->rows, shuffle_rows, plan);
    return OK;
}

const Kernel shuffle_step = {.name = "shuffle",
                             .seeds = shuffle_seeds,
                             .takes_producer = shuffle_takes_producer,
                             .takes_consumer = shuffle_takes_consumer,
                             .compile = compile_shuffle,
                             .plan = plan_shuffle,
                             .run = run_shuffle};
