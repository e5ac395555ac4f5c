#include "formats/mxnet/params.h"

#include "formats/implied.h"
#include "formats/wire/stream.h"

#define ARRAY_V1 0xF993FAC8u
#define ARRAY_V2 0xF993FAC9u /* adds the storage type */
#define ARRAY_V3 0xF993FACAu /* NumPy's shapes: rank 0 is a scalar, where before it was no array */

enum { LIST_MAGIC = 0x112, CONTEXT_BYTES = 8, SMALLEST_ARRAY = 4 };
typedef enum { DENSE, ROW_SPARSE, CSR } Storage; /* each is also its number of index arrays */

DType mxnet_dtype(int64_t number) {
    static const DType dtypes[] = {DT_F32,  DT_F64, DT_F16, DT_U8,  DT_I32, DT_I8,  DT_I64,
                                   DT_BOOL, DT_I16, DT_U16, DT_U32, DT_U64, DT_BF16};
    return number >= 0 && number < COUNT_OF(dtypes) ? dtypes[number] : DT_UNKNOWN;
}

bool mxnet_is_params(Bytes file) { return stream_u64(&(Stream){file}) == LIST_MAGIC; }

static Status read_dims(Diag *diag, Stream *stream, int32_t rank, size_t width, Shape *shape) {
    if (rank != UNRANKED) TRY(check_rank(diag, (uint32_t)rank));
    *shape = (Shape){.rank = rank};
    for (int i = 0; i < rank; i++)
        shape->dims[i] = (int64_t)stream_unsigned(stream, width);
    return OK;
}

static Status read_shape(Diag *diag, Stream *stream, Shape *shape) {
    return read_dims(diag, stream, (int32_t)stream_u32(stream), sizeof(int64_t), shape);
}

static Status read_dtype(Diag *diag, Stream *stream, DType *dtype) {
    const uint32_t number = stream_u32(stream);
    *dtype = mxnet_dtype(number);
    return *dtype ? OK : fail(diag, "the element type %" PRIu32 " is not known", number);
}

static Status read_data(Diag *diag, Stream *stream, DType dtype, const Shape *shape, Tensor *tensor) {
    if (shape->rank == UNRANKED) return fail(diag, "a shape is missing");
    TRY(tensor_describe(diag, dtype, shape, tensor));
    tensor->data = (void *)stream_bytes(stream, tensor_bytes(tensor)).data;
    return stream->is_cut ? fail(diag, "the file is cut short") : OK;
}

static Status spread_rows(Diag *diag, const Tensor *values, const Tensor *rows, const Tensor *dense) {
    const int64_t width = shape_span(&dense->shape, 1, dense->shape.rank);
    if (width ? values->count / width != rows->count : values->count) return fail(diag, "its rows are miscounted");
    for (int64_t i = 0, row; i < rows->count; i++) {
        TRY(checked_index(diag, tensor_int(rows, i), dense->shape.dims[0], &row));
        copy_bytes(tensor_at(dense, row * width), tensor_at(values, i * width),
                   (size_t)width * dtype_size(dense->dtype));
    }
    return OK;
}

static Status read_row_sparse(Diag *diag, Arena *arena, Stream *stream, const Shape *stored, const Shape *shape,
                              DType dtype, int64_t *implied_bytes, Tensor *tensor) {
    DType index_dtype;
    Shape index_shape;
    Tensor values, rows;
    TRY(read_dtype(diag, stream, &index_dtype));
    TRY(read_shape(diag, stream, &index_shape));
    TRY(read_data(diag, stream, dtype, stored, &values));
    TRY(read_data(diag, stream, index_dtype, &index_shape, &rows));
    TRY(tensor_describe(diag, dtype, shape, tensor));
    TRY(allocate_implied(diag, arena, implied_bytes, tensor));
    return spread_rows(diag, &values, &rows, tensor);
}

/* The record of an empty array leaves the tensor without a type. */
static Status read_array(Diag *diag, Arena *arena, Stream *stream, int64_t *implied_bytes, Tensor *tensor) {
    const uint32_t first = stream_u32(stream);
    const uint32_t storage = first == ARRAY_V2 || first == ARRAY_V3 ? stream_u32(stream) : DENSE;
    if (storage == CSR) return fail_as(ERROR_UNSUPPORTED, diag, "CSR storage is not supported; save it dense");
    Shape stored, shape;
    if (storage == ROW_SPARSE) TRY(read_shape(diag, stream, &stored));
    if (first >= ARRAY_V1 && first <= ARRAY_V3)
        TRY(read_shape(diag, stream, &shape));
    else
        TRY(read_dims(diag, stream, (int32_t)first, sizeof(uint32_t), &shape));
    if (shape.rank == UNRANKED || (shape.rank == 0 && first != ARRAY_V3)) return OK;

    DType dtype;
    stream_bytes(stream, CONTEXT_BYTES);
    TRY(read_dtype(diag, stream, &dtype));
    if (storage == DENSE) return read_data(diag, stream, dtype, &shape, tensor);
    if (storage != ROW_SPARSE || !shape.rank) return fail(diag, "the storage type is not known");
    return read_row_sparse(diag, arena, stream, &stored, &shape, dtype, implied_bytes, tensor);
}

Status mxnet_read_params(Diag *diag, Arena *arena, Bytes file, Map *tensors) {
    if (is_git_lfs_pointer(file)) return fail(diag, "this is a Git LFS pointer; fetch the file with `git lfs pull`");
    if (!mxnet_is_params(file)) return fail(diag, "this is not a file of MXNet 1 parameters");
    Stream stream = {file};
    stream_bytes(&stream, 2 * sizeof(uint64_t));
    const uint64_t count = stream_u64(&stream);
    if (count > stream.rest.size / SMALLEST_ARRAY || count > INT32_MAX) return fail(diag, "the file is cut short");
    VEC(Tensor) arrays = {0};
    int64_t implied_bytes = 0;
    for (int i = 0; i < (int)count && !stream.is_cut; i++) {
        VEC_PUSH(arena, arrays, (Tensor){0});
        TRY_IN(read_array(diag, arena, &stream, &implied_bytes, &arrays.items[i]), diag, "array %d", i);
    }
    if (stream_u64(&stream) != count && !stream.is_cut) return fail(diag, "its arrays have no names");
    for (int i = 0; i < arrays.count && !stream.is_cut; i++) {
        const Bytes name = stream_bytes(&stream, stream_u64(&stream));
        const size_t prefix = bytes_hold(name, 0, "arg:", 4) || bytes_hold(name, 0, "aux:", 4) ? 4 : 0;
        if (arrays.items[i].dtype && name.size)
            *map_slot(arena, tensors, name.data + prefix, name.size - prefix) = &arrays.items[i];
    }
    return stream.is_cut ? fail(diag, "the file is cut short") : OK;
}
