#include "ir/verify.h"

typedef struct {
    Diag *diag;
    Arena *arena;
    const Graph *graph;
    const Value **values; /* by id, once defined */
    const Node **nodes;   /* by id, once passed */
    int64_t *reads;       /* by value id */
} Verifier;

#define REQUIRE(diag, condition, ...)                                                                                  \
    do {                                                                                                               \
        if (!(condition)) return fail_as(ERROR_INTERNAL, diag, __VA_ARGS__);                                           \
    } while (0)

bool types_conflict(const Type *a, const Type *b) {
    if (!a->dtype || !b->dtype) return false;
    if (a->dtype != b->dtype || a->is_sequence != b->is_sequence) return true;
    if (!is_ranked(a) || !is_ranked(b)) return false;
    bool conflict = a->shape.rank != b->shape.rank;
    for (int i = 0; i < a->shape.rank && !conflict; i++)
        conflict = dim_conflict(a->shape.dims[i], b->shape.dims[i]);
    return conflict;
}

/* Where a rule leaves a dimension unknown, the value has a symbol of its own. */
static bool type_is_current(const Type *stored, const Type *inferred) {
    bool same = stored->dtype == inferred->dtype && stored->is_sequence == inferred->is_sequence &&
                stored->shape.rank == inferred->shape.rank;
    for (int i = 0; i < stored->shape.rank && same; i++) {
        const Dim d = inferred->shape.dims[i];
        same = d == DIM_UNKNOWN ? !dim_is_const(stored->shape.dims[i]) : d == stored->shape.dims[i];
    }
    return same;
}

static Status stored_body_types(InferCtx *c, int index, const Type *in, int in_count, Type *out, int out_count) {
    const Node *owner = c->host;
    REQUIRE(c->diag, index < owner->body_count, "a body is missing");
    const Graph *body = owner->bodies[index];
    REQUIRE(c->diag, body->inputs.count == in_count + owner->capture_count && body->sink->in_count == out_count,
            "body %d has the wrong number of inputs or outputs", index);
    /* Loops settle the shapes of what they carry by trying several, so only the element types must hold. */
    for (int i = 0; i < in_count; i++) {
        const DType stored = body->inputs.items[i]->type.dtype;
        REQUIRE(c->diag, !stored || !in[i].dtype || stored == in[i].dtype, "body input %d has another type", i);
    }
    for (int i = 0; i < out_count; i++)
        out[i] = body->sink->in[i]->type;
    return OK;
}

static Status verify_types(Verifier *v, const Node *node) {
    if (node->failure || (node->op->flags & OP_OPAQUE)) return OK;
    const int in_count = node_operand_count(node);
    const Type **in = NEW_ARRAY(v->arena, const Type *, max_i64(in_count, MIN_INPUT_SLOTS));
    Type *out = NEW_ARRAY(v->arena, Type, node->out_count);
    for (int i = 0; i < in_count; i++)
        in[i] = node->in[i] ? &node->in[i]->type : NULL;
    TRY(op_check_attrs(v->diag, node->op, node->attrs));
    TRY(op_infer(&(InferCtx){node->op, node->attrs, in_count, node->out_count, in, out, v->graph->module->dims,
                             v->arena, v->diag, stored_body_types, (void *)node}));
    for (int i = 0; i < node->out_count; i++) {
        const Type *stored = &node->out[i]->type;
        const bool may_lag = node->is_stale || node->body_count;
        REQUIRE(v->diag, may_lag ? !types_conflict(stored, &out[i]) : type_is_current(stored, &out[i]),
                "output %d is stored as %s%s, but its type rule gives %s%s", i, dtype_name(stored->dtype),
                shape_text(&stored->shape).text, dtype_name(out[i].dtype), shape_text(&out[i].shape).text);
    }
    return OK;
}

static Status define_value(Verifier *v, const Value *value, const Node *producer, int index) {
    REQUIRE(v->diag, value->id >= 0 && value->id < v->graph->value_count && !v->values[value->id],
            "a value belongs to another graph, or is defined twice");
    REQUIRE(v->diag, value->producer == producer && value->index == index, "a value does not know its place");
    v->values[value->id] = value;
    return OK;
}

static Status verify_input(Verifier *v, const Node *node, int index) {
    const Value *value = node->in[index];
    if (!value) {
        REQUIRE(v->diag, node->op && index < node_operand_count(node), "an output or a capture is omitted");
        return OK;
    }
    const bool is_defined = value->id >= 0 && value->id < v->graph->value_count && v->values[value->id] == value;
    if (!is_defined) {
        REQUIRE(v->diag, !value->producer && is_const(value), "input %d is not defined before it is used", index);
        TRY(define_value(v, value, NULL, -1));
    }
    const Use *use = &node->uses[index];
    REQUIRE(v->diag, use->user == node && use->index == index && use->link && *use->link == use,
            "input %d is not linked into a use list", index);
    v->reads[value->id]++;
    return OK;
}

static Status verify_graph(Diag *diag, Arena *arena, const Graph *graph);

static Status verify_body(Verifier *v, const Node *node, const Graph *body) {
    REQUIRE(v->diag, body->module == v->graph->module && body->depth == v->graph->depth + 1,
            "a body has the wrong module or depth");
    REQUIRE(v->diag, body->inputs.count >= node->capture_count, "a body lacks inputs for the captures");
    for (int i = 1; i <= node->capture_count; i++)
        REQUIRE(v->diag,
                !types_conflict(&body->inputs.items[body->inputs.count - i]->type, &node->in[node->in_count - i]->type),
                "capture %d has another type inside a body", node->capture_count - i);
    return verify_graph(v->diag, v->arena, body);
}

static Status verify_node(Verifier *v, const Node *node) {
    REQUIRE(v->diag, node->graph == v->graph && (!node->op || (node->next && node->next->previous == node)),
            "the list of nodes is broken");
    REQUIRE(v->diag, node->id >= 0 && node->id < v->graph->node_count && !v->nodes[node->id], "its id is not unique");
    REQUIRE(v->diag, node->capture_count >= 0 && node->capture_count <= (node->body_count ? node->in_count : 0),
            "it has %d captures", node->capture_count);
    v->nodes[node->id] = node;
    for (int i = 0; i < node->in_count; i++)
        TRY(verify_input(v, node, i));
    for (int i = 0; i < node->out_count; i++)
        TRY(define_value(v, node->out[i], node, i));
    for (int i = 0; i < node->body_count; i++)
        TRY(verify_body(v, node, node->bodies[i]));
    return node->op ? verify_types(v, node) : OK;
}

static Status verify_uses(Verifier *v, const Value *value) {
    int64_t unlisted = v->reads[value->id];
    FOR_EACH_USE (use, value) {
        const Node *user = use->user;
        REQUIRE(v->diag,
                unlisted-- > 0 && user->graph == v->graph && use->index < user->in_count &&
                    user->in[use->index] == value,
                "a use list holds a node that does not read its value");
    }
    REQUIRE(v->diag, !unlisted, "a use list lacks a reader");
    return OK;
}

static Status verify_graph(Diag *diag, Arena *arena, const Graph *graph) {
    Verifier v = {diag,
                  arena,
                  graph,
                  NEW_ARRAY(arena, const Value *, graph->value_count),
                  NEW_ARRAY(arena, const Node *, graph->node_count),
                  NEW_ARRAY(arena, int64_t, graph->value_count)};
    for (int i = 0; i < graph->inputs.count; i++)
        TRY(define_value(&v, graph->inputs.items[i], NULL, i));
    FOR_EACH_NODE (node, graph) {
        REQUIRE(diag, node->op, "the list of nodes does not end with the sink");
        if (verify_node(&v, node) == OK) continue;
        node_blame(diag, node);
        return ERROR_INTERNAL;
    }
    TRY_IN(verify_node(&v, graph->sink), diag, "the outputs");
    for (int id = 0; id < graph->value_count; id++)
        if (v.values[id]) TRY(verify_uses(&v, v.values[id]));
    return OK;
}

Status module_verify(Diag *diag, const Module *module) {
    Arena *scratch = arena_create(module->arena);
    const Status status = verify_graph(diag, scratch, module->graph);
    arena_destroy(scratch);
    return status;
}
