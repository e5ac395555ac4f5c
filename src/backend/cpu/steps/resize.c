/* Resize, as one pass for each axis that changes. */
#include "ops/image/resize.h"

#include "backend/cpu/steps/passes.h"

/* The items are the output's positions along the axis, for each outer index. */
typedef struct {
    AxisView view; /* of the input */
    int64_t length;
    ResizeTable table;
} ResizePass;

static bool resize_seeds(const Node *node) {
    return node->op == &op_Resize && is_f32(node->in[0]) &&
           !same_text(attr_string(node->attrs, "coordinate_transformation_mode", ""), "tf_crop_and_resize");
}

static void blend_items(const void *context, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const PassJob *job = context;
    const ResizePass *pass = job->details;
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

static void add_pass(PlanCtx *c, Passes *p, Shape *shape, const Resize *resize, int axis) {
    const ResizePass pass = {axis_view(shape, axis), resize->axes[axis].to, resize_table(c->arena, resize, NULL, axis)};
    if (!pass.table.taps) return;
    const int64_t items = pass.view.outer * pass.length, vectors = ceil_div(pass.view.inner, p->kernels->lanes);
    const Ranges ranges =
        ranges_for(c->threads, items, (double)items * (double)vectors * (double)(pass.table.taps + 1));
    append_pass(c, p, (Pass){arena_copy(c->arena, &pass, sizeof pass), ranges, items * pass.view.inner});
    shape->dims[axis] = pass.length;
}

static Status plan_resize(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    (void)compiled;
    const Node *node = region->seed;
    Passes *p = NEW(c->arena, Passes);
    *plan = p;
    *p = start_passes(c, node, blend_items);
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

const Kernel resize_step = {.name = "resize", .seeds = resize_seeds, .plan = plan_resize, .run = run_passes};
