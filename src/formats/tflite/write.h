/* Writing TFLite and Circle, in the steps that formats/onnx/write.h describes. */
#pragma once

#include "formats/writing.h"
#include "rewrite/rewrite.h"

/* Neither format has an opset, so asking for one is an error. */
Status tflite_target(Diag *diag, Module *module, int64_t opset, const Target **target);
Status circle_target(Diag *diag, Module *module, int64_t opset, const Target **target);

/* Turns every node into builtin operators. Fails with one error that lists all that they cannot express. */
Status tflite_lower(Diag *diag, Module *module, const Target *target);
Status tflite_write_file(Diag *diag, Arena *arena, const Module *module, const char *path, ModelFiles *files);
