/* Attributes, and the tensors of Constant nodes. */
#include "formats/onnx/reader.h"

#include <limits.h>

static const struct {
    AttributeType type;
    int field;
} value_fields[] = {
    {HOLDS_FLOAT, ATTRIBUTE_F},       {HOLDS_INT, ATTRIBUTE_I},
    {HOLDS_STRING, ATTRIBUTE_S},      {HOLDS_TENSOR, ATTRIBUTE_T},
    {HOLDS_GRAPH, ATTRIBUTE_G},       {HOLDS_FLOATS, ATTRIBUTE_FLOATS},
    {HOLDS_INTS, ATTRIBUTE_INTS},     {HOLDS_STRINGS, ATTRIBUTE_STRINGS},
    {HOLDS_TYPE_PROTO, ATTRIBUTE_TP}, {HOLDS_SPARSE_TENSOR, ATTRIBUTE_SPARSE_TENSOR},
};

/* The oldest files do not state the type. Lists of tensors, graphs or types, which no operator of ours takes, count
 * as undefined. */
static AttributeType type_held(Bytes message) {
    const int64_t stated = proto_int(message, ATTRIBUTE_TYPE, HOLDS_UNDEFINED);
    for (int i = 0; i < COUNT_OF(value_fields); i++)
        if (stated ? stated == value_fields[i].type : proto_has(message, value_fields[i].field))
            return value_fields[i].type;
    return HOLDS_UNDEFINED;
}

Status onnx_attribute(Reader *r, Arena *arena, const Scope *scope, Bytes message, Attribute *attribute) {
    TRY(proto_check(r->diag, message, "an attribute"));
    const char *name = proto_text(arena, message, ATTRIBUTE_NAME);
    *attribute = (Attribute){name, type_held(message), message, scope};
    const Bytes reference = proto_bytes(message, ATTRIBUTE_REF_ATTR_NAME);
    if (!reference.size) return OK;
    if (!scope->call) return fail(r->diag, "attribute %s refers to a function's attribute outside any function", name);

    const Attribute *given = map_get(&scope->call->attributes, reference.data, reference.size);
    *attribute = given ? *given : (Attribute){0};
    attribute->name = name;
    return onnx_count_inlined(r, 0, attribute->message.size);
}

static Status read_vector(TensorReader *r, DType dtype, ProtoNumbers numbers, Tensor *tensor) {
    int64_t count;
    TRY(proto_count_numbers(r->diag, numbers, &count));
    TRY(tensor_describe(r->diag, dtype, &SHAPE(count), tensor));
    return onnx_fill_numbers(r, numbers, tensor);
}

static Tensor scalar_tensor(Arena *arena, DType dtype, const void *element) {
    return (Tensor){.dtype = dtype, .count = 1, .data = arena_copy(arena, element, dtype_size(dtype))};
}

static Status read_as_tensor(TensorReader *r, const Attribute *attribute, Tensor *tensor) {
    const Bytes message = attribute->message;
    switch (attribute->type) {
    case HOLDS_TENSOR: return onnx_tensor(r, proto_bytes(message, ATTRIBUTE_T), tensor);
    case HOLDS_SPARSE_TENSOR: return onnx_sparse_tensor(r, proto_bytes(message, ATTRIBUTE_SPARSE_TENSOR), tensor);
    case HOLDS_INTS: return read_vector(r, DT_I64, proto_numbers(message, ATTRIBUTE_INTS, WIRE_VARINT), tensor);
    case HOLDS_FLOATS: return read_vector(r, DT_F32, proto_numbers(message, ATTRIBUTE_FLOATS, WIRE_FIXED32), tensor);
    case HOLDS_STRINGS:
        TRY(tensor_describe(r->diag, DT_STRING, &SHAPE(proto_count(message, ATTRIBUTE_STRINGS)), tensor));
        return onnx_fill_strings(r, message, ATTRIBUTE_STRINGS, tensor);
    case HOLDS_INT:
        *tensor = scalar_tensor(r->weights, DT_I64, &(int64_t){proto_int(message, ATTRIBUTE_I, 0)});
        return OK;
    case HOLDS_FLOAT:
        *tensor = scalar_tensor(r->weights, DT_F32, &(float){proto_float(message, ATTRIBUTE_F)});
        return OK;
    case HOLDS_STRING: {
        const Bytes text = proto_bytes(message, ATTRIBUTE_S);
        *tensor = scalar_tensor(r->weights, DT_STRING, &(String){bytes_text(r->weights, text), text.size});
        return OK;
    }
    default: return fail_as(ERROR_UNSUPPORTED, r->diag, "it holds no value of a kind that Planish reads here");
    }
}

Status onnx_attribute_tensor(Reader *r, const Attribute *attribute, Tensor *tensor) {
    TRY_IN(read_as_tensor(&r->tensors, attribute, tensor), r->diag, "attribute %s", attribute->name);
    return OK;
}

static Status read_numbers(Diag *diag, Arena *arena, ProtoNumbers numbers, size_t width, Attr *attr) {
    int64_t count;
    TRY(proto_count_numbers(diag, numbers, &count));
    if (count > INT_MAX) return fail_as(ERROR_UNSUPPORTED, diag, "the list is too long");
    char *items = arena_array(arena, count, width);
    for (uint64_t bits; attr->count < count && proto_next_number(&numbers, &bits);)
        memcpy(items + (size_t)attr->count++ * width, &bits, width);
    if (attr->kind == ATTR_INTS)
        attr->ints = (const int64_t *)items;
    else
        attr->floats = (const float *)items;
    return OK;
}

static Attr strings_attr(Arena *arena, const char *name, Bytes message) {
    VEC(const char *) strings = {0};
    FOR_EACH_ITEM (item, message, ATTRIBUTE_STRINGS)
        VEC_PUSH(arena, strings, bytes_text(arena, item));
    return (Attr){name, ATTR_STRINGS, strings.count, .strings = strings.items};
}

static Status read_attr(Reader *r, Arena *arena, const Attribute *attribute, Attr *attr) {
    const char *name = attribute->name;
    const Bytes message = attribute->message;
    switch (attribute->type) {
    case HOLDS_INT: *attr = int_attr(name, proto_int(message, ATTRIBUTE_I, 0)); return OK;
    case HOLDS_FLOAT: *attr = float_attr(name, proto_float(message, ATTRIBUTE_F)); return OK;
    case HOLDS_STRING: *attr = string_attr(name, proto_text(arena, message, ATTRIBUTE_S)); return OK;
    case HOLDS_STRINGS: *attr = strings_attr(arena, name, message); return OK;
    case HOLDS_INTS:
        *attr = (Attr){name, ATTR_INTS};
        return read_numbers(r->diag, arena, proto_numbers(message, ATTRIBUTE_INTS, WIRE_VARINT), sizeof(int64_t), attr);
    case HOLDS_FLOATS:
        *attr = (Attr){name, ATTR_FLOATS};
        return read_numbers(r->diag, arena, proto_numbers(message, ATTRIBUTE_FLOATS, WIRE_FIXED32), sizeof(float),
                            attr);
    case HOLDS_TYPE_PROTO: {
        Type *type = NEW(arena, Type);
        *attr = (Attr){name, ATTR_TYPE, .type = type};
        return onnx_type(r, proto_bytes(message, ATTRIBUTE_TP), type);
    }
    default: {
        Tensor *tensor = NEW(arena, Tensor);
        *attr = tensor_attr(name, tensor);
        return read_as_tensor(&r->tensors, attribute, tensor);
    }
    }
}

Status onnx_attr(Reader *r, Arena *arena, const Attribute *attribute, Attr *attr) {
    TRY_IN(read_attr(r, arena, attribute, attr), r->diag, "attribute %s", attribute->name);
    return OK;
}
