/* A ZIP archive at the end of another file, as TFLite models carry their labels. */
#pragma once

#include "base/file.h"

/* From the first member to the end of the file; empty if there is no sound archive. */
Bytes zip_at_end(Bytes file);
/* A copy of such an archive whose offsets suit a file in which it lies at `start`. Empty if they would not fit. */
Bytes zip_moved(Arena *arena, Bytes archive, int64_t start);
