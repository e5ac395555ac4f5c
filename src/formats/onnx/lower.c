/* Gives each node the form that it has at an opset. It goes from the last node to the first, so a node's producers
 * are still core operators, and whatever is built in its place comes next. */
#include "formats/onnx/lower.h"

#include "formats/onnx/write.h"
#include "formats/onnx/writer.h"

/* What the tables hold for one operator at the opset. Most nodes need nothing. */
typedef struct {
    bool has_changes;
    VEC(const Addition *) additions;
} History;

typedef struct {
    Diag *diag;
    Arena *arena, *node_arena;
    const Target *target;
    Map histories;
    Complaints complaints;
} Lowering;

static const char *file_name_of(const OpDef *op) {
    return (is_flat_softmax(op) ? (const OpDef *)op->params : op)->name;
}

static const History *history_of(Lowering *l, const OpDef *op) {
    void **slot = map_slot_pointer(l->arena, &l->histories, op);
    if (*slot) return *slot;
    History *history = *slot = NEW(l->arena, History);
    if (op->domain || (op->flags & OP_OPAQUE)) return history;
    const char *name = file_name_of(op);
    for (int i = 0; i < opset_change_count; i++)
        history->has_changes |= is_undone_for(&opset_changes[i], name, l->target->opset);
    for (const Addition *row = opset_additions; row < opset_additions + opset_addition_count; row++)
        if (row->since > l->target->opset && (!row->ops || is_listed(row->ops, name)))
            VEC_PUSH(l->arena, history->additions, row);
    return history;
}

static void adopt(Node *node, const Draft *d) {
    Arena *arena = node->graph->module->arena;
    if (d->op != node->op->name) {
        OpDef *renamed = arena_copy(arena, node->op, sizeof(OpDef));
        renamed->name = d->op;
        node->op = renamed;
    }
    if (d->attrs.items != node->attrs.items) node->attrs = attrs_copy(arena, d->attrs);
    node->out_count = d->out_count;
    node->bodies = d->bodies;
    if (d->in.items == node->in && d->in.count == node_operand_count(node)) return;
    const Values in = join_values(d->arena, d->in, d->captures);
    node_set_inputs(node, in.count, in.items);
}

static Status downgrade(Lowering *l, Builder *b, Node *node) {
    const int count = node_operand_count(node);
    Draft d = {b,
               l->node_arena,
               file_name_of(node->op),
               node->attrs,
               {node->in, count},
               node->out_count,
               node->bodies,
               node->body_count,
               {node->in + count, node->capture_count},
               .node = node,
               l->target->opset};
    TRY(onnx_downgrade(&d));
    adopt(node, &d);
    return OK;
}

static const Addition *find_new_type(Lowering *l, const Node *node) {
    const History *history = history_of(l, node->op);
    for (int i = 0; i < history->additions.count; i++) {
        const Addition *addition = history->additions.items[i];
        const Type *type;
        if (!relies_on(node, addition, &type)) continue;
        const char *name = addition->optionals   ? "an optional"
                           : addition->sequences ? "a sequence"
                                                 : dtype_name(type->dtype);
        diag_set(l->diag, "%s needs opset %" PRId64, name, addition->since);
        return addition;
    }
    return NULL;
}

static void explain_absence(Lowering *l, const OpDef *op) {
    if (op->flags & OP_OPAQUE)
        diag_set(l->diag, "Planish does not know it, so it must stay at opset %" PRId64, op->version);
    else if (op->domain || (op->flags & OP_PRIVATE))
        diag_set(l->diag, "it is not one of ONNX's operators");
    else
        diag_set(l->diag, "it needs opset %" PRId64, onnx_first_opset(op->name));
}

static void lower_node(Lowering *l, Node *node) {
    Builder b = builder_before(l->diag, node);
    const bool is_taken = target_takes(l->target, node->op);
    const Addition *new_type = is_taken ? find_new_type(l, node) : NULL;
    if (!is_taken) explain_absence(l, node->op);
    if (is_taken && !new_type && (!history_of(l, node->op)->has_changes || downgrade(l, &b, node) == OK)) return;

    const char *reason = arena_strdup(l->node_arena, l->diag->message);
    Value **out = NEW_ARRAY(l->node_arena, Value *, node->out_count);
    bool is_built = false;
    if (!node->failure && is_taken)
        is_built = new_type ? work_around_types(&b, node, new_type, out) : work_around_form(&b, node, out);
    if (!node->failure && !is_built && node->op->decompose) is_built = node->op->decompose(&b, node, out) == OK;
    if (is_built && b.status == OK)
        replace_outputs(node, out);
    else
        complain(&l->complaints, file_name_of(node->op), reason, node->origins);
}

static void lower_graph(Lowering *l, Graph *graph) {
    for (Node *node = graph->sink->previous; node; node = node->previous) {
        if (!node_is_dead(node)) lower_node(l, node);
        arena_reset(l->node_arena);
        if (node_is_dead(node)) graph_remove(node);
        for (int i = 0; node->graph && i < node->body_count; i++)
            lower_graph(l, node->bodies[i]);
    }
}

/* Such an output may pass through no node but the Identity that names it. */
static void check_optional_outputs(Lowering *l, const Graph *graph) {
    enum { IDENTITY_TAKES_OPTIONALS = 16 };
    for (int i = 0; i < graph->sink->in_count && l->target->opset < IDENTITY_TAKES_OPTIONALS; i++)
        if (graph->sink->in[i]->type.is_optional && !graph->sink->in[i]->producer)
            complain(&l->complaints, "Identity", "an optional needs opset 16", (Origins){0});
}

static Status report(const Lowering *l) {
    return fail_as(ERROR_UNSUPPORTED, l->diag, "opset %" PRId64 " cannot express the model; ask for another opset:%s",
                   l->target->opset, complaint_lines(&l->complaints));
}

/* Whether every node means the same at the module's own opset as at the oldest one that has a way down. */
static bool fits_own_opset(const Graph *graph) {
    const int64_t opset = graph->module->opset;
    FOR_EACH_NODE (node, graph) {
        if (node->op->domain) continue;
        const char *name = file_name_of(node->op);
        if (node->body_count || onnx_first_opset(name) > opset) return false;
        for (int i = 0; opset_changes[i].since <= OLDEST_WRITTEN_OPSET; i++)
            if (is_undone_for(&opset_changes[i], name, opset)) return false;
    }
    return true;
}

Status onnx_lower(Diag *diag, Module *module, const Target *target) {
    Arena *arena = arena_create(module->arena);
    Lowering l = {diag, arena, arena_create(arena), target, .complaints = {arena, .walks_backward = true}};
    lower_graph(&l, module->graph);
    check_optional_outputs(&l, module->graph);
    const Status status = l.complaints.list.count ? report(&l) : OK;
    arena_destroy(arena);
    TRY(status);
    const bool is_ancient = module->opset > 0 && module->opset < OLDEST_WRITTEN_OPSET;
    if (!is_ancient || target->opset != OLDEST_WRITTEN_OPSET || !fits_own_opset(module->graph))
        module->opset = target->opset;
    onnx_assign_names(module);
    return OK;
}
