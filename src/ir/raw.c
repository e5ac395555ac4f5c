#include "ir/raw.h"

size_t raw_size(const Tensor *tensor) {
    return dtype_info[tensor->dtype].bits < 8 ? (size_t)ceil_div(tensor->count * dtype_info[tensor->dtype].bits, 8)
                                              : tensor_bytes(tensor);
}

static void unpack(Arena *arena, const uint8_t *packed, Tensor *tensor) {
    const int bits = dtype_info[tensor->dtype].bits;
    const unsigned mask = BIT(bits) - 1, sign = dtype_is_signed(tensor->dtype) ? BIT(bits - 1) : 0;
    uint8_t *elements = arena_data(arena, (size_t)tensor->count);
    unsigned window = 0;
    int held = 0;
    for (int64_t i = 0; i < tensor->count; i++, window >>= bits, held -= bits) {
        if (held < bits) {
            window |= (unsigned)*packed++ << held;
            held += 8;
        }
        elements[i] = (uint8_t)(((window & mask) ^ sign) - sign);
    }
    tensor->data = elements;
}

/* Operators count on a bool being 0 or 1. */
static void normalize_bools(Arena *arena, const uint8_t *bytes, Tensor *tensor) {
    uint8_t *elements = arena_data(arena, (size_t)tensor->count);
    for (int64_t i = 0; i < tensor->count; i++)
        elements[i] = bytes[i] != 0;
    tensor->data = elements;
}

void tensor_from_raw(Arena *arena, const uint8_t *raw, Tensor *tensor) {
    if (dtype_info[tensor->dtype].bits < 8)
        unpack(arena, raw, tensor);
    else if (tensor->dtype == DT_BOOL)
        normalize_bools(arena, raw, tensor);
    else
        tensor->data = tensor->count ? (void *)raw : arena_data(arena, 0);
}
