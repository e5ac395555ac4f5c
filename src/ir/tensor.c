#include "ir/tensor.h"

#include "base/system.h"

#include <stdio.h>

Type type_of(const Tensor *tensor) {
    const bool has_shape = !tensor->is_sequence && !tensor->is_absent;
    return (Type){.dtype = tensor->dtype,
                  .is_sequence = tensor->is_sequence,
                  .is_optional = tensor->is_absent,
                  .shape = has_shape ? tensor->shape : shape_unknown(UNRANKED),
                  .constant = tensor};
}

void type_print(Text *text, DimPool *pool, const Type *type) {
    text_printf(text, "%s%s%s[%s", type->is_optional ? "optional " : "", type->is_sequence ? "sequence of " : "",
                dtype_name(type->dtype), is_ranked(type) ? "" : "...");
    for (int i = 0; i < type->shape.rank; i++) {
        if (i) text_printf(text, ",");
        dim_print(text, pool, type->shape.dims[i]);
    }
    text_printf(text, "]");
}

Status refuse_dtype(Diag *diag, const char *what, DType given, DTypeSet allowed) {
    char names[DT_COUNT * 18] = "";
    size_t at = 0;
    for (DType dtype = DT_F32; dtype < DT_COUNT; dtype++)
        if (dtype_in(dtype, allowed))
            at += (size_t)snprintf(names + at, sizeof names - at, "%s%s", at ? ", " : "", dtype_name(dtype));
    return fail(diag, "%s is %s, but must be %s%s", what, dtype_name(given), allowed & (allowed - 1) ? "one of " : "",
                names);
}

Status tensor_describe(Diag *diag, DType dtype, const Shape *shape, Tensor *tensor) {
    *tensor = (Tensor){.dtype = dtype, .shape = *shape};
    /* Zeros are left out of the product, so that no partial product of an empty tensor can overflow either. */
    int64_t bytes = (int64_t)dtype_size(dtype);
    bool is_empty = false, overflows = !shape_is_static(shape);
    for (int i = 0; i < shape->rank && !overflows; i++) {
        if (shape->dims[i] < 0) return fail(diag, "shape %s has a negative dimension", shape_text(shape).text);
        is_empty |= shape->dims[i] == 0;
        overflows = __builtin_mul_overflow(bytes, max_i64(shape->dims[i], 1), &bytes);
    }
    if (overflows || (!is_empty && bytes > memory_limit()))
        return fail_as(ERROR_MEMORY, diag, "a %s tensor of shape %s is larger than this machine's memory",
                       dtype_name(dtype), shape_text(shape).text);
    tensor->count = shape_span(shape, 0, shape->rank);
    return OK;
}

Status tensor_allocate(Diag *diag, Arena *arena, DType dtype, const Shape *shape, Tensor *tensor) {
    TRY(tensor_describe(diag, dtype, shape, tensor));
    tensor->data = arena_data(arena, tensor_bytes(tensor));
    return OK;
}

Tensor tensor_copy(Arena *arena, const Tensor *tensor) {
    Tensor copy = *tensor;
    copy.data = arena_data(arena, tensor_bytes(tensor));
    copy_bytes(copy.data, tensor->data, tensor_bytes(tensor));
    if (copy.is_sequence) {
        for (Tensor *item = copy.data; item < (Tensor *)copy.data + copy.count; item++)
            *item = tensor_copy(arena, item);
    } else if (copy.dtype == DT_STRING) {
        for (String *item = copy.data; item < (String *)copy.data + copy.count; item++)
            item->data = arena_text(arena, item->data, item->length);
    }
    return copy;
}

Tensor tensor_copy_out(Arena *arena, const Tensor *tensor, const Arena *from) {
    if (!tensor->is_sequence) return tensor_copy(arena, tensor);
    Tensor copy = *tensor;
    copy.data = arena_copy(arena, tensor->data, tensor_bytes(tensor));
    tensor_move_items(arena, &copy, from);
    return copy;
}

void tensor_move_items(Arena *arena, const Tensor *tensor, const Arena *from) {
    Tensor *items = tensor->data;
    for (int64_t i = 0; tensor->is_sequence && i < tensor->count; i++)
        if (arena_holds(from, items[i].data)) items[i] = tensor_copy(arena, &items[i]);
}

bool tensor_same_bytes(const Tensor *a, const Tensor *b) {
    if (a->dtype != b->dtype || a->is_sequence != b->is_sequence || !shape_equal(&a->shape, &b->shape)) return false;
    return a->data == b->data || !a->count || !memcmp(a->data, b->data, tensor_bytes(a));
}

double tensor_real(const Tensor *tensor, int64_t index) {
    double x;
    load_reals(tensor->dtype, tensor_at(tensor, index), 1, 1, &x);
    return x;
}

int64_t tensor_int(const Tensor *tensor, int64_t index) {
    int64_t x;
    load_ints(tensor->dtype, tensor_at(tensor, index), 1, 1, &x);
    return x;
}

double *tensor_reals(Arena *arena, const Tensor *tensor) {
    double *reals = arena_data(arena, (size_t)tensor->count * sizeof *reals);
    load_reals(tensor->dtype, tensor->data, 1, tensor->count, reals);
    return reals;
}

int64_t *tensor_ints(Arena *arena, const Tensor *tensor) {
    int64_t *ints = arena_data(arena, (size_t)tensor->count * sizeof *ints);
    load_ints(tensor->dtype, tensor->data, 1, tensor->count, ints);
    return ints;
}
