/* Convolutions, transposed convolutions and matrix products, on floats and on bytes. */
#include "backend/cpu/steps/image.h"
#include "backend/cpu/steps/rescaling.h"
#include "backend/onednn/images.h"
#include "backend/onednn/layer.h"
#include "ops/quant/coded_matrix.h"
#include "ops/shape/packing.h"
#include "ops/shape/transpose.h"

/* oneDNN passes sums through f32, which holds so many products of bytes exactly. */
enum { MOST_EXACT_PRODUCTS = (1 << 24) / (UINT8_MAX * -INT8_MIN), USUAL_ROWS = 128 };

static bool is_matmul(const Node *node) { return node->op == &op_MatMul || node->op == &op_MatMulInteger; }

static bool conv_seeds(const Node *node) {
    return node->op == &op_Conv || node->op == &op_ConvTranspose || node->op == &op_ConvInteger;
}

/* The Transpose of a MatMul's right-hand matrices, which becomes their strides; NULL if there is none. */
static const Node *matrix_transpose(const Node *node) {
    const Node *producer = node->in[PRODUCT_W]->producer;
    if (node->op != &op_MatMul || !producer || !is_own_transpose(producer, node->in[PRODUCT_W])) return NULL;
    const int rank = value_rank(producer->in[0]);
    int64_t perm[MAX_RANK];
    Diag unused;
    transpose_perm(&unused, producer->attrs, rank, perm);
    bool swaps = rank >= 2 && perm[rank - 1] == rank - 2;
    for (int i = 0; i < rank - 2; i++)
        swaps &= perm[i] == i;
    return swaps ? producer : NULL;
}

/* The weights before that Transpose, and before a Cast that is left to packing. */
static const Value *stored_weights(const Node *node) {
    const Value *weights = matrix_transpose(node) ? matrix_transpose(node)->in[0] : node->in[PRODUCT_W];
    return producer_if(weights, &op_Cast) && is_left_to_packing(weights) ? weights->producer->in[0] : weights;
}

static bool takes_weights(const Region *region, const Node *producer) {
    return producer == matrix_transpose(region->seed) ||
           (producer->op == &op_Cast && is_left_to_packing(producer->out[0]) &&
            producer->in[0] == stored_weights(region->seed));
}

/* The weights as the step reads them. */
static const Value *weights_in(const Region *region) {
    const Value *weights = region->seed->in[PRODUCT_W];
    while (region_has(region, weights->producer))
        weights = weights->producer->in[0];
    return weights;
}

static bool are_turned(const Node *node, const Value *weights) {
    return matrix_transpose(node) && weights != node->in[PRODUCT_W];
}

static bool is_packed(const Node *node, const Value *weights) {
    return is_weight(weights) && (!is_matmul(node) || value_rank(weights) == 2);
}

static const Value *zero_point_of(const Node *node) {
    const Value *zero = is_on_bytes(node) ? node_input(node, PRODUCT_X_ZERO) : NULL;
    return zero && is_weight(zero) && !tensor_int(zero->type.constant, 0) ? NULL : zero;
}

static void swap_axes(Array *array, int first) {
    const Array old = *array;
    for (int i = 0; i < 2; i++) {
        array->shape.dims[first + i] = old.shape.dims[first + 1 - i];
        array->strides.of[first + i] = old.strides.of[first + 1 - i];
    }
}

/* With leading axes of size 1, up to this rank. */
static Array matrices(DType dtype, const Shape *shape, int rank) {
    Shape full = {rank};
    for (int i = 0; i < rank; i++)
        full.dims[i] = i < rank - shape->rank ? 1 : shape->dims[i - rank + shape->rank];
    return dense_array(dtype, full);
}

/* As [groups,] outputs, inputs, taps. */
static Array filter_array(const Node *node, DType dtype) {
    Shape shape = *conv_filter(node);
    const int64_t groups = conv_groups(node);
    Diag unused;
    if (groups > 1) shape_splice(&unused, &shape, 0, 1, INTS(groups, shape.dims[0] / groups));
    Array filter = dense_array(dtype, shape);
    if (node->op == &op_ConvTranspose) swap_axes(&filter, groups > 1);
    return filter;
}

/* For constant weights. Rounding the input costs a depthwise convolution more than bf16 saves it. */
static Status describe_product(Diag *diag, const Library *library, const Node *node, const Value *weights,
                               const Shape *x, Layer *layer) {
    const DType dtype = is_on_bytes(node) ? DT_I8 : DT_F32;
    *layer = (Layer){.packs_weights = true,
                     .is_bf16 = library->uses_bf16 && dtype == DT_F32 && (is_matmul(node) || !is_depthwise(node))};
    if (!is_matmul(node)) {
        layer->kind = node->op == &op_ConvTranspose ? LAYER_TRANSPOSED_CONV : LAYER_CONV;
        layer->weights = filter_array(node, dtype);
        return describe_images(diag, node, x, last_dim(&node->out[0]->type.shape), layer);
    }
    layer->kind = LAYER_MATMUL;
    layer->weights = dense_array(dtype, weights->type.shape);
    if (are_turned(node, weights)) swap_axes(&layer->weights, 0);
    const int64_t rows = shape_span(x, 0, x->rank - 1);
    layer->x = dense_array(node->in[PRODUCT_X]->type.dtype, SHAPE(rows, layer->weights.shape.dims[0]));
    layer->y = dense_array(node->out[0]->type.dtype, SHAPE(rows, layer->weights.shape.dims[1]));
    return OK;
}

static Status describe_usual_product(const Library *library, const Node *node, const Value *weights, Layer *layer) {
    Shape x = node->in[PRODUCT_X]->type.shape;
    if (is_matmul(node)) {
        const Dim rows = shape_product(NULL, &x, 0, x.rank - 1);
        x = SHAPE(dim_is_const(rows) ? rows : USUAL_ROWS, 1);
    } else {
        x = usual_image(node);
        const Shape *filter = conv_filter(node);
        x.dims[x.rank - 1] = node->op == &op_ConvTranspose ? filter->dims[0] : filter->dims[1] * conv_groups(node);
    }
    Diag unused;
    const Status status = describe_product(&unused, library, node, weights, &x, layer);
    layer->has_zero_point = zero_point_of(node);
    return status;
}

static const char *kernel_objection(const Library *library, const Node *node, const Value *weights) {
    Layer layer;
    Choice choice = {0};
    Status status = describe_usual_product(library, node, weights, &layer);
    layer.threads = 1;
    if (status == OK && !shape_span(&layer.y.shape, 0, layer.y.shape.rank)) return "its result is empty";
    if (status == OK) status = library->plugin->choose(&layer, &choice);
    library->plugin->release(choice.primitive);
    if (status == OK && !choice.is_reference) return NULL;
    return is_on_bytes(node) ? "oneDNN has no fast kernel for it on this processor whose sums cannot saturate"
                             : "oneDNN has no fast kernel for it on this processor";
}

static const char *byte_objection(const Node *node) {
    if (!is_integer_product(node, node->op))
        return "it is no product of bytes with one zero point by one constant filter or matrix";
    if (!weights_fit_bytes(node)) return "its weights, less their zero points, are not all signed bytes";
    const Tensor *w = node->in[PRODUCT_W]->type.constant;
    if (w->count / w->shape.dims[is_matmul(node)] > MOST_EXACT_PRODUCTS && !sums_become_floats(node))
        return "oneDNN would round its largest sums";
    return NULL;
}

/* oneDNN reads no output padding, but a window that starts in the padding after the last one amounts to the same. */
static bool pads_beyond_stride(const Library *library, const Node *node) {
    Layer layer;
    bool is_beyond = describe_usual_product(library, node, node->in[PRODUCT_W], &layer) != OK;
    for (int i = 0; i < layer.window.rank; i++)
        is_beyond |= layer.window.axes[i].pad_after <= -layer.window.axes[i].stride;
    return is_beyond;
}

static const char *conv_objects(const void *library, const Node *node) {
    const Value *weights = node->in[PRODUCT_W];
    if (!is_on_bytes(node) && !is_f32(node->in[PRODUCT_X])) return "it is not on f32";
    if (!is_weight(weights)) return "its weights are computed";
    if (!weights->type.constant->count) return "its weights are empty";
    const char *objection = is_on_bytes(node) ? byte_objection(node) : NULL;
    if (objection || (objection = window_objection(node))) return objection;
    if (node->op == &op_ConvTranspose && pads_beyond_stride(library, node))
        return "its result reaches a whole stride past its windows";
    return kernel_objection(library, node, weights);
}

static const char *matmul_objects(const void *library, const Node *node) {
    const Value *x = node->in[PRODUCT_X], *weights = node->in[PRODUCT_W];
    const char *objection = is_on_bytes(node) ? byte_objection(node) : NULL;
    if (objection) return objection;
    if (!is_on_bytes(node) && !(is_f32(x) && is_f32(weights))) return "it is not on f32";
    if (match_coded_matrix(node, &(CodedMatrix){0})) return "its weights stay in 4 or 8 bits";
    if (value_rank(x) < 2 || value_rank(weights) < 2) return "an operand is a vector";
    const Dim depth = dim_is_const(last_dim(&x->type.shape)) ? last_dim(&x->type.shape)
                                                             : weights->type.shape.dims[value_rank(weights) - 2];
    if (!dim_is_const(depth) || !depth) return "its depth may be 0";
    weights = stored_weights(node);
    return is_packed(node, weights) ? kernel_objection(library, node, weights) : NULL;
}

static const void *compile_product(CompileCtx *c, const Region *region) {
    const Node *node = region->seed;
    LayerStep *step = NEW(c->arena, LayerStep);
    *step = (LayerStep){node->in[PRODUCT_X], weights_in(region), .zero_point = zero_point_of(node),
                        .post_ops = post_ops_of(region)};
    step->bias = step->post_ops.bias;
    if (!is_packed(node, step->weights)) return step;
    Layer layer;
    describe_usual_product(c->backend_state, node, step->weights, &layer);
    complete_layer(step, &layer);
    layer.threads = c->threads;
    step->packed = pack_layer_weights(c, node, step->weights, &layer);
    step->weights = NULL;
    return step;
}

static Layer describe_batches(const PlanCtx *c, const Node *node, const LayerStep *step) {
    const Shape *y = &plan_tensor(c, node->out[0])->shape;
    Layer layer = {LAYER_MATMUL, matrices(DT_F32, &plan_tensor(c, step->x)->shape, y->rank),
                   matrices(DT_F32, &plan_tensor(c, step->weights)->shape, y->rank), .y = dense_array(DT_F32, *y)};
    if (are_turned(node, step->weights)) swap_axes(&layer.weights, y->rank - 2);
    return layer;
}

static Status plan_product(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const LayerStep *step = compiled;
    const Node *node = region->seed;
    const Shape *x = &plan_tensor(c, step->x)->shape;
    Layer layer;
    if (step->packed)
        TRY(describe_product(c->diag, c->backend_state, node, weights_in(region), x, &layer));
    else
        layer = describe_batches(c, node, step);
    layer.has_zero_point = step->zero_point;
    const Tensor *walked = plan_tensor(c, node->op == &op_ConvTranspose ? step->x : node->out[0]);
    const int64_t depth = is_matmul(node) ? last_dim(x) : shape_span(conv_filter(node), 1, x->rank);
    c->flops = 2 * (double)walked->count * (double)depth;
    return plan_layer(c, region, step, &layer, plan);
}

const Kernel onednn_conv_step = {"conv",          conv_seeds,   NULL,      takes_post_op,
                                 compile_product, plan_product, run_layer, conv_objects};
const Kernel onednn_matmul_step = {"matmul",        is_matmul,    takes_weights, takes_post_op,
                                   compile_product, plan_product, run_layer,     matmul_objects};
