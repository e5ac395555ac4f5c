/* A product's constant weights in oneDNN's layouts. The first is made at load, for likely shapes. If other shapes want
 * another, it is derived once and shared by all plans. */
#pragma once

#include "backend/backend.h"
#include "backend/onednn/library.h"

typedef struct Weights Weights;

/* Whether an integer product's weights, less their zero points, are all signed bytes. */
bool weights_fit_bytes(const Node *product);
/* The layer describes the product on likely shapes, and how its weights lie in the constant. */
Weights *pack_layer_weights(CompileCtx *c, const Node *product, const Value *constant, const Layer *layer);
/* Safe for several threads at once. */
Status weights_for(Weights *weights, const Choice *choice, void **data);
