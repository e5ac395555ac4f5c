/* Finds the nodes that are needed, and an order for them. */
#include "base/spelling.h"
#include "formats/foreign/driver.h"

static Definition *define(Driver *d, Schedule *s, Definition *slot, const char *name, int node, int index) {
    *slot = (Definition){name, node, index, s->tensor_count++};
    return *map_slot_text(d->arena, &s->latest, name) = slot;
}

static bool is_ignored(const Step *step, int input) {
    if (!step->entry || input >= step->node->inputs.count) return false;
    const char *slot = step->node->inputs.items[input].slot;
    return input_in(step->entry->ignored_inputs, input) || (slot && is_harmless(step->entry->harmless, slot, NULL));
}

static int read_count(const Step *step) { return step->node->inputs.count + step->node->after.count; }

static const char *read_name(const Step *step, int index) {
    const ForeignNode *node = step->node;
    return index < node->inputs.count ? node->inputs.items[index].tensor
                                      : node->after.items[index - node->inputs.count];
}

static void link_reads(const Schedule *s, Step *step) {
    for (int i = 0; i < read_count(step); i++)
        if (!step->reads[i] && !is_ignored(step, i)) step->reads[i] = map_get_text(&s->latest, read_name(step, i));
}

Schedule *schedule_link(Driver *d, const ForeignGraph *graph) {
    Schedule *s = NEW(d->arena, Schedule);
    s->graph = graph;
    s->inputs = NEW_ARRAY(d->arena, Definition, graph->inputs.count);
    s->steps = NEW_ARRAY(d->arena, Step, graph->nodes.count);
    for (int i = 0; i < graph->inputs.count; i++)
        define(d, s, &s->inputs[i], graph->inputs.items[i].tensor, -1, i);
    for (int i = 0; i < graph->nodes.count; i++) {
        Step *step = &s->steps[i];
        const ForeignNode *node = step->node = graph->nodes.items[i];
        step->entry = map_get_text(&d->entries, node->op);
        step->reads = NEW_ARRAY(d->arena, Definition *, read_count(step));
        step->writes = NEW_ARRAY(d->arena, Definition, node->outputs.count);
        link_reads(s, step);
        for (int j = 0; j < node->outputs.count; j++)
            define(d, s, &step->writes[j], node->outputs.items[j].tensor, i, j);
    }
    for (int i = 0; i < graph->nodes.count; i++)
        link_reads(s, &s->steps[i]);
    return s;
}

static const char *tensor_of_end(const ForeignEnd *ends, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (same_text(ends[i].name, name)) return ends[i].tensor;
    return NULL;
}

Status schedule_find(Driver *d, const Schedule *s, const char *name, Definition **found) {
    const ForeignGraph *graph = s->graph;
    const char *tensor = tensor_of_end(graph->outputs.items, graph->outputs.count, name);
    if (!tensor) tensor = tensor_of_end(graph->inputs.items, graph->inputs.count, name);
    if ((*found = map_get_text(&s->latest, tensor ? tensor : name))) return OK;

    enum { MAX_LISTED = 8 };
    Text names = text_start(d->arena);
    for (int i = graph->nodes.count - 1, listed = 0; i >= 0 && listed < MAX_LISTED; i--)
        if (graph->nodes.items[i]->outputs.count && !same_text(graph->nodes.items[i]->op, FOREIGN_CONSTANT))
            text_printf(&names, "%s'%.120s'", listed++ ? ", " : "", s->steps[i].writes->name);
    Spelling spelling = {name};
    for (int i = 0; i < graph->inputs.count; i++)
        spelling_offer(&spelling, graph->inputs.items[i].name);
    for (int i = 0; i < graph->outputs.count; i++)
        spelling_offer(&spelling, graph->outputs.items[i].name);
    for (int i = 0; i < graph->nodes.count; i++)
        for (int j = 0; j < graph->nodes.items[i]->outputs.count; j++)
            spelling_offer(&spelling, s->steps[i].writes[j].name);
    return fail_as(ERROR_ARGUMENT, d->diag, "there is no tensor '%s'%s; the model's last ones are %s", name,
                   spelling_hint(&spelling).text, names.data);
}

static Status schedule_body(Driver *d, const ForeignGraph *graph) {
    if (map_get_pointer(&d->schedules, graph)) return OK;
    if (d->depth == MAX_NESTING)
        return fail_as(ERROR_UNSUPPORTED, d->diag, "functions are nested more than %d deep", MAX_NESTING);
    Schedule *s = schedule_link(d, graph);
    *map_slot_pointer(d->arena, &d->schedules, graph) = s;
    for (int i = 0; i < graph->outputs.count; i++) {
        const char *name = graph->outputs.items[i].tensor;
        VEC_PUSH(d->arena, s->results, map_get_text(&s->latest, name));
        if (!s->results.items[i]) return fail(d->diag, "a function returns '%s', which nothing computes", name);
    }
    d->depth++;
    const Status status = schedule_order(d, s);
    d->depth--;
    return status;
}

static Status finish_step(Driver *d, Schedule *s, Step *step) {
    const ForeignNode *node = step->node;
    step->state = DONE;
    VEC_PUSH(d->arena, s->order, step);
    void **is_listed = step->entry ? NULL : map_slot_text(d->arena, &d->is_listed, node->op);
    if (is_listed && !*is_listed) {
        *is_listed = step;
        text_printf(&d->unsupported, "%s%.80s (node '%.80s')", d->unsupported.length ? ", " : "", node->op, node->name);
    }
    double count = 1;
    for (int i = 0; i < node->bodies.count; i++) {
        TRY(schedule_body(d, node->bodies.items[i]));
        count += ((const Schedule *)map_get_pointer(&d->schedules, node->bodies.items[i]))->inlined_count;
    }
    s->inlined_count += count;
    return OK;
}

/* The step that must still run for a tensor to exist, if any. */
static Step *need(Schedule *s, Definition *tensor) {
    tensor->is_needed = true;
    return tensor->is_cut || tensor->node < 0 || s->steps[tensor->node].state == DONE ? NULL : &s->steps[tensor->node];
}

static Status order_from(Driver *d, Schedule *s, Step **stack, Step *root) {
    if (!root || root->state == DONE) return OK;
    int count = 0;
    stack[count++] = root;
    while (count) {
        Step *step = stack[count - 1];
        step->state = OPEN;
        if (step->next_read == read_count(step)) {
            TRY(finish_step(d, s, stack[--count]));
            continue;
        }
        const int index = step->next_read++;
        if (is_ignored(step, index)) continue;
        if (!step->reads[index])
            return fail(d->diag, "node '%s' (%s) reads '%s', which nothing computes", step->node->name, step->node->op,
                        read_name(step, index));
        Step *source = need(s, step->reads[index]);
        if (source && source->state == OPEN) return fail(d->diag, "node '%s' depends on itself", source->node->name);
        if (source) stack[count++] = source;
    }
    return OK;
}

Status schedule_order(Driver *d, Schedule *s) {
    Step **stack = NEW_ARRAY(d->arena, Step *, s->graph->nodes.count);
    for (int i = 0; i < s->graph->nodes.count; i++)
        if (s->steps[i].node->has_effect) TRY(order_from(d, s, stack, &s->steps[i]));
    for (int i = 0; i < s->results.count; i++)
        TRY(order_from(d, s, stack, need(s, s->results.items[i])));
    return OK;
}
