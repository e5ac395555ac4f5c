#include "backend/backend.h"

void compile_absorb(CompileCtx *c, const Value *constant) { VEC_PUSH(c->arena, c->absorbed, constant); }

void **compile_packing(CompileCtx *c, const Value *constant, int64_t variant) {
    compile_absorb(c, constant);
    const Tensor *tensor = constant->type.constant;
    int64_t key[3 + MAX_RANK] = {(int64_t)(uintptr_t)tensor->data, tensor->dtype, variant};
    copy_bytes(key + 3, tensor->shape.dims, (size_t)tensor->shape.rank * sizeof(Dim));
    return map_slot(c->arena, &c->packings, key, (size_t)(3 + tensor->shape.rank) * sizeof *key);
}
