/* Resize's ancestors. */
#include "formats/onnx/opsets.h"

enum { RESIZE_ROI = 1, RESIZE_SCALES = 2 };

static bool has_choice(const Draft *d, const char *name, const char *choice, bool is_default) {
    const Attr *attr = attr_find(d->attrs, name);
    return attr ? attr->kind == ATTR_STRING && same_text(attr->string, choice) : is_default;
}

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
    if (has_choice(d, "mode", "nearest", true)) draft_set_attr(d, string_attr("nearest_mode", nearest_mode));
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
    const bool shrinks = has_choice(d, "mode", "nearest", true) && may_scale(scales, -1), grows = may_scale(scales, 1);
    if (shrinks && grows) {
        Value *one = build_scalar(b, DT_F32, 1);
        x = build_asymmetric(d, x, EMIT(b, Min, scales, one), "ceil")[0];
        scales = EMIT(b, Max, scales, one);
    }
    d->out = build_asymmetric(d, x, scales, shrinks && !grows ? "ceil" : "floor");
    return OK;
}

/* Empty tensors stood for omitted inputs. The mode tf_half_pixel_for_nn lay half a pixel past half_pixel, which another
 * way of rounding makes up for. */
Status upgrade_resize_placeholders(Draft *d) {
    for (int i = RESIZE_ROI; i <= RESIZE_SCALES; i++)
        if (is_const(draft_input(d, i)) && !draft_input(d, i)->type.constant->count) draft_set_input(d, i, NULL);

    if (!has_choice(d, "coordinate_transformation_mode", "tf_half_pixel_for_nn", false)) return OK;
    const bool floors = has_choice(d, "nearest_mode", "floor", false);
    if (!has_choice(d, "mode", "nearest", true) ||
        !(floors || has_choice(d, "nearest_mode", "round_prefer_floor", true)))
        return fail_as(
            ERROR_UNSUPPORTED, d->b->diag,
            "tf_half_pixel_for_nn is supported only for the nearest element, by floor or round_prefer_floor");
    draft_set_attr(d, string_attr("coordinate_transformation_mode", "half_pixel"));
    draft_set_attr(d, string_attr("nearest_mode", floors ? "round_prefer_ceil" : "ceil"));
    return OK;
}
