#pragma once

#include "rewrite/rule.h"

/* Whether the Transpose leaves the convolutions' layout on the way to another of them, where it will cancel. */
bool will_sink_to_image_op(const Rewriter *rw, const Node *transpose);
