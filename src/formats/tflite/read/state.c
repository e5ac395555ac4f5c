/* Variables. While the graph is built, each has a current value. The first one is an input, and the last an output. */
#include "formats/tflite/read/reader.h"
#include "ir/verify.h"

Variable *variable_named(Reader *r, const char *key, const char *name) {
    Variable **variable = (Variable **)map_slot_text(r->scratch, &r->variables_by_key, key);
    if (*variable) return *variable;
    *variable = NEW(r->scratch, Variable);
    (*variable)->name = *name ? name : "variable";
    VEC_PUSH(r->scratch, r->variables, *variable);
    return *variable;
}

Variable *tensor_variable(Reader *r, int subgraph, int tensor) {
    return variable_named(r, arena_printf(r->scratch, "tensor %d %d", subgraph, tensor), "");
}

/* It starts as a real zero, in the size that `shape` gives even where the signature leaves that open. */
static Status clear_tensor(Reader *r, FlatVector tensors, int subgraph, int index) {
    Slot slot;
    Graph *graph = r->module->graph;
    TRY(tflite_slot(r, graph, tensors, index, &slot));
    const FlatVector dims = flat_vector(flat_table_at(tensors, index), Tensor_shape);
    Shape shape = {.rank = dims.count};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = flat_int_at(dims, i);
    if (!dtype_in(slot.dtype, NUMBER_TYPES)) return fail(r->diag, "the variable '%s' holds no numbers", slot.name);
    Tensor first;
    TRY_IN(tensor_describe(r->diag, slot.dtype, &shape, &first), r->diag, "the variable '%s'", slot.name);
    TRY_IN(allocate_implied(r->diag, r->module->weights, &r->implied_bytes, &first), r->diag, "the variable '%s'",
           slot.name);
    const Tensor *zero = slot.quantization.zero_point;
    for (int64_t i = 0; zero && i < first.count; i++)
        tensor_set_int(&first, i, tensor_int(zero, 0));
    *tensor_variable(r, subgraph, index) = (Variable){slot.name, graph_constant(graph, &first)};
    return OK;
}

static Status clear_tensors(Reader *r) {
    for (int i = 0; i < r->subgraphs.count; i++) {
        const FlatVector tensors = flat_vector(flat_table_at(r->subgraphs, i), SubGraph_tensors);
        TRY(spend_items(r, tensors.count));
        for (int j = 0; j < tensors.count; j++)
            if (flat_int(flat_table_at(tensors, j), Tensor_is_variable)) TRY(clear_tensor(r, tensors, i, j));
    }
    return OK;
}

/* A first value is often a FILL, which must be evaluated whatever its size. */
static Status evaluate_subgraph(Reader *r, int64_t index) {
    Module *module = r->module;
    Subgraph subgraph;
    TRY(subgraph_open(r, module->graph, index, &subgraph));
    const int64_t slack = module->fold_slack;
    const bool keeps_sizes = r->keeps_sizes;
    module->fold_slack = MAX_IMPLIED_BYTES;
    r->keeps_sizes = true;
    r->depth++;
    const Status status = subgraph_translate(r, module->graph, &subgraph);
    r->depth--;
    r->keeps_sizes = keeps_sizes;
    module->fold_slack = slack;
    return status;
}

static Status call_once(Reader *r, const Subgraph *main) {
    const FlatVector operators = flat_vector(main->table, SubGraph_operators);
    for (int i = 0; i < operators.count; i++) {
        const FlatTable table = flat_table_at(operators, i);
        if (operator_code(r, table) != BUILTIN_CALL_ONCE) continue;
        const int64_t index = flat_int(flat_table(table, Operator_builtin_options), CallOnce_init_subgraph_index);
        TRY_IN(evaluate_subgraph(r, index), r->diag, "the subgraph that initialises variables");
    }
    return OK;
}

Status begin_state(Reader *r, const Subgraph *main) {
    TRY(clear_tensors(r));
    TRY(call_once(r, main));
    for (int i = 0; i < r->variables.count; i++) {
        Variable *variable = r->variables.items[i];
        if (!variable->value || (!is_const(variable->value) && r->opaque_ops.count)) continue;
        const Tensor *first = variable->value->type.constant;
        if (!first) return unsupported(r->diag, "the first value of the variable '%s' is no constant", variable->name);
        variable->input = variable->value =
            graph_add_input(r->module->graph, claim_name(r, variable->name), tensor_type(first->dtype, first->shape));
        variable->input->default_value = first;
    }
    return OK;
}

Status end_state(Reader *r) {
    Graph *graph = r->module->graph;
    Builder b = builder_at_end(r->diag, graph);
    const int visible = graph->sink->in_count;
    Value **values = NEW_ARRAY(r->scratch, Value *, visible + r->variables.count);
    const char **names = NEW_ARRAY(r->scratch, const char *, visible + r->variables.count);
    memcpy(values, graph->sink->in, (size_t)visible * sizeof *values);
    memcpy(names, graph->output_names, (size_t)visible * sizeof *names);
    int count = visible;
    for (int i = 0; i < r->variables.count; i++) {
        const Variable *variable = r->variables.items[i];
        if (!variable->input || variable->value == variable->input) continue;
        if (types_conflict(&variable->value->type, &variable->input->type))
            return unsupported(r->diag, "the variable '%s' changes its type or its shape", variable->name);
        values[count] = EMIT(&b, Identity, variable->value);
        values[count]->name = names[count] = claim_name(r, arena_printf(r->scratch, "%s_next", variable->input->name));
        count++;
    }
    graph_set_outputs(graph, count, values, names);
    r->module->state_count = count - visible;

    for (int i = r->variables.count - 1; i >= 0; i--) {
        Value *input = r->variables.items[i]->input;
        if (!input || r->variables.items[i]->value != input) continue;
        value_replace_uses(input, graph_constant(graph, input->default_value));
        graph_remove_input(graph, input->index);
    }
    graph_remove_dead(graph);
    return b.status;
}
