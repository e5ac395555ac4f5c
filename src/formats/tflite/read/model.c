/* The Model table: signatures, metadata, and the inputs and outputs of the main subgraph. */
#include "formats/tflite/read/reader.h"
#include "formats/tflite/tflite.h"
#include "formats/wire/zip.h"

enum { IDENTIFIER_AT = 4, SCHEMA_VERSION = 3 };

bool tflite_recognizes(Bytes file) { return bytes_hold(file, IDENTIFIER_AT, TFLITE_IDENTIFIER, 4); }
bool circle_recognizes(Bytes file) { return bytes_hold(file, IDENTIFIER_AT, CIRCLE_IDENTIFIER, 4); }

static bool is_text(Bytes bytes) {
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.data[i] < ' ' && (bytes.data[i] < '\t' || bytes.data[i] > '\r')) return false;
    return true;
}

/* Such an entry speaks of the file's own operators or buffers, and would be wrong for any other file. */
static bool describes_encoding(const char *name) {
    static const char *const names[] = {"min_runtime_version", "model_control_dependencies",
                                        "buffer_location",     "ONE_source_table",
                                        "ONE_op_table",        "debug_metadata"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (same_text(name, names[i])) return true;
    return false;
}

static Status read_metadata(Reader *r, FlatTable model) {
    Module *module = r->module;
    if (flat_has(model, Model_description)) module->producer = flat_text(module->arena, model, Model_description);
    const FlatVector entries = flat_vector(model, Model_metadata);
    for (int i = 0; i < entries.count && !r->file.is_damaged; i++) {
        const FlatTable entry = flat_table_at(entries, i);
        const char *name = flat_text(module->arena, entry, Metadata_name);
        Bytes bytes;
        TRY_IN(tflite_buffer(r, flat_int(entry, Metadata_buffer), &bytes), r->diag, "the metadata '%s'", name);
        if (describes_encoding(name)) continue;
        if (is_text(bytes))
            VEC_PUSH(module->arena, module->metadata,
                     (Property){name, arena_text(module->arena, (const char *)bytes.data, bytes.size)});
        else
            VEC_PUSH(module->arena, module->attachments, (Attachment){name, bytes});
    }
    return OK;
}

/* Without a wish it is that of subgraph 0, which the TFLite interpreter runs; absent if there is none. */
static Status choose_signature(Reader *r, FlatVector signatures, const char *wanted, FlatTable *chosen) {
    Text keys = text_start(r->scratch);
    for (int i = 0; i < signatures.count && !r->file.is_damaged; i++) {
        *chosen = flat_table_at(signatures, i);
        const char *key = flat_text(r->module->arena, *chosen, SignatureDef_signature_key);
        if (wanted ? same_text(key, wanted) : !flat_int(*chosen, SignatureDef_subgraph_index))
            return r->module->signature = key, OK;
        text_printf(&keys, "%s'%.120s'", i ? ", " : "", key);
    }
    *chosen = (FlatTable){0};
    if (!wanted) return OK;
    return fail_as(ERROR_ARGUMENT, r->diag, "there is no signature '%s'; the model has %s", wanted,
                   keys.length ? keys.data : "none");
}

/* The name that a signature gives each tensor, or NULL. */
static Status read_port_names(Reader *r, const Subgraph *main, FlatVector entries, const char ***names) {
    *names = NEW_ARRAY(r->scratch, const char *, main->slot_count);
    for (int i = 0; i < entries.count; i++) {
        const FlatTable entry = flat_table_at(entries, i);
        const int64_t tensor = flat_int(entry, TensorMap_tensor_index);
        if (tensor >= main->slot_count)
            return fail(r->diag, "the signature names tensor %" PRId64 " of %d", tensor, main->slot_count);
        (*names)[tensor] = flat_text(r->scratch, entry, TensorMap_name);
    }
    return OK;
}

static const char *name_port(Reader *r, Slot *slot, const char *given, bool is_output) {
    if (slot->is_port && is_output && (!given || same_text(given, slot->name))) return slot->name;
    const char *name = claim_name(r, given ? given : slot->name);
    if (slot->is_port) return name;
    VEC_PUSH(r->module->arena, r->module->aliases, (Property){arena_strdup(r->module->arena, slot->name), name});
    slot->is_port = true;
    return slot->name = name;
}

static Status add_inputs(Reader *r, const Subgraph *main, FlatTable signature) {
    const char **given;
    TRY(read_port_names(r, main, flat_vector(signature, SignatureDef_inputs), &given));
    for (int i = 0; i < main->in_count; i++) {
        Slot *slot = main->in[i];
        if (slot->is_port) return fail(r->diag, "'%s' is an input twice", slot->name);
        if (!slot->dtype || slot->variable)
            return unsupported(r->diag, "input '%s' is a variable, a resource or a variant", slot->name);
        Shape shape = slot->shape;
        for (int axis = 0; axis < shape.rank; axis++)
            if (!dim_is_const(shape.dims[axis])) shape.dims[axis] = dim_symbol(r->module->dims, NULL);
        const char *name = name_port(r, slot, given[slot - main->slots], false);
        slot->stored = graph_add_input(r->module->graph, name, tensor_type(slot->dtype, shape));
    }
    return OK;
}

static Status name_outputs(Reader *r, const Subgraph *main, FlatTable signature, const char **names) {
    const char **given;
    TRY(read_port_names(r, main, flat_vector(signature, SignatureDef_outputs), &given));
    Map listed = {0};
    for (int i = 0; i < main->out_count; i++) {
        names[i] = name_port(r, main->out[i], given[main->out[i] - main->slots], true);
        if (map_get_text(&listed, names[i])) names[i] = claim_name(r, names[i]);
        *map_slot_text(r->scratch, &listed, names[i]) = main->out[i];
    }
    return main->out_count ? OK : fail(r->diag, "the graph has no outputs");
}

static Status add_outputs(Reader *r, const Subgraph *main, const char *const *names) {
    Graph *graph = r->module->graph;
    Builder b = builder_at_end(r->diag, graph);
    Value **values = NEW_ARRAY(r->scratch, Value *, main->out_count);
    for (int i = 0; i < main->out_count; i++) {
        values[i] = slot_value(&b, main->out[i]);
        if (main->out[i]->imaginary) return unsupported(r->diag, "output '%s' is complex", names[i]);
        if (!values[i]) return fail(r->diag, "nothing computes output '%s'", names[i]);
        if (!values[i]->producer || (values[i]->name && !same_text(values[i]->name, names[i])))
            values[i] = EMIT(&b, Identity, values[i]);
        values[i]->name = names[i];
    }
    graph_set_outputs(graph, main->out_count, values, names);
    return b.status;
}

static Status read_model(Reader *r, const char *wanted) {
    const FlatTable model = flat_root(&r->file);
    const int64_t version = flat_int(model, Model_version);
    if (!r->is_circle && version != SCHEMA_VERSION)
        return unsupported(r->diag, "its schema has version %" PRId64 ", but only %d is read", version, SCHEMA_VERSION);
    r->codes = flat_vector(model, Model_operator_codes);
    r->subgraphs = flat_vector(model, Model_subgraphs);
    r->buffers = flat_vector(model, Model_buffers);
    TRY(read_metadata(r, model));
    r->module->archive = zip_at_end(r->file.bytes);

    FlatTable signature;
    Subgraph main;
    Graph *graph = r->module->graph;
    TRY(choose_signature(r, flat_vector(model, Model_signature_defs), wanted, &signature));
    const int64_t main_index = flat_int(signature, SignatureDef_subgraph_index);
    TRY(check_expansion(r, main_index));
    TRY(subgraph_open(r, graph, main_index, &main));
    const char **output_names = NEW_ARRAY(r->scratch, const char *, main.out_count);
    TRY(add_inputs(r, &main, signature));
    TRY(name_outputs(r, &main, signature, output_names));
    TRY(begin_state(r, &main));
    TRY(subgraph_translate(r, graph, &main));
    TRY(add_outputs(r, &main, output_names));
    return end_state(r);
}

Status tflite_read(Diag *diag, Module *module, Bytes file, const char *signature, bool keeps_sizes) {
    Reader r = {.diag = diag,
                .scratch = arena_create(module->arena),
                .module = module,
                .file = {file},
                .is_circle = circle_recognizes(file),
                .keeps_sizes = keeps_sizes,
                .budget = MAX_READ_ITEMS};
    const Status status = read_model(&r, signature);
    arena_destroy(r.scratch);
    if (!r.file.is_damaged) return status;
    return fail(diag, "the file is cut short or damaged: it points outside its %zu bytes", file.size);
}
