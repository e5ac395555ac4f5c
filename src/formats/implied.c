#include "formats/implied.h"

Status allocate_implied(Diag *diag, Arena *arena, int64_t *total, Tensor *tensor) {
    const size_t size = tensor_bytes(tensor);
    if (size > (size_t)(MAX_IMPLIED_BYTES - *total))
        return fail_as(ERROR_UNSUPPORTED, diag,
                       "written out, the sparse, repeated and cleared tensors pass the limit of %d MiB",
                       MAX_IMPLIED_BYTES >> 20);
    *total += (int64_t)size;
    tensor->data = memset(arena_data(arena, size), 0, size);
    for (int64_t i = 0; tensor->dtype == DT_STRING && i < tensor->count; i++)
        ((String *)tensor->data)[i].data = "";
    return OK;
}
