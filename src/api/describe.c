/* What a model says of itself. */
#include "api/api.h"
#include "base/spelling.h"
#include "convert/census.h"

void describe_source(planish_model *model) {
    const Module *module = model->module;
    model->summary.format = module->format ? module->format : "";
    model->summary.producer = module->producer ? module->producer : "";
    model->summary.opset = module->opset;
    for (int i = 0; i < module->metadata.count; i++) {
        const Property *property = &module->metadata.items[i];
        VEC_PUSH(model->arena, model->properties, (planish_property){property->key, property->value});
    }

    const Census census = model->source = take_census(model->arena, module);
    model->summary.node_count = census.node_count;
    model->summary.weight_bytes = census.weight_bytes;
    for (int i = 0; i < census.operators.count; i++) {
        const OperatorCount *op = &census.operators.items[i];
        VEC_PUSH(model->arena, model->operators, (planish_operator){op->name, op->count, !op->is_opaque});
    }
}

/* NULL unless the dimension is symbolic, and has a name or a plain formula of names. */
static const char *dim_name(Arena *arena, const Module *module, Dim dim) {
    if (dim_is_const(dim)) return NULL;
    Text text = text_start(arena);
    dim_print(&text, module->dims, dim);
    return strchr(text.data, '?') || strstr(text.data, "broadcast(") ? NULL : text.data;
}

/* The inferred type, with the declared names, and with the declared sizes where it says nothing. */
static Type complete_type(const planish_model *model, Type type, const Type *declared) {
    if (!type.dtype) return *declared;
    if (!is_ranked(&type)) type.shape = declared->shape;
    if (type.shape.rank != declared->shape.rank) return type;
    for (int i = 0; i < type.shape.rank; i++) {
        Dim *dim = &type.shape.dims[i];
        const Dim stated = declared->shape.dims[i];
        if (!dim_is_const(*dim) &&
            (dim_name(model->arena, model->module, stated) || !dim_name(model->arena, model->module, *dim)))
            *dim = stated;
    }
    return type;
}

planish_port describe_port(Arena *arena, const Module *module, const char *name, Type type) {
    int64_t *shape = NEW_ARRAY(arena, int64_t, max_i64(type.shape.rank, 0));
    const char **names = NEW_ARRAY(arena, const char *, max_i64(type.shape.rank, 0));
    for (int i = 0; i < type.shape.rank; i++) {
        Dim *dim = &type.shape.dims[i];
        shape[i] = dim_is_const(*dim) ? *dim : -1;
        names[i] = dim_name(arena, module, *dim);
        if (shape[i] < 0 && !names[i]) *dim = DIM_UNKNOWN; /* such a formula tells people nothing */
    }
    Text text = text_start(arena);
    type_print(&text, module->dims, &type);
    return (planish_port){.name = name ? name : "",
                          .type = text.data,
                          .dtype = (planish_dtype)type.dtype,
                          .rank = type.shape.rank,
                          .shape = shape,
                          .dim_names = names,
                          .is_sequence = type.is_sequence,
                          .is_optional = type.is_optional};
}

static Map index_names(Arena *arena, const Ports *ports) {
    Map names = {0};
    for (int i = ports->count - 1; i >= 0; i--)
        *map_slot_text(arena, &names, ports->items[i].name) = &ports->items[i];
    return names;
}

void describe_ports(planish_model *model) {
    const Graph *graph = model->module->graph;
    const int state_count = model->summary.state_count = model->module->state_count;
    for (int i = 0; i < graph->inputs.count - state_count; i++) {
        const Value *input = graph->inputs.items[i];
        planish_port port = describe_port(model->arena, model->module, input->name, input->type);
        port.has_default = input->default_value;
        VEC_PUSH(model->arena, model->inputs, port);
    }
    for (int i = 0; i < graph->sink->in_count - state_count; i++) {
        Type type = graph->sink->in[i]->type;
        if (graph->declared_outputs) type = complete_type(model, type, &graph->declared_outputs[i]);
        VEC_PUSH(model->arena, model->outputs,
                 describe_port(model->arena, model->module, graph->output_names[i], type));
    }
    model->input_names = index_names(model->arena, &model->inputs);
    model->output_names = index_names(model->arena, &model->outputs);
    model->summary.input_count = model->inputs.count;
    model->summary.output_count = model->outputs.count;
}

const planish_summary *planish_model_summary(const planish_model *model) { return &model->summary; }

const planish_port *planish_model_input(const planish_model *model, int index) { return ITEM_AT(model->inputs, index); }

const planish_port *planish_model_output(const planish_model *model, int index) {
    return ITEM_AT(model->outputs, index);
}

const planish_property *planish_model_property(const planish_model *model, int index) {
    return ITEM_AT(model->properties, index);
}

const planish_operator *planish_model_operator(const planish_model *model, int index) {
    return ITEM_AT(model->operators, index);
}

static Status find_port(Diag *diag, const Ports *ports, const Map *names, const char *role, const char *name,
                        int *index) {
    const planish_port *port = map_get_text(names, name);
    *index = port ? (int)(port - ports->items) : -1;
    if (port) return OK;
    if (!ports->count) return fail_as(ERROR_ARGUMENT, diag, "the model has no %ss, but '%s' was named", role, name);

    enum { MOST_LISTED = 12 };
    Spelling spelling = {name};
    for (int i = 0; i < ports->count && ports->count > 1; i++)
        spelling_offer(&spelling, ports->items[i].name);
    diag_set(diag, "the model has no %s '%.200s'%s; it has", role, name, spelling_hint(&spelling).text);
    for (int i = 0; i < ports->count && i <= MOST_LISTED; i++) {
        const Diag before = *diag;
        if (i == MOST_LISTED)
            diag_set(diag, "%s and %d more", before.message, ports->count - i);
        else
            diag_set(diag, "%s%s '%s'", before.message, i ? "," : "", ports->items[i].name);
    }
    return ERROR_ARGUMENT;
}

Status find_input(Diag *diag, const planish_model *model, const char *name, int *index) {
    return find_port(diag, &model->inputs, &model->input_names, "input", module_unalias(model->module, name), index);
}

planish_status planish_find_input(const planish_model *model, const char *name, int *index, planish_error *error) {
    Diag diag;
    return report(find_input(&diag, model, name, index), &diag, error);
}

planish_status planish_find_output(const planish_model *model, const char *name, int *index, planish_error *error) {
    Diag diag;
    return report(
        find_port(&diag, &model->outputs, &model->output_names, "output", module_unalias(model->module, name), index),
        &diag, error);
}
