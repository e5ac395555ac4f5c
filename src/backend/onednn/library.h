/* The back end's state. */
#pragma once

#include "backend/onednn/plugin.h"

typedef struct {
    const Plugin *plugin;
    bool uses_bf16;
} Library;

static inline const Plugin *plugin_of(const void *backend_state) { return ((const Library *)backend_state)->plugin; }

/* Gives a failure of the plug-in its message. */
static inline Status check_onednn(Diag *diag, Status status, const char *action) {
    if (status == OK) return OK;
    return fail_as(status, diag, status == ERROR_MEMORY ? "oneDNN has no memory to %s" : "oneDNN failed to %s", action);
}
