#include "backend/cpu/steps/paired.h"

#include "ops/shape/packing.h"

#include <math.h>
#include <stdatomic.h>

enum {
    SAMPLED_COLUMNS = 256,
    FEWEST_ROWS = 8,
    MOST_ROWS_FOR_HALVES = 32,
    MAX_STRETCH_BLOCKS = 8,
    MOST_UNROUNDED_WEIGHTS = 64 * 64
};

/* The depth is cut into stretches, whose products add up in c, and those into blocks with scales of their own. */
struct Pairing {
    PairedForm form;
    int64_t stretch, blocks, panel_words;
    float *factors, *inverses; /* for each row of b: what it was divided by, and a is multiplied by */
};

Dim rows_of(const Value *result) {
    return shape_product(NULL, &result->type.shape, 0, (int)max_i64(value_rank(result) - 1, 0));
}

double method_cycles(const Machine *machine, Method method, const Packed *plain, Operand a) {
    const int64_t lanes = machine->kernels->lanes;
    const double depth = (double)plain->depth, runs = depth / (double)a.run;
    const double loads = runs * (double)ceil_div(a.run, lanes) + runs - 1; /* starting a run takes as long as a load */
    if (method == PLAIN) return (double)ceil_div(plain->columns, lanes) * (depth / 2 + 1);
    const double vectors = (double)round_up(ceil_div(plain->columns, lanes), PAIRED_VECTORS),
                 words_per_cycle = machine->pairs ? 2.6 : 2;
    if (method == PAIRED_FLOATS) return vectors * (depth / words_per_cycle + 5) + 4 * loads + 16;
    const double blocks = ceil(depth / MAX_NARROW_BLOCK), words = (double)paired_words(plain->depth, lanes, true);
    return vectors * (words / words_per_cycle + 3 * blocks) + 5 * loads + 24 * blocks;
}

Method choose_method(const Machine *machine, const Packed *plain, Operand a) {
    if (plain->groups > 1 || !plain->depth || !plain->columns) return PLAIN;
    /* With few rows, reading the weights takes longest, which only narrow ones shorten. */
    const bool has_rows = !dim_is_const(a.rows) || a.rows >= FEWEST_ROWS;
    /* A small layer gains little from int16, and the lean networks that are made of such layers amplify its error. */
    const bool narrows = machine->narrows && plain->depth * plain->columns > MOST_UNROUNDED_WEIGHTS;
    const Method best = narrows ? PAIRED_NARROW : machine->pairs && has_rows ? PAIRED_FLOATS : PLAIN;
    return method_cycles(machine, best, plain, a) < 0.95 * method_cycles(machine, PLAIN, plain, a) ? best : PLAIN;
}

bool is_narrow(const Packed *b) { return b->pairing && b->pairing->form.is_narrow; }

static int64_t panel_start(const Packed *b, int64_t index) { return index * b->pairing->panel_words * b->width; }

/* After the weights come, for each panel's blocks, a row of scales and a row of excess. */
static int64_t columns_start(const Packed *b, int64_t index) {
    return stored_size(b->type, panel_start(b, packed_panels(b))) + index * b->pairing->blocks * 2 * b->width;
}
static float *panel_columns(const Packed *b, int64_t index) { return b->data + columns_start(b, index); }

static void pack_floats(const CpuKernels *kernels, const Packed *b, int64_t index, const Unpacked *from, float *to) {
    Packed floats = *b;
    floats.type = ELEMENTS_F32;
    pack_panel(kernels, &floats, index, from, to);
}

/* The exponent of the root of a ratio, rounded toward zero. Within a factor of two, the size of a row of weights says
 * nothing of its input's: in transformers, the somewhat larger rows even meet the outliers. */
static int64_t root_exponent(float ratio) {
    const int64_t exponent = ilogbf(ratio);
    return (exponent + (exponent < 0)) / 2;
}

/* A large input that always meets small weights would swamp the others, so each row of b is brought near the mean size.
 * A sample of the columns tells it; where that misleads, the other columns come out sparse, and are refused. */
static void find_factors(CompileCtx *c, const Packed *b, const Unpacked *from, float *spare_panel) {
    float *inverses = b->pairing->inverses;
    const CpuKernels *kernels = kernels_of(c->backend_state);
    float *squares = NEW_ARRAY(c->scratch, float, b->depth), *of_panel = inverses, norms[PAIRED_VECTORS * MAX_LANES],
          largest = 0;
    const Block panel = {spare_panel, b->depth, b->width, b->width};
    const int64_t count = clamp_i64(packed_panels(b) / 4, min_i64(packed_panels(b), 4), SAMPLED_COLUMNS / b->width);
    for (int64_t i = 0; i < count; i++) {
        pack_floats(kernels, b, i * packed_panels(b) / count, from, panel.data);
        kernels->fold_columns(FOLD_SUM_OF_SQUARES, &panel, 1 / (float)b->depth, norms);
        for (int64_t column = 0; column < b->width; column++)
            norms[column] = norms[column] > 0 ? 1 / sqrtf(norms[column]) : 0;
        kernels->pointwise((PointFunction){POINT_MUL}, &panel, (RowOperand[]){{panel.data, panel.stride}, {norms}});
        kernels->fold_rows(FOLD_SUM_OF_SQUARES, &panel, 1, of_panel);
        for (int64_t k = 0; k < b->depth; k++)
            largest = fmaxf(largest, squares[k] += of_panel[k]);
    }
    float mean = 0;
    for (int64_t k = 0; k < b->depth; k++)
        mean += squares[k] / (float)b->depth;
    for (int64_t k = 0; k < b->depth; k++) {
        const int64_t exponent =
            mean > 0 ? clamp_i64(root_exponent(squares[k] / mean) - root_exponent(largest / mean), -24, 0) : 0;
        /* Mixed signs keep the excess from piling up, and its rounding with it, where inputs are alike or positive. */
        inverses[k] = (random_bits(&(uint64_t){(uint64_t)k}) & 1 ? -1.0f : 1.0f) * (float)BIT(-exponent);
        b->pairing->factors[k] = 1 / inverses[k];
    }
}

/* False if the weights are too sparse. `spare` takes a panel of floats. */
static bool pair_panel(const CpuKernels *kernels, const Packed *b, int64_t index, const Unpacked *from, float *spare) {
    pack_floats(kernels, b, index, from, spare);
    float *stored = weights_at(b, panel_start(b, index));
    if (b->type) kernels->narrow(b->type, panel_size(b), stored, spare);
    return kernels->pair_weights(&(PairedWeights){b->pairing->form, b->depth, spare, b->pairing->inverses,
                                                  b->type ? spare : stored, panel_columns(b, index)});
}

typedef struct {
    const CpuKernels *kernels;
    const Packed *b;
    const Unpacked *from;
    float *spare_panels; /* one for each worker */
    atomic_bool *is_sparse;
} PairingJob;

static void pair_task(const void *context, int64_t index, int worker) {
    const PairingJob *job = context;
    float *spare = job->spare_panels + worker * panel_size(job->b);
    if (!*job->is_sparse && !pair_panel(job->kernels, job->b, index, job->from, spare)) *job->is_sparse = true;
}

/* Without data, and with the factors still to be set. */
static Packed paired_layout(const Machine *machine, Arena *arena, const Packed *plain, bool narrows) {
    /* Shorter blocks round less, and the networks that have such small layers amplify rounding most. */
    const int64_t narrow_block = plain->depth * plain->columns < MANY_WEIGHTS ? MAX_NARROW_BLOCK / 2 : MAX_NARROW_BLOCK;
    const int64_t lanes = machine->kernels->lanes, longest = narrows ? narrow_block : MAX_PAIRED_WORDS;
    const int64_t depth = plain->depth, width = PAIRED_VECTORS * lanes;
    const int64_t block = round_up(ceil_div(depth, ceil_div(depth, longest)), (narrows ? 2 : 3) * lanes),
                  blocks = ceil_div(depth, block);
    const int64_t most = narrows ? min_i64(2 * MAX_PAIRED_WORDS / block, MAX_STRETCH_BLOCKS) : 1;
    const Pairing pairing = {{block, narrows, machine->pairs},
                             ceil_div(blocks, ceil_div(blocks, most)) * block,
                             blocks,
                             paired_words(depth, lanes, narrows),
                             arena_data(arena, float_bytes(depth)),
                             arena_data(arena, float_bytes(depth))};
    return (Packed){1,
                    depth,
                    plain->columns,
                    width,
                    ceil_div(plain->columns, width),
                    .pairing = arena_copy(arena, &pairing, sizeof pairing),
                    .type = narrows ? ELEMENTS_F32 : plain->type};
}

bool pair_weights(CompileCtx *c, Packed *b, const Unpacked *from, Method method) {
    Packed paired = paired_layout(c->backend_state, c->arena, b, method == PAIRED_NARROW);
    const size_t bytes = float_bytes(columns_start(&paired, packed_panels(&paired)));
    paired.data = arena_data(c->arena, bytes);
    float *spare_panels = arena_data(c->scratch, float_bytes(c->threads * panel_size(&paired)));
    find_factors(c, &paired, from, spare_panels);
    atomic_bool is_sparse = false;
    pool_run(c->pool, packed_panels(&paired), pair_task,
             &(PairingJob){kernels_of(c->backend_state), &paired, from, spare_panels, &is_sparse});
    if (is_sparse)
        arena_release_pages(c->arena, paired.data, bytes);
    else
        *b = paired;
    return !is_sparse;
}

Packed narrow_layout(const PlanCtx *c, const Packed *plain, int64_t rows) {
    const double scaling_cycles_per_vector = 12;
    const Machine *machine = c->backend_state;
    const Operand a = {rows, plain->depth};
    if (choose_method(machine, plain, a) != PAIRED_NARROW) return (Packed){0};
    const double gain = method_cycles(machine, PLAIN, plain, a) - method_cycles(machine, PAIRED_NARROW, plain, a);
    if (gain * (double)rows < 2 * scaling_cycles_per_vector * (double)packed_size(plain) / machine->kernels->lanes)
        return (Packed){0};
    const Packed narrow = paired_layout(machine, c->arena, plain, true);
    for (int64_t k = 0; k < narrow.depth; k++)
        narrow.pairing->factors[k] = narrow.pairing->inverses[k] = 1;
    return narrow;
}

int64_t narrow_size(const Packed *b) { return b->pairing ? columns_start(b, packed_panels(b)) + panel_size(b) : 0; }

bool pack_narrow(const CpuKernels *kernels, const Packed *b, const Unpacked *from) {
    for (int64_t index = 0; index < packed_panels(b); index++)
        if (!pair_panel(kernels, b, index, from, panel_columns(b, packed_panels(b)))) return false;
    return true;
}

void pack_product_weights(CompileCtx *c, const Value *constant, PackingKind kind, Packed *b, Unpacked from, Operand a) {
    const Method method = choose_method(c->backend_state, b, a);
    void **shared = compile_packing(c, constant, -((b->groups * 2 + (method == PLAIN)) * PACKING_KINDS + kind));
    if (!*shared) {
        from.data = constant->type.constant->data;
        from.type = elements_of(constant->type.dtype);
        /* Widening costs a few percent, which only few rows win back in reading the weights. */
        if (from.type || !dim_is_const(a.rows) || a.rows <= MOST_ROWS_FOR_HALVES)
            b->type = smallest_exact_type(kernels_of(c->backend_state), constant->type.constant);
        if (method == PLAIN || !pair_weights(c, b, &from, method)) {
            b->data = arena_data(c->arena, float_bytes(stored_size(b->type, packed_size(b))));
            pack_panels(kernels_of(c->backend_state), c->pool, b, &from);
        }
        *shared = arena_copy(c->arena, b, sizeof *b);
    }
    *b = *(const Packed *)*shared;
}

void multiply_paired(const Product *product, const GemmPanel *whole, Span panels, bool prefetches) {
    const Packed *b = &product->b;
    const Pairing *pairing = b->pairing;
    const int shift = pairing->form.is_narrow;
    _Alignas(DATA_ALIGNMENT) float scales[MAX_STRETCH_BLOCKS * MAX_PAIRED_ROWS],
        excess[MAX_STRETCH_BLOCKS * MAX_PAIRED_ROWS];
    float *factors = pairing->factors;
    if (product->gates) {
        factors = product->scratch + product_scratch(b, whole->c.rows);
        product->kernels->pointwise((PointFunction){POINT_MUL}, &(Block){factors, 1, b->depth},
                                    (RowOperand[]){{pairing->factors}, {product->gates}});
    }
    for (int64_t first = 0; first < b->depth; first += pairing->stretch) {
        const PairedRows rows = {pairing->form, product->scratch + widened_size(b),
                                 first,         min_i64(pairing->stretch, b->depth - first),
                                 factors,       scales,
                                 excess};
        product->kernels->pair_rows(whole, &rows);
        const int64_t end = first + rows.depth, columns_offset = first / pairing->form.block * 2 * b->width;
        const Epilogue epilogue = stretch_epilogue(whole, first == 0, end == b->depth);
        for (int64_t index = panels.first; index < panels.end; index++) {
            const Panel panel = panel_at(b, index);
            const bool is_last = index == panels.end - 1;
            const int64_t next_depth = !prefetches ? 0
                                       : is_last   ? min_i64(pairing->stretch, b->depth - end)
                                                   : rows.depth;
            const int64_t next =
                panel_start(b, is_last ? panels.first : index + 1) + ((is_last ? end : first) >> shift) * b->width;
            GemmPanel part = {.c = {whole->c.data + panel.column, whole->c.rows, panel.columns, whole->c.stride},
                              .a = whole->a,
                              .b = weights_at(b, panel_start(b, index) + (first >> shift) * b->width),
                              .epilogue = epilogue_at(&epilogue, panel.column, panel.column)};
            aim_prefetch(product, &part, panels, index, (Span){next, next + (next_depth >> shift) * b->width});
            float *columns = panel_columns(b, index) + columns_offset;
            if (b->type) {
                product->kernels->pair_halves(&(PairedWeights){pairing->form, rows.depth, part.b,
                                                               pairing->inverses + first, product->scratch, columns},
                                              b->type);
                part.b = product->scratch;
            }
            product->kernels->paired_gemm(&(PairedPanel){part, &rows, columns});
        }
    }
}
