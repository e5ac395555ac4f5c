/* What an ONNX file says of itself, besides its properties. */
#pragma once

#include "base/file.h"

typedef struct {
    const char *producer_name, *domain, *description, *graph_name, *graph_description;
    int64_t version; /* -1 if none is given */
} OnnxHeader;

/* `record` is a module's. One that is empty, as from another format, gives empty texts. */
OnnxHeader onnx_header(Arena *arena, Bytes record);
