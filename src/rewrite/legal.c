#include "base/map.h"
#include "rewrite/rewrite.h"

typedef struct {
    const Target *target;
    Map seen;
    Text list;
    int count;
} Missing;

static void collect_missing(Missing *missing, const Graph *graph) {
    FOR_EACH_NODE (node, graph) {
        for (int i = 0; i < node->body_count; i++)
            collect_missing(missing, node->bodies[i]);
        const OpDef *op = node->op;
        if (target_takes(missing->target, op) || (node->failure && op->decompose)) continue;
        void **seen = map_slot_pointer(missing->list.arena, &missing->seen, op);
        if (*seen) continue;
        *seen = node;
        missing->count++;
        text_printf(&missing->list, "\n  %s (domain %s, version %" PRId64 ")", op->name,
                    op->domain ? op->domain : "ai.onnx", op->flags & OP_OPAQUE ? op->version : graph->module->opset);
        if (node->origins.count) text_printf(&missing->list, ", first in node '%s'", node->origins.names[0]);
    }
}

Status check_legal(Diag *diag, const Module *module, const Target *target) {
    Missing missing = {.target = target, .list = text_start(module->arena)};
    collect_missing(&missing, module->graph);
    if (!missing.count) return OK;
    return fail_as(ERROR_UNSUPPORTED, diag, "the model uses %d operator%s that Planish does not support:%s",
                   missing.count, missing.count == 1 ? "" : "s", missing.list.data);
}
