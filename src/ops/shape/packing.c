#include "ops/shape/packing.h"

#include "ops/math/build.h"
#include "ops/ops.h"
#include "ops/shape/transpose.h"

static bool are_many_weights(const Module *module, const Value *x, DTypeSet types) {
    return module->packs_weights && is_const(x) && !x->producer && dtype_in(x->type.dtype, types) &&
           value_rank(x) == 2 && x->type.constant->count >= MANY_WEIGHTS;
}

Value *build_transposed_weights(Builder *b, Value *x) {
    const bool folds = b->folds;
    b->folds &= !are_many_weights(b->graph->module, x, BIT(DT_F32));
    Value *transposed = build_transpose(b, x, INTS(1, 0));
    b->folds = folds;
    return transposed;
}

Value *build_widened_weights(Builder *b, Value *x) {
    const bool folds = b->folds;
    b->folds &= !are_many_weights(b->graph->module, x, HALF_TYPES);
    Value *widened = build_widened(b, x);
    b->folds = folds;
    return widened;
}

static bool turns_matrix(const Node *node) {
    return node && node->op == &op_Transpose && ints_at(attr_ints(node->attrs, "perm"), 0, 1) == 1;
}

/* A Gemm is about to become a MatMul. */
static bool is_multiplied_by(const Value *value, bool may_be_gemm) {
    const Node *reader = has_one_use(value) && value->uses->index == 1 ? value->uses->user : NULL;
    return reader && (reader->op == &op_MatMul || (may_be_gemm && reader->op == &op_Gemm && !reader->failure)) &&
           is_ranked(&reader->in[0]->type);
}

static bool is_widened(const Value *value) {
    const Node *cast = producer_if(value, &op_Cast);
    return cast && value->type.dtype == DT_F32 && has_one_use(value) &&
           are_many_weights(cast->graph->module, cast->in[0], HALF_TYPES);
}

bool is_left_to_packing(const Value *value) {
    if (is_widened(value)) {
        const Node *reader = value->uses->user;
        return turns_matrix(reader) ? is_multiplied_by(reader->out[0], false) : is_multiplied_by(value, true);
    }
    const Node *node = value->producer;
    return turns_matrix(node) && is_multiplied_by(value, false) &&
           (are_many_weights(node->graph->module, node->in[0], BIT(DT_F32)) || is_widened(node->in[0]));
}
