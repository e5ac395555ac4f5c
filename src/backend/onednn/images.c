#include "backend/onednn/images.h"

#include "backend/cpu/steps/image.h"
#include "ops/ops.h"

enum { MOST_SPATIAL = 3, USUAL_SIDE = 64 };

static Array image_array(DType dtype, const Shape *shape) {
    int64_t perm[MAX_RANK];
    channels_first_perm(shape->rank, perm);
    return (Array){dtype, shape_permute(shape, perm), permuted_strides(shape, perm)};
}

/* From the first tap to the last. */
static int64_t window_span(const Node *node, int axis) {
    return (window_kernel(node).items[axis] - 1) * ints_at(attr_ints(node->attrs, "dilations"), axis, 1);
}

static Status layer_window(Diag *diag, const Node *node, const Shape *x, Window *window) {
    return (node->op == &op_ConvTranspose ? window_resolve_transposed : window_resolve)(
        diag, NULL, node->attrs, (Ints){x->dims + 1, x->rank - 2}, window_kernel(node), window);
}

Status describe_images(Diag *diag, const Node *node, const Shape *x, Dim channels, Layer *layer) {
    TRY(layer_window(diag, node, x, &layer->window));
    Shape y = *x;
    for (int i = 0; i < layer->window.rank; i++)
        y.dims[1 + i] = layer->window.axes[i].output;
    y.dims[y.rank - 1] = channels;
    layer->x = image_array(node->in[0]->type.dtype, x);
    layer->y = image_array(node->out[0]->type.dtype, &y);
    return OK;
}

static bool pads_whole_window(const Node *node) {
    const Ints kernel = window_kernel(node), pads = attr_ints(node->attrs, "pads");
    for (int i = 0; i < kernel.count && node->op != &op_ConvTranspose; i++)
        if (max_i64(ints_at(pads, i, 0), ints_at(pads, kernel.count + i, 0)) > window_span(node, i)) return true;
    return false;
}

/* On an empty input oneDNN does nothing at all, though padding alone can give a result. */
const char *window_objection(const Node *node) {
    const Shape *x = &node->in[0]->type.shape;
    if (!node_is_checked(node)) return "an operand's rank is unknown";
    if (!is_channels_last(node->attrs)) return "its channels are not last";
    if (x->rank - 2 > MOST_SPATIAL) return "it has more than three spatial axes";
    if (pads_whole_window(node)) return "a window may hold only padding";
    const char *objection = padding_objection(NULL, node);
    if (objection) return objection;
    const Shape usual = usual_image(node);
    for (int i = 1; i < x->rank - 1; i++) {
        if (dim_is_const(x->dims[i]) && x->dims[i]) continue;
        Shape empty = usual;
        empty.dims[i] = 0;
        Diag unused;
        Window window;
        if (layer_window(&unused, node, &empty, &window) == OK && window.axes[i - 1].output > 0)
            return "its input may be empty while its result is not";
    }
    return NULL;
}

Shape usual_image(const Node *node) {
    Shape x = node->in[0]->type.shape;
    if (!dim_is_const(x.dims[0])) x.dims[0] = 1;
    for (int i = 1; i < x.rank - 1; i++)
        if (!dim_is_const(x.dims[i])) x.dims[i] = USUAL_SIDE + window_span(node, i - 1);
    return x;
}
