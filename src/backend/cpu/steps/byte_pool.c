/* MaxPool on a channels-last image of bytes: down the window into one padded row, then across it. */
#include "backend/cpu/steps/coding.h"
#include "backend/cpu/steps/image.h"

typedef struct {
    const IntegerKernels *integers;
    const Tensor *x, *y;
    FlatWindow window;
    Ranges rows;
} BytePoolPlan;

static bool byte_pool_seeds(const Node *node) {
    return node->op == &op_MaxPool && node->out_count == 1 && is_channels_last(node->attrs) && is_bytes(node->in[0]) &&
           value_rank(node->in[0]) <= 4;
}

static Status plan_byte_pool(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    BytePoolPlan *p = NEW(c->arena, BytePoolPlan);
    *plan = p;
    *p = (BytePoolPlan){integers_of(c->backend_state), plan_tensor(c, node->in[0]), plan_tensor(c, node->out[0])};
    Window window;
    TRY(image_window(c->diag, node, &p->x->shape, &window));
    p->window = flat_window(&window);
    p->rows = ranges_for(c->threads, p->y->shape.dims[0] * p->window.down.output, (double)p->x->count / 8);
    c->worker_bytes = (size_t)(padded_length(&p->window.across) * last_dim(&p->y->shape));
    return OK;
}

static void pool_byte_rows(const void *job, int64_t first, int64_t end, void *scratch) {
    const BytePoolPlan *p = job;
    const WindowAxis *down = &p->window.down, *across = &p->window.across;
    const int64_t channels = last_dim(&p->y->shape), pitch = across->input * channels;
    const bool is_signed = p->x->dtype == DT_I8;
    uint8_t *padded = scratch;
    memset(padded, is_signed ? INT8_MIN : 0, (size_t)(padded_length(across) * channels));
    for (int64_t row = first; row < end; row++) {
        const int64_t top = row % down->output * down->stride - down->pad_before;
        const IndexRange taps = steps_inside(top, down->dilation, down->kernel, down->input);
        const int64_t start = taps.count ? row / down->output * down->input + top + taps.first * down->dilation : 0;
        p->integers->maximum(&(ByteMaximum){padded + across->pad_before * channels, 1, pitch,
                                            (const uint8_t *)p->x->data + start * pitch, 0, taps.count,
                                            down->dilation * pitch, is_signed});
        p->integers->maximum(&(ByteMaximum){(uint8_t *)p->y->data + row * across->output * channels, across->output,
                                            channels, padded, across->stride * channels, across->kernel,
                                            across->dilation * channels, is_signed});
    }
}

static Status run_byte_pool(const RunCtx *c, const void *plan) {
    run_ranges(c, ((const BytePoolPlan *)plan)->rows, pool_byte_rows, plan);
    return OK;
}

const Kernel byte_pool_step = {.name = "byte pool",
                               .seeds = byte_pool_seeds,
                               .plan = plan_byte_pool,
                               .run = run_byte_pool,
                               .objects = padding_objection};
