/* Checks the invariants that every reader, rule and pass must keep. */
#pragma once

#include "ir/graph.h"

/* Order, use lists, ownership, captures and attributes, in bodies too, and that the types stored on each node are those
 * that its type rule gives; for a stale node, that they do not conflict with them. Fails with ERROR_INTERNAL. */
Status module_verify(Diag *diag, const Module *module);

/* True only if no value can have both types. */
bool types_conflict(const Type *a, const Type *b);
