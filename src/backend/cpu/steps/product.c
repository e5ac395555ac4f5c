#include "backend/cpu/steps/product.h"

#include "backend/cpu/steps/paired.h"
#include "backend/cpu/steps/tiles.h"

/* A panel of this depth, and the next one on its way in, take half of a second-level cache of 1 MB. */
enum { MAX_DEPTH = 1024 };
/* So few rows would not repay widening the halves for the paired kernel. */
enum { MOST_UNPAIRED_ROWS = 8 };

const int64_t only_tap = 0;

static int64_t even_share(int64_t count, int64_t most) {
    return count > most ? ceil_div(count, ceil_div(count, most)) : count;
}

Epilogue stretch_epilogue(const GemmPanel *whole, bool is_first, bool is_last) {
    Epilogue epilogue = is_last ? whole->epilogue : (Epilogue){0};
    epilogue.addend = is_first ? whole->epilogue.addend : whole->c.data;
    return epilogue;
}

/* `weights_end` bounds the prefetching. */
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
            part.epilogue =
                stretch_epilogue(whole, !tap && !k, tap + part.taps == whole->taps && k + part.depth == whole->depth);
            const float *next = part.b + stored_size(part.b_type, part.taps * part.depth * part.b_stride);
            part.prefetch = next;
            part.prefetch_bytes = weights_end ? (int64_t)float_bytes(min_i64(next - part.b, weights_end - next)) : 0;
            kernels->gemm(&part);
            part.b = next;
        }
}

void aim_prefetch(const Product *p, GemmPanel *part, Span panels, int64_t index, Span weights) {
    const int64_t count = panels.end - panels.first, rows = part->c.rows;
    part->prefetch = weights_at(&p->b, weights.first);
    part->prefetch_bytes = (int64_t)float_bytes(stored_size(p->b.type, weights.end - weights.first));
    if (!p->is_cold) return;
    part->c_ahead = index + 1 < panels.end ? p->b.width : rows * p->c_stride - (count - 1) * p->b.width;
    if (part->prefetch_bytes || p->row_starts || p->gates || p->a_stride > p->b.depth) return;
    const Span share = share_of(rows * p->a_stride, index - panels.first, count);
    part->prefetch = part->a + rows * p->a_stride + share.first;
    part->prefetch_bytes = (int64_t)float_bytes(share.end - share.first);
}

static void multiply_plain(const Product *p, const GemmPanel *whole, Span panels, bool prefetches) {
    const Packed *b = &p->b;
    const float *weights_end = prefetches ? weights_at(b, packed_size(b)) : NULL;
    GemmPanel part = *whole;
    part.b_type = b->type;
    const float *a = whole->a;
    if (p->gates) {
        const Block gated = {p->scratch, whole->c.rows, b->depth, b->depth};
        p->kernels->pointwise((PointFunction){POINT_MUL}, &gated, (RowOperand[]){{a, b->depth}, {p->gates}});
        a = gated.data;
    }
    for (int64_t index = panels.first; index < panels.end; index++) {
        const Panel panel = panel_at(b, index);
        part.c.data = whole->c.data + panel.column;
        part.c.columns = panel.columns;
        part.a = a + panel.group * p->a_group_stride;
        part.b = weights_at(b, index * panel_size(b));
        part.epilogue = epilogue_at(&whole->epilogue, panel.column, panel.column);
        const int64_t next = (index + 1) * panel_size(b);
        aim_prefetch(p, &part, panels, index,
                     (Span){next, prefetches && next < packed_size(b) ? next + panel_size(b) : next});
        if (b->depth > MAX_DEPTH)
            multiply_deep_panel(p->kernels, &part, weights_end);
        else
            p->kernels->gemm(&part);
    }
}

static int64_t most_rows(const Packed *b) { return b->pairing ? MAX_PAIRED_ROWS : MAX_BLOCK_ROWS; }

int64_t widened_size(const Packed *b) { return b->type ? min_i64(b->depth, MAX_PAIRED_WORDS) * b->width : 0; }

int64_t product_scratch(const Packed *b, int64_t rows) {
    return b->pairing ? widened_size(b) + min_i64(rows, MAX_PAIRED_ROWS) * PAIRED_PITCH : 0;
}

int64_t gate_scratch(const Packed *b, int64_t rows) {
    return min_i64(rows, b->pairing ? MOST_UNPAIRED_ROWS : MAX_BLOCK_ROWS) * b->depth;
}

void product_block(const Product *p, Span rows, Span panels, bool prefetches) {
    int64_t row_offsets[MAX_BLOCK_ROWS];
    const int64_t step = round_up(even_share(rows.end - rows.first, most_rows(&p->b)), 8);
    for (int64_t row = rows.first; row < rows.end; row += step) {
        const GemmPanel whole = {.c = {p->c + row * p->c_stride, min_i64(step, rows.end - row), .stride = p->c_stride},
                                 .a = p->row_starts ? p->a : p->a + row * p->a_stride,
                                 .a_stride = p->a_stride,
                                 .row_offsets = p->row_starts ? row_offsets : NULL,
                                 .tap_offsets = p->tap_offsets ? p->tap_offsets : &only_tap,
                                 .taps = p->taps,
                                 .depth = p->taps > 1 ? p->b.depth / p->taps : p->b.depth,
                                 .b_stride = p->b.width,
                                 .epilogue = epilogue_at(&p->epilogue, row * p->c_stride, 0)};
        if (p->row_starts) walk_offsets(p->row_starts, row, whole.c.rows, row_offsets);
        const bool pairs = p->b.pairing && (!p->b.type || whole.c.rows > MOST_UNPAIRED_ROWS);
        (pairs ? multiply_paired : multiply_plain)(p, &whole, panels, prefetches);
    }
}

double product_cycles(const CpuKernels *kernels, int64_t rows, const Packed *b) {
    /* Two multiply-adds a cycle, unless there are so few rows that loading the weights takes longer. */
    return (double)max_i64(rows, 8) * (double)packed_panels(b) * (double)((b->depth + 8) * b->width) / kernels->lanes /
           2;
}

ProductTasks product_tasks(PlanCtx *c, int64_t rows, const Packed *b) {
    const Machine *machine = c->backend_state;
    const int threads = c->threads;
    const int64_t tile = b->pairing ? 8 : machine->kernels->tile_rows, columns = b->groups * b->columns,
                  panels = packed_panels(b);
    const double cycles = product_cycles(machine->kernels, rows, b);
    /* Weights that stay in the cache meet a few rows at a time. Others pass by once for each block of rows. */
    ProductTasks tasks = {rows, .parts = 1, .weights_stay = packed_size(b) <= machine->cache / 2};
    const int64_t fitting = tasks.weights_stay
                                ? max_i64(machine->cache / 16 / (b->groups * b->depth + columns + 1), 8 * tile)
                                : max_i64(machine->cache / (b->depth + 1), 48 * tile);
    tasks.row_blocks = ceil_div(rows, min_i64(fitting, most_rows(b)));

    /* Each core reads all of what is not shared out, so the larger side is. Each part of paired weights scales the rows
     * again, so those have few parts. */
    const int64_t wanted = ranges_for(threads, INT32_MAX, cycles).tasks;
    if (wanted > 1 && rows * (b->depth + columns) < packed_size(b) && panels >= threads) {
        tasks.parts = b->pairing ? min_i64(wanted, threads) : panels;
        if (!b->pairing && panels % threads && panels < 8 * threads && rows >= 2 * tile * threads)
            tasks.row_blocks = round_up(tasks.row_blocks, threads);
    } else {
        tasks.row_blocks = round_up(tasks.row_blocks, tasks.weights_stay ? wanted : min_i64(wanted, threads));
    }
    tasks.row_blocks = min_i64(tasks.row_blocks, ceil_div(rows, tile));
    tasks.tile_rows = tile;
    tasks.is_cold = wanted > 1 || rows * (b->groups * b->depth + columns) > machine->cache / 2;
    tasks.block_rows = ceil_div(ceil_div(rows, tile), tasks.row_blocks) * tile;
    tasks.ranges = ranges_for(threads, tasks.row_blocks * tasks.parts, cycles);
    c->worker_bytes =
        (size_t)max_i64((int64_t)c->worker_bytes, (int64_t)float_bytes(product_scratch(b, tasks.block_rows)));
    return tasks;
}

ProductItem product_item(const ProductTasks *tasks, const Packed *b, int64_t item, bool is_first) {
    const Span block = share_of(ceil_div(tasks->rows, tasks->tile_rows), item % tasks->row_blocks, tasks->row_blocks);
    return (ProductItem){{block.first * tasks->tile_rows, min_i64(block.end * tasks->tile_rows, tasks->rows)},
                         share_of(packed_panels(b), item / tasks->row_blocks, tasks->parts),
                         is_first || tasks->parts > 1 || !tasks->weights_stay};
}

typedef struct {
    const Product *product;
    const ProductTasks *tasks;
} ProductJob;

static void multiply_items(const void *context, int64_t first, int64_t end, void *scratch) {
    const ProductJob *job = context;
    const ProductTasks *tasks = job->tasks;
    Product product = *job->product;
    product.scratch = scratch;
    product.is_cold = tasks->is_cold;
    for (int64_t item = first; item < end; item++) {
        const ProductItem part = product_item(tasks, &product.b, item, item == first);
        product_block(&product, part.rows, part.panels, part.prefetches);
    }
}

void product_run(const RunCtx *c, const Product *product, const ProductTasks *tasks) {
    run_ranges(c, tasks->ranges, multiply_items, &(ProductJob){product, tasks});
}
