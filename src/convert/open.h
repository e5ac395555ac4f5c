/* From a file, in any format that Planish reads, to a typed module. */
#pragma once

#include "ir/graph.h"

typedef struct {
    const char *name; /* may be NULL for a model's only input */
    const char *spec; /* as typed: "1,3,224,224", "1x3x224x224" or "[N, 3, H, W]" */
} ShapeOption;

typedef enum { OWN_LAYOUT, LAYOUT_NHWC, LAYOUT_NCHW } Layout;

typedef struct {
    const char *path;  /* or NULL, with */
    const void *bytes; /* the caller's memory, borrowed until the module's weights are destroyed */
    size_t size;
    const ShapeOption *shapes;
    int shape_count;
    const char *const *inputs; /* cut the graph at these named tensors */
    int input_count;
    const char *const *outputs;
    int output_count;
    const char *weights, *signature; /* may be NULL; a format that has no use for one refuses it */
    bool keeps_overridable_weights;  /* the user skips `freeze-weights` */
    bool freezes_defaults;           /* every input with a default is a constant, but for state */
    Layout layout;                   /* of the inputs and outputs that are images */
    bool only_inspects;              /* nothing will run, so a graph may do without its weights */
} OpenOptions;

/* The module lives in a child of the arena. Messages name the file. */
Status open_model(Diag *diag, Arena *arena, const OpenOptions *options, Module **module);
/* Reads a file that holds one ONNX TensorProto. Its name, which may be empty, and its aligned data live in the arena.
 */
Status open_tensor(Diag *diag, Arena *arena, const char *path, const char **name, Tensor *tensor);
