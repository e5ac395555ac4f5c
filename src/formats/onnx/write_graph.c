/* GraphProtos. */
#include "formats/onnx/writer.h"

/* The source's messages about a graph's tensors, by name. */
typedef struct {
    Map infos, initializers;
} Records;

static void index_records(Writer *w, Bytes graph, int field, int name_field, Map *records) {
    FOR_EACH_ITEM (record, graph, field) {
        const Bytes name = proto_bytes(record, name_field);
        *map_slot(w->arena, records, name.data, name.size) = arena_copy(w->arena, &record, sizeof record);
    }
}

static Bytes find_record(const Map *records, const char *name) {
    const Bytes *record = map_get_text(records, name);
    return record ? *record : (Bytes){0};
}

/* Unlike a sparse initializer, this gives a dense tensor in the eyes of ONNX's checker. */
static void put_sparse_constant(Writer *w, const Value *value) {
    Encoder *e = &w->e;
    const Nested node = begin_nested(e, GRAPH_NODE);
    encode_text(e, NODE_OUTPUT, value->name);
    encode_text(e, NODE_OP_TYPE, "Constant");
    const Nested attribute = begin_nested(e, NODE_ATTRIBUTE);
    encode_text(e, ATTRIBUTE_NAME, "sparse_value");
    encode_int(e, ATTRIBUTE_TYPE, HOLDS_SPARSE_TENSOR);
    onnx_encode_sparse(w, ATTRIBUTE_SPARSE_TENSOR, value->name, value->type.constant);
    end_nested(e, attribute);
    end_nested(e, node);
}

/* Lists the constants that the graph holds, as first read. The outermost one holds the large ones of bodies too. */
static void list_constants(Writer *w, const Graph *graph, bool lists_small, ValueList *list) {
    for (const Node *node = graph->first; node; node = node->next) {
        for (int i = 0; i < node->in_count; i++) {
            const Value *value = node->in[i];
            if (!is_initializer(value) || !(lists_small || is_large(value->type.constant))) continue;
            void **seen = map_slot_pointer(w->arena, &w->seen_constants, value);
            if (!*seen) VEC_PUSH(w->arena, *list, value);
            *seen = w;
        }
        for (int i = 0; i < node->body_count && (graph->depth == 0 || !lists_small); i++)
            list_constants(w, node->bodies[i], false, list);
    }
}

static void put_initializer(Writer *w, const Records *records, const char *name, const Tensor *tensor) {
    if (onnx_stays_sparse(w->module, tensor))
        onnx_encode_sparse(w, GRAPH_SPARSE_INITIALIZER, name, tensor);
    else
        onnx_encode_tensor(w, GRAPH_INITIALIZER, name, tensor, find_record(&records->initializers, name));
}

static void put_nodes_and_constants(Writer *w, const Graph *graph, const Records *records) {
    ValueList constants = {0}, initializers = {0};
    list_constants(w, graph, true, &constants);
    const bool had_sparse_initializers =
        w->module->has_sparse_weights && proto_has(w->module->graph->record, GRAPH_SPARSE_INITIALIZER);
    for (int i = 0; i < constants.count; i++) {
        if (!had_sparse_initializers && onnx_stays_sparse(w->module, constants.items[i]->type.constant))
            put_sparse_constant(w, constants.items[i]);
        else
            VEC_PUSH(w->arena, initializers, constants.items[i]);
    }
    FOR_EACH_NODE (node, graph)
        onnx_encode_node(w, node);
    encode_text(&w->e, GRAPH_NAME, graph->name && *graph->name ? graph->name : "graph");
    for (int i = 0; i < graph->inputs.count; i++) {
        const Value *input = graph->inputs.items[i];
        if (input->default_value) put_initializer(w, records, input->name, input->default_value);
    }
    for (int i = 0; i < initializers.count; i++)
        put_initializer(w, records, initializers.items[i]->name, initializers.items[i]->type.constant);
}

static void put_infos(Writer *w, const Graph *graph, const Map *records) {
    for (int i = 0; i < graph->inputs.count; i++) {
        const Value *input = graph->inputs.items[i];
        onnx_encode_info(w, GRAPH_INPUT, input->name, &input->type, find_record(records, input->name));
    }
    for (int i = 0; i < graph->sink->in_count; i++) {
        const char *name = graph->sink->in[i]->name;
        const Type type = onnx_output_type(graph, i);
        onnx_encode_info(w, GRAPH_OUTPUT, name, &type, find_record(records, name));
    }
    FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->out_count; i++) {
            const Value *value = node->out[i];
            if (!value->name || is_graph_output(value)) continue;
            const Bytes record = find_record(records, value->name);
            if (value->type.dtype || record.size)
                onnx_encode_info(w, GRAPH_VALUE_INFO, value->name, &value->type, record);
        }
    }
}

void onnx_encode_graph(Writer *w, int field, const Graph *graph) {
    Records records = {0};
    index_records(w, graph->record, GRAPH_VALUE_INFO, INFO_NAME, &records.infos);
    index_records(w, graph->record, GRAPH_OUTPUT, INFO_NAME, &records.infos);
    index_records(w, graph->record, GRAPH_INPUT, INFO_NAME, &records.infos);
    index_records(w, graph->record, GRAPH_INITIALIZER, TENSOR_NAME, &records.initializers);

    const Nested nested = begin_nested(&w->e, field);
    put_nodes_and_constants(w, graph, &records);
    encode_copies(&w->e, GRAPH_DOC_STRING, graph->record);
    put_infos(w, graph, &records.infos);
    encode_copies(&w->e, GRAPH_QUANTIZATION_ANNOTATION, graph->record);
    encode_copies(&w->e, GRAPH_METADATA_PROPS, graph->record);
    end_nested(&w->e, nested);
}
