/* Lets each kernel pack its weights, copies the constants that remain, and lets go of the model's files. */
#include "base/poll.h"
#include "base/system.h"
#include "runtime/routine.h"

/* The constants that share one address: reshaped weights do. */
typedef struct {
    int64_t readers; /* the inputs that have yet to be compiled */
    size_t bytes;
    void *copy;
    bool has_moved; /* the copy stands in for it already, as for a table of embeddings that is also multiplied by */
} Storage;

typedef struct {
    Module *module;
    Program *program;
    CompileCtx kernel;
    Map storages;
    Diag *diag;
} Compiler;

typedef void (*ValueVisitor)(Compiler *compiler, Value *value);

static void visit_inputs(Compiler *compiler, const Graph *graph, ValueVisitor visit) {
    for (const Node *node = graph->first; node; node = node->next) {
        for (int i = 0; i < node->in_count; i++)
            if (node->in[i]) visit(compiler, node->in[i]);
        for (int i = 0; i < node->body_count; i++)
            visit_inputs(compiler, node->bodies[i], visit);
    }
}

static Storage *storage_of(Compiler *compiler, const Tensor *tensor) {
    Arena *arena = compiler->module->weights;
    void **slot = map_slot_pointer(arena, &compiler->storages, tensor->data);
    if (!*slot) *slot = NEW(arena, Storage);
    return *slot;
}

static void count_reader(Compiler *compiler, Value *value) {
    if (!is_const(value)) return;
    Storage *storage = storage_of(compiler, value->type.constant);
    storage->readers++;
    storage->bytes = (size_t)max_i64((int64_t)storage->bytes, (int64_t)tensor_bytes(value->type.constant));
}

typedef struct {
    char *to;
    const char *from;
    size_t bytes;
} CopyJob;

/* Pieces end at the edges of huge pages, so that no two threads wait for the same one to be cleared. */
static void copy_piece(const void *context, int64_t index, int worker) {
    (void)worker;
    const CopyJob *job = context;
    const int64_t start = index * HUGE_PAGE - (int64_t)((uintptr_t)job->to % HUGE_PAGE);
    const int64_t first = max_i64(start, 0), end = min_i64(start + HUGE_PAGE, (int64_t)job->bytes);
    if (first < end) memcpy(job->to + first, job->from + first, (size_t)(end - first));
}

static void keep(Compiler *compiler, const Tensor *tensor) {
    Storage *storage = storage_of(compiler, tensor);
    if (storage->copy) return;
    Arena *arena = compiler->module->arena;
    if (storage->bytes >= HUGE_PAGE && tensor->dtype != DT_STRING && !tensor->is_sequence) {
        const CopyJob job = {storage->copy = arena_data(arena, storage->bytes), tensor->data, storage->bytes};
        pool_run(compiler->kernel.pool, ceil_div((int64_t)job.bytes, HUGE_PAGE) + 1, copy_piece, &job);
        arena_release_pages(compiler->module->weights, tensor->data, storage->bytes);
        *map_slot_pointer(compiler->module->weights, &compiler->storages, storage->copy) = storage;
        storage->has_moved = true;
        return;
    }
    Tensor whole = *tensor;
    whole.count = (int64_t)(storage->bytes / tensor_element_size(tensor));
    storage->copy = tensor_copy(arena, &whole).data;
}

/* Each absorption stands for one reading: the step may need the same constant for something else. */
static bool take_absorbed(CompileCtx *c, const Value *value) {
    for (int i = 0; i < c->absorbed.count; i++)
        if (c->absorbed.items[i] == value) return c->absorbed.items[i] = NULL, true;
    return false;
}

/* Pages go back as soon as their last reader is done, so that the weights are never in memory twice. */
static void finish_reading(Compiler *compiler, const Node *node) {
    for (int i = 0; i < node->in_count; i++) {
        if (!is_const(node->in[i])) continue;
        const Tensor *tensor = node->in[i]->type.constant;
        if (is_literal(node->in[i]) && !take_absorbed(&compiler->kernel, node->in[i])) keep(compiler, tensor);
        Storage *storage = storage_of(compiler, tensor);
        if (--storage->readers == 0) arena_release_pages(compiler->module->weights, tensor->data, storage->bytes);
    }
}

static void point_at_copy(Compiler *compiler, Value *value) {
    const Storage *storage = is_const(value) ? map_get_pointer(&compiler->storages, value->type.constant->data) : NULL;
    if (!storage || storage->copy == value->type.constant->data) return;
    Tensor *moved = arena_copy(compiler->module->arena, value->type.constant, sizeof *moved);
    moved->data = storage->copy;
    value->type.constant = moved;
}

static void follow_moves(Compiler *compiler, const Node *node) {
    for (int i = 0; i < node->in_count; i++)
        if (is_const(node->in[i]) && storage_of(compiler, node->in[i]->type.constant)->has_moved)
            point_at_copy(compiler, node->in[i]);
}

static Routine *compile_graph(Compiler *compiler, Graph *graph) {
    Arena *arena = compiler->module->arena;
    CompileCtx *c = &compiler->kernel;
    FOR_EACH_NODE (node, graph)
        follow_moves(compiler, node); /* selectors read constants too */
    Routine *routine = routine_schedule(arena, graph, compiler->program->backend);
    routine->index = compiler->program->routine_count++;
    for (Step *step = routine->steps; step < routine->steps + routine->step_count; step++) {
        if (poll_check(compiler->diag) != OK) break;
        const Region *region = step->region;
        step->bodies = NEW_ARRAY(arena, Routine *, region->seed->body_count);
        for (int i = 0; i < region->seed->body_count; i++)
            step->bodies[i] = compile_graph(compiler, region->seed->bodies[i]);
        for (int n = 0; n < region->node_count; n++)
            follow_moves(compiler, region->nodes[n]);
        c->backend_state = region->backend->state;
        if (region->kernel->compile) step->compiled = region->kernel->compile(c, region);
        for (int n = 0; n < region->node_count; n++)
            finish_reading(compiler, region->nodes[n]);
        arena_reset(c->scratch);
        c->absorbed.count = 0;
    }
    finish_reading(compiler, graph->sink);
    return routine;
}

static void keep_defaults(Module *module) {
    for (int i = 0; i < module->graph->inputs.count; i++) {
        Value *input = module->graph->inputs.items[i];
        if (!input->default_value) continue;
        const Tensor copy = tensor_copy(module->arena, input->default_value);
        input->default_value = arena_copy(module->arena, &copy, sizeof copy);
    }
}

Status program_compile(Diag *diag, Module *module, const Backend *backend, int threads, Program **out) {
    if (threads < 1 || threads > MAX_THREADS)
        return fail_as(ERROR_ARGUMENT, diag, "the thread count is %d, but must be from 1 to %d", threads, MAX_THREADS);
    Program *program = *out = NEW(module->arena, Program);
    *program = (Program){backend, threads, pool_create(module->arena, threads)};
    arena_defer(module->arena, program_cleanup, program);

    Compiler compiler = {module,
                         program,
                         {module->arena, arena_create(module->weights), pool_acquire(program->pool), threads},
                         .diag = diag};
    graph_remove_dead(module->graph);
    visit_inputs(&compiler, module->graph, count_reader);
    keep_defaults(module);
    program->main = compile_graph(&compiler, module->graph);
    visit_inputs(&compiler, module->graph, point_at_copy);
    pool_release(compiler.kernel.pool);
    arena_destroy(module->weights);
    module->weights = NULL;
    return poll_outcome(diag);
}
