/* The elementwise instruction that a node stands for. */
#pragma once

#include "backend/cpu/steps/step.h"

typedef struct {
    PointFunction function;
    int arity; /* it reads the node's first inputs; a binary one folds over any further ones */
} PointNode;

/* False if the kernels have none. Only the operator and its parameters count, not the types. */
bool point_node_of(const Node *node, PointNode *point);
