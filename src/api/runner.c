/* Running. A runner owns all that a run needs, so that a repeated run allocates only the outputs that were taken. */
#include "api/api.h"
#include "base/recycler.h"

/* Where an output is written. The runner's own buffers are in no arena, since callers can take them one by one. */
typedef struct {
    void *data;
    size_t size;
    bool is_callers;
} Buffer;

struct planish_runner {
    Arena *arena;
    planish_model *model;
    Arena *run_arena; /* reset by each run */
    const planish_tensor *given;
    int given_count;
    Tensor *input_storage, *outputs;
    const Tensor **inputs;
    Buffer *buffers;
    Recycler **recyclers; /* one for each output */
    planish_tensor *results;
    bool has_results, is_profiling;
    atomic_bool is_cancelled;
    Profile profile;
    VEC(planish_step) steps;
    Map routines; /* for region_index() */
};

typedef struct {
    planish_model *model;
    planish_runner **runner;
} Creation;

/* The program has the state as further inputs and outputs. */
static int all_outputs(const planish_model *model) { return model->outputs.count + model->summary.state_count; }

static Status create_runner(Diag *diag, Arena *arena, void *context) {
    const Creation *creation = context;
    planish_model *model = creation->model;
    TRY(check_compiled(diag, model));
    planish_runner *runner = NEW(arena, planish_runner);
    runner->arena = arena;
    runner->run_arena = arena_create(arena);
    runner->profile.arena = arena_create(arena);
    runner->input_storage = NEW_ARRAY(arena, Tensor, model->inputs.count);
    runner->inputs = NEW_ARRAY(arena, const Tensor *, model->inputs.count + model->summary.state_count);
    runner->outputs = NEW_ARRAY(arena, Tensor, all_outputs(model));
    runner->buffers = NEW_ARRAY(arena, Buffer, all_outputs(model));
    runner->recyclers = NEW_ARRAY(arena, Recycler *, all_outputs(model));
    runner->results = NEW_ARRAY(arena, planish_tensor, model->outputs.count);
    atomic_init(&runner->is_cancelled, false);
    runner->model = model_retain(model);
    *creation->runner = runner;
    return OK;
}

planish_status planish_runner_create(planish_model *model, planish_runner **runner, planish_error *error) {
    *runner = NULL;
    return create_handle(create_runner, &(Creation){model, runner}, error);
}

static void release_buffer(Buffer *buffer) {
    if (!buffer->is_callers) recycler_free(buffer->data);
    *buffer = (Buffer){0};
}

void planish_runner_free(planish_runner *runner) {
    if (!runner) return;
    planish_model *model = runner->model;
    for (int i = 0; i < all_outputs(model); i++) {
        release_buffer(&runner->buffers[i]);
        recycler_close(runner->recyclers[i]);
    }
    arena_destroy(runner->arena);
    planish_model_free(model);
}

static Status place_output(Diag *diag, void *context, int output, Tensor *tensor) {
    planish_runner *runner = context;
    Buffer *buffer = &runner->buffers[output];
    const char *name = runner->model->module->graph->output_names[output];
    const size_t size = tensor_bytes(tensor);
    if (buffer->is_callers) {
        if (size > buffer->size)
            return fail_as(ERROR_ARGUMENT, diag, "output '%s' is %s%s and needs %zu bytes, but its buffer has %zu",
                           name, dtype_name(tensor->dtype), shape_text(&tensor->shape).text, size, buffer->size);
        if ((uintptr_t)buffer->data % dtype_size(tensor->dtype))
            return fail_as(ERROR_ARGUMENT, diag, "the buffer of output '%s' is not aligned to %zu bytes", name,
                           dtype_size(tensor->dtype));
    } else if (!buffer->data || size > buffer->size) {
        release_buffer(buffer);
        *buffer = (Buffer){recycler_allocate(&runner->recyclers[output], size), size};
        if (!buffer->data) return fail_as(ERROR_MEMORY, diag, "out of memory for output '%s'", name);
    }
    tensor->data = buffer->data;
    return OK;
}

static planish_step describe_step(planish_runner *runner, const StepProfile *step) {
    Arena *arena = runner->profile.arena;
    const char *const *nodes = source_names(arena, step->nodes, step->node_count);
    return (planish_step){
        *nodes ? *nodes : "", ops_text(arena, step->nodes, step->node_count),
        step->backend,        step->kernel,
        .nodes = nodes,       .region = region_index(arena, &runner->routines, runner->model->program, step->nodes[0])};
}

static void update_steps(planish_runner *runner) {
    Arena *arena = runner->profile.arena;
    for (int i = 0; i < runner->profile.steps.count; i++) {
        const StepProfile *measured = &runner->profile.steps.items[i];
        if (i == runner->steps.count) VEC_PUSH(arena, runner->steps, describe_step(runner, measured));
        planish_step *step = &runner->steps.items[i];
        step->calls = measured->calls;
        step->seconds = measured->seconds;
        step->flops = measured->flops;
        step->output = outline_tensor(&measured->output);
    }
}

static Status run(Diag *diag, void *context) {
    planish_runner *runner = context;
    planish_model *model = runner->model;
    if (runner->given_count < 0 || runner->given_count > model->inputs.count)
        return fail_as(ERROR_ARGUMENT, diag, "%d inputs were given, but the model has %d", runner->given_count,
                       model->inputs.count);
    arena_reset(runner->run_arena);
    for (int i = 0; i < model->inputs.count; i++)
        TRY(import_input(diag, runner->run_arena, &model->inputs.items[i],
                         i < runner->given_count ? &runner->given[i] : NULL, &runner->input_storage[i],
                         &runner->inputs[i]));
    state_give(model, runner->inputs + model->inputs.count);

    const RunRequest request = {.inputs = runner->inputs,
                                .outputs = runner->outputs,
                                .allocate = place_output,
                                .context = runner,
                                .arena = runner->run_arena,
                                .cancel = &runner->is_cancelled,
                                .profile = runner->is_profiling ? &runner->profile : NULL};
    TRY(program_run(diag, model->program, &request));
    for (int i = 0; i < model->outputs.count; i++)
        runner->results[i] = export_tensor(runner->run_arena, &runner->outputs[i]);
    update_steps(runner);
    return state_take(diag, model, runner->outputs + model->outputs.count);
}

planish_status planish_run(planish_runner *runner, const planish_tensor *inputs, int count, planish_error *error) {
    runner->given = inputs;
    runner->given_count = count;
    state_lock(runner->model);
    const planish_status status = guarded(run, runner, error);
    state_unlock(runner->model);
    runner->has_results = status == PLANISH_OK;
    atomic_store_explicit(&runner->is_cancelled, false, memory_order_relaxed);
    return status;
}

const planish_tensor *planish_result(const planish_runner *runner, int output) {
    return runner->has_results && planish_model_output(runner->model, output) ? &runner->results[output] : NULL;
}

static Status bind_output(Diag *diag, planish_runner *runner, int output, void *data, size_t size) {
    const planish_port *port = planish_model_output(runner->model, output);
    if (!port)
        return fail_as(ERROR_ARGUMENT, diag, "there is no output %d; the model has %d", output,
                       runner->model->outputs.count);
    if (port->is_sequence || port->dtype == PLANISH_STRING)
        return fail_as(ERROR_ARGUMENT, diag, "output '%s' is %s, which no buffer can hold", port->name, port->type);
    runner->has_results = false;
    release_buffer(&runner->buffers[output]);
    if (data) runner->buffers[output] = (Buffer){data, size, .is_callers = true};
    return OK;
}

planish_status planish_bind_output(planish_runner *runner, int output, void *buffer, size_t size,
                                   planish_error *error) {
    Diag diag;
    return report(bind_output(&diag, runner, output, buffer, size), &diag, error);
}

void *planish_take_result(planish_runner *runner, int output) {
    const planish_tensor *result = planish_result(runner, output);
    if (!result) return NULL;
    Buffer *buffer = &runner->buffers[output];
    if (buffer->is_callers || buffer->data != result->data) return NULL;
    void *data = buffer->data;
    *buffer = (Buffer){0};
    return data;
}

void planish_free(void *memory) { recycler_free(memory); }

void planish_cancel(planish_runner *runner) { atomic_store(&runner->is_cancelled, true); }

void planish_set_profiling(planish_runner *runner, bool enabled) {
    arena_reset(runner->profile.arena);
    runner->profile = (Profile){.arena = runner->profile.arena};
    memset(&runner->steps, 0, sizeof runner->steps);
    runner->routines = (Map){0};
    runner->is_profiling = enabled;
}

const planish_step *planish_profile_step(const planish_runner *runner, int index) {
    return ITEM_AT(runner->steps, index);
}
