/* A graph as the runtime holds it: all that can be decided before the input shapes are known. */
#pragma once

#include "runtime/program.h"

typedef struct Routine Routine;

typedef enum {
    STEP_KERNEL,  /* runs on a kernel, the reference one included */
    STEP_VIEW,    /* its output is its input's memory */
    STEP_PLANNED, /* small arithmetic on shapes, evaluated once for each plan */
    STEP_DYNAMIC, /* finds its output shapes as it runs */
} StepKind;

typedef struct {
    StepKind kind;
    const Region *region;
    const void *compiled;
    Routine **bodies;
} Step;

typedef struct {
    const Value *value;
    bool is_keyed_by_data; /* its elements, not just its shape, decide the plan */
} StageInput;

/* Consecutive steps whose shapes all follow from the stage's inputs, so that one plan covers them. A dynamic step is a
 * stage of its own, and has no plan. */
typedef struct {
    int first, end;
    VEC(StageInput) inputs; /* all that it reads from outside, but for constants */
} Stage;

/* Where a value's elements are. */
typedef enum {
    HOME_ELSEWHERE, /* a graph input, a constant, or the result of a planned or dynamic step */
    HOME_STAGE,     /* at a planned offset, reused once it is dead */
    HOME_RUN,       /* later stages read it, so it stays until the run ends */
    HOME_OUTPUT,    /* in the caller's memory */
} Home;

typedef struct {
    const Value *owner; /* the value itself, or the one that it is a view of */
    int step;           /* the one that gives it; -1 for an input or a constant */
    bool leaves_stage;
    /* For an owner: */
    Home home;
    int last_reader; /* a step, or the step count if it is a graph output */
    int output;      /* the graph output that it is written to, for HOME_OUTPUT */
} ValuePlace;

struct Routine {
    int index; /* among the program's routines */
    const Graph *graph;
    Step *steps;
    int step_count;
    VEC(Stage) stages;
    ValuePlace *places; /* by value id */
};

enum { MAX_IDLE_SESSIONS = 64 };

struct Program {
    const Backend *backend;
    int threads;
    Pool *pool;
    Routine *main;
    int routine_count;
    _Atomic(struct Session *) idle[MAX_IDLE_SESSIONS];
};

/* Literal constants, unlike other values whose elements happen to be known, have no step to give them at run time. */
static inline bool is_literal(const Value *value) { return !value->producer && value->index < 0; }

/* Partitions the graph, and fills in all but the steps' `compiled` and `bodies`. */
Routine *routine_schedule(Arena *arena, Graph *graph, const Backend *backend);
/* Frees the idle sessions. */
void program_cleanup(void *program);
