/* What a module holds, counted. */
#pragma once

#include "ir/graph.h"

typedef struct {
    const char *name; /* after its domain and a dot, unless that is ONNX's */
    int64_t count;
    bool is_opaque;
} OperatorCount;

typedef struct {
    VEC(OperatorCount) operators; /* the most frequent first */
    int64_t node_count, weight_bytes;
} Census;

/* Includes the bodies. The result lives in the arena, and borrows nothing from the module. */
Census take_census(Arena *arena, const Module *module);

typedef struct {
    const char *name;
    int64_t count;
} RuleCount;
typedef VEC(RuleCount) RuleCounts;

/* The rules that fired, the most frequent first, from the counts that rewriting gives. */
RuleCounts list_firings(Arena *arena, const int64_t *fired);
