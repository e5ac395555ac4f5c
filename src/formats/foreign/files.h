/* Finds the other files of a model that has several. */
#pragma once

#include "base/file.h"

/* The paths of a folder's files whose contents are recognized. If some of their names share their stem with that of
 * `beside`, which may be NULL, only those count. The stem of "net-symbol.json" or "net.pdmodel" is "net". */
Status find_files(Diag *diag, Arena *arena, const char *folder, const char *beside, bool (*recognizes)(Bytes file),
                  Paths *found);
/* For messages: "'a', 'b' and 3 more". */
const char *list_paths(Arena *arena, Paths paths);
/* The weights that the user gave, or else the one file of them beside the graph, or NULL if there is none. */
Status find_weights(Diag *diag, Arena *arena, const char *graph_path, const char *given, bool (*recognizes)(Bytes file),
                    const char **path);
