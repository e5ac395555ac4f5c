#include "backend/cpu/steps/packed.h"

enum { ROWS_AT_ONCE = 64 };

Packed packed_layout(const CpuKernels *kernels, int64_t groups, int64_t depth, int64_t columns) {
    const int64_t panels = max_i64(ceil_div(columns, kernels->panel_columns), 1);
    const int64_t width = round_up(max_i64(ceil_div(columns, panels), 1), kernels->lanes);
    return (Packed){groups, depth, columns, width, ceil_div(columns, width)};
}

void pack_panel(const CpuKernels *kernels, const Packed *b, int64_t index, const Unpacked *from, float *to) {
    const Panel panel = panel_at(b, index);
    const float *source = (const float *)from->data + panel.column * from->column_stride;
    if (from->taps <= 1) {
        kernels->pack(to, b->width, b->depth, panel.columns, source, from->depth_stride, from->column_stride);
        return;
    }
    _Alignas(DATA_ALIGNMENT) float rows[ROWS_AT_ONCE * WIDEST_PANEL];
    const int64_t channels = b->depth / from->taps;
    for (int64_t first = 0, channel = 0, tap = 0; first < b->depth; first += ROWS_AT_ONCE) {
        const int64_t count = min_i64(ROWS_AT_ONCE, b->depth - first);
        kernels->pack(rows, b->width, count, panel.columns, source + first * from->depth_stride, from->depth_stride,
                      from->column_stride);
        for (int64_t i = 0; i < count; i++) {
            memcpy(to + (tap * channels + channel) * b->width, rows + i * b->width, float_bytes(b->width));
            if (++tap == from->taps) tap = 0, channel++;
        }
    }
}

typedef struct {
    const CpuKernels *kernels;
    const Packed *b;
    const Unpacked *from;
} PackJob;

static void pack_task(const void *context, int64_t index, int worker) {
    (void)worker;
    const PackJob *job = context;
    pack_panel(job->kernels, job->b, index, job->from, job->b->data + index * panel_size(job->b));
}

void pack_panels(const CpuKernels *kernels, Pool *pool, const Packed *b, const Unpacked *from) {
    enum { LEAST_SHARED = 1 << 15 };
    pool_run(packed_size(b) < LEAST_SHARED ? NULL : pool, packed_panels(b), pack_task, &(PackJob){kernels, b, from});
}

void pack_weights(CompileCtx *c, const Value *constant, PackingKind kind, Packed *b, Unpacked from) {
    void **shared = compile_packing(c, constant, b->groups * PACKING_KINDS + kind);
    const bool is_new = !*shared;
    if (is_new) *shared = arena_data(c->arena, float_bytes(packed_size(b)));
    b->data = *shared;
    from.data = constant->type.constant->data;
    if (is_new) pack_panels(kernels_of(c->backend_state), c->pool, b, &from);
}
