/* Names. A file refers to values by name, a body sees the names around it, and an output is no more than a name. */
#include "formats/onnx/writer.h"
#include "ops/ops.h"

enum { IDENTITY_TAKES_SEQUENCES = 14 };

typedef struct {
    Arena *arena, *lasting;
    Map owners;   /* the value or node that has each name */
    Map suffixes; /* the last that was tried for each stem */
} Names;

/* Whether the name is now the owner's. */
static bool claim(Names *names, const char *name, void *owner) {
    if (!name || !*name) return false;
    void **slot = map_slot_text(names->arena, &names->owners, name);
    if (!*slot) *slot = owner;
    return *slot == owner;
}

static const char *claim_like(Names *names, const char *stem, void *owner) {
    void **slot = map_slot_text(names->arena, &names->suffixes, stem);
    if (!*slot) *slot = NEW(names->arena, int);
    int *suffix = *slot;
    const char *name;
    do
        name = arena_printf(names->lasting, "%s__%d", stem, ++*suffix);
    while (!claim(names, name, owner));
    return name;
}

static Value *build_alias(Graph *graph, Value *value) {
    Diag ignored; /* these operators take any value */
    Builder b = builder_at_end(&ignored, graph);
    if (!value->type.is_sequence || graph->module->opset >= IDENTITY_TAKES_SEQUENCES) return EMIT(&b, Identity, value);
    const Tensor nothing = {value->type.dtype, .shape = SHAPE(0), .data = graph};
    return EMIT(&b, SequenceErase, EMIT(&b, SequenceInsert, value, graph_constant(graph, &nothing)));
}

/* Whether the value can simply take the output's name. What a body gives must be its own. */
static bool can_be_output(const Graph *graph, int own_input_count, const Value *value, const char *name) {
    if (is_initializer(value)) return graph->depth == 0 || !is_large(value->type.constant);
    return value->producer || (value->index < own_input_count && name && value->name && same_text(name, value->name));
}

static void separate_outputs(Arena *arena, Graph *graph, int capture_count) {
    Map taken = {0};
    for (int i = 0; i < graph->sink->in_count; i++) {
        Value *value = graph->sink->in[i];
        const char *name = graph->output_names[i];
        const bool is_free = map_get_pointer(&taken, value)
                                 ? name && value->name && same_text(name, value->name)
                                 : can_be_output(graph, graph->inputs.count - capture_count, value, name);
        if (!is_free) node_set_input(graph->sink, i, value = build_alias(graph, value));
        if (name) value->name = name;
        *map_slot_pointer(arena, &taken, value) = value;
    }
}

/* Large constants are the same if they share their data, and small ones of one graph if they have the same bytes. */
static void **constant_slot(Arena *arena, Map *constants, const Graph *graph, const Tensor *tensor) {
    Text key = text_start(arena);
    const void *home = is_large(tensor) ? tensor->data : graph;
    text_append(&key, &home, sizeof home);
    text_append(&key, (int[]){(int)tensor->dtype, tensor->shape.rank}, 2 * sizeof(int));
    text_append(&key, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(Dim));
    if (!is_large(tensor)) text_append(&key, tensor->data, tensor_bytes(tensor));
    return map_slot(arena, constants, key.data, key.length);
}

typedef struct {
    Arena *arena;
    Map seen, by_contents;
} Constants;

/* A small constant that has a name keeps it, and so does an output. */
static void share_constants(Constants *all, Node *node) {
    for (int i = 0; i < node->in_count; i++) {
        Value *value = node->in[i];
        if (!is_initializer(value) || map_get_pointer(&all->seen, value)) continue;
        const Tensor *tensor = value->type.constant;
        void **first = constant_slot(all->arena, &all->by_contents, node->graph, tensor);
        if (*first && node->op && (is_large(tensor) || !value->name)) {
            value_replace_uses(value, *first);
            continue;
        }
        if (!*first) *first = value;
        *map_slot_pointer(all->arena, &all->seen, value) = value;
    }
}

static void join_graphs(Constants *all, Graph *graph, const Node *owner) {
    const int capture_count = owner ? owner->capture_count : 0;
    separate_outputs(all->arena, graph, capture_count);
    share_constants(all, graph->sink);
    graph->inputs.count -= capture_count;
    for (int i = 0; i < capture_count; i++)
        value_replace_uses(graph->inputs.items[graph->inputs.count + i], owner->in[node_operand_count(owner) + i]);
    FOR_EACH_NODE (node, graph) {
        share_constants(all, node);
        for (int i = 0; i < node->body_count; i++)
            join_graphs(all, node->bodies[i], node);
    }
}

static bool is_optional_output(const Node *node, int index) {
    if (node->op == &op_TopK) return false; /* only we may leave its indices out */
    const char *word = strstr(node->op->signature, "->");
    for (int i = 0; i <= index && word; i++)
        word = strchr(word + 1, ' ');
    return word && word[strcspn(word + 1, " ")] == '?';
}

/* All who have a free name get it before any name is invented. */
typedef struct {
    Names value_names, node_names;
    VEC(Value *) waiting_values;
    VEC(Node *) waiting_nodes;
} Naming;

static void offer_value(Naming *n, Value *value) {
    if (!claim(&n->value_names, value->name, value)) VEC_PUSH(n->value_names.arena, n->waiting_values, value);
}

/* The source's own nodes come first, and those that it left nameless stay so. */
static void offer_node(Naming *n, Node *node) {
    if (node->record.size && !proto_bytes(node->record, NODE_NAME).size) node->origins.count = 0;
    if (node->origins.count && !(node->record.size && claim(&n->node_names, node->origins.names[0], node)))
        VEC_PUSH(n->node_names.arena, n->waiting_nodes, node);
}

/* An output that is optional, nameless and unread stays without a name. Of an unknown operator's, only the source
 * tells which are optional. */
static void offer_outputs(Naming *n, const Node *node) {
    const bool is_opaque = node->op->flags & OP_OPAQUE;
    Bytes rest = node->record, name;
    for (int i = 0; i < node->out_count; i++) {
        const bool was_omitted = is_opaque && proto_next_bytes(&rest, NODE_OUTPUT, &name) && !name.size;
        Value *value = node->out[i];
        if (value->name || value->uses || !(is_opaque ? was_omitted : is_optional_output(node, i)))
            offer_value(n, value);
    }
}

static void offer_graph(Naming *n, Graph *graph) {
    for (int i = 0; i < graph->inputs.count; i++)
        offer_value(n, graph->inputs.items[i]);
    for (int i = 0; i < graph->sink->in_count; i++)
        offer_value(n, graph->sink->in[i]);
    VEC(Graph *) bodies = {0};
    FOR_EACH_NODE (node, graph) {
        offer_node(n, node);
        for (int i = 0; i < node->in_count; i++)
            if (is_initializer(node->in[i])) offer_value(n, node->in[i]);
        offer_outputs(n, node);
        for (int i = 0; i < node->body_count; i++)
            VEC_PUSH(n->value_names.arena, bodies, node->bodies[i]);
    }
    for (int i = 0; i < bodies.count; i++)
        offer_graph(n, bodies.items[i]);
}

static const char *stem_for(const Value *value) {
    if (value->name && *value->name) return value->name;
    return value->producer ? value->producer->op->name : is_initializer(value) ? "constant" : "input";
}

void onnx_assign_names(Module *module) {
    Arena *scratch = arena_create(module->arena);
    join_graphs(&(Constants){scratch}, module->graph, NULL);
    Naming n = {{scratch, module->arena}, {scratch, module->arena}};
    offer_graph(&n, module->graph);
    for (int i = 0; i < n.waiting_values.count; i++) {
        Value *value = n.waiting_values.items[i];
        if (!claim(&n.value_names, value->name, value))
            value->name = claim_like(&n.value_names, stem_for(value), value);
    }
    for (int i = 0; i < n.waiting_nodes.count; i++) {
        Node *node = n.waiting_nodes.items[i];
        if (claim(&n.node_names, node->origins.names[0], node)) continue;
        const char *name = claim_like(&n.node_names, node->origins.names[0], node);
        node->origins = (Origins){arena_copy(module->arena, &name, sizeof name), 1};
    }
    arena_destroy(scratch);
}
