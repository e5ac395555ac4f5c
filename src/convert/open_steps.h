/* The steps of open_model() that are the same for every format. They leave retyping the nodes to it. */
#pragma once

#include "base/file.h"
#include "base/spelling.h"
#include "convert/open.h"

/* Says what a file is, given that no format recognizes it. Always fails. */
Status refuse_file(Diag *diag, Bytes file);

/* Gives the graph the inputs and outputs that the options name, and removes what they no longer need. */
Status cut_graph(Diag *diag, Arena *scratch, Graph *graph, const OpenOptions *options);
Status override_shapes(Diag *diag, Arena *scratch, Graph *graph, const OpenOptions *options);
/* Makes constants of the optional inputs that nobody means to override, or all. Returns whether there were any. */
bool freeze_weights(Arena *scratch, Graph *graph, bool freezes_all);

/* Transposes the images among the inputs and outputs of a typed graph. */
Status change_layout(Diag *diag, Arena *scratch, Graph *graph, Layout layout);

/* For messages: "'a', 'b' and 7 more". */
const char *list_names(Arena *arena, Value *const *values, int count);
/* To follow an unknown name in a message: the nearest of these, if any is near. */
Hint hint_name(const char *name, Value *const *values, int count);
/* Keeps only these of the graph's inputs, in this order. The others must have no uses. */
void set_graph_inputs(Graph *graph, Value *const *values, int count);
