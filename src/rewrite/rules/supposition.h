/* Asks whether a model would fail if some values had other types. Type rules are pure, so the graph is not touched. */
#pragma once

#include "rewrite/rules/match.h"

typedef struct {
    const Rewriter *rw;
    Map types;
    int nodes_left;
} Supposition;

void suppose(Supposition *s, const Value *value, Type type);
/* True only if this node or a later one is then sure to fail. */
bool leads_to_failure(Supposition *s, const Node *node);
