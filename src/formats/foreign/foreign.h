/* Turns a framework's graph into core operators, through a table of small canonicalizers.
 *
 * A canonicalizer needs no checks between its steps: the first error sticks in the builder, and every accessor still
 * gives something harmless. An attribute or a named input that it neither reads nor declares harmless is an error. */
#pragma once

#include "formats/foreign/graph.h"
#include "ops/ops.h"

typedef struct Canonicalizer Canonicalizer;

/* What a canonicalizer sees. */
typedef struct {
    Builder *b;
    Arena *arena; /* lives until the whole model is converted */
    const ForeignNode *node;
    const Canonicalizer *entry;
    void *context; /* the reader's own */
    Value **in;    /* one for each of the node's inputs; NULL if it is ignored */
    Value **out;   /* one for each of its outputs; one that stays NULL is an error if it is needed */
    bool *is_attr_read, *is_input_read;
    struct Driver *driver;
} Canon;

struct Canonicalizer {
    const char *names; /* of the operators, separated by spaces */
    /* Gives the first output, or NULL if it set the outputs itself or failed. */
    Value *(*convert)(Canon *c);
    /* Attributes and input slots that change nothing in inference, separated by spaces. Such inputs are not computed.
     * "name=3" or "name=text" is harmless only with that value, "name=" only if empty; "pre*" matches by prefix. */
    const char *harmless;
    const OpDef *op; /* these two are for functions that several entries share */
    double variant;
    uint32_t ignored_inputs; /* bits for positions that are not computed; the highest stands for all later ones */
};

typedef struct {
    const char *name;                            /* of the framework */
    const Canonicalizer *const *tables;          /* ends with NULL, and each table with an empty entry */
    const char *harmless;                        /* for every operator */
    void (*finish)(Graph *graph, void *context); /* may be NULL; may add outputs, before dead nodes are removed */
} Dialect;

/* What the user asked of a reader. */
typedef struct ReadOptions ReadOptions;
struct ReadOptions {
    const char *path; /* of the graph's file; NULL for a model in memory */
    const char *weights, *signature;
    const char *const *inputs, *const *outputs; /* the tensors to cut at */
    int input_count, output_count;
    /* Gives the graph's inputs the user's shapes, before anything is built on them. */
    Status (*shape_inputs)(Diag *diag, Graph *graph, const ReadOptions *options);
    const void *host;
    bool only_inspects; /* zeros may stand in for missing weights, and an outline for unsupported operators */
};

/* Fills the module's empty graph with what the outputs need. Nothing in it refers to the arena. */
Status foreign_convert(Diag *diag, Arena *arena, Module *module, const ForeignGraph *graph, const Dialect *dialect,
                       const ReadOptions *options, void *context);

/* Keeps the first error. Gives a value of unknown type, so that `return foreign_fail(...)` works. */
Value *foreign_fail(Canon *c, Status status, const char *format, ...) PRINTF_LIKE(3);
#define foreign_refuse(c, ...) foreign_fail(c, ERROR_UNSUPPORTED, __VA_ARGS__)
static inline bool foreign_failed(const Canon *c) { return c->b->status != OK; }

/* Inputs by position, and by slot. Only the optional one can be NULL. */
Value *foreign_input(Canon *c, int index);
Value *foreign_optional_input(Canon *c, int index);
Values foreign_inputs(Canon *c, int from, int to);
Values foreign_slots(Canon *c, const char *slot);
/* These ignore outputs that the node does not have. */
void foreign_set_output(Canon *c, int index, Value *value);
void foreign_set_outputs(Canon *c, Values values);
void foreign_set_slot(Canon *c, const char *slot, Values values);

/* Attributes. Each marks its attribute as read, and fails if it has another form. */
const ForeignAttr *foreign_attr(Canon *c, const char *name); /* NULL if absent */
int64_t foreign_int(Canon *c, const char *name, int64_t fallback);
double foreign_real(Canon *c, const char *name, double fallback);
const char *foreign_text(Canon *c, const char *name, const char *fallback);
Ints foreign_ints(Canon *c, const char *name); /* NULL items if absent */
/* The position of a text among the space-separated choices, of which the first is the default. */
int foreign_choice(Canon *c, const char *name, const char *choices);

/* Inlines a graph, and gives its outputs. Never gives NULL values. */
Values foreign_call(Canon *c, const ForeignGraph *graph, Values arguments);
