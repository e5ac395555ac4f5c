#include "backend/onednn/plugin/describe.h"

static const dnnl_alg_kind_t algorithms[] = {
    [POINT_CLAMP] = dnnl_eltwise_clip_v2,
    [POINT_ABS] = dnnl_eltwise_abs,
    [POINT_SQUARE] = dnnl_eltwise_square,
    [POINT_SQRT] = dnnl_eltwise_sqrt,
    [POINT_TANH] = dnnl_eltwise_tanh,
    [POINT_SIGMOID] = dnnl_eltwise_logistic,
    [POINT_MISH] = dnnl_eltwise_mish,
    [POINT_GELU] = dnnl_eltwise_gelu_erf,
    [POINT_GELU_TANH] = dnnl_eltwise_gelu_tanh,
    [POINT_SWISH] = dnnl_eltwise_swish,
    [POINT_HARD_SIGMOID] = dnnl_eltwise_hardsigmoid,
    [POINT_HARD_SWISH] = dnnl_eltwise_hardswish,
    [POINT_LEAKY_RELU] = dnnl_eltwise_relu,
    [POINT_ELU] = dnnl_eltwise_elu,
    [POINT_ADD] = dnnl_binary_add,
    [POINT_SUB] = dnnl_binary_sub,
    [POINT_MUL] = dnnl_binary_mul,
    [POINT_DIV] = dnnl_binary_div,
};

bool has_function(PointOp op) { return (int)op < COUNT_OF(algorithms) && algorithms[op]; }

static dnnl_data_type_t data_type_of(DType dtype) {
    return dtype == DT_F32    ? dnnl_f32
           : dtype == DT_BF16 ? dnnl_bf16
           : dtype == DT_I32  ? dnnl_s32
           : dtype == DT_I8   ? dnnl_s8
                              : dnnl_u8;
}

dnnl_status_t describe_array(const Array *array, dnnl_memory_desc_t *desc) {
    if (!array->dtype) return dnnl_success;
    return dnnl_memory_desc_create_with_strides(desc, array->shape.rank, array->shape.dims, data_type_of(array->dtype),
                                                array->strides.of);
}

static Array operand_array(const Layer *layer, const PostOp *op) {
    Array array = layer->y;
    array.dtype = op->dtype;
    if (op->spread == SPREAD_WHOLE) return array;
    const int channel_axis = layer->kind == LAYER_MATMUL ? array.shape.rank - 1 : 1;
    for (int64_t i = array.shape.rank - 1, stride = 1; i >= 0; stride *= array.shape.dims[i--]) {
        if (op->spread == SPREAD_SINGLE || i != channel_axis) array.shape.dims[i] = 1;
        array.strides.of[i] = stride;
    }
    return array;
}

/* x * factor + term, unless that is x. */
static dnnl_status_t append_linear(dnnl_post_ops_t ops, float factor, float term) {
    return factor == 1 && term == 0 ? dnnl_success
                                    : dnnl_post_ops_append_eltwise(ops, dnnl_eltwise_linear, factor, term);
}

/* Rounding comes before the zero point, which decides ties. Storing a byte rounds and saturates by itself. */
static dnnl_status_t append_quantize(dnnl_post_ops_t ops, PointFunction f, bool is_stored) {
    const float low = f.op == POINT_QUANTIZE_I8 ? INT8_MIN : 0;
    DNNL_TRY(append_linear(ops, 1 / f.alpha, 0));
    if (!is_stored || f.beta != 0) DNNL_TRY(dnnl_post_ops_append_eltwise(ops, dnnl_eltwise_round, 0, 0));
    DNNL_TRY(append_linear(ops, 1, f.beta));
    return is_stored ? dnnl_success : dnnl_post_ops_append_eltwise(ops, dnnl_eltwise_clip_v2, low, low + UINT8_MAX);
}

/* oneDNN's own Relu turns NaN into 0. An Elu of no height keeps it, and adding 0 clears the sign of its zeros. */
static dnnl_status_t append_relu(dnnl_post_ops_t ops, bool may_meet_nan) {
    if (!may_meet_nan) return dnnl_post_ops_append_eltwise(ops, dnnl_eltwise_relu, 0, 0);
    DNNL_TRY(dnnl_post_ops_append_eltwise(ops, dnnl_eltwise_elu, 0, 0));
    return dnnl_post_ops_append_eltwise(ops, dnnl_eltwise_linear, 1, 0);
}

static dnnl_status_t append_function(dnnl_post_ops_t ops, const Layer *layer, int index) {
    const PointFunction f = layer->post_ops[index].function;
    const bool is_last = index == layer->post_op_count - 1;
    if (f.op == POINT_QUANTIZE_U8 || f.op == POINT_QUANTIZE_I8) return append_quantize(ops, f, is_last);
    if (f.op == POINT_DEQUANTIZE) {
        DNNL_TRY(append_linear(ops, 1, -f.beta));
        return append_linear(ops, f.alpha, 0);
    }
    if (is_relu(f)) return append_relu(ops, layer->y.dtype == DT_F32);
    return dnnl_post_ops_append_eltwise(ops, algorithms[f.op], f.alpha, f.beta);
}

static dnnl_status_t append_post_op(const Layer *layer, int index, Description *d) {
    const PostOp *op = &layer->post_ops[index];
    if (op->spread == SPREAD_NONE) return append_function(d->post_ops, layer, index);
    if (op->spread == SPREAD_IN_PLACE) return dnnl_post_ops_append_sum(d->post_ops, 1, 0, dnnl_data_type_undef);
    const Array operand = operand_array(layer, op);
    const int at = DATA_OPERANDS + index;
    DNNL_TRY(describe_array(&operand, &d->of[at]));
    d->arguments[at] = DNNL_ARG_ATTR_MULTIPLE_POST_OP(dnnl_post_ops_len(d->post_ops)) | DNNL_ARG_SRC_1;
    return dnnl_post_ops_append_binary(d->post_ops, algorithms[op->function.op], d->of[at]);
}

static dnnl_status_t describe_attributes(const Layer *layer, Description *d) {
    DNNL_TRY(dnnl_post_ops_create(&d->post_ops));
    for (int i = 0; i < layer->post_op_count; i++)
        DNNL_TRY(append_post_op(layer, i, d));
    DNNL_TRY(dnnl_primitive_attr_create(&d->attr));
    DNNL_TRY(dnnl_primitive_attr_set_post_ops(d->attr, d->post_ops));
    /* Or else a variable of the environment could lower the precision. */
    DNNL_TRY(dnnl_primitive_attr_set_fpmath_mode(d->attr, dnnl_fpmath_mode_strict));
    if (layer->has_zero_point) DNNL_TRY(dnnl_primitive_attr_set_zero_points_mask(d->attr, DNNL_ARG_SRC, 0));
    return dnnl_primitive_attr_set_scratchpad_mode(d->attr, dnnl_scratchpad_mode_user);
}

static dnnl_status_t describe_operands(const Layer *layer, Description *d) {
    const bool is_norm = layer->kind >= LAYER_NORM && layer->kind <= LAYER_INSTANCE_NORM;
    d->arguments[DATA_X] = DNNL_ARG_SRC;
    d->arguments[DATA_WEIGHTS] = is_norm ? DNNL_ARG_SCALE : DNNL_ARG_WEIGHTS;
    d->arguments[DATA_BIAS] = is_norm ? DNNL_ARG_SHIFT : DNNL_ARG_BIAS;
    d->arguments[DATA_ZERO_POINT] = DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC;
    d->arguments[DATA_Y] = DNNL_ARG_DST;

    Array x = layer->x, w = layer->weights;
    if (layer->is_bf16) x.dtype = w.dtype = DT_BF16;
    DNNL_TRY(describe_array(&x, &d->of[DATA_X]));
    DNNL_TRY(describe_array(&layer->bias, &d->of[DATA_BIAS]));
    DNNL_TRY(describe_array(&layer->y, &d->of[DATA_Y]));
    if (layer->has_zero_point) DNNL_TRY(describe_array(&(Array){DT_I32, SHAPE(1), {{1}}}, &d->of[DATA_ZERO_POINT]));
    if (!layer->packs_weights) return describe_array(&w, &d->of[DATA_WEIGHTS]);
    return dnnl_memory_desc_create_with_tag(&d->of[DATA_WEIGHTS], w.shape.rank, w.shape.dims, data_type_of(w.dtype),
                                            dnnl_format_tag_any);
}

typedef struct {
    dnnl_dims_t kernel, strides, gaps, before, after;
} WindowLists;

/* oneDNN always rounds down as it counts windows, so the padding at the end is what that takes to give our count. */
static WindowLists list_window(const Layer *layer) {
    WindowLists lists = {0};
    for (int i = 0; i < layer->window.rank; i++) {
        const WindowAxis *axis = &layer->window.axes[i];
        const int64_t reach = (axis->output - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
        const int64_t least = layer->kind == LAYER_TRANSPOSED_CONV ? 0 : reach - axis->pad_before - axis->input;
        lists.kernel[i] = axis->kernel;
        lists.strides[i] = axis->stride;
        lists.gaps[i] = axis->dilation - 1;
        lists.before[i] = axis->pad_before;
        lists.after[i] = max_i64(axis->pad_after, least);
    }
    return lists;
}

dnnl_status_t describe_layer(dnnl_engine_t engine, const Layer *layer, Description *d) {
    DNNL_TRY(describe_operands(layer, d));
    DNNL_TRY(describe_attributes(layer, d));
    const_dnnl_memory_desc_t x = d->of[DATA_X], w = d->of[DATA_WEIGHTS], bias = d->of[DATA_BIAS], y = d->of[DATA_Y];
    const WindowLists lists = list_window(layer);
    const dnnl_prop_kind_t infers = dnnl_forward_inference;
    const unsigned norm_flags = dnnl_use_scale | (bias ? dnnl_use_shift : 0);
    switch (layer->kind) {
    case LAYER_CONV:
        return dnnl_convolution_forward_primitive_desc_create(&d->kernel, engine, infers, dnnl_convolution_direct, x, w,
                                                              bias, y, lists.strides, lists.gaps, lists.before,
                                                              lists.after, d->attr);
    case LAYER_TRANSPOSED_CONV:
        return dnnl_deconvolution_forward_primitive_desc_create(&d->kernel, engine, infers, dnnl_deconvolution_direct,
                                                                x, w, bias, y, lists.strides, lists.gaps, lists.before,
                                                                lists.after, d->attr);
    case LAYER_MATMUL: return dnnl_matmul_primitive_desc_create(&d->kernel, engine, x, w, bias, y, d->attr);
    case LAYER_MAX_POOL:
    case LAYER_AVERAGE_POOL:
    case LAYER_PADDED_AVERAGE_POOL:
        return dnnl_pooling_forward_primitive_desc_create(
            &d->kernel, engine, infers,
            layer->kind == LAYER_MAX_POOL       ? dnnl_pooling_max
            : layer->kind == LAYER_AVERAGE_POOL ? dnnl_pooling_avg_exclude_padding
                                                : dnnl_pooling_avg_include_padding,
            x, y, lists.strides, lists.kernel, lists.gaps, lists.before, lists.after, d->attr);
    case LAYER_NORM:
    case LAYER_RMS_NORM:
        return dnnl_layer_normalization_forward_primitive_desc_create(
            &d->kernel, engine, infers, x, y, NULL, layer->epsilon,
            norm_flags | (layer->kind == LAYER_RMS_NORM ? dnnl_rms_norm : 0), d->attr);
    case LAYER_INSTANCE_NORM:
        return dnnl_group_normalization_forward_primitive_desc_create(
            &d->kernel, engine, infers, x, y, layer->x.shape.dims[1], layer->epsilon, norm_flags, d->attr);
    case LAYER_SOFTMAX:
        return dnnl_softmax_forward_primitive_desc_create(&d->kernel, engine, infers, dnnl_softmax_accurate, x, y, 1,
                                                          d->attr);
    }
    return dnnl_invalid_arguments;
}

void description_release(Description *d) {
    for (int i = 0; i < DATA_COUNT; i++)
        dnnl_memory_desc_destroy(d->of[i]);
    dnnl_post_ops_destroy(d->post_ops);
    dnnl_primitive_attr_destroy(d->attr);
    dnnl_primitive_desc_destroy(d->kernel);
}
