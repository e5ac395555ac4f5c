/* A framework's graph as its file has it: named operators that read and write named tensors.
 *
 * Nodes may come in any order. Where several write one name, a node reads what the last before it wrote. */
#pragma once

#include "ir/graph.h"

typedef struct ForeignGraph ForeignGraph;

typedef struct {
    const char *slot; /* the operator's name for it, which may repeat; NULL where only its position counts */
    const char *tensor;
} ForeignPort;

/* An attribute holds whichever of these forms apply. A lone number is a list of one, and a bool is 0 or 1. */
typedef struct {
    const char *name;
    int count;
    const int64_t *ints; /* if all the numbers are whole */
    const double *reals;
    const char *text;
    const void *data; /* whatever else the reader and its canonicalizers agree on */
} ForeignAttr;

typedef struct {
    const char *op, *name;
    VEC(ForeignPort) inputs, outputs;
    VEC(ForeignAttr) attrs;
    VEC(const ForeignGraph *) bodies; /* its functions or blocks, which see only their own inputs */
    VEC(const char *) after;          /* tensors that it does not read, but that must be computed first */
    bool has_effect;                  /* it is needed even if its outputs are not */
    const Type *declared;             /* of output 0, for a cut there when it cannot be converted; may be NULL */
} ForeignNode;

typedef struct {
    const char *name;   /* as users know it */
    const char *tensor; /* as nodes know it */
    Type type;          /* of an input of the main graph */
} ForeignEnd;

struct ForeignGraph {
    const char *name;
    VEC(ForeignNode *) nodes;
    VEC(ForeignEnd) inputs, outputs;
    bool keeps_unused_inputs;
};

/* None of these copies a name. */
ForeignNode *foreign_add_node(Arena *arena, ForeignGraph *graph, const char *op, const char *name);
/* A weight. Its data must live in the module's weights. */
void foreign_add_constant(Arena *arena, ForeignGraph *graph, const char *name, const Tensor *tensor);
#define FOREIGN_CONSTANT "(constant)"

/* These two copy the numbers, and fill both forms where they can. */
ForeignAttr foreign_ints_attr(Arena *arena, const char *name, Ints ints);
ForeignAttr foreign_reals_attr(Arena *arena, const char *name, const double *reals, int count);
/* NULL if there is none. For readers: canonicalizers use foreign_attr(). */
const ForeignAttr *foreign_find_attr(const ForeignNode *node, const char *name);
