#include "backend/cpu/steps/coding.h"
#include "backend/onednn/images.h"
#include "backend/onednn/layer.h"

static bool pool_seeds(const Node *node) { return node->op == &op_MaxPool || node->op == &op_AveragePool; }
static bool counts_padding(const Node *node) { return attr_int(node->attrs, "count_include_pad", 0); }

static const char *pool_objects(const void *library, const Node *node) {
    (void)library;
    if (!is_f32(node->in[0]) && !is_bytes(node->in[0])) return "it is on neither f32 nor bytes";
    if (node->out_count > 1) return "it gives indices";
    const Ints dilations = attr_ints(node->attrs, "dilations");
    for (int i = 0; i < dilations.count; i++)
        if (dilations.items[i] > 1) return "it is dilated";
    if (counts_padding(node) && attr_int(node->attrs, "ceil_mode", 0))
        return "oneDNN would count what a window meets past the padding";
    return window_objection(node);
}

static Status plan_pool(PlanCtx *c, const Region *region, const void *compiled, const void **plan) {
    const Node *node = region->seed;
    const Shape *x = &plan_tensor(c, node->in[0])->shape;
    Layer layer = {node->op == &op_MaxPool ? LAYER_MAX_POOL
                   : counts_padding(node)  ? LAYER_PADDED_AVERAGE_POOL
                                           : LAYER_AVERAGE_POOL};
    TRY(describe_images(c->diag, node, x, last_dim(x), &layer));
    return plan_layer(c, region, compiled, &layer, plan);
}

const Kernel onednn_pool_step = {"pool",        pool_seeds, NULL,      takes_post_op,
                                 compile_layer, plan_pool,  run_layer, pool_objects};
