/* Resize, as one pass for each axis that changes. */
#include "ops/image/resize.h"

#include "backend/cpu/steps/step.h"

/* The items are the output's positions along the axis, for each outer index. */
typedef struct {
    AxisView view; /* of the input */
    int64_t length;
    ResizeTable table;
    Ranges ranges;
} Pass;

typedef struct {
    const CpuKernels *kernels;
    const Tensor *x, *y;
    Pass passes[MAX_RANK];
    int count;
} ResizePlan;

static bool resize_seeds(const Node *node) {
    return node->op == &op_Resize && is_f32(node->in[0]) &&
           !same_text(attr_string(node->attrs, "coordinate_transformation_mode", ""), "tf_crop_and_resize");
}

static int64_t pass_size(const Pass *pass) { return pass->view.outer * pass->length * pass->view.inner; }

static void add_pass(PlanCtx *c, ResizePlan *p, Shape *shape, const Resize *resize, int axis) {
    Pass pass = {axis_view(shape, axis), resize->axes[axis].to, resize_table(c->arena, resize, NULL, axis)};
    if (!pass.table.taps) return;
    const double vectors = (double)ceil_div(pass.view.inner, p->kernels->lanes),
                 items = (double)(pass.view.outer * pass.length);
    pass.ranges =
        ranges_for(c->threads, pass.view.outer * pass.length, items * vectors * (double)(pass.table.taps + 1));
    if (p->count) c->scratch_bytes += float_bytes(pass_size(&p->passes[p->count - 1]));
    p->passes[p->count++] = pass;
    shape->dims[axis] = pass.length;
}

static Status plan_resize(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    ResizePlan *p = NEW(c->arena, ResizePlan);
    *plan = p;
    *p = (ResizePlan){kernels_of(c->backend_state), plan_tensor(c, node->in[0]), plan_tensor(c, node->out[0])};
    const InferCtx context = plan_context(c, node);
    Resize resize;
    TRY(resize_resolve(&context, &resize));
    /* Inner axes are the slow ones, so they go when the tensor is smallest. */
    Shape shape = p->x->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (resize.axes[axis].to < resize.axes[axis].from) add_pass(c, p, &shape, &resize, axis);
    for (int axis = shape.rank - 1; axis >= 0; axis--)
        if (resize.axes[axis].to >= resize.axes[axis].from) add_pass(c, p, &shape, &resize, axis);
    return OK;
}

typedef struct {
    const CpuKernels *kernels;
    const Pass *pass;
    float *from, *to;
} PassJob;

static void blend_items(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const PassJob *job = context;
    const Pass *pass = job->pass;
    const int64_t inner = pass->view.inner, taps = pass->table.taps;
    for (int64_t item = first, rows; item < end; item += rows) {
        const int64_t position = item % pass->length;
        rows = min_i64(end - item, pass->length - position);
        job->kernels->blend(&(Blend){{job->to + item * inner, rows, inner, inner},
                                     job->from + item / pass->length * pass->view.length * inner,
                                     inner,
                                     taps,
                                     pass->table.indices + position * taps,
                                     pass->table.weights + position * taps,
                                     .row_step = taps,
                                     .tap_step = 1});
    }
}

static Status run_resize(const RunCtx *c, const void *plan) {
    const ResizePlan *p = plan;
    if (!p->count) copy_bytes(p->y->data, p->x->data, tensor_bytes(p->y));
    PassJob job = {p->kernels, .from = floats_of(p->x)};
    float *spare = c->scratch;
    for (int i = 0; i < p->count; i++, job.from = job.to) {
        job.pass = &p->passes[i];
        job.to = i == p->count - 1 ? floats_of(p->y) : spare;
        if (job.to == spare) spare += pass_size(job.pass);
        run_ranges(c, job.pass->ranges, blend_items, &job);
    }
    return OK;
}

const Kernel resize_step = {.name = "resize", .seeds = resize_seeds, .plan = plan_resize, .run = run_resize};
