/* What the commands that run a model share. */
#include "cli.h"

const char *job_try_load(Job *job, const Arguments *arguments) {
    planish_error error;
    progress_show("loading");
    const double start = now_seconds();
    if (planish_load(arguments->model, arguments->options, &job->model, &error))
        return format_text("%s", error.message);
    job->load_seconds = now_seconds() - start;
    return NULL;
}

void job_feed(Job *job, const Arguments *arguments) {
    planish_error error;
    check(planish_runner_create(job->model, &job->runner, &error), &error);
    job->input_count = planish_model_summary(job->model)->input_count;
    job->inputs = allocate((size_t)job->input_count, sizeof *job->inputs);
    if (arguments->input_file_count)
        read_inputs(job, arguments->input_files, arguments->input_file_count);
    else
        seed_inputs(job);
    progress_show("running");
}

Job job_start(const Arguments *arguments) {
    Job job = {0};
    const char *failure = job_try_load(&job, arguments);
    if (failure) die(EXIT_FAILURE, "%s", failure);
    job_feed(&job, arguments);
    return job;
}

const char *job_try_run(const Job *job) {
    planish_error error;
    if (!planish_run(job->runner, job->inputs, job->input_count, &error)) return NULL;
    return format_text("%s%s", error.message,
                       job->guessed_shapes ? "; give the inputs' shapes with --shape, or the inputs with -i" : "");
}

void job_run(const Job *job) {
    const char *failure = job_try_run(job);
    if (failure) die(EXIT_FAILURE, "%s", failure);
}

void job_finish(const Job *job) {
    planish_runner_free(job->runner);
    planish_model_free(job->model);
}
