/* All that one running call writes to. A program keeps idle sessions, so that calls share nothing but the weights and
 * need no lock, and a repeated call finds its plans and its memory ready. */
#pragma once

#include "runtime/plan.h"

enum { MAX_CACHED_PLANS = 16 };

typedef struct {
    Plan *plans[MAX_CACHED_PLANS]; /* the latest first */
    int count;
    Plan *spare;     /* one whose making failed, or has begun */
    int64_t growths; /* the latest runs in a row that found no plan, and outgrew the one before */
} PlanCache;

/* One routine's share of a session. */
typedef struct {
    const Routine *routine;
    const Tensor **current; /* by value id: the inputs, and what has left its stage */
    PlanCache *caches;      /* by stage */
    Planner planner;
    Arena *arena;
    Arena *heap; /* what lives until the routine runs again */
    Arena *block_arena;
    char *block; /* the memory that all its stages use in turn */
    size_t block_bytes;
    int64_t oversized_runs;
} Frame;

typedef struct Session {
    Arena *arena;
    Program *program;
    Frame **frames; /* by routine index, made on first use */
    uint64_t random;
} Session;

/* NULL if memory is short. */
Session *session_acquire(Program *program);
/* A session that ran out of memory may be half updated, and is not kept. */
void session_release(Session *session, bool is_intact);
Frame *session_frame(Session *session, const Routine *routine);

/* The stage's plan for the current inputs, cached or new, with its offsets pointed at the frame's block. */
Status frame_plan(Diag *diag, Frame *frame, int stage, Plan **plan);
