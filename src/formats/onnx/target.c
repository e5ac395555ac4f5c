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

/* ONNX Runtime keeps one of its own in ONNX's domain. */
static bool is_extension(const OpDef *op) { return op->domain || op == &op_MsSimplifiedLayerNormalization; }

/* Whether rules may bring the operator in. ONNX Runtime cannot run Swish past the opset that brought it. */
static bool is_offered(const OpDef *op, int64_t opset) {
    if (is_flat_softmax(op)) return opset < FIRST_WITHOUT_FLATTENING;
    if (is_extension(op) || (op->flags & OP_PRIVATE)) return false;
    return op == &op_Swish ? opset == onnx_first_opset(op->name) : opset >= onnx_first_opset(op->name);
}

/* At its own opset the source also keeps what we do not know, and what ONNX Runtime had before ONNX did. */
static bool stays_at_own_opset(const OpDef *op) {
    return (op->flags & OP_OPAQUE) || op == &op_LayerNormalization || op == &op_ThresholdedRelu || op == &op_Swish;
}

static void take_from_source(Arena *arena, OnnxTarget *t, const Graph *graph, bool is_own_opset) {
    FOR_EACH_NODE (node, graph) {
        const bool may_stay = is_extension(node->op) || (is_own_opset && stays_at_own_opset(node->op));
        if (may_stay && !(node->op->flags & OP_PRIVATE)) take(arena, t, node->op);
        for (int i = 0; i < node->body_count; i++)
            take_from_source(arena, t, node->bodies[i], is_own_opset);
    }
}

/* For a source without an opset: the usual one, unless the graph has what only a later one can express. */
static int64_t needed_opset(const Graph *graph) {
    enum { FIRST_WITH_WRAPPING = 19 };
    int64_t opset = USUAL_OPSET;
    FOR_EACH_NODE (node, graph) {
        const OpDef *op = node->op;
        if (!op->decompose && !is_extension(op) && !(op->flags & (OP_PRIVATE | OP_OPAQUE)))
            opset = max_i64(opset, min_i64(onnx_first_opset(op->name), NEWEST_OPSET));
        if (op == &op_Pad && same_text(attr_string(node->attrs, "mode", ""), "wrap"))
            opset = max_i64(opset, FIRST_WITH_WRAPPING);
        for (int i = 0; i < node->body_count; i++)
            opset = max_i64(opset, needed_opset(node->bodies[i]));
    }
    return opset;
}

Status onnx_target(Diag *diag, Module *module, int64_t opset, const Target **target) {
    const bool is_own_opset = !opset || opset == module->opset;
    if (!is_own_opset && (opset < OLDEST_ASKED_OPSET || opset > NEWEST_OPSET))
        return fail_as(ERROR_ARGUMENT, diag, "opset %" PRId64 " cannot be written; choose one from %d to %d", opset,
                       OLDEST_ASKED_OPSET, NEWEST_OPSET);
    if (is_own_opset)
        opset = module->opset ? max_i64(module->opset, OLDEST_WRITTEN_OPSET) : needed_opset(module->graph);

    OnnxTarget *t = NEW(module->arena, OnnxTarget);
    t->target = (Target){.takes = takes, .opset = opset};
    for (int i = 0; i < module->ops->count; i++)
        if (is_offered(module->ops->ops[i], opset)) take(module->arena, t, module->ops->ops[i]);
    take_from_source(module->arena, t, module->graph, is_own_opset && module->opset);
    *target = &t->target;
    return OK;
}
