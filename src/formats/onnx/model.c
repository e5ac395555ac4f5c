/* The ModelProto: what surrounds the graph. */
#include "formats/onnx/onnx.h"
#include "formats/onnx/reader.h"

enum { FIRST_IR_WITH_OPSETS = 3 };

static bool is_model_field(const ProtoField *field) {
    const bool is_number = field->number == MODEL_IR_VERSION || field->number == MODEL_MODEL_VERSION;
    return field->number <= MODEL_FUNCTIONS && field->type == (is_number ? WIRE_VARINT : WIRE_BYTES);
}

/* Protobuf has no magic number. Writers put the IR version first; a file in another order must be whole. */
bool onnx_recognizes(Bytes file) {
    ProtoField first, second;
    Bytes rest = file;
    proto_next(&rest, &first);
    if (!first.number || !is_model_field(&first)) return false;
    if (first.number != MODEL_IR_VERSION)
        return proto_check(&(Diag){0}, file, "") == OK && proto_int(file, MODEL_IR_VERSION, 0) &&
               proto_bytes(file, MODEL_GRAPH).data;
    return proto_next(&rest, &second) != PROTO_MALFORMED && (!second.number || is_model_field(&second));
}

static Status check_complete(Diag *diag, Bytes file) {
    ProtoField field;
    ProtoStep step = PROTO_FIELD;
    Bytes rest = file;
    while (step == PROTO_FIELD)
        step = proto_next(&rest, &field);
    if (step == PROTO_CUT) {
        const uint64_t claimed = field.type == WIRE_BYTES && field.scalar <= INT64_MAX ? field.scalar : 0;
        return fail(diag, "the file is cut short: it has %zu bytes, but at least %" PRIu64 " were expected", file.size,
                    file.size + (claimed > rest.size ? claimed - rest.size : 1));
    }
    TRY(proto_check(diag, file, "the model"));
    if (proto_bytes(file, MODEL_GRAPH).data) return OK;
    return fail(diag, "it holds no graph: the file is cut short, or is not an ONNX model");
}

const char *onnx_domain(Arena *arena, Bytes message, int field) {
    const Bytes domain = proto_bytes(message, field);
    return !domain.size || bytes_are(domain, "ai.onnx") ? "" : bytes_text(arena, domain);
}

static void set_opset(Reader *r, Map *opsets, const char *domain, int64_t version) {
    *map_slot_text(r->scratch, opsets, domain) = arena_copy(r->scratch, &version, sizeof version);
}

Status onnx_opsets(Reader *r, Bytes message, int field, Map *opsets) {
    FOR_EACH_ITEM (opset, message, field) {
        TRY(proto_check(r->diag, opset, "an opset import"));
        set_opset(r, opsets, onnx_domain(r->scratch, opset, OPSET_DOMAIN), proto_int(opset, OPSET_VERSION, 0));
    }
    return OK;
}

static Status read_versions(Reader *r, Bytes model) {
    r->ir_version = proto_int(model, MODEL_IR_VERSION, 0);
    if (r->ir_version < FIRST_IR_WITH_OPSETS) set_opset(r, &r->opsets, "", 1);
    TRY(onnx_opsets(r, model, MODEL_OPSET_IMPORT, &r->opsets));
    if (!r->opsets.count) return fail(r->diag, "it imports no opset, which a model must; the file may be cut short");
    const int64_t *opset = map_get_text(&r->opsets, "");
    r->module->opset = opset ? *opset : 0;
    return OK;
}

static Status read_description(Reader *r, Bytes model) {
    Module *module = r->module;
    Arena *arena = module->arena;
    module->record = model;
    const char *producer = proto_text(r->scratch, model, MODEL_PRODUCER_NAME);
    const char *version = proto_text(r->scratch, model, MODEL_PRODUCER_VERSION);
    if (*producer) module->producer = arena_printf(arena, "%s%s%s", producer, *version ? " " : "", version);
    FOR_EACH_ITEM (entry, model, MODEL_METADATA_PROPS) {
        TRY(proto_check(r->diag, entry, "an entry of the metadata"));
        VEC_PUSH(arena, module->metadata,
                 (Property){proto_text(arena, entry, ENTRY_KEY), proto_text(arena, entry, ENTRY_VALUE)});
    }
    return OK;
}

static Status read_model(Reader *r, Bytes model) {
    TRY(check_complete(r->diag, model));
    TRY(read_versions(r, model));
    TRY(read_description(r, model));
    TRY(onnx_index_functions(r, model));

    const Bytes graph = proto_bytes(model, MODEL_GRAPH);
    TRY(onnx_check_inlining(r, graph));
    Scope scope = {.arena = r->scratch, .region = &(Region){r->module->graph}};
    TRY(onnx_begin_graph(r, &scope, graph));
    TRY(onnx_finish_graph(r, &scope, graph));
    return r->module->graph->sink->in_count ? OK : fail(r->diag, "the graph has no outputs");
}

Status onnx_read(Diag *diag, Module *module, Bytes file, const char *path) {
    Arena *scratch = arena_create(module->arena);
    Reader reader = {diag, scratch, module, {diag, scratch, module->weights, path}};
    const Status status = read_model(&reader, file);
    module->file_bytes += reader.tensors.external_bytes;
    module->has_sparse_weights = reader.tensors.dense_bytes > 0;
    arena_destroy(scratch);
    return status;
}
