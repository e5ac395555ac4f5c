#include "rewrite/rules/supposition.h"

#include "ir/contents.h"

static const Type *supposed(const Supposition *s, const Value *value) {
    const Type *type = value ? map_get_pointer(&s->types, value) : NULL;
    return type || !value ? type : &value->type;
}

/* Known elements are kept as contents, which type rules carry through comparisons; constants they leave to folding. */
void suppose(Supposition *s, const Value *value, Type type) {
    Arena *arena = s->rw->scratch;
    if (type.constant && (type.contents = contents_of(arena, &type))) type.constant = NULL;
    *map_slot_pointer(arena, &s->types, value) = arena_copy(arena, &type, sizeof type);
}

static bool branch_fails(Supposition *s, const Node *node) {
    const Tensor *condition = supposed(s, node->in[0])->contents;
    if (!condition || condition->count != 1 || !dim_is_const(tensor_int(condition, 0))) return false;
    const Graph *body = node->bodies[!tensor_int(condition, 0)];
    for (int i = 0; i < node->capture_count; i++)
        suppose(s, body->inputs.items[i], *supposed(s, node->in[1 + i]));
    if (leads_to_failure(s, body->first)) return true;
    for (int i = 0; i < node->out_count; i++)
        suppose(s, node->out[i], *supposed(s, body->sink->in[i]));
    return false;
}

static bool node_fails(Supposition *s, const Node *node) {
    if (node->op == &op_If) return branch_fails(s, node);
    if (node->body_count || node->in_count > MIN_INPUT_SLOTS) return false;
    InferCtx c = rw_context(s->rw, node);
    const Type *in[MIN_INPUT_SLOTS] = {NULL};
    bool is_affected = false;
    for (int i = 0; i < node->in_count; i++)
        is_affected |= (in[i] = supposed(s, node->in[i])) != c.in[i];
    if (!is_affected) return false;
    c.in = in;
    c.out = NEW_ARRAY(c.arena, Type, node->out_count);
    if (op_infer(&c) != OK) return true;
    for (int i = 0; i < node->out_count; i++)
        suppose(s, node->out[i], c.out[i]);
    return false;
}

bool leads_to_failure(Supposition *s, const Node *node) {
    for (; node->op && s->nodes_left-- > 0; node = node->next)
        if (!node->failure && !node_is_dead(node) && node_fails(s, node)) return true;
    return false;
}
