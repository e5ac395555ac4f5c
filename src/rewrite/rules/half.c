/* Half-precision arithmetic runs in f32, and is rounded only where something else than arithmetic reads it. */
#include "ops/math/build.h"
#include "ops/shape/packing.h"
#include "rewrite/rules/match.h"

static bool is_half(const Value *value) { return value && dtype_in(value->type.dtype, HALF_TYPES); }

/* The f32 result that this rule narrowed to the value, or NULL. A Cast that the model asks for is never skipped. */
static Value *unrounded(const Rewriter *rw, const Value *value) {
    const Node *cast = producer_if(value, &op_Cast);
    return cast && map_get_pointer(&rw->notes->narrowed, value) ? cast->in[0] : NULL;
}

static bool maps_half_tensors(const Node *node) {
    bool reads_half = false;
    for (int i = 0; i < node->in_count; i++) {
        if (node->in[i] && !is_plain_tensor(&node->in[i]->type)) return false;
        reads_half |= is_half(node->in[i]);
    }
    return reads_half && is_half(node->out[0]) && is_plain_tensor(&node->out[0]->type);
}

static Outcome widen_half(Rewriter *rw, Node *node) {
    const OpDef *op = node->op;
    if (!rw->target->runs || op->bodies || (op->flags & (OP_OPAQUE | OP_RANDOM))) return NO_MATCH;
    if (op == &op_Cast && node->out[0]->type.dtype == DT_F32 && unrounded(rw, node->in[0]))
        return rw_replace(rw, node, unrounded(rw, node->in[0]));
    if (op == &op_Cast || op == &op_BitCast || !maps_half_tensors(node)) return NO_MATCH;

    bool follows_arithmetic = false;
    for (int i = 0; i < node->in_count; i++)
        follows_arithmetic |= unrounded(rw, node->in[i]) != NULL;
    GUARD(rw, follows_arithmetic || !only_moves_elements(op), "moving halves costs less");

    Value **in = NEW_ARRAY(rw->scratch, Value *, node->in_count);
    for (int i = 0; i < node->in_count; i++) {
        in[i] = unrounded(rw, node->in[i]);
        if (!in[i] && node->in[i])
            in[i] = (op == &op_MatMul && i == 1 ? build_widened_weights : build_widened)(rw->b, node->in[i]);
    }
    Value **wide = build_like(rw->b, node, node->attrs, (Values){in, node->in_count});
    GUARD(rw, rw->b->status == OK && wide[0]->type.dtype == DT_F32, "an attribute fixes the result's type");
    Value **out = NEW_ARRAY(rw->scratch, Value *, node->out_count);
    for (int i = 0; i < node->out_count; i++) {
        out[i] = is_half(node->out[i]) ? build_cast(rw->b, wide[i], node->out[i]->type.dtype) : wide[i];
        if (out[i] != wide[i]) *map_slot_pointer(rw->notes->arena, &rw->notes->narrowed, out[i]) = out[i];
    }
    return rw_replace_all(rw, node, out);
}

/* Late, since patterns match their constants as closely as the element type allows. */
const Rule rule_widen_half = {.name = "widen-half",
                              .summary = "when running, do float16 and bfloat16 arithmetic in float32",
                              .rounds = true,
                              .is_late = true,
                              .serves_kernels = true,
                              .apply = widen_half};
