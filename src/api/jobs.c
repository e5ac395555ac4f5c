/* Converting, checking and explaining: the jobs that give a report. */
#include "api/api.h"
#include "base/poll.h"
#include "convert/convert.h"

_Static_assert((int)PLANISH_UNVERIFIED == (int)UNVERIFIED && (int)PLANISH_MISMATCH == (int)MISMATCH,
               "the verdicts are numbered alike");

typedef struct {
    planish_report report; /* first, so that the caller's pointer leads back here */
    Arena *arena;
    planish_model *model; /* whose names it borrows; may be NULL */
} OwnedReport;

typedef struct {
    Status (*perform)(Diag *diag, Arena *arena, const JobOptions *options, const char *path, Report *report);
    OpenOptions source; /* its path or its bytes */
    const char *path;
    const planish_options *options;
    planish_report **report;
} Request;

/* Checks the caller's tensors against the source's inputs, with the messages that running gives. */
static Status import_feeds(Diag *diag, Arena *arena, const planish_options *options, JobOptions *job) {
    if (!options->feeds.count) return OK;
    planish_model model = {.arena = arena_create(arena)};
    TRY(open_model(diag, model.arena, &job->source, &model.module));
    describe_ports(&model);
    for (int i = 0; i < options->feeds.count; i++) {
        const Feed *feed = &options->feeds.items[i];
        int index;
        TRY(find_input(diag, &model, feed->name, &index));
        const Tensor *tensor;
        TRY(import_input(diag, arena, &model.inputs.items[index], &feed->tensor, NEW(arena, Tensor), &tensor));
        *map_slot_text(arena, &job->given, model.inputs.items[index].name) = (void *)tensor;
    }
    arena_destroy(model.arena);
    return OK;
}

typedef VEC(planish_change) Changes;

static void add_counts(Arena *arena, Changes *changes, Map *by_name, const Census *census, bool is_after) {
    for (int i = 0; i < census->operators.count; i++) {
        const OperatorCount *op = &census->operators.items[i];
        planish_change **change = (planish_change **)map_slot_text(arena, by_name, op->name);
        if (!*change) *change = &changes->items[changes->count++];
        (*change)->name = op->name;
        *(is_after ? &(*change)->after : &(*change)->before) = op->count;
    }
}

static void export_conversion(Arena *arena, const Report *report, planish_report *out) {
    Changes changes = {
        NEW_ARRAY(arena, planish_change, report->before.operators.count + report->after.operators.count)};
    Map by_name = {0};
    add_counts(arena, &changes, &by_name, &report->before, false);
    add_counts(arena, &changes, &by_name, &report->after, true);
    planish_firing *rules = NEW_ARRAY(arena, planish_firing, report->rules.count);
    for (int i = 0; i < report->rules.count; i++)
        rules[i] = (planish_firing){report->rules.items[i].name, report->rules.items[i].count};

    out->nodes = (planish_change){"nodes", report->before.node_count, report->after.node_count};
    out->bytes = (planish_change){"bytes", report->bytes_before, report->bytes_after};
    out->opset = (planish_change){"opset", report->opset_before, report->opset_after};
    out->operators = changes.items;
    out->operator_count = changes.count;
    out->rules = rules;
    out->rule_count = report->rules.count;
    out->state_count = report->state_count;
    out->data_path = report->data_path;
    out->model = report->bytes.data;
}

static planish_verification export_verification(Arena *arena, const Verification *v) {
    planish_layer *layers = NEW_ARRAY(arena, planish_layer, v->layers.count);
    for (int i = 0; i < v->layers.count; i++)
        layers[i] = (planish_layer){v->layers.items[i].name, v->layers.items[i].op, v->layers.items[i].error};
    return (planish_verification){.verdict = (planish_verdict)v->verdict,
                                  .reason = v->reason,
                                  .error = v->error,
                                  .tolerance = v->tolerance,
                                  .samples = v->samples.items,
                                  .sample_count = v->samples.count,
                                  .tensor = v->tensor,
                                  .rule = v->rule,
                                  .node = v->node,
                                  .layers = layers,
                                  .layer_count = v->layers.count};
}

static Status serve(Diag *diag, Arena *arena, void *context) {
    const Request *request = context;
    const planish_options *options = request->options ? request->options : &(planish_options){0};
    if (options->is_bf16)
        return fail_as(ERROR_ARGUMENT, diag, "precision 'bf16' is only for running a model on the back end 'onednn'");
    JobOptions job = {.source = open_options(request->source, options),
                      .skip = options->skip.items,
                      .skip_count = options->skip.count,
                      .opset = options->opset,
                      .verifies = !options->skips_verification,
                      .is_fast = options->is_fast,
                      .threads = options->threads};
    TRY(import_feeds(diag, arena, options, &job));
    Report outcome;
    const Status status = request->perform(diag, arena, &job, request->path, &outcome);
    TRY(poll_outcome(diag)); /* a comparison takes a stopped run for a failed one */
    TRY(status);

    OwnedReport *owned = NEW(arena, OwnedReport);
    owned->arena = arena;
    export_conversion(arena, &outcome, &owned->report);
    owned->report.verification = export_verification(arena, &outcome.verification);
    TRY(commit_conversion(diag, request->path, &outcome));
    *request->report = &owned->report;
    return OK;
}

/* A mismatch is a failure that still has a report. */
static planish_status submit(Request request, planish_report **wanted, planish_error *error) {
    planish_report *result = NULL;
    request.report = &result;
    planish_status status = create_handle(serve, &request, error);
    if (status == PLANISH_OK && result->verification.verdict == PLANISH_MISMATCH) {
        Diag diag;
        diag_set(&diag, "%s: %s", request.perform == convert_model ? "nothing was written" : "the models differ",
                 result->verification.reason);
        status = report(ERROR_MISMATCH, &diag, error);
    }
    if (wanted)
        *wanted = result;
    else
        planish_report_free(result);
    return status;
}

planish_status planish_convert(const char *source, const char *destination, const planish_options *options,
                               planish_report **report, planish_error *error) {
    return submit((Request){convert_model, {.path = source}, destination, options}, report, error);
}

planish_status planish_convert_bytes(const void *bytes, size_t size, const char *destination,
                                     const planish_options *options, planish_report **report, planish_error *error) {
    return submit((Request){convert_model, {.bytes = bytes, .size = size}, destination, options}, report, error);
}

planish_status planish_check(const char *first, const char *second, const planish_options *options,
                             planish_report **report, planish_error *error) {
    return submit((Request){check_model, {.path = first}, second, options}, report, error);
}

typedef struct {
    planish_model *model;
    planish_report **report;
} Question;

static Status explain(Diag *diag, Arena *arena, void *context) {
    const Question *question = context;
    planish_model *model = question->model;
    TRY(check_compiled(diag, model));
    OwnedReport *owned = NEW(arena, OwnedReport);
    const Report rewriting = {.before = model->source,
                              .after = model->rewritten,
                              .bytes_before = model->source.weight_bytes,
                              .bytes_after = model->rewritten.weight_bytes,
                              .rules = list_firings(arena, model->fired)};
    export_conversion(arena, &rewriting, &owned->report);
    export_regions(arena, model, &owned->report);
    owned->arena = arena;
    owned->model = model_retain(model);
    *question->report = &owned->report;
    return OK;
}

planish_status planish_explain(planish_model *model, planish_report **report, planish_error *error) {
    *report = NULL;
    return create_handle(explain, &(Question){model, report}, error);
}

void planish_report_free(planish_report *report) {
    if (!report) return;
    const OwnedReport *owned = (OwnedReport *)report;
    planish_model_free(owned->model);
    arena_destroy(owned->arena);
}

const char *planish_verdict_name(planish_verdict verdict) {
    return verdict == PLANISH_VERIFIED ? "verified" : verdict == PLANISH_MISMATCH ? "mismatch" : "unverified";
}
