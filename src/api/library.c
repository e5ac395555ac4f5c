/* The calls that need no handle, and the way that errors leave the library. */
#include "api/api.h"
#include "base/poll.h"
#include "base/spelling.h"
#include "rewrite/rule.h"

#include <stdio.h>

_Static_assert((int)PLANISH_ERROR_MISMATCH == (int)ERROR_MISMATCH, "the statuses are numbered alike");
_Static_assert((int)PLANISH_FLOAT6_E3M2FN == (int)DT_COUNT - 1, "the element types are numbered alike");

planish_status report(Status status, const Diag *diag, planish_error *error) {
    if (status != OK && error) snprintf(error->message, sizeof error->message, "%s", diag->message);
    return (planish_status)status;
}

typedef struct {
    Status (*job)(Diag *diag, void *context);
    Diag *diag;
    void *context;
} Call;

static Status make_call(void *context) {
    const Call *call = context;
    return call->job(call->diag, call->context);
}

planish_status guarded(Status (*job)(Diag *diag, void *context), void *context, planish_error *error) {
    Diag diag;
    diag.message[0] = '\0';
    return report(catch_out_of_memory(&diag, make_call, &(Call){job, &diag, context}), &diag, error);
}

typedef struct {
    Status (*job)(Diag *diag, Arena *arena, void *context);
    Arena *arena;
    void *context;
} Creation;

static Status create(Diag *diag, void *context) {
    Creation *creation = context;
    creation->arena = arena_create(NULL);
    if (!creation->arena) return fail_as(ERROR_MEMORY, diag, "out of memory");
    return creation->job(diag, creation->arena, creation->context);
}

planish_status create_handle(Status (*job)(Diag *diag, Arena *arena, void *context), void *context,
                             planish_error *error) {
    Creation creation = {.job = job, .context = context};
    const planish_status status = guarded(create, &creation, error);
    if (status != PLANISH_OK) arena_destroy(creation.arena);
    return status;
}

void planish_set_poll(bool (*should_stop)(void *context), void *context) { poll_set(should_stop, context); }

const char *planish_version(void) { return PLANISH_VERSION; }

const char *planish_nearest_name(const char *word, const char *const *names, int count) {
    Spelling spelling = {word};
    for (int i = 0; i < count; i++)
        spelling_offer(&spelling, names[i]);
    return spelling.nearest;
}

const char *planish_dtype_name(planish_dtype dtype) { return dtype_exists(dtype) ? dtype_name((DType)dtype) : NULL; }

size_t planish_dtype_size(planish_dtype dtype) { return dtype_exists(dtype) ? dtype_size((DType)dtype) : 0; }

static bool is_rule(int index) { return index >= 0 && index < rule_count(); }

const char *planish_rule_name(int index) { return is_rule(index) ? rule_at(index)->name : NULL; }

const char *planish_rule_summary(int index) { return is_rule(index) ? rule_at(index)->summary : NULL; }

bool planish_rule_rounds(int index) { return is_rule(index) && rule_at(index)->rounds; }
