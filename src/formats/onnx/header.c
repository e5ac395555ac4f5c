#include "formats/onnx/header.h"

#include "formats/onnx/fields.h"
#include "formats/wire/protobuf.h"

OnnxHeader onnx_header(Arena *arena, Bytes record) {
    const Bytes graph = proto_bytes(record, MODEL_GRAPH);
    return (OnnxHeader){.producer_name = proto_text(arena, record, MODEL_PRODUCER_NAME),
                        .domain = proto_text(arena, record, MODEL_DOMAIN),
                        .description = proto_text(arena, record, MODEL_DOC_STRING),
                        .graph_name = proto_text(arena, graph, GRAPH_NAME),
                        .graph_description = proto_text(arena, graph, GRAPH_DOC_STRING),
                        .version = proto_int(record, MODEL_MODEL_VERSION, -1)};
}
