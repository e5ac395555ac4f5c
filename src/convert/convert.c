#include "convert/convert.h"

#include "base/poll.h"
#include "convert/precision.h"
#include "convert/prepare.h"
#include "formats/onnx/write.h"
#include "formats/tflite/write.h"

#include <strings.h>

/* formats/onnx/write.h describes the steps. */
typedef struct {
    const char *extension;
    Status (*target)(Diag *diag, Module *module, int64_t opset, const Target **target);
    Status (*lower)(Diag *diag, Module *module, const Target *target);
    Status (*write_files)(Diag *diag, Arena *arena, const Module *module, const char *path, ModelFiles *files);
    bool has_defaults; /* for inputs */
} Writer;

static const Writer writers[] = {
    {".onnx", onnx_target, onnx_lower, onnx_write_files, .has_defaults = true},
    {".tflite", tflite_target, tflite_lower, tflite_write_file},
    {".circle", circle_target, tflite_lower, tflite_write_file},
};

typedef struct {
    Diag *diag;
    Arena *arena; /* the report's */
    JobOptions options;
    const char *destination;
    const Writer *writer;
    Report *report;
} Job;

static Status choose_writer(Diag *diag, const char *path, const Writer **writer) {
    const char *extension = !path ? writers[0].extension : strrchr(path, '.');
    for (int i = 0; i < COUNT_OF(writers) && extension; i++)
        if (!strcasecmp(extension, writers[i].extension)) return *writer = &writers[i], OK;
    return fail_as(ERROR_ARGUMENT, diag,
                   "%s: the extension tells the format to write, and must be .onnx, .tflite or .circle", path);
}

/* A model is opened several times, but a pipe can be read only once. */
static Status make_rereadable(Diag *diag, Arena *arena, OpenOptions *file) {
    if (!file->path || file_is_regular(file->path) || file_is_folder(file->path)) return OK;
    Bytes contents;
    TRY_IN(file_map(diag, arena, file->path, &contents), diag, "%s", file->path);
    file->path = NULL;
    file->bytes = contents.data;
    file->size = contents.size;
    return OK;
}

static RewriteOptions rules_of(const JobOptions *options) {
    return (RewriteOptions){.skip = options->skip, .skip_count = options->skip_count};
}

static Status rewrite_for_writer(Diag *diag, Module *module, const Job *job, RewriteOptions *rules) {
    TRY(job->writer->target(diag, module, job->options.opset, &rules->target));
    return rewrite_module(diag, module, rules);
}

static Status simplify(const Job *job, Module *module) {
    Report *report = job->report;
    report->before = take_census(job->arena, module);
    report->bytes_before = module->file_bytes;
    report->opset_before = module->opset;

    RewriteOptions rules = rules_of(&job->options);
    rules.fired = NEW_ARRAY(module->arena, int64_t, rule_count());
    TRY(rewrite_for_writer(job->diag, module, job, &rules));
    TRY(job->writer->lower(job->diag, module, rules.target));
    report->rules = list_firings(job->arena, rules.fired);
    report->after = take_census(job->arena, module);
    report->opset_after = module->opset;
    report->state_count = module->state_count;
    return OK;
}

static Status stage_result(Job *job, const Module *module) {
    Report *report = job->report;
    if (!job->destination) {
        TRY(onnx_write_memory(job->diag, job->arena, module, &report->bytes));
        report->bytes_after = (int64_t)report->bytes.size;
        return OK;
    }
    TRY_IN(job->writer->write_files(job->diag, report->staged, module, job->destination, &report->files), job->diag,
           "%s", job->destination);
    report->bytes_after = report->files.size;
    if (report->files.data_path) report->data_path = arena_strdup(job->arena, report->files.data_path);
    return OK;
}

static Status write_result(Job *job) {
    const OpenOptions source = job->options.source;
    Module *module;
    TRY(open_model(job->diag, job->report->staged, &source, &module));
    const Status status = simplify(job, module);
    if (status != OK && status != ERROR_ARGUMENT && source.path) diag_prefix(job->diag, "%s", source.path);
    TRY(status);
    TRY(stage_result(job, module));
    arena_destroy(module->arena);
    return OK;
}

static Status rewrite_again(Diag *diag, Module *module, const Subject *subject) {
    RewriteOptions rules = subject->rules;
    return rewrite_for_writer(diag, module, subject->context, &rules);
}

static Comparison comparison_with(const JobOptions *options, Subject result, bool is_derived) {
    return (Comparison){{options->source}, result, is_derived, options->threads, options->given};
}

static Status verify_result(const Job *job) {
    const JobOptions *options = &job->options;
    Report *report = job->report;
    if (!options->verifies) return report->verification.reason = "verification was turned off", OK;
    const OpenOptions written = {.path = job->destination ? output_staged_path(report->files.model) : NULL,
                                 .bytes = report->bytes.data,
                                 .size = report->bytes.size,
                                 .keeps_overridable_weights = true};
    const Comparison comparison = comparison_with(options, (Subject){written}, true);
    const Subject rewritten = {options->source, rewrite_again, rules_of(options), job};
    TRY_IN(verify_models(job->diag, job->arena, &comparison, &rewritten, &report->verification), job->diag,
           "nothing was written, as the result cannot be read back");
    return OK;
}

static Status convert(Job *job) {
    TRY(choose_writer(job->diag, job->destination, &job->writer));
    job->options.source.freezes_defaults = !job->writer->has_defaults;
    TRY(make_rereadable(job->diag, job->report->staged, &job->options.source));
    TRY(write_result(job));
    TRY(verify_result(job));
    TRY(poll_check(job->diag));
    if (job->report->verification.verdict == MISMATCH) {
        job->report->bytes = (Bytes){0};
        job->report->data_path = NULL;
        job->report->files = (ModelFiles){0};
    }
    return OK;
}

Status convert_model(Diag *diag, Arena *arena, const JobOptions *options, const char *destination, Report *report) {
    *report = (Report){0};
    if (options->is_fast)
        return fail_as(ERROR_ARGUMENT, diag, "precision 'fast' is a way to run a model, which no file can hold");
    report->staged = arena_create(arena);
    return convert(&(Job){diag, arena, *options, destination, .report = report});
}

Status commit_conversion(Diag *diag, const char *destination, const Report *report) {
    if (report->files.model) TRY_IN(commit_files(diag, &report->files), diag, "%s", destination);
    arena_destroy(report->staged);
    return OK;
}

static Status rewrite_to_run(Diag *diag, Module *module, const Subject *subject) {
    return rewrite_for_running(diag, module, subject->rules);
}

Status check_model(Diag *diag, Arena *arena, const JobOptions *options, const char *other, Report *report) {
    *report = (Report){0};
    if (options->is_fast && other)
        return fail_as(ERROR_ARGUMENT, diag,
                       "precision 'fast' compares one model with itself in f32; leave out the second");
    JobOptions own = *options;
    TRY(make_rereadable(diag, arena, &own.source));
    if (options->is_fast) {
        const Comparison comparison = {
            {own.source, .rules = rules_of(options)}, .threads = own.threads, .given = own.given};
        return measure_precision(diag, arena, &comparison, &report->verification);
    }
    Subject result = {own.source, other ? NULL : rewrite_to_run, rules_of(options)};
    if (other) {
        result.file.path = other;
        TRY(make_rereadable(diag, arena, &result.file));
    }
    const Comparison comparison = comparison_with(&own, result, !other);
    return verify_models(diag, arena, &comparison, other ? NULL : &result, &report->verification);
}
