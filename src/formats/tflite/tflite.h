/* Reads TFLite and Circle models. */
#pragma once

#include "ir/graph.h"

bool tflite_recognizes(Bytes file);
bool circle_recognizes(Bytes file);

/* Reads the subgraph of a signature, or with NULL the model's main one. Constants borrow from the file.
 * Unless `keeps_sizes`, nothing is computed from the inputs' declared sizes, so that the caller may change them. */
Status tflite_read(Diag *diag, Module *module, Bytes file, const char *signature, bool keeps_sizes);
