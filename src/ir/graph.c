#include "ir/graph.h"

Module *module_create(Arena *parent, const OpTable *ops) {
    Arena *arena = arena_create(parent);
    Module *module = NEW(arena, Module);
    *module = (Module){.arena = arena, .weights = arena_create(arena), .dims = dim_pool_create(arena), .ops = ops};
    arena_set_data_apart(module->weights);
    module->fold_growth = 1;
    module->fold_slack = 1 << 10;
    module->graph = graph_create(module, 0);
    return module;
}

const char *module_unalias(const Module *module, const char *name) {
    const char *found = name;
    for (int i = 0; i < module->aliases.count; i++) {
        if (same_text(module->aliases.items[i].value, name)) return name;
        if (same_text(module->aliases.items[i].key, name)) found = module->aliases.items[i].value;
    }
    return found;
}

Graph *graph_create(Module *module, int depth) {
    Graph *graph = NEW(module->arena, Graph);
    *graph = (Graph){.module = module, .depth = depth, .sink = NEW(module->arena, Node)};
    *graph->sink = (Node){.graph = graph, .id = graph->node_count++};
    graph->first = graph->sink;
    return graph;
}

static Value *new_value(Graph *graph, Type type, Node *producer, int index) {
    Value *value = NEW(graph->module->arena, Value);
    *value = (Value){.type = type, .producer = producer, .index = index, .id = graph->value_count++};
    return value;
}

Value *graph_add_input(Graph *graph, const char *name, Type type) {
    Module *module = graph->module;
    for (int i = 0; i < type.shape.rank && !type.is_sequence; i++)
        if (type.shape.dims[i] == DIM_UNKNOWN) type.shape.dims[i] = dim_symbol(module->dims, NULL);
    Value *value = new_value(graph, type, NULL, graph->inputs.count);
    value->name = name ? arena_strdup(module->arena, name) : NULL;
    VEC_PUSH(module->arena, graph->inputs, value);
    return value;
}

void graph_remove_input(Graph *graph, int index) {
    for (graph->inputs.count--; index < graph->inputs.count; index++) {
        graph->inputs.items[index] = graph->inputs.items[index + 1];
        graph->inputs.items[index]->index = index;
    }
}

Value *graph_constant(Graph *graph, const Tensor *tensor) {
    return new_value(graph, type_of(arena_copy(graph->module->arena, tensor, sizeof *tensor)), NULL, -1);
}

static void unlink_use(Node *node, int index) {
    Value *value = node->in[index];
    if (!value) return;
    Use *use = &node->uses[index];
    *use->link = use->next;
    if (use->next) use->next->link = use->link;
    node->in[index] = NULL;
    /* Guards ask whether a value has one reader, and the producer may now be dead. */
    if (value->producer) value->producer->is_stale = true;
    if (has_one_use(value)) value->uses->user->is_stale = true;
}

void node_set_input(Node *node, int index, Value *value) {
    unlink_use(node, index);
    node->is_stale = true;
    node->in[index] = value;
    if (!value) return;
    Use *use = &node->uses[index];
    *use = (Use){node, index, value->uses, &value->uses};
    if (use->next) use->next->link = &use->next;
    value->uses = use;
}

void node_set_inputs(Node *node, int count, Value *const *in) {
    Arena *arena = node->graph->module->arena;
    Value **kept = arena_copy(arena, in, (size_t)count * sizeof(Value *)); /* `in` may be the node's own array */
    for (int i = 0; i < node->in_count; i++)
        unlink_use(node, i);
    node->in_count = count;
    node->in = kept;
    node->uses = NEW_ARRAY(arena, Use, count);
    for (int i = 0; i < count; i++) {
        Value *value = kept[i];
        kept[i] = NULL;
        node_set_input(node, i, value);
    }
}

void graph_set_outputs(Graph *graph, int count, Value *const *values, const char *const *names) {
    Arena *arena = graph->module->arena;
    node_set_inputs(graph->sink, count, values);
    graph->declared_outputs = NULL;
    graph->output_names = NEW_ARRAY(arena, const char *, count);
    for (int i = 0; names && i < count; i++)
        graph->output_names[i] = names[i] ? arena_strdup(arena, names[i]) : NULL;
}

Node *graph_insert(Graph *graph, Node *before, const OpDef *op, int in_count, Value *const *in, int out_count) {
    Arena *arena = graph->module->arena;
    Node *node = NEW(arena, Node);
    *node = (Node){.op = op, .out_count = out_count, .graph = graph, .id = graph->node_count++, .is_stale = true};
    node_set_inputs(node, in_count, in);
    node->out = NEW_ARRAY(arena, Value *, out_count);
    for (int i = 0; i < out_count; i++)
        node->out[i] = new_value(graph, unknown_type(), node, i);

    node->previous = before->previous;
    node->next = before;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    before->previous = node;
    return node;
}

void graph_remove(Node *node) {
    for (int i = 0; i < node->in_count; i++)
        unlink_use(node, i);
    *(node->previous ? &node->previous->next : &node->graph->first) = node->next;
    node->next->previous = node->previous;
    node->graph = NULL;
}

void graph_remove_dead(Graph *graph) {
    for (Node *node = graph->sink->previous; node; node = node->previous) {
        if (node_is_dead(node)) graph_remove(node);
        for (int i = 0; node->graph && i < node->body_count; i++)
            graph_remove_dead(node->bodies[i]);
    }
}

void graph_renumber(Graph *graph) {
    graph->node_count = 0;
    for (Node *node = graph->first; node; node = node->next)
        node->id = graph->node_count++;
}

void value_replace_uses(Value *old, Value *replacement) {
    while (old != replacement && old->uses)
        node_set_input(old->uses->user, old->uses->index, replacement);
}

void node_remove_capture(Node *node, int capture) {
    for (int i = 0; i < node->body_count; i++)
        graph_remove_input(node->bodies[i], node->bodies[i]->inputs.count - node->capture_count + capture);
    for (int i = node_operand_count(node) + capture; i < node->in_count; i++)
        node_set_input(node, i, node_input(node, i + 1));
    node->in_count--;
    node->capture_count--;
}

void node_blame(Diag *diag, const Node *node) {
    if (node->origins.count)
        diag_prefix(diag, "node '%s' (%s)", node->origins.names[0], node->op->name);
    else
        diag_prefix(diag, "a %s node", node->op->name);
}

Origins origins_merge(Arena *arena, Origins first, Origins second) {
    const char *names[MAX_ORIGINS];
    int count = first.count;
    copy_bytes(names, first.names, (size_t)count * sizeof *names);
    for (int i = 0; i < second.count && count < MAX_ORIGINS; i++) {
        bool is_new = true;
        for (int j = 0; j < first.count; j++)
            is_new &= first.names[j] != second.names[i];
        if (is_new) names[count++] = second.names[i];
    }
    return count == first.count ? first : (Origins){arena_copy(arena, names, (size_t)count * sizeof *names), count};
}

bool is_graph_output(const Value *value) {
    FOR_EACH_USE (use, value)
        if (!use->user->op) return true;
    return false;
}

bool node_is_dead(const Node *node) {
    for (int i = 0; i < node->out_count; i++)
        if (node->out[i]->uses) return false;
    return node->op != NULL;
}
