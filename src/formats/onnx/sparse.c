/* Sparse tensors, which become dense. */
#include "formats/implied.h"
#include "formats/onnx/tensor.h"

/* Indices are either positions in the flattened tensor, or rows of coordinates. */
static Status position_of(Diag *diag, const Tensor *indices, int64_t row, const Tensor *dense, int64_t *position) {
    const Shape extents = indices->shape.rank == 1 ? SHAPE(dense->count) : dense->shape;
    *position = 0;
    for (int axis = 0; axis < extents.rank; axis++) {
        const int64_t index = tensor_int(indices, row * extents.rank + axis);
        if (index < 0 || index >= extents.dims[axis])
            return fail(diag, "sparse index %" PRId64 " is outside shape %s", index, shape_text(&dense->shape).text);
        *position = *position * extents.dims[axis] + index;
    }
    return OK;
}

static Status check_indices(Diag *diag, const Tensor *indices, int64_t count, int rank) {
    if (dtype_in(indices->dtype, INT_TYPES) &&
        (shape_equal(&indices->shape, &SHAPE(count)) || shape_equal(&indices->shape, &SHAPE(count, rank))))
        return OK;
    return fail(diag, "its sparse indices are %s%s, but must be int64[%" PRId64 "] or int64[%" PRId64 ",%d]",
                dtype_name(indices->dtype), shape_text(&indices->shape).text, count, count, rank);
}

Status onnx_sparse_tensor(TensorReader *r, Bytes message, Tensor *tensor) {
    TRY(proto_check(r->diag, message, "a sparse tensor"));
    Tensor values, indices;
    Shape shape;
    TRY(onnx_tensor(r, proto_bytes(message, SPARSE_VALUES), &values));
    TRY(onnx_dims(r->diag, message, SPARSE_DIMS, &shape));
    TRY(tensor_describe(r->diag, values.dtype, &shape, tensor));
    TRY(allocate_implied(r->diag, r->weights, &r->dense_bytes, tensor));
    if (!values.count) return OK;

    TRY(onnx_tensor(r, proto_bytes(message, SPARSE_INDICES), &indices));
    TRY(check_indices(r->diag, &indices, values.count, shape.rank));
    for (int64_t i = 0; i < values.count; i++) {
        int64_t position;
        TRY(position_of(r->diag, &indices, i, tensor, &position));
        memcpy(tensor_at(tensor, position), tensor_at(&values, i), tensor_element_size(tensor));
    }
    return OK;
}
