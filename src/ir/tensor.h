/* Tensors, dense and row-major, and the types that describe them before they exist. */
#pragma once

#include "ir/numeric.h"
#include "ir/shape.h"

/* A sequence is held as a vector of Tensors: its dtype is that of its items, and its count is its length.
 * A constant's data may lie unaligned in a mapped file: op_eval() hands operators an aligned copy. */
typedef struct {
    DType dtype;
    bool is_sequence;
    bool is_absent; /* an optional that holds nothing */
    Shape shape;
    int64_t count;
    void *data;
} Tensor;

typedef struct {
    DType dtype; /* DT_UNKNOWN if nothing at all is known */
    bool is_sequence, is_optional;
    Shape shape;            /* of the items, for a sequence */
    const Tensor *constant; /* the value, if it is known */
    const Tensor *contents; /* else perhaps an i64 tensor of Dims, for a small integer or bool tensor */
} Type;

enum { MAX_CONTENTS = 64 }; /* the most elements whose values are tracked as Dims */

static inline Type tensor_type(DType dtype, Shape shape) { return (Type){.dtype = dtype, .shape = shape}; }
static inline Type unknown_type(void) { return (Type){.shape.rank = UNRANKED}; }
static inline bool is_ranked(const Type *type) { return type->shape.rank != UNRANKED; }
static inline bool is_plain_tensor(const Type *type) { return type->dtype && !type->is_sequence && !type->is_optional; }
/* The type of a tensor, with the tensor as its known value. */
Type type_of(const Tensor *tensor);
/* As in "float32[N,3]". */
void type_print(Text *text, DimPool *pool, const Type *type);
/* Fails with "WHAT is int8, but must be one of ...". */
Status refuse_dtype(Diag *diag, const char *what, DType given, DTypeSet allowed);

/* A tensor without data. Fails on a negative or symbolic dimension, or a size past this machine's memory. */
Status tensor_describe(Diag *diag, DType dtype, const Shape *shape, Tensor *tensor);
/* The same, with data that is not initialised. */
Status tensor_allocate(Diag *diag, Arena *arena, DType dtype, const Shape *shape, Tensor *tensor);
/* Copies strings and the items of a sequence too. */
Tensor tensor_copy(Arena *arena, const Tensor *tensor);
/* Makes a tensor outlive the arena `from`. Items of a sequence that lie elsewhere are shared, not copied. */
Tensor tensor_copy_out(Arena *arena, const Tensor *tensor, const Arena *from);
/* The same for the items alone, in place. It leaves anything but a sequence as it is. */
void tensor_move_items(Arena *arena, const Tensor *tensor, const Arena *from);
bool tensor_same_bytes(const Tensor *a, const Tensor *b);

static inline size_t tensor_element_size(const Tensor *tensor) {
    return tensor->is_sequence ? sizeof(Tensor) : dtype_size(tensor->dtype);
}
static inline size_t tensor_bytes(const Tensor *tensor) { return (size_t)tensor->count * tensor_element_size(tensor); }
static inline char *tensor_at(const Tensor *tensor, int64_t index) {
    return (char *)tensor->data + (size_t)index * tensor_element_size(tensor);
}

/* One element, or all of them, converted as numeric.h describes. */
double tensor_real(const Tensor *tensor, int64_t index);
int64_t tensor_int(const Tensor *tensor, int64_t index);
double *tensor_reals(Arena *arena, const Tensor *tensor);
int64_t *tensor_ints(Arena *arena, const Tensor *tensor);
static inline void tensor_set_real(const Tensor *tensor, int64_t index, double x) {
    store_reals(tensor->dtype, tensor_at(tensor, index), 1, &x);
}
static inline void tensor_set_int(const Tensor *tensor, int64_t index, int64_t x) {
    store_ints(tensor->dtype, tensor_at(tensor, index), 1, &x);
}
static inline void tensor_set_reals(const Tensor *tensor, const double *reals) {
    store_reals(tensor->dtype, tensor->data, tensor->count, reals);
}
static inline void tensor_set_ints(const Tensor *tensor, const int64_t *ints) {
    store_ints(tensor->dtype, tensor->data, tensor->count, ints);
}

/* A shape seen as outer x length x inner around one axis. */
typedef struct {
    int64_t outer, length, inner;
} AxisView;
static inline AxisView axis_view(const Shape *shape, int axis) {
    return (AxisView){shape_span(shape, 0, axis), shape->dims[axis], shape_span(shape, axis + 1, shape->rank)};
}
