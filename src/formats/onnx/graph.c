/* A GraphProto's inputs, initializers and outputs. */
#include "formats/onnx/reader.h"
#include "ir/verify.h"

/* Before it, every initializer had to be listed as an input, so being listed meant nothing. */
enum { FIRST_IR_WITH_DEFAULTS = 4 };

typedef struct {
    Bytes name;
    Tensor tensor;
    bool is_default;
} Initializer;

typedef struct {
    VEC(Initializer *) list;
    Map by_name;
} Initializers;

static Status add_initializers(Reader *r, Arena *arena, Bytes graph, int field, Initializers *all) {
    const bool is_sparse = field == GRAPH_SPARSE_INITIALIZER;
    FOR_EACH_ITEM (message, graph, field) {
        const Bytes name = proto_bytes(is_sparse ? proto_bytes(message, SPARSE_VALUES) : message, TENSOR_NAME);
        /* Some exporters repeat an initializer; the last one counts. */
        void **slot = map_slot(arena, &all->by_name, name.data, name.size);
        if (!*slot) {
            *slot = NEW(arena, Initializer);
            VEC_PUSH(arena, all->list, *slot);
        }
        Initializer *initializer = *slot;
        initializer->name = name;
        TRY_IN((is_sparse ? onnx_sparse_tensor : onnx_tensor)(&r->tensors, message, &initializer->tensor), r->diag,
               "initializer '%s'", bytes_text(arena, name));
    }
    return OK;
}

static Status read_initializers(Reader *r, Arena *arena, Bytes graph, Initializers *all) {
    *all = (Initializers){0};
    TRY(add_initializers(r, arena, graph, GRAPH_INITIALIZER, all));
    return add_initializers(r, arena, graph, GRAPH_SPARSE_INITIALIZER, all);
}

static Status define_constants(Reader *r, Scope *scope, const Initializers *all) {
    for (int i = 0; i < all->list.count; i++) {
        const Initializer *initializer = all->list.items[i];
        if (!initializer->is_default)
            TRY(scope_define(r, scope, initializer->name, graph_constant(scope->region->graph, &initializer->tensor)));
    }
    return OK;
}

static Status read_input(Reader *r, Scope *scope, Bytes info, Initializer *initializer) {
    Graph *graph = scope->region->graph;
    if (initializer && (graph->depth > 0 || r->ir_version < FIRST_IR_WITH_DEFAULTS)) return OK;
    Type type;
    TRY(onnx_type(r, proto_bytes(info, INFO_TYPE), &type));
    if (initializer) {
        const Type actual = tensor_type(initializer->tensor.dtype, initializer->tensor.shape);
        if (!is_plain_tensor(&type) || types_conflict(&type, &actual)) type = actual;
    }
    if (!type.dtype && graph->depth == 0)
        return fail_as(ERROR_UNSUPPORTED, r->diag,
                       "it must be declared as a tensor, a sequence of them or an optional");

    Value *input = graph_add_input(graph, NULL, type);
    if (initializer) {
        initializer->is_default = true;
        input->default_value = arena_copy(r->module->arena, &initializer->tensor, sizeof(Tensor));
    }
    return scope_define(r, scope, proto_bytes(info, INFO_NAME), input);
}

Status onnx_begin_graph(Reader *r, Scope *scope, Bytes message) {
    TRY(proto_check(r->diag, message, "a graph"));
    Graph *graph = scope->region->graph;
    graph->record = message;
    if (proto_has(message, GRAPH_NAME)) graph->name = proto_text(r->module->arena, message, GRAPH_NAME);

    Initializers initializers;
    TRY(read_initializers(r, scope->arena, message, &initializers));
    FOR_EACH_ITEM (info, message, GRAPH_INPUT) {
        TRY(proto_check(r->diag, info, "an input"));
        const Bytes name = proto_bytes(info, INFO_NAME);
        if (!name.size) return fail(r->diag, "an input has no name");
        TRY_IN(read_input(r, scope, info, map_get(&initializers.by_name, name.data, name.size)), r->diag, "input '%s'",
               bytes_text(scope->arena, name));
    }
    return define_constants(r, scope, &initializers);
}

static Status read_outputs(Reader *r, const Scope *scope, Bytes message) {
    VEC(Value *) values = {0};
    VEC(const char *) names = {0};
    VEC(Type) types = {0};
    FOR_EACH_ITEM (info, message, GRAPH_OUTPUT) {
        const char *name = proto_text(scope->arena, info, INFO_NAME);
        Value *value;
        Type type;
        TRY_IN(scope_find(r, scope, proto_bytes(info, INFO_NAME), &value), r->diag, "output %d", values.count);
        if (!value) return fail(r->diag, "output %d names no tensor", values.count);
        TRY_IN(onnx_type(r, proto_bytes(info, INFO_TYPE), &type), r->diag, "output '%s'", name);
        VEC_PUSH(scope->arena, values, value);
        VEC_PUSH(scope->arena, names, name);
        VEC_PUSH(scope->arena, types, type);
    }
    Graph *graph = scope->region->graph;
    graph_set_outputs(graph, values.count, values.items, names.items);
    graph->declared_outputs = arena_copy(r->module->arena, types.items, (size_t)types.count * sizeof(Type));
    return OK;
}

static Status read_contents(Reader *r, Scope *scope, Bytes message) {
    TRY(scope_declare(r, scope, message, GRAPH_VALUE_INFO));
    TRY(scope_declare(r, scope, message, GRAPH_OUTPUT));
    NodeList nodes;
    TRY(onnx_order_nodes(r, scope->arena, message, GRAPH_NODE, &nodes));
    return onnx_read_nodes(r, scope, &nodes);
}

Status onnx_finish_graph(Reader *r, Scope *scope, Bytes message) {
    TRY(read_contents(r, scope, message));
    return read_outputs(r, scope, message);
}

Status onnx_apply_graph(Reader *r, const Scope *caller, const SourceNode *node, const Attribute *graph, Value **x) {
    const Bytes message = proto_bytes(graph->message, ATTRIBUTE_G);
    TRY(proto_check(r->diag, message, "a graph"));
    if (proto_count(message, GRAPH_INPUT) != 1 || proto_count(message, GRAPH_OUTPUT) != 1)
        return fail(r->diag, "the graph must have one input and one output");
    /* As a call, so that its names stay its own. */
    Call call = graph->scope->call ? *graph->scope->call : (Call){.opsets = &r->opsets};
    call.name = node->name;
    Scope scope = {node->arena, graph->scope, caller->region, &call};
    Initializers initializers;
    TRY(read_initializers(r, scope.arena, message, &initializers));
    TRY(define_constants(r, &scope, &initializers));
    TRY(scope_define(r, &scope, proto_bytes(proto_bytes(message, GRAPH_INPUT), INFO_NAME), *x));
    TRY(onnx_enter_call(r));
    TRY(read_contents(r, &scope, message));
    r->call_depth--;
    TRY(scope_find(r, &scope, proto_bytes(proto_bytes(message, GRAPH_OUTPUT), INFO_NAME), x));
    return *x ? OK : fail(r->diag, "the graph's output names no tensor");
}
