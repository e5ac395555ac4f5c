/* The tensors at which two models are compared. */
#pragma once

#include "base/map.h"
#include "ir/graph.h"

typedef struct {
    const char *name;
    int index;
    /* It feeds a discontinuous operator such as TopK or QuantizeLinear, where the least rounding may change what is
     * chosen. So it is compared, and if it agrees, both models go on from the source's value and choose alike. */
    bool is_pinned;
} Point;

typedef struct {
    VEC(Point *) all; /* the source's outputs first, in their order */
    int output_count;
    Map inner; /* the other points, by name; each names exactly one computed tensor in each model */
} Points;

/* Which of the tensors that both models name are points. */
typedef enum { FEEDERS_PINNED, ALL_COMPARED, ALL_PINNED } PointChoice;

/* The outputs, the tensors that feed a choice, and whatever else was asked for. */
Points choose_points(Arena *arena, const Module *source, const Module *result, PointChoice choice);

/* Whether the least change to an input can make an output jump. */
bool is_discontinuous(const Node *node);

/* Whether the value is a tensor that only running can tell. */
static inline bool is_computed(const Value *value) {
    return is_plain_tensor(&value->type) && !value->type.constant && !value->type.contents;
}
