/* ScaledAttention, a block of queries at a time, so that the scores never leave the cache. The Transposes that split
 * and merge heads become strides. */
#include "backend/cpu/steps/paired.h"
#include "backend/cpu/steps/tiles.h"
#include "backend/cpu/steps/view.h"
#include "ops/nn/scaled_attention.h"

enum { Q, KEYS, V, MASK, Y, OPERANDS };
enum { MOST_QUERIES = 96 };

typedef struct {
    const Tensor *tensor;
    int64_t row_stride, column_stride;
} Matrix;

/* The items are each head's blocks of queries. */
typedef struct {
    const CpuKernels *kernels;
    Matrix of[OPERANDS];
    Walk heads;
    Packed keys, values;
    Packed narrow_keys;            /* values stay floats: in int16 they would add twice the error that keys do */
    bool packs_keys, packs_values; /* packing does not pay for a few queries */
    int64_t queries, block_rows, blocks, score_stride;
    float scale, fills_below;
    bool zeroes_nan;
    Ranges ranges;
} AttentionPlan;

static bool attention_seeds(const Node *node) { return node->op == &op_ScaledAttention && is_f32(node->out[0]); }

static bool attention_takes_producer(const Region *region, const Node *producer) {
    Value *const *in = region->seed->in;
    return is_own_transpose(producer, in[KEYS]) || is_own_transpose(producer, in[V]) ||
           (is_own_transpose(producer, in[Q]) && keeps_last_axis(producer));
}

static bool attention_takes_consumer(const Region *region, const Node *consumer) {
    return consumer == only_reader(region->seed->out[0]) && consumer->op == &op_Transpose && keeps_last_axis(consumer);
}

static int64_t key_room(const AttentionPlan *p) {
    return p->packs_keys ? max_i64(packed_size(&p->keys), narrow_size(&p->narrow_keys)) : 0;
}
static int64_t value_room(const AttentionPlan *p) { return p->packs_values ? packed_size(&p->values) : 0; }

static void plan_operands(const PlanCtx *c, const Region *region, AttentionPlan *p) {
    const Node *node = region->seed;
    Shape heads = plan_tensor(c, node->out[0])->shape;
    Strides strides[OPERANDS] = {0};
    for (int i = 0; i < OPERANDS; i++) {
        if (i == MASK && !node_input(node, MASK)) continue;
        const View view = i == Y ? output_view(c, region, node->out[0]) : input_view(c, region, node->in[i]);
        strides[i] = view_strides(&view, heads.rank);
        p->of[i] = (Matrix){view.tensor, strides[i].of[heads.rank - 2], strides[i].of[heads.rank - 1]};
    }
    heads.rank -= 2;
    p->queries = heads.dims[heads.rank];
    walk_init(&p->heads, &heads, OPERANDS, strides);
}

static Status plan_attention(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Machine *machine = c->backend_state;
    const Node *node = region->seed;
    const Shape *keys = &plan_tensor(c, node->in[KEYS])->shape;
    const int64_t depth = keys->dims[keys->rank - 2], length = last_dim(keys),
                  width = last_dim(&plan_tensor(c, node->in[V])->shape);
    AttentionPlan *p = NEW(c->arena, AttentionPlan);
    *plan = p;
    p->kernels = machine->kernels;
    plan_operands(c, region, p);
    p->scale = attr_float(node->attrs, "scale", 1);
    p->zeroes_nan = attr_int(node->attrs, "zero_nan", 0);
    p->fills_below = attr_int(node->attrs, "mask_fills", 0) ? (float)SWALLOWS_SCORES : 0;
    p->keys = packed_layout(p->kernels, 1, depth, length);
    p->values = packed_layout(p->kernels, 1, length, width);
    p->narrow_keys = narrow_layout(c, &p->keys, p->queries);
    const int tile = p->kernels->tile_rows;
    p->packs_keys = p->queries > 2 || p->of[KEYS].row_stride != 1;
    p->packs_values = p->queries > 3 * tile || p->of[V].column_stride != 1 || width % p->kernels->lanes;

    p->score_stride = (ceil_div(length, MAX_LANES) | 1) * MAX_LANES;
    const int64_t most_rows = clamp_i64(machine->cache / 8 / p->score_stride / tile * tile, 2 * tile, MOST_QUERIES);
    p->block_rows = round_up(ceil_div(p->queries, ceil_div(p->queries, most_rows)), tile);
    p->blocks = ceil_div(p->queries, p->block_rows);
    const int64_t heads = p->heads.rows * p->heads.length;
    const double cycles =
        product_cycles(p->kernels, p->queries, &p->keys) + product_cycles(p->kernels, p->queries, &p->values);
    p->ranges = ranges_for(c->threads, heads * p->blocks, (double)heads * cycles);
    /* A task that starts within a head packs it again. */
    if (heads % c->threads == 0 && p->ranges.tasks > 1)
        p->ranges.tasks = heads < 4 * p->ranges.tasks ? heads : c->threads;
    c->worker_bytes = float_bytes(key_room(p) + value_room(p) + p->block_rows * p->score_stride +
                                  product_scratch(&p->narrow_keys, p->block_rows));
    if (p->narrow_keys.pairing) c->name = "attention int16";
    c->flops = 2 * (double)heads * (double)p->queries * (double)length * (double)(depth + width);
    return OK;
}

/* One worker's head. */
typedef struct {
    float *of[OPERANDS];
    Packed keys, values;
    float *scores, *scratch;
} Head;

static void pack_keys(const AttentionPlan *p, const Unpacked *from, Packed *to) {
    float *memory = to->data;
    *to = p->narrow_keys;
    to->data = memory;
    if (to->pairing && pack_narrow(p->kernels, to, from)) return;
    *to = p->keys;
    to->data = memory;
    pack_panels(p->kernels, NULL, to, from);
}

static void enter_head(const AttentionPlan *p, int64_t index, Head *head) {
    int64_t at[MAX_WALKED];
    walk_locate(&p->heads, index, at);
    for (int i = 0; i < OPERANDS; i++) {
        float *start = p->of[i].tensor && p->of[i].tensor->data ? floats_of(p->of[i].tensor) + at[i] : NULL;
        if (start == head->of[i]) continue;
        const Unpacked from = {start, p->of[i].row_stride, p->of[i].column_stride};
        if (i == KEYS && p->packs_keys) pack_keys(p, &from, &head->keys);
        if (i == V && p->packs_values) pack_panels(p->kernels, NULL, &head->values, &from);
        head->of[i] = start;
    }
}

/* A head is a short piece of each of many rows, which is a pattern that processors do not fetch ahead by themselves. */
static void prefetch_head(const AttentionPlan *p, int64_t index) {
    enum { LINE_FLOATS = 16, LARGEST_FETCHED = 16384 };
    int64_t at[MAX_WALKED];
    walk_locate(&p->heads, index, at);
    const int64_t sizes[OPERANDS][2] = {[Q] = {p->queries, p->keys.depth},
                                        [KEYS] = {p->keys.depth, p->keys.columns},
                                        [V] = {p->values.depth, p->values.columns},
                                        [Y] = {p->queries, p->values.columns}};
    for (int i = 0; i < OPERANDS; i++) {
        const Matrix *m = &p->of[i];
        const bool is_turned = m->row_stride == 1;
        const int64_t runs = sizes[i][is_turned], length = sizes[i][!is_turned],
                      stride = is_turned ? m->column_stride : m->row_stride;
        for (int64_t run = 0; run < runs && stride > length && runs * length <= LARGEST_FETCHED; run++)
            for (int64_t along = 0; along < length; along += LINE_FLOATS)
                __builtin_prefetch(floats_of(m->tensor) + at[i] + run * stride + along, 0, 2);
    }
}

static void score(const AttentionPlan *p, const Head *head, const float *queries, int64_t rows) {
    if (!p->packs_keys) {
        const Block keys = {head->of[KEYS], p->keys.columns, p->keys.depth, p->of[KEYS].column_stride};
        for (int64_t row = 0; row < rows; row++)
            p->kernels->dot_rows(&keys, queries + row * p->of[Q].row_stride, head->scores + row * p->score_stride);
        return;
    }
    const Product product = {p->kernels,
                             head->keys,
                             queries,
                             p->of[Q].row_stride,
                             .taps = 1,
                             .c = head->scores,
                             .c_stride = p->score_stride,
                             .scratch = head->scratch};
    product_block(&product, (Span){0, rows}, (Span){0, packed_panels(&product.b)}, false);
}

static void weigh_values(const AttentionPlan *p, const Head *head, const Block *y) {
    for (int64_t index = 0; index < packed_panels(&p->values); index++) {
        const Panel panel = panel_at(&p->values, index);
        p->kernels->gemm(&(GemmPanel){.c = {y->data + panel.column, y->rows, panel.columns, y->stride},
                                      .a = head->scores,
                                      .a_stride = p->score_stride,
                                      .tap_offsets = &only_tap,
                                      .taps = 1,
                                      .depth = p->values.depth,
                                      .b = p->packs_values ? head->values.data + index * panel_size(&p->values)
                                                           : head->of[V] + panel.column,
                                      .b_stride = p->packs_values ? p->values.width : p->of[V].row_stride});
    }
}

static void attend(const AttentionPlan *p, const Head *head, int64_t row, int64_t rows) {
    score(p, head, head->of[Q] + row * p->of[Q].row_stride, rows);
    /* The sums divide the result, which is smaller than the scores. */
    float inverse_sums[MOST_QUERIES];
    const Matrix *mask = &p->of[MASK];
    p->kernels->softmax_rows(&(SoftmaxRows){.y = {head->scores, rows, p->keys.columns, p->score_stride},
                                            .x = head->scores,
                                            .scale = p->scale,
                                            .mask = {head->of[MASK] ? head->of[MASK] + row * mask->row_stride : NULL,
                                                     mask->row_stride, !mask->column_stride},
                                            .inverse_sums = inverse_sums,
                                            .fills_below = p->fills_below,
                                            .zeroes_nan = p->zeroes_nan});
    const Block y = {head->of[Y] + row * p->of[Y].row_stride, rows, p->values.columns, p->of[Y].row_stride};
    weigh_values(p, head, &y);
    if (p->keys.columns)
        p->kernels->pointwise((PointFunction){POINT_MUL}, &y,
                              (RowOperand[]){{y.data, y.stride}, {inverse_sums, 1, true}});
}

static void attend_blocks(const void *job, int64_t first, int64_t end, void *scratch) {
    const AttentionPlan *p = job;
    Head head = {.keys = p->keys, .values = p->values};
    head.keys.data = scratch;
    head.values.data = head.keys.data + key_room(p);
    head.scores = head.values.data + value_room(p);
    head.scratch = head.scores + p->block_rows * p->score_stride;
    for (int64_t item = first; item < end; item++) {
        const int64_t row = item % p->blocks * p->block_rows;
        if (item == first || !row) enter_head(p, item / p->blocks, &head);
        if (!row && item + p->blocks < end) prefetch_head(p, item / p->blocks + 1);
        attend(p, &head, row, min_i64(p->block_rows, p->queries - row));
    }
}

static Status run_attention(const RunCtx *c, const void *plan) {
    run_ranges(c, ((const AttentionPlan *)plan)->ranges, attend_blocks, plan);
    return OK;
}

const Kernel attention_step = {.name = "attention",
                               .seeds = attention_seeds,
                               .takes_producer = attention_takes_producer,
                               .takes_consumer = attention_takes_consumer,
                               .plan = plan_attention,
                               .run = run_attention};
