#include "runtime/plan.h"

typedef struct {
    const Planner *planner;
    const ValuePlace *places;
    Plan *plan;
} PlanBuilder;

static Tensor sketch_of(const Type *type) {
    Tensor tensor = {.dtype = type->dtype, .is_sequence = type->is_sequence, .shape = type->shape};
    if (!is_ranked(type)) tensor.shape = SCALAR_SHAPE;
    for (int i = 0; i < tensor.shape.rank; i++)
        if (!dim_is_const(tensor.shape.dims[i])) tensor.shape.dims[i] = 0;
    return tensor;
}

Status describe_outputs(Diag *diag, Arena *scratch, const Node *node, const Tensor *const *in, Tensor *out) {
    const OpDef *op = node->op;
    if (!op->bodies) {
        const Type *few_pointers[MIN_INPUT_SLOTS] = {NULL};
        const Type **pointers =
            node->in_count > MIN_INPUT_SLOTS ? NEW_ARRAY(scratch, const Type *, node->in_count) : few_pointers;
        Type *types = arena_data(scratch, (size_t)(node->in_count + node->out_count) * sizeof(Type));
        for (int i = 0; i < node->in_count; i++) {
            if (!in[i]) continue;
            types[i] = type_of(in[i]);
            if (!in[i]->data && in[i]->count) types[i].constant = NULL;
            pointers[i] = &types[i];
        }
        InferCtx c = {op,
                      node->attrs,
                      node->in_count,
                      node->out_count,
                      pointers,
                      types + node->in_count,
                      .arena = scratch,
                      .diag = diag};
        TRY(op_infer(&c));
        for (int i = 0; i < node->out_count && !(op->flags & OP_SIZES_OUTPUTS); i++) {
            if (!is_plain_tensor(&c.out[i]) || !is_ranked(&c.out[i]))
                return fail_as(ERROR_UNSUPPORTED, diag, "the shape of output %d does not follow from its inputs", i);
            TRY(tensor_describe(diag, c.out[i].dtype, &c.out[i].shape, &out[i]));
        }
    }
    for (int i = 0; i < node->out_count && (op->flags & OP_SIZES_OUTPUTS); i++)
        out[i] = sketch_of(&node->out[i]->type);
    return OK;
}

Status plan_node(const Planner *planner, const Node *node, Tensor *out) {
    const Tensor **in = arena_data(planner->scratch, (size_t)node->in_count * sizeof(Tensor *));
    for (int i = 0; i < node->in_count; i++) {
        const Value *value = node->in[i];
        /* Kernels never write through an input's tensor. */
        if (value && is_literal(value)) planner->tensors[value->id] = (Tensor *)value->type.constant;
        in[i] = value ? planner->tensors[value->id] : NULL;
    }
    for (int i = 0; i < node->out_count; i++)
        planner->tensors[node->out[i]->id] = &out[i];
    const Status status = describe_outputs(planner->diag, planner->scratch, node, in, out);
    if (status != OK) node_blame(planner->diag, node);
    return status;
}

Status plan_call(const Planner *planner, Plan *plan, const Step *step, Arena *arena, PlanCtx *c, Call *call) {
    const Region *region = step->region;
    *c = (PlanCtx){arena, planner->tensors, planner->program->threads, region->backend->state, planner->diag};
    *call = (Call){step, region->kernel, .scratch_slot = NO_SLOT};
    bool has_work = false;
    for (int i = 0; i < region->outputs.count; i++)
        has_work |= plan_tensor(c, region->outputs.items[i])->count > 0;
    if (!has_work) return OK;
    TRY(region->kernel->plan(c, region, step->compiled, &call->plan));
    if (step->kind == STEP_PLANNED)
        return region->kernel->run(&(RunCtx){.eval_scratch = planner->scratch, .heap = arena, .diag = planner->diag},
                                   call->plan);
    plan->worker_stride =
        (size_t)max_i64((int64_t)plan->worker_stride, round_up((int64_t)c->worker_bytes, DATA_ALIGNMENT));
    call->output = plan_tensor(c, region->outputs.items[0]);
    call->name = c->name ? c->name : region->kernel->name;
    call->flops = c->flops;
    return OK;
}

static const Value *owner_of(const PlanBuilder *pb, const Value *value) {
    return pb->places[value->id].owner ? pb->places[value->id].owner : value;
}

/* An owner has NO_SLOT once its slot has closed, or has been handed on to an output. */
static bool dies_at(const PlanBuilder *pb, const Value *owner, int step) {
    const ValuePlace *place = &pb->places[owner->id];
    return place->home == HOME_STAGE && place->last_reader == step && pb->planner->slots[owner->id] != NO_SLOT;
}

/* An input whose memory the step's first output can take over, if there is one. */
static const Value *find_overwritten(const PlanBuilder *pb, const Region *region, const PlanCtx *c, int step) {
    const Value *output = region->outputs.items[0];
    for (int k = 0; k < MAX_OVERWRITABLE && c->overwritable[k] && pb->places[output->id].home == HOME_STAGE; k++) {
        if (tensor_bytes(c->overwritable[k]) != tensor_bytes(plan_tensor(c, output))) continue;
        const Value *input = NULL;
        int readers = 0;
        for (int i = 0; i < region->inputs.count; i++)
            if (plan_tensor(c, region->inputs.items[i]) == c->overwritable[k]) input = region->inputs.items[i];
        for (int i = 0; input && i < region->inputs.count; i++)
            readers += owner_of(pb, region->inputs.items[i]) == owner_of(pb, input);
        if (readers == 1 && dies_at(pb, owner_of(pb, input), step)) return input;
    }
    return NULL;
}

static void bind_output(PlanBuilder *pb, const Value *value, const Value *overwritten) {
    const Planner *planner = pb->planner;
    Plan *plan = pb->plan;
    Binding binding = {value, planner->tensors[value->id]};
    if (pb->places[value->id].home != HOME_STAGE) {
        VEC_PUSH(plan->arena, plan->per_run, binding);
        return;
    }
    int *handed_on = overwritten ? &planner->slots[owner_of(pb, overwritten)->id] : NULL;
    binding.slot = handed_on ? *handed_on : offsets_open(plan->arena, &plan->offsets, tensor_bytes(binding.tensor));
    if (handed_on) *handed_on = NO_SLOT;
    planner->slots[value->id] = binding.slot;
    VEC_PUSH(plan->arena, plan->in_block, binding);
}

static void bind_view(PlanBuilder *pb, const Node *node) {
    const Planner *planner = pb->planner;
    const Value *owner = owner_of(pb, node->out[0]);
    const Binding binding = {node->out[0], planner->tensors[node->out[0]->id], planner->slots[owner->id],
                             planner->tensors[node->in[0]->id]};
    Bindings *bindings = pb->places[owner->id].home == HOME_STAGE ? &pb->plan->in_block : &pb->plan->per_run;
    VEC_PUSH(pb->plan->arena, *bindings, binding);
}

static void release_if_dead(PlanBuilder *pb, const Value *value, int step) {
    const Value *owner = owner_of(pb, value);
    if (!dies_at(pb, owner, step)) return;
    offsets_close(pb->plan->arena, &pb->plan->offsets, pb->planner->slots[owner->id]);
    pb->planner->slots[owner->id] = NO_SLOT;
}

static Status add_call(PlanBuilder *pb, int index, StepPlan *record) {
    const Step *step = &pb->planner->routine->steps[index];
    const Region *region = step->region;
    Plan *plan = pb->plan;
    for (int i = 0; step->kind == STEP_PLANNED && i < region->outputs.count; i++) {
        Tensor *out = pb->planner->tensors[region->outputs.items[i]->id];
        out->data = arena_data(plan->arena, tensor_bytes(out));
    }
    PlanCtx c;
    Call call;
    TRY(plan_call(pb->planner, plan, step, plan->arena, &c, &call));
    if (step->kind == STEP_PLANNED) return OK;

    const Value *overwritten = find_overwritten(pb, region, &c, index);
    *record = (StepPlan){call.output ? plan->calls.count : -1, plan->offsets.slots.count, plan_tensor(&c, overwritten)};
    for (int i = 0; i < region->outputs.count; i++)
        bind_output(pb, region->outputs.items[i], i == 0 ? overwritten : NULL);
    if (c.scratch_bytes) {
        call.scratch_slot = offsets_open(plan->arena, &plan->offsets, c.scratch_bytes);
        offsets_close(plan->arena, &plan->offsets, call.scratch_slot);
    }
    if (call.output) VEC_PUSH(plan->arena, plan->calls, call);
    return OK;
}

static Status plan_step(PlanBuilder *pb, int index, StepPlan *record) {
    const Planner *planner = pb->planner;
    const Step *step = &planner->routine->steps[index];
    const Region *region = step->region;
    for (int n = 0; n < region->node_count; n++) {
        const Node *node = region->nodes[n];
        TRY(plan_node(planner, node, arena_data(pb->plan->arena, (size_t)node->out_count * sizeof(Tensor))));
    }
    if (step->kind == STEP_VIEW) {
        bind_view(pb, region->seed);
    } else {
        const Status status = add_call(pb, index, record);
        if (status != OK) return node_blame(planner->diag, region->seed), status;
    }
    for (int i = 0; i < region->inputs.count; i++)
        release_if_dead(pb, region->inputs.items[i], index);
    for (int i = 0; i < region->outputs.count; i++) {
        const Value *value = region->outputs.items[i];
        release_if_dead(pb, value, index);
        if (pb->places[value->id].leaves_stage)
            VEC_PUSH(pb->plan->arena, pb->plan->exports, (Binding){value, planner->tensors[value->id]});
    }
    arena_reset(planner->scratch);
    return OK;
}

Status plan_stage(const Planner *planner, const Stage *stage, const Tensor *const *current, Plan *plan) {
    PlanBuilder pb = {planner, planner->routine->places, plan};
    *plan = (Plan){.arena = plan->arena,
                   .inputs = NEW_ARRAY(plan->arena, Tensor, stage->inputs.count),
                   .keys = NEW_ARRAY(plan->arena, Tensor, stage->inputs.count),
                   .steps = NEW_ARRAY(plan->arena, StepPlan, stage->end - stage->first),
                   .is_revised = NEW_ARRAY(plan->arena, bool, stage->end - stage->first)};
    for (int i = 0; i < stage->inputs.count; i++) {
        const StageInput *input = &stage->inputs.items[i];
        plan->keys[i] = *current[input->value->id];
        plan->keys[i].data = input->is_keyed_by_data ? tensor_copy(plan->arena, &plan->keys[i]).data : NULL;
        plan->inputs[i] = plan->keys[i];
        planner->tensors[input->value->id] = &plan->inputs[i];
    }
    for (int s = stage->first; s < stage->end; s++)
        TRY(plan_step(&pb, s, &plan->steps[s - stage->first]));

    for (int i = 0; i < plan->per_run.count; i++) {
        Binding *binding = &plan->per_run.items[i];
        const ValuePlace *place = &pb.places[binding->value->id];
        if (place->home == HOME_OUTPUT)
            binding->source = planner->tensors[planner->routine->graph->sink->in[place->output]->id];
    }
    offsets_place(planner->scratch, &plan->offsets);
    arena_reset(planner->scratch);
    return OK;
}

bool plan_matches(const Plan *plan, const Stage *stage, const Tensor *const *current) {
    for (int i = 0; i < stage->inputs.count; i++)
        if (!key_matches(&plan->keys[i], current[stage->inputs.items[i].value->id])) return false;
    return true;
}
