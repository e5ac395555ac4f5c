/* The Tensor table: its type, its shape, its quantization and its data. */
#include "formats/tflite/read/reader.h"
#include "ir/raw.h"

enum { FIRST_OPSET_WITH_WIDER_QUANTIZATION = 21 };

static const DType dtypes[] = {
    [TensorType_FLOAT32] = DT_F32, [TensorType_FLOAT16] = DT_F16,     [TensorType_INT32] = DT_I32,
    [TensorType_UINT8] = DT_U8,    [TensorType_INT64] = DT_I64,       [TensorType_STRING] = DT_STRING,
    [TensorType_BOOL] = DT_BOOL,   [TensorType_INT16] = DT_I16,       [TensorType_COMPLEX64] = DT_C64,
    [TensorType_INT8] = DT_I8,     [TensorType_FLOAT64] = DT_F64,     [TensorType_UINT64] = DT_U64,
    [TensorType_UINT32] = DT_U32,  [TensorType_COMPLEX128] = DT_C128, [TensorType_UINT16] = DT_U16,
    [TensorType_INT4] = DT_I4,     [TensorType_BFLOAT16] = DT_BF16,   [TensorType_INT2] = DT_I2,
    [TensorType_UINT4] = DT_U4,
};

static Status read_dtype(Reader *r, FlatTable tensor, DType *dtype) {
    int64_t type = flat_int(tensor, Tensor_type);
    if (r->is_circle && type == TensorType_CIRCLE_UINT4) type = TensorType_UINT4;
    if (type < 0 || type >= COUNT_OF(dtypes))
        return unsupported(r->diag, "element type %" PRId64 " is not supported", type);
    *dtype = dtypes[type];
    return OK;
}

/* A negative size is an unknown one. */
static Status read_shape(Reader *r, FlatVector dims, Shape *shape) {
    TRY(check_rank(r->diag, dims.count));
    shape->rank = dims.count;
    for (int i = 0; i < dims.count; i++)
        shape->dims[i] = flat_int_at(dims, i) < 0 ? DIM_UNKNOWN : flat_int_at(dims, i);
    return OK;
}

Status tflite_bytes(Reader *r, FlatVector inside, int64_t offset, int64_t size, Bytes *bytes) {
    const Bytes file = r->file.bytes;
    *bytes = flat_bytes(inside);
    if ((uint64_t)offset <= 1) return OK;
    if ((uint64_t)offset > file.size || (uint64_t)size > file.size - (uint64_t)offset)
        return fail(r->diag, "the file is cut short or damaged: it has %zu bytes, but %" PRIu64 " start at %" PRIu64,
                    file.size, (uint64_t)size, (uint64_t)offset);
    *bytes = (Bytes){file.data + offset, (size_t)size};
    return OK;
}

Status tflite_buffer(Reader *r, int64_t index, Bytes *bytes) {
    *bytes = (Bytes){0};
    if (index >= r->buffers.count) return index ? fail(r->diag, "there is no buffer %" PRId64, index) : OK;
    const FlatTable buffer = flat_table_at(r->buffers, index);
    return tflite_bytes(r, flat_vector(buffer, Buffer_data), flat_int(buffer, Buffer_offset),
                        flat_int(buffer, Buffer_size), bytes);
}

/* A count, then the offset of each string and of the end. */
static Status fill_strings(Reader *r, Bytes bytes, Tensor *tensor) {
    if (bytes.size / sizeof(uint32_t) < (size_t)tensor->count + 2) return fail(r->diag, "its strings are cut short");
    String *strings = tensor->data = NEW_ARRAY(r->module->weights, String, tensor->count);
    for (int64_t i = 0; i < tensor->count; i++) {
        uint32_t ends[2];
        memcpy(ends, bytes.data + (size_t)(i + 1) * sizeof(uint32_t), sizeof ends);
        if (ends[0] > ends[1] || ends[1] > bytes.size) return fail(r->diag, "a string lies outside its buffer");
        strings[i] = (String){(const char *)bytes.data + ends[0], ends[1] - ends[0]};
    }
    return OK;
}

static Status fill_dense(Reader *r, Bytes bytes, Tensor *tensor) {
    if (tensor->dtype == DT_STRING) return fill_strings(r, bytes, tensor);
    if (bytes.size < raw_size(tensor))
        return fail(r->diag, "it holds %zu bytes, but %s%s needs %zu", bytes.size, dtype_name(tensor->dtype),
                    shape_text(&tensor->shape).text, raw_size(tensor));
    tensor_from_raw(r->module->weights, bytes.data, tensor);
    return OK;
}

/* The dtype stays unknown if the tensor is no constant. */
static Status read_constant(Reader *r, FlatTable table, bool is_dynamic, Tensor *tensor) {
    Bytes bytes;
    DType dtype;
    Shape shape;
    *tensor = (Tensor){0};
    TRY(tflite_buffer(r, flat_int(table, Tensor_buffer), &bytes));
    TRY(read_dtype(r, table, &dtype));
    TRY(read_shape(r, flat_vector(table, Tensor_shape), &shape));
    if (flat_int(table, r->is_circle ? CircleTensor_compression_type : Tensor_external_buffer))
        return unsupported(r->diag, "its data is %s", r->is_circle ? "compressed" : "in another file");
    const FlatTable sparsity = flat_table(table, Tensor_sparsity);
    const bool is_empty = shape_product(NULL, &shape, 0, shape.rank) == 0;
    if (!dtype || (is_dynamic && !bytes.size) || (!bytes.size && !is_empty && !sparsity.buffer)) return OK;

    TRY(tensor_describe(r->diag, dtype, &shape, tensor));
    if (is_empty) return tensor_allocate(r->diag, r->module->weights, dtype, &shape, tensor);
    if (!sparsity.buffer) return fill_dense(r, bytes, tensor);
    Tensor values;
    TRY(tensor_describe(r->diag, dtype, &SHAPE((Dim)bytes.size * 8 / max_i64(dtype_info[dtype].bits, 1)), &values));
    TRY(fill_dense(r, bytes, &values));
    return tflite_densify(r, sparsity, &values, tensor);
}

static Status new_tensor(Reader *r, DType dtype, const Shape *shape, Tensor **tensor) {
    *tensor = NEW(r->module->arena, Tensor);
    return tensor_allocate(r->diag, r->module->weights, dtype, shape, *tensor);
}

/* The scales and zero points are tensors of the subgraph, with one element for each block along the last axis. */
static Status read_block_parameter(Reader *r, FlatVector tensors, int64_t index, DType dtype, const Shape *shape,
                                   const Tensor **parameter) {
    Tensor given, *converted;
    TRY(read_constant(r, flat_table_at(tensors, index), false, &given));
    if (!dtype_is_float(given.dtype) && !dtype_is_int(given.dtype)) return fail(r->diag, "its blocks have no scales");
    if (given.count != shape_product(NULL, shape, 0, shape->rank))
        return fail(r->diag, "its blocks need parameters of shape %s", shape_text(shape).text);
    TRY(new_tensor(r, dtype, shape, &converted));
    Arena *spare = arena_create(r->scratch);
    tensor_set_reals(converted, tensor_reals(spare, &given));
    arena_destroy(spare);
    *parameter = converted;
    return OK;
}

static Status read_blocks(Reader *r, FlatVector tensors, FlatTable details, Slot *slot) {
    Quantization *q = &slot->quantization;
    q->axis = slot->shape.rank - 1;
    q->block_size = flat_int(details, BlockwiseQuantization_block_size);
    if (q->axis < 0 || q->block_size < 1 || flat_vector(details, BlockwiseQuantization_block_shape).count)
        return unsupported(r->diag, "only blocks along the last axis are supported");
    Shape shape = slot->shape;
    shape.dims[q->axis] = dim_ceil_div(NULL, shape.dims[q->axis], q->block_size);
    TRY(read_block_parameter(r, tensors, flat_int(details, BlockwiseQuantization_scales), DT_F32, &shape, &q->scale));
    const int64_t zeros = flat_int(details, BlockwiseQuantization_zero_points);
    return zeros < 0 ? OK : read_block_parameter(r, tensors, zeros, slot->dtype, &shape, &q->zero_point);
}

static Status read_scales(Reader *r, FlatTable table, Slot *slot) {
    const FlatVector scales = flat_vector(table, QuantizationParameters_scale);
    const FlatVector zeros = flat_vector(table, QuantizationParameters_zero_point);
    if (!scales.count) return OK;
    if (zeros.count > 1 && zeros.count != scales.count)
        return fail(r->diag, "it has %d scales, but %d zero points", scales.count, zeros.count);
    const Shape shape = scales.count == 1 ? SCALAR_SHAPE : SHAPE(scales.count);
    Tensor *scale, *zero_point;
    TRY(new_tensor(r, DT_F32, &shape, &scale));
    TRY(new_tensor(r, slot->dtype, &shape, &zero_point));
    memcpy(scale->data, flat_bytes(scales).data, tensor_bytes(scale));
    if (scales.count == 1 && tensor_real(scale, 0) == 0) return OK; /* how old converters say "none" */
    for (int i = 0; i < scales.count; i++) {
        const int64_t zero = zeros.count ? flat_int_at(zeros, zeros.count > 1 ? i : 0) : 0;
        if (zero < dtype_int_min(slot->dtype) || zero > dtype_int_max(slot->dtype))
            return fail(r->diag, "its zero point %" PRId64 " does not fit %s", zero, dtype_name(slot->dtype));
        tensor_set_int(zero_point, i, zero);
    }
    /* A bias may name the axis of its weights. */
    const bool has_axis = scales.count > 1 && slot->shape.rank > 1;
    int axis = 0;
    if (has_axis)
        TRY(checked_axis(r->diag, flat_int(table, QuantizationParameters_quantized_dimension), slot->shape.rank,
                         &axis));
    slot->quantization = (Quantization){scale, zero_point, axis};
    return OK;
}

static Status read_quantization(Reader *r, FlatVector tensors, FlatTable table, Slot *slot) {
    const int64_t details = flat_int(table, QuantizationParameters_details_type);
    if (!dtype_is_int(slot->dtype)) return OK;
    if (details == QuantizationDetails_BlockwiseQuantization && !r->is_circle)
        TRY(read_blocks(r, tensors, flat_table(table, QuantizationParameters_details), slot));
    else if (details)
        return unsupported(r->diag, "its quantization is of kind %" PRId64 ", which is not supported", details);
    else
        TRY(read_scales(r, table, slot));
    if (is_quantized(slot) && (details || !dtype_in(slot->dtype, BYTE_TYPES)))
        r->module->opset = FIRST_OPSET_WITH_WIDER_QUANTIZATION;
    return OK;
}

static Status read_slot(Reader *r, Graph *graph, FlatVector tensors, FlatTable table, Slot *slot) {
    const FlatVector signature = flat_vector(table, Tensor_shape_signature);
    Tensor constant;
    TRY(read_dtype(r, table, &slot->dtype));
    TRY(read_shape(r, signature.count ? signature : flat_vector(table, Tensor_shape), &slot->shape));
    TRY(read_constant(r, table, !shape_is_static(&slot->shape), &constant));
    /* Few runtimes know 2-bit integers, and in memory they are 4-bit ones already. */
    if (slot->dtype == DT_I2) slot->dtype = DT_I4;
    if (constant.dtype) {
        constant.dtype = slot->dtype;
        slot->shape = constant.shape;
        slot->stored = graph_constant(graph, &constant);
    }
    return read_quantization(r, tensors, flat_table(table, Tensor_quantization), slot);
}

Status tflite_slot(Reader *r, Graph *graph, FlatVector tensors, int index, Slot *slot) {
    const FlatTable table = flat_table_at(tensors, index);
    *slot = (Slot){.name = flat_text(r->scratch, table, Tensor_name)};
    if (!*slot->name) slot->name = arena_printf(r->scratch, "tensor%d", index);
    TRY_IN(read_slot(r, graph, tensors, table, slot), r->diag, "tensor '%s'", slot->name);
    return OK;
}
