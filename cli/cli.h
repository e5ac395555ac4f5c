/* The command line's commands, and what they share. */
#pragma once

#include "json_output.h"
#include "progress.h"
#include "terminal.h"

typedef struct {
    const char *model, *second; /* the latter is a destination, or a model to compare with */
    planish_options *options;
    const char **input_files; /* each [NAME=]FILE */
    int input_file_count;
    const char *output_folder, *page;
    double seconds;
    bool profile, skips_profile, has_backend, json;
} Arguments;

void command_run(const Arguments *arguments);
void command_convert(const Arguments *arguments);
void command_check(const Arguments *arguments);
void command_bench(const Arguments *arguments);
void command_inspect(const Arguments *arguments);
void command_rules(const Arguments *arguments);

/* A loaded model with its inputs, ready to run. */
typedef struct {
    planish_model *model;
    planish_runner *runner;
    planish_tensor *inputs;
    int input_count;
    bool guessed_shapes;
    double load_seconds;
} Job;

/* These two give NULL, or why they failed. */
const char *job_try_load(Job *job, const Arguments *arguments);
const char *job_try_run(const Job *job);
/* Gives a loaded job its runner and its inputs. */
void job_feed(Job *job, const Arguments *arguments);
/* Loads and feeds. */
Job job_start(const Arguments *arguments);
void job_run(const Job *job);
void job_finish(const Job *job);

/* Both fill in job->inputs. */
void read_inputs(Job *job, const char *const *files, int count);
void seed_inputs(Job *job);

/* What `inspect` takes from the other commands. */
void print_rewriting(const planish_report *report, const char *size_label);
void put_rewriting(json_object *object, const planish_report *report);
json_object *profile_json(const Job *job, double seconds);
json_object *rules_json(void);

/* For a report of planish_explain(). */
void print_regions(const planish_report *report);
void put_regions(json_object *object, const planish_report *report);
/* `described` is what `inspect --json` prints. The report is NULL if the model cannot run; the problem, if it ran. */
void write_page(const Arguments *arguments, json_object *described, const planish_report *report, const char *problem);
