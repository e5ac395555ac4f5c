/* Turns a graph into steps and stages, and decides where each value lives. */
#include "backend/partition.h"
#include "backend/reference/reference.h"
#include "runtime/routine.h"

static bool is_dynamic(const Node *node) {
    bool dynamic = node->op->flags & OP_SIZES_OUTPUTS;
    for (int i = 0; i < node->in_count; i++)
        dynamic |= node->in[i] && !is_plain_tensor(&node->in[i]->type);
    for (int i = 0; i < node->out_count; i++)
        dynamic |= !is_plain_tensor(&node->out[i]->type);
    return dynamic;
}

static bool is_small(const Value *value) {
    const Shape *shape = &value->type.shape;
    const Dim count = shape_is_static(shape) ? shape_product(NULL, shape, 0, shape->rank) : DIM_UNKNOWN;
    return dim_is_const(count) && count <= MAX_CONTENTS && value->type.dtype != DT_STRING;
}

static bool is_planned(const Node *node, const StepKind *kinds) {
    if (node->op->flags & OP_RANDOM) return false;
    for (int i = 0; i < node->in_count; i++) {
        const Value *in = node->in[i];
        if (!in || input_in(node->op->type_inputs, i) || is_literal(in)) continue;
        if (!in->producer || kinds[in->producer->id] != STEP_PLANNED) return false;
    }
    for (int i = 0; i < node->out_count; i++)
        if (!is_small(node->out[i])) return false;
    return true;
}

static void form_steps(Arena *arena, Routine *routine, const Backend *backend) {
    const Graph *graph = routine->graph;
    StepKind *kinds = NEW_ARRAY(arena, StepKind, graph->node_count);
    bool *is_reserved = NEW_ARRAY(arena, bool, graph->node_count);
    FOR_EACH_NODE (node, graph) {
        kinds[node->id] = is_dynamic(node)                ? STEP_DYNAMIC
                          : is_planned(node, kinds)       ? STEP_PLANNED
                          : node->op->flags & OP_RESHAPES ? STEP_VIEW
                                                          : STEP_KERNEL;
        is_reserved[node->id] = kinds[node->id] == STEP_DYNAMIC || kinds[node->id] == STEP_PLANNED;
    }
    const Partition partition = partition_graph(arena, graph, backend, is_reserved);
    routine->steps = NEW_ARRAY(arena, Step, partition.count);
    routine->step_count = partition.count;
    for (int s = 0; s < partition.count; s++) {
        Region *region = &partition.regions[s];
        routine->steps[s] = (Step){region->kernel ? STEP_KERNEL : kinds[region->seed->id], region};
        if (!region->kernel) region->kernel = &reference_kernel, region->backend = &reference_backend;
        for (int n = 0; n < region->node_count; n++)
            for (int i = 0; i < region->nodes[n]->out_count; i++)
                routine->places[region->nodes[n]->out[i]->id].step = s;
    }
}

/* Whether planning the step takes the elements of this input of one of its nodes. */
static bool plan_reads(const Step *step, const Node *node, int input) {
    if (step->kind == STEP_PLANNED) return !input_in(node->op->type_inputs, input);
    return input_in(node->op->shape_inputs, input);
}

static bool can_join(const Routine *routine, const Stage *stage, const Step *step) {
    if (step->kind == STEP_DYNAMIC || routine->steps[stage->first].kind == STEP_DYNAMIC) return false;
    for (int n = 0; n < step->region->node_count; n++) {
        const Node *node = step->region->nodes[n];
        for (int i = 0; i < node->in_count; i++) {
            const int source = node->in[i] && plan_reads(step, node, i) ? routine->places[node->in[i]->id].step : -1;
            if (source >= stage->first && routine->steps[source].kind != STEP_PLANNED) return false;
        }
    }
    return true;
}

/* `positions` holds, by value id, where the value was last put in a stage's inputs. */
static void add_stage_inputs(Arena *arena, Routine *routine, Stage *stage, const Step *step, int *positions) {
    for (int n = 0; n < step->region->node_count; n++) {
        const Node *node = step->region->nodes[n];
        for (int i = 0; i < node->in_count; i++) {
            const Value *value = node->in[i];
            if (!value || is_literal(value) || routine->places[value->id].step >= stage->first) continue;
            int *position = &positions[value->id];
            if (*position >= stage->inputs.count || stage->inputs.items[*position].value != value) {
                *position = stage->inputs.count;
                VEC_PUSH(arena, stage->inputs, (StageInput){value, false});
            }
            stage->inputs.items[*position].is_keyed_by_data |= plan_reads(step, node, i);
            routine->places[value->id].leaves_stage = true;
        }
    }
}

static void form_stages(Arena *arena, Routine *routine) {
    int *positions = NEW_ARRAY(arena, int, routine->graph->value_count);
    Stage *stage = NULL;
    for (int s = 0; s < routine->step_count; s++) {
        if (!stage || !can_join(routine, stage, &routine->steps[s])) {
            VEC_PUSH(arena, routine->stages, (Stage){.first = s});
            stage = &routine->stages.items[routine->stages.count - 1];
        }
        stage->end = s + 1;
        add_stage_inputs(arena, routine, stage, &routine->steps[s], positions);
    }
}

static ValuePlace *owner_place(const Routine *routine, const Value *value) {
    const Value *owner = routine->places[value->id].owner;
    return &routine->places[owner ? owner->id : value->id];
}

static void place_stage_values(Routine *routine, const Stage *stage) {
    for (int s = stage->first; s < stage->end; s++) {
        const Step *step = &routine->steps[s];
        const Region *region = step->region;
        /* A planned step reads no memory of the run's, only shapes and other planned values. */
        for (int i = 0; i < region->inputs.count && step->kind != STEP_PLANNED; i++) {
            ValuePlace *owner = owner_place(routine, region->inputs.items[i]);
            owner->last_reader = s;
            if (owner->home == HOME_STAGE && owner->step < stage->first) owner->home = HOME_RUN;
        }
        for (int i = 0; i < region->outputs.count; i++) {
            ValuePlace *place = &routine->places[region->outputs.items[i]->id];
            const Value *source = step->kind == STEP_VIEW ? region->seed->in[0] : region->outputs.items[i];
            place->owner = routine->places[source->id].owner ? routine->places[source->id].owner : source;
            place->home = step->kind == STEP_KERNEL ? HOME_STAGE : HOME_ELSEWHERE;
            place->last_reader = s;
        }
    }
}

static void place_outputs(Routine *routine, const int *stage_of_step) {
    const Node *sink = routine->graph->sink;
    for (int i = 0; i < sink->in_count; i++) {
        ValuePlace *place = &routine->places[sink->in[i]->id], *owner = owner_place(routine, sink->in[i]);
        place->leaves_stage = true;
        owner->last_reader = routine->step_count;
        if (owner->home == HOME_ELSEWHERE || owner->home == HOME_OUTPUT) continue;
        /* The caller gives memory for a known shape, and strings need more than their elements' memory. */
        const bool can_write_through =
            stage_of_step[place->step] == stage_of_step[owner->step] && sink->in[i]->type.dtype != DT_STRING;
        owner->home = can_write_through ? HOME_OUTPUT : HOME_RUN;
        owner->output = i;
    }
}

Routine *routine_schedule(Arena *arena, Graph *graph, const Backend *backend) {
    graph_renumber(graph);
    Routine *routine = NEW(arena, Routine);
    routine->graph = graph;
    routine->places = NEW_ARRAY(arena, ValuePlace, graph->value_count);
    for (int i = 0; i < graph->value_count; i++)
        routine->places[i].step = -1;
    form_steps(arena, routine, backend);
    form_stages(arena, routine);

    int *stage_of_step = NEW_ARRAY(arena, int, routine->step_count);
    for (int i = 0; i < routine->stages.count; i++) {
        const Stage *stage = &routine->stages.items[i];
        place_stage_values(routine, stage);
        for (int s = stage->first; s < stage->end; s++)
            stage_of_step[s] = i;
    }
    place_outputs(routine, stage_of_step);
    return routine;
}
