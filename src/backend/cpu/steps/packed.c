#include "backend/cpu/steps/packed.h"

#include "ops/shape/packing.h"

enum { ROWS_AT_ONCE = 64, CHECKED_AT_ONCE = 1024 };

Packed packed_layout(const CpuKernels *kernels, int64_t groups, int64_t depth, int64_t columns) {
    const int64_t panels = max_i64(ceil_div(columns, kernels->panel_columns), 1);
    const int64_t width = round_up(max_i64(ceil_div(columns, panels), 1), kernels->lanes);
    return (Packed){groups, depth, columns, width, ceil_div(columns, width)};
}

/* Packs rows [first, first + count) of a panel as floats. Of halves, they are at most ROWS_AT_ONCE. */
static void pack_rows(const CpuKernels *kernels, int64_t width, Panel panel, const Unpacked *from, int64_t first,
                      int64_t count, float *to) {
    const int64_t start = first * from->depth_stride + panel.column * from->column_stride;
    if (!are_halves(from->type)) {
        kernels->pack(to, width, count, panel.columns, (const float *)from->data + start, from->depth_stride,
                      from->column_stride);
        return;
    }
    _Alignas(DATA_ALIGNMENT) float wide[ROWS_AT_ONCE * WIDEST_PANEL];
    const bool is_turned = from->column_stride != 1;
    const int64_t runs = is_turned ? panel.columns : count, length = is_turned ? count : panel.columns,
                  stride = is_turned ? from->column_stride : from->depth_stride;
    for (int64_t run = 0; run < runs; run++)
        kernels->widen(from->type, length, wide + run * length, (const char *)from->data + 2 * (start + run * stride));
    kernels->pack(to, width, count, panel.columns, wide, is_turned ? 1 : length, is_turned ? length : 1);
}

void pack_panel(const CpuKernels *kernels, const Packed *b, int64_t index, const Unpacked *from, float *to) {
    const Panel panel = panel_at(b, index);
    if (from->taps <= 1 && !from->type && !b->type) {
        pack_rows(kernels, b->width, panel, from, 0, b->depth, to);
        return;
    }
    _Alignas(DATA_ALIGNMENT) float rows[ROWS_AT_ONCE * WIDEST_PANEL];
    const int64_t taps = max_i64(from->taps, 1), channels = b->depth / taps;
    for (int64_t first = 0, channel = 0, tap = 0; first < b->depth; first += ROWS_AT_ONCE) {
        const int64_t count = min_i64(ROWS_AT_ONCE, b->depth - first);
        pack_rows(kernels, b->width, panel, from, first, count, rows);
        for (int64_t i = 0; i < count; i++) {
            float *row = to + stored_size(b->type, (tap * channels + channel) * b->width);
            if (b->type)
                kernels->narrow(b->type, b->width, row, rows + i * b->width);
            else
                memcpy(row, rows + i * b->width, float_bytes(b->width));
            if (++tap == taps) tap = 0, channel++;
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
    pack_panel(job->kernels, job->b, index, job->from, weights_at(job->b, index * panel_size(job->b)));
}

void pack_panels(const CpuKernels *kernels, Pool *pool, const Packed *b, const Unpacked *from) {
    enum { LEAST_SHARED = 1 << 15 };
    pool_run(packed_size(b) < LEAST_SHARED ? NULL : pool, packed_panels(b), pack_task, &(PackJob){kernels, b, from});
}

static bool holds_exactly(const CpuKernels *kernels, Elements type, const Tensor *weights) {
    uint16_t halves[CHECKED_AT_ONCE];
    float back[CHECKED_AT_ONCE];
    for (int64_t first = 0; first < weights->count; first += CHECKED_AT_ONCE) {
        const int64_t count = min_i64(CHECKED_AT_ONCE, weights->count - first);
        kernels->narrow(type, count, halves, floats_of(weights) + first);
        kernels->widen(type, count, back, halves);
        if (memcmp((const char *)back, tensor_at(weights, first), float_bytes(count)) != 0) return false;
    }
    return true;
}

Elements smallest_exact_type(const CpuKernels *kernels, const Tensor *weights) {
    if (weights->count < MANY_WEIGHTS) return ELEMENTS_F32;
    if (weights->dtype != DT_F32) return elements_of(weights->dtype);
    return holds_exactly(kernels, ELEMENTS_BF16, weights)  ? ELEMENTS_BF16
           : holds_exactly(kernels, ELEMENTS_F16, weights) ? ELEMENTS_F16
                                                           : ELEMENTS_F32;
}

void pack_weights(CompileCtx *c, const Value *constant, PackingKind kind, Packed *b, Unpacked from) {
    void **shared = compile_packing(c, constant, b->groups * PACKING_KINDS + kind);
    const bool is_new = !*shared;
    if (is_new) *shared = arena_data(c->arena, float_bytes(packed_size(b)));
    b->data = *shared;
    from.data = constant->type.constant->data;
    if (is_new) pack_panels(kernels_of(c->backend_state), c->pool, b, &from);
}
