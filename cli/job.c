/* What `run` and `bench` both do. */
#include "cli.h"

Job job_start(const Arguments *arguments) {
    Job job = {0};
    planish_error error;
    progress_show("loading");
    const double start = now_seconds();
    check(planish_load(arguments->model, arguments->options, &job.model, &error), &error);
    job.load_seconds = now_seconds() - start;
    check(planish_runner_create(job.model, &job.runner, &error), &error);

    job.input_count = planish_model_summary(job.model)->input_count;
    job.inputs = allocate((size_t)job.input_count, sizeof *job.inputs);
    if (arguments->input_file_count)
        read_inputs(&job, arguments->input_files, arguments->input_file_count);
    else
        seed_inputs(&job);
    progress_show("running");
    return job;
}

void job_run(const Job *job) {
    planish_error error;
    if (planish_run(job->runner, job->inputs, job->input_count, &error))
        die(EXIT_FAILURE, "%s%s", error.message,
            job->guessed_shapes ? "; give the inputs' shapes with --shape, or the inputs with -i" : "");
}

void job_finish(const Job *job) {
    planish_runner_free(job->runner);
    planish_model_free(job->model);
}
