#include "backend/cpu/steps/view.h"

#include "ops/shape/transpose.h"

void perm_of(const Node *transpose, int64_t *perm) {
    Diag unused;
    transpose_perm(&unused, transpose->attrs, value_rank(transpose->in[0]), perm);
}

bool keeps_last_axis(const Node *transpose) {
    int64_t perm[MAX_RANK];
    perm_of(transpose, perm);
    const int last = value_rank(transpose->in[0]) - 1;
    return last >= 0 && perm[last] == last;
}

View input_view(const PlanCtx *c, const Region *region, const Value *value) {
    const Tensor *tensor = plan_tensor(c, value);
    if (!region_has(region, value->producer)) return (View){tensor, tensor->shape, dense_strides(&tensor->shape)};
    int64_t perm[MAX_RANK];
    perm_of(value->producer, perm);
    const Tensor *source = plan_tensor(c, value->producer->in[0]);
    return (View){source, tensor->shape, permuted_strides(&source->shape, perm)};
}

View output_view(const PlanCtx *c, const Region *region, const Value *value) {
    const Tensor *tensor = plan_tensor(c, value);
    const Node *reader = only_reader(value);
    if (!region_has(region, reader)) return (View){tensor, tensor->shape, dense_strides(&tensor->shape)};
    int64_t perm[MAX_RANK];
    perm_of(reader, perm);
    View view = {plan_tensor(c, reader->out[0]), tensor->shape};
    const Strides dense = dense_strides(&view.tensor->shape);
    for (int i = 0; i < view.shape.rank; i++)
        view.strides.of[perm[i]] = dense.of[i];
    return view;
}

Strides view_strides(const View *view, int rank) {
    Strides strides = {0};
    for (int i = 0; i < view->shape.rank; i++)
        strides.of[i + rank - view->shape.rank] = view->shape.dims[i] == 1 ? 0 : view->strides.of[i];
    return strides;
}
