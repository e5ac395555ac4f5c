/* NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which is that after LogSoftmax. */
#include "ops/math/build.h"
#include "ops/ops.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/operands.h"

enum { MEAN_LOSS, SUMMED_LOSS, EACH_LOSS };

static Status read_reduction(Diag *diag, Attrs attrs, int *reduction) {
    return attr_choice(diag, attrs, "reduction", "mean sum none", reduction);
}

static Status loss_infer(InferCtx *c) {
    const Shape *scores = &c->in[0]->shape;
    int reduction;
    TRY(read_reduction(c->diag, c->attrs, &reduction));
    if (scores->rank < 2) return fail(c->diag, "the input has rank %d, so it has no classes", scores->rank);
    Shape targets = *scores;
    TRY(shape_splice(c->diag, &targets, 1, 1, (Ints){0}));
    TRY(check_shape(c, 1, "the target", &targets));
    TRY(check_shape(c, 2, "the weight", &SHAPE(scores->dims[1])));
    c->out[0].shape = reduction == EACH_LOSS ? targets : SCALAR_SHAPE;
    if (c->out_count > 1) c->out[1].shape = *scores;
    return OK;
}

static Status likelihood_loss_eval(EvalCtx *c) {
    const AxisView view = axis_view(&c->in[0]->shape, 1);
    const Attr *ignored = attr_find(c->attrs, "ignore_index");
    const int64_t *targets = tensor_ints(c->scratch, c->in[1]);
    int reduction;
    TRY(read_reduction(c->diag, c->attrs, &reduction));

    double *losses = NEW_ARRAY(c->scratch, double, c->in[1]->count), total = 0, total_weight = 0;
    for (int64_t i = 0; i < c->in[1]->count; i++) {
        if (ignored && targets[i] == ignored->integer) continue;
        int64_t target;
        TRY(checked_index(c->diag, targets[i], view.length, &target));
        const int64_t at = (i / view.inner * view.length + target) * view.inner + i % view.inner;
        const double weight = c->in[2] ? tensor_real(c->in[2], target) : 1;
        losses[i] = -tensor_real(c->in[0], at) * weight;
        total += losses[i];
        total_weight += weight;
    }
    if (reduction == MEAN_LOSS) total /= total_weight;
    tensor_set_reals(&c->out[0], reduction == EACH_LOSS ? losses : &total);
    return OK;
}

static Status likelihood_loss_decompose(Builder *b, const Node *node, Value **out) {
    int reduction;
    TRY(read_reduction(b->diag, node->attrs, &reduction));
    Value *x = build_widened(b, node->in[0]), *targets = build_cast(b, node->in[1], DT_I64), *is_ignored = NULL;
    const DType dtype = x->type.dtype;
    if (attr_find(node->attrs, "ignore_index")) {
        is_ignored = EMIT(b, Equal, targets, build_int(b, attr_int(node->attrs, "ignore_index", 0)));
        targets = EMIT(b, Where, is_ignored, build_int(b, 0), targets);
    }
    Value *classes = build_ints(b, INTS(1)), *zero = build_scalar(b, dtype, 0);
    Value *picked = EMIT_WITH(b, GatherElements, ATTRS(int_attr("axis", 1)), x, EMIT(b, Unsqueeze, targets, classes));
    Value *weights = node_input(node, 2) ? EMIT(b, Gather, build_widened(b, node->in[2]), targets)
                                         : EMIT(b, Expand, build_scalar(b, dtype, 1), EMIT(b, Shape, targets));
    Value *loss = EMIT(b, Mul, EMIT(b, Neg, EMIT(b, Squeeze, picked, classes)), weights);
    if (is_ignored) {
        loss = EMIT(b, Where, is_ignored, zero, loss);
        weights = EMIT(b, Where, is_ignored, zero, weights);
    }
    if (reduction != EACH_LOSS) loss = build_reduce(b, &op_ReduceSum, loss, (Ints){0}, false);
    if (reduction == MEAN_LOSS) loss = EMIT(b, Div, loss, build_reduce(b, &op_ReduceSum, weights, (Ints){0}, false));
    out[0] = build_cast(b, loss, node->in[0]->type.dtype);
    return OK;
}

const OpDef op_NegativeLogLikelihoodLoss = {.name = "NegativeLogLikelihoodLoss",
                                            .signature = "T I T? -> T",
                                            .types = {FLOAT_TYPES},
                                            .attrs = "ignore_index:i reduction:s",
                                            .infer = loss_infer,
                                            .eval = likelihood_loss_eval,
                                            .decompose = likelihood_loss_decompose};

static Status cross_entropy_decompose(Builder *b, const Node *node, Value **out) {
    Value *logs = EMIT_WITH(b, LogSoftmax, ATTRS(int_attr("axis", 1)), node->in[0]);
    out[0] = EMIT_WITH(b, NegativeLogLikelihoodLoss, node->attrs, logs, node->in[1], node_input(node, 2));
    if (node->out_count > 1) out[1] = logs;
    return OK;
}

const OpDef op_SoftmaxCrossEntropyLoss = {.name = "SoftmaxCrossEntropyLoss",
                                          .signature = "T I T? -> T T?",
                                          .types = {FLOAT_TYPES},
                                          .attrs = "ignore_index:i reduction:s",
                                          .infer = loss_infer,
                                          .decompose = cross_entropy_decompose};
