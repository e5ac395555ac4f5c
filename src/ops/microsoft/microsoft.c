#include "ops/microsoft/microsoft.h"

static Status try_decomposition(InferCtx *c, Arena *scratch, Type *types) {
    Module *module = module_create(scratch, &core_ops);
    if (c->dims) module->dims = c->dims;
    Value **in = NEW_ARRAY(scratch, Value *, c->in_count), **out = NEW_ARRAY(scratch, Value *, c->out_count);
    for (int i = 0; i < c->in_count; i++) {
        if (!c->in[i]) continue;
        Type type = *c->in[i];
        if (type.constant && type.constant->count > MAX_CONTENTS) type.constant = NULL; /* weights are not folded */
        in[i] = graph_add_input(module->graph, NULL, type);
    }
    Node *node = graph_insert(module->graph, module->graph->sink, c->op, c->in_count, in, c->out_count);
    node->attrs = c->attrs;
    Builder b = builder_before(c->diag, node);
    TRY(c->op->decompose(&b, node, out));
    for (int i = 0; i < c->out_count; i++)
        types[i] = out[i] ? tensor_type(out[i]->type.dtype, out[i]->type.shape) : c->out[i];
    return b.status;
}

Status infer_by_decomposing(InferCtx *c) {
    Arena *scratch = arena_create(c->arena);
    Type *first = NEW_ARRAY(scratch, Type, c->out_count), *second = NEW_ARRAY(scratch, Type, c->out_count);
    Status status = try_decomposition(c, scratch, first);
    /* Symbols that were made for the stand-in's values mean nothing outside it. Those differ the second time. */
    if (status == OK) status = try_decomposition(c, scratch, second);
    for (int i = 0; i < c->out_count && status == OK; i++)
        c->out[i] = tensor_type(first[i].dtype, shape_union(&first[i].shape, &second[i].shape));
    arena_destroy(scratch);
    return status == ERROR_UNSUPPORTED ? OK : status;
}

Status require_rank(Builder *b, const Value *x, const char *name, int least, int most) {
    if (!is_ranked(&x->type)) return unsupported(b, "the rank of %s must be known before the model runs", name);
    if (value_rank(x) >= least && value_rank(x) <= most) return b->status;
    return refuse(b, "%s has rank %d, which is too %s", name, value_rank(x), value_rank(x) < least ? "low" : "high");
}

Status read_count(Builder *b, Attrs attrs, const char *name, int64_t fallback, int64_t *count) {
    *count = attr_int(attrs, name, fallback);
    if (*count >= 1 && *count <= INT32_MAX) return b->status;
    return refuse(b, "%s is %" PRId64 ", but must be from 1 to %d", name, *count, INT32_MAX);
}

Status forbid_input(Builder *b, const Node *node, int input, const char *name) {
    return node_input(node, input) ? unsupported(b, "input %s is not supported", name) : OK;
}

Status forbid_output(Builder *b, const Node *node, int output, const char *name) {
    return output < node->out_count && node->out[output]->uses ? unsupported(b, "output %s is not supported", name)
                                                               : OK;
}

Status forbid_flag(Builder *b, const Node *node, const char *name) {
    return attr_int(node->attrs, name, 0) ? unsupported(b, "%s is not supported", name) : OK;
}

Attrs attrs_for(Builder *b, const Node *node, const OpDef *op) {
    Attrs attrs = attrs_without(builder_arena(b), node->attrs, "channels_last"); /* theirs is not the core's */
    for (int i = 0; i < node->attrs.count; i++) {
        const char *name = node->attrs.items[i].name;
        if (!op_attr_kind(op, name)) attrs = attrs_without(builder_arena(b), attrs, name);
    }
    return attrs;
}

Value *build_plus(Builder *b, Value *x, Value *addend) {
    return addend ? EMIT(b, Add, x, build_cast(b, addend, x->type.dtype)) : x;
}

Value *build_flat_softmax(Builder *b, Value *x, int64_t axis) {
    if (axis == -1 || (is_ranked(&x->type) && axis == value_rank(x) - 1)) return EMIT(b, Softmax, x);
    return EMIT_WITH(b, FlatSoftmax, ATTRS(int_attr("axis", axis)), x);
}
