#include "rewrite/rules/movers.h"

bool is_mover(const Node *node) {
    return node && node->op && (node->op == &op_Transpose || (node->op->flags & OP_RESHAPES));
}

Node *sole_mover(const Value *value) {
    return has_one_use(value) && is_mover(value->producer) ? value->producer : NULL;
}

int moved_axis(DimPool *pool, const Node *mover, int axis) {
    if (axis < 0) return -1;
    int64_t perm[MAX_RANK];
    const bool transposes = match_transpose(mover, perm);
    const Shape *from = &mover->in[0]->type.shape, *to = &mover->out[0]->type.shape;
    const Dim span = shape_product(pool, from, axis, from->rank);
    for (int i = 0; i < to->rank; i++)
        if (transposes
                ? perm[i] == axis
                : dim_equal(to->dims[i], from->dims[axis]) && dim_equal(shape_product(pool, to, i, to->rank), span))
            return i;
    return -1;
}

Value *build_moved(Builder *b, const Node *const *movers, int count, Value *x) {
    while (count)
        x = build_with_input(b, movers[--count], 0, x);
    return x;
}
