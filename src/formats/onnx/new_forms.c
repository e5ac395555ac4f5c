/* The changes between opsets that the table cannot undo by itself. A node that failed its type rule comes here too. */
#include "formats/onnx/fields.h"
#include "formats/onnx/lower.h"
#include "formats/wire/protobuf.h"
#include "ops/math/build.h"
#include "ops/nn/window.h"
#include "ops/shape/operands.h"
#include "ops/shape/reshape.h"
#include "rewrite/rules/match.h"

static Type input_type(const Draft *d, int index) {
    return draft_input(d, index) ? draft_input(d, index)->type : unknown_type();
}

Status downgrade_variadic_broadcast(Draft *d) {
    const Shape first = input_type(d, 0).shape;
    for (int i = 1; i < d->in.count; i++) {
        const Shape other = input_type(d, i).shape;
        bool differs = first.rank != other.rank && first.rank != UNRANKED && other.rank != UNRANKED;
        for (int axis = 0; first.rank == other.rank && axis < first.rank; axis++)
            differs |= dim_conflict(first.dims[axis], other.dims[axis]);
        if (differs) return needs_opset(d, 8, "broadcasting");
    }
    return OK;
}

/* Whether the body is nothing but a Scan of its inputs, as the upgrade makes it. */
static bool is_scan_of_scans(const Node *outer) {
    const Graph *body = outer->bodies[0];
    const Node *inner = body->first;
    bool is = inner->op == &op_Scan && inner->next == body->sink && inner->in_count == outer->in_count &&
              inner->capture_count == outer->capture_count && inner->out_count == outer->out_count &&
              attr_int(outer->attrs, "num_scan_inputs", 0) == node_operand_count(outer);
    for (int i = 0; is && i < inner->in_count; i++)
        is = inner->in[i] == body->inputs.items[i];
    for (int i = 0; is && i < inner->out_count; i++)
        is = body->sink->in[i] == inner->out[i];
    return is;
}

Status downgrade_scan_batches(Draft *d) {
    if (!is_scan_of_scans(d->node)) return needs_opset(d, 9, "a scan without batches");
    const Node *inner = d->node->bodies[0]->first;
    d->attrs = inner->attrs;
    d->bodies = inner->bodies;
    d->in = join_values(d->arena, VALUES(NULL), d->in);
    return OK;
}

/* The mask had the input's type, which is all the same to a Cast. */
Status downgrade_dropout_mask(Draft *d) {
    if (d->out_count < 2) return OK;
    Value *mask = d->node->out[1];
    FOR_EACH_USE (use, mask)
        if (use->user->op != &op_Cast) return needs_opset(d, 10, "a mask of truth values");
    mask->type.dtype = input_type(d, 0).dtype;
    return OK;
}

/* Before then, only an experimental operator took its bounds as inputs. It stays if the source had it. */
Status downgrade_slice_steps(Draft *d) {
    if (bytes_are(proto_bytes(d->node->record, NODE_OP_TYPE), "DynamicSlice")) d->op = "DynamicSlice";
    if (is_filled_with(draft_input(d, 4), 1)) draft_set_input(d, 4, NULL);
    return OK;
}

Status downgrade_gemm_bias(Draft *d) {
    if (!draft_input(d, 2)) draft_set_input(d, 2, build_reals(d->b, input_type(d, 0).dtype, SHAPE(1), &(double){0}));
    return OK;
}

/* Without a rank they stay, as they were in the source: runtimes took them before ONNX did. */
Status downgrade_negative_axes(Draft *d) {
    const int rank = same_text(d->op, "Unsqueeze") ? value_rank(d->node->out[0]) : input_type(d, 0).shape.rank;
    if (rank == UNRANKED) return OK;
    const int64_t axis = attr_int(d->attrs, "axis", 0);
    if (axis < 0) draft_set_attr(d, int_attr("axis", axis + rank));
    const Ints given = attr_ints(d->attrs, "axes");
    int64_t *axes = NEW_ARRAY(d->arena, int64_t, given.count);
    for (int i = 0; i < given.count; i++)
        axes[i] = given.items[i] < 0 ? given.items[i] + rank : given.items[i];
    if (given.count) draft_set_attr(d, ints_attr("axes", (Ints){axes, given.count}));
    return OK;
}

/* Outside training the ratio and the seed mean nothing. */
Status downgrade_dropout_training(Draft *d) {
    if (draft_input(d, 2) && !is_filled_with(draft_input(d, 2), 0)) return needs_opset(d, 12, "training");
    if (d->out_count > 1 && d->node->out[1]->uses && d->b->graph->module->opset >= 12)
        return needs_opset(d, 12, "a mask that is defined outside training");
    draft_drop_attr(d, "seed");
    if (!is_const(draft_input(d, 1))) draft_set_input(d, 1, NULL);
    draft_set_input(d, 2, NULL);
    return OK;
}

Status downgrade_quantize_axis(Draft *d) {
    const Shape scale = input_type(d, 1).shape;
    const bool may_vary = scale.rank > 0 && scale.dims[0] != 1;
    const int64_t source_opset = d->b->graph->module->opset;
    if (may_vary && (!source_opset || source_opset > d->opset)) return needs_opset(d, 13, "a scale for each channel");
    draft_drop_attr(d, "axis");
    return OK;
}

/* They ran over all the axes from `axis` on, which is the same if the later ones have one element. */
Status downgrade_softmax_flattening(Draft *d) {
    const Shape shape = input_type(d, 0).shape;
    const int64_t axis = attr_int(d->attrs, "axis", -1);
    if (axis == -1 || d->node->failure || (d->node->op->flags & OP_PRIVATE)) return OK;
    bool is_same = shape.rank != UNRANKED;
    for (int64_t i = axis + 1 + (axis < 0 ? shape.rank : 0); is_same && i < shape.rank; i++)
        is_same = shape.dims[i] == 1;
    return is_same ? OK : needs_opset(d, FIRST_WITHOUT_FLATTENING, "an inner axis");
}

Status downgrade_empty_axes(Draft *d) {
    draft_set_input(d, 1, unless_empty(draft_input(d, 1)));
    if (draft_input(d, 1)) draft_drop_attr(d, "noop_with_empty_axes");
    return OK;
}

Status downgrade_reshape_zeros(Draft *d) {
    const InferCtx c = node_context(d->b->diag, builder_arena(d->b), d->node);
    if (d->node->failure || reshape_may_copy_zeros(&c)) draft_drop_attr(d, "allowzero");
    return OK;
}

Status downgrade_shape_end(Draft *d) {
    const int rank = input_type(d, 0).shape.rank;
    if (attr_int(d->attrs, "end", 0) >= (rank == UNRANKED ? MAX_RANK : rank)) draft_drop_attr(d, "end");
    return OK;
}

Status downgrade_batch_norm_types(Draft *d) {
    const DType dtype = input_type(d, 0).dtype;
    for (int i = 1; i < d->in.count && dtype; i++)
        if (input_type(d, i).dtype && input_type(d, i).dtype != dtype) return needs_opset(d, 15, "mixing types");
    return OK;
}

Status downgrade_optional_operand(Draft *d) {
    const Type type = input_type(d, 0);
    if (draft_input(d, 0) && (type.is_optional || !type.dtype)) return OK;
    return needs_opset(d, 18, "an operand that is no optional");
}

/* The parts had to be equal. In a source that old they are. */
Status downgrade_split_count(Draft *d) {
    draft_drop_attr(d, "num_outputs");
    draft_set_input(d, 1, unless_empty(draft_input(d, 1)));
    if (draft_input(d, 1) || d->node->failure) return OK;
    const int axis = node_axis(d->node, 0);
    int64_t *sizes = NEW_ARRAY(d->arena, int64_t, d->out_count);
    bool are_known = true, are_equal = true;
    for (int i = 0; i < d->out_count; i++) {
        sizes[i] = axis < 0 ? DIM_UNKNOWN : d->node->out[i]->type.shape.dims[axis];
        are_known &= dim_is_const(sizes[i]);
        are_equal &= i == 0 || dim_equal(sizes[i], sizes[0]);
    }
    if (are_equal || (!are_known && d->b->graph->module->opset < 18)) return OK;
    if (!are_known) return needs_opset(d, 18, "a last part that may be smaller");
    draft_set_input(d, 1, build_ints(d->b, (Ints){sizes, d->out_count}));
    return OK;
}

Status downgrade_grid_rank(Draft *d) {
    const int rank = input_type(d, 0).shape.rank;
    return rank == 4 || rank == UNRANKED ? OK : needs_opset(d, 20, "any rank but 4");
}

/* These attributes bear only on the 8-bit floats. */
Status downgrade_narrow_casts(Draft *d) {
    const DType dtype = d->node->out[0]->type.dtype;
    if (dtype != DT_F8E8M0) draft_drop_attr(d, "round_mode");
    if (!dtype_in(dtype, NARROW_FLOAT_TYPES)) draft_drop_attr(d, "saturate");
    return OK;
}

Status downgrade_float_modulo(Draft *d) {
    if (attr_int(d->attrs, "fmod", 0) || !dtype_is_float(input_type(d, 0).dtype)) return OK;
    return needs_opset(d, 28, "the floored remainder of floats");
}

/* The exponent had the type of the base. */
Status downgrade_pow_types(Draft *d) {
    const DType dtype = input_type(d, 0).dtype;
    if (!dtype || !input_type(d, 1).dtype) return OK;
    Value *given = draft_input(d, 1), *exponent = build_cast(d->b, given, dtype);
    double before, after;
    const bool is_exact =
        exponent == given || (scalar_value(given, &before) && scalar_value(exponent, &after) && before == after);
    if (!is_exact && dtype_in(dtype, HALF_TYPES)) return needs_opset(d, 12, "an exponent that 16 bits may not hold");
    draft_set_input(d, 1, exponent);
    return OK;
}

/* Only a zero point could choose the type. */
Status downgrade_quantized_type(Draft *d) {
    const DType dtype = d->node->out[0]->type.dtype;
    if (!dtype || !attr_int(d->attrs, "output_dtype", 0)) return OK;
    draft_drop_attr(d, "output_dtype");
    if (!draft_input(d, 2))
        draft_set_input(d, 2, EMIT(d->b, Expand, build_scalar(d->b, dtype, 0), EMIT(d->b, Shape, draft_input(d, 1))));
    return OK;
}

/* Both quantizers worked in the type of the scale, and QuantizeLinear's input had it too. */
Status downgrade_scale_type(Draft *d) {
    const DType scale = input_type(d, 1).dtype, x = input_type(d, 0).dtype;
    const bool quantizes = d->node->op == &op_QuantizeLinear;
    const char *name = quantizes ? "precision" : "output_dtype";
    if (attr_int(d->attrs, name, 0) == scale) draft_drop_attr(d, name);
    if (!quantizes || !scale || !x || x == scale || (x == DT_I32 && d->opset < 19)) return OK;
    return d->b->graph->module->opset < 23 ? OK : needs_opset(d, 23, "a scale of another type than the input");
}

/* Under ceil_mode, ONNX's inference counted a last window that starts in the padding, though no runtime computes it.
 * Where there is one, pads that end with the real last window leave no doubt. */
Status downgrade_last_window(Draft *d) {
    const Shape shape = input_type(d, 0).shape;
    if (d->node->failure || shape.rank < 3 || !attr_int(d->attrs, "ceil_mode", 0)) return OK;
    Window window;
    TRY(window_resolve(d->b->diag, NULL, d->attrs, spatial_dims(&shape), attr_ints(d->attrs, "kernel_shape"), &window));
    int64_t *pads = NEW_ARRAY(d->arena, int64_t, 2 * window.rank);
    bool is_in_doubt = false;
    for (int i = 0; i < window.rank; i++) {
        const WindowAxis *axis = &window.axes[i];
        if (!dim_is_const(axis->input)) return OK;
        const int64_t reach = (axis->output - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
        const int64_t overhang = reach - axis->pad_before - axis->input;
        if (overhang > axis->pad_after && attr_int(d->attrs, "count_include_pad", 0)) return OK;
        if (overhang >= axis->kernel) return OK; /* ONNX Runtime refuses such pads, even around a dilated window */
        is_in_doubt |= overhang < axis->pad_after;
        pads[i] = axis->pad_before;
        pads[window.rank + i] = max_i64(overhang, 0);
    }
    if (!is_in_doubt) return OK;
    draft_drop_attr(d, "ceil_mode");
    draft_drop_attr(d, "auto_pad");
    draft_set_attr(d, ints_attr("pads", (Ints){pads, 2 * window.rank}));
    return OK;
}

Status downgrade_gemm_rank(Draft *d) {
    const int rank = input_type(d, 0).shape.rank;
    const bool is_matrix = rank == UNRANKED ? d->b->graph->module->opset < 29 : rank == 2;
    return is_matrix || d->node->failure ? OK : needs_opset(d, 29, "a first factor that is no matrix");
}

/* ONNX's checker fails on the default. */
Status downgrade_variance_axes(Draft *d) {
    static const int64_t usual[] = {0, 2, 3};
    if (!attr_find(d->attrs, "axes")) draft_set_attr(d, ints_attr("axes", (Ints){usual, COUNT_OF(usual)}));
    return OK;
}
