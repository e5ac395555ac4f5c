/* A model's own functions, which are inlined at each call. */
#include "formats/onnx/reader.h"

/* Functions that each call the next one twice turn a small file into an endless graph. */
enum { MAX_CALL_DEPTH = 64, MAX_INLINED_NODES = 1000000, MAX_INLINED_BYTES = 1 << 30 };

/* What inlining reads. The sums are doubles, since they may be astronomical. */
typedef struct {
    double nodes, bytes;
} Cost;

struct Function {
    Bytes message;
    bool is_prepared, is_running, has_cost;
    Cost cost;
    Map opsets;
    NodeList nodes;
};

static const char *function_key(Arena *arena, const char *domain, const char *name, const char *overload) {
    return arena_printf(arena, "%s\n%s\n%s", domain, name, overload);
}

Status onnx_index_functions(Reader *r, Bytes model) {
    Arena *arena = r->scratch;
    FOR_EACH_ITEM (message, model, MODEL_FUNCTIONS) {
        TRY(proto_check(r->diag, message, "a function"));
        const char *name = proto_text(arena, message, FUNCTION_NAME);
        const char *key = function_key(arena, onnx_domain(arena, message, FUNCTION_DOMAIN), name,
                                       proto_text(arena, message, FUNCTION_OVERLOAD));
        *map_slot_text(arena, &r->functions, key) = arena_copy(arena, &(Function){message}, sizeof(Function));
    }
    return OK;
}

Function *onnx_find_function(const Reader *r, const SourceNode *node) {
    if (!r->functions.count) return NULL;
    const char *overload = proto_text(node->arena, node->message, NODE_OVERLOAD);
    return map_get_text(&r->functions, function_key(node->arena, node->domain, node->op_type, overload));
}

static Status check_cost(const Reader *r, Cost cost) {
    if (cost.nodes <= MAX_INLINED_NODES && cost.bytes <= MAX_INLINED_BYTES) return OK;
    return fail_as(ERROR_UNSUPPORTED, r->diag, "inlining the functions passes the limit of %d nodes or %d MiB",
                   MAX_INLINED_NODES, MAX_INLINED_BYTES >> 20);
}

/* Adds what the nodes in this field cost. Recursion and deep nesting count for nothing: reading refuses them. */
static void add_cost(Reader *r, Bytes message, int field, bool is_inlined, int depth, Cost *cost) {
    if (depth > MAX_CALL_DEPTH + MAX_NESTING) return;
    FOR_EACH_ITEM (node, message, field) {
        cost->nodes += is_inlined;
        FOR_EACH_ITEM (attribute, node, NODE_ATTRIBUTE)
            add_cost(r, proto_bytes(attribute, ATTRIBUTE_G), GRAPH_NODE, is_inlined, depth + 1, cost);
        const SourceNode source = {r->scratch, node, NULL, onnx_domain(r->scratch, node, NODE_DOMAIN),
                                   proto_text(r->scratch, node, NODE_OP_TYPE)};
        Function *function = onnx_find_function(r, &source);
        if (!function) continue;
        if (!function->has_cost) {
            function->has_cost = true;
            Cost own = {.bytes = (double)function->message.size};
            add_cost(r, function->message, FUNCTION_NODE, true, depth + 1, &own);
            function->cost = own;
        }
        *cost = (Cost){cost->nodes + function->cost.nodes, cost->bytes + function->cost.bytes};
    }
}

Status onnx_check_inlining(Reader *r, Bytes graph) {
    Cost cost = {0};
    if (r->functions.count) add_cost(r, graph, GRAPH_NODE, false, 0, &cost);
    return check_cost(r, cost);
}

Status onnx_count_inlined(Reader *r, int nodes, size_t bytes) {
    r->inlined_nodes += nodes;
    r->inlined_bytes += (int64_t)bytes;
    return check_cost(r, (Cost){(double)r->inlined_nodes, (double)r->inlined_bytes});
}

Status onnx_enter_call(Reader *r) {
    if (++r->call_depth <= MAX_CALL_DEPTH) return OK;
    return fail_as(ERROR_UNSUPPORTED, r->diag, "calls are nested deeper than the limit of %d", MAX_CALL_DEPTH);
}

static Status prepare(Reader *r, Function *function) {
    if (function->is_prepared) return OK;
    function->is_prepared = true;
    TRY(onnx_opsets(r, function->message, FUNCTION_OPSET_IMPORT, &function->opsets));
    return onnx_order_nodes(r, r->scratch, function->message, FUNCTION_NODE, &function->nodes);
}

static Status bind_attributes(Reader *r, const Scope *scope, Bytes function, const SourceNode *node, Map *attributes) {
    FOR_EACH_ITEM (message, function, FUNCTION_ATTRIBUTE_PROTO) {
        Attribute *fallback = NEW(node->arena, Attribute);
        TRY(onnx_attribute(r, node->arena, scope, message, fallback));
        *map_slot_text(node->arena, attributes, fallback->name) = fallback;
    }
    for (int i = 0; i < node->attributes.count; i++)
        *map_slot_text(node->arena, attributes, node->attributes.items[i].name) = &node->attributes.items[i];
    return OK;
}

static Status bind_inputs(Reader *r, Scope *scope, Bytes function, const SourceNode *node) {
    int count = 0;
    FOR_EACH_ITEM (name, function, FUNCTION_INPUT) {
        if (count < node->in.count && node->in.items[count])
            TRY(scope_define(r, scope, name, node->in.items[count]));
        else
            scope_define_omitted(scope, name);
        count++;
    }
    if (node->in.count <= count) return OK;
    return fail(r->diag, "it has %d inputs, but the function takes at most %d", node->in.count, count);
}

static Status find_outputs(Reader *r, const Scope *scope, Bytes function, const SourceNode *node, Value **out) {
    for (int i = 0; i < node->out.count; i++) {
        Bytes name;
        if (proto_next_bytes(&function, FUNCTION_OUTPUT, &name)) TRY(scope_find(r, scope, name, &out[i]));
        if (!out[i] && node->out.items[i].size) return fail(r->diag, "the function does not give output %d", i);
    }
    return OK;
}

Status onnx_inline(Reader *r, const Scope *caller, Function *function, const SourceNode *node, Value **out) {
    if (function->is_running) return fail(r->diag, "the function calls itself, which ONNX forbids");
    TRY(onnx_count_inlined(r, 0, function->message.size));
    TRY(prepare(r, function));

    Call call = {node->name, &function->opsets};
    Scope scope = {.arena = node->arena, .region = caller->region, .call = &call};
    TRY(bind_attributes(r, &scope, function->message, node, &call.attributes));
    TRY(bind_inputs(r, &scope, function->message, node));
    TRY(scope_declare(r, &scope, function->message, FUNCTION_VALUE_INFO));

    function->is_running = true;
    TRY(onnx_enter_call(r));
    TRY(onnx_read_nodes(r, &scope, &function->nodes));
    r->call_depth--;
    function->is_running = false;
    return find_outputs(r, &scope, function->message, node, out);
}
