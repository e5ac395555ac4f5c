/* planish inspect */
#include "cli.h"

enum { LONGEST_PROPERTY = 100 };

typedef const planish_port *PortAt(const planish_model *model, int index);

static void print_ports(const planish_model *model, const char *heading, PortAt *port_at) {
    print_heading(heading);
    const planish_port *port;
    for (int i = 0; (port = port_at(model, i)); i++)
        printf("  %s: %s%s\n", safe(port->name), safe(port->type), port->has_default ? ", with a default" : "");
}

static void print_model(const planish_model *model) {
    const planish_summary *summary = planish_model_summary(model);
    printf("format    %s\n", safe(summary->format));
    if (*summary->producer) printf("producer  %s\n", safe(summary->producer));
    if (summary->opset) printf("opset     %" PRId64 "\n", summary->opset);
    printf("nodes     %" PRId64 "\nweights   %s\n", summary->node_count, size_text(summary->weight_bytes));
    if (summary->state_count)
        printf("state     %d tensor%s\n", summary->state_count, summary->state_count == 1 ? "" : "s");
    print_ports(model, "inputs", planish_model_input);
    print_ports(model, "outputs", planish_model_output);

    const planish_operator *op;
    for (int i = 0; (op = planish_model_operator(model, i)); i++) {
        if (!i) print_heading("operators");
        printf("%7" PRId64 "  %s%s\n", op->count, safe(op->name),
               op->is_supported ? "" : styled(stdout, RED, " (not supported)"));
    }

    const planish_property *property;
    for (int i = 0; (property = planish_model_property(model, i)); i++) {
        const size_t length = strnlen(property->value, LONGEST_PROPERTY);
        if (!i) print_heading("metadata");
        printf("  %s: %s%s\n", safe(property->key), safe_bytes(property->value, length),
               property->value[length] ? "..." : "");
    }
}

static json_object *shape_json(const planish_port *port) {
    json_object *shape = port->rank < 0 ? NULL : json_object_new_array();
    for (int i = 0; i < port->rank; i++) {
        const char *name = port->dim_names[i];
        json_object_array_add(shape, port->shape[i] >= 0 ? json_object_new_int64(port->shape[i])
                                     : name              ? json_object_new_string(name)
                                                         : NULL);
    }
    return shape;
}

static json_object *ports_json(const planish_model *model, PortAt *port_at) {
    json_object *ports = json_object_new_array();
    const planish_port *port;
    for (int i = 0; (port = port_at(model, i)); i++) {
        json_object *entry = append_object(ports);
        put_text(entry, "name", port->name);
        put(entry, "dtype", port->dtype ? json_object_new_string(planish_dtype_name(port->dtype)) : NULL);
        put(entry, "shape", shape_json(port));
        put(entry, "is_sequence", json_object_new_boolean(port->is_sequence));
        put(entry, "is_optional", json_object_new_boolean(port->is_optional));
        put(entry, "has_default", json_object_new_boolean(port->has_default));
    }
    return ports;
}

static json_object *model_json(const planish_model *model) {
    const planish_summary *summary = planish_model_summary(model);
    json_object *report = json_object_new_object();
    put_text(report, "format", summary->format);
    put_text(report, "producer", summary->producer);
    put_int(report, "opset", summary->opset);
    put_int(report, "nodes", summary->node_count);
    put_int(report, "weight_bytes", summary->weight_bytes);
    put_int(report, "state", summary->state_count);
    put(report, "inputs", ports_json(model, planish_model_input));
    put(report, "outputs", ports_json(model, planish_model_output));

    json_object *operators = put(report, "operators", json_object_new_array());
    const planish_operator *op;
    for (int i = 0; (op = planish_model_operator(model, i)); i++) {
        json_object *entry = append_object(operators);
        put_text(entry, "name", op->name);
        put_int(entry, "count", op->count);
        put(entry, "is_supported", json_object_new_boolean(op->is_supported));
    }

    json_object *metadata = put(report, "metadata", json_object_new_object());
    const planish_property *property;
    for (int i = 0; (property = planish_model_property(model, i)); i++)
        put_text(metadata, property->key, property->value);
    return report;
}

void command_inspect(const Arguments *arguments) {
    planish_model *model;
    planish_error error;
    progress_show("reading");
    check(planish_inspect(arguments->model, arguments->options, &model, &error), &error);
    progress_hide();
    if (arguments->json)
        print_json(model_json(model));
    else
        print_model(model);
    planish_model_free(model);
}
