/* What lies behind the public handles. */
#pragma once

#include "base/lock.h"
#include "convert/open.h"
#include "convert/prepare.h"
#include "planish.h"

typedef VEC(const char *) Names;
typedef VEC(planish_port) Ports;

/* The public lists give NULL past their ends. */
#define ITEM_AT(vec, index) ((index) >= 0 && (index) < (vec).count ? &(vec).items[index] : NULL)

typedef struct {
    const char *name;
    planish_tensor tensor;
} Feed;

struct planish_options {
    Arena *arena;
    int threads;
    const char *backend, *weights, *signature;
    VEC(ShapeOption) shapes;
    Names inputs, outputs, skip;
    int64_t opset;
    bool is_fast, is_bf16, skips_verification;
    Layout layout;
    VEC(Feed) feeds;
};

typedef struct {
    Lock lock;             /* held for a whole run */
    const Tensor *tensors; /* NULL before the first run */
    Arena *arenas[2];      /* theirs, and a spare one, so that a run that fails leaves them whole */
} State;

struct planish_model {
    Module *module;
    Program *program; /* NULL if the model was only inspected */
    planish_summary summary;
    Ports inputs, outputs;
    Map input_names, output_names; /* to the first port of each name */
    planish_header header;
    VEC(planish_file) files;
    VEC(planish_property) properties;
    VEC(planish_operator) operators;
    Census source, rewritten;
    int64_t *fired; /* by rule */
    /* A clone shares what is above, and has its own of what follows. */
    Arena *arena;
    atomic_int references;   /* held by the loader, by clones and by runners */
    planish_model *original; /* of a clone */
    State state;
};

/* Hands a status, and its message if it is a failure, to the caller. */
planish_status report(Status status, const Diag *diag, planish_error *error);
/* Runs a job that may run out of memory, and reports the outcome. */
planish_status guarded(Status (*job)(Diag *diag, void *context), void *context, planish_error *error);
/* Runs a job that builds a handle in a new root arena, which is destroyed if the job fails. */
planish_status create_handle(Status (*job)(Diag *diag, Arena *arena, void *context), void *context,
                             planish_error *error);

/* Adds to a model's path or bytes what the options say about opening it. */
OpenOptions open_options(OpenOptions open, const planish_options *options);

/* Adds a reference, which planish_model_free() drops. */
planish_model *model_retain(planish_model *model);

/* These cost nothing for a model without state. The lock must be held to give a run its state and take the next. */
void state_create(planish_model *model);
void state_lock(planish_model *model);
void state_unlock(planish_model *model);
void state_give(const planish_model *model, const Tensor **inputs);
Status state_take(Diag *diag, planish_model *model, const Tensor *outputs);

/* Fills in the summary, properties and operators, before the module is rewritten. */
void describe_source(planish_model *model);
/* Fills in the inputs and outputs, once the module is final. */
void describe_ports(planish_model *model);
planish_port describe_port(Arena *arena, const Module *module, const char *name, Type type);
/* Fills in the header and the files, before the module is compiled. */
void describe_origin(planish_model *model);
Status find_input(Diag *diag, const planish_model *model, const char *name, int *index);

/* Fills in the report's regions and back end. */
void export_regions(Arena *arena, const planish_model *model, planish_report *report);
/* The place among those regions of the one that holds the node. The cache starts zeroed, and grows in the arena. */
int region_index(Arena *arena, Map *cache, const Program *program, const Node *node);
/* What a region's nodes stand for in the model's file; ends with NULL. */
const char *const *source_names(Arena *arena, const Node *const *nodes, int count);
/* As in "Conv+Relu". */
const char *ops_text(Arena *arena, const Node *const *nodes, int count);

/* Fails for a model that was only inspected. */
Status check_compiled(Diag *diag, const planish_model *model);

/* Checks what a caller gives for an input, and views it as a Tensor. `given` is NULL for an input left out, and so is
 * *input if its default applies. Only sequences and misaligned data need the arena. */
Status import_input(Diag *diag, Arena *arena, const planish_port *port, const planish_tensor *given, Tensor *storage,
                    const Tensor **input);
/* All but the data. The view borrows the shape. */
planish_tensor outline_tensor(const Tensor *tensor);
/* The view borrows from the tensor. Only sequences need the arena. */
planish_tensor export_tensor(Arena *arena, const Tensor *tensor);
