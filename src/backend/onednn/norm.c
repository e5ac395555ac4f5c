/* Norms and softmax. */
#include "backend/cpu/steps/step.h"
#include "backend/onednn/layer.h"
#include "ops/norm/moments.h"

static bool norm_seeds(const Node *node) {
    return node->op == &op_LayerNormalization || node->op == &op_RMSNormalization ||
           node->op == &op_InstanceNormalization;
}

static bool fills_row(const Value *operand, const Shape *x, int axis) {
    const Shape *shape = &operand->type.shape;
    bool fills = is_f32(operand) && shape->rank >= x->rank - axis;
    for (int i = 1; fills && i <= shape->rank; i++)
        fills = dim_equal(shape->dims[shape->rank - i], x->rank - i >= axis ? x->dims[x->rank - i] : 1);
    return fills;
}

static const char *norm_objects(const void *library, const Node *node) {
    (void)library;
    if (!is_f32(node->in[0])) return "it is not on f32";
    if (node->out_count > 1) return "it gives its statistics";
    if (node->op == &op_InstanceNormalization)
        return is_channels_last(node->attrs) ? NULL : "its channels are not last";
    const Shape *x = &node->in[0]->type.shape;
    for (int i = 1; i < node->in_count; i++)
        if (node->in[i] && !fills_row(node->in[i], x, axis_among(node, x->rank, -1)))
            return "its scale or bias is not one f32 for each element of a row";
    return NULL;
}

static Status plan_norm(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const Node *node = region->seed;
    const Shape *x = &plan_tensor(c, node->in[0])->shape;
    Layer layer = {.epsilon = norm_epsilon(node->attrs)};
    if (node->op == &op_InstanceNormalization) {
        const int64_t channels = last_dim(x), pixels = shape_span(x, 1, x->rank - 1);
        layer.kind = LAYER_INSTANCE_NORM;
        layer.x = (Array){DT_F32, SHAPE(x->dims[0], channels, pixels), {{pixels * channels, 1, channels}}};
    } else {
        const int axis = axis_among(node, x->rank, -1);
        layer.kind = node->op == &op_RMSNormalization ? LAYER_RMS_NORM : LAYER_NORM;
        layer.x = dense_array(DT_F32, SHAPE(shape_span(x, 0, axis), shape_span(x, axis, x->rank)));
    }
    layer.weights = dense_array(DT_F32, SHAPE(layer.x.shape.dims[1]));
    layer.y = layer.x;
    return plan_layer(c, region, compiled, &layer, plan);
}

static bool softmax_seeds(const Node *node) { return node->op == &op_Softmax || node->op == &op_LogSoftmax; }

static const char *softmax_objects(const void *library, const Node *node) {
    (void)library;
    if (node->op == &op_LogSoftmax) return "oneDNN loses the digits of results near 0";
    return is_f32(node->in[0]) ? NULL : "it is not on f32";
}

static Status plan_softmax(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const Node *node = region->seed;
    const Shape *x = &plan_tensor(c, node->in[0])->shape;
    const AxisView view = axis_view(x, axis_among(node, x->rank, -1));
    const Array rows = dense_array(DT_F32, (Shape){view.inner > 1 ? 3 : 2, {view.outer, view.length, view.inner}});
    Layer layer = {LAYER_SOFTMAX, rows, .y = rows};
    return plan_layer(c, region, compiled, &layer, plan);
}

const Kernel onednn_norm_step = {"norm", norm_seeds, NULL, NULL, compile_layer, plan_norm, run_layer, norm_objects};
const Kernel onednn_softmax_step = {"softmax",     softmax_seeds, NULL,      NULL,
                                    compile_layer, plan_softmax,  run_layer, softmax_objects};
