/* Element types, and the descriptions of tensors. */
#include "formats/paddle/reader.h"
#include "formats/wire/protobuf.h"

enum { TENSOR_DTYPE = 1, TENSOR_DIMS = 2 };

static const struct {
    int number;
    DType dtype;
    const char *type_name; /* attributes spell it as NumPy does */
} dtypes[] = {
    {0, DT_BOOL, "0.t_bool"}, {1, DT_I16, "0.t_i16"},    {2, DT_I32, "0.t_i32"}, {3, DT_I64, "0.t_i64"},
    {4, DT_F16, "0.t_f16"},   {5, DT_F32, "0.t_f32"},    {6, DT_F64, "0.t_f64"}, {20, DT_U8, "0.t_ui8"},
    {21, DT_I8, "0.t_i8"},    {22, DT_BF16, "0.t_bf16"},
};

int paddle_dtype_number(const char *name) {
    for (int i = 0; name && i < COUNT_OF(dtypes); i++)
        if (same_text(name, dtypes[i].type_name) || same_text(name, dtype_name(dtypes[i].dtype)))
            return dtypes[i].number;
    return -1;
}

DType paddle_dtype(int64_t number) {
    for (int i = 0; i < COUNT_OF(dtypes); i++)
        if (dtypes[i].number == number) return dtypes[i].dtype;
    return DT_UNKNOWN;
}

Status paddle_append_dim(Diag *diag, Shape *shape, int64_t size) {
    return shape_splice(diag, shape, shape->rank, 0, INTS(size < 0 ? DIM_UNKNOWN : size));
}

Status paddle_read_tensor_type(Diag *diag, Bytes message, Type *type) {
    TRY(proto_check(diag, message, "a tensor's description"));
    *type = tensor_type(paddle_dtype(proto_int(message, TENSOR_DTYPE, -1)), SCALAR_SHAPE);
    ProtoNumbers dims = proto_numbers(message, TENSOR_DIMS, WIRE_VARINT);
    for (uint64_t size; proto_next_number(&dims, &size);)
        TRY(paddle_append_dim(diag, &type->shape, (int64_t)size));
    return OK;
}

bool paddle_is_tensor_type(Bytes message) { return proto_has(message, TENSOR_DTYPE); }
