/* Runs two models on the same inputs, and judges whether they agree. docs/convert.md describes the method. */
#pragma once

#include "convert/open.h"
#include "convert/samples.h"
#include "rewrite/rewrite.h"

/* A model that can be opened any number of times. */
typedef struct Subject Subject;
struct Subject {
    OpenOptions file;
    /* May be NULL. Applies `rules` to the model once it is open, choosing their target. */
    Status (*rewrite)(Diag *diag, Module *module, const Subject *subject);
    RewriteOptions rules;
    const void *context;
};

typedef struct {
    Subject source, result;
    bool is_derived; /* the result was made from the source, so its inputs must be just the same */
    int threads;
    Map given;            /* the user's tensors, by name */
    const Sample *sample; /* may be NULL; the only one to use */
    bool compares_all;    /* every tensor that both models name */
} Comparison;

typedef enum { UNVERIFIED, VERIFIED, MISMATCH } Verdict;

typedef struct {
    const char *name, *op;
    double error; /* of the outputs, when this layer alone runs in the precision "fast" */
} LayerError;

typedef struct {
    Verdict verdict;
    const char *reason;        /* NULL if verified */
    double error, tolerance;   /* of the tensor that differs, or else of the one with the largest error */
    VEC(const char *) samples; /* descriptions of those that count */
    /* These are for a mismatch, and may be NULL. */
    const char *tensor, *rule, *node;
    const Sample *sample;
    VEC(LayerError) layers; /* from measure_precision(), the worst first */
} Verification;

/* Fails only if a model cannot be opened. The result lives in the arena. */
Status compare_models(Diag *diag, Arena *arena, const Comparison *comparison, Verification *result);

/* The same, but a mismatch is traced to the first tensor that differs. If `rewritten` is not NULL, it is the source
 * with the rules that led to the result, and the mismatch is traced to one firing of them too. */
Status verify_models(Diag *diag, Arena *arena, const Comparison *comparison, const Subject *rewritten,
                     Verification *result);
