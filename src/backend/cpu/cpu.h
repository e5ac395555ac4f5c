/* Planish's own back end: the steps in steps/, over the kernels of one instruction set. */
#pragma once

#include "backend/backend.h"

/* Uses the best instruction set that the processor has, or the one that PLANISH_ISA names. PLANISH_PAIRED=0 or 1
 * overrides the choice of the paired GEMM. */
Status cpu_backend_create(Diag *diag, Arena *arena, bool is_fast, const Backend **backend);
