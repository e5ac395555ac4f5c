#include "backend/onednn/onednn.h"

#include "backend/onednn/layer.h"

#include <dlfcn.h>

static const Kernel *const steps[] = {&onednn_conv_step, &onednn_matmul_step, &onednn_pool_step, &onednn_norm_step,
                                      &onednn_softmax_step};

static const char *advice_on(const char *error) {
    if (strstr(error, "libstdc++"))
        return "oneDNN needs a newer libstdc++ than this process has: set LD_PRELOAD to the libstdc++.so.6 that came "
               "with it";
    if (strstr(error, "libdnnl")) return "put the folder of oneDNN's threadpool build in LD_LIBRARY_PATH";
    return "that plug-in is built only if CMake finds oneDNN, as docs/backends.md describes";
}

/* The plug-in is found as any library is: the build gives each program a search path that holds it. */
static Status load_plugin(Diag *diag, const Plugin **plugin) {
    void *library = dlopen(PLUGIN_FILE, RTLD_NOW | RTLD_LOCAL);
    *plugin = library ? dlsym(library, PLUGIN_SYMBOL) : NULL;
    if (!*plugin) {
        const char *error = dlerror();
        return fail_as(ERROR_UNSUPPORTED, diag, "%s; %s", error, advice_on(error));
    }
    if ((*plugin)->interface != PLUGIN_INTERFACE)
        return fail_as(ERROR_UNSUPPORTED, diag, PLUGIN_FILE " comes from another version of Planish");
    return check_onednn(diag, (*plugin)->start(), "start");
}

Status onednn_backend_create(Diag *diag, Arena *arena, bool wants_bf16, const Backend *rest, const Backend **backend) {
    Library *library = NEW(arena, Library);
    TRY_IN(load_plugin(diag, &library->plugin), diag, "the back end 'onednn' cannot be loaded");
    library->uses_bf16 = wants_bf16 && library->plugin->has_bf16();
    *backend = arena_copy(arena, &(Backend){"onednn", steps, COUNT_OF(steps), library, rest}, sizeof(Backend));
    return OK;
}
