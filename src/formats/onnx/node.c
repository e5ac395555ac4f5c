/* Turns each NodeProto into a constant, an inlined call or a node. */
#include "formats/onnx/opsets.h"
#include "formats/onnx/reader.h"

static const char *name_node(Reader *r, const Scope *scope, const SourceNode *node) {
    Bytes name = proto_bytes(node->message, NODE_NAME);
    for (int i = 0; i < node->out.count && !name.size; i++)
        name = node->out.items[i];
    if (!scope->call) return bytes_text(r->module->arena, name);
    /* Bounded, since each node of each nested call repeats it. */
    const char *path = arena_printf(node->arena, "%.200s/%s", scope->call->name, bytes_text(node->arena, name));
    return arena_strdup(r->module->arena, path);
}

static Status read_operands(Reader *r, const Scope *scope, SourceNode *node) {
    if (!*node->op_type) return fail(r->diag, "it names no operator");
    FOR_EACH_ITEM (name, node->message, NODE_INPUT) {
        Value *value;
        TRY(scope_find(r, scope, name, &value));
        VEC_PUSH(node->arena, node->in, value);
    }
    FOR_EACH_ITEM (message, node->message, NODE_ATTRIBUTE) {
        Attribute attribute;
        TRY(onnx_attribute(r, node->arena, scope, message, &attribute));
        if (attribute.message.data) VEC_PUSH(node->arena, node->attributes, attribute);
    }
    return OK;
}

static Status read_constant(Reader *r, const Scope *scope, const SourceNode *node, Value **out) {
    if (node->attributes.count != 1 || node->in.count || node->out.count != 1)
        return fail(r->diag, "it must have one attribute, no input and one output");
    Tensor tensor;
    TRY(onnx_attribute_tensor(r, &node->attributes.items[0], &tensor));
    out[0] = graph_constant(scope->region->graph, &tensor);
    return OK;
}

/* A function's own import comes first. */
static Status find_version(Reader *r, const Scope *scope, const char *domain, int64_t *version) {
    const int64_t *imported = scope->call ? map_get_text(scope->call->opsets, domain) : NULL;
    if (!imported) imported = map_get_text(&r->opsets, domain);
    *version = imported ? *imported : 1;
    if (*domain || (imported && *imported > 0)) return OK;
    return fail(r->diag, "the model imports no version of ONNX's operators; the file may be cut short");
}

/* Only the writer needs these. No operator that we know takes such lists. */
static bool is_left_in_record(const SourceNode *node, const Attribute *attribute) {
    const int64_t type = proto_int(attribute->message, ATTRIBUTE_TYPE, HOLDS_UNDEFINED);
    return is_annotation(attribute->name) ||
           (*node->domain && (type == HOLDS_TENSORS || type == HOLDS_SPARSE_TENSORS || type == HOLDS_TYPE_PROTOS));
}

Status onnx_attrs(Reader *r, const SourceNode *node, Attrs *attrs) {
    Attr *items = NEW_ARRAY(node->arena, Attr, node->attributes.count);
    *attrs = (Attrs){items, 0};
    for (int i = 0; i < node->attributes.count; i++) {
        const Attribute *attribute = &node->attributes.items[i];
        if (attribute->type != HOLDS_GRAPH && !is_left_in_record(node, attribute))
            TRY(onnx_attr(r, node->arena, attribute, &items[attrs->count++]));
    }
    return OK;
}

/* As in OpDef.bodies: the names of the attributes that hold graphs. NULL if there are none. */
static const char *list_bodies(const SourceNode *node) {
    Text names = {0};
    for (int i = 0; i < node->attributes.count; i++) {
        if (node->attributes.items[i].type != HOLDS_GRAPH) continue;
        if (!names.data) names = text_start(node->arena);
        text_printf(&names, "%s%s", names.length ? " " : "", node->attributes.items[i].name);
    }
    return names.data;
}

const Attribute *onnx_find_body(const SourceNode *node, const char *name, size_t length) {
    for (int i = 0; i < node->attributes.count; i++) {
        const Attribute *attribute = &node->attributes.items[i];
        if (attribute->type == HOLDS_GRAPH && !strncmp(attribute->name, name, length) && !attribute->name[length])
            return attribute;
    }
    return NULL;
}

/* `names` is as in OpDef.bodies. */
static Status read_bodies(Reader *r, const SourceNode *node, const char *names, Bodies *bodies) {
    enum { MAX_BODIES = 8 };
    Bytes messages[MAX_BODIES];
    Region regions[MAX_BODIES];
    Scope scopes[MAX_BODIES];
    const int depth = bodies->outer->graph->depth + 1;
    TRY(onnx_check_nesting(r->diag, depth));
    int count = 0;
    for (const char *name = names; *name; count++) {
        const size_t length = strcspn(name, " ");
        const Attribute *attribute = onnx_find_body(node, name, length);
        if (!attribute) return fail(r->diag, "the graph attribute %.*s is missing", (int)length, name);
        if (count == MAX_BODIES) return fail_as(ERROR_UNSUPPORTED, r->diag, "it holds more than %d graphs", MAX_BODIES);
        messages[count] = proto_bytes(attribute->message, ATTRIBUTE_G);
        regions[count] = (Region){graph_create(r->module, depth), bodies};
        scopes[count] = (Scope){node->arena, attribute->scope, &regions[count], attribute->scope->call};
        VEC_PUSH(node->arena, bodies->graphs, regions[count].graph);
        TRY(onnx_begin_graph(r, &scopes[count], messages[count]));
        name += length + (name[length] == ' ');
    }
    for (int i = 0; i < count; i++)
        TRY(onnx_finish_graph(r, &scopes[i], messages[i]));
    return OK;
}

static const OpDef *opaque_op(Reader *r, const SourceNode *node, int64_t version, const char *bodies) {
    const char *key = arena_printf(node->arena, "%s\n%s\n%" PRId64 "\n%s", node->domain, node->op_type, version,
                                   bodies ? bodies : "");
    void **slot = map_slot_text(r->scratch, &r->opaque_ops, key);
    if (*slot) return *slot;
    Arena *arena = r->module->arena;
    OpDef *op = *slot = NEW(arena, OpDef);
    *op = (OpDef){.name = arena_strdup(arena, node->op_type),
                  .domain = *node->domain ? arena_strdup(arena, node->domain) : NULL,
                  .version = version,
                  .signature = "_* -> _*",
                  .bodies = bodies ? arena_strdup(arena, bodies) : NULL,
                  .flags = OP_OPAQUE};
    return op;
}

static const OpDef *find_op(const Reader *r, const char *domain, const char *name) {
    const OpDef *op = op_find(r->module->ops, domain, name);
    return op && !(op->flags & OP_PRIVATE) ? op : NULL;
}

/* Trailing outputs without a name are not asked for, unless their number says how many parts there are. */
static int count_outputs(const SourceNode *node, const OpDef *op) {
    int count = node->out.count;
    const bool repeats = op && op->signature[strlen(op->signature) - 1] == '*';
    while (!repeats && count > 1 && !node->out.items[count - 1].size)
        count--;
    return count;
}

static Status read_draft(Reader *r, const Scope *scope, const SourceNode *node, const OpDef *op, Draft *draft) {
    draft->in = (Values){node->in.items, node->in.count};
    draft->out_count = count_outputs(node, op);
    TRY(onnx_attrs(r, node, &draft->attrs));
    const char *names = op ? op->bodies : list_bodies(node);
    if (!names) return OK;
    Bodies bodies = {node->arena, scope->region};
    TRY(read_bodies(r, node, names, &bodies));
    draft->bodies = bodies.graphs.items;
    draft->body_count = bodies.graphs.count;
    draft->captures = (Values){bodies.captures.items, bodies.captures.count};
    return OK;
}

static Status read_operator(Reader *r, const Scope *scope, const SourceNode *node, Builder *b, Value **out) {
    int64_t version;
    TRY(find_version(r, scope, node->domain, &version));
    const OpDef *op = find_op(r, node->domain, node->op_type);
    Draft draft = {b, node->arena, node->op_type};
    TRY(read_draft(r, scope, node, op, &draft));
    if (!*node->domain) TRY(onnx_upgrade(&draft, version));
    if (draft.op != node->op_type) op = find_op(r, "", draft.op);

    if (!draft.out) draft_build(&draft, op ? op : opaque_op(r, node, version, list_bodies(node)));
    TRY(b->status);
    if (draft.out[0]->producer) draft.out[0]->producer->record = node->message;
    for (int i = 0; i < draft.out_count; i++) {
        out[i] = draft.out[i];
        if (out[i]->producer && (out[i]->producer->op->flags & OP_OPAQUE))
            TRY(scope_declared_type(r, scope, node->out.items[i], &out[i]->type));
    }
    return OK;
}

static Status define_outputs(Reader *r, Scope *scope, const SourceNode *node, Builder *b, Value **out) {
    for (int i = 0; i < node->out.count; i++) {
        if (!node->out.items[i].size) continue;
        if (!out[i]) {
            scope_define_withheld(scope, node->out.items[i]);
            continue;
        }
        /* A function may hand back its input, or one value twice, and a value has only one name. */
        TRY(scope_define(r, scope, node->out.items[i],
                         out[i]->name && !scope->call ? EMIT(b, Identity, out[i]) : out[i]));
    }
    return b->status;
}

static Status translate(Reader *r, Scope *scope, SourceNode *node, Builder *b) {
    TRY(read_operands(r, scope, node));
    if (!node->out.count) return fail(r->diag, "it has no outputs");
    Value **out = NEW_ARRAY(node->arena, Value *, node->out.count);
    Function *function = onnx_find_function(r, node);
    if (function)
        TRY(onnx_inline(r, scope, function, node, out));
    else if (!*node->domain && same_text(node->op_type, "Constant"))
        TRY(read_constant(r, scope, node, out));
    else if (onnx_is_flex_attention(node))
        TRY(onnx_flex_attention(r, scope, node, b, out));
    else
        TRY(read_operator(r, scope, node, b, out));
    return define_outputs(r, scope, node, b, out);
}

static Status read_node(Reader *r, Scope *scope, Arena *arena, Bytes message) {
    if (r->call_depth) TRY(onnx_count_inlined(r, 1, 0));
    SourceNode node = {arena, message, NULL, onnx_domain(arena, message, NODE_DOMAIN),
                       proto_text(arena, message, NODE_OP_TYPE)};
    FOR_EACH_ITEM (name, message, NODE_OUTPUT)
        VEC_PUSH(arena, node.out, name);
    node.name = name_node(r, scope, &node);

    Builder b = builder_at_end(r->diag, scope->region->graph);
    b.origins = (Origins){arena_copy(r->module->arena, &node.name, sizeof node.name), 1};
    const Status status = translate(r, scope, &node, &b);
    /* The innermost node is enough, and the builder names it in its own errors. */
    if (status != OK && b.status == OK && !r->has_blamed_node)
        diag_prefix(r->diag, "node '%s' (%s)", node.name, node.op_type);
    r->has_blamed_node = status != OK;
    return status;
}

Status onnx_read_nodes(Reader *r, Scope *scope, const NodeList *nodes) {
    Arena *arena = arena_create(scope->arena);
    for (int i = 0; i < nodes->count; i++) {
        TRY(read_node(r, scope, arena, nodes->items[i]));
        arena_reset(arena);
    }
    arena_destroy(arena);
    return OK;
}
