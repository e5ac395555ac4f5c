/* Runs the pure type rules on a graph's nodes, and keeps the values' types current. */
#include "ir/graph.h"

static bool same_known_tensor(const Tensor *a, const Tensor *b) {
    return a == b || (a && b && a->count <= MAX_CONTENTS && tensor_same_bytes(a, b));
}

static bool same_type(const Type *a, const Type *b) {
    return a->dtype == b->dtype && a->is_sequence == b->is_sequence && a->is_optional == b->is_optional &&
           a->shape.rank == b->shape.rank &&
           (a->shape.rank <= 0 || !memcmp(a->shape.dims, b->shape.dims, (size_t)a->shape.rank * sizeof(Dim))) &&
           same_known_tensor(a->constant, b->constant) && same_known_tensor(a->contents, b->contents);
}

/* An unknown dimension gets a symbol of the value's own, which it keeps, so that inferring again changes nothing.
 * The items of a sequence may differ in shape, so there a symbol would claim too much. */
static void update_type(DimPool *pool, Value *value, Type type) {
    if (type.shape.rank != value->type.shape.rank) value->own_dims = 0;
    for (int i = 0; i < type.shape.rank; i++) {
        const bool is_own = type.shape.dims[i] == DIM_UNKNOWN && !type.is_sequence;
        if (is_own) type.shape.dims[i] = value->own_dims & BIT(i) ? value->type.shape.dims[i] : dim_symbol(pool, NULL);
        value->own_dims = is_own ? value->own_dims | BIT(i) : value->own_dims & ~BIT(i);
    }
    if (same_type(&value->type, &type)) return;
    value->type = type;
    value->has_new_type = true;
    FOR_EACH_USE (use, value)
        use->user->is_stale = true;
}

static bool reads_new_type(const Node *node) {
    for (int i = 0; i < node->in_count; i++)
        if (node->in[i] && node->in[i]->has_new_type) return true;
    return false;
}

static Status infer_body(InferCtx *c, int index, const Type *in, int in_count, Type *out, int out_count) {
    const Node *owner = c->host;
    if (index >= owner->body_count) return fail(c->diag, "a body is missing");
    Graph *body = owner->bodies[index];
    if (body->inputs.count - owner->capture_count != in_count || body->sink->in_count != out_count)
        return fail(c->diag, "its body has %d inputs and %d outputs, but needs %d and %d",
                    body->inputs.count - owner->capture_count, body->sink->in_count, in_count, out_count);

    for (int i = 0; i < body->inputs.count; i++) {
        Value *input = body->inputs.items[i];
        input->has_new_type = false;
        update_type(c->dims, input, i < in_count ? in[i] : owner->in[node_operand_count(owner) + i - in_count]->type);
    }
    FOR_EACH_NODE (node, body) {
        for (int i = 0; i < node->out_count; i++)
            node->out[i]->has_new_type = false;
        if (reads_new_type(node)) TRY(node_infer(c->diag, node));
    }
    for (int i = 0; i < out_count; i++)
        out[i] = body->sink->in[i]->type;
    return OK;
}

bool node_is_checked(const Node *node) {
    for (int i = 0; i < node_operand_count(node); i++)
        if (node->in[i] && !(node->in[i]->type.dtype && is_ranked(&node->in[i]->type))) return false;
    return !node->failure;
}

Status node_infer(Diag *diag, Node *node) {
    Module *module = node->graph->module;
    enum { FEW_OUTPUTS = 4 };
    const Type *few_in[MIN_INPUT_SLOTS] = {NULL};
    Type few_out[FEW_OUTPUTS];
    const int in_count = node_operand_count(node);
    const Type **in = in_count <= MIN_INPUT_SLOTS ? few_in : NEW_ARRAY(module->arena, const Type *, in_count);
    Type *out = node->out_count <= FEW_OUTPUTS ? few_out : NEW_ARRAY(module->arena, Type, node->out_count);
    for (int i = 0; i < in_count; i++)
        in[i] = node->in[i] ? &node->in[i]->type : NULL;

    if (node->op->flags & OP_OPAQUE) return OK; /* it keeps the types that the file declares */
    InferCtx c = {node->op,     node->attrs,   in_count, node->out_count, in,   out,
                  module->dims, module->arena, diag,     infer_body,      node, node->graph->depth};
    const Status status = op_infer(&c);
    node->failure = status == OK ? NULL : arena_strdup(module->arena, diag->message);
    for (int i = 0; i < node->out_count; i++)
        update_type(module->dims, node->out[i], status == OK ? out[i] : unknown_type());
    if (status == OK || node->graph->depth > 0) return OK;
    node_blame(diag, node);
    return status;
}
