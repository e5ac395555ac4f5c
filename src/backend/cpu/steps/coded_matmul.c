/* MatMul of floats by quantized weights, which stay in 4 or 8 bits. A few rows meet them as they are decoded. For more
 * rows, a stretch of one panel at a time is decoded for the f32 GEMM kernel. */
#include "backend/cpu/steps/epilogue.h"
#include "backend/cpu/steps/product.h"
#include "ops/quant/coded_matrix.h"

enum { STRETCH = 512, FEW_ROWS = 16 };

typedef struct {
    EpilogueNodes epilogue;
    Packed layout; /* of the decoded weights, without data */
    int64_t block, blocks;
    int bits;
    uint32_t *words;
    float *scales;
    uint8_t *zeros;
} CodedMatMul;

typedef struct {
    const Machine *machine;
    const CodedMatMul *matmul;
    const Tensor *a;
    EpiloguePlan epilogue;
    int64_t rows, row_blocks; /* the items are the panels of each block of rows */
    Ranges ranges;
} CodedPlan;

static bool coded_matmul_seeds(const Node *node) { return match_coded_matrix(node, &(CodedMatrix){0}); }

static bool coded_matmul_takes_producer(const Region *region, const Node *producer) {
    CodedMatrix matrix;
    return match_coded_matrix(region->seed, &matrix) && (producer == matrix.dequantize || producer == matrix.transpose);
}

static int64_t panel_words(const CodedMatMul *m) { return ceil_div(m->layout.depth * m->bits, 32) * m->layout.width; }

/* What makes codes of this type unsigned, when it is added. */
static uint8_t code_offset(const Tensor *codes) { return (uint8_t)-dtype_int_min(codes->dtype); }

static int bits_needed(const Tensor *codes) {
    if (dtype_info[codes->dtype].bits <= 4) return 4;
    const uint8_t *bytes = codes->data, offset = code_offset(codes);
    for (int64_t i = 0; i < codes->count; i++)
        if ((uint8_t)(bytes[i] + offset) >> 4) return 8;
    return 4;
}

typedef struct {
    const CodedMatMul *to;
    const CodedMatrix *from;
} CodingJob;

static void pack_coded_panel(const void *context, int64_t index, int worker) {
    (void)worker;
    const CodedMatMul m = *((const CodingJob *)context)->to;
    const CodedMatrix from = *((const CodingJob *)context)->from;
    const Panel panel = panel_at(&m.layout, index);
    const uint8_t offset = code_offset(from.codes), *zeros = from.zeros ? from.zeros->data : NULL;
    const int per_word = 32 / m.bits;
    uint32_t *words = m.words + index * panel_words(&m);
    memset(words, 0, float_bytes(panel_words(&m)));
    for (int64_t k = 0; k < from.depth; k += per_word, words += m.layout.width)
        for (int64_t column = 0; column < panel.columns; column++) {
            const uint8_t *codes = (const uint8_t *)from.codes->data + k * from.depth_stride +
                                   (panel.column + column) * from.column_stride;
            uint32_t word = 0;
            for (int64_t i = min_i64(per_word, from.depth - k) - 1; i >= 0; i--)
                word = word << m.bits | (uint8_t)(codes[i * from.depth_stride] + offset);
            words[column] = word;
        }
    for (int64_t block = 0; block < m.blocks; block++)
        for (int64_t column = 0; column < panel.columns; column++) {
            const int64_t at = block * from.block_stride + (panel.column + column) * from.parameter_column_stride,
                          to = (index * m.blocks + block) * m.layout.width + column;
            memcpy(&m.scales[to], tensor_at(from.scales, at), sizeof(float));
            m.zeros[to] = (uint8_t)((zeros ? zeros[at] : 0) + offset);
        }
}

static const void *compile_coded_matmul(CompileCtx *c, const Region *region) {
    CodedMatrix matrix;
    match_coded_matrix(region->seed, &matrix);
    const int64_t width = kernels_of(c->backend_state)->panel_columns, panels = ceil_div(matrix.columns, width);
    CodedMatMul *m = NEW(c->arena, CodedMatMul);
    *m = (CodedMatMul){epilogue_of(region, region->seed),
                       {1, matrix.depth, matrix.columns, width, panels},
                       matrix.block,
                       ceil_div(matrix.depth, matrix.block),
                       bits_needed(matrix.codes)};
    m->words = arena_data(c->arena, float_bytes(panels * panel_words(m)));
    m->scales = NEW_ARRAY(c->arena, float, panels * m->blocks * width);
    m->zeros = NEW_ARRAY(c->arena, uint8_t, panels * m->blocks * width);
    pool_run(c->pool, panels, pack_coded_panel, &(CodingJob){m, &matrix});
    for (int i = 0; i < matrix.dequantize->in_count; i++)
        if (matrix.dequantize->in[i]) compile_absorb(c, matrix.dequantize->in[i]);
    return m;
}

static Status plan_coded_matmul(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const CodedMatMul *m = compiled;
    CodedPlan *p = NEW(c->arena, CodedPlan);
    *plan = p;
    *p = (CodedPlan){c->backend_state, m, plan_tensor(c, region->seed->in[0]), plan_epilogue(c, &m->epilogue)};
    p->rows = p->a->count / m->layout.depth;
    p->row_blocks = ceil_div(p->rows, clamp_i64(p->machine->cache / m->layout.depth, 128, MAX_BLOCK_ROWS));
    p->ranges = ranges_for(c->threads, p->row_blocks * packed_panels(&m->layout),
                           product_cycles(p->machine->kernels, p->rows, &m->layout) / 2);
    c->worker_bytes = float_bytes(STRETCH * m->layout.width);
    c->name = m->bits == 4 ? "matmul by 4 bits" : "matmul by 8 bits";
    c->flops = 2 * (double)p->epilogue.result->count * (double)m->layout.depth;
    offer_addend(c, region, &m->epilogue);
    return OK;
}

/* The GEMM kernel does the epilogue, on the product of 1 with each row. */
static void multiply_few_rows(const Machine *machine, const CodedPanel *weights, const GemmPanel *whole, float *sums) {
    for (int64_t row = 0; row < whole->c.rows; row += MAX_CODED_ROWS)
        machine->integers->multiply_coded(weights, min_i64(MAX_CODED_ROWS, whole->c.rows - row),
                                          whole->a + row * whole->a_stride, sums + row * whole->b_stride);
    GemmPanel one = *whole;
    one.a = &(float){1};
    one.depth = one.c.rows = 1;
    for (int64_t row = 0; row < whole->c.rows; row++, one.c.data += one.c.stride, one.b += one.b_stride) {
        one.epilogue = epilogue_at(&whole->epilogue, row * one.c.stride, 0);
        machine->kernels->gemm(&one);
    }
}

static void multiply_decoded(const Machine *machine, const CodedPanel *weights, const GemmPanel *whole,
                             float *decoded) {
    GemmPanel part = *whole;
    for (int64_t k = 0; k < whole->depth; k += STRETCH) {
        part.a = whole->a + k;
        part.depth = min_i64(STRETCH, whole->depth - k);
        part.epilogue = stretch_epilogue(whole, k == 0, k + part.depth == whole->depth);
        machine->integers->decode(weights, k, k + part.depth, decoded);
        machine->kernels->gemm(&part);
    }
}

static void multiply_coded_items(const void *job, int64_t first, int64_t end, void *scratch) {
    const CodedPlan *p = job;
    const CodedMatMul *m = p->matmul;
    const Packed *b = &m->layout;
    const Epilogue epilogue = bound_epilogue(&p->epilogue);
    for (int64_t item = first; item < end; item++) {
        const int64_t index = item % packed_panels(b), parameters = index * m->blocks * b->width;
        const Span rows = share_of(p->rows, item / packed_panels(b), p->row_blocks);
        const Panel panel = panel_at(b, index);
        const int64_t offset = rows.first * b->columns + panel.column;
        const CodedPanel weights = {m->words + index * panel_words(m),
                                    m->scales + parameters,
                                    m->zeros + parameters,
                                    b->depth,
                                    m->block,
                                    m->bits};
        const GemmPanel whole = {
            .c = {floats_of(p->epilogue.result) + offset, rows.end - rows.first, panel.columns, b->columns},
            .a = floats_of(p->a) + rows.first * b->depth,
            .a_stride = b->depth,
            .tap_offsets = &only_tap,
            .taps = 1,
            .depth = b->depth,
            .b = scratch,
            .b_stride = b->width,
            .epilogue = epilogue_at(&epilogue, offset, panel.column)};
        (whole.c.rows <= FEW_ROWS ? multiply_few_rows : multiply_decoded)(p->machine, &weights, &whole, scratch);
    }
}

static Status run_coded_matmul(const RunCtx *c, const void *plan) {
    run_ranges(c, ((const CodedPlan *)plan)->ranges, multiply_coded_items, plan);
    return OK;
}

const Kernel coded_matmul_step = {.name = "coded matmul",
                                  .seeds = coded_matmul_seeds,
                                  .takes_producer = coded_matmul_takes_producer,
                                  .takes_consumer = takes_own_epilogue,
                                  .compile = compile_coded_matmul,
                                  .plan = plan_coded_matmul,
                                  .run = run_coded_matmul};
