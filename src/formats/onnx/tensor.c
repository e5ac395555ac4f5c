#include "formats/onnx/tensor.h"

#include "formats/onnx/onnx.h"
#include "ir/raw.h"

Status onnx_dims(Diag *diag, Bytes message, int field, Shape *shape) {
    ProtoNumbers dims = proto_numbers(message, field, WIRE_VARINT);
    int64_t rank;
    TRY(proto_count_numbers(diag, dims, &rank));
    TRY(check_rank(diag, rank));
    *shape = SCALAR_SHAPE;
    for (uint64_t size; shape->rank < rank && proto_next_number(&dims, &size);) {
        if (size > INT64_MAX) return fail(diag, "it has the negative dimension %" PRId64, (int64_t)size);
        shape->dims[shape->rank++] = (Dim)size;
    }
    return OK;
}

Status onnx_dtype(Diag *diag, int64_t number, DType *dtype) {
    if (number == DT_UNKNOWN) return fail(diag, "it has no element type");
    if (!dtype_exists(number)) return fail_as(ERROR_UNSUPPORTED, diag, "element type %" PRId64 " is not known", number);
    *dtype = (DType)number;
    return OK;
}

static Status check_amount(Diag *diag, const Tensor *tensor, int64_t held, int64_t needed, const char *unit) {
    if (held == needed) return OK;
    return fail(diag, "it holds %" PRId64 " %s, but %s%s needs %" PRId64, held, unit, dtype_name(tensor->dtype),
                shape_text(&tensor->shape).text, needed);
}

static int bits_of(const Tensor *tensor) { return dtype_info[tensor->dtype].bits; }

static Status fill_raw(TensorReader *r, Bytes raw, Tensor *tensor) {
    TRY(check_amount(r->diag, tensor, (int64_t)raw.size, (int64_t)raw_size(tensor), "bytes"));
    tensor_from_raw(r->weights, raw.data, tensor);
    return OK;
}

Status onnx_fill_strings(TensorReader *r, Bytes message, int field, Tensor *tensor) {
    TRY(check_amount(r->diag, tensor, proto_count(message, field), tensor->count, "strings"));
    String *strings = NEW_ARRAY(r->weights, String, tensor->count);
    Bytes item;
    for (int64_t i = 0; i < tensor->count && proto_next_bytes(&message, field, &item); i++)
        strings[i] = (String){bytes_text(r->weights, item), item.size};
    tensor->data = strings;
    return OK;
}

/* A number holds an element, half of a complex one, or a byte's worth of 2- or 4-bit ones. */
Status onnx_fill_numbers(TensorReader *r, ProtoNumbers numbers, Tensor *tensor) {
    const bool is_complex = tensor->dtype == DT_C64 || tensor->dtype == DT_C128, is_six_bits = bits_of(tensor) == 6;
    const size_t width = dtype_size(tensor->dtype) / (is_complex ? 2 : 1);
    const size_t size = is_six_bits ? tensor_bytes(tensor) : raw_size(tensor);

    const Bytes run = proto_bytes(numbers.rest, numbers.number);
    if (numbers.type != WIRE_VARINT && run.size == size && proto_count(numbers.rest, numbers.number) == 1)
        return fill_raw(r, run, tensor);

    int64_t count;
    TRY(proto_count_numbers(r->diag, numbers, &count));
    TRY(check_amount(r->diag, tensor, count, (int64_t)(size / width), "numbers"));
    uint8_t *data = arena_data(r->weights, size);
    uint64_t bits;
    for (size_t at = 0; at < size && proto_next_number(&numbers, &bits); at += width) {
        if (is_six_bits) bits &= BIT(6) - 1;
        memcpy(data + at, &bits, width);
    }
    tensor->data = data;
    return is_six_bits ? OK : fill_raw(r, (Bytes){data, size}, tensor);
}

static ProtoNumbers typed_field(Bytes message, DType dtype) {
    switch (dtype) {
    case DT_F32:
    case DT_C64: return proto_numbers(message, TENSOR_FLOAT_DATA, WIRE_FIXED32);
    case DT_F64:
    case DT_C128: return proto_numbers(message, TENSOR_DOUBLE_DATA, WIRE_FIXED64);
    case DT_I64: return proto_numbers(message, TENSOR_INT64_DATA, WIRE_VARINT);
    case DT_U32:
    case DT_U64: return proto_numbers(message, TENSOR_UINT64_DATA, WIRE_VARINT);
    default: return proto_numbers(message, TENSOR_INT32_DATA, WIRE_VARINT);
    }
}

Status onnx_tensor(TensorReader *r, Bytes message, Tensor *tensor) {
    TRY(proto_check(r->diag, message, "a tensor"));
    if (proto_has(message, TENSOR_SEGMENT)) return fail_as(ERROR_UNSUPPORTED, r->diag, "it is stored in segments");
    DType dtype;
    Shape shape;
    TRY(onnx_dtype(r->diag, proto_int(message, TENSOR_DATA_TYPE, DT_UNKNOWN), &dtype));
    TRY(onnx_dims(r->diag, message, TENSOR_DIMS, &shape));
    TRY(tensor_describe(r->diag, dtype, &shape, tensor));
    if (dtype == DT_STRING) return onnx_fill_strings(r, message, TENSOR_STRING_DATA, tensor);

    Bytes raw = proto_bytes(message, TENSOR_RAW_DATA);
    if (proto_int(message, TENSOR_DATA_LOCATION, 0) == LOCATION_EXTERNAL && tensor->count)
        TRY(onnx_external_data(r, message, raw_size(tensor), &raw));
    return raw.size ? fill_raw(r, raw, tensor) : onnx_fill_numbers(r, typed_field(message, dtype), tensor);
}

Status onnx_read_tensor(Diag *diag, Arena *arena, Bytes file, const char *path, const char **name, Tensor *tensor) {
    if (proto_check(diag, file, "it") != OK || !proto_int(file, TENSOR_DATA_TYPE, DT_UNKNOWN))
        return fail(diag, "it is not an ONNX tensor (a TensorProto), or it is cut short");
    *name = proto_text(arena, file, TENSOR_NAME);
    return onnx_tensor(&(TensorReader){diag, arena, arena, path}, file, tensor);
}
