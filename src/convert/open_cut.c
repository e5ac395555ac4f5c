/* Cuts a graph at named tensors. */
#include "base/map.h"
#include "convert/open_steps.h"

typedef struct {
    Diag *diag;
    Arena *arena;
    const Module *module;
    VEC(Value *) named;
    Map by_name;
    VEC(Value *) inputs; /* the graph's new ones */
} Cutter;

const char *list_names(Arena *arena, Value *const *values, int count) {
    enum { MAX_LISTED = 12 };
    Text text = text_start(arena);
    for (int i = 0; i < count && i < MAX_LISTED; i++)
        text_printf(&text, "%s'%.120s'", i ? ", " : "", values[i]->name);
    if (count > MAX_LISTED) text_printf(&text, " and %d more", count - MAX_LISTED);
    return count ? text.data : "none";
}

Hint hint_name(const char *name, Value *const *values, int count) {
    Spelling spelling = {name};
    for (int i = 0; i < count; i++)
        spelling_offer(&spelling, values[i]->name);
    return spelling_hint(&spelling);
}

void set_graph_inputs(Graph *graph, Value *const *values, int count) {
    graph->inputs.count = count;
    for (int i = 0; i < count; i++) {
        graph->inputs.items[i] = values[i];
        values[i]->index = i;
    }
}

static void note_values(Cutter *c, Value *const *values, int count) {
    for (int i = 0; i < count; i++) {
        if (!values[i] || !values[i]->name) continue;
        void **slot = map_slot_text(c->arena, &c->by_name, values[i]->name);
        if (!*slot) VEC_PUSH(c->arena, c->named, values[i]);
        *slot = values[i];
    }
}

/* Constants come last, as the least likely to be meant. */
static void note_names(Cutter *c, const Graph *graph) {
    note_values(c, graph->inputs.items, graph->inputs.count);
    FOR_EACH_NODE (node, graph)
        note_values(c, node->out, node->out_count);
    for (const Node *node = graph->first; node; node = node->next)
        note_values(c, node->in, node->in_count);
}

static int common_prefix(const char *a, const char *b) {
    int length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

/* A model has too many tensors to list, so those that start most like the name come first. */
static Status refuse_name(Cutter *c, const char *name) {
    int longest = 0;
    for (int i = 0; i < c->named.count; i++)
        longest = (int)max_i64(longest, common_prefix(name, c->named.items[i]->name));
    VEC(Value *) sorted = {0};
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < c->named.count; i++)
            if ((common_prefix(name, c->named.items[i]->name) == longest) == (pass == 0))
                VEC_PUSH(c->arena, sorted, c->named.items[i]);
    return fail_as(ERROR_ARGUMENT, c->diag, "there is no tensor '%s'%s; the model has %s", name,
                   hint_name(name, sorted.items, sorted.count).text, list_names(c->arena, sorted.items, sorted.count));
}

static Status find_all(Cutter *c, const char *const *names, int count, Value ***values) {
    Map seen = {0};
    *values = NEW_ARRAY(c->arena, Value *, count);
    for (int i = 0; i < count; i++) {
        Value *value = (*values)[i] = map_get_text(&c->by_name, module_unalias(c->module, names[i]));
        if (!value) return refuse_name(c, names[i]);
        void **slot = map_slot_pointer(c->arena, &seen, value);
        if (*slot) return fail_as(ERROR_ARGUMENT, c->diag, "the tensor '%s' is named twice", names[i]);
        *slot = value;
    }
    return OK;
}

/* A required input in place of the value. It keeps the fixed sizes, and depends on no other input's symbols. */
static Status replace_by_input(Cutter *c, Graph *graph, Value *value) {
    Type type = value->type;
    if (!type.dtype)
        return fail_as(ERROR_UNSUPPORTED, c->diag, "'%s' cannot become an input, as its type is not known",
                       value->name);
    type.constant = type.contents = NULL;
    DimPool *dims = graph->module->dims;
    for (int i = 0; i < type.shape.rank && !type.is_sequence; i++)
        if (!dim_is_const(type.shape.dims[i]))
            type.shape.dims[i] = dim_symbol(dims, dim_parts(dims, type.shape.dims[i]).name);
    Value *input = graph_add_input(graph, value->name, type);
    value_replace_uses(value, input);
    value->name = NULL;
    VEC_PUSH(c->arena, c->inputs, input);
    return OK;
}

typedef struct {
    VEC(Value *) values;
    VEC(const char *) names;
} Outputs;

static void add_output(Cutter *c, Outputs *outputs, Value *value, const char *name) {
    VEC_PUSH(c->arena, outputs->values, value);
    VEC_PUSH(c->arena, outputs->names, name);
}

/* Marks what the outputs depend on, in this run or through the state of earlier ones. */
static bool *find_needed(Cutter *c, const Graph *graph, const Outputs *outputs, int first_state, Value *const *next) {
    bool *is_needed = NEW_ARRAY(c->arena, bool, graph->value_count);
    VEC(Value *) pending = {0};
    for (int i = 0; i < outputs->values.count; i++)
        VEC_PUSH(c->arena, pending, outputs->values.items[i]);
    while (pending.count) {
        const Value *value = pending.items[--pending.count];
        if (!value || is_needed[value->id]) continue;
        is_needed[value->id] = true;
        for (int i = 0; value->producer && i < value->producer->in_count; i++)
            VEC_PUSH(c->arena, pending, value->producer->in[i]);
        if (is_graph_input(value) && value->default_value)
            VEC_PUSH(c->arena, pending, next[value->index - first_state]);
    }
    return is_needed;
}

/* The state, as it is before the cut. */
typedef struct {
    int count, first_input;
    Value **next;
    const char *const *names;
} CutState;

static CutState find_state(Cutter *c, const Graph *graph) {
    const int count = graph->module->state_count, first_output = graph->sink->in_count - count;
    return (CutState){count, graph->inputs.count - count,
                      arena_copy(c->arena, graph->sink->in + first_output, (size_t)count * sizeof(Value *)),
                      graph->output_names + first_output};
}

/* Ends the first `visible` outputs with the state that they still depend on. */
static void keep_state(Cutter *c, Graph *graph, int visible, const CutState *state) {
    Outputs outputs = {0};
    for (int i = 0; i < visible; i++)
        add_output(c, &outputs, graph->sink->in[i], graph->output_names[i]);
    const bool *is_needed = find_needed(c, graph, &outputs, state->first_input, state->next);
    for (int i = 0; i < state->count; i++)
        if (is_needed[graph->inputs.items[state->first_input + i]->id])
            add_output(c, &outputs, state->next[i], state->names[i]);
    graph->module->state_count = outputs.values.count - visible;
    graph_set_outputs(graph, outputs.values.count, outputs.values.items, outputs.names.items);
}

Status cut_graph(Diag *diag, Arena *scratch, Graph *graph, const OpenOptions *options) {
    Cutter c = {diag, scratch, graph->module};
    note_names(&c, graph);
    Value **inputs, **outputs;
    TRY(find_all(&c, options->inputs, options->input_count, &inputs));
    TRY(find_all(&c, options->outputs, options->output_count, &outputs));
    const CutState state = find_state(&c, graph);
    const int visible = options->output_count ? options->output_count : graph->sink->in_count - state.count;
    if (options->output_count) graph_set_outputs(graph, options->output_count, outputs, options->outputs);

    const int old_count = graph->inputs.count;
    for (int i = 0; i < options->input_count; i++)
        TRY(replace_by_input(&c, graph, inputs[i]));
    if (state.count) keep_state(&c, graph, visible, &state);
    graph_remove_dead(graph);
    for (int i = 0; i < old_count; i++)
        if (graph->inputs.items[i]->uses) VEC_PUSH(scratch, c.inputs, graph->inputs.items[i]);
    set_graph_inputs(graph, c.inputs.items, c.inputs.count);
    return OK;
}
