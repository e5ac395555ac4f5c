/* TensorFlow's element types, shapes and tensors. */
#pragma once

#include "formats/foreign/graph.h"
#include "formats/tensorflow/fields.h"
#include "formats/wire/protobuf.h"

Status tf_dtype(Diag *diag, int64_t number, DType *dtype);
Status tf_shape(Diag *diag, Bytes message, Shape *shape);
/* A tensor without data, from the numbers of its type and the message of its shape. */
Status tf_describe(Diag *diag, int64_t dtype, Bytes shape, Tensor *tensor);
/* Gives a described tensor these bytes, which it borrows if it can. */
Status tf_fill_raw(Diag *diag, Arena *arena, Bytes raw, Tensor *tensor);
Status tf_tensor(Diag *diag, Arena *arena, Bytes message, int64_t *implied_bytes, Tensor *tensor);

/* A field of an attribute that is neither numbers nor a text. Empty if there is none. */
static inline Bytes tf_attr_field(const ForeignAttr *attr, int field) {
    return attr && attr->data ? proto_bytes(*(const Bytes *)attr->data, field) : (Bytes){0};
}
