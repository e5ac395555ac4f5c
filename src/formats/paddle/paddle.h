/* PaddlePaddle's inference models: a program as protobuf or as JSON, and its weights in other files. */
#pragma once

#include "formats/foreign/foreign.h"

bool paddle_recognizes(Bytes file);
bool paddle_is_weights(Bytes file);
Status paddle_read(Diag *diag, Arena *scratch, Module *module, Bytes file, const ReadOptions *options);
