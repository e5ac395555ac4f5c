#include "rewrite/rules/layer.h"

#include <fenv.h>
#include <math.h>

enum { MAX_CHANNELS = 1 << 24 };

static void describe_convolution(Layer *layer) {
    const Node *node = layer->node;
    const int axis = is_channels_last(node->attrs) ? value_rank(node->out[0]) - 1 : 1;
    const Channels whole = {axis, .weight_axis = 0, .groups = 1};
    const Channels grouped = {axis, .weight_axis = 1, .groups = attr_int(node->attrs, "group", 1)};
    layer->in = node->op == &op_Conv ? grouped : whole;
    layer->out = node->op == &op_Conv ? whole : grouped;
}

static bool describe_product(Layer *layer) {
    const Node *node = layer->node;
    const int rank = value_rank(node->in[0]), column = !attr_int(node->attrs, "transB", 0);
    if (rank < 1 || value_rank(node->in[1]) != 2) return false;
    layer->in = (Channels){rank - 1 - (attr_int(node->attrs, "transA", 0) && rank > 1), 0, 1 - column, 1};
    layer->out = (Channels){rank - 1, 0, column, 1};
    return true;
}

static bool is_channel_norm(const Node *node) {
    if (node->op == &op_BatchNormalization) return !attr_int(node->attrs, "training_mode", 0);
    return node->op == &op_InstanceNormalization || node->op == &op_GroupNormalization;
}

static bool describe_norm(Layer *layer) {
    const int rank = value_rank(layer->node->out[0]), axis = is_channels_last(layer->node->attrs) ? rank - 1 : 1;
    layer->in = (Channels){axis, .weight_axis = -1};
    layer->out = (Channels){axis, .weight_axis = 0, .groups = 1};
    return rank >= 2;
}

bool match_layer(const Value *result, Layer *layer) {
    Node *node = result->producer;
    if (!node || node->failure || !is_ranked(&result->type)) return false;
    *layer = (Layer){node, node_input(node, 2)};
    if (node->op == &op_Add) {
        Value *product = NULL;
        layer->bias = constant_operand(node, &product);
        node = layer->node = sole_producer(product, &op_MatMul);
        if (!node || !has_type_of(product, result)) return false;
    }
    if (node->op == &op_Conv || node->op == &op_ConvTranspose)
        describe_convolution(layer);
    else if (node->op == &op_Gemm || node->op == &op_MatMul ? !describe_product(layer)
                                                            : !is_channel_norm(node) || !describe_norm(layer))
        return false;
    layer->in.count = node->in[0]->type.shape.dims[layer->in.axis];
    layer->out.count = result->type.shape.dims[layer->out.axis];
    const Shape *weights = &node->in[1]->type.shape;
    return shape_is_static(weights) && shape_product(NULL, weights, 0, weights->rank) > 0 &&
           dim_is_const(layer->out.count) && layer->out.count <= MAX_CHANNELS;
}

double *channel_values(Arena *arena, const Value *constant, const Value *tensor, Channels channels) {
    const Shape *whole = &tensor->type.shape;
    if (!is_const(constant) || !shape_fits_within(&constant->type.shape, whole)) return NULL;
    const Tensor *given = constant->type.constant;
    const int own_axis = channels.axis - (whole->rank - given->shape.rank);
    const int64_t count = channels.count, length = own_axis < 0 ? 1 : given->shape.dims[own_axis];
    if (given->count != length) return NULL;
    double *values = NEW_ARRAY(arena, double, count);
    load_reals(given->dtype, given->data, length != 1, count, values);
    return values;
}

double *layer_bias(Arena *arena, const Layer *layer) {
    const Node *node = layer->node;
    const double beta = attr_float(node->attrs, "beta", 1);
    if (!layer->bias || beta == 0) return NEW_ARRAY(arena, double, layer->out.count);
    if (node->op != &op_Gemm && node->op != &op_MatMul)
        return is_const(layer->bias) ? tensor_reals(arena, layer->bias->type.constant) : NULL;
    double *bias = channel_values(arena, layer->bias, node->out[0], layer->out);
    for (int64_t i = 0; bias && i < layer->out.count; i++)
        bias[i] *= beta;
    return bias;
}

/* Weights in a mapped file may be unaligned. */
typedef float LooseFloat __attribute__((aligned(1)));
typedef float LooseFloats __attribute__((vector_size(16), aligned(1)));

/* `step` is 1 for a factor for each element, and 0 for one in all. */
static inline void multiply_floats(LooseFloat *y, const LooseFloat *x, const float *factors, int step, int64_t count) {
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        const LooseFloats given = *(const LooseFloats *)(x + i);
        *(LooseFloats *)(y + i) = step ? given * *(const LooseFloats *)(factors + i) : given * factors[0];
    }
    for (; i < count; i++)
        y[i] = x[i] * factors[i * step];
}

/* The first of the channels that a row of the weights' axis_view() meets. */
static int64_t first_channel(AxisView view, Channels channels, int64_t row) {
    return row / (view.outer / channels.groups) * view.length;
}

/* False if a product overflows. The processor's flag tells, so the weights are read only once. */
static bool scale_f32(Arena *arena, const Tensor *from, Channels channels, const double *factors, const Tensor *to) {
    const AxisView view = axis_view(&from->shape, channels.weight_axis);
    float *narrowed = NEW_ARRAY(arena, float, channels.count);
    store_reals(DT_F32, narrowed, channels.count, factors);
    feclearexcept(FE_OVERFLOW);
    for (int64_t row = 0; row < view.outer; row++) {
        const float *own = narrowed + first_channel(view, channels, row);
        const LooseFloat *x = (const LooseFloat *)from->data + row * view.length * view.inner;
        LooseFloat *y = (LooseFloat *)to->data + row * view.length * view.inner;
        if (view.inner == 1) multiply_floats(y, x, own, 1, view.length);
        for (int64_t i = 0; view.inner > 1 && i < view.length; i++)
            multiply_floats(y + i * view.inner, x + i * view.inner, own + i, 0, view.inner);
    }
    return !fetestexcept(FE_OVERFLOW);
}

/* False if overflow or underflow costs some channel more than rounding would. */
static bool scale_any(Arena *arena, const Tensor *from, Channels channels, const double *factors, const Tensor *to) {
    const AxisView view = axis_view(&from->shape, channels.weight_axis);
    double *sizes = NEW_ARRAY(arena, double, channels.count), *errors = NEW_ARRAY(arena, double, channels.count);
    for (int64_t row = 0, at = 0; row < view.outer; row++)
        for (int64_t i = 0, channel = first_channel(view, channels, row); i < view.length; i++, channel++)
            for (int64_t tap = 0; tap < view.inner; tap++, at++) {
                const double product = tensor_real(from, at) * factors[channel];
                tensor_set_real(to, at, product);
                sizes[channel] += fabs(product);
                errors[channel] += fabs(tensor_real(to, at) - product);
            }
    for (int64_t i = 0; i < channels.count; i++)
        if (!(errors[i] <= sizes[i] * (to->dtype == DT_BF16 ? 0x1p-7 : 0x1p-10))) return false;
    return true;
}

Value *build_scaled_weights(Rewriter *rw, const Value *weights, Channels channels, const double *factors) {
    const Module *module = rw->b->graph->module;
    const Tensor *from = weights->type.constant;
    Tensor to = *from;
    to.data = arena_data(module->weights, tensor_bytes(from));
    if (!(from->dtype == DT_F32 ? scale_f32 : scale_any)(rw->scratch, from, channels, factors, &to)) return NULL;
    arena_release_file_pages(module->weights, from->data, tensor_bytes(from));
    return graph_constant(rw->b->graph, &to);
}

void add_weighted_sums(Arena *arena, const Layer *layer, const double *inputs, double *sums) {
    const Tensor *weights = layer->node->in[1]->type.constant;
    const AxisView view = axis_view(&weights->shape, 1);
    const double alpha = attr_float(layer->node->attrs, "alpha", 1);
    const int64_t row_length = view.length * view.inner;
    double *values = NEW_ARRAY(arena, double, row_length);
    for (int64_t row = 0; row < view.outer; row++) {
        load_reals(weights->dtype, tensor_at(weights, row * row_length), 1, row_length, values);
        const double *own = inputs + first_channel(view, layer->in, row);
        for (int64_t i = 0; i < row_length; i++)
            if (layer->in.weight_axis == 0)
                sums[i] += alpha * values[i] * inputs[row];
            else
                sums[row] += alpha * values[i] * own[i / view.inner];
    }
}

Value *build_layer(Builder *b, const Layer *layer, Value *x, Value *weights, const double *bias) {
    const Node *node = layer->node;
    Value *in[MIN_INPUT_SLOTS] = {0};
    copy_bytes(in, node->in, (size_t)node->in_count * sizeof(Value *));
    in[0] = x;
    in[1] = weights;
    Value *vector = bias ? build_reals(b, weights->type.dtype, SHAPE(layer->out.count), bias) : NULL;
    for (int64_t i = 0; vector && i < vector->type.constant->count; i++)
        if (isfinite(bias[i]) && !isfinite(tensor_real(vector->type.constant, i))) return NULL;
    if (node->op != &op_MatMul) in[2] = vector;
    Value *y = build_like(b, node, attrs_without(builder_arena(b), node->attrs, "beta"), (Values){in, COUNT_OF(in)})[0];
    return node->op == &op_MatMul && vector ? EMIT(b, Add, y, vector) : y;
}
