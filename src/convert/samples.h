/* Searches for inputs on which a model runs. */
#pragma once

#include "base/map.h"
#include "ir/graph.h"

typedef struct {
    Map tensors;             /* by the inputs' names; one that is left out takes its default */
    const char *description; /* as in "x float32[2,3], n int64[]" */
    bool is_seeded;          /* in part, at least */
    /* Seeded values may make a loop endless or a tensor huge. The first is for all loops together. */
    int64_t most_iterations, most_elements;
} Sample;

/* Gives each input of the graph its tensor, or NULL. */
Status bind_sample(Diag *diag, const Graph *graph, const Sample *sample, const Tensor **inputs);

typedef struct Sampler Sampler;

/* `given` holds the user's tensors, by name. Samples also suit `other`, unless that is NULL. Call it before the module
 * is compiled, and keep the module until the last sample. */
Sampler *sampler_create(Arena *arena, const Module *module, const Module *other, const Map *given);

/* It reports a failure in the Diag that sampler_next() has. */
typedef Status (*SampleRun)(void *context, const Sample *sample);

/* Offers samples to `run` until it accepts one, which lives in the arena. Each call starts from other values and other
 * sizes than those before; `stays_positive` keeps real numbers within the domains of Log and Sqrt. Fails, with the
 * reason, when none is left or the work budget is spent. */
Status sampler_next(Diag *diag, Sampler *sampler, bool stays_positive, SampleRun run, void *context);
/* How many samples the model calls for, given what the first one cost. */
int sampler_wanted(const Sampler *sampler);
