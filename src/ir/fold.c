/* Evaluates a node at load, through the operator's reference evaluation. */
#include "ir/builder.h"

#include <math.h>

/* Small folds add up, and each may grow the one before. So all of them together give at most so many times the file's
 * size, enough for 2-bit weights to be widened, scaled and transposed, and so much more. Tiny ones are always done. */
enum { TOTAL_GROWTH = 64, TOTAL_SLACK = 256 << 20, ALWAYS_FOLDED = 1 << 10 };

static double bytes_left_in_all(const Module *module) {
    const int64_t total = TOTAL_GROWTH * module->file_bytes + max_i64(TOTAL_SLACK, module->fold_slack);
    return (double)max_i64(total - module->folded_bytes, ALWAYS_FOLDED);
}

static bool outputs_are_known(const Node *node) {
    for (int i = 0; i < node->out_count; i++)
        if (!is_const(node->out[i])) return false;
    return true;
}

static bool grows_too_much(const Node *node) {
    const Module *module = node->graph->module;
    double budget = (double)module->fold_slack;
    for (int i = 0; i < node->in_count; i++)
        if (is_const(node->in[i]))
            budget += (double)module->fold_growth * (double)tensor_bytes(node->in[i]->type.constant);
    if (!(node->op->flags & OP_RESHAPES)) budget = fmin(budget, bytes_left_in_all(module));
    for (int i = 0; i < node->out_count; i++) {
        const Type *type = &node->out[i]->type;
        if (!shape_is_static(&type->shape)) continue;
        const Dim count = shape_product(NULL, &type->shape, 0, type->shape.rank);
        if (!dim_is_const(count)) return true;
        budget -= (double)count * (double)dtype_size(type->dtype);
    }
    return budget < 0;
}

bool node_can_fold(const Node *node) {
    const OpDef *op = node->op;
    if (node->failure || op->bodies || (op->flags & OP_RANDOM)) return false;
    if (outputs_are_known(node)) return true;
    if (!op->eval && !(op->flags & OP_RESHAPES)) return false;
    for (int i = 0; i < node->in_count; i++) {
        const Value *in = node->in[i];
        if (!in || is_const(in)) continue;
        if (!input_in(op->type_inputs, i) || !is_plain_tensor(&in->type) || !shape_is_static(&in->type.shape))
            return false;
    }
    for (int i = 0; i < node->out_count; i++) {
        const Type *type = &node->out[i]->type;
        if (!is_plain_tensor(type) || !(shape_is_static(&type->shape) || (op->flags & OP_SIZES_OUTPUTS))) return false;
    }
    return !grows_too_much(node);
}

static Status evaluate(Diag *diag, Arena *scratch, const Node *node, Tensor *out) {
    Arena *weights = node->graph->module->weights;
    const Tensor **in = NEW_ARRAY(scratch, const Tensor *, max_i64(node->in_count, MIN_INPUT_SLOTS));
    for (int i = 0; i < node->in_count; i++) {
        if (!node->in[i]) continue;
        const Type *type = &node->in[i]->type;
        Tensor *described = NEW(scratch, Tensor);
        if (!type->constant) TRY(tensor_describe(diag, type->dtype, &type->shape, described));
        in[i] = type->constant ? type->constant : described;
    }
    if (node->op->flags & OP_RESHAPES) {
        TRY(tensor_describe(diag, node->out[0]->type.dtype, &node->out[0]->type.shape, out));
        out->data = in[0]->data;
        return OK;
    }
    for (int i = 0; i < node->out_count && !(node->op->flags & OP_SIZES_OUTPUTS); i++)
        TRY(tensor_allocate(diag, weights, node->out[i]->type.dtype, &node->out[i]->type.shape, &out[i]));
    return op_eval(
        &(EvalCtx){node->op, node->attrs, node->in_count, node->out_count, in, out, scratch, weights, .diag = diag});
}

Status node_fold(Diag *diag, const Node *node, Value **constants) {
    Arena *scratch = arena_create(node->graph->module->arena);
    Tensor *out = NEW_ARRAY(scratch, Tensor, node->out_count);
    const bool is_known = outputs_are_known(node);
    const Status status = is_known ? OK : evaluate(diag, scratch, node, out);
    for (int i = 0; status == OK && i < node->out_count; i++)
        constants[i] = graph_constant(node->graph, is_known ? node->out[i]->type.constant : &out[i]);
    for (int i = 0; status == OK && !is_known && !(node->op->flags & OP_RESHAPES) && i < node->out_count; i++)
        node->graph->module->folded_bytes += (int64_t)tensor_bytes(&out[i]);
    arena_destroy(scratch);
    return status;
}
