/* Tensors on their way in and out. Inputs are checked here, once for every interface. */
#include "api/api.h"

#include <math.h>

_Static_assert(sizeof(planish_string) == sizeof(String), "strings cross without conversion");

int64_t planish_element_count(const planish_tensor *tensor) {
    int64_t count = tensor->kind != PLANISH_ABSENT;
    for (int i = 0; i < tensor->rank; i++)
        count *= tensor->shape[i];
    return count;
}

double planish_element_real(const planish_tensor *tensor, int64_t index) {
    const DType dtype = (DType)tensor->dtype;
    if (tensor->kind != PLANISH_DENSE || !dtype_exists(dtype)) return NAN;
    if (!dtype_is_float(dtype) && !dtype_is_int(dtype) && dtype != DT_BOOL) return NAN;
    double real;
    load_reals(dtype, (const char *)tensor->data + (size_t)index * dtype_size(dtype), 1, 1, &real);
    return real;
}

static Status refuse(Diag *diag, const planish_port *port, const char *given) {
    return fail_as(ERROR_ARGUMENT, diag, "input '%s' must be %s, but is %s", port->name, port->type, given);
}

static bool fits_port(const planish_port *port, const Tensor *tensor) {
    if (port->dtype && port->dtype != (planish_dtype)tensor->dtype) return false;
    if (port->rank != UNRANKED && port->rank != tensor->shape.rank) return false;
    for (int i = 0; i < port->rank; i++)
        if (port->shape[i] >= 0 && port->shape[i] != tensor->shape.dims[i]) return false;
    return true;
}

static Status import_dense(Diag *diag, Arena *arena, const planish_port *port, const planish_tensor *given,
                           Tensor *tensor) {
    if (given->kind != PLANISH_DENSE) return refuse(diag, port, "a sequence that holds more than plain tensors");
    if (!dtype_exists(given->dtype)) return refuse(diag, port, "of an unknown element type");
    if (given->rank < 0 || given->rank > MAX_RANK)
        return fail_as(ERROR_ARGUMENT, diag, "input '%s' has rank %d; the limit is %d", port->name, given->rank,
                       MAX_RANK);
    if (given->rank && !given->shape) return refuse(diag, port, "without a shape");
    Shape shape = {.rank = given->rank};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = given->shape[i];
    if (tensor_describe(diag, (DType)given->dtype, &shape, tensor) != OK)
        return diag_prefix(diag, "input '%s'", port->name), ERROR_ARGUMENT;
    if (!fits_port(port, tensor))
        return refuse(diag, port,
                      arena_printf(arena, "%s%s%s", port->is_sequence ? "a sequence that holds " : "",
                                   dtype_name(tensor->dtype), shape_text(&shape).text));
    if (tensor->count && !given->data) return refuse(diag, port, "without data");

    const size_t alignment = tensor->dtype == DT_STRING ? _Alignof(String) : dtype_size(tensor->dtype);
    const bool is_usable = given->data && !((uintptr_t)given->data & (alignment - 1));
    tensor->data = is_usable ? (void *)given->data : arena_copy(arena, given->data, tensor_bytes(tensor));
    return OK;
}

static Status import_sequence(Diag *diag, Arena *arena, const planish_port *port, const planish_tensor *given,
                              Tensor *sequence) {
    if (given->rank != 1 || !given->shape || given->shape[0] < 0)
        return refuse(diag, port, "a sequence whose shape is not a length");
    const int64_t length = given->shape[0];
    if (length && !given->data) return refuse(diag, port, "without data");
    const planish_tensor *given_items = given->data;
    Tensor *items = NEW_ARRAY(arena, Tensor, length);
    for (int64_t i = 0; i < length; i++) {
        TRY(import_dense(diag, arena, port, &given_items[i], &items[i]));
        if (items[i].dtype != items[0].dtype) return refuse(diag, port, "a sequence of mixed types");
    }
    const DType dtype = length ? items[0].dtype : (DType)port->dtype;
    *sequence = (Tensor){.dtype = dtype, .is_sequence = true, .shape = SHAPE(length), .count = length, .data = items};
    return OK;
}

Status import_input(Diag *diag, Arena *arena, const planish_port *port, const planish_tensor *given, Tensor *storage,
                    const Tensor **input) {
    const bool is_left_out = !given || (given->kind == PLANISH_DENSE && !given->dtype && !given->data);
    *input = is_left_out && port->has_default ? NULL : storage;
    if (!*input) return OK;
    if (is_left_out || given->kind == PLANISH_ABSENT) {
        if (!port->is_optional)
            return fail_as(ERROR_ARGUMENT, diag, "input '%s' is missing; it must be %s", port->name, port->type);
        *storage = (Tensor){.dtype = (DType)port->dtype, .is_sequence = port->is_sequence, .is_absent = true};
        return OK;
    }
    const bool is_sequence = given->kind == PLANISH_SEQUENCE;
    if (is_sequence != port->is_sequence) return refuse(diag, port, is_sequence ? "a sequence" : "a single tensor");
    return (is_sequence ? import_sequence : import_dense)(diag, arena, port, given, storage);
}

planish_tensor outline_tensor(const Tensor *tensor) {
    const planish_dtype dtype = (planish_dtype)tensor->dtype;
    if (tensor->is_absent) return (planish_tensor){.dtype = dtype, .kind = PLANISH_ABSENT};
    if (tensor->is_sequence) return (planish_tensor){dtype, 1, &tensor->count, .kind = PLANISH_SEQUENCE};
    return (planish_tensor){dtype, tensor->shape.rank, tensor->shape.dims};
}

planish_tensor export_tensor(Arena *arena, const Tensor *tensor) {
    planish_tensor view = outline_tensor(tensor);
    if (view.kind == PLANISH_DENSE) view.data = tensor->data;
    if (view.kind != PLANISH_SEQUENCE) return view;

    planish_tensor *items = NEW_ARRAY(arena, planish_tensor, tensor->count);
    for (int64_t i = 0; i < tensor->count; i++)
        items[i] = export_tensor(arena, (const Tensor *)tensor->data + i);
    view.data = items;
    return view;
}

typedef struct {
    planish_tensor_file file; /* first, so that the caller's pointer leads back here */
    Tensor tensor;
    Arena *arena;
} TensorFile;

typedef struct {
    const char *path;
    planish_tensor_file **file;
} Reading;

static Status read_tensor(Diag *diag, Arena *arena, void *context) {
    const Reading *reading = context;
    TensorFile *read = NEW(arena, TensorFile);
    read->arena = arena;
    TRY(open_tensor(diag, arena, reading->path, &read->file.name, &read->tensor));
    read->file.tensor = export_tensor(arena, &read->tensor);
    *reading->file = &read->file;
    return OK;
}

planish_status planish_read_tensor(const char *path, planish_tensor_file **file, planish_error *error) {
    *file = NULL;
    return create_handle(read_tensor, &(Reading){path, file}, error);
}

void planish_tensor_file_free(planish_tensor_file *file) {
    if (file) arena_destroy(((TensorFile *)file)->arena);
}
