/* A model's inputs and outputs: those of a signature, or else the placeholders and the sinks. */
#include "formats/tensorflow/reader.h"

#include <stdlib.h>

void tf_feed(Reader *r, TfGraph *graph, const char *name, Edge edge, Type type) {
    const char **tensor = &edge.from->node->outputs.items[edge.output].tensor;
    VEC_PUSH(r->arena, graph->graph.inputs, (ForeignEnd){name, *tensor, type});
    *tensor = arena_printf(r->arena, "%s:replaced", *tensor);
}

static bool has_any(const char *text, const char *const *parts) {
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

static bool starts_training(const TfNode *node) {
    static const char *const ops[] = {"Assign", "Apply", "Save", "Restore", "Summary", "Queue", "IsInitialized", NULL};
    const char *name = node->node->name;
    return !strncmp(name, "gradients/", 10) || !strncmp(name, "gradients_", 10) || strstr(name, "/gradients/") ||
           !strncmp(name, "save/", 5) || same_text(name, "saver_filename") ||
           (has_any(node->node->op, ops) && !strstr(node->node->op, "Dequeue"));
}

static void trace_uses(const TfGraph *graph) {
    for (int i = 0; i < graph->nodes.count; i++) {
        TfNode *node = graph->nodes.items[i];
        node->is_training = starts_training(node);
        /* What a loop reads may not have been seen yet. */
        node->is_from_input = has_any(node->node->op, (const char *const[]){"Dequeue", "GetNext", "Merge", NULL}) ||
                              op_is(node, "Placeholder");
        for (int j = 0; j < node->node->inputs.count; j++) {
            node->is_training |= node->edges.items[j].from->is_training;
            node->is_from_input |= node->edges.items[j].from->is_from_input;
        }
    }
    for (int i = graph->nodes.count - 1; i >= 0; i--) {
        const TfNode *node = graph->nodes.items[i];
        if (node->is_training || (op_is(node, "NoOp") && !node->is_read)) continue;
        for (int j = 0; j < node->edges.count; j++)
            node->edges.items[j].from->is_read = true;
    }
}

static bool is_sink(const TfNode *node) {
    return !node->is_read && !node->is_training && !node->region && node->is_from_input && node->node->inputs.count &&
           !op_is(node, "Assert") && !op_is(node, "Switch") && !op_is(node, "PrintV2");
}

/* TensorFlow gives each result of a loop or a conditional a node in its scope, wanted or not. */
static bool is_by_product(const TfNode *node) {
    const ForeignNode *source = node->edges.items[0].from->node;
    const size_t scope = strlen(source->name);
    return op_is(node, "Exit") || (op_is(node, "Identity") && source->bodies.count &&
                                   !strncmp(node->node->name, source->name, scope) && node->node->name[scope] == '/');
}

void tf_add_sinks(Reader *r, TfGraph *graph) {
    trace_uses(graph);
    for (int pass = 0; pass < 2 && !graph->graph.outputs.count; pass++)
        for (int i = 0; i < graph->nodes.count; i++) {
            const TfNode *node = graph->nodes.items[i];
            if (is_sink(node) && is_by_product(node) == pass)
                VEC_PUSH(r->arena, graph->graph.outputs, (ForeignEnd){node->node->name, node->node->name});
        }
}

typedef struct {
    const char *key;
    Bytes value;
} Entry;
typedef VEC(Entry) Entries;

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const Entry *)a)->key, ((const Entry *)b)->key);
}

/* A map's order in the file means nothing, so this sorts it. Keys that start with "__" are TensorFlow's own. */
static Entries read_map(Reader *r, Bytes message, int field) {
    Entries entries = {0};
    FOR_EACH_ITEM (item, message, field) {
        const Entry entry = {bytes_text(r->arena, proto_bytes(item, ENTRY_KEY)), proto_bytes(item, ENTRY_VALUE)};
        if (strncmp(entry.key, "__saved_model", 13) != 0) VEC_PUSH(r->arena, entries, entry);
    }
    if (entries.count) qsort(entries.items, (size_t)entries.count, sizeof(Entry), compare_keys);
    return entries;
}

static Status choose_signature(Reader *r, Entries all, const char *key, Bytes *signature) {
    Text keys = text_start(r->arena);
    for (int i = 0; i < all.count; i++) {
        *signature = all.items[i].value;
        if (same_text(all.items[i].key, key ? key : "serving_default") || (!key && all.count == 1)) return OK;
        text_printf(&keys, "%s'%s'", i ? ", " : "", all.items[i].key);
    }
    if (!key)
        return fail_as(ERROR_ARGUMENT, r->diag, "it has the signatures %s; choose one with --signature", keys.data);
    return fail_as(ERROR_ARGUMENT, r->diag, "there is no signature '%s'; the model has %s", key,
                   all.count ? keys.data : "none");
}

static Status find_end(Reader *r, const TfGraph *graph, Entry end, Edge *edge) {
    const char *tensor = bytes_text(r->arena, proto_bytes(end.value, TENSOR_INFO_NAME));
    if (!*tensor)
        return fail_as(ERROR_UNSUPPORTED, r->diag, "'%s' is a sparse or ragged tensor, which is not supported",
                       end.key);
    TRY(tf_find_tensor(r, graph, tensor, edge));
    return edge->from ? OK : fail(r->diag, "its signature names '%s', which nothing computes", tensor);
}

Status tf_apply_signature(Reader *r, TfGraph *graph, Bytes meta_graph, const char *key) {
    const Entries all = read_map(r, meta_graph, META_SIGNATURES);
    if (!all.count && !key) return OK;
    Bytes signature;
    TRY(choose_signature(r, all, key, &signature));
    TRY(proto_check(r->diag, signature, "a signature"));
    const Entries inputs = read_map(r, signature, SIGNATURE_INPUTS),
                  outputs = read_map(r, signature, SIGNATURE_OUTPUTS);
    Edge edge;
    for (int i = 0; i < outputs.count; i++) {
        TRY(find_end(r, graph, outputs.items[i], &edge));
        VEC_PUSH(r->arena, graph->graph.outputs, (ForeignEnd){outputs.items[i].key, edge_tensor(edge)});
    }
    for (int i = 0; i < inputs.count; i++) {
        const Entry input = inputs.items[i];
        Type type = unknown_type();
        TRY(find_end(r, graph, input, &edge));
        TRY_IN(tf_dtype(r->diag, proto_int(input.value, TENSOR_INFO_DTYPE, 0), &type.dtype), r->diag, "input '%s'",
               input.key);
        const Bytes shape = proto_bytes(input.value, TENSOR_INFO_SHAPE);
        if (shape.data) TRY(tf_shape(r->diag, shape, &type.shape));
        tf_feed(r, graph, input.key, edge, type);
    }
    graph->graph.keeps_unused_inputs = true;
    return OK;
}
