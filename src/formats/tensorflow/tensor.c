#include "formats/tensorflow/tensor.h"

#include "formats/implied.h"
#include "ir/raw.h"
#include "ir/walk.h"

Status tf_dtype(Diag *diag, int64_t number, DType *dtype) {
    enum { REFERENCE = 100 }; /* added to the type of a TF 1 variable */
    static const DType known[] = {
        [1] = DT_F32,    [2] = DT_F64,  [3] = DT_I32,   [4] = DT_U8,   [5] = DT_I16, [6] = DT_I8,
        [7] = DT_STRING, [9] = DT_I64,  [10] = DT_BOOL, [11] = DT_I8,  [12] = DT_U8, [13] = DT_I32,
        [14] = DT_BF16,  [17] = DT_U16, [19] = DT_F16,  [22] = DT_U32, [23] = DT_U64};
    if (number > REFERENCE) number -= REFERENCE;
    *dtype = number > 0 && number < COUNT_OF(known) ? known[number] : DT_UNKNOWN;
    if (*dtype) return OK;
    return fail_as(ERROR_UNSUPPORTED, diag, "TensorFlow's element type %" PRId64 " is not supported", number);
}

Status tf_shape(Diag *diag, Bytes message, Shape *shape) {
    TRY(proto_check(diag, message, "a shape"));
    TRY(check_rank(diag, proto_count(message, SHAPE_DIMS)));
    *shape = SCALAR_SHAPE;
    FOR_EACH_ITEM (dim, message, SHAPE_DIMS) {
        const int64_t size = proto_int(dim, DIM_SIZE, 0);
        shape->dims[shape->rank++] = size < 0 ? DIM_UNKNOWN : size;
    }
    if (proto_int(message, SHAPE_UNKNOWN_RANK, 0)) shape->rank = UNRANKED;
    return OK;
}

Status tf_describe(Diag *diag, int64_t dtype, Bytes shape, Tensor *tensor) {
    Type type;
    TRY(tf_dtype(diag, dtype, &type.dtype));
    TRY(tf_shape(diag, shape, &type.shape));
    if (!shape_is_static(&type.shape)) return fail(diag, "the shape of a stored tensor is not known");
    return tensor_describe(diag, type.dtype, &type.shape, tensor);
}

Status tf_fill_raw(Diag *diag, Arena *arena, Bytes raw, Tensor *tensor) {
    if (tensor->dtype == DT_STRING) return fail_as(ERROR_UNSUPPORTED, diag, "packed strings are not supported");
    if (raw.size != tensor_bytes(tensor))
        return fail(diag, "it holds %zu bytes, but %s%s needs %zu", raw.size, dtype_name(tensor->dtype),
                    shape_text(&tensor->shape).text, tensor_bytes(tensor));
    tensor_from_raw(arena, raw.data, tensor);
    return OK;
}

static ProtoNumbers listed_numbers(Bytes message, DType dtype) {
    switch (dtype) {
    case DT_F32: return proto_numbers(message, TENSOR_FLOATS, WIRE_FIXED32);
    case DT_F64: return proto_numbers(message, TENSOR_DOUBLES, WIRE_FIXED64);
    case DT_F16:
    case DT_BF16: return proto_numbers(message, TENSOR_HALVES, WIRE_VARINT);
    case DT_BOOL: return proto_numbers(message, TENSOR_BOOLS, WIRE_VARINT);
    case DT_I64: return proto_numbers(message, TENSOR_INT64S, WIRE_VARINT);
    case DT_U32: return proto_numbers(message, TENSOR_UINT32S, WIRE_VARINT);
    case DT_U64: return proto_numbers(message, TENSOR_UINT64S, WIRE_VARINT);
    default: return proto_numbers(message, TENSOR_INTS, WIRE_VARINT);
    }
}

/* Gives how many elements there were. */
static int64_t fill_listed(Arena *arena, Bytes message, const Tensor *tensor) {
    int64_t count = 0;
    if (tensor->dtype == DT_STRING) {
        for (Bytes item; count < tensor->count && proto_next_bytes(&message, TENSOR_STRINGS, &item);)
            ((String *)tensor->data)[count++] = (String){bytes_text(arena, item), item.size};
        return count;
    }
    ProtoNumbers numbers = listed_numbers(message, tensor->dtype);
    for (uint64_t bits; count < tensor->count && proto_next_number(&numbers, &bits); count++) {
        if (tensor->dtype == DT_BOOL) bits = bits != 0;
        memcpy(tensor_at(tensor, count), &bits, dtype_size(tensor->dtype));
    }
    return count;
}

Status tf_tensor(Diag *diag, Arena *arena, Bytes message, int64_t *implied_bytes, Tensor *tensor) {
    TRY(proto_check(diag, message, "a tensor"));
    TRY(tf_describe(diag, proto_int(message, TENSOR_DTYPE, 0), proto_bytes(message, TENSOR_SHAPE), tensor));
    const Bytes raw = proto_bytes(message, TENSOR_CONTENT);
    if (raw.size || !tensor->count) return tf_fill_raw(diag, arena, raw, tensor);

    /* The last element repeats, and with none they are zero. */
    const size_t size = dtype_size(tensor->dtype);
    const bool may_list_all = (size_t)tensor->count <= message.size;
    TRY(allocate_implied(diag, arena, may_list_all ? &(int64_t){0} : implied_bytes, tensor));
    const int64_t last = max_i64(fill_listed(arena, message, tensor) - 1, 0);
    fill_elements(tensor_at(tensor, last), tensor_at(tensor, last), tensor->count - last, size);
    return OK;
}
