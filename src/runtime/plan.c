#include "runtime/plan.h"

#include "runtime/offsets.h"

typedef struct {
    const Planner *planner;
    const ValuePlace *places;
    Plan *plan;
    Offsets offsets;
} PlanBuilder;

/* Marks an owner whose range has been given back, or handed on to an output. */
static const size_t released = SIZE_MAX;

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

static Status describe_node(PlanBuilder *pb, const Node *node) {
    const Planner *planner = pb->planner;
    const Tensor **in = arena_data(planner->scratch, (size_t)node->in_count * sizeof(Tensor *));
    for (int i = 0; i < node->in_count; i++) {
        const Value *value = node->in[i];
        /* Kernels never write through an input's tensor. */
        if (value && is_literal(value)) planner->tensors[value->id] = (Tensor *)value->type.constant;
        in[i] = value ? planner->tensors[value->id] : NULL;
    }
    Tensor *out = arena_data(pb->plan->arena, (size_t)node->out_count * sizeof(Tensor));
    for (int i = 0; i < node->out_count; i++)
        planner->tensors[node->out[i]->id] = &out[i];
    const Status status = describe_outputs(planner->diag, planner->scratch, node, in, out);
    if (status != OK) node_blame(planner->diag, node);
    return status;
}

static const Value *owner_of(const PlanBuilder *pb, const Value *value) {
    return pb->places[value->id].owner ? pb->places[value->id].owner : value;
}

static bool dies_at(const PlanBuilder *pb, const Value *owner, int step) {
    const ValuePlace *place = &pb->places[owner->id];
    return place->home == HOME_STAGE && place->last_reader == step && pb->planner->offsets[owner->id] != released;
}

/* The owner of memory that the step's first output can take over, if there is one. */
static const Value *find_overwritten(const PlanBuilder *pb, const Region *region, const PlanCtx *c, int step) {
    for (int k = 0; k < MAX_OVERWRITABLE && c->overwritable[k]; k++) {
        if (tensor_bytes(c->overwritable[k]) != tensor_bytes(plan_tensor(c, region->outputs.items[0]))) continue;
        const Value *owner = NULL;
        int readers = 0;
        for (int i = 0; i < region->inputs.count; i++)
            if (plan_tensor(c, region->inputs.items[i]) == c->overwritable[k])
                owner = owner_of(pb, region->inputs.items[i]);
        for (int i = 0; i < region->inputs.count; i++)
            readers += owner_of(pb, region->inputs.items[i]) == owner;
        if (owner && readers == 1 && dies_at(pb, owner, step)) return owner;
    }
    return NULL;
}

static void bind_output(PlanBuilder *pb, const Value *value, const Value *overwritten) {
    const Planner *planner = pb->planner;
    Binding binding = {value, planner->tensors[value->id]};
    if (pb->places[value->id].home != HOME_STAGE) {
        VEC_PUSH(pb->plan->arena, pb->plan->per_run, binding);
        return;
    }
    binding.offset = overwritten ? planner->offsets[overwritten->id]
                                 : offsets_take(pb->plan->arena, &pb->offsets, tensor_bytes(binding.tensor));
    if (overwritten) planner->offsets[overwritten->id] = released;
    planner->offsets[value->id] = binding.offset;
    VEC_PUSH(pb->plan->arena, pb->plan->offsets, binding);
}

static void bind_view(PlanBuilder *pb, const Node *node) {
    const Planner *planner = pb->planner;
    const Value *owner = owner_of(pb, node->out[0]);
    const Binding binding = {node->out[0], planner->tensors[node->out[0]->id], planner->offsets[owner->id],
                             planner->tensors[node->in[0]->id]};
    Bindings *bindings = pb->places[owner->id].home == HOME_STAGE ? &pb->plan->offsets : &pb->plan->per_run;
    VEC_PUSH(pb->plan->arena, *bindings, binding);
}

static void release_if_dead(PlanBuilder *pb, const Value *value, int step) {
    const Value *owner = owner_of(pb, value);
    if (!dies_at(pb, owner, step)) return;
    offsets_give_back(&pb->offsets, pb->planner->offsets[owner->id]);
    pb->planner->offsets[owner->id] = released;
}

static Status plan_call(PlanBuilder *pb, const Step *step, int index) {
    const Planner *planner = pb->planner;
    const Region *region = step->region;
    Plan *plan = pb->plan;
    PlanCtx c = {plan->arena, planner->tensors, planner->program->threads, planner->program->backend->state,
                 planner->diag};
    Call call = {step, region->kernel};
    bool has_work = false;
    for (int i = 0; i < region->outputs.count; i++)
        has_work |= plan_tensor(&c, region->outputs.items[i])->count > 0;
    if (has_work) TRY(region->kernel->plan(&c, region, step->compiled, &call.plan));

    if (step->kind == STEP_PLANNED) {
        for (int i = 0; i < region->outputs.count; i++) {
            Tensor *out = plan_tensor(&c, region->outputs.items[i]);
            out->data = arena_data(plan->arena, tensor_bytes(out));
        }
        const RunCtx run = {.eval_scratch = planner->scratch, .heap = plan->arena, .diag = planner->diag};
        return has_work ? region->kernel->run(&run, call.plan) : OK;
    }
    for (int i = 0; i < region->outputs.count; i++)
        bind_output(pb, region->outputs.items[i], i == 0 ? find_overwritten(pb, region, &c, index) : NULL);
    if (c.scratch_bytes) {
        call.scratch_offset = offsets_take(plan->arena, &pb->offsets, c.scratch_bytes);
        offsets_give_back(&pb->offsets, call.scratch_offset);
    }
    plan->worker_stride =
        (size_t)max_i64((int64_t)plan->worker_stride, round_up((int64_t)c.worker_bytes, DATA_ALIGNMENT));
    call.name = c.name ? c.name : region->kernel->name;
    call.flops = c.flops;
    call.output = has_work ? plan_tensor(&c, region->outputs.items[0]) : NULL;
    if (has_work) VEC_PUSH(plan->arena, plan->calls, call);
    return OK;
}

static Status plan_step(PlanBuilder *pb, int index) {
    const Planner *planner = pb->planner;
    const Step *step = &planner->routine->steps[index];
    const Region *region = step->region;
    for (int n = 0; n < region->node_count; n++)
        TRY(describe_node(pb, region->nodes[n]));
    if (step->kind == STEP_VIEW) {
        bind_view(pb, region->seed);
    } else {
        const Status status = plan_call(pb, step, index);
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
    *plan = (Plan){plan->arena, NEW_ARRAY(plan->arena, Tensor, stage->inputs.count),
                   NEW_ARRAY(plan->arena, Tensor, stage->inputs.count)};
    for (int i = 0; i < stage->inputs.count; i++) {
        const StageInput *input = &stage->inputs.items[i];
        plan->keys[i] = *current[input->value->id];
        plan->keys[i].data = input->is_keyed_by_data ? tensor_copy(plan->arena, &plan->keys[i]).data : NULL;
        plan->inputs[i] = plan->keys[i];
        planner->tensors[input->value->id] = &plan->inputs[i];
    }
    for (int s = stage->first; s < stage->end; s++)
        TRY(plan_step(&pb, s));

    for (int i = 0; i < plan->per_run.count; i++) {
        Binding *binding = &plan->per_run.items[i];
        const ValuePlace *place = &pb.places[binding->value->id];
        if (place->home == HOME_OUTPUT)
            binding->source = planner->tensors[planner->routine->graph->sink->in[place->output]->id];
    }
    plan->bytes = pb.offsets.peak;
    return OK;
}

bool plan_matches(const Plan *plan, const Stage *stage, const Tensor *const *current) {
    for (int i = 0; i < stage->inputs.count; i++) {
        const Tensor *key = &plan->keys[i], *given = current[stage->inputs.items[i].value->id];
        if (key->data ? !tensor_same_bytes(key, given) : !shape_equal(&key->shape, &given->shape)) return false;
    }
    return true;
}
