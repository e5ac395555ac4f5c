/* Operators that run other subgraphs, and those of resource variables.
 *
 * A handle is known while reading, so it never becomes a value. A body captures every variable, and those that it
 * assigns become further outputs. */
#include "formats/tflite/read/reader.h"

typedef VEC(Value *) ValueList;

static bool is_handle(const Slot *slot) { return !slot->dtype && slot->variable; }
static Values as_values(ValueList list) { return (Values){list.items, list.count}; }

/* What is passed to a subgraph or comes back from it. */
typedef struct {
    Value *value;
    Variable *handle;
} Argument;

static Argument argument_of(Builder *b, Slot *slot) {
    return is_handle(slot) ? (Argument){.handle = slot->variable} : (Argument){slot_value(b, slot)};
}

static Argument *arguments_of(const Operator *op, int first) {
    Argument *arguments = NEW_ARRAY(op->r->scratch, Argument, op->in_count - first);
    for (int i = first; i < op->in_count; i++)
        arguments[i - first] = argument_of(op->b, op->in[i]);
    return arguments;
}

/* Adds a subgraph's operators to a graph. */
static Status call(Reader *r, Graph *graph, int64_t index, const Argument *in, int in_count, int out_count,
                   Argument **out) {
    Subgraph subgraph;
    TRY(subgraph_open(r, graph, index, &subgraph));
    if (subgraph.in_count != in_count || subgraph.out_count != out_count)
        return fail(r->diag, "subgraph %" PRId64 " has %d inputs and %d outputs, but needs %d and %d", index,
                    subgraph.in_count, subgraph.out_count, in_count, out_count);
    for (int i = 0; i < in_count; i++) {
        subgraph.in[i]->stored = in[i].value;
        subgraph.in[i]->variable = in[i].handle;
    }
    TRY(subgraph_translate(r, graph, &subgraph));
    Builder b = builder_at_end(r->diag, graph);
    *out = NEW_ARRAY(r->scratch, Argument, out_count);
    for (int i = 0; i < out_count; i++) {
        (*out)[i] = argument_of(&b, subgraph.out[i]);
        if (subgraph.out[i]->imaginary) return unsupported(r->diag, "complex numbers");
        if (!(*out)[i].value && !(*out)[i].handle)
            return fail(r->diag, "nothing computes output %d of subgraph %" PRId64, i, index);
    }
    return b.status;
}

/* Takes the results that are no handles from `values`, and gives those that are left. */
static Value **give_results(const Operator *op, const Argument *results, Value **values) {
    for (int i = 0; i < op->out_count; i++)
        if (results[i].handle)
            op->results[i]->variable = results[i].handle;
        else
            op->out[i] = values ? *values++ : results[i].value;
    return values;
}

static int64_t composite_subgraph(FlatTable table) {
    return flat_int(flat_table(table, Operator_builtin_options2), StableHLOComposite_decomposition_subgraph_index);
}

static Status composite(Operator *op) {
    if (flat_int(op->table, Operator_builtin_options2_type) != BuiltinOptions2_StableHLOCompositeOptions)
        return fail(op->diag, "it has no options");
    Argument *results;
    TRY(call(op->r, op->b->graph, composite_subgraph(op->table), arguments_of(op, 0), op->in_count, op->out_count,
             &results));
    give_results(op, results, NULL);
    return OK;
}

/* The variables' values outside a body. Those that it is the first to name come later, and have none. */
static ValueList save_variables(Reader *r) {
    ValueList saved = {0};
    for (int i = 0; i < r->variables.count; i++)
        VEC_PUSH(r->scratch, saved, r->variables.items[i]->value);
    return saved;
}

static void restore_variables(Reader *r, ValueList saved) {
    for (int i = 0; i < r->variables.count; i++)
        r->variables.items[i]->value = i < saved.count ? saved.items[i] : NULL;
}

typedef struct {
    Graph *graph;
    Argument *in, *out;
    ValueList before, after; /* the variables' values in it */
} Body;

/* Gives the body an input for each argument and each variable. What a loop carries may change its sizes. */
static void enter_body(const Operator *op, Body *body, int first, ValueList outside, bool is_loop) {
    Reader *r = op->r;
    body->in = arguments_of(op, first);
    for (int i = 0; i < op->in_count - first; i++) {
        const Value *value = body->in[i].value;
        if (!value) continue;
        const Type type = is_loop ? tensor_type(value->type.dtype, shape_unknown(value_rank(value))) : value->type;
        body->in[i].value = graph_add_input(body->graph, NULL, type);
    }
    restore_variables(r, outside);
    for (int i = 0; i < outside.count; i++) {
        const Value *value = outside.items[i];
        if (value)
            r->variables.items[i]->value =
                graph_add_input(body->graph, NULL, tensor_type(value->type.dtype, value->type.shape));
    }
    body->before = save_variables(r);
}

/* Only then does it matter afterwards: a variable with no value before the body has none after it. */
static bool assigns(const Body *body, int variable) {
    return body->before.items[variable] && body->before.items[variable] != body->after.items[variable];
}

static void push_values(Reader *r, ValueList *list, const Argument *arguments, int count) {
    for (int i = 0; i < count; i++)
        if (arguments[i].value) VEC_PUSH(r->scratch, *list, arguments[i].value);
}

static Status check_same_handles(const Operator *op, const Argument *a, const Argument *b) {
    for (int i = 0; i < op->out_count; i++)
        if (a[i].handle != b[i].handle) return unsupported(op->diag, "a resource that is chosen at run time");
    return OK;
}

static Status branch(Operator *op) {
    Reader *r = op->r;
    const ValueList outside = save_variables(r);
    const FlatField indices[] = {If_then_subgraph_index, If_else_subgraph_index};
    if (is_handle(op->in[0])) return fail(op->diag, "its condition is a resource");
    Body bodies[2];
    for (int i = 0; i < 2; i++) {
        Body *body = &bodies[i];
        body->graph = graph_create(r->module, op->b->graph->depth + 1);
        enter_body(op, body, 1, outside, false);
        const Status status =
            call(r, body->graph, option(op, indices[i]), body->in, op->in_count - 1, op->out_count, &body->out);
        body->after = save_variables(r);
        restore_variables(r, outside);
        TRY(status);
    }
    TRY(check_same_handles(op, bodies[0].out, bodies[1].out));

    for (int i = 0; i < 2; i++) {
        ValueList out = {0};
        push_values(r, &out, bodies[i].out, op->out_count);
        for (int j = 0; j < outside.count; j++)
            if (assigns(&bodies[0], j) || assigns(&bodies[1], j)) VEC_PUSH(r->scratch, out, bodies[i].after.items[j]);
        if (!out.count) return give_results(op, bodies[0].out, NULL), OK;
        graph_set_outputs(bodies[i].graph, out.count, out.items, NULL);
    }
    ValueList in = {0};
    push_values(r, &in, arguments_of(op, 0), op->in_count);
    for (int i = 0; i < outside.count; i++)
        if (outside.items[i]) VEC_PUSH(r->scratch, in, outside.items[i]);
    Value **out = build_with_bodies(op->b, &op_If, NO_ATTRS, as_values(in), bodies[0].graph->sink->in_count,
                                    (Graph *[]){bodies[0].graph, bodies[1].graph}, 2, in.count - 1);
    out = give_results(op, bodies[0].out, out);
    for (int i = 0; i < outside.count; i++)
        if (assigns(&bodies[0], i) || assigns(&bodies[1], i)) r->variables.items[i]->value = *out++;
    return OK;
}

static Status call_condition(const Operator *op, Graph *graph, const Argument *in, Value **condition) {
    Argument *out;
    TRY(call(op->r, graph, option(op, While_cond_subgraph_index), in, op->in_count, 1, &out));
    if (!out->value) return fail(op->diag, "its condition is a resource");
    Builder b = builder_at_end(op->diag, graph);
    b.origins = op->b->origins;
    *condition = build_as_scalar(&b, out->value);
    return b.status;
}

static Status read_loop_body(const Operator *op, Body *body, ValueList outside, Value **goes_on) {
    graph_add_input(body->graph, NULL, tensor_type(DT_I64, SCALAR_SHAPE));
    graph_add_input(body->graph, NULL, tensor_type(DT_BOOL, SCALAR_SHAPE));
    enter_body(op, body, 0, outside, true);
    TRY(call(op->r, body->graph, option(op, While_body_subgraph_index), body->in, op->in_count, op->in_count,
             &body->out));
    TRY(check_same_handles(op, body->in, body->out));
    TRY(call_condition(op, body->graph, body->out, goes_on));
    body->after = save_variables(op->r);
    return OK;
}

/* The condition is asked once before the Loop, and then at the end of its body. */
static Status loop(Operator *op) {
    Reader *r = op->r;
    if (op->in_count != op->out_count) return fail(op->diag, "it needs as many outputs as inputs");
    const Argument *arguments = arguments_of(op, 0);
    Value *starts, *goes_on;
    TRY(call_condition(op, op->b->graph, arguments, &starts));
    const ValueList outside = save_variables(r);
    Body body = {graph_create(r->module, op->b->graph->depth + 1)};
    const Status status = read_loop_body(op, &body, outside, &goes_on);
    restore_variables(r, outside);
    TRY(status);

    ValueList in = {0}, out = {0};
    VEC_PUSH(r->scratch, in, NULL);
    VEC_PUSH(r->scratch, in, starts);
    VEC_PUSH(r->scratch, out, goes_on);
    push_values(r, &in, arguments, op->in_count);
    push_values(r, &out, body.out, op->in_count);
    /* The variables that it assigns are carried, so their inputs go before those that are only captured. */
    for (int is_carried = 1; is_carried >= 0; is_carried--)
        for (int i = 0; i < outside.count; i++) {
            if (!outside.items[i] || assigns(&body, i) != is_carried) continue;
            body.graph->inputs.items[in.count] = body.before.items[i];
            body.before.items[i]->index = in.count;
            VEC_PUSH(r->scratch, in, outside.items[i]);
            if (is_carried) VEC_PUSH(r->scratch, out, body.after.items[i]);
        }
    if (out.count == 1) return give_results(op, body.out, NULL), OK;
    graph_set_outputs(body.graph, out.count, out.items, NULL);
    Value **results = build_with_bodies(op->b, &op_Loop, NO_ATTRS, as_values(in), out.count - 1, &body.graph, 1,
                                        in.count - 1 - out.count);
    results = give_results(op, body.out, results);
    for (int i = 0; i < outside.count; i++)
        if (assigns(&body, i)) r->variables.items[i]->value = *results++;
    return OK;
}

/* Recursion and deep nesting count for nothing: reading refuses them. */
static double count_items(Reader *r, double *counts, int64_t index, int depth) {
    if (index < 0 || index >= r->subgraphs.count || depth > MAX_NESTING) return 0;
    if (counts[index] != 0) return counts[index];
    const FlatTable subgraph = flat_table_at(r->subgraphs, index);
    const FlatVector operators = flat_vector(subgraph, SubGraph_operators);
    double count = counts[index] = (double)flat_vector(subgraph, SubGraph_tensors).count + operators.count;
    if (spend_items(r, operators.count) != OK) return count;
    for (int i = 0; i < operators.count; i++) {
        const FlatTable table = flat_table_at(operators, i), options = flat_table(table, Operator_builtin_options);
        const Builtin code = operator_code(r, table);
        if (code == BUILTIN_IF)
            count += count_items(r, counts, flat_int(options, If_then_subgraph_index), depth + 1) +
                     count_items(r, counts, flat_int(options, If_else_subgraph_index), depth + 1);
        if (code == BUILTIN_WHILE)
            count += 2 * count_items(r, counts, flat_int(options, While_cond_subgraph_index), depth + 1) +
                     count_items(r, counts, flat_int(options, While_body_subgraph_index), depth + 1);
        if (code == BUILTIN_CALL_ONCE)
            count += count_items(r, counts, flat_int(options, CallOnce_init_subgraph_index), depth + 1);
        if (code == BUILTIN_STABLEHLO_COMPOSITE) count += count_items(r, counts, composite_subgraph(table), depth + 1);
    }
    return counts[index] = count;
}

Status check_expansion(Reader *r, int64_t main) {
    const int64_t budget = r->budget;
    const double count = count_items(r, NEW_ARRAY(r->scratch, double, r->subgraphs.count), main, 0);
    if (r->budget < 0 || count > (double)budget) return spend_items(r, budget + 1);
    r->budget = budget;
    return OK;
}

/* begin_state() has read its subgraph. */
static Status call_once(Operator *op) {
    return op->r->depth == 1 ? OK : fail(op->diag, "it is not in the main subgraph");
}

static Status var_handle(Operator *op) {
    Arena *scratch = op->r->scratch;
    const char *container = flat_text(scratch, op->options, VarHandle_container);
    const char *name = flat_text(scratch, op->options, VarHandle_shared_name);
    op->results[0]->dtype = DT_UNKNOWN;
    op->results[0]->variable =
        variable_named(op->r, arena_printf(scratch, "resource %zu %s%s", strlen(container), container, name), name);
    return OK;
}

static Status read_variable(Operator *op) {
    if (!is_handle(op->in[0])) return fail(op->diag, "its input is no handle of a variable");
    const Variable *variable = op->in[0]->variable;
    if (!variable->value) return fail(op->diag, "the variable '%s' has no value yet", variable->name);
    return give(op, variable->value);
}

static Status assign_variable(Operator *op) {
    if (!is_handle(op->in[0]) || is_handle(op->in[1])) return fail(op->diag, "it needs a handle and a tensor");
    op->in[0]->variable->value = stored_in(op, 1);
    return OK;
}

enum { CALLS = AS_STORED | TAKES_HANDLES | ANY_OUTPUTS | ALL_INPUTS_NEEDED };

const Translator tflite_control[] = {
    {BUILTIN_IF, branch, 1, .flags = CALLS},
    {BUILTIN_WHILE, loop, .flags = CALLS},
    {BUILTIN_STABLEHLO_COMPOSITE, composite, .flags = CALLS},
    {BUILTIN_CALL_ONCE, call_once, .flags = ANY_OUTPUTS},
    {BUILTIN_VAR_HANDLE, var_handle},
    {BUILTIN_READ_VARIABLE, read_variable, 1, .flags = AS_STORED | TAKES_HANDLES},
    {BUILTIN_ASSIGN_VARIABLE, assign_variable, 2, .flags = TAKES_HANDLES | ANY_OUTPUTS},
    {0},
};
