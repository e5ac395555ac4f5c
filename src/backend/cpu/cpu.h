/* Planish's own back end: the steps in steps/, over the kernels of one instruction set. */
#pragma once

#include "backend/backend.h"

/* Uses the best instruction set that the processor has, or the one that PLANISH_ISA names. */
Status cpu_backend_create(Diag *diag, Arena *arena, bool is_fast, const Backend **backend);
