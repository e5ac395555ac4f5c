/* Options arrive as text, so that every interface shares one parser and one set of messages. */
#include "api/api.h"

#include <stdlib.h>

enum { MAX_THREAD_OPTION = 1024 };

static Status create_options(Diag *diag, Arena *arena, void *context) {
    (void)diag;
    planish_options **options = context;
    *options = NEW(arena, planish_options);
    (*options)->arena = arena;
    return OK;
}

planish_status planish_options_create(planish_options **options, planish_error *error) {
    *options = NULL;
    return create_handle(create_options, options, error);
}

void planish_options_free(planish_options *options) {
    if (options) arena_destroy(options->arena);
}

static Status set_threads(Diag *diag, planish_options *options, const char *value) {
    char *end;
    const long count = strtol(value, &end, 10);
    if (*end || count < 1 || count > MAX_THREAD_OPTION)
        return fail_as(ERROR_ARGUMENT, diag, "threads must be a number from 1 to %d, not '%s'", MAX_THREAD_OPTION,
                       value);
    options->threads = (int)count;
    return OK;
}

static Status set_backend(Diag *diag, planish_options *options, const char *value) {
    TRY(check_backend_name(diag, value));
    options->backend = value;
    return OK;
}

static Status set_precision(Diag *diag, planish_options *options, const char *value) {
    if (!same_text(value, "f32") && !same_text(value, "fast") && !same_text(value, "bf16"))
        return fail_as(ERROR_ARGUMENT, diag, "precision must be 'f32', 'fast' or 'bf16', not '%s'", value);
    options->is_bf16 = same_text(value, "bf16");
    options->is_fast = same_text(value, "fast");
    return OK;
}

static Status set_opset(Diag *diag, planish_options *options, const char *value) {
    char *end;
    const long opset = strtol(value, &end, 10);
    if (*end || opset < 1) return fail_as(ERROR_ARGUMENT, diag, "opset must be a positive number, not '%s'", value);
    options->opset = opset;
    return OK;
}

static Status set_layout(Diag *diag, planish_options *options, const char *value) {
    if (!same_text(value, "nhwc") && !same_text(value, "nchw"))
        return fail_as(ERROR_ARGUMENT, diag, "layout must be 'nhwc' or 'nchw', not '%s'", value);
    options->layout = same_text(value, "nhwc") ? LAYOUT_NHWC : LAYOUT_NCHW;
    return OK;
}

static Status set_verify(Diag *diag, planish_options *options, const char *value) {
    if (!same_text(value, "true") && !same_text(value, "false"))
        return fail_as(ERROR_ARGUMENT, diag, "verify must be 'true' or 'false', not '%s'", value);
    options->skips_verification = same_text(value, "false");
    return OK;
}

static Status add_shape(planish_options *options, const char *value) {
    const char *equals = strrchr(value, '='); /* the last one, since a name may hold any character */
    const char *name = equals ? arena_text(options->arena, value, (size_t)(equals - value)) : NULL;
    VEC_PUSH(options->arena, options->shapes, (ShapeOption){name, equals ? equals + 1 : value});
    return OK;
}

static Status add_name(Arena *arena, Names *names, const char *name) {
    VEC_PUSH(arena, *names, name);
    return OK;
}

static Status add_skip(Diag *diag, planish_options *options, const char *rule) {
    TRY(find_rule(diag, rule, &(int){0}));
    return add_name(options->arena, &options->skip, rule);
}

typedef struct {
    planish_options *options;
    const char *key, *value;
} Setting;

static Status set_option(Diag *diag, void *context) {
    const Setting *setting = context;
    planish_options *options = setting->options;
    const char *key = setting->key, *value = arena_strdup(options->arena, setting->value);
    if (same_text(key, "threads")) return set_threads(diag, options, value);
    if (same_text(key, "backend")) return set_backend(diag, options, value);
    if (same_text(key, "precision")) return set_precision(diag, options, value);
    if (same_text(key, "opset")) return set_opset(diag, options, value);
    if (same_text(key, "layout")) return set_layout(diag, options, value);
    if (same_text(key, "verify")) return set_verify(diag, options, value);
    if (same_text(key, "shape")) return add_shape(options, value);
    if (same_text(key, "input")) return add_name(options->arena, &options->inputs, value);
    if (same_text(key, "output")) return add_name(options->arena, &options->outputs, value);
    if (same_text(key, "skip")) return add_skip(diag, options, value);
    if (same_text(key, "weights")) return options->weights = value, OK;
    if (same_text(key, "signature")) return options->signature = value, OK;
    return fail_as(ERROR_ARGUMENT, diag, "there is no option '%s'", key);
}

planish_status planish_options_set(planish_options *options, const char *key, const char *value, planish_error *error) {
    return guarded(set_option, &(Setting){options, key, value}, error);
}

typedef struct {
    planish_options *options;
    Feed feed;
} Feeding;

static Status add_feed(Diag *diag, void *context) {
    (void)diag;
    const Feeding *feeding = context;
    planish_options *options = feeding->options;
    VEC_PUSH(options->arena, options->feeds,
             (Feed){arena_strdup(options->arena, feeding->feed.name), feeding->feed.tensor});
    return OK;
}

planish_status planish_options_feed(planish_options *options, const char *name, const planish_tensor *tensor,
                                    planish_error *error) {
    return guarded(add_feed, &(Feeding){options, {name, *tensor}}, error);
}
