/* Layers in oneDNN's own terms. */
#pragma once

#include "backend/onednn/plugin.h"

#include <oneapi/dnnl/dnnl.h>

#define DNNL_TRY(expression)                                                                                           \
    do {                                                                                                               \
        const dnnl_status_t tried = (expression);                                                                      \
        if (tried != dnnl_success) return tried;                                                                       \
    } while (0)

/* Zero is the empty one. */
typedef struct {
    dnnl_memory_desc_t of[DATA_COUNT]; /* as the primitive is asked to read them; NULL for what it does not */
    dnnl_post_ops_t post_ops;
    dnnl_primitive_attr_t attr;
    int arguments[DATA_COUNT]; /* oneDNN's number for each */
    dnnl_primitive_desc_t kernel;
} Description;

bool has_function(PointOp op);
dnnl_status_t describe_array(const Array *array, dnnl_memory_desc_t *desc);
/* Its kernel is the first that takes the layer. Release the description even if this fails. */
dnnl_status_t describe_layer(dnnl_engine_t engine, const Layer *layer, Description *d);
void description_release(Description *d);
