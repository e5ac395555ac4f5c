#include "formats/tensorflow/ops/ops.h"

DType tf_type_attr(Canon *c, const char *name, DType fallback) {
    const int64_t number = foreign_int(c, name, 0);
    DType dtype = fallback;
    if (number && !foreign_failed(c)) c->b->status = tf_dtype(c->b->diag, number, &dtype);
    return dtype;
}

/* Makes outputs of the variables that were written. */
static void finish_state(Graph *graph, void *context) {
    const Conversion *conversion = context;
    Arena *arena = graph->module->arena;
    int state_count = 0;
    for (int i = 0; i < conversion->variables.count; i++)
        state_count += conversion->variables.items[i]->input != NULL;
    const int own = graph->sink->in_count, count = own + state_count;
    Value **values = NEW_ARRAY(arena, Value *, count);
    const char **names = NEW_ARRAY(arena, const char *, count);
    copy_bytes(values, graph->sink->in, (size_t)own * sizeof(Value *));
    copy_bytes(names, graph->output_names, (size_t)own * sizeof(char *));
    for (int i = 0; i < conversion->variables.count; i++) {
        const Variable *v = conversion->variables.items[i];
        if (!v->input) continue;
        const int position = count - (graph->inputs.count - v->input->index);
        values[position] = v->value;
        names[position] = arena_printf(arena, "%s_next", v->input->name);
    }
    graph_set_outputs(graph, count, values, names);
    graph->module->state_count = state_count;
}

Status tf_convert(Reader *r, const ForeignGraph *graph, const ReadOptions *options) {
    static const Canonicalizer *const tables[] = {tf_math,   tf_reductions, tf_shapes, tf_indexing,
                                                  tf_layers, tf_blocks,     tf_images, tf_control,
                                                  tf_lists,  tf_sources,    NULL};
    /* These repeat the types and the number of the inputs. */
    static const Dialect dialect = {"TensorFlow", tables, "T* N dtype", finish_state};
    Conversion conversion = {r};
    TRY(foreign_convert(r->diag, r->arena, r->module, graph, &dialect, options, &conversion));
    bool has_state = false;
    for (int i = 0; i < conversion.variables.count; i++)
        has_state |= conversion.variables.items[i]->is_state = conversion.variables.items[i]->is_written;
    if (!has_state) return OK;
    /* Some of what was taken for weights has turned out to be state. */
    r->module->graph = graph_create(r->module, 0);
    return foreign_convert(r->diag, r->arena, r->module, graph, &dialect, options, &conversion);
}
