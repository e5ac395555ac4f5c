/* Runs one node at a time through its operator's own evaluation. */
#pragma once

#include "backend/backend.h"

/* It claims nothing, so that everything falls through to the kernel below. */
extern const Backend reference_backend;
/* Runs any region of one node whose output shapes are known. */
extern const Kernel reference_kernel;

/* The operators that can run without being decomposed. */
bool reference_takes(const OpDef *op);
