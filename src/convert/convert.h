/* The whole jobs: converting a model, and checking two against each other. */
#pragma once

#include "base/file.h"
#include "convert/census.h"
#include "convert/compare.h"
#include "formats/writing.h"

typedef struct {
    OpenOptions source;
    const char *const *skip;
    int skip_count;
    int64_t opset; /* 0 for the source's */
    bool verifies;
    bool is_fast; /* the precision "fast", which only a check of one model takes */
    int threads;
    Map given; /* tensors to verify on, by the inputs' names; they suit the source */
} JobOptions;

typedef struct {
    Census before, after;
    int64_t bytes_before, bytes_after, opset_before, opset_after;
    RuleCounts rules;
    int state_count;
    Verification verification;
    const char *data_path; /* of the external weights, if there are any */
    Bytes bytes;           /* the model, if it has no destination */
    Arena *staged;         /* what is written, until it is committed */
    ModelFiles files;
} Report;

/* The destination's extension tells the format; NULL asks for ONNX in the report. A mismatch is no failure here, but
 * nothing is written then. The report lives in the arena. */
Status convert_model(Diag *diag, Arena *arena, const JobOptions *options, const char *destination, Report *report);
/* Puts what convert_model() has written in place. Nothing that can fail may follow it. */
Status commit_conversion(Diag *diag, const char *destination, const Report *report);

/* Compares the source with the model at `other` or, if that is NULL, with what the rules make of it for running; or
 * compares its two precisions. Fills in only the report's verification. */
Status check_model(Diag *diag, Arena *arena, const JobOptions *options, const char *other, Report *report);
