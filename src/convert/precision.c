#include "convert/precision.h"

#include "convert/difference.h"
#include "convert/draws.h"
#include "convert/prepare.h"
#include "convert/probes.h"

#include <math.h>
#include <stdlib.h>

static const double ERROR_BOUND = 1e-3;
/* Each layer takes a run of its own, so a large model has only those traced whose own results err most. */
static const double TRACING_BUDGET = 2e12;
enum { FEWEST_TRACED = 8, MOST_TRACED = 128 };

typedef struct {
    Module *module;
    Program *program;
} Side;

/* A result of a step that multiplies. */
typedef struct {
    Point point;
    LayerError layer;
} Suspect;

typedef struct {
    const Comparison *job;
    Diag *diag;
    Arena *arena, *scratch; /* the first is the caller's */
    Side exact;
    Probes probes;
    const Sample *sample;
    Tensor *expected; /* the outputs in f32 */
    int output_count;
    Profile profile;
    VEC(Suspect *) suspects;
    Verification *verification;
} Meter;

/* Rules leave values without names, but make the same graph each time. */
static void number_values(Graph *graph, int *count) {
    FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->body_count; i++)
            number_values(node->bodies[i], count);
        for (int i = 0; i < node->out_count; i++)
            node->out[i]->name = arena_printf(graph->module->arena, "%d", (*count)++);
    }
}

static Status compile_side(Meter *m, Side *side, bool is_fast) {
    const Subject *source = &m->job->source;
    pair_random_draws(m->scratch, side->module, NULL);
    TRY(rewrite_for_running(m->diag, side->module, source->rules));
    number_values(side->module->graph, &(int){0});
    TRY(add_probes(m->diag, side->module, &m->probes, false));
    const PrepareOptions options = {.threads = m->job->threads,
                                    .skip = source->rules.skip,
                                    .skip_count = source->rules.skip_count,
                                    .applies_no_rule = true,
                                    .is_fast = is_fast};
    return prepare_program(m->diag, side->module, &options, &side->program);
}

static Status load_side(Meter *m, Side *side, bool is_fast) {
    TRY(open_model(m->diag, m->scratch, &m->job->source.file, &side->module));
    return compile_side(m, side, is_fast);
}

/* The request has an arena and outputs. */
static Status run_side(Meter *m, const Side *side, const Sample *sample, RunRequest request) {
    const Graph *graph = side->module->graph;
    const Tensor **inputs = NEW_ARRAY(request.arena, const Tensor *, graph->inputs.count);
    TRY(bind_sample(m->diag, graph, sample, inputs));
    request.inputs = inputs;
    request.most_elements = sample->most_elements;
    m->probes.iterations_left = sample->most_iterations;
    for (int i = 0; i < m->suspects.count; i++)
        m->probes.trace->readings[i].visits = 0;
    return program_run(m->diag, side->program, &request);
}

/* A SampleRun. */
static Status record_outputs(void *context, const Sample *sample) {
    Meter *m = context;
    Arena *arena = arena_create(m->scratch);
    Tensor *outputs = NEW_ARRAY(arena, Tensor, m->output_count);
    Profile profile = {arena};
    const Status status =
        run_side(m, &m->exact, sample, (RunRequest){.outputs = outputs, .arena = arena, .profile = &profile});
    if (status != OK) return arena_destroy(arena), status;
    m->sample = sample;
    m->expected = outputs;
    m->profile = profile;
    return OK;
}

static bool has_anything_to_measure(const Meter *m) {
    for (int i = 0; i < m->output_count; i++) {
        const Spread spread = tensor_spread(&m->expected[i]);
        if (spread.finite_count && !spread.is_zero) return true;
    }
    return false;
}

static Status choose_sample(Meter *m) {
    Sampler *sampler = sampler_create(m->arena, m->exact.module, NULL, &m->job->given);
    TRY(compile_side(m, &m->exact, false));
    TRY(sampler_next(m->diag, sampler, false, record_outputs, m));
    while (!has_anything_to_measure(m))
        if (sampler_next(m->diag, sampler, true, record_outputs, m) != OK)
            return fail(m->diag, "the outputs are empty, zero or not finite on every input that was tried");
    return OK;
}

static bool leaves_step(const StepProfile *step, const Value *value) {
    for (const Use *use = value->uses; use; use = use->next) {
        bool is_inside = false;
        for (int i = 0; i < step->node_count; i++)
            is_inside |= step->nodes[i] == use->user;
        if (!is_inside) return true;
    }
    return false;
}

static int by_id(const void *left, const void *right) {
    return (*(const Node *const *)left)->id - (*(const Node *const *)right)->id;
}

/* A step may hold several layers of a kind, as it does the convolutions of a separable block. */
static const char *step_name(Arena *arena, const StepProfile *step) {
    const Node *nodes[MAX_REGION_NODES];
    int count = 0;
    for (int i = 0; i < step->node_count; i++)
        if (step->nodes[i]->op == step->nodes[0]->op && step->nodes[i]->origins.count) nodes[count++] = step->nodes[i];
    qsort((void *)nodes, (size_t)count, sizeof(Node *), by_id);
    Text name = text_start(arena);
    for (int i = 0; i < count; i++)
        text_printf(&name, "%s%s", i ? " + " : "", nodes[i]->origins.names[0]);
    return count ? name.data : "unnamed";
}

/* Probes between steps leave the steps as they are. */
static void add_suspects(Meter *m, const StepProfile *step) {
    const LayerError layer = {step_name(m->arena, step), arena_strdup(m->arena, step->nodes[0]->op->name)};
    for (int n = 0; n < step->node_count; n++) {
        for (int i = 0; i < step->nodes[n]->out_count; i++) {
            const Value *value = step->nodes[n]->out[i];
            if (!value->name || !is_computed(value) || !leaves_step(step, value)) continue;
            Suspect *suspect = NEW(m->scratch, Suspect);
            *suspect = (Suspect){{arena_strdup(m->scratch, value->name), m->suspects.count}, layer};
            VEC_PUSH(m->scratch, m->suspects, suspect);
        }
    }
}

typedef struct {
    double error;
    int output;
} Worst;

static Status measure_outputs(Meter *m, const Side *side, Worst *worst) {
    Arena *arena = arena_create(m->scratch);
    Tensor *outputs = NEW_ARRAY(arena, Tensor, m->output_count);
    TRY(run_side(m, side, m->sample, (RunRequest){.outputs = outputs, .arena = arena}));
    *worst = (Worst){0};
    for (int i = 0; i < m->output_count; i++) {
        const double error = tensor_distance(&outputs[i], &m->expected[i]);
        if (error > worst->error) *worst = (Worst){error, i};
    }
    arena_destroy(arena);
    return OK;
}

static Status judge_outputs(Meter *m) {
    Side fast;
    Worst worst;
    TRY(load_side(m, &fast, true));
    TRY_IN(measure_outputs(m, &fast, &worst), m->diag, "the model runs only in f32");
    Verification *v = m->verification;
    *v =
        (Verification){worst.error > ERROR_BOUND ? MISMATCH : VERIFIED, .error = worst.error, .tolerance = ERROR_BOUND};
    VEC_PUSH(m->arena, v->samples, m->sample->description);
    if (worst.error > 0) v->tensor = arena_strdup(m->arena, fast.module->graph->output_names[worst.output]);
    if (v->verdict == MISMATCH)
        v->reason =
            isfinite(v->error)
                ? arena_printf(m->arena, "output '%s' has an error of %.2g against f32, over the bound of %g",
                               v->tensor, v->error, ERROR_BOUND)
                : arena_printf(m->arena, "output '%s' has another shape or other values than in f32", v->tensor);
    arena_destroy(fast.module->arena);
    return OK;
}

/* Keeps what each suspect gives in f32, and what it gives in fast from the very same inputs. */
static Status isolate_suspects(Meter *m) {
    Probes *probes = &m->probes;
    probes->trace->readings = NEW_ARRAY(m->scratch, Reading, m->suspects.count);
    for (int i = 0; i < m->suspects.count; i++) {
        Point *point = &m->suspects.items[i]->point;
        *map_slot_text(m->scratch, &probes->points.inner, point->name) = point;
    }
    Side fast;
    Worst ignored;
    TRY(load_side(m, &m->exact, false));
    probes->mode = RECORDING;
    TRY(measure_outputs(m, &m->exact, &ignored));
    TRY(load_side(m, &fast, true));
    probes->mode = ISOLATING;
    TRY(measure_outputs(m, &fast, &ignored));
    arena_destroy(fast.module->arena);
    for (int i = 0; i < m->suspects.count; i++)
        m->suspects.items[i]->layer.error = probes->trace->readings[i].error;
    return OK;
}

static int by_falling_error(const void *left, const void *right) {
    const Suspect *a = *(const Suspect *const *)left, *b = *(const Suspect *const *)right;
    return a->layer.error == b->layer.error  ? a->point.index - b->point.index
           : a->layer.error < b->layer.error ? 1
                                             : -1;
}

static void sort_suspects(Meter *m, int count) {
    qsort((void *)m->suspects.items, (size_t)count, sizeof(Suspect *), by_falling_error);
}

static Status trace_layers(Meter *m, double flops) {
    TRY(isolate_suspects(m));
    sort_suspects(m, m->suspects.count);
    const int count = (int)fmin(m->suspects.count, fmin(fmax(TRACING_BUDGET / flops, FEWEST_TRACED), MOST_TRACED));
    m->probes.mode = SUBSTITUTING;
    for (int i = 0; i < count && m->suspects.items[i]->layer.error > 0; i++) {
        Suspect *suspect = m->suspects.items[i];
        Worst worst;
        m->probes.substituted = &suspect->point;
        TRY(measure_outputs(m, &m->exact, &worst));
        suspect->layer.error = worst.error;
    }
    sort_suspects(m, count);
    for (int i = 0; i < count && m->suspects.items[i]->layer.error > 0; i++)
        VEC_PUSH(m->arena, m->verification->layers, m->suspects.items[i]->layer);
    return OK;
}

/* A failure is the reason why there is no verdict. */
static Status measure(void *context) {
    Meter *m = context;
    TRY(choose_sample(m));
    TRY(judge_outputs(m));
    double flops = 0;
    for (const StepProfile *step = m->profile.steps.items; step < m->profile.steps.items + m->profile.steps.count;
         step++) {
        flops += step->flops;
        if (step->flops > 0) add_suspects(m, step);
    }
    arena_destroy(m->exact.module->arena);
    return m->verification->error > 0 && m->suspects.count ? trace_layers(m, flops) : OK;
}

Status measure_precision(Diag *diag, Arena *arena, const Comparison *comparison, Verification *result) {
    *result = (Verification){0};
    Meter m = {comparison, diag, arena, arena_create(arena), .verification = result};
    m.probes.trace = &(Trace){m.scratch};
    const Status status = open_model(diag, m.scratch, &comparison->source.file, &m.exact.module);
    if (status == OK) {
        m.output_count = m.exact.module->graph->sink->in_count;
        if (catch_out_of_memory(diag, measure, &m) != OK)
            *result = (Verification){UNVERIFIED, arena_strdup(arena, diag->message)};
    }
    arena_destroy(m.scratch);
    return status;
}
