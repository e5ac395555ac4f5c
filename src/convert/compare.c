#include "convert/compare.h"

#include "convert/difference.h"
#include "convert/draws.h"
#include "convert/ports.h"
#include "convert/prepare.h"
#include "convert/probes.h"
#include "rewrite/rule.h"

#include <math.h>

/* An error this large may be all rounding, but it leaves nothing that could be called agreement. */
static const double LARGEST_TELLING_ERROR = 0.1;

enum { SHAKING_ROUNDS = 3 };

typedef struct {
    Module *module;
    Program *program;
    const int *positions; /* of the source's outputs among this model's; NULL if they are the same */
} Side;

/* The runs on one sample. */
typedef struct {
    const Sample *sample;
    Trace trace;
    const char *failure; /* of the result's last run */
    const char **types;  /* for each output of the result whose type is not the source's */
    bool is_void;        /* it differs, but where the source may be undefined */
} Trial;

typedef struct {
    const Comparison *job;
    Diag *diag;
    Arena *arena;   /* the caller's */
    Arena *scratch; /* for the models and what they compute */
    Side source, result;
    Probes probes;
    const bool *has_inputs; /* for each output */
    VEC(Trial) trials;
    Verification *verification;
    PointChoice choice;
    double half_tolerance;
    bool is_too_noisy; /* half precision explains an error in which a fault could hide */
} Comparer;

static Status open_side(Diag *diag, Arena *arena, const Subject *subject, Side *side) {
    TRY(open_model(diag, arena, &subject->file, &side->module));
    if (subject->rewrite) TRY(subject->rewrite(diag, side->module, subject));
    graph_remove_dead(side->module->graph);
    return OK;
}

static Status compile_side(Comparer *c, Side *side, bool shakes) {
    TRY(add_probes(c->diag, side->module, &c->probes, shakes));
    /* The kernels would like this rule, but conversions use it too: applied to both sides, its faults would cancel. */
    const PrepareOptions options = {
        .threads = c->job->threads, .skip = &rule_sink_transposes.name, .skip_count = 1, .applies_no_rule = true};
    return prepare_program(c->diag, side->module, &options, &side->program);
}

static const char *tensor_text(Arena *arena, const Tensor *tensor) {
    if (tensor->is_absent) return "absent";
    if (tensor->is_sequence) return arena_printf(arena, "a sequence of %" PRId64, tensor->count);
    return arena_printf(arena, "%s%s", dtype_name(tensor->dtype), shape_text(&tensor->shape).text);
}

static Status run_sample(Diag *diag, Arena *arena, const Side *side, const Sample *sample, int64_t most_elements,
                         Tensor **outputs) {
    const Graph *graph = side->module->graph;
    const Tensor **inputs = NEW_ARRAY(arena, const Tensor *, graph->inputs.count);
    *outputs = NEW_ARRAY(arena, Tensor, graph->sink->in_count);
    TRY(bind_sample(diag, graph, sample, inputs));
    return program_run(diag, side->program,
                       &(RunRequest){inputs, *outputs, .arena = arena, .most_elements = most_elements});
}

static Status run_in(Comparer *c, Arena *arena, const Side *side, Trial *trial) {
    const int64_t most_elements = c->probes.mode == RECORDING ? trial->sample->most_elements : 0;
    Tensor *outputs;
    TRY(run_sample(c->diag, arena, side, trial->sample, most_elements, &outputs));
    for (int i = 0; i < c->probes.points.output_count; i++) {
        const Tensor *output = &outputs[side->positions ? side->positions[i] : i];
        observe(&c->probes, c->probes.points.all.items[i], output);
        const bool is_alike = tensors_match_in_type(output, trial->trace.readings[i].expected.items);
        if (c->probes.mode == COMPARING) trial->types[i] = is_alike ? NULL : tensor_text(c->scratch, output);
    }
    return OK;
}

static Status run_side(Comparer *c, const Side *side, Trial *trial, ProbeMode mode) {
    Probes *probes = &c->probes;
    probes->mode = mode;
    probes->trace = &trial->trace;
    probes->iterations_left = mode == RECORDING ? trial->sample->most_iterations : 2 * trial->trace.iterations + 1024;
    for (int i = 0; i < probes->points.all.count; i++) {
        trial->trace.readings[i].visits = 0;
        if (mode == COMPARING) trial->trace.readings[i].error = 0;
    }
    Arena *arena = arena_create(c->scratch);
    const Status status = run_in(c, arena, side, trial);
    arena_destroy(arena);
    return status;
}

/* A SampleRun. Made-up inputs may lie outside the model's domain, so what overflows on them is not compared. */
static Status record_trial(void *context, const Sample *sample) {
    Comparer *c = context;
    Arena *arena = arena_create(c->scratch);
    const Points *points = &c->probes.points;
    Trial trial = {sample,
                   {arena, NEW_ARRAY(arena, Reading, points->all.count), sample->is_seeded},
                   .types = NEW_ARRAY(arena, const char *, points->output_count)};
    const Status status = run_side(c, &c->source, &trial, RECORDING);
    if (status == OK)
        VEC_PUSH(c->scratch, c->trials, trial);
    else
        arena_destroy(arena);
    return status;
}

static const Tensor *source_output(const Trial *trial, int output) {
    return trial->trace.readings[output].expected.items;
}

/* Whether an output is neither empty nor constant. With nothing to hold it against, it need only look that way. */
static bool moves_with_inputs(const Comparer *c, const Trial *trial, int index) {
    const Tensor *output = source_output(trial, index);
    const Spread spread = tensor_spread(output);
    if (!spread.finite_count) return false;
    bool is_alone = true;
    for (const Trial *other = c->trials.items; other < c->trials.items + c->trials.count; other++) {
        if (other == trial || !source_output(other, index)->count) continue;
        if (!tensors_start_alike(output, source_output(other, index))) return true;
        is_alone = false;
    }
    return is_alone && c->has_inputs[index] && !(spread.finite_count == 1 ? spread.is_zero : spread.is_uniform);
}

/* Whether agreeing on this trial says anything. */
static bool is_telling(const Comparer *c, const Trial *trial) {
    for (int i = 0; i < c->probes.points.output_count; i++)
        if (moves_with_inputs(c, trial, i)) return true;
    return false;
}

static bool has_nan(const Comparer *c, const Trial *trial) {
    for (int i = 0; i < c->probes.points.output_count; i++)
        if (tensor_spread(source_output(trial, i)).nan_count) return true;
    return false;
}

static bool has_enough_trials(const Comparer *c, int wanted) {
    for (int i = 0; i < c->trials.count && c->trials.count >= wanted; i++)
        if (is_telling(c, &c->trials.items[i]) && !has_nan(c, &c->trials.items[i])) return true;
    return false;
}

/* Fails if the source runs on nothing. */
static Status record_trials(Comparer *c) {
    const Comparison *job = c->job;
    Sampler *sampler = sampler_create(c->arena, c->source.module, c->result.module, &job->given);
    TRY(compile_side(c, &c->source, false));
    if (job->sample) return record_trial(c, job->sample);
    while (!has_enough_trials(c, sampler_wanted(sampler))) {
        const bool gave_nan = c->trials.count && has_nan(c, &c->trials.items[c->trials.count - 1]);
        const Status status = sampler_next(c->diag, sampler, gave_nan, record_trial, c);
        if (status != OK) return c->trials.count ? OK : status;
    }
    return OK;
}

/* Of the points whose error rounding does not explain, the one that the source reached first; or -1. */
static int first_differing(const Comparer *c, const Trial *trial) {
    const Reading *readings = trial->trace.readings;
    int first = -1;
    for (int i = 0; i < c->probes.points.all.count; i++)
        if (readings[i].error > reading_tolerance(&readings[i]) &&
            (first < 0 || readings[i].order < readings[first].order))
            first = i;
    return first;
}

static bool differs(const Comparer *c, const Trial *trial) { return trial->failure || first_differing(c, trial) >= 0; }

static Status run_result(Comparer *c, Trial *trial) {
    const Status status = run_side(c, &c->result, trial, COMPARING);
    trial->failure = status == OK ? NULL : arena_strdup(c->scratch, c->diag->message);
    return status == ERROR_MEMORY ? status : OK;
}

/* Runs the source with errors of the size of rounding, until that explains the difference or the rounds are up. */
static Status measure_sensitivity(Comparer *c, Trial *trial) {
    if (!c->source.module) {
        TRY(open_side(c->diag, c->scratch, &c->job->source, &c->source));
        pair_random_draws(c->scratch, c->source.module, NULL);
        TRY(compile_side(c, &c->source, true));
    }
    for (int round = 0; round < SHAKING_ROUNDS && differs(c, trial); round++) {
        for (int sign = -1; sign <= 1; sign += 2) {
            c->probes.random = (uint64_t)round;
            c->probes.shake_sign = sign;
            /* Any other failure only leaves the rest of the points unmeasured. */
            if (run_side(c, &c->source, trial, SHAKING) == ERROR_MEMORY) return ERROR_MEMORY;
        }
        TRY(run_result(c, trial));
    }
    return OK;
}

static void conclude(Comparer *c, Verdict verdict, const char *reason) {
    c->verification->verdict = verdict;
    c->verification->reason = reason ? arena_strdup(c->arena, reason) : NULL;
}

static const char *describe_difference(const Comparer *c, const Trial *trial, int index) {
    const Verification *v = c->verification;
    const bool is_output = index < c->probes.points.output_count;
    const char *subject = arena_printf(c->scratch, "%s '%s'", is_output ? "output" : "tensor", v->tensor);
    if (is_output && trial->types[index])
        return arena_printf(c->scratch, "%s was %s, and is now %s", subject,
                            tensor_text(c->scratch, source_output(trial, index)), trial->types[index]);
    if (!isfinite(v->error) || v->tolerance == 0) return arena_printf(c->scratch, "%s has other values", subject);
    return arena_printf(c->scratch, "%s differs by %.2g, where rounding explains %.2g", subject, v->error,
                        v->tolerance);
}

static void conclude_mismatch(Comparer *c, const Trial *trial) {
    Verification *v = c->verification;
    const int index = first_differing(c, trial);
    *v = (Verification){.error = INFINITY, .sample = trial->sample};
    VEC_PUSH(c->arena, v->samples, trial->sample->description);
    if (index < 0) {
        conclude(c, MISMATCH, arena_printf(c->scratch, "only the source runs: %s", trial->failure));
        return;
    }
    v->tensor = arena_strdup(c->arena, c->probes.points.all.items[index]->name);
    v->error = trial->trace.readings[index].error;
    v->tolerance = reading_tolerance(&trial->trace.readings[index]);
    conclude(c, MISMATCH, describe_difference(c, trial, index));
}

static const Reading *worst_reading(const Comparer *c, const Trial *trial) {
    const Reading *worst = trial->trace.readings;
    for (int i = 1; i < c->probes.points.all.count; i++)
        if (trial->trace.readings[i].error > worst->error) worst = &trial->trace.readings[i];
    return worst;
}

/* No trial differs by more than rounding explains. */
static void conclude_agreement(Comparer *c) {
    Verification *v = c->verification;
    const char *reason = "the outputs are empty or constant on every input that was tried";
    for (const Trial *trial = c->trials.items; trial < c->trials.items + c->trials.count; trial++) {
        if (trial->is_void || !is_telling(c, trial)) continue;
        const Reading *worst = worst_reading(c, trial);
        if (c->half_tolerance && worst->error > c->half_tolerance) {
            c->is_too_noisy = true;
            *v = (Verification){0};
            conclude(c, UNVERIFIED, "on the inputs that were tried, rounding to 16 bits could hide a fault");
            return;
        }
        if (worst->error > LARGEST_TELLING_ERROR) {
            reason = "on the inputs that were tried, rounding alone changes the outputs entirely";
            continue;
        }
        VEC_PUSH(c->arena, v->samples, trial->sample->description);
        if (worst->error < v->error) continue;
        v->error = worst->error;
        v->tolerance = fmin(reading_tolerance(worst), c->half_tolerance ? c->half_tolerance : LARGEST_TELLING_ERROR);
    }
    conclude(c, v->samples.count ? VERIFIED : UNVERIFIED, v->samples.count ? NULL : reason);
}

static bool runs_on_reference(const Comparer *c, const Sample *sample) {
    Arena *arena = arena_create(c->scratch);
    Diag unused;
    Side side;
    Tensor *outputs;
    const bool runs =
        open_side(&unused, arena, &c->job->source, &side) == OK &&
        prepare_program(&unused, side.module, &(PrepareOptions){"reference", .threads = 1}, &side.program) == OK &&
        run_sample(&unused, arena, &side, sample, 0, &outputs) == OK;
    arena_destroy(arena);
    return runs;
}

/* Whether made-up inputs may have gone where the source is not defined. The kernels give an empty tensor for some sizes
 * that an operator refuses. */
static bool is_outside_domain(const Comparer *c, const Trial *trial) {
    if (!trial->sample->is_seeded || c->job->sample) return false;
    return trial->trace.has_blank_stack || (trial->failure && !runs_on_reference(c, trial->sample));
}

/* A failure is the reason why there is no verdict. */
static Status run_both(void *context) {
    Comparer *c = context;
    pair_random_draws(c->scratch, c->source.module, c->result.module);
    c->probes.points = choose_points(c->scratch, c->source.module, c->result.module, c->choice);
    c->half_tolerance = half_tolerance(c->source.module->graph);
    c->has_inputs = outputs_with_inputs(c->scratch, c->source.module->graph);
    TRY(record_trials(c));
    /* Only a difference needs both models in memory at once. */
    arena_destroy(c->source.module->arena);
    c->source.module = NULL;

    TRY_IN(compile_side(c, &c->result, false), c->diag, "only the source can be run");
    for (Trial *trial = c->trials.items; trial < c->trials.items + c->trials.count; trial++) {
        TRY(run_result(c, trial));
        if (!differs(c, trial)) continue;
        trial->is_void = is_outside_domain(c, trial);
        if (trial->is_void) continue;
        TRY(measure_sensitivity(c, trial));
        if (differs(c, trial)) return conclude_mismatch(c, trial), OK;
    }
    conclude_agreement(c);
    return OK;
}

static Status open_and_compare(Comparer *c) {
    TRY(open_side(c->diag, c->scratch, &c->job->source, &c->source));
    TRY(open_side(c->diag, c->scratch, &c->job->result, &c->result));
    const Graph *source = c->source.module->graph;
    int *positions = NEW_ARRAY(c->scratch, int, source->sink->in_count);
    c->result.positions = positions;
    if (match_ports(c->diag, c->scratch, source, c->result.module->graph, c->job->is_derived, positions) != OK) {
        c->verification->error = INFINITY;
        conclude(c, MISMATCH, c->diag->message);
    } else if (catch_out_of_memory(c->diag, run_both, c) != OK) {
        conclude(c, UNVERIFIED, c->diag->message);
    }
    return OK;
}

static Status compare_at_points(Comparer *c) {
    *c->verification = (Verification){0};
    c->scratch = arena_create(c->arena);
    const Status status = open_and_compare(c);
    arena_destroy(c->scratch);
    return status;
}

Status compare_models(Diag *diag, Arena *arena, const Comparison *comparison, Verification *result) {
    Comparer whole = {comparison, diag, arena, .verification = result,
                      .choice = comparison->compares_all ? ALL_COMPARED : FEEDERS_PINNED};
    TRY(compare_at_points(&whole));
    if (!whole.is_too_noisy) return OK;
    /* Errors cannot grow from layer to layer if each starts from the source's values. */
    Verification by_layer;
    TRY(compare_at_points(&(Comparer){comparison, diag, arena, .verification = &by_layer, .choice = ALL_PINNED}));
    /* Unrelated models may use one name for different tensors. */
    if (by_layer.verdict != MISMATCH || comparison->is_derived) *result = by_layer;
    return OK;
}
