/* What the steps on oneDNN share. Each describes its seed as a layer; the rest of planning and running is the same. */
#pragma once

#include "backend/onednn/post_ops.h"
#include "backend/onednn/weights.h"

extern const Kernel onednn_conv_step, onednn_matmul_step, onednn_pool_step, onednn_norm_step, onednn_softmax_step;

typedef struct {
    const Value *x, *weights, *bias, *zero_point; /* all but x may be NULL; the weights are if they are packed */
    Weights *packed;
    PostOps post_ops;
} LayerStep;

Array dense_array(DType dtype, Shape shape);

/* For a seed whose inputs are x, and perhaps weights and a bias, none of them packed. */
const void *compile_layer(CompileCtx *c, const Region *region);
/* Adds the bias and the post-ops to a layer that describes the seed. */
void complete_layer(const LayerStep *step, Layer *layer);
/* Completes the layer and builds its primitive. */
Status plan_layer(PlanCtx *c, const Region *region, const LayerStep *step, Layer *layer, const void **plan);
Status run_layer(const RunCtx *c, const void *plan);
