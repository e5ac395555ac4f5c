/* The state that a model carries from run to run. */
#include "api/api.h"

void state_create(planish_model *model) {
    model->state = (State){0};
    for (int i = 0; i < 2 && model->summary.state_count; i++)
        model->state.arenas[i] = arena_create(model->arena);
}

void state_lock(planish_model *model) {
    if (model->summary.state_count) lock_acquire(&model->state.lock);
}

void state_unlock(planish_model *model) {
    if (model->summary.state_count) lock_release(&model->state.lock);
}

void state_give(const planish_model *model, const Tensor **inputs) {
    for (int i = 0; i < model->summary.state_count; i++)
        inputs[i] = model->state.tensors ? &model->state.tensors[i] : NULL;
}

/* The program was compiled for the first values' shapes. */
static Status check_next(Diag *diag, const Module *module, const Tensor *outputs) {
    Value *const *inputs = module->graph->inputs.items + module->graph->inputs.count - module->state_count;
    for (int i = 0; i < module->state_count; i++) {
        const Tensor *first = inputs[i]->default_value, *next = &outputs[i];
        if (next->dtype != first->dtype || !shape_equal(&next->shape, &first->shape))
            return fail_as(ERROR_UNSUPPORTED, diag, "the variable '%s' is %s%s, and cannot become %s%s",
                           inputs[i]->name, dtype_name(first->dtype), shape_text(&first->shape).text,
                           dtype_name(next->dtype), shape_text(&next->shape).text);
    }
    return OK;
}

Status state_take(Diag *diag, planish_model *model, const Tensor *outputs) {
    State *state = &model->state;
    if (!model->summary.state_count) return OK;
    TRY(check_next(diag, model->module, outputs));
    Arena *spare = state->arenas[1];
    arena_reset(spare);
    Tensor *tensors = NEW_ARRAY(spare, Tensor, model->summary.state_count);
    for (int i = 0; i < model->summary.state_count; i++)
        tensors[i] = tensor_copy(spare, &outputs[i]);
    state->tensors = tensors;
    state->arenas[1] = state->arenas[0];
    state->arenas[0] = spare;
    return OK;
}

void planish_reset(planish_model *model) {
    state_lock(model);
    model->state.tensors = NULL;
    state_unlock(model);
}

typedef struct {
    planish_model *model, **clone;
} Cloning;

static Status clone_model(Diag *diag, Arena *arena, void *context) {
    (void)diag;
    const Cloning *job = context;
    planish_model *original = job->model->original ? job->model->original : job->model;
    planish_model *clone = NEW(arena, planish_model);
    memcpy(clone, original, offsetof(planish_model, arena));
    clone->arena = arena;
    atomic_init(&clone->references, 1);
    state_create(clone);
    clone->original = model_retain(original);
    *job->clone = clone;
    return OK;
}

planish_status planish_clone(planish_model *model, planish_model **clone, planish_error *error) {
    *clone = NULL;
    return create_handle(clone_model, &(Cloning){model, clone}, error);
}
