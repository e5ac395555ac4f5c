#include "formats/foreign/driver.h"

enum { MAX_CONVERTED = 1 << 21 }; /* nodes, with every call inlined */
enum { MAX_REPEATS = 256 };

static Status check_node_count(Diag *diag, double count) {
    if (count <= MAX_CONVERTED) return OK;
    return fail_as(ERROR_UNSUPPORTED, diag, "with its functions inlined, the model passes the limit of %d nodes",
                   MAX_CONVERTED);
}

/* The schedule counts each body once, but loops convert theirs several times, and nesting multiplies that. */
static Status count_conversion(Driver *d) {
    if (++d->converted <= MAX_REPEATS * d->inlined_count) return check_node_count(d->diag, (double)d->converted);
    return fail_as(ERROR_UNSUPPORTED, d->diag, "its loops pass the limit of %d conversions for each node", MAX_REPEATS);
}

static Value *constant(Canon *c) {
    const ForeignAttr *value = foreign_attr(c, "value");
    if (!value || !value->data) return foreign_fail(c, ERROR_MODEL, "it has no value");
    Value *result = graph_constant(c->b->graph, value->data);
    result->name = arena_strdup(builder_arena(c->b), c->node->name);
    return result;
}

static Driver start_driver(Diag *diag, Arena *arena, const Dialect *dialect, void *context) {
    static const Canonicalizer constant_entry = {FOREIGN_CONSTANT, constant};
    Driver d = {diag, arena, dialect, context, .unsupported = text_start(arena)};
    *map_slot_text(arena, &d.entries, FOREIGN_CONSTANT) = (void *)&constant_entry;
    for (const Canonicalizer *const *table = dialect->tables; *table; table++)
        for (const Canonicalizer *entry = *table; entry->names; entry++)
            for (const char *name = entry->names; *name;) {
                const size_t length = strcspn(name, " ");
                *map_slot(arena, &d.entries, name, length) = (void *)entry;
                name += length + (name[length] == ' ');
            }
    return d;
}

/* The builder's own messages name the node too, but by the core operator. */
static void blame(Diag *diag, const ForeignNode *node) {
    if (strncmp(diag->message, "node '", 6) != 0) diag_prefix(diag, "node '%s' (%s)", node->name, node->op);
}

static void keep_outputs(Canon *c, const Step *step, Value **values) {
    for (int i = 0; i < c->node->outputs.count; i++) {
        const Definition *tensor = &step->writes[i];
        Value *value = c->out[i];
        if (!value || tensor->is_cut) continue;
        if (!value->name && value->producer) value->name = arena_strdup(builder_arena(c->b), tensor->name);
        values[tensor->id] = value;
    }
}

static void refuse_output(Driver *d, Builder *b, const Schedule *s, const Definition *tensor) {
    const ForeignNode *node = s->steps[tensor->node].node;
    b->status = fail_as(ERROR_UNSUPPORTED, d->diag, "node '%s' (%s): its output '%s' is not supported", node->name,
                        node->op, tensor->name);
}

void convert_step(Driver *d, Builder *b, const Schedule *s, const Step *step, Value **values) {
    const ForeignNode *node = step->node;
    Canon c = {b, d->arena, node, step->entry, d->context, .driver = d};
    c.in = NEW_ARRAY(d->arena, Value *, node->inputs.count);
    c.out = NEW_ARRAY(d->arena, Value *, node->outputs.count);
    c.is_attr_read = NEW_ARRAY(d->arena, bool, node->attrs.count);
    c.is_input_read = NEW_ARRAY(d->arena, bool, node->inputs.count);
    for (int i = 0; i < node->inputs.count; i++) {
        if (!step->reads[i] || (c.in[i] = values[step->reads[i]->id])) continue;
        refuse_output(d, b, s, step->reads[i]);
        return;
    }
    const char *name = arena_strdup(builder_arena(b), node->name);
    b->origins = (Origins){arena_copy(builder_arena(b), &name, sizeof name), 1};
    if (b->status == OK) b->status = count_conversion(d);
    Value *first = foreign_failed(&c) ? NULL : step->entry->convert(&c);
    if (first) foreign_set_output(&c, 0, first);
    check_all_read(&c);
    if (foreign_failed(&c))
        blame(d->diag, node);
    else
        keep_outputs(&c, step, values);
}

/* `values` has a place for each tensor, and comes with the inputs. After an error, results may be NULL. */
static Value **run_schedule(Driver *d, Builder *b, const Schedule *s, Value **values) {
    const Origins around = b->origins;
    if (d->unsupported.length) outline_schedule(d, b, s, values);
    for (int i = 0; i < s->order.count && b->status == OK && !d->unsupported.length; i++)
        convert_step(d, b, s, s->order.items[i], values);
    b->origins = around;
    Value **results = NEW_ARRAY(d->arena, Value *, s->results.count);
    for (int i = 0; i < s->results.count && b->status == OK; i++)
        if (!(results[i] = values[s->results.items[i]->id])) refuse_output(d, b, s, s->results.items[i]);
    return results;
}

Values foreign_call(Canon *c, const ForeignGraph *graph, Values arguments) {
    Driver *d = c->driver;
    const Schedule *s = map_get_pointer(&d->schedules, graph);
    if (!s) foreign_fail(c, ERROR_INTERNAL, "it calls a graph that is not among its bodies");
    if (arguments.count != graph->inputs.count)
        foreign_fail(c, ERROR_MODEL, "it passes %d arguments for %d", arguments.count, graph->inputs.count);
    if (d->depth == MAX_NESTING) foreign_refuse(c, "functions are nested more than %d deep", MAX_NESTING);
    Value **results = NEW_ARRAY(d->arena, Value *, graph->outputs.count);
    if (s && !foreign_failed(c)) {
        Value **values = NEW_ARRAY(d->arena, Value *, s->tensor_count);
        for (int i = 0; i < arguments.count; i++)
            values[s->inputs[i].id] = arguments.items[i];
        d->depth++;
        results = run_schedule(d, c->b, s, values);
        d->depth--;
    }
    for (int i = 0; i < graph->outputs.count; i++)
        if (!results[i]) results[i] = foreign_fail(c, ERROR_INTERNAL, "a result is missing");
    return (Values){results, graph->outputs.count};
}

static Status find_tensors(Driver *d, Schedule *s, const char *const *names, int count, Definition ***tensors) {
    *tensors = NEW_ARRAY(d->arena, Definition *, count);
    for (int i = 0; i < count; i++) {
        TRY(schedule_find(d, s, names[i], &(*tensors)[i]));
        for (int j = 0; j < i; j++)
            if (same_text(names[i], names[j]))
                return fail_as(ERROR_ARGUMENT, d->diag, "the tensor '%s' is named twice", names[i]);
    }
    return OK;
}

static Status choose_results(Driver *d, Schedule *s, const ReadOptions *options, const char ***names) {
    const int count = options->output_count ? options->output_count : s->graph->outputs.count;
    if (!count) return fail(d->diag, "the model has no outputs; name some with --output");
    *names = NEW_ARRAY(d->arena, const char *, count);
    s->results.count = count;
    for (int i = 0; i < count; i++)
        (*names)[i] = options->output_count ? options->outputs[i] : s->graph->outputs.items[i].name;
    if (options->output_count) return find_tensors(d, s, options->outputs, count, &s->results.items);
    s->results.items = NEW_ARRAY(d->arena, Definition *, count);
    for (int i = 0; i < count; i++)
        if (!(s->results.items[i] = map_get_text(&s->latest, s->graph->outputs.items[i].tensor)))
            return fail(d->diag, "nothing computes the output '%s'", (*names)[i]);
    return OK;
}

/* `cut_types` has one for each input that the options name. */
static Status convert_graph(Driver *d, Graph *graph, const ForeignGraph *source, const ReadOptions *options,
                            const Type *cut_types) {
    Schedule *s = schedule_link(d, source);
    Definition **cuts;
    const char **names;
    TRY(find_tensors(d, s, options->inputs, options->input_count, &cuts));
    TRY(choose_results(d, s, options, &names));
    Value **values = NEW_ARRAY(d->arena, Value *, s->tensor_count);
    for (int i = 0; i < options->input_count; i++) {
        cuts[i]->is_cut = true;
        values[cuts[i]->id] = graph_add_input(graph, options->inputs[i], cut_types[i]);
    }
    TRY(schedule_order(d, s));
    TRY(check_node_count(d->diag, s->inlined_count));
    d->inlined_count = (int64_t)s->inlined_count;
    if (d->unsupported.length && !options->only_inspects)
        return fail_as(ERROR_UNSUPPORTED, d->diag,
                       "these %s operators are not supported: %.1500s; --input and --output can cut them off",
                       d->dialect->name, d->unsupported.data);

    const bool keeps_all = source->keeps_unused_inputs && !options->input_count && !options->output_count;
    for (int i = 0; i < source->inputs.count; i++)
        if (!s->inputs[i].is_cut && (s->inputs[i].is_needed || keeps_all))
            values[s->inputs[i].id] =
                graph_add_input(graph, source->inputs.items[i].name, source->inputs.items[i].type);
    if (options->shape_inputs) TRY(options->shape_inputs(d->diag, graph, options));

    Builder b = builder_before(d->diag, graph->sink);
    Value **results = run_schedule(d, &b, s, values);
    TRY(b.status);
    for (int i = 0; i < s->results.count; i++)
        names[i] = arena_strdup(graph->module->arena, names[i]);
    graph_set_outputs(graph, s->results.count, results, names);
    if (d->unsupported.length) return OK; /* an outline */
    if (d->dialect->finish) d->dialect->finish(graph, d->context);
    graph_remove_dead(graph);
    return OK;
}

static Type declared_type(const ForeignGraph *source, const char *name) {
    for (int i = 0; i < source->nodes.count; i++) {
        const ForeignNode *node = source->nodes.items[i];
        if (node->declared && node->outputs.count && same_text(node->outputs.items[0].tensor, name))
            return *node->declared;
    }
    return tensor_type(DT_F32, (Shape){UNRANKED});
}

/* The type of a tensor at which the graph is cut. Where nothing tells, it is taken to hold floats. */
static Type type_at_cut(Driver d, Module *module, const ForeignGraph *source, const char *name) {
    Graph *trial = graph_create(module, 0);
    if (convert_graph(&d, trial, source, &(ReadOptions){.outputs = &name, .output_count = 1}, NULL) != OK)
        return declared_type(source, name);
    Type type = tensor_type(trial->sink->in[0]->type.dtype, trial->sink->in[0]->type.shape);
    for (int i = 0; i < type.shape.rank; i++)
        if (!dim_is_const(type.shape.dims[i])) type.shape.dims[i] = DIM_UNKNOWN;
    return type;
}

Status foreign_convert(Diag *diag, Arena *arena, Module *module, const ForeignGraph *graph, const Dialect *dialect,
                       const ReadOptions *options, void *context) {
    Type *cut_types = NEW_ARRAY(arena, Type, options->input_count);
    for (int i = 0; i < options->input_count; i++)
        cut_types[i] = type_at_cut(start_driver(diag, arena, dialect, context), module, graph, options->inputs[i]);
    Driver d = start_driver(diag, arena, dialect, context);
    return convert_graph(&d, module->graph, graph, options, cut_types);
}
