#include "backend/backend.h"

const Node **seed_first(Arena *arena, const Region *region) {
    const Node **nodes = NEW_ARRAY(arena, const Node *, region->node_count);
    nodes[0] = region->seed;
    for (int n = 0, count = 1; n < region->node_count; n++)
        if (region->nodes[n] != region->seed) nodes[count++] = region->nodes[n];
    return nodes;
}

void compile_absorb(CompileCtx *c, const Value *constant) { VEC_PUSH(c->arena, c->absorbed, constant); }

void **compile_packing(CompileCtx *c, const Value *constant, int64_t variant) {
    compile_absorb(c, constant);
    const Tensor *tensor = constant->type.constant;
    int64_t key[3 + MAX_RANK] = {(int64_t)(uintptr_t)tensor->data, tensor->dtype, variant};
    copy_bytes(key + 3, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(Dim));
    return map_slot(c->arena, &c->packings, key, (size_t)(3 + tensor->shape.rank) * sizeof *key);
}

EvalCtx plan_evaluation(const PlanCtx *c, const Node *node) {
    const Tensor **in = NEW_ARRAY(c->arena, const Tensor *, max_i64(node->in_count, MIN_INPUT_SLOTS));
    for (int i = 0; i < node->in_count; i++)
        in[i] = plan_tensor(c, node->in[i]);
    /* The tensors of one node's outputs lie side by side. */
    return (EvalCtx){node->op, node->attrs, node->in_count, node->out_count, in, plan_tensor(c, node->out[0])};
}
