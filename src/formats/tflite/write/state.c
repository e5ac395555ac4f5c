/* State becomes resource variables: a run reads them first and assigns them last, and CALL_ONCE gives the first values.
 * An operator without outputs looks dead, so this comes after all other passes. */
#include "formats/tflite/write/select.h"

/* A handle has no element type. */
static Value *build_handle(Builder *b, const char *name) {
    Value *handle = emit(b, BUILTIN_VAR_HANDLE, NO_OPTIONS, (Values){0}, DT_UNKNOWN, &SCALAR_SHAPE);
    handle->producer->attrs = attrs_copy(builder_arena(b), ATTRS(string_attr("variable", name)));
    return handle;
}

void store_state(Lowered *lowered, Graph *graph) {
    Module *module = graph->module;
    const int count = module->state_count, visible = graph->sink->in_count - count;
    if (!count) return;
    Graph *first_values = graph_create(module, 1);
    Builder once = builder_at_end(NULL, first_values), start = builder_before(NULL, graph->first),
            end = builder_at_end(NULL, graph);
    Node *call = emit_node(&start, BUILTIN_CALL_ONCE, OPTIONS(CallOnce_init_subgraph_index, 0), (Values){0}, 0);
    call->bodies = arena_copy(module->arena, &first_values, sizeof(Graph *));
    call->body_count = 1;

    graph->inputs.count -= count;
    for (int i = 0; i < count; i++) {
        Value *input = graph->inputs.items[graph->inputs.count + i], *handle = build_handle(&start, input->name);
        Value *first = graph_constant(first_values, input->default_value);
        emit_node(&once, BUILTIN_ASSIGN_VARIABLE, NO_OPTIONS, VALUES(build_handle(&once, input->name), first), 0);
        Value *current =
            emit(&start, BUILTIN_READ_VARIABLE, NO_OPTIONS, VALUES(handle), input->type.dtype, shape_of(input));
        *map_slot_pointer(module->arena, &lowered->quantizations, current) = (void *)quantization_of(lowered, input);
        value_replace_uses(input, current);
        Value *next = graph->sink->in[visible + i];
        next->name = NULL; /* a reader makes up the same one again */
        emit_node(&end, BUILTIN_ASSIGN_VARIABLE, NO_OPTIONS, VALUES(handle, next), 0);
    }
    node_set_inputs(graph->sink, visible, graph->sink->in);
    module->state_count = 0;
}
