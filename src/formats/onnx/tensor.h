/* Reads tensors. Their data is borrowed wherever the file holds it in the form that memory does. */
#pragma once

#include "base/map.h"
#include "formats/onnx/fields.h"
#include "formats/wire/protobuf.h"
#include "ir/tensor.h"

typedef struct {
    Diag *diag;
    Arena *scratch;      /* until the reading ends */
    Arena *weights;      /* decoded data and external files */
    const char *path;    /* of the model; NULL if it came from memory */
    Map files;           /* the external ones, as Bytes, by location and by resolved path */
    int64_t dense_bytes; /* what sparse tensors have grown to so far */
    int64_t external_bytes;
} TensorReader;

Status onnx_tensor(TensorReader *r, Bytes message, Tensor *tensor);
/* Gives the dense form. */
Status onnx_sparse_tensor(TensorReader *r, Bytes message, Tensor *tensor);

/* The parts that the above share. */
Status onnx_dims(Diag *diag, Bytes message, int field, Shape *shape);
Status onnx_dtype(Diag *diag, int64_t number, DType *dtype);
/* Fill a tensor that has no data yet from a repeated field, which must hold exactly its elements. */
Status onnx_fill_strings(TensorReader *r, Bytes message, int field, Tensor *tensor);
Status onnx_fill_numbers(TensorReader *r, ProtoNumbers numbers, Tensor *tensor);
/* The `size` bytes that a TensorProto keeps in another file. */
Status onnx_external_data(TensorReader *r, Bytes message, size_t size, Bytes *data);
