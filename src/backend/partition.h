/* Divides a graph among a back end's kernels. */
#pragma once

#include "backend/backend.h"

typedef struct {
    Region *regions; /* in an order in which they can run; every node is in exactly one */
    int count;
} Partition;

/* The graph must be freshly numbered. Kernels are not offered the nodes that `is_reserved` marks by id. */
Partition partition_graph(Arena *arena, const Graph *graph, const Backend *backend, const bool *is_reserved);
