/* A graph that cannot be converted, as far as `inspect` needs it: the framework's own operators, untyped. */
#include "formats/foreign/driver.h"

typedef struct {
    Driver *driver;
    Builder *builder;
    Map ops, outlined;
} Outliner;

static const OpDef *op_of(Outliner *o, const Step *step) {
    OpDef **op = (OpDef **)map_slot_text(o->driver->arena, &o->ops, step->node->op);
    if (*op) return *op;
    Arena *arena = builder_arena(o->builder);
    *op = NEW(arena, OpDef);
    **op = (OpDef){.name = arena_strdup(arena, step->node->op), .flags = step->entry ? 0 : OP_OPAQUE};
    return *op;
}

static void outline_steps(Outliner *o, const Schedule *s, Value **values);

/* A body's nodes join the graph, unconnected and once, so that they are counted. */
static void outline_body(Outliner *o, const ForeignGraph *body) {
    Arena *arena = o->driver->arena;
    Schedule *s = map_get_pointer(&o->driver->schedules, body);
    if (!s || map_get_pointer(&o->outlined, s)) return;
    *map_slot_pointer(arena, &o->outlined, s) = s;
    outline_steps(o, s, NEW_ARRAY(arena, Value *, s->tensor_count));
}

static void outline_step(Outliner *o, const Schedule *s, const Step *step, Value **values) {
    const ForeignNode *source = step->node;
    if (step->entry && !source->inputs.count && !source->bodies.count) { /* such as weights */
        convert_step(o->driver, o->builder, s, step, values);
        return;
    }
    Value **in = NEW_ARRAY(o->driver->arena, Value *, source->inputs.count);
    for (int i = 0; i < source->inputs.count; i++)
        in[i] = step->reads[i] ? values[step->reads[i]->id] : NULL;
    Graph *graph = o->builder->graph;
    const Node *node =
        graph_insert(graph, graph->sink, op_of(o, step), source->inputs.count, in, source->outputs.count);
    for (int i = 0; i < source->outputs.count; i++)
        if (!step->writes[i].is_cut) values[step->writes[i].id] = node->out[i];
    for (int i = 0; i < source->bodies.count; i++)
        outline_body(o, source->bodies.items[i]);
}

static void outline_steps(Outliner *o, const Schedule *s, Value **values) {
    for (int i = 0; i < s->order.count && o->builder->status == OK; i++)
        outline_step(o, s, s->order.items[i], values);
}

void outline_schedule(Driver *d, Builder *b, const Schedule *s, Value **values) {
    outline_steps(&(Outliner){d, b}, s, values);
}
