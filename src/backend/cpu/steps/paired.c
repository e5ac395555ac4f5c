#include "backend/cpu/steps/paired.h"

#include <math.h>
#include <stdatomic.h>

enum { SAMPLED_COLUMNS = 256, FEWEST_ROWS = 8 };

/* The depth is cut into stretches, each a product of its own. */
struct Pairing {
    int64_t stretch, stretches;
    float *factors; /* for each row of b: what it was divided by, and a is multiplied by */
    float *columns; /* for each panel: a row of scales, then a row of excess for each stretch */
};

Dim rows_of(const Value *result) {
    return shape_product(NULL, &result->type.shape, 0, (int)max_i64(value_rank(result) - 1, 0));
}

static bool pairing_pays(const Machine *machine, const Packed *plain, const Packed *paired, Dim rows, int64_t run) {
    if (!machine->pairs || plain->groups > 1 || !plain->depth || (dim_is_const(rows) && rows < FEWEST_ROWS))
        return false;
    /* Cycles for one row. */
    const double depth = (double)plain->depth, lanes = machine->kernels->lanes;
    const double vectors = (double)(packed_panels(paired) * paired->width) / lanes,
                 stretches = ceil(depth / MAX_PAIRED_DEPTH);
    const double preparing = 3 * depth / (double)run * ceil((double)run / lanes) + 16 * stretches;
    return vectors * (depth / 2.7 + 2 * stretches) + preparing <
           0.93 * ceil((double)plain->columns / lanes) * depth / 2;
}

static float *panel_columns(const Packed *b, int64_t index) {
    return b->pairing->columns + index * (1 + b->pairing->stretches) * b->width;
}

/* A large input that always meets small weights would swamp the others, so each row of b is brought to the same size.
 * A sample of the columns tells it well enough. */
static void find_factors(const CpuKernels *kernels, Arena *scratch, const Packed *b, const Unpacked *from,
                         float *inverses) {
    float *squares = NEW_ARRAY(scratch, float, b->depth), *of_panel = NEW_ARRAY(scratch, float, b->depth),
          norms[2 * MAX_LANES];
    const Block panel = {arena_data(scratch, float_bytes(panel_size(b))), b->depth, b->width, b->width};
    const int64_t count = min_i64(packed_panels(b), SAMPLED_COLUMNS / b->width);
    for (int64_t i = 0; i < count; i++) {
        pack_panel(kernels, b, i * packed_panels(b) / count, from, panel.data);
        kernels->fold_columns(FOLD_SUM_OF_SQUARES, &panel, 1 / (float)b->depth, norms);
        for (int64_t column = 0; column < b->width; column++)
            norms[column] = norms[column] > 0 ? 1 / sqrtf(norms[column]) : 0;
        kernels->pointwise((PointFunction){POINT_MUL}, &panel, (RowOperand[]){{panel.data, panel.stride}, {norms}});
        kernels->fold_rows(FOLD_SUM_OF_SQUARES, &panel, 1 / (float)(count * b->width), of_panel);
        for (int64_t k = 0; k < b->depth; k++)
            squares[k] += of_panel[k];
    }
    for (int64_t k = 0; k < b->depth; k++) {
        const int exponent = (int)clamp_i64(floor_div((int64_t)ilogbf(squares[k]) + 1, 2), -30, 8);
        b->pairing->factors[k] = ldexpf(1, exponent);
        inverses[k] = ldexpf(1, -exponent);
    }
}

typedef struct {
    const CpuKernels *kernels;
    const Packed *b;
    const Unpacked *from;
    const float *inverse_factors;
    atomic_bool *is_sparse;
} PairingJob;

static void pair_panel(const void *context, int64_t index, int worker) {
    (void)worker;
    const PairingJob *job = context;
    const Packed *b = job->b;
    if (*job->is_sparse) return;
    float *panel = b->data + index * panel_size(b), *columns = panel_columns(b, index);
    pack_panel(job->kernels, b, index, job->from, panel);
    const PairedWeights weights = {panel,   b->depth,          b->pairing->stretch, job->inverse_factors,
                                   columns, columns + b->width};
    if (!job->kernels->pair_weights(&weights)) *job->is_sparse = true;
}

static bool pair_weights(CompileCtx *c, Packed *b, const Unpacked *from) {
    const CpuKernels *kernels = kernels_of(c->backend_state);
    Pairing *pairing = b->pairing = NEW(c->arena, Pairing);
    pairing->stretch = round_up(ceil_div(b->depth, ceil_div(b->depth, MAX_PAIRED_DEPTH)), 3 * MAX_LANES);
    pairing->stretches = ceil_div(b->depth, pairing->stretch);
    pairing->factors = arena_data(c->arena, float_bytes(b->depth));
    pairing->columns = arena_data(c->arena, float_bytes(packed_panels(b) * (1 + pairing->stretches) * b->width));
    float *inverses = arena_data(c->scratch, float_bytes(b->depth));
    find_factors(kernels, c->scratch, b, from, inverses);
    atomic_bool is_sparse = false;
    pool_run(c->pool, packed_panels(b), pair_panel, &(PairingJob){kernels, b, from, inverses, &is_sparse});
    return !is_sparse;
}

void pack_product_weights(CompileCtx *c, const Value *constant, PackingKind kind, Packed *b, Unpacked from, Dim rows,
                          int64_t run) {
    const Machine *machine = c->backend_state;
    const int64_t width = PAIRED_VECTORS * machine->kernels->lanes;
    Packed paired = {1, b->depth, b->columns, width, ceil_div(b->columns, width)};
    if (!pairing_pays(machine, b, &paired, rows, run)) {
        pack_weights(c, constant, kind, b, from);
        return;
    }
    void **shared = compile_packing(c, constant, -1 - (int64_t)kind);
    if (!*shared) {
        from.data = constant->type.constant->data;
        b->data = paired.data = arena_data(c->arena, float_bytes(max_i64(packed_size(b), packed_size(&paired))));
        const bool is_paired = pair_weights(c, &paired, &from);
        if (!is_paired) pack_panels(machine->kernels, c->pool, b, &from);
        *shared = arena_copy(c->arena, is_paired ? &paired : b, sizeof *b);
    }
    *b = *(const Packed *)*shared;
}

void multiply_paired(const Product *product, const GemmPanel *whole, Span panels, bool prefetches) {
    const Packed *b = &product->b;
    const Pairing *pairing = b->pairing;
    _Alignas(DATA_ALIGNMENT) float scales[MAX_PAIRED_ROWS], excess[MAX_PAIRED_ROWS];
    for (int64_t stretch = 0; stretch < pairing->stretches; stretch++) {
        const int64_t first = stretch * pairing->stretch;
        const PairedRows rows = {product->scratch,         first,  min_i64(pairing->stretch, b->depth - first),
                                 pairing->factors + first, scales, excess};
        product->kernels->pair_rows(whole, &rows);
        const Epilogue epilogue = stretch_epilogue(whole, stretch == 0, stretch == pairing->stretches - 1);
        for (int64_t index = panels.first; index < panels.end; index++) {
            const Panel panel = panel_at(b, index);
            const float *weights = b->data + index * panel_size(b) + first * b->width,
                        *columns = panel_columns(b, index);
            const bool is_last = index == panels.end - 1;
            const float *next = is_last ? weights + (panels.first - index) * panel_size(b) + rows.depth * b->width
                                        : weights + panel_size(b);
            const int64_t next_depth = is_last ? min_i64(pairing->stretch, b->depth - first - rows.depth) : rows.depth;
            const GemmPanel part = {.c = {whole->c.data + panel.column, whole->c.rows, panel.columns, whole->c.stride},
                                    .b = weights,
                                    .epilogue = epilogue_at(&epilogue, panel.column, panel.column),
                                    .prefetch = next,
                                    .prefetch_bytes = prefetches ? (int64_t)float_bytes(next_depth * b->width) : 0};
            product->kernels->paired_gemm(&(PairedPanel){part, &rows, columns, columns + (1 + stretch) * b->width});
        }
    }
}
