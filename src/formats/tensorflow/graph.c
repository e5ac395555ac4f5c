/* Reads the nodes of a GraphDef and of its functions. */
#include "formats/tensorflow/reader.h"

#include <ctype.h>
#include <stdlib.h>

enum { MAX_OUTPUTS = 1 << 16, MAX_PORT_BYTES = 32 << 20 };

static Status read_function(Reader *r, TfGraph *function);

static Status read_numbers(Reader *r, const char *name, Bytes message, int field, ForeignAttr *attr) {
    ProtoNumbers numbers = proto_numbers(message, field, field == VALUE_FLOAT ? WIRE_FIXED32 : WIRE_VARINT);
    int64_t count;
    TRY(proto_count_numbers(r->diag, numbers, &count));
    int64_t *ints = NEW_ARRAY(r->arena, int64_t, count);
    double *reals = NEW_ARRAY(r->arena, double, count);
    uint64_t bits;
    for (int64_t i = 0; i < count && proto_next_number(&numbers, &bits); i++) {
        float real;
        memcpy(&real, &bits, sizeof real);
        ints[i] = (int64_t)bits;
        reals[i] = field == VALUE_FLOAT ? real : (double)ints[i];
    }
    *attr = (ForeignAttr){name, (int)min_i64(count, INT32_MAX), field == VALUE_FLOAT ? NULL : ints, reals};
    return OK;
}

/* What is neither numbers nor a text keeps its message as its data. */
static Status read_attr(Reader *r, const char *name, Bytes value, ForeignAttr *attr) {
    TRY(proto_check(r->diag, value, "an attribute"));
    const Bytes list = proto_bytes(value, VALUE_LIST);
    Bytes holder = list.data ? list : value;
    if (!holder.size) return read_numbers(r, name, holder, VALUE_INT, attr);
    ProtoField first;
    TRY(proto_check(r->diag, holder, "a list"));
    proto_next(&(Bytes){holder.data, holder.size}, &first);
    if (first.number >= VALUE_INT && first.number <= VALUE_TYPE)
        return read_numbers(r, name, holder, first.number, attr);
    if (first.number == VALUE_TEXT && !list.data)
        *attr = (ForeignAttr){name, .text = bytes_text(r->arena, first.bytes)};
    else
        *attr = (ForeignAttr){name, .data = arena_copy(r->arena, &value, sizeof value)};
    return OK;
}

static Status add_body(Reader *r, TfNode *node, Bytes name) {
    TfGraph *function = map_get(&r->functions, name.data, name.size);
    if (!function) return fail(r->diag, "the function '%s' is missing", bytes_text(r->arena, name));
    TRY(read_function(r, function));
    VEC_PUSH(r->arena, node->node->bodies, &function->graph);
    if (!node->callee) node->callee = function;
    node->node->has_effect |= function->has_effect;
    return OK;
}

static Status add_bodies(Reader *r, TfNode *node) {
    static const char *const names[] = {"f", "then_branch", "else_branch", "cond", "body"};
    const char *op = node->node->op;
    if (map_get_text(&r->functions, op)) {
        node->node->op = "PartitionedCall";
        return add_body(r, node, (Bytes){(const uint8_t *)op, strlen(op)});
    }
    for (int i = 0; i < COUNT_OF(names); i++) {
        const Bytes function = tf_attr_field(foreign_find_attr(node->node, names[i]), VALUE_FUNCTION);
        if (function.size) TRY(add_body(r, node, proto_bytes(function, FUNCTION_REFERENCE_NAME)));
    }
    FOR_EACH_ITEM (function, tf_attr_field(foreign_find_attr(node->node, "branches"), VALUE_LIST), LIST_FUNCTIONS)
        TRY(add_body(r, node, proto_bytes(function, FUNCTION_REFERENCE_NAME)));
    return OK;
}

static TfNode *new_node(Reader *r, const char *op, const char *name) {
    TfNode *node = NEW(r->arena, TfNode);
    *node = (TfNode){NEW(r->arena, ForeignNode), .argument = -1};
    *node->node = (ForeignNode){op, name};
    VEC_PUSH(r->arena, node->node->outputs, (ForeignPort){NULL, name});
    return node;
}

static bool writes_variable(const char *op) {
    return same_text(op, "AssignVariableOp") || same_text(op, "AssignAddVariableOp") ||
           same_text(op, "AssignSubVariableOp") || !strncmp(op, "ResourceScatter", 15) ||
           same_text(op, "ResourceStridedSliceAssign");
}

static Status read_node(Reader *r, TfGraph *graph, Bytes message) {
    TRY(proto_check(r->diag, message, "a node"));
    const char *op = bytes_text(r->arena, proto_bytes(message, NODE_OP));
    const char *name = bytes_text(r->arena, proto_bytes(message, NODE_NAME));
    if (!*name || (!isalpha((unsigned char)*op) && *op != '_'))
        return fail(r->diag, "a node has no name or no operator");
    TfNode *node = new_node(r, op, name);
    node->message = message;
    node->node->has_effect = writes_variable(op);
    r->joins_lists |= !strncmp(op, "TensorListConcat", 16) || same_text(op, "TensorArrayConcatV3");
    void **slot = map_slot_text(r->arena, &graph->by_name, name);
    if (*slot) return fail(r->diag, "two nodes are named '%s'", name);
    *slot = node;
    VEC_PUSH(r->arena, graph->nodes, node);

    FOR_EACH_ITEM (entry, message, NODE_ATTRS) {
        const Bytes key = proto_bytes(entry, ENTRY_KEY);
        if (key.size && key.data[0] == '_') continue; /* a note for TensorFlow's own runtime */
        ForeignAttr attr;
        TRY_IN(read_attr(r, bytes_text(r->arena, key), proto_bytes(entry, ENTRY_VALUE), &attr), r->diag, "node '%s'",
               name);
        VEC_PUSH(r->arena, node->node->attrs, attr);
    }
    TRY(add_bodies(r, node));
    graph->has_effect |= node->node->has_effect;
    return OK;
}

/* In a function, outputs go by name. Every other operator that we know has one output, or one list of them. */
static int named_output(const char *op, const char *name) {
    static const struct {
        const char *op_prefix, *outputs;
    } table[] = {
        {"FusedBatchNorm", "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"},
        {"Merge", "output value_index"},
        {"NonMaxSuppressionV4", "selected_indices valid_outputs"},
        {"NonMaxSuppressionV5", "selected_indices selected_scores valid_outputs"},
        {"Switch", "output_false output_true"},
        {"TensorArrayConcatV3", "value lengths"},
        {"TensorArrayV3", "handle flow"},
        {"TensorListConcat", "tensor lengths"},
        {"TensorListPopBack", "output_handle tensor"},
        {"TopK", "values indices"},
        {"Unique", "y idx count"},
    };
    int position = 0;
    for (int i = 0; i < COUNT_OF(table); i++)
        if (!strncmp(op, table[i].op_prefix, strlen(table[i].op_prefix)) &&
            attr_choice(&(Diag){0}, ATTRS(string_attr("output", name)), "output", table[i].outputs, &position) != OK)
            return MAX_OUTPUTS;
    return position;
}

/* A few bytes can name a late output, and all those before it get names too. */
static Status add_outputs(Reader *r, ForeignNode *node, int count) {
    if (count <= node->outputs.count) return OK;
    r->port_bytes += (count - node->outputs.count) * (int64_t)(sizeof(ForeignPort) + strlen(node->name));
    if (r->port_bytes > MAX_PORT_BYTES)
        return fail_as(ERROR_UNSUPPORTED, r->diag, "the names of its nodes' outputs pass the limit of %d MiB",
                       MAX_PORT_BYTES >> 20);
    while (node->outputs.count < count)
        VEC_PUSH(r->arena, node->outputs,
                 (ForeignPort){NULL, arena_printf(r->arena, "%s:%d", node->name, node->outputs.count)});
    return OK;
}

Status tf_find_tensor(Reader *r, const TfGraph *graph, const char *name, Edge *edge) {
    const char *colon = strchr(name, ':'), *last = strrchr(name, ':');
    *edge = (Edge){colon ? NULL : map_get_text(&graph->arguments, name)};
    if (!edge->from) edge->from = map_get(&graph->by_name, name, strcspn(name, ":"));
    if (!edge->from || !colon) return OK;

    ForeignNode *node = edge->from->node;
    const bool has_number = isdigit((unsigned char)last[1]);
    int64_t output = has_number ? min_i64(strtoll(last + 1, NULL, 10), MAX_OUTPUTS) : 0;
    if (colon != last || !has_number)
        output += named_output(node->op, arena_text(r->arena, colon + 1, strcspn(colon + 1, ":")));
    if (output >= MAX_OUTPUTS) return fail(r->diag, "there is no tensor '%s'", name);
    edge->output = (int)output;
    return add_outputs(r, node, edge->output + 1);
}

static Status link_node(Reader *r, TfGraph *graph, TfNode *node) {
    FOR_EACH_ITEM (input, node->message, NODE_INPUTS) {
        const char *name = bytes_text(r->arena, input);
        const bool is_control = *name == '^';
        Edge edge;
        TRY(tf_find_tensor(r, graph, name + is_control, &edge));
        if (!edge.from && is_control) continue; /* tools that prune graphs leave these behind */
        if (!edge.from) return fail(r->diag, "node '%s' reads '%s', which nothing computes", node->node->name, name);
        if (!is_control && node->edges.count > node->node->inputs.count)
            return fail(r->diag, "node '%s' lists an input after a control dependency", node->node->name);
        if (is_control)
            edge.output = CONTROL_EDGE;
        else
            VEC_PUSH(r->arena, node->node->inputs, (ForeignPort){NULL, edge_tensor(edge)});
        VEC_PUSH(r->arena, node->edges, edge);
    }
    return OK;
}

static bool closes_loop(Edge edge) { return op_is(edge.from, "NextIteration"); }

static void sort_nodes(Reader *r, TfGraph *graph) {
    TfNode **sorted = NEW_ARRAY(r->arena, TfNode *, graph->nodes.count);
    TfNode **stack = NEW_ARRAY(r->arena, TfNode *, graph->nodes.count);
    for (int i = 0, done = 0, depth = 0; i < graph->nodes.count; i++) {
        if (!graph->nodes.items[i]->is_seen) stack[depth++] = graph->nodes.items[i];
        while (depth) {
            TfNode *node = stack[depth - 1];
            node->is_seen = true;
            if (node->next_edge == node->edges.count) {
                sorted[done++] = stack[--depth];
                continue;
            }
            const Edge edge = node->edges.items[node->next_edge++];
            if (!edge.from->is_seen && !closes_loop(edge)) stack[depth++] = edge.from;
        }
    }
    graph->nodes.items = sorted;
    graph->nodes.capacity = graph->nodes.count;
}

static Status read_nodes(Reader *r, TfGraph *graph, int field) {
    FOR_EACH_ITEM (message, graph->message, field)
        TRY(read_node(r, graph, message));
    for (int i = 0; i < graph->nodes.count; i++)
        TRY(link_node(r, graph, graph->nodes.items[i]));
    sort_nodes(r, graph);
    return OK;
}

static Status read_results(Reader *r, TfGraph *function, Bytes signature) {
    Map returned = {0};
    FOR_EACH_ITEM (entry, function->message, FUNCTION_RETURNS) {
        const char *key = bytes_text(r->arena, proto_bytes(entry, ENTRY_KEY));
        *map_slot_text(r->arena, &returned, key) = (void *)bytes_text(r->arena, proto_bytes(entry, ENTRY_VALUE));
    }
    FOR_EACH_ITEM (output, signature, OP_DEF_OUTPUTS) {
        const char *name = bytes_text(r->arena, proto_bytes(output, ARG_NAME)), *tensor = map_get_text(&returned, name);
        Edge edge = {0};
        if (tensor) TRY(tf_find_tensor(r, function, tensor, &edge));
        if (!edge.from) return fail(r->diag, "nothing computes its result '%s'", name);
        VEC_PUSH(r->arena, function->graph.outputs, (ForeignEnd){name, edge_tensor(edge)});
    }
    return OK;
}

/* Reads and writes of variables are kept in order by control edges. Other nodes need no order, and may not be needed.
 */
static void order_effects(Reader *r, const TfGraph *function) {
    for (int i = 0; i < function->nodes.count; i++) {
        const TfNode *node = function->nodes.items[i];
        for (int j = node->node->inputs.count; j < node->edges.count; j++) {
            const TfNode *from = node->edges.items[j].from;
            if (!op_is(from, "Assert") && !op_is(from, "PrintV2"))
                VEC_PUSH(r->arena, node->node->after, from->node->name);
        }
    }
}

static Status read_body(Reader *r, TfGraph *function) {
    const Bytes signature = proto_bytes(function->message, FUNCTION_SIGNATURE);
    FOR_EACH_ITEM (input, signature, OP_DEF_INPUTS) {
        const char *name = bytes_text(r->arena, proto_bytes(input, ARG_NAME));
        TfNode *node = new_node(r, "Placeholder", arena_printf(r->arena, "%s:argument", name));
        node->argument = function->graph.inputs.count;
        node->is_seen = true;
        *map_slot_text(r->arena, &function->arguments, name) = node;
        VEC_PUSH(r->arena, function->graph.inputs, (ForeignEnd){name, node->node->name});
    }
    TRY(read_nodes(r, function, FUNCTION_NODES));
    TRY(read_results(r, function, signature));
    if (function->has_effect) order_effects(r, function);
    return tf_structure(r, function);
}

static Status read_function(Reader *r, TfGraph *function) {
    if (function->is_finished) return OK;
    if (function->is_started || r->depth == MAX_NESTING)
        return fail_as(ERROR_UNSUPPORTED, r->diag, "functions call themselves, or are nested more than %d deep",
                       MAX_NESTING);
    function->is_started = true;
    r->depth++;
    TRY_IN(read_body(r, function), r->diag, "function '%.60s'", function->graph.name);
    r->depth--;
    function->is_finished = true;
    return OK;
}

Status tf_read_graph(Reader *r, Bytes message, TfGraph *graph) {
    TRY(proto_check(r->diag, message, "the graph"));
    const Bytes library = proto_bytes(message, GRAPH_LIBRARY);
    TRY(proto_check(r->diag, library, "the library of functions"));
    FOR_EACH_ITEM (item, library, LIBRARY_FUNCTIONS) {
        TRY(proto_check(r->diag, item, "a function"));
        TfGraph *function = NEW(r->arena, TfGraph);
        function->message = item;
        function->graph.name = bytes_text(r->arena, proto_bytes(proto_bytes(item, FUNCTION_SIGNATURE), OP_DEF_NAME));
        *map_slot_text(r->arena, &r->functions, function->graph.name) = function;
    }
    graph->message = message;
    TRY(read_nodes(r, graph, GRAPH_NODES));
    /* Here the writes are those of training, initializing and restoring. */
    for (int i = 0; i < graph->nodes.count; i++)
        graph->nodes.items[i]->node->has_effect = false;
    return OK;
}

Edge tf_skip_identities(Edge edge) {
    enum { LONGEST = 64 }; /* a damaged file may hold a cycle */
    for (int i = 0; i < LONGEST && op_is(edge.from, "Identity") && edge.from->node->inputs.count; i++)
        edge = edge.from->edges.items[0];
    return edge;
}
