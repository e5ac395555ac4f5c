/* From names to values, capturing those of outer graphs on the way. */
#include "formats/onnx/reader.h"

typedef struct {
    Value *value; /* NULL if omitted or withheld */
    bool is_withheld;
} Binding;

static void bind(Scope *scope, Bytes name, Binding binding) {
    *map_slot(scope->arena, &scope->bindings, name.data, name.size) =
        arena_copy(scope->arena, &binding, sizeof binding);
}

Status scope_define(Reader *r, Scope *scope, Bytes name, Value *value) {
    if (map_get(&scope->bindings, name.data, name.size))
        return fail(r->diag, "the tensor '%s' is defined twice", bytes_text(r->scratch, name));
    bind(scope, name, (Binding){value});
    /* A function's own names recur in every call, so they identify nothing. */
    if (!scope->call && !value->name) value->name = bytes_text(r->module->arena, name);
    return OK;
}

void scope_define_omitted(Scope *scope, Bytes name) { bind(scope, name, (Binding){0}); }
void scope_define_withheld(Scope *scope, Bytes name) { bind(scope, name, (Binding){.is_withheld = true}); }

/* The value of an enclosing region, as this region sees it. */
static Value *capture(const Region *region, const Region *home, Value *value) {
    if (region == home) return value;
    Bodies *bodies = region->siblings;
    Value *outer = capture(bodies->outer, home, value);
    void **index = map_slot_pointer(bodies->arena, &bodies->captured, outer);
    if (!*index) {
        *index = arena_copy(bodies->arena, &bodies->captures.count, sizeof(int));
        VEC_PUSH(bodies->arena, bodies->captures, outer);
        for (int i = 0; i < bodies->graphs.count; i++)
            graph_add_input(bodies->graphs.items[i], outer->name, outer->type);
    }
    const Graph *graph = region->graph;
    return graph->inputs.items[graph->inputs.count - bodies->captures.count + *(const int *)*index];
}

Status scope_find(Reader *r, const Scope *scope, Bytes name, Value **value) {
    *value = NULL;
    if (!name.size) return OK;
    for (const Scope *home = scope; home; home = home->parent) {
        const Binding *binding = map_get(&home->bindings, name.data, name.size);
        if (!binding) continue;
        if (binding->is_withheld)
            return fail_as(ERROR_UNSUPPORTED, r->diag, "'%s' is an output for training, which Planish does not compute",
                           bytes_text(r->scratch, name));
        if (binding->value) *value = capture(scope->region, home->region, binding->value);
        return OK;
    }
    return fail(r->diag, "'%s' is not an input, an initializer or a node's output", bytes_text(r->scratch, name));
}

Status scope_declare(Reader *r, Scope *scope, Bytes message, int field) {
    FOR_EACH_ITEM (info, message, field) {
        TRY(proto_check(r->diag, info, "a tensor's declaration"));
        const Bytes name = proto_bytes(info, INFO_NAME), type = proto_bytes(info, INFO_TYPE);
        if (!type.size) continue;
        *map_slot(scope->arena, &scope->declared, name.data, name.size) = arena_copy(scope->arena, &type, sizeof type);
    }
    return OK;
}

Status scope_declared_type(Reader *r, const Scope *scope, Bytes name, Type *type) {
    const Bytes *message = map_get(&scope->declared, name.data, name.size);
    TRY_IN(onnx_type(r, message ? *message : (Bytes){0}, type), r->diag, "'%s'", bytes_text(r->scratch, name));
    return OK;
}
