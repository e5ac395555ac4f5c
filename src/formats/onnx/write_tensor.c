/* TensorProtos and SparseTensorProtos. */
#include "formats/onnx/writer.h"

/* Narrow elements form a stream of bits, the lowest first. */
static Bytes pack(Arena *arena, const Tensor *tensor, int bits) {
    const int64_t size = ceil_div(tensor->count * bits, 8);
    const uint8_t *elements = tensor->data;
    uint8_t *packed = NEW_ARRAY(arena, uint8_t, size + 1);
    for (int64_t i = 0, at = 0; i < tensor->count; i++, at += bits) {
        const unsigned placed = (elements[i] & (BIT(bits) - 1)) << at % 8;
        packed[at / 8] |= (uint8_t)placed;
        packed[at / 8 + 1] = (uint8_t)(placed >> 8);
    }
    return (Bytes){packed, (size_t)size};
}

static Bytes raw_data(Storage *storage, const Tensor *tensor) {
    const int bits = dtype_info[tensor->dtype].bits;
    if (bits >= 8) return (Bytes){tensor->data, tensor_bytes(tensor)};
    void **slot = map_slot_pointer(storage->arena, &storage->packed, tensor);
    if (!*slot) {
        const Bytes packed = pack(storage->arena, tensor, bits);
        *slot = arena_copy(storage->arena, &packed, sizeof packed);
    }
    return *(const Bytes *)*slot;
}

static void put_external_entry(Encoder *e, const char *key, const char *value) {
    const Nested entry = begin_nested(e, TENSOR_EXTERNAL_DATA);
    encode_text(e, ENTRY_KEY, key);
    encode_text(e, ENTRY_VALUE, value);
    end_nested(e, entry);
}

static void put_numbers(Writer *w, const Tensor *tensor) {
    const Bytes data = raw_data(w->storage, tensor);
    const int64_t *offset = map_get(&w->storage->offsets, &data, sizeof data);
    if (!is_large(tensor)) {
        encode_bytes(&w->e, TENSOR_RAW_DATA, data);
    } else if (!offset) {
        encode_borrowed(&w->e, TENSOR_RAW_DATA, data);
    } else {
        put_external_entry(&w->e, "location", w->storage->location);
        put_external_entry(&w->e, "offset", arena_printf(w->arena, "%" PRId64, *offset));
        put_external_entry(&w->e, "length", arena_printf(w->arena, "%zu", data.size));
        encode_int(&w->e, TENSOR_DATA_LOCATION, LOCATION_EXTERNAL);
    }
}

static void put_dims(Encoder *e, int field, const Shape *shape) {
    for (int i = 0; i < shape->rank; i++)
        encode_int(e, field, shape->dims[i]);
}

void onnx_encode_tensor(Writer *w, int field, const char *name, const Tensor *tensor, Bytes record) {
    Encoder *e = &w->e;
    const Nested nested = begin_nested(e, field);
    put_dims(e, TENSOR_DIMS, &tensor->shape);
    encode_int(e, TENSOR_DATA_TYPE, tensor->dtype);
    w->dtypes |= BIT(tensor->dtype);
    for (int64_t i = 0; tensor->dtype == DT_STRING && i < tensor->count; i++) {
        const String *string = (const String *)tensor->data + i;
        encode_bytes(e, TENSOR_STRING_DATA, (Bytes){(const uint8_t *)string->data, string->length});
    }
    if (name) encode_text(e, TENSOR_NAME, name);
    if (tensor->dtype != DT_STRING) put_numbers(w, tensor);
    encode_copies(e, TENSOR_DOC_STRING, record);
    encode_copies(e, TENSOR_METADATA_PROPS, record);
    end_nested(e, nested);
}

/* By its bits, so that a negative zero survives. */
static bool is_blank(const Tensor *tensor, int64_t index) {
    static const char zeros[sizeof(String)];
    if (tensor->dtype == DT_STRING) return !((const String *)tensor->data)[index].length;
    return !memcmp(tensor_at(tensor, index), zeros, tensor_element_size(tensor));
}

static int64_t count_filled(const Tensor *tensor) {
    int64_t count = 0;
    for (int64_t i = 0; i < tensor->count; i++)
        count += !is_blank(tensor, i);
    return count;
}

bool onnx_stays_sparse(const Module *module, const Tensor *tensor) {
    return module->has_sparse_weights && is_large(tensor) &&
           (size_t)count_filled(tensor) * (tensor_element_size(tensor) + sizeof(int64_t)) < tensor_bytes(tensor);
}

static const Tensor *new_vector(Arena *arena, DType dtype, int64_t count) {
    Tensor *vector = NEW(arena, Tensor);
    *vector = (Tensor){dtype, .shape = SHAPE(count), count, arena_array(arena, count, dtype_size(dtype))};
    return vector;
}

void onnx_encode_sparse(Writer *w, int field, const char *name, const Tensor *tensor) {
    const int64_t count = count_filled(tensor);
    const Tensor *values = new_vector(w->storage->arena, tensor->dtype, count);
    const Tensor *indices = new_vector(w->storage->arena, DT_I64, count);
    for (int64_t i = 0, at = 0; at < count; i++) {
        if (is_blank(tensor, i)) continue;
        memcpy(tensor_at(values, at), tensor_at(tensor, i), tensor_element_size(tensor));
        ((int64_t *)indices->data)[at++] = i;
    }
    const Nested nested = begin_nested(&w->e, field);
    onnx_encode_tensor(w, SPARSE_VALUES, name, values, (Bytes){0});
    onnx_encode_tensor(w, SPARSE_INDICES, NULL, indices, (Bytes){0});
    put_dims(&w->e, SPARSE_DIMS, &tensor->shape);
    end_nested(&w->e, nested);
}
