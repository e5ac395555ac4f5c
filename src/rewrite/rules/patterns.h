/* Patterns that stay spelled out where the target lacks their operator. The runtime that reads the file fuses them in
 * its turn, so other rules leave them whole. */
#pragma once

#include "rewrite/rule.h"

bool ends_gelu(const Node *node);
/* Whether the node is the last of a normalization, or the Mul or the Add that follows it. */
bool ends_normalization(const Node *node);
