/* A file that is written under a temporary name and then renamed, so that a failure or a kill leaves the old one whole.
 * Messages give the cause, and leave naming the file to the caller. */
#pragma once

#include "base/file.h"

typedef struct Output Output;

/* Starts a file that is meant for the path. It is removed with the arena, unless it has been committed. */
Status output_create(Diag *diag, Arena *arena, const char *path, Output **output);
Status output_write(Diag *diag, Output *output, Bytes bytes);
Status output_close(Diag *diag, Output *output);

/* Where the file is until the commit: in the folder of the path. */
const char *output_staged_path(const Output *output);
/* Stages a closed file under its final name, so that others can refer to it. That name must stand for the contents: a
 * file that has it already is replaced, and then stays even without a commit. */
Status output_stage_as(Diag *diag, Output *output, const char *path);
/* Puts a closed file in place. It cannot fail after output_stage_as(). */
Status output_commit(Diag *diag, Output *output);
