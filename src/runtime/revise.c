/* From one step of a decoder to the next, most shapes stay as they are. A revision changes a plan's tensors in place,
 * so that the kernels' plans of the other steps, which point to them, stay valid. */
#include "runtime/plan.h"

typedef struct {
    const Planner *planner;
    const Stage *stage;
    Plan *plan;
} Reviser;

bool plan_is_outgrown(const Plan *plan, const Stage *stage, const Tensor *const *current) {
    for (int i = 0; i < stage->inputs.count; i++) {
        const Tensor *key = &plan->keys[i], *given = current[stage->inputs.items[i].value->id];
        if (key->data ? !shape_equal(&key->shape, &given->shape) : given->count < key->count) return false;
    }
    return true;
}

/* The marks stay, since each revision frees what the one before it planned. */
static void mark_readers(const Reviser *r, const Value *value) {
    FOR_EACH_USE (use, value) {
        const int step = use->user->op ? r->planner->routine->places[use->user->out[0]->id].step : -1;
        if (step >= r->stage->first && step < r->stage->end) r->plan->is_revised[step - r->stage->first] = true;
    }
}

static void revise_input(const Reviser *r, int index, const Tensor *const *current) {
    const Value *value = r->stage->inputs.items[index].value;
    const Tensor *given = current[value->id];
    Tensor *key = &r->plan->keys[index];
    if (!key_matches(key, given)) mark_readers(r, value);
    key->shape = given->shape;
    key->count = given->count;
    if (key->data) copy_bytes(key->data, given->data, tensor_bytes(key));
    r->plan->inputs[index] = *key;
    r->planner->tensors[value->id] = &r->plan->inputs[index];
}

static bool revise_node(const Reviser *r, const Node *node) {
    Tensor *out = r->planner->tensors[node->out[0]->id];
    const Tensor *old = arena_copy(r->planner->scratch, out, (size_t)node->out_count * sizeof *out);
    if (plan_node(r->planner, node, out) != OK) return false;
    for (int i = 0; i < node->out_count; i++)
        if (!shape_equal(&old[i].shape, &out[i].shape)) mark_readers(r, node->out[i]);
    return true;
}

/* Its shapes are static, so only its elements change. */
static bool revise_planned(const Reviser *r, const Step *step) {
    const Node *node = step->region->seed;
    Arena *arena = r->plan->revision_arena;
    Tensor *out = r->planner->tensors[node->out[0]->id];
    Tensor *old = arena_copy(arena, out, (size_t)node->out_count * sizeof *out);
    if (plan_node(r->planner, node, out) != OK) return false;
    for (int i = 0; i < node->out_count; i++) {
        if (!shape_equal(&old[i].shape, &out[i].shape)) return false;
        out[i].data = old[i].data;
        old[i].data = arena_copy(arena, out[i].data, tensor_bytes(&out[i]));
    }
    PlanCtx c;
    Call call;
    if (plan_call(r->planner, r->plan, step, arena, &c, &call) != OK) return false;
    for (int i = 0; i < node->out_count; i++)
        if (!tensor_same_bytes(&old[i], &out[i])) mark_readers(r, node->out[i]);
    return true;
}

static bool may_overwrite(const PlanCtx *c, const Tensor *input, const Tensor *output) {
    for (int k = 0; k < MAX_OVERWRITABLE && c->overwritable[k]; k++)
        if (c->overwritable[k] == input) return tensor_bytes(input) == tensor_bytes(output);
    return false;
}

/* False if more changes than sizes. */
static bool revise_call(const Reviser *r, const Step *step, const StepPlan *record) {
    Plan *plan = r->plan;
    PlanCtx c;
    Call call;
    if (plan_call(r->planner, plan, step, plan->revision_arena, &c, &call) != OK) return false;
    if (record->call < 0 || !call.output) return false;
    if (record->overwritten && !may_overwrite(&c, record->overwritten, call.output)) return false;
    call.scratch_slot = plan->calls.items[record->call].scratch_slot;
    plan->calls.items[record->call] = call;
    for (int i = record->overwritten != NULL, slot = record->first_slot; i < step->region->outputs.count; i++) {
        const Value *output = step->region->outputs.items[i];
        if (r->planner->routine->places[output->id].home == HOME_STAGE)
            offsets_resize(&plan->offsets, slot++, tensor_bytes(plan_tensor(&c, output)));
    }
    if (call.scratch_slot != NO_SLOT) offsets_resize(&plan->offsets, call.scratch_slot, c.scratch_bytes);
    return call.scratch_slot != NO_SLOT || !c.scratch_bytes;
}

static bool revise_step(const Reviser *r, const Step *step, const StepPlan *record) {
    if (step->kind == STEP_PLANNED) return revise_planned(r, step);
    for (int n = 0; n < step->region->node_count; n++)
        if (!revise_node(r, step->region->nodes[n])) return false;
    return step->kind == STEP_VIEW || revise_call(r, step, record);
}

/* Type rules take a tensor with data for a known value. */
static void unbind(const Bindings *bindings) {
    for (int i = 0; i < bindings->count; i++)
        bindings->items[i].tensor->data = NULL;
}

bool plan_revise(const Planner *planner, const Stage *stage, const Tensor *const *current, Plan *plan) {
    const Reviser r = {planner, stage, plan};
    if (!plan->revision_arena) plan->revision_arena = arena_create(plan->arena);
    arena_reset(plan->revision_arena);
    unbind(&plan->in_block);
    unbind(&plan->per_run);
    plan->base = NULL;
    /* Later stages have put their own inputs in the table. */
    for (int i = 0; i < plan->exports.count; i++)
        planner->tensors[plan->exports.items[i].value->id] = plan->exports.items[i].tensor;
    for (int i = 0; i < stage->inputs.count; i++)
        revise_input(&r, i, current);

    bool is_sound = true;
    for (int i = 0; is_sound && i < stage->end - stage->first; i++) {
        if (!plan->is_revised[i]) continue;
        is_sound = revise_step(&r, &planner->routine->steps[stage->first + i], &plan->steps[i]);
        arena_reset(planner->scratch);
    }
    offsets_place(planner->scratch, &plan->offsets);
    arena_reset(planner->scratch);
    return is_sound;
}
