/* For tests/python/random_graphs: prints the rules that fire on each given model, and the kernels that run it.
 */
#include "backend/cpu/cpu.h"
#include "convert/open.h"
#include "convert/prepare.h"
#include "formats/onnx/write.h"
#include "rewrite/rule.h"
#include "runtime/routine.h"

#include <stdio.h>

/* Well below the bounds at which the driver gives up. */
enum { MOST_FIRINGS_PER_NODE = 16, MOST_FIRINGS_IN_BODIES = 200 };

static void print_kernels(const Routine *routine) {
    for (const Step *step = routine->steps; step < routine->steps + routine->step_count; step++) {
        printf("kernel %s\n", step->region->kernel->name);
        for (int i = 0; i < step->region->seed->body_count; i++)
            print_kernels(step->bodies[i]);
    }
}

static void print_rule(void *context, const Rule *rule, const Node *root, const char *declined) {
    (void)context, (void)root;
    if (!declined) printf("rule %s\n", rule->name);
}

static Status print_reach(Diag *diag, Arena *arena, const char *path) {
    Module *module;
    TRY(open_model(diag, arena, &(OpenOptions){.path = path}, &module));
    int64_t firings_left = MOST_FIRINGS_PER_NODE * (int64_t)module->graph->node_count + MOST_FIRINGS_IN_BODIES;
    RewriteOptions options = {.trace = print_rule, .firings_left = &firings_left};
    TRY(onnx_target(diag, module, 0, &options.target));
    TRY(rewrite_module(diag, module, &options));

    TRY(open_model(diag, arena, &(OpenOptions){.path = path}, &module));
    TRY(rewrite_for_running(diag, module, options));
    if (!firings_left) return fail(diag, "%s: two rules undo each other", path);
    Program *program;
    TRY(prepare_program(diag, module, &(PrepareOptions){.threads = 1}, &program));
    print_kernels(program->main);
    return OK;
}

/* Without arguments it prints all that there are. */
static Status print_all(Diag *diag, Arena *arena) {
    const Backend *backend;
    TRY(cpu_backend_create(diag, arena, false, &backend));
    for (int i = 0; i < rule_count(); i++)
        printf("rule %s\n", rule_at(i)->name);
    for (int i = 0; i < backend->kernel_count; i++)
        printf("kernel %s\n", backend->kernels[i]->name);
    return OK;
}

int main(int argc, char **argv) {
    Diag diag;
    Arena *arena = arena_create(NULL);
    Status status = argc == 1 ? print_all(&diag, arena) : OK;
    for (int i = 1; i < argc && status == OK; i++, arena_reset(arena))
        status = print_reach(&diag, arena, argv[i]);
    if (status != OK) fprintf(stderr, "%s\n", diag.message);
    arena_destroy(arena);
    return status != OK;
}
