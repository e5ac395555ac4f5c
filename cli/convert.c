/* planish convert, planish check */
#include "cli.h"

enum { LINE_WIDTH = 100, LABEL_WIDTH = 11, LAYERS_SHOWN = 8 };

/* The options borrow the tensors, which last until the process ends. */
static void feed_inputs(const Arguments *arguments) {
    if (!arguments->input_file_count) return;
    Job job = {0};
    planish_error error;
    check(planish_inspect(arguments->model, arguments->options, &job.model, &error), &error);
    job.input_count = planish_model_summary(job.model)->input_count;
    job.inputs = allocate((size_t)job.input_count, sizeof *job.inputs);
    read_inputs(&job, arguments->input_files, arguments->input_file_count);
    for (int i = 0; i < job.input_count; i++)
        if (job.inputs[i].dtype)
            check(planish_options_feed(arguments->options, planish_model_input(job.model, i)->name, &job.inputs[i],
                                       &error),
                  &error);
    job_finish(&job);
}

/* Items after a label, with commas between them, wrapped. */
typedef struct {
    const char *label;
    int column;
} Paragraph;

static void add_item(Paragraph *paragraph, const char *item) {
    item = safe(item);
    const bool is_first = !paragraph->column;
    if (!is_first && paragraph->column + (int)strlen(item) + 2 < LINE_WIDTH) {
        paragraph->column += printf(", %s", item);
        return;
    }
    if (!is_first) puts(",");
    paragraph->column = printf("%-*s%s", LABEL_WIDTH, is_first ? paragraph->label : "", item);
}

static void end_paragraph(Paragraph *paragraph) {
    if (!paragraph->column) add_item(paragraph, "none");
    putchar('\n');
}

static void print_line(const char *label, const char *text) { printf("%-*s%s\n", LABEL_WIDTH, label, safe(text)); }

static const char *change_text(const planish_change *change) {
    if (change->before == change->after) return format_text("%" PRId64, change->after);
    return format_text("%" PRId64 " -> %" PRId64, change->before, change->after);
}

static void print_operators(const planish_report *report, const char *label, bool changed) {
    Paragraph paragraph = {label};
    for (const planish_change *op = report->operators; op < report->operators + report->operator_count; op++)
        if ((op->before != op->after) == changed) add_item(&paragraph, format_text("%s %s", op->name, change_text(op)));
    if (paragraph.column) end_paragraph(&paragraph);
}

void print_rewriting(const planish_report *report, const char *size_label) {
    print_line("nodes", change_text(&report->nodes));
    print_operators(report, "  changed", true);
    print_operators(report, "  the same", false);
    print_line(size_label, format_text("%s -> %s", size_text(report->bytes.before), size_text(report->bytes.after)));
    if (report->data_path) print_line("weights", report->data_path);
    if (report->opset.after) print_line("opset", change_text(&report->opset));
    if (report->state_count)
        print_line("state", format_text("%d added to the inputs and to the outputs: feed each NAME_next back as NAME",
                                        report->state_count));
    Paragraph rules = {"rules"};
    for (int i = 0; i < report->rule_count; i++)
        add_item(&rules, format_text("%s %" PRId64, report->rules[i].name, report->rules[i].count));
    end_paragraph(&rules);
}

static const char *summary_text(const planish_verification *v) {
    if (v->reason) return v->reason;
    if (v->error == 0) return "the outputs are identical";
    /* Only a check of the precision names a tensor that agrees. */
    if (v->tensor)
        return format_text("output '%s' has an error of %.2g against f32, within the bound of %g", v->tensor, v->error,
                           v->tolerance);
    return format_text("error %.2g, within the %.2g that rounding explains", v->error, v->tolerance);
}

static void print_layers(const planish_verification *v) {
    if (v->layer_count) print_line("layers", "the error that each causes alone");
    for (int i = 0; i < v->layer_count && i < LAYERS_SHOWN; i++)
        print_line(format_text("  %.1e", v->layers[i].error),
                   format_text("%s (%s)", v->layers[i].name, v->layers[i].op));
}

static void print_verification(const planish_verification *v) {
    const char *summary = summary_text(v);
    const Style style = v->verdict == PLANISH_VERIFIED ? GREEN : v->verdict == PLANISH_MISMATCH ? RED : YELLOW;
    fputs(styled(stdout, style, format_text("%-*s", LABEL_WIDTH, planish_verdict_name(v->verdict))), stdout);
    /* A reason may list operators, a line each. */
    for (const char *line = summary, *end; *line; line = end + (*end != '\0')) {
        end = line + strcspn(line, "\n");
        printf("%*s%s\n", line == summary ? 0 : LABEL_WIDTH, "", safe_bytes(line, (size_t)(end - line)));
    }
    for (int i = 0; i < v->sample_count; i++)
        if (*v->samples[i]) print_line(i ? "" : "  on", v->samples[i]);
    print_layers(v);
}

static void put_change(json_object *object, const planish_change *change) {
    json_object *entry = put(object, change->name, json_object_new_object());
    put_int(entry, "before", change->before);
    put_int(entry, "after", change->after);
}

static json_object *verification_json(const planish_verification *v) {
    json_object *object = json_object_new_object();
    put_text(object, "verdict", planish_verdict_name(v->verdict));
    put_text(object, "reason", v->reason);
    const bool is_measured = v->verdict != PLANISH_UNVERIFIED;
    put(object, "error", is_measured ? json_real(v->error) : NULL);
    put(object, "tolerance", is_measured ? json_real(v->tolerance) : NULL);
    json_object *samples = put(object, "samples", json_object_new_array());
    for (int i = 0; i < v->sample_count; i++)
        json_object_array_add(samples, json_object_new_string(v->samples[i]));
    put_text(object, "tensor", v->tensor);
    put_text(object, "rule", v->rule);
    put_text(object, "node", v->node);
    json_object *layers = put(object, "layers", json_object_new_array());
    for (int i = 0; i < v->layer_count; i++) {
        json_object *layer = append_object(layers);
        put_text(layer, "name", v->layers[i].name);
        put_text(layer, "op", v->layers[i].op);
        put_real(layer, "error", v->layers[i].error);
    }
    return object;
}

void put_rewriting(json_object *object, const planish_report *report) {
    put_change(object, &report->nodes);
    put_change(object, &report->bytes);
    json_object *operators = put(object, "operators", json_object_new_object());
    for (int i = 0; i < report->operator_count; i++)
        put_change(operators, &report->operators[i]);
    json_object *rules = put(object, "rules", json_object_new_object());
    for (int i = 0; i < report->rule_count; i++)
        put_int(rules, report->rules[i].name, report->rules[i].count);
}

static json_object *conversion_json(const planish_report *report) {
    json_object *object = json_object_new_object();
    put_rewriting(object, report);
    put_change(object, &report->opset);
    put_text(object, "data_path", report->data_path);
    put_int(object, "state", report->state_count);
    put(object, "verification", verification_json(&report->verification));
    return object;
}

void command_convert(const Arguments *arguments) {
    progress_show("converting");
    feed_inputs(arguments);
    planish_report *report;
    planish_error error;
    const planish_status status =
        planish_convert(arguments->model, arguments->second, arguments->options, &report, &error);
    progress_hide();
    if (report && arguments->json) {
        print_json(conversion_json(report));
    } else if (status == PLANISH_OK) {
        print_rewriting(report, "size");
        print_verification(&report->verification);
    }
    planish_report_free(report);
    fflush(stdout);
    check(status, &error);
}

void command_check(const Arguments *arguments) {
    progress_show("comparing");
    feed_inputs(arguments);
    planish_report *report;
    planish_error error;
    const planish_status status =
        planish_check(arguments->model, arguments->second, arguments->options, &report, &error);
    progress_hide();
    if (!report) die(EXIT_FAILURE, "%s", error.message);
    if (arguments->json)
        print_json(verification_json(&report->verification));
    else
        print_verification(&report->verification);
    const bool is_verified = report->verification.verdict == PLANISH_VERIFIED;
    planish_report_free(report);
    fflush(stdout);
    if (!is_verified)
        die(EXIT_FAILURE, status == PLANISH_OK ? "the models could not be compared" : "the models differ");
}
