/* An averaging RoiAlign on channels-last images: each bin blends whole pixels. */
#include "backend/cpu/steps/step.h"
#include "ops/image/roi.h"

enum { SAMPLE_TAPS = 4, TAPS_AT_ONCE = 16 * SAMPLE_TAPS };

/* The items are the bins, for each region. */
typedef struct {
    const CpuKernels *kernels;
    Attrs attrs;
    const Tensor *x, *regions, *batch_indices, *y;
    Ranges ranges;
} RoiPlan;

typedef struct {
    const RoiPlan *plan;
    const Roi *rois;
} RoiJob;

static bool roi_seeds(const Node *node) {
    return node->op == &op_RoiAlign && is_f32(node->in[0]) && is_channels_last(node->attrs) &&
           same_text(attr_string(node->attrs, "mode", "avg"), "avg");
}

static Status plan_roi(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    RoiPlan *p = NEW(c->arena, RoiPlan);
    *plan = p;
    *p = (RoiPlan){kernels_of(c->backend_state), node->attrs,
                   plan_tensor(c, node->in[0]),  plan_tensor(c, node->in[1]),
                   plan_tensor(c, node->in[2]),  plan_tensor(c, node->out[0])};
    const int64_t bins = shape_span(&p->y->shape, 0, 3);
    p->ranges = ranges_for(c->threads, bins, 100 * (double)bins + (double)p->y->count);
    c->scratch_bytes = (size_t)p->batch_indices->count * sizeof(Roi);
    return OK;
}

static void pool_bin(const RoiPlan *p, const Roi *roi, int64_t row, int64_t column, float *y) {
    const RoiSide *rows = &roi->sides[VERTICAL], *columns = &roi->sides[HORIZONTAL];
    const int64_t channels = last_dim(&p->x->shape);
    const double share = 1 / (double)max_i64(rows->per_bin * columns->per_bin, 1);
    int64_t pixels[TAPS_AT_ONCE], first = 0;
    double weights[TAPS_AT_ONCE];
    Blend blend = {{y, 1, channels}, floats_of(p->x), channels, 0, pixels, weights, .tap_step = 1};
    RoiSample v, h;
    while (first < columns->per_bin && !roi_sample(columns, column, first, &h))
        first++;
    for (int64_t i = 0; i < rows->per_bin; i++) {
        if (!roi_sample(rows, row, i, &v)) continue;
        for (int64_t j = first; j < columns->per_bin && roi_sample(columns, column, j, &h); j++) {
            if (blend.taps == TAPS_AT_ONCE) p->kernels->blend(&blend), blend.taps = 0, blend.adds = true;
            for (int t = 0; t < SAMPLE_TAPS; t++, blend.taps++) {
                const int64_t line = roi->image * rows->size + (t / 2 ? v.high : v.low);
                pixels[blend.taps] = line * columns->size + (t % 2 ? h.high : h.low);
                weights[blend.taps] =
                    share * (t / 2 ? v.high_weight : v.low_weight) * (t % 2 ? h.high_weight : h.low_weight);
            }
        }
    }
    if (blend.taps)
        p->kernels->blend(&blend);
    else
        memset(y, 0, float_bytes(channels));
}

static void pool_bins(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const RoiJob *job = context;
    const Tensor *y = job->plan->y;
    const int64_t height = y->shape.dims[1], width = y->shape.dims[2];
    for (int64_t bin = first; bin < end; bin++)
        pool_bin(job->plan, &job->rois[bin / width / height], bin / width % height, bin % width,
                 floats_of(y) + bin * last_dim(&y->shape));
}

static Status run_roi(const RunCtx *c, const void *plan) {
    const RoiPlan *p = plan;
    const Dim *x = p->x->shape.dims;
    TRY(place_rois(c->diag, p->attrs, x[0], x + 1, p->regions, p->batch_indices, c->scratch));
    run_ranges(c, p->ranges, pool_bins, &(RoiJob){p, c->scratch});
    return OK;
}

const Kernel roi_align_step = {.name = "roi align", .seeds = roi_seeds, .plan = plan_roi, .run = run_roi};
