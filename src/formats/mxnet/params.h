/* The .params file: a list of arrays, then their names. */
#pragma once

#include "base/file.h"
#include "base/map.h"
#include "ir/tensor.h"

/* By MXNet's number. DT_UNKNOWN if there is none. */
DType mxnet_dtype(int64_t number);
bool mxnet_is_params(Bytes file);
/* Maps each name, without its "arg:" or "aux:", to a Tensor. Dense ones borrow from the file, and all else lives in
 * the arena. */
Status mxnet_read_params(Diag *diag, Arena *arena, Bytes file, Map *tensors);
