/* The back end on oneDNN. Its steps select nodes and describe them as layers, which the plug-in runs. */
#pragma once

#include "backend/backend.h"

/* Loads the plug-in, for the rest of the process. `rest` runs what oneDNN does not. */
Status onednn_backend_create(Diag *diag, Arena *arena, bool wants_bf16, const Backend *rest, const Backend **backend);
