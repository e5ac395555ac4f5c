/* Loading a model, and its lifetime. */
#include "api/api.h"
#include "base/cores.h"

typedef struct {
    OpenOptions source; /* its path or its bytes */
    const planish_options *options;
    bool compiles;
    planish_model **model;
} Load;

static bool skips(const planish_options *options, const char *rule) {
    for (int i = 0; i < options->skip.count; i++)
        if (same_text(options->skip.items[i], rule)) return true;
    return false;
}

OpenOptions open_options(OpenOptions open, const planish_options *options) {
    open.shapes = options->shapes.items;
    open.shape_count = options->shapes.count;
    open.inputs = options->inputs.items;
    open.input_count = options->inputs.count;
    open.outputs = options->outputs.items;
    open.output_count = options->outputs.count;
    open.weights = options->weights;
    open.signature = options->signature;
    open.layout = options->layout;
    open.keeps_overridable_weights = skips(options, "freeze-weights");
    return open;
}

static Status compile_model(Diag *diag, const char *path, const planish_options *options, planish_model *model) {
    model->summary.threads = options->threads ? options->threads : available_cores();
    model->fired = NEW_ARRAY(model->arena, int64_t, rule_count());
    const PrepareOptions prepare = {options->backend,      model->summary.threads,        options->skip.items,
                                    options->skip.count,   .is_fast = options->is_fast,   .is_bf16 = options->is_bf16,
                                    .fired = model->fired, .rewritten = &model->rewritten};
    const Status status = prepare_program(diag, model->module, &prepare, &model->program);
    if (status != OK && status != ERROR_ARGUMENT && path) diag_prefix(diag, "%s", path);
    return status;
}

static Status load(Diag *diag, Arena *arena, void *context) {
    const Load *job = context;
    const planish_options *options = job->options ? job->options : &(planish_options){0};
    planish_model *model = NEW(arena, planish_model);
    model->arena = arena;
    atomic_init(&model->references, 1);

    OpenOptions open = open_options(job->source, options);
    open.only_inspects = !job->compiles;
    TRY(open_model(diag, arena, &open, &model->module));
    describe_source(model);
    describe_origin(model);
    if (job->compiles) TRY(compile_model(diag, job->source.path, options, model));
    describe_ports(model);
    state_create(model);
    *job->model = model;
    return OK;
}

planish_status planish_load(const char *path, const planish_options *options, planish_model **model,
                            planish_error *error) {
    *model = NULL;
    return create_handle(load, &(Load){{.path = path}, options, true, model}, error);
}

planish_status planish_load_bytes(const void *bytes, size_t size, const planish_options *options, planish_model **model,
                                  planish_error *error) {
    *model = NULL;
    return create_handle(load, &(Load){{.bytes = bytes, .size = size}, options, true, model}, error);
}

planish_status planish_inspect(const char *path, const planish_options *options, planish_model **model,
                               planish_error *error) {
    *model = NULL;
    return create_handle(load, &(Load){{.path = path}, options, false, model}, error);
}

Status check_compiled(Diag *diag, const planish_model *model) {
    if (model->program) return OK;
    return fail_as(ERROR_ARGUMENT, diag, "the model was only inspected; use planish_load() to run it");
}

planish_model *model_retain(planish_model *model) {
    atomic_fetch_add(&model->references, 1);
    return model;
}

void planish_model_free(planish_model *model) {
    while (model && atomic_fetch_sub(&model->references, 1) == 1) {
        Arena *arena = model->arena;
        model = model->original;
        arena_destroy(arena);
    }
}
