/* Holds a node to its operator's signature, so that type rules deal only with shapes. */
#pragma once

#include "ir/op.h"

/* Checks the counts and element types of the inputs, and sets those of the outputs that follow from them. */
Status signature_apply(InferCtx *c);
