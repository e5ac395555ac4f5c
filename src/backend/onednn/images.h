/* Convolutions, transposed convolutions and pools on channels-last images, as layers. */
#pragma once

#include "backend/onednn/plugin.h"
#include "ir/graph.h"

/* Gives the layer its window, its input of this shape, and its result with so many channels. */
Status describe_images(Diag *diag, const Node *node, const Shape *x, Dim channels, Layer *layer);
/* Why oneDNN cannot take the window on every input that the node may meet, or NULL. */
const char *window_objection(const Node *node);
/* The input's shape, with likely sizes for the batch and the spatial axes where they are not known. */
Shape usual_image(const Node *node);
