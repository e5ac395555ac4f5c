#pragma once

#include "rewrite/rule.h"

/* Whether this DequantizeLinear gives its weights to a node that will read them as bytes. */
bool stays_quantized(const Node *dequantize);
