/* The ModelProto: what surrounds the graph. */
#include "formats/onnx/reader.h"
#include "formats/onnx/writer.h"

/* Before it, every initializer had to be an input too. */
enum { OLDEST_IR_VERSION = 4 };

/* What each IR version was the first to hold. */
static const struct {
    int64_t version, opset;
    DTypeSet dtypes;
} ir_versions[] = {
    {5, 10},
    {6, 11},
    {7, 12},
    {8, 15},
    {9, 19, BIT(DT_F8E4M3FN) | BIT(DT_F8E4M3FNUZ) | BIT(DT_F8E5M2) | BIT(DT_F8E5M2FNUZ)},
    {10, 21, BIT(DT_U4) | BIT(DT_I4)},
    {11, 23, BIT(DT_F4E2M1)},
    {12, 24, BIT(DT_F8E8M0)},
    {13, 25, BIT(DT_U2) | BIT(DT_I2)},
    {14, 28, BIT(DT_F6E2M3) | BIT(DT_F6E3M2)},
};

static int64_t imported_version(Writer *w, const char *domain, int64_t fallback) {
    FOR_EACH_ITEM (opset, w->module->record, MODEL_OPSET_IMPORT)
        if (same_text(onnx_domain(w->arena, opset, OPSET_DOMAIN), domain))
            fallback = proto_int(opset, OPSET_VERSION, 0);
    return fallback;
}

/* Whoever asks for an older opset has an older runtime, so then the source's version does not count. */
static int64_t choose_ir_version(Writer *w) {
    const Module *module = w->module;
    int64_t version = OLDEST_IR_VERSION;
    for (int i = 0; i < COUNT_OF(ir_versions); i++)
        if (module->opset >= ir_versions[i].opset || (w->dtypes & ir_versions[i].dtypes))
            version = ir_versions[i].version;
    if (module->opset < imported_version(w, "", 0)) return version;
    return max_i64(version, proto_int(module->record, MODEL_IR_VERSION, 0));
}

static void put_import(Encoder *e, const char *domain, int64_t version) {
    const Nested nested = begin_nested(e, MODEL_OPSET_IMPORT);
    encode_text(e, OPSET_DOMAIN, domain);
    encode_int(e, OPSET_VERSION, version);
    end_nested(e, nested);
}

static void put_imports(Writer *w) {
    put_import(&w->e, "", w->module->opset);
    for (int i = 0; i < w->domains.count; i++) {
        const OpDef *op = w->domains.items[i];
        put_import(&w->e, op->domain, op->flags & OP_OPAQUE ? op->version : imported_version(w, op->domain, 1));
    }
}

void onnx_encode_model(Writer *w) {
    Encoder *e = &w->e;
    const Module *module = w->module;
    /* The version comes first, but depends on what follows. Any that exists takes the one byte that is set below. */
    encode_int(e, MODEL_IR_VERSION, 0);
    const size_t version_at = e->own.length - 1;
    if (!module->record.size) encode_text(e, MODEL_PRODUCER_NAME, "planish");
    for (int field = MODEL_PRODUCER_NAME; field <= MODEL_DOC_STRING; field++)
        encode_copies(e, field, module->record);
    onnx_encode_graph(w, MODEL_GRAPH, module->graph);
    put_imports(w);
    for (int i = 0; i < module->metadata.count; i++) {
        const Nested entry = begin_nested(e, MODEL_METADATA_PROPS);
        encode_text(e, ENTRY_KEY, module->metadata.items[i].key);
        encode_text(e, ENTRY_VALUE, module->metadata.items[i].value);
        end_nested(e, entry);
    }
    e->own.data[version_at] = (char)min_i64(choose_ir_version(w), INT8_MAX);
}
