/* Tensors as files hold them: little-endian, and with elements narrower than a byte packed, the lowest bits first. */
#pragma once

#include "ir/tensor.h"

size_t raw_size(const Tensor *tensor);
/* Sets the data of a described tensor from raw_size() bytes, which it borrows if it can. Not for strings. */
void tensor_from_raw(Arena *arena, const uint8_t *raw, Tensor *tensor);
