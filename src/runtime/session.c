#include "runtime/session.h"

#include "base/system.h"

/* After one large input, memory goes back once this many stages in a row have needed far less. */
enum { OVERSIZED_RUNS_KEPT = 256, OVERSIZE_FACTOR = 4, OVERSIZE_FLOOR = 16 << 20 };

enum { MOST_HEADROOM = 256 << 20 };

/* Inputs that keep growing will not come back, so their plan is revised rather than kept. */
enum { GROWTHS_BEFORE_REVISING = 2 };

typedef struct {
    Arena *arena;
    Program *program;
    Session *session;
} NewSession;

static Status build_session(void *context) {
    NewSession *job = context;
    Session *session = NEW(job->arena, Session);
    const uint64_t seed = (uint64_t)(clock_seconds() * 1e9) ^ (uintptr_t)session;
    *session = (Session){job->arena, job->program, NEW_ARRAY(job->arena, Frame *, job->program->routine_count), seed};
    job->session = session;
    return OK;
}

Session *session_acquire(Program *program) {
    for (int i = 0; i < MAX_IDLE_SESSIONS; i++) {
        Session *idle = program->idle[i] ? atomic_exchange(&program->idle[i], NULL) : NULL;
        if (idle) return idle;
    }
    Diag ignored;
    NewSession job = {arena_create(NULL), program, NULL};
    if (job.arena && catch_out_of_memory(&ignored, build_session, &job) != OK) arena_destroy(job.arena);
    return job.session;
}

void session_release(Session *session, bool is_intact) {
    for (int i = 0; is_intact && i < MAX_IDLE_SESSIONS; i++)
        if (atomic_compare_exchange_strong(&session->program->idle[i], &(Session *){NULL}, session)) return;
    arena_destroy(session->arena);
}

void program_cleanup(void *context) {
    Program *program = context;
    for (int i = 0; i < MAX_IDLE_SESSIONS; i++)
        if (program->idle[i]) session_release(program->idle[i], false);
}

Frame *session_frame(Session *session, const Routine *routine) {
    if (session->frames[routine->index]) return session->frames[routine->index];
    Arena *arena = session->arena;
    const int value_count = routine->graph->value_count;
    Frame *frame = NEW(arena, Frame);
    frame->routine = routine;
    frame->current = NEW_ARRAY(arena, const Tensor *, value_count);
    frame->caches = NEW_ARRAY(arena, PlanCache, routine->stages.count);
    frame->planner = (Planner){session->program, routine, NEW_ARRAY(arena, Tensor *, value_count),
                               NEW_ARRAY(arena, int, value_count), arena_create(arena)};
    frame->heap = arena_create(arena);
    frame->arena = arena;
    return session->frames[routine->index] = frame;
}

static Status find_plan(Frame *frame, const Stage *stage, PlanCache *cache) {
    int at = 0;
    while (at < cache->count && !plan_matches(cache->plans[at], stage, frame->current))
        at++;
    const bool grows = at && at == cache->count && plan_is_outgrown(cache->plans[0], stage, frame->current);
    cache->growths = grows ? cache->growths + 1 : 0;
    if (cache->growths >= GROWTHS_BEFORE_REVISING) {
        if (plan_revise(&frame->planner, stage, frame->current, cache->plans[0])) return OK;
        cache->spare = cache->plans[0];
        memmove(cache->plans, cache->plans + 1, (size_t)--cache->count * sizeof(Plan *));
        at = cache->count;
    }
    if (at == cache->count) {
        const int64_t growths = cache->growths;
        cache->growths = 0; /* if planning fails, the first plan is no longer the last that was made */
        if (!cache->spare && cache->count == MAX_CACHED_PLANS) cache->spare = cache->plans[--cache->count];
        if (!cache->spare) {
            cache->spare = NEW(frame->arena, Plan);
            cache->spare->arena = arena_create(frame->arena);
        }
        arena_reset(cache->spare->arena);
        TRY(plan_stage(&frame->planner, stage, frame->current, cache->spare));
        at = cache->count++;
        cache->plans[at] = cache->spare;
        cache->spare = NULL;
        cache->growths = growths;
    }
    Plan *plan = cache->plans[at];
    memmove(cache->plans + 1, cache->plans, (size_t)at * sizeof(Plan *));
    cache->plans[0] = plan;
    return OK;
}

static void fit_block(Frame *frame, size_t bytes) {
    const bool is_oversized = frame->block_bytes > OVERSIZE_FLOOR && frame->block_bytes / OVERSIZE_FACTOR > bytes;
    frame->oversized_runs = is_oversized ? frame->oversized_runs + 1 : 0;
    const bool shrinks = frame->oversized_runs > (int64_t)OVERSIZED_RUNS_KEPT * frame->routine->stages.count;
    if (frame->block && bytes <= frame->block_bytes && !shrinks) return;
    /* A decoder needs a little more at every step. What is never touched costs nothing. */
    frame->block_bytes = frame->block && !shrinks ? bytes + (size_t)min_i64((int64_t)bytes / 2, MOST_HEADROOM) : bytes;
    arena_destroy(frame->block_arena);
    frame->block_arena = arena_create(frame->arena);
    frame->block = arena_data(frame->block_arena, frame->block_bytes);
}

Status frame_plan(Diag *diag, Frame *frame, int stage, Plan **out) {
    frame->planner.diag = diag;
    TRY(find_plan(frame, &frame->routine->stages.items[stage], &frame->caches[stage]));
    Plan *plan = *out = frame->caches[stage].plans[0];
    fit_block(frame, plan->offsets.peak + plan->worker_stride * (size_t)frame->planner.program->threads);
    for (int i = 0; plan->base != frame->block && i < plan->in_block.count; i++)
        plan->in_block.items[i].tensor->data = frame->block + slot_offset(plan, plan->in_block.items[i].slot);
    plan->base = frame->block;
    return OK;
}
