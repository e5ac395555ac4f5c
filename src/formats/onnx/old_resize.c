/* Resize's ancestors, both ways. */
#include "formats/onnx/opsets.h"
#include "rewrite/rules/match.h"

enum { RESIZE_ROI = 1, RESIZE_SCALES = 2, RESIZE_SIZES = 3 };
enum { FIRST_WITH_RESIZE = 10 };

Status upgrade_upsample_scales(Draft *d) {
    const Attr *height, *width;
    TRY(draft_take_attr(d, "height_scale", ATTR_FLOAT, &height));
    TRY(draft_take_attr(d, "width_scale", ATTR_FLOAT, &width));
    if (!height || !width) return OK;
    const float scales[] = {1, 1, height->real, width->real};
    draft_set_attr(
        d, (Attr){"scales", ATTR_FLOATS, COUNT_OF(scales), .floats = arena_copy(d->arena, scales, sizeof scales)});
    return OK;
}

static Value **build_asymmetric(Draft *d, Value *x, Value *scales, const char *nearest_mode) {
    draft_set_attr(d, string_attr("coordinate_transformation_mode", "asymmetric"));
    if (draft_has_choice(d, "mode", "nearest", true)) draft_set_attr(d, string_attr("nearest_mode", nearest_mode));
    return build_outputs(d->b, &op_Resize, d->attrs, VALUES(x, NULL, scales), d->out_count);
}

Status upgrade_upsample_to_resize(Draft *d) {
    d->out = build_asymmetric(d, draft_input(d, 0), draft_input(d, 1), "floor");
    return OK;
}

/* Whether some scale may lie on that side of 1. */
static bool may_scale(const Value *scales, int sign) {
    if (!is_const(scales) || scales->type.dtype != DT_F32) return true;
    for (int64_t i = 0; i < scales->type.constant->count; i++)
        if ((tensor_real(scales->type.constant, i) - 1) * sign > 0) return true;
    return false;
}

/* The nearest element was found by rounding up along the axes that shrink, and down along those that grow. */
Status upgrade_resize_coordinates(Draft *d) {
    Builder *b = d->b;
    Value *x = draft_input(d, 0), *scales = draft_input(d, 1);
    const bool shrinks = draft_has_choice(d, "mode", "nearest", true) && may_scale(scales, -1),
               grows = may_scale(scales, 1);
    if (shrinks && grows) {
        Value *one = build_scalar(b, DT_F32, 1);
        x = build_asymmetric(d, x, EMIT(b, Min, scales, one), "ceil")[0];
        scales = EMIT(b, Max, scales, one);
    }
    d->out = build_asymmetric(d, x, scales, shrinks && !grows ? "ceil" : "floor");
    return OK;
}

/* Undoes the two steps that the upgrade builds for scales on both sides of 1, if they are still there. */
static bool join_directions(Draft *d) {
    const Node *shrink = producer_if(draft_input(d, 0), &op_Resize), *most = producer_if(draft_input(d, 2), &op_Max);
    const Node *least = shrink ? producer_if(node_input(shrink, RESIZE_SCALES), &op_Min) : NULL;
    if (!most || !least || most->in_count != 2 || least->in_count != 2 || most->in[0] != least->in[0]) return false;
    const Attrs rounding_up = attrs_with(d->arena, d->node->attrs, string_attr("nearest_mode", "ceil"));
    if (!attrs_equal(shrink->attrs, rounding_up) || !is_filled_with(most->in[1], 1) || !is_filled_with(least->in[1], 1))
        return false;
    draft_set_input(d, 0, shrink->in[0]);
    draft_set_input(d, RESIZE_SCALES, most->in[0]);
    return true;
}

static bool rounds_as_before(Draft *d) {
    if (draft_has_choice(d, "nearest_mode", "ceil", false)) return !may_scale(draft_input(d, RESIZE_SCALES), 1);
    if (!draft_has_choice(d, "nearest_mode", "floor", false)) return false;
    /* Upsample's scales are never below 1. */
    return d->opset < FIRST_WITH_RESIZE || join_directions(d) || !may_scale(draft_input(d, RESIZE_SCALES), -1);
}

Status downgrade_resize_coordinates(Draft *d) {
    if (!draft_has_choice(d, "coordinate_transformation_mode", "asymmetric", false) || draft_input(d, RESIZE_SIZES) ||
        !(draft_has_choice(d, "mode", "nearest", true) ? rounds_as_before(d)
                                                       : draft_has_choice(d, "mode", "linear", false)))
        return needs_opset(d, FIRST_WITH_RESIZE + 1, "this way of resizing");
    draft_drop_attr(d, "coordinate_transformation_mode");
    draft_drop_attr(d, "nearest_mode");
    draft_set_input(d, 1, draft_input(d, RESIZE_SCALES));
    d->in.count = 2;
    if (d->opset < FIRST_WITH_RESIZE) d->op = "Upsample";
    return OK;
}

/* Empty tensors stood for omitted inputs. The mode tf_half_pixel_for_nn lay half a pixel past half_pixel, which another
 * way of rounding makes up for. */
Status upgrade_resize_placeholders(Draft *d) {
    for (int i = RESIZE_ROI; i <= RESIZE_SCALES; i++)
        draft_set_input(d, i, unless_empty(draft_input(d, i)));

    if (!draft_has_choice(d, "coordinate_transformation_mode", "tf_half_pixel_for_nn", false)) return OK;
    const bool floors = draft_has_choice(d, "nearest_mode", "floor", false);
    if (!draft_has_choice(d, "mode", "nearest", true) ||
        !(floors || draft_has_choice(d, "nearest_mode", "round_prefer_floor", true)))
        return fail_as(
            ERROR_UNSUPPORTED, d->b->diag,
            "tf_half_pixel_for_nn is supported only for the nearest element, by floor or round_prefer_floor");
    draft_set_attr(d, string_attr("coordinate_transformation_mode", "half_pixel"));
    draft_set_attr(d, string_attr("nearest_mode", floors ? "round_prefer_ceil" : "ceil"));
    return OK;
}

Status downgrade_resize_placeholders(Draft *d) {
    for (int i = RESIZE_ROI; i <= RESIZE_SCALES; i++)
        if (!draft_input(d, i)) draft_set_input(d, i, build_reals(d->b, DT_F32, SHAPE(0), NULL));
    return OK;
}
