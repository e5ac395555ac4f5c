/* What a model says of itself. */
#include "api/api.h"

#include <stdlib.h>

typedef struct {
    planish_model *model;
    Arena *scratch;
    Map operators; /* from a name to its planish_operator */
    VEC(planish_operator *) found;
    Map weights; /* the tensors that are already counted */
} Census;

static void count_weight(Census *census, const Tensor *tensor) {
    if (!tensor) return;
    void **seen = map_slot_pointer(census->scratch, &census->weights, tensor->data);
    if (!*seen) census->model->summary.weight_bytes += (int64_t)tensor_bytes(tensor);
    *seen = census;
}

static void count_operator(Census *census, const OpDef *op) {
    const char *name = op->domain ? arena_printf(census->scratch, "%s.%s", op->domain, op->name) : op->name;
    void **slot = map_slot_text(census->scratch, &census->operators, name);
    planish_operator *entry = *slot;
    if (!entry) {
        *slot = entry = NEW(census->scratch, planish_operator);
        *entry = (planish_operator){arena_strdup(census->model->arena, name), 0, !(op->flags & OP_OPAQUE)};
        VEC_PUSH(census->scratch, census->found, entry);
    }
    entry->count++;
    census->model->summary.node_count++;
}

static void count_graph(Census *census, const Graph *graph) {
    for (int i = 0; i < graph->inputs.count; i++)
        count_weight(census, graph->inputs.items[i]->default_value);
    for (const Node *node = graph->first; node; node = node->next) {
        if (node->op) count_operator(census, node->op);
        for (int i = 0; i < node->in_count; i++)
            if (is_const(node->in[i]) && node->in[i]->index < 0) count_weight(census, node->in[i]->type.constant);
        for (int i = 0; i < node->body_count; i++)
            count_graph(census, node->bodies[i]);
    }
}

static int by_frequency(const void *left, const void *right) {
    const planish_operator *a = left, *b = right;
    return a->count == b->count ? strcmp(a->name, b->name) : a->count < b->count ? 1 : -1;
}

void describe_source(planish_model *model) {
    const Module *module = model->module;
    model->summary.format = module->format ? module->format : "";
    model->summary.producer = module->producer ? module->producer : "";
    model->summary.opset = module->opset;
    for (int i = 0; i < module->metadata.count; i++) {
        const Property *property = &module->metadata.items[i];
        VEC_PUSH(model->arena, model->properties, (planish_property){property->key, property->value});
    }

    Census census = {.model = model, .scratch = arena_create(model->arena)};
    count_graph(&census, module->graph);
    for (int i = 0; i < census.found.count; i++)
        VEC_PUSH(model->arena, model->operators, *census.found.items[i]);
    if (model->operators.count)
        qsort(model->operators.items, (size_t)model->operators.count, sizeof(planish_operator), by_frequency);
    arena_destroy(census.scratch);
}

/* NULL unless the dimension is symbolic and all its symbols have names. */
static const char *dim_name(const planish_model *model, Dim dim) {
    if (dim_is_const(dim)) return NULL;
    Text text = text_start(model->arena);
    dim_print(&text, model->module->dims, dim);
    return strchr(text.data, '?') ? NULL : text.data;
}

/* The inferred type, with the declared one where that says nothing. */
static Type complete_type(const planish_model *model, Type type, const Type *declared) {
    if (!type.dtype) return *declared;
    if (!is_ranked(&type)) type.shape = declared->shape;
    if (type.shape.rank != declared->shape.rank) return type;
    for (int i = 0; i < type.shape.rank; i++) {
        Dim *dim = &type.shape.dims[i];
        if (!dim_is_const(*dim) && !dim_name(model, *dim)) *dim = declared->shape.dims[i];
    }
    return type;
}

static planish_port describe_port(const planish_model *model, const char *name, Type type) {
    int64_t *shape = NEW_ARRAY(model->arena, int64_t, max_i64(type.shape.rank, 0));
    const char **names = NEW_ARRAY(model->arena, const char *, max_i64(type.shape.rank, 0));
    for (int i = 0; i < type.shape.rank; i++) {
        Dim *dim = &type.shape.dims[i];
        shape[i] = dim_is_const(*dim) ? *dim : -1;
        names[i] = dim_name(model, *dim);
        if (shape[i] < 0 && !names[i]) *dim = DIM_UNKNOWN; /* a formula of nameless symbols tells people nothing */
    }
    Text text = text_start(model->arena);
    type_print(&text, model->module->dims, &type);
    return (planish_port){.name = name ? name : "",
                          .type = text.data,
                          .dtype = (planish_dtype)type.dtype,
                          .rank = type.shape.rank,
                          .shape = shape,
                          .dim_names = names,
                          .is_sequence = type.is_sequence,
                          .is_optional = type.is_optional};
}

void describe_ports(planish_model *model) {
    const Graph *graph = model->module->graph;
    for (int i = 0; i < graph->inputs.count; i++) {
        const Value *input = graph->inputs.items[i];
        planish_port port = describe_port(model, input->name, input->type);
        port.has_default = input->default_value;
        VEC_PUSH(model->arena, model->inputs, port);
    }
    for (int i = 0; i < graph->sink->in_count; i++) {
        Type type = graph->sink->in[i]->type;
        if (graph->declared_outputs) type = complete_type(model, type, &graph->declared_outputs[i]);
        VEC_PUSH(model->arena, model->outputs, describe_port(model, graph->output_names[i], type));
    }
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

static Status find_port(Diag *diag, const Ports *ports, const char *role, const char *name, int *index) {
    for (*index = 0; *index < ports->count; ++*index)
        if (same_text(ports->items[*index].name, name)) return OK;
    *index = -1;
    if (!ports->count) return fail_as(ERROR_ARGUMENT, diag, "the model has no %ss, but '%s' was named", role, name);

    enum { MOST_LISTED = 12 };
    diag_set(diag, "the model has no %s '%.200s'; it has", role, name);
    for (int i = 0; i < ports->count && i <= MOST_LISTED; i++) {
        const Diag before = *diag;
        if (i == MOST_LISTED)
            diag_set(diag, "%s and %d more", before.message, ports->count - i);
        else
            diag_set(diag, "%s%s '%s'", before.message, i ? "," : "", ports->items[i].name);
    }
    return ERROR_ARGUMENT;
}

planish_status planish_find_input(const planish_model *model, const char *name, int *index, planish_error *error) {
    Diag diag;
    return report(find_port(&diag, &model->inputs, "input", name, index), &diag, error);
}

planish_status planish_find_output(const planish_model *model, const char *name, int *index, planish_error *error) {
    Diag diag;
    return report(find_port(&diag, &model->outputs, "output", name, index), &diag, error);
}
