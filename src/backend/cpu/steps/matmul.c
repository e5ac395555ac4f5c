/* MatMul with its epilogue: by packed weights, or by matrices that are packed as they come. */
#include "backend/cpu/steps/epilogue.h"
#include "backend/cpu/steps/paired.h"
#include "backend/cpu/steps/tiles.h"
#include "backend/cpu/steps/view.h"
#include "ops/shape/packing.h"

enum { A, B, C };

typedef struct {
    EpilogueNodes epilogue;
    Packed weights; /* without data if b is not a constant matrix */
} MatMul;

typedef struct {
    Product product;
    const Tensor *a, *b;
    EpiloguePlan epilogue;
    ProductTasks tasks;
    /* Without weights, the items are the panels of each batch's blocks of rows. */
    Walk batches;
    Unpacked b_layout;
} MatMulPlan;

static bool matmul_seeds(const Node *node) {
    return node->op == &op_MatMul && is_f32(node->in[A]) && is_f32(node->in[B]);
}

static bool is_matrix_weight(const Value *value) { return is_weight(value) && value_rank(value) == 2; }

static bool matmul_takes_producer(const Region *region, const Node *producer) {
    const Node *node = region->seed;
    if (producer->op == &op_Cast)
        return is_left_to_packing(producer->out[0]) && region_has(region, only_reader(producer->out[0]));
    return is_own_transpose(producer, node->in[B]) ||
           (is_own_transpose(producer, node->in[A]) && keeps_last_axis(producer));
}

static bool matmul_takes_consumer(const Region *region, const Node *consumer) {
    return value_rank(region->seed->in[B]) > 1 && takes_own_epilogue(region, consumer);
}

static const void *compile_matmul(CompileCtx *c, const Region *region) {
    MatMul *matmul = NEW(c->arena, MatMul);
    matmul->epilogue = epilogue_of(region, region->seed);
    const Value *b = region->seed->in[B];
    const Value *source = b;
    bool is_transposed = false;
    for (; region_has(region, source->producer); source = source->producer->in[0])
        is_transposed |= source->producer->op == &op_Transpose && !keeps_last_axis(source->producer);
    if (!is_matrix_weight(source)) return matmul;
    const int64_t depth = b->type.shape.dims[0], columns = b->type.shape.dims[1];
    matmul->weights = packed_layout(kernels_of(c->backend_state), 1, depth, columns);
    pack_product_weights(c, source, is_transposed ? AS_TRANSPOSED : AS_MATRIX, &matmul->weights,
                         is_transposed ? (Unpacked){NULL, 1, depth} : (Unpacked){NULL, columns, 1},
                         (Operand){rows_of(region->seed->out[0]), depth});
    return matmul;
}

/* A vector is a matrix of one row on the left, and of one column on the right. */
static View matrix_view(const PlanCtx *c, const Region *region, int side) {
    View view = input_view(c, region, region->seed->in[side]);
    if (view.shape.rank > 1) return view;
    view.shape = side == A ? SHAPE(1, view.shape.dims[0]) : SHAPE(view.shape.dims[0], 1);
    view.strides = dense_strides(&view.shape);
    return view;
}

/* All the rows of a meet the same matrix, so they make one product. */
static void plan_shared_matrix(MatMulPlan *p, const View *a) {
    Shape rows = a->shape;
    rows.rank--;
    walk_init(&p->batches, &rows, 1, &a->strides);
    p->product.a_stride = p->batches.step[0];
    if (p->batches.rank) p->product.row_starts = &p->batches;
    p->tasks.rows = p->batches.rows * p->batches.length;
}

static void plan_batches(PlanCtx *c, MatMulPlan *p, const View *a, const View *b) {
    const int rank = (int)max_i64(a->shape.rank, b->shape.rank);
    Shape batch = p->epilogue.result->shape;
    batch.rank = rank - 2;
    const int64_t rows = a->shape.dims[a->shape.rank - 2];
    Strides strides[] = {view_strides(a, rank), view_strides(b, rank), dense_strides(&batch)};
    for (int i = 0; i < batch.rank; i++)
        strides[C].of[i] *= rows * p->product.c_stride;
    walk_init(&p->batches, &batch, COUNT_OF(strides), strides);
    p->product.a_stride = a->strides.of[a->shape.rank - 2];

    const Packed *layout = &p->product.b;
    const int64_t count = shape_span(&batch, 0, batch.rank), panels = count * packed_panels(layout);
    const int64_t blocks = max_i64(ceil_div(rows, MAX_BLOCK_ROWS), panels < 4 * c->threads ? c->threads : 1);
    p->tasks = (ProductTasks){rows, round_up(ceil_div(rows, blocks), p->product.kernels->tile_rows)};
    p->tasks.row_blocks = ceil_div(rows, p->tasks.block_rows);
    p->tasks.ranges = ranges_for(c->threads, panels * p->tasks.row_blocks,
                                 (double)count * product_cycles(p->product.kernels, rows, layout));
    c->worker_bytes = float_bytes(panel_size(layout));
}

static Status plan_matmul(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const MatMul *matmul = compiled;
    const CpuKernels *kernels = kernels_of(c->backend_state);
    const View a = matrix_view(c, region, A), b = matmul->weights.data ? (View){0} : matrix_view(c, region, B);
    const int64_t depth = last_dim(&a.shape);
    const Packed layout = matmul->weights.data ? matmul->weights : packed_layout(kernels, 1, depth, last_dim(&b.shape));
    MatMulPlan *p = arena_data(c->arena, sizeof *p);
    *plan = p;
    p->product = dense_product(kernels, &layout);
    p->a = a.tensor;
    p->b = b.tensor;
    p->epilogue = plan_epilogue(c, &matmul->epilogue);
    if (p->b) {
        p->b_layout = (Unpacked){NULL, b.strides.of[b.shape.rank - 2], b.strides.of[b.shape.rank - 1]};
        plan_batches(c, p, &a, &b);
    } else {
        plan_shared_matrix(p, &a);
        p->tasks = product_tasks(c, p->tasks.rows, &layout);
    }
    offer_addend(c, region, &matmul->epilogue);
    c->name = p->b                 ? "batched matmul"
              : layout.type        ? "matmul by 16 bits"
              : !layout.pairing    ? "matmul"
              : is_narrow(&layout) ? "matmul int16"
                                   : "matmul paired";
    c->flops = 2 * (double)p->epilogue.result->count * (double)depth;
    return OK;
}

static void multiply_batches(const void *job, int64_t first, int64_t end, void *scratch) {
    const MatMulPlan *p = job;
    const Packed *layout = &p->product.b;
    const Epilogue epilogue = bound_epilogue(&p->epilogue);
    const int64_t panels = packed_panels(layout), blocks = p->tasks.row_blocks;
    Product product = p->product;
    product.b.group_panels = 1;
    product.b.data = scratch;
    Unpacked packed_now = {0};
    for (int64_t item = first, packed_index = -1; item < end; item++) {
        const int64_t index = item / blocks % panels, row = item % blocks * p->tasks.block_rows;
        int64_t at[MAX_WALKED];
        walk_locate(&p->batches, item / blocks / panels, at);
        Unpacked b = p->b_layout;
        b.data = floats_of(p->b) + at[B];
        if (b.data != packed_now.data || index != packed_index) pack_panel(product.kernels, layout, index, &b, scratch);
        packed_now = b;
        packed_index = index;

        const Panel panel = panel_at(layout, index);
        product.b.columns = panel.columns;
        product.a = floats_of(p->a) + at[A];
        product.c = floats_of(p->epilogue.result) + at[C] + panel.column;
        product.epilogue = epilogue_at(&epilogue, at[C] + panel.column, panel.column);
        product_block(&product, (Span){row, min_i64(row + p->tasks.block_rows, p->tasks.rows)}, (Span){0, 1}, false);
    }
}

static Status run_matmul(const RunCtx *c, const void *plan) {
    const MatMulPlan *p = plan;
    if (p->b) return run_ranges(c, p->tasks.ranges, multiply_batches, p), OK;
    Product product = p->product;
    product.a = floats_of(p->a);
    product.c = floats_of(p->epilogue.result);
    product.epilogue = bound_epilogue(&p->epilogue);
    product_run(c, &product, &p->tasks);
    return OK;
}

const Kernel matmul_step = {.name = "matmul",
                            .seeds = matmul_seeds,
                            .takes_producer = matmul_takes_producer,
                            .takes_consumer = matmul_takes_consumer,
                            .compile = compile_matmul,
                            .plan = plan_matmul,
                            .run = run_matmul};
