#pragma once

#include "rewrite/rule.h"

/* Whether this DequantizeLinear gives its weights to a node that will read them as codes. */
bool stays_quantized(const Node *dequantize);
