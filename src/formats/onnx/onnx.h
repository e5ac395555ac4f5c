/* The ONNX format. */
#pragma once

#include "base/file.h"
#include "ir/graph.h"

/* Whether the bytes are a model, or the start of one. */
bool onnx_recognizes(Bytes file);
/* Fills an empty module, whose constants borrow from the file. External data needs the path, which may be NULL. */
Status onnx_read(Diag *diag, Module *module, Bytes file, const char *path);
/* Reads a lone TensorProto. The tensor borrows from the file and the arena. */
Status onnx_read_tensor(Diag *diag, Arena *arena, Bytes file, const char *path, const char **name, Tensor *tensor);
