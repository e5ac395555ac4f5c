/* The regions of a compiled model, as reports and profiles give them. */
#include "api/api.h"
#include "backend/reference/reference.h"
#include "runtime/routine.h"

/* A routine's regions are numbered in a row, after those of the routine that holds it. */
typedef struct {
    const Routine *routine;
    int first, parent, body;
} Span;
typedef VEC(Span) Spans;

static Spans list_routines(Arena *arena, const Program *program, int *region_count) {
    Spans spans = {0};
    VEC_PUSH(arena, spans, (Span){program->main, 0, -1});
    *region_count = program->main->step_count;
    for (int i = 0; i < spans.count; i++) {
        const Span span = spans.items[i];
        for (int s = 0; s < span.routine->step_count; s++) {
            const Step *step = &span.routine->steps[s];
            for (int b = 0; b < step->region->seed->body_count; b++) {
                VEC_PUSH(arena, spans, (Span){step->bodies[b], *region_count, span.first + s, b});
                *region_count += step->bodies[b]->step_count;
            }
        }
    }
    return spans;
}

int region_index(Arena *arena, Map *cache, const Program *program, const Node *node) {
    if (!map_get_pointer(cache, node->graph)) {
        const Spans spans = list_routines(arena, program, &(int){0});
        for (int i = 0; i < spans.count; i++)
            *map_slot_pointer(arena, cache, spans.items[i].routine->graph) = &spans.items[i];
    }
    const Span *span = map_get_pointer(cache, node->graph);
    return span->first + span->routine->places[node->out[0]->id].step;
}

static void add_once(Arena *arena, Names *names, Map *seen, const char *name) {
    void **slot = map_slot_text(arena, seen, name);
    if (!*slot) VEC_PUSH(arena, *names, name);
    *slot = seen;
}

static const char *const *end_names(Arena *arena, Names names) {
    VEC_PUSH(arena, names, NULL);
    return names.items;
}

/* Without repeats, since the parts of a decomposed node share their origin. */
const char *const *source_names(Arena *arena, const Node *const *nodes, int count) {
    Names names = {0};
    Map seen = {0};
    for (int i = 0; i < count; i++)
        for (int j = 0; j < nodes[i]->origins.count; j++)
            add_once(arena, &names, &seen, nodes[i]->origins.names[j]);
    return end_names(arena, names);
}

const char *ops_text(Arena *arena, const Node *const *nodes, int count) {
    Text ops = text_start(arena);
    for (int i = 0; i < count; i++)
        text_printf(&ops, "%s%s", i ? "+" : "", nodes[i]->op->name);
    return ops.data;
}

static bool computes(const Step *step) { return step->kind == STEP_KERNEL || step->kind == STEP_DYNAMIC; }

static const char *reason_unclaimed(Arena *arena, const Program *program, const Step *step) {
    const Region *region = step->region;
    const Node *seed = region->seed;
    if (step->kind == STEP_VIEW) return "it only gives its input another shape";
    if (step->kind == STEP_PLANNED) return "it follows from shapes alone, so planning computes it";
    if (region->backend == program->backend) return NULL;
    if (seed->body_count) return "it is control flow, whose bodies have regions of their own";
    if (step->kind == STEP_DYNAMIC) return "its shapes depend on data, or it handles sequences or optional values";
    if (region->objection) return region->objection;
    const Value *operand = node_input(seed, 0) ? seed->in[0] : seed->out[0];
    return arena_printf(arena, "no kernel takes this %s of %s", seed->op->name, dtype_name(operand->type.dtype));
}

/* `last_reader` holds, by step, one more than the latest step that listed it as a source. */
static void find_sources(Arena *arena, const Span *span, int step, int *last_reader, planish_region *out) {
    const Region *region = span->routine->steps[step].region;
    int *sources = NEW_ARRAY(arena, int, region->inputs.count);
    Names inputs = {0};
    for (int i = 0; i < region->inputs.count; i++) {
        const Value *value = region->inputs.items[i];
        const int source = span->routine->places[value->id].step;
        if (is_graph_input(value))
            VEC_PUSH(arena, inputs, value->name ? value->name : arena_printf(arena, "input %d", value->index));
        if (source < 0 || last_reader[source] == step + 1) continue;
        last_reader[source] = step + 1;
        sources[out->source_count++] = span->first + source;
    }
    out->sources = sources;
    out->inputs = end_names(arena, inputs);
}

static const char *const *output_names(Arena *arena, const Graph *graph, const Region *region) {
    Names names = {0};
    for (int i = 0; i < region->outputs.count; i++)
        FOR_EACH_USE (use, region->outputs.items[i]) {
            if (use->user != graph->sink) continue;
            const char *name = graph->output_names ? graph->output_names[use->index] : NULL;
            VEC_PUSH(arena, names, name ? name : arena_printf(arena, "output %d", use->index));
        }
    return end_names(arena, names);
}

static planish_region describe_region(Arena *arena, const planish_model *model, const Span *span, const Step *step) {
    const Region *region = step->region;
    const Node *const *nodes = seed_first(arena, region);
    const char *const *names = source_names(arena, nodes, region->node_count);
    const Value *result = region->outputs.count ? region->outputs.items[0] : region->seed->out[0];
    const char *kernel = region->kernel == &reference_kernel ? region->seed->op->name : region->kernel->name;
    return (planish_region){.name = *names ? *names : "",
                            .ops = ops_text(arena, nodes, region->node_count),
                            .backend = computes(step) ? region->backend->name : NULL,
                            .kernel = computes(step) ? kernel : NULL,
                            .reason = reason_unclaimed(arena, model->program, step),
                            .type = describe_port(arena, model->module, NULL, result->type).type,
                            .nodes = names,
                            .outputs = output_names(arena, span->routine->graph, region),
                            .parent = span->parent,
                            .body = span->body};
}

void export_regions(Arena *arena, const planish_model *model, planish_report *report) {
    const Spans spans = list_routines(arena, model->program, &report->region_count);
    planish_region *regions = NEW_ARRAY(arena, planish_region, report->region_count);
    for (const Span *span = spans.items; span < spans.items + spans.count; span++) {
        int *last_reader = NEW_ARRAY(arena, int, span->routine->step_count);
        for (int s = 0; s < span->routine->step_count; s++) {
            regions[span->first + s] = describe_region(arena, model, span, &span->routine->steps[s]);
            find_sources(arena, span, s, last_reader, &regions[span->first + s]);
        }
    }
    report->regions = regions;
    report->backend = model->program->backend->name;
}
