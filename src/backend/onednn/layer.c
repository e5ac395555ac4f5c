#include "backend/onednn/layer.h"

#include "backend/cpu/steps/epilogue.h"

typedef struct {
    const Plugin *plugin;
    Primitive *primitive;
    const Tensor *tensors[DATA_COUNT];
    const Tensor *addend; /* which has to be in the result's memory */
    void *weights;        /* if they are packed */
} LayerPlan;

Array dense_array(DType dtype, Shape shape) { return (Array){dtype, shape, dense_strides(&shape)}; }

const void *compile_layer(CompileCtx *c, const Region *region) {
    const Node *node = region->seed;
    const LayerStep step = {node->in[0], node_input(node, 1), node_input(node, 2), .post_ops = post_ops_of(region)};
    return arena_copy(c->arena, &step, sizeof step);
}

void complete_layer(const LayerStep *step, Layer *layer) {
    const PostOps *post_ops = &step->post_ops;
    const Shape *y = &layer->y.shape;
    if (step->bias && layer->kind == LAYER_MATMUL) {
        Shape row = *y;
        for (int i = 0; i < row.rank - 1; i++)
            row.dims[i] = 1;
        layer->bias = dense_array(DT_F32, row);
    } else if (step->bias) {
        layer->bias = dense_array(DT_F32, SHAPE(y->dims[1]));
    }
    layer->y.dtype = post_ops->result->type.dtype;
    layer->post_op_count = post_ops->count;
    memcpy(layer->post_ops, post_ops->items, sizeof layer->post_ops);
}

static void release_primitive(void *context) {
    const LayerPlan *p = context;
    p->plugin->release(p->primitive);
}

static const char *name_of(Arena *arena, const Region *region, const Layer *layer, const char *method) {
    const char *type = layer->is_bf16 ? " bf16" : layer->weights.dtype == DT_I8 ? " int8" : "";
    return arena_printf(arena, "%s%s (%s)", region->kernel->name, type, method);
}

Status plan_layer(PlanCtx *c, const Region *region, const LayerStep *step, Layer *layer, const void **plan) {
    const PostOps *post_ops = &step->post_ops;
    LayerPlan *p = NEW(c->arena, LayerPlan);
    *plan = p;
    *p = (LayerPlan){plugin_of(c->backend_state), .tensors = {[DATA_X] = plan_tensor(c, step->x),
                                                              [DATA_WEIGHTS] = plan_tensor(c, step->weights),
                                                              [DATA_BIAS] = plan_tensor(c, step->bias),
                                                              [DATA_ZERO_POINT] = plan_tensor(c, step->zero_point),
                                                              [DATA_Y] = plan_tensor(c, post_ops->result)}};
    for (int i = 0; i < post_ops->count; i++)
        p->tensors[DATA_OPERANDS + i] = plan_tensor(c, post_ops->operands[i]);
    if (post_ops->items[0].spread == SPREAD_IN_PLACE) {
        p->addend = p->tensors[DATA_OPERANDS];
        offer_addend(c, region, &(EpilogueNodes){.addend = post_ops->operands[0]});
    }
    arena_defer(c->arena, release_primitive, p);

    complete_layer(step, layer);
    layer->threads = c->threads;
    Choice choice;
    const Status status = p->plugin->choose(layer, &choice);
    p->primitive = choice.primitive;
    TRY(check_onednn(c->diag, status, "find a kernel for these shapes"));
    if (step->packed)
        TRY(check_onednn(c->diag, weights_for(step->packed, &choice, &p->weights), "reorder the weights"));
    c->scratch_bytes = choice.scratch_bytes;
    c->name = name_of(c->arena, region, layer, choice.method);
    return check_onednn(c->diag, p->plugin->build(p->primitive), "build its kernel");
}

Status run_layer(const RunCtx *c, const void *plan) {
    const LayerPlan *p = plan;
    void *data[DATA_COUNT];
    for (int i = 0; i < DATA_COUNT; i++)
        data[i] = p->tensors[i] ? p->tensors[i]->data : NULL;
    if (p->weights) data[DATA_WEIGHTS] = p->weights;
    int32_t zero_point = data[DATA_ZERO_POINT] ? (int32_t)tensor_int(p->tensors[DATA_ZERO_POINT], 0) : 0;
    data[DATA_ZERO_POINT] = &zero_point;
    if (p->addend && p->addend->data != data[DATA_Y])
        copy_bytes(data[DATA_Y], p->addend->data, tensor_bytes(p->addend));
    return check_onednn(c->diag, p->plugin->run(p->primitive, (Workers){c->pool, pool_run}, data, c->scratch),
                        "run it");
}
