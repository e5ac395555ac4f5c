#include "rewrite/rules/statistic.h"

#include "ops/reduce/reduce.h"

enum { MAX_RESHAPES = 4 };

Value *before_reshapes(Value *value) {
    for (int i = 0; i < MAX_RESHAPES && reshaping_producer(value); i++)
        value = value->producer->in[0];
    return value;
}

bool match_reduction(Value *value, const OpDef *op, Statistic *statistic) {
    const Node *node = producer_if(before_reshapes(value), op);
    Reduction reduction;
    if (!node || !reduction_of(node, &reduction)) return false;
    *statistic = (Statistic){node->in[0], reduction.axes};
    return reduction.axes != 0;
}

bool match_mean(Value *value, Statistic *mean, double *scale) {
    const Line line = line_of(before_reshapes(value));
    *scale = line.slope;
    if (line.offset != 0) return false;
    const Node *pool = producer_if(before_reshapes(line.x), &op_GlobalAveragePool);
    if (pool && value_rank(pool->in[0]) > 2 && !is_channels_last(pool->attrs)) {
        *mean = (Statistic){pool->in[0], BIT(value_rank(pool->in[0])) - BIT(2)};
        return true;
    }
    if (match_reduction(line.x, &op_ReduceMean, mean)) return true;
    if (!match_reduction(line.x, &op_ReduceSum, mean)) return false;
    const Shape *shape = &mean->x->type.shape;
    for (int i = 0; i < shape->rank; i++) {
        if (!(mean->axes & BIT(i))) continue;
        if (!dim_is_const(shape->dims[i])) return false;
        *scale *= (double)shape->dims[i];
    }
    return true;
}

bool lines_up(const Value *value, Statistic statistic) {
    const Shape kept = reduced_shape(&statistic.x->type.shape, (Reduction){statistic.axes, .keeps_dims = true});
    const Shape *shape = &value->type.shape;
    const int missing = kept.rank - shape->rank;
    if (!is_ranked(&value->type) || missing < 0) return false;
    for (int i = 0; i < kept.rank; i++)
        if (!dim_equal(kept.dims[i], i < missing ? 1 : shape->dims[i - missing])) return false;
    return true;
}
