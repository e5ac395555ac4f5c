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
        put_text(entry, "type", port->type);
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

/* If loading failed first, that is the better message: a pipe has nothing left by now. */
static planish_model *read_model(const Arguments *arguments, const char *load_failure) {
    planish_model *model;
    planish_error error;
    progress_show("reading");
    if (planish_inspect(arguments->model, arguments->options, &model, &error))
        die(EXIT_FAILURE, "%s", load_failure ? load_failure : error.message);
    return model;
}

/* A failure to run only costs the page its profile. Gives NULL, or that failure. */
static const char *put_profile(json_object *described, Job *job, const Arguments *arguments) {
    job_feed(job, arguments);
    const char *failure = job_try_run(job);
    if (failure) return format_text("there is no profile: %s", failure);
    json_object *profile = put(described, "profile", profile_json(job, arguments->seconds));
    json_object_object_del(profile, "first_ms"); /* that was the second run */
    json_object *inputs = put(profile, "inputs", json_object_new_array());
    for (int i = 0; i < job->input_count; i++)
        if (job->inputs[i].dtype) json_object_array_add(inputs, json_object_new_string(type_text(&job->inputs[i])));
    return NULL;
}

/* The library's message starts with the model's path. */
static const char *without_path(const char *message, const char *path) {
    const char *prefix = format_text("%s: ", path);
    return strncmp(message, prefix, strlen(prefix)) ? message : message + strlen(prefix);
}

void command_inspect(const Arguments *arguments) {
    if (!arguments->page && (arguments->input_file_count || arguments->skips_profile))
        die(EXIT_USAGE, "inspect takes %s only with --html", arguments->skips_profile ? "--no-profile" : "-i");
    Job job = {0};
    const char *problem = arguments->has_backend || arguments->page ? job_try_load(&job, arguments) : NULL;
    if (problem && arguments->has_backend) die(EXIT_FAILURE, "%s", problem);
    planish_report *report = NULL;
    planish_error error;
    if (job.model)
        check(planish_explain(job.model, &report, &error), &error);
    else
        job.model = read_model(arguments, problem);
    if (problem) problem = format_text("the model cannot run: %s", without_path(problem, arguments->model));

    json_object *described = model_json(job.model);
    if (report && (arguments->json || arguments->page)) put_regions(described, report);
    if (report && arguments->page && !arguments->skips_profile) problem = put_profile(described, &job, arguments);
    if (arguments->page) write_page(arguments, described, report, problem);
    progress_hide();
    if (arguments->json) {
        print_json(json_object_get(described));
    } else if (arguments->page) {
        puts(safe(arguments->page));
    } else {
        print_model(job.model);
        if (report) print_regions(report);
    }
    json_object_put(described);
    planish_report_free(report);
    job_finish(&job);
}
