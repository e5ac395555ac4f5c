#include "backend/reference/reference.h"
#include "base/cpu.h"
#include "base/poll.h"
#include "base/system.h"
#include "runtime/session.h"

typedef struct {
    Session *session;
    const RunRequest *request;
    Pool *pool;
    Diag *diag;
    FloatMode callers_mode;
    bool is_flushing;
    double profiled_seconds;
} Run;

static Status run_routine(Run *run, const Routine *routine, const RunRequest *request);

/* Denormals slow kernels down manyfold. The reference evaluations stay exact. */
static void flush_denormals(Run *run, bool flush) {
    if (flush != run->is_flushing) float_mode_set(flush ? float_mode_flushing(run->callers_mode) : run->callers_mode);
    run->is_flushing = flush;
}

static Status check_cancel(Run *run) {
    if (poll_is_due()) {
        flush_denormals(run, false); /* the caller's code is about to run */
        TRY(poll_check(run->diag));
    }
    const atomic_bool *cancel = run->request->cancel;
    const bool is_cancelled = cancel && atomic_load_explicit(cancel, memory_order_relaxed);
    return is_cancelled ? fail_as(ERROR_CANCELLED, run->diag, "the run was cancelled") : OK;
}

static Status check_size(const Run *run, const Tensor *result) {
    const int64_t most = run->request->most_elements;
    if (!most || result->count <= most) return OK;
    return fail_as(ERROR_UNSUPPORTED, run->diag, "its result %s is past the budget", shape_text(&result->shape).text);
}

/* A clock that stands still for the time that nested steps have been charged. */
static double unprofiled_seconds(const Run *run) {
    return run->request->profile ? clock_seconds() - run->profiled_seconds : 0;
}

static void record_call(Run *run, const Call *call, double start) {
    Profile *profile = run->request->profile;
    const double seconds = unprofiled_seconds(run) - start;
    const Region *region = call->step->region;
    int **index = (int **)map_slot_pointer(profile->arena, &profile->step_indices, call->step);
    if (!*index) {
        *index = arena_copy(profile->arena, &profile->steps.count, sizeof(int));
        const Node **nodes = seed_first(profile->arena, region);
        const char *name = arena_strdup(profile->arena, call->name); /* its plan may go first */
        VEC_PUSH(profile->arena, profile->steps, (StepProfile){region->backend->name, name, nodes, region->node_count});
    }
    StepProfile *step = &profile->steps.items[**index];
    step->calls++;
    step->output = *call->output;
    step->seconds += seconds;
    step->flops += call->flops;
    run->profiled_seconds = clock_seconds() - start;
}

static Status allocate_output(Diag *diag, const RunRequest *request, int index, const Tensor *description) {
    Tensor *output = &request->outputs[index];
    *output = *description;
    if (request->allocate) return request->allocate(diag, request->context, index, output);
    output->data = arena_data(request->arena, tensor_bytes(output));
    return OK;
}

static Status bind_memory(const Run *run, Frame *frame, const Stage *stage, const Plan *plan,
                          const RunRequest *request) {
    for (int i = 0; i < stage->inputs.count; i++)
        plan->inputs[i].data = frame->current[stage->inputs.items[i].value->id]->data;
    for (int i = 0; i < plan->per_run.count; i++) {
        const Binding *binding = &plan->per_run.items[i];
        const ValuePlace *place = &frame->routine->places[binding->value->id];
        if (place->home == HOME_OUTPUT) TRY(allocate_output(run->diag, request, place->output, binding->source));
        binding->tensor->data = place->home == HOME_OUTPUT ? request->outputs[place->output].data
                                : place->home == HOME_RUN  ? arena_data(frame->heap, tensor_bytes(binding->tensor))
                                                           : binding->source->data;
    }
    for (int i = 0; i < plan->exports.count; i++)
        frame->current[plan->exports.items[i].value->id] = plan->exports.items[i].tensor;
    return OK;
}

static Status run_stage(Run *run, Frame *frame, int stage, const RunRequest *request) {
    Plan *plan;
    flush_denormals(run, false);
    TRY(frame_plan(run->diag, frame, stage, &plan));
    TRY(bind_memory(run, frame, &frame->routine->stages.items[stage], plan, request));
    RunCtx c = {run->pool,
                NULL,
                frame->block + plan->offsets.peak,
                plan->worker_stride,
                frame->planner.scratch,
                frame->heap,
                &run->session->random,
                run->diag};
    for (int i = 0; i < plan->calls.count; i++) {
        const Call *call = &plan->calls.items[i];
        TRY(check_cancel(run));
        flush_denormals(run, call->kernel != &reference_kernel);
        c.scratch = frame->block + slot_offset(plan, call->scratch_slot);
        const double start = unprofiled_seconds(run);
        Status status = check_size(run, call->output);
        if (status == OK) status = call->kernel->run(&c, call->plan);
        if (status != OK) return node_blame(run->diag, call->step->region->seed), status;
        if (run->request->profile) record_call(run, call, start);
    }
    return OK;
}

static const Tensor *current_tensor(const Frame *frame, const Value *value) {
    return !value ? NULL : is_literal(value) ? value->type.constant : frame->current[value->id];
}

typedef struct {
    Run *run;
    const Frame *frame;
    const Step *step;
} BodyHost;

static Status run_body(EvalCtx *c, int body, const Tensor *in, Tensor *out, Arena *arena) {
    const BodyHost *host = c->host;
    const Node *node = host->step->region->seed;
    const Routine *routine = host->step->bodies[body];
    const int count = routine->graph->inputs.count, given = count - node->capture_count;
    const Tensor **inputs = NEW_ARRAY(arena, const Tensor *, count);
    for (int i = 0; i < count; i++)
        inputs[i] = i < given ? &in[i] : current_tensor(host->frame, node->in[node_operand_count(node) + i - given]);
    TRY(check_cancel(host->run));
    const Status status = run_routine(host->run, routine, &(RunRequest){inputs, out, .arena = arena});
    flush_denormals(host->run, false);
    return status;
}

static Status evaluate_dynamic(Run *run, Frame *frame, const Step *step, Tensor *out) {
    const Node *node = step->region->seed;
    const OpDef *op = node->op;
    Arena *scratch = frame->planner.scratch;
    const Tensor **in = NEW_ARRAY(scratch, const Tensor *, max_i64(node->in_count, MIN_INPUT_SLOTS));
    for (int i = 0; i < node_operand_count(node); i++)
        in[i] = current_tensor(frame, node->in[i]);
    if ((op->flags & OP_RESHAPES) && node->in_count == 1 && (in[0]->is_sequence || in[0]->is_absent)) {
        out[0] = *in[0];
        return OK;
    }
    /* The rule for control flow needs its bodies' graphs, so only what it said at load vouches for the node. */
    if (node->failure && (op->bodies || !reference_takes(op))) return fail(run->diag, "%s", node->failure);
    TRY(describe_outputs(run->diag, scratch, node, in, out));
    TRY(check_size(run, out));
    for (int i = 0; i < node->out_count && !(op->flags & OP_SIZES_OUTPUTS); i++)
        out[i].data = arena_data(frame->heap, tensor_bytes(&out[i]));
    BodyHost host = {run, frame, step};
    return op_eval(&(EvalCtx){op, node->attrs, node_operand_count(node), node->out_count, in, out, scratch, frame->heap,
                              .random = &run->session->random, .diag = run->diag, .run_body = run_body, .host = &host});
}

static Status run_dynamic(Run *run, Frame *frame, const Step *step) {
    const Node *node = step->region->seed;
    Tensor *out = NEW_ARRAY(frame->heap, Tensor, node->out_count);
    for (int i = 0; i < node->out_count; i++)
        frame->current[node->out[i]->id] = &out[i];
    flush_denormals(run, false);
    const double start = unprofiled_seconds(run);
    const Status status = evaluate_dynamic(run, frame, step, out);
    arena_reset(frame->planner.scratch);
    if (status != OK) return node_blame(run->diag, node), status;
    if (run->request->profile) record_call(run, &(Call){step, &reference_kernel, out, .name = node->op->name}, start);
    return OK;
}

/* Copies out what was not written straight into the caller's memory. */
static Status deliver_outputs(const Run *run, const Frame *frame, const RunRequest *request) {
    const Routine *routine = frame->routine;
    const Node *sink = routine->graph->sink;
    for (int i = 0; i < sink->in_count; i++) {
        const Value *owner = routine->places[sink->in[i]->id].owner;
        if (owner && routine->places[owner->id].home == HOME_OUTPUT && routine->places[owner->id].output == i) continue;
        const Tensor *result = current_tensor(frame, sink->in[i]);
        if (result->is_sequence || result->is_absent || result->dtype == DT_STRING) {
            const bool is_body = request != run->request;
            request->outputs[i] =
                is_body ? tensor_copy_out(request->arena, result, frame->heap) : tensor_copy(request->arena, result);
        } else {
            TRY(allocate_output(run->diag, request, i, result));
            copy_bytes(request->outputs[i].data, result->data, tensor_bytes(result));
        }
    }
    return OK;
}

static Status run_routine(Run *run, const Routine *routine, const RunRequest *request) {
    Frame *frame = session_frame(run->session, routine);
    arena_reset(frame->heap);
    for (int i = 0; i < routine->graph->inputs.count; i++) {
        const Value *input = routine->graph->inputs.items[i];
        frame->current[input->id] = request->inputs[i] ? request->inputs[i] : input->default_value;
    }
    for (int i = 0; i < routine->stages.count; i++) {
        const Step *first = &routine->steps[routine->stages.items[i].first];
        TRY(first->kind == STEP_DYNAMIC ? run_dynamic(run, frame, first) : run_stage(run, frame, i, request));
    }
    return deliver_outputs(run, frame, request);
}

static Status run_main(void *context) {
    Run *run = context;
    return run_routine(run, run->session->program->main, run->request);
}

Status program_run(Diag *diag, Program *program, const RunRequest *request) {
    Session *session = session_acquire(program);
    if (!session) return fail_as(ERROR_MEMORY, diag, "out of memory");
    Run run = {session, request, pool_acquire(program->pool), diag, float_mode_get()};
    const Status status = catch_out_of_memory(diag, run_main, &run);
    flush_denormals(&run, false);
    pool_release(run.pool);
    session_release(session, status != ERROR_MEMORY);
    return status;
}
