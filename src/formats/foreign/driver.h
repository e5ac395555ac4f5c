/* What the files of this folder share. */
#pragma once

#include "base/map.h"
#include "formats/foreign/foreign.h"

/* A tensor, as one node or input wrote it. */
typedef struct {
    const char *name;
    int node;  /* -1 for an input */
    int index; /* among that node's outputs, or the graph's inputs */
    int id;    /* below the schedule's tensor_count */
    bool is_cut, is_needed;
} Definition;

typedef struct {
    const ForeignNode *node;
    const Canonicalizer *entry; /* NULL if the operator is unknown */
    Definition **reads;         /* for its inputs, NULL if ignored or undefined; then for `after` */
    Definition *writes;
    enum { UNSEEN, OPEN, DONE } state;
    int next_read;
} Step;

/* The order in which a graph's nodes are converted. */
typedef struct {
    const ForeignGraph *graph;
    Map latest; /* names to definitions */
    Definition *inputs;
    Step *steps; /* one for each node */
    int tensor_count;
    VEC(Step *) order;
    double inlined_count; /* of the nodes in that order, with those of their bodies; it may be astronomical */
    VEC(Definition *) results;
} Schedule;

typedef struct Driver {
    Diag *diag;
    Arena *arena;
    const Dialect *dialect;
    void *context;
    Map entries;   /* operators to canonicalizers */
    Map schedules; /* of the graphs that nodes call */
    Map is_listed;
    Text unsupported;
    Map loose_axes; /* of the loops within the outermost open one, by node */
    int depth, open_loops;
    int64_t converted, inlined_count;
} Driver;

/* Links each read to its definition. */
Schedule *schedule_link(Driver *d, const ForeignGraph *graph);
/* Orders what the results and the effects need, and what that calls. Notes unsupported operators in the driver. */
Status schedule_order(Driver *d, Schedule *s);
/* Finds a tensor by the name that a user knows. */
Status schedule_find(Driver *d, const Schedule *s, const char *name, Definition **found);

/* For these two, `values` has a place for each tensor, and holds those that are built already. */
void convert_step(Driver *d, Builder *b, const Schedule *s, const Step *step, Value **values);
/* Adds the ordered nodes unconverted. */
void outline_schedule(Driver *d, Builder *b, const Schedule *s, Value **values);

/* Whether a list like Canonicalizer.harmless, which may be NULL, covers a name. `attr` is NULL for a slot. */
bool is_harmless(const char *list, const char *name, const ForeignAttr *attr);
/* Fails on what the canonicalizer left unread. */
void check_all_read(Canon *c);
