#include "ir/walk.h"
#include "ops/control/body.h"
#include "ops/control/iteration.h"
#include "ops/ops.h"

static BodyLayout scan_layout(Attrs attrs, int in_count) {
    return (BodyLayout){.in_count = in_count, .carried_count = in_count - (int)attr_int(attrs, "num_scan_inputs", 0)};
}

static Status check_list(const InferCtx *c, const char *name, int count, bool holds_flags) {
    const Ints list = attr_ints(c->attrs, name);
    if (list.count && list.count != count) return fail(c->diag, "%s has %d entries, not %d", name, list.count, count);
    for (int i = 0; i < list.count && holds_flags; i++)
        if (list.items[i] != 0 && list.items[i] != 1)
            return fail(c->diag, "%s holds %" PRId64 ", which is neither 0 nor 1", name, list.items[i]);
    return OK;
}

/* Takes the scanned axis out of a shape, and holds its size to the length that the other inputs have. */
static Status take_scanned_axis(Diag *diag, Attrs attrs, int scanned, Shape *shape, int *axis, Dim *length) {
    TRY(checked_axis(diag, ints_at(attr_ints(attrs, "scan_input_axes"), scanned, 0), shape->rank, axis));
    const Dim size = shape->dims[*axis];
    if (dim_conflict(size, *length))
        return fail(diag, "the scanned inputs have lengths %" PRId64 " and %" PRId64, *length, size);
    if (*length == DIM_UNKNOWN || dim_is_const(size)) *length = size;
    return shape_splice(diag, shape, *axis, 1, (Ints){0});
}

static Status scan_infer(InferCtx *c) {
    const int64_t scanned_count = attr_int(c->attrs, "num_scan_inputs", 0);
    if (scanned_count < 1 || scanned_count > c->in_count)
        return fail(c->diag, "num_scan_inputs is %" PRId64 ", but it has %d inputs", scanned_count, c->in_count);
    TRY(check_inputs_given(c, 0));
    TRY(check_list(c, "scan_input_axes", (int)scanned_count, false));
    TRY(check_list(c, "scan_input_directions", (int)scanned_count, true));

    const BodyLayout layout = scan_layout(c->attrs, c->in_count);
    Type *in = NEW_ARRAY(c->arena, Type, c->in_count);
    Dim length = DIM_UNKNOWN;
    for (int i = layout.carried_count, axis; i < c->in_count; i++) {
        if (c->in[i]->dtype && !is_plain_tensor(c->in[i])) return fail(c->diag, "input %d is not a tensor", i);
        in[i] = tensor_type(c->in[i]->dtype, c->in[i]->shape);
        if (is_ranked(&in[i]))
            TRY(take_scanned_axis(c->diag, c->attrs, i - layout.carried_count, &in[i].shape, &axis, &length));
    }

    const Type *results;
    TRY(infer_iterations(c, layout, in, &results));
    TRY(check_list(c, "scan_output_axes", c->out_count - layout.carried_count, false));
    TRY(check_list(c, "scan_output_directions", c->out_count - layout.carried_count, true));
    const Ints axes = attr_ints(c->attrs, "scan_output_axes");
    for (int i = layout.carried_count; i < c->out_count; i++)
        TRY(infer_stacked(c, i, &results[i], length, ints_at(axes, i - layout.carried_count, 0)));
    return OK;
}

static void copy_slice(const Tensor *slice, const Tensor *whole, int axis, int64_t index) {
    if (!slice->count) return;
    const AxisView view = axis_view(&whole->shape, axis);
    copy_strided(&SHAPE(view.outer, view.inner), tensor_element_size(whole), slice->data, (Strides){{view.inner, 1}},
                 tensor_at(whole, index * view.inner), (Strides){{view.length * view.inner, 1}});
}

static Status scan_eval(EvalCtx *c) {
    Iterations run = iterations_start(c, scan_layout(c->attrs, c->in_count));
    const int first = run.layout.carried_count;
    int *axes = NEW_ARRAY(c->scratch, int, c->in_count);
    Dim length = DIM_UNKNOWN;
    for (int i = first; i < c->in_count; i++) {
        if (c->in[i]->is_sequence || c->in[i]->is_absent) return fail(c->diag, "input %d is not a tensor", i);
        Shape shape = c->in[i]->shape;
        TRY(take_scanned_axis(c->diag, c->attrs, i - first, &shape, &axes[i], &length));
        if (length) TRY(tensor_allocate(c->diag, c->scratch, c->in[i]->dtype, &shape, &run.in[i]));
    }

    const Ints reversed = attr_ints(c->attrs, "scan_input_directions");
    while (run.count < length) {
        for (int i = first; i < c->in_count; i++)
            copy_slice(&run.in[i], c->in[i], axes[i],
                       ints_at(reversed, i - first, 0) ? length - 1 - run.count : run.count);
        TRY(iterations_step(&run));
    }
    return iterations_finish(&run, attr_ints(c->attrs, "scan_output_axes"),
                             attr_ints(c->attrs, "scan_output_directions"));
}

const OpDef op_Scan = {.name = "Scan",
                       .signature = "_* -> _*",
                       .attrs = "num_scan_inputs:i! scan_input_axes:I scan_input_directions:I scan_output_axes:I "
                                "scan_output_directions:I",
                       .bodies = "body",
                       .flags = OP_SIZES_OUTPUTS,
                       .infer = scan_infer,
                       .eval = scan_eval};
