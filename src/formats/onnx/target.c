/* Which operators an ONNX file may hold. */
#include "base/map.h"
#include "formats/onnx/lower.h"
#include "formats/onnx/write.h"

/* For a source that imports none of ONNX's own operators. */
enum { USUAL_OPSET = 18 };

typedef struct {
    Target target;
    Map taken; /* a set of operators */
} OnnxTarget;

static bool takes(const Target *target, const OpDef *op) {
    return map_get_pointer(&((const OnnxTarget *)target)->taken, op);
}

static void take(Arena *arena, OnnxTarget *t, const OpDef *op) { *map_slot_pointer(arena, &t->taken, op) = t; }

/* ONNX Runtime has this one in ONNX's own domain. */
static bool is_standard(const OpDef *op) {
    return !op->domain && !(op->flags & (OP_PRIVATE | OP_OPAQUE)) && op != &op_MsSimplifiedLayerNormalization;
}

/* It also had these two before ONNX did. Nothing can be said about an unknown one of ONNX's own at another opset. */
static void take_extensions(Arena *arena, OnnxTarget *t, const Graph *graph, bool is_own_opset) {
    FOR_EACH_NODE (node, graph) {
        const OpDef *op = node->op;
        const bool came_early = op == &op_LayerNormalization || op == &op_ThresholdedRelu;
        if (op->domain || op == &op_MsSimplifiedLayerNormalization ||
            (is_own_opset && (came_early || (op->flags & OP_OPAQUE))))
            take(arena, t, op);
        for (int i = 0; i < node->body_count; i++)
            take_extensions(arena, t, node->bodies[i], is_own_opset);
    }
}

Status onnx_target(Diag *diag, Module *module, int64_t opset, const Target **target) {
    const bool is_own_opset = !opset || opset == module->opset;
    if (!is_own_opset && (opset < OLDEST_ASKED_OPSET || opset > NEWEST_OPSET))
        return fail_as(ERROR_ARGUMENT, diag, "opset %" PRId64 " cannot be written; choose one from %d to %d", opset,
                       OLDEST_ASKED_OPSET, NEWEST_OPSET);
    if (is_own_opset) opset = module->opset ? max_i64(module->opset, OLDEST_WRITTEN_OPSET) : USUAL_OPSET;

    OnnxTarget *t = NEW(module->arena, OnnxTarget);
    t->target = (Target){.takes = takes, .opset = opset};
    for (int i = 0; i < module->ops->count; i++) {
        const OpDef *op = module->ops->ops[i];
        if (is_standard(op) ? onnx_first_opset(op->name) <= opset
                            : is_flat_softmax(op) && opset < FIRST_WITHOUT_FLATTENING)
            take(module->arena, t, op);
    }
    take_extensions(module->arena, t, module->graph, is_own_opset);
    *target = &t->target;
    return OK;
}
