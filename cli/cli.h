/* The command line's commands, and what they share. */
#pragma once

#include "progress.h"
#include "terminal.h"

typedef struct {
    const char *model, *second; /* the latter is a destination, or a model to compare with */
    planish_options *options;
    const char **input_files; /* each [NAME=]FILE */
    int input_file_count;
    const char *output_folder;
    double seconds;
    bool profile, json;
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

Job job_start(const Arguments *arguments);
void job_run(const Job *job);
void job_finish(const Job *job);

/* Both fill in job->inputs. */
void read_inputs(Job *job, const char *const *files, int count);
void seed_inputs(Job *job);
