#include "backend/cpu/steps/product.h"

#include "backend/cpu/steps/tiles.h"

/* A panel of this depth, and the next one on its way in, take half of a second-level cache of 1 MB. */
enum { MAX_DEPTH = 1024 };

static int64_t even_share(int64_t count, int64_t most) {
    return count > most ? ceil_div(count, ceil_div(count, most)) : count;
}

/* Goes through the depth in stretches, which add up in c. `weights_end` bounds the prefetching. */
static void multiply_deep_panel(const CpuKernels *kernels, const GemmPanel *whole, const float *weights_end) {
    const int64_t depth_step = even_share(whole->depth, MAX_DEPTH);
    const int64_t tap_step = even_share(whole->taps, MAX_DEPTH / depth_step);
    GemmPanel part = *whole;
    for (int64_t tap = 0; tap < whole->taps; tap += tap_step)
        for (int64_t k = 0; k < whole->depth; k += depth_step) {
            part.a = whole->a + k;
            part.tap_offsets = whole->tap_offsets + tap;
            part.taps = min_i64(tap_step, whole->taps - tap);
            part.depth = min_i64(depth_step, whole->depth - k);
            const bool is_first = !tap && !k,
                       is_last = tap + part.taps == whole->taps && k + part.depth == whole->depth;
            part.epilogue = is_last ? whole->epilogue : (Epilogue){0};
            part.epilogue.addend = is_first ? whole->epilogue.addend : whole->c.data;
            const float *next = part.b + part.taps * part.depth * part.b_stride;
            part.prefetch = next;
            part.prefetch_bytes = weights_end ? (int64_t)float_bytes(min_i64(next - part.b, weights_end - next)) : 0;
            kernels->gemm(&part);
            part.b = next;
        }
}

static void multiply_rows(const Product *p, int64_t row, int64_t rows, Span panels, bool prefetches) {
    static const int64_t only_tap = 0;
    const Packed *b = &p->b;
    int64_t row_offsets[MAX_BLOCK_ROWS];
    if (p->row_starts) walk_offsets(p->row_starts, row, rows, row_offsets);
    const float *a = p->row_starts ? p->a : p->a + row * p->a_stride;
    const float *weights_end = prefetches ? b->data + packed_size(b) : NULL;
    for (int64_t index = panels.first; index < panels.end; index++) {
        const Panel panel = panel_at(b, index);
        const int64_t offset = row * p->c_stride + panel.column;
        const float *weights = b->data + index * panel_size(b), *next = weights + panel_size(b);
        const GemmPanel whole = {.c = {p->c + offset, rows, panel.columns, p->c_stride},
                                 .a = a + panel.group * p->a_group_stride,
                                 .a_stride = p->a_stride,
                                 .row_offsets = p->row_starts ? row_offsets : NULL,
                                 .tap_offsets = p->tap_offsets ? p->tap_offsets : &only_tap,
                                 .taps = p->taps,
                                 .depth = p->taps > 1 ? b->depth / p->taps : b->depth,
                                 .b = weights,
                                 .b_stride = b->width,
                                 .epilogue = epilogue_at(&p->epilogue, offset, panel.column),
                                 .prefetch = next,
                                 .prefetch_bytes =
                                     prefetches && next < weights_end ? (int64_t)float_bytes(panel_size(b)) : 0};
        if (b->depth > MAX_DEPTH)
            multiply_deep_panel(p->kernels, &whole, weights_end);
        else
            p->kernels->gemm(&whole);
    }
}

void product_block(const Product *product, Span rows, Span panels, bool prefetches) {
    const int64_t step = even_share(rows.end - rows.first, MAX_BLOCK_ROWS);
    for (int64_t row = rows.first; row < rows.end; row += step)
        multiply_rows(product, row, min_i64(step, rows.end - row), panels, prefetches);
}

double product_cycles(const CpuKernels *kernels, int64_t rows, const Packed *b) {
    /* Two multiply-adds a cycle, unless there are so few rows that loading the weights takes longer. */
    return (double)max_i64(rows, 8) * (double)packed_panels(b) * (double)((b->depth + 8) * b->width) / kernels->lanes /
           2;
}

ProductTasks product_tasks(const Machine *machine, int threads, int64_t rows, const Packed *b) {
    const int64_t tile = machine->kernels->tile_rows, columns = b->groups * b->columns, panels = packed_panels(b);
    const double cycles = product_cycles(machine->kernels, rows, b);
    /* Weights that stay in the cache meet a few rows at a time. Others pass by once for each block of rows. */
    const bool weights_stay = packed_size(b) <= machine->cache / 2;
    const int64_t fitting =
        weights_stay ? machine->cache / 16 / (b->groups * b->depth + columns + 1) : machine->cache / (b->depth + 1);
    const int64_t most_rows = clamp_i64(fitting, weights_stay ? 8 * tile : 48 * tile, MAX_BLOCK_ROWS);
    ProductTasks tasks = {rows, .row_blocks = ceil_div(rows, most_rows)};

    /* Each core reads all of what is not shared out, so the larger side is. */
    tasks.shares_panels = threads > 1 && rows * (b->depth + columns) < 2 * packed_size(b) && panels >= threads;
    const int64_t wanted = ranges_for(threads, ceil_div(rows, tile) * (tasks.shares_panels ? panels : 1), cycles).tasks;
    if (!tasks.shares_panels)
        tasks.row_blocks = round_up(tasks.row_blocks, weights_stay ? wanted : min_i64(wanted, threads));
    else if (panels % threads && panels < 8 * threads && rows >= 2 * tile * threads)
        tasks.row_blocks = round_up(tasks.row_blocks, threads);
    tasks.block_rows = round_up(ceil_div(rows, tasks.row_blocks), tile);
    tasks.row_blocks = ceil_div(rows, tasks.block_rows);
    tasks.ranges = ranges_for(threads, tasks.row_blocks * (tasks.shares_panels ? panels : 1), cycles);
    tasks.weights_stay = weights_stay;
    return tasks;
}

typedef struct {
    const Product *product;
    const ProductTasks *tasks;
} ProductJob;

static void multiply_items(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const ProductJob *job = context;
    const ProductTasks *tasks = job->tasks;
    for (int64_t item = first; item < end; item++) {
        const int64_t block = item % tasks->row_blocks, panel = item / tasks->row_blocks;
        const Span rows = {block * tasks->block_rows, min_i64((block + 1) * tasks->block_rows, tasks->rows)};
        if (tasks->shares_panels)
            product_block(job->product, rows, (Span){panel, panel + 1}, block == tasks->row_blocks - 1);
        else
            product_block(job->product, rows, (Span){0, packed_panels(&job->product->b)},
                          item == first || !tasks->weights_stay);
    }
}

void product_run(const RunCtx *c, const Product *product, const ProductTasks *tasks) {
    run_ranges(c, tasks->ranges, multiply_items, &(ProductJob){product, tasks});
}
