/* Transposes that merge with their neighbours. */
#include "ops/shape/transpose.h"
#include "rewrite/rules/reshape.h"

enum { MAX_SHUFFLED = 4096 };

static Outcome merge_transposes(Rewriter *rw, Node *node) {
    const Node *first = node->in[0]->producer;
    int64_t inner[MAX_RANK], perm[MAX_RANK];
    if (!match_transpose(first, inner) || !match_transpose(node, perm)) return NO_MATCH;
    const int rank = value_rank(node->in[0]);
    for (int i = 0; i < rank; i++)
        perm[i] = inner[perm[i]];
    return rw_replace(rw, node, build_transpose(rw->b, first->in[0], (Ints){perm, rank}));
}

const Rule rule_transpose_pair = {.name = "transpose-pair",
                                  .summary = "merge two Transposes into one, or none",
                                  .roots = {&op_Transpose},
                                  .apply = merge_transposes};

/* The axis of `whole` that axes `at` and `at + 1` of `split` make up, or -1. */
static int divided_axis(DimPool *pool, const Shape *whole, const Shape *split, int at) {
    const Dim outer = shape_product(pool, split, 0, at), size = shape_product(pool, split, at, at + 2);
    for (int axis = 0; axis < whole->rank; axis++)
        if (dim_equal(whole->dims[axis], size) && dim_equal(shape_product(pool, whole, 0, axis), outer)) return axis;
    return -1;
}

/* Reshape(Transpose(Reshape(x))), which splits an axis in two, swaps them and joins them  =>  Gather(x) */
static Outcome gather_shuffle(Rewriter *rw, Node *node) {
    const Node *swap = node->in[0]->producer;
    int64_t perm[MAX_RANK];
    if (!match_transpose(swap, perm) || !reshaping_producer(swap->in[0])) return NO_MATCH;
    Value *x = swap->in[0]->producer->in[0];
    if (!has_type_of(x, node->out[0])) return NO_MATCH;
    const Shape *split = &swap->in[0]->type.shape;
    int moved = 0, at = 0;
    for (int i = split->rank - 1; i >= 0; i--)
        if (perm[i] != i) moved++, at = i;
    const int axis = moved == 2 && perm[at] == at + 1 ? divided_axis(rw->dims, &x->type.shape, split, at) : -1;
    GUARD(rw, axis >= 0, "more than one axis is involved");
    const Dim size = x->type.shape.dims[axis];
    GUARD(rw, dim_is_const(size) && size <= MAX_SHUFFLED, "the axis is dynamic or long");
    GUARD(rw, has_one_use(node->in[0]), "others read the Transpose");

    const int64_t groups = split->dims[at], members = split->dims[at + 1];
    int64_t *order = NEW_ARRAY(rw->scratch, int64_t, size);
    for (int64_t i = 0; i < size; i++)
        order[i] = i % groups * members + i / groups;
    Value *indices = build_ints(rw->b, (Ints){order, (int)size});
    return rw_replace(rw, node, EMIT_WITH(rw->b, Gather, ATTRS(int_attr("axis", axis)), x, indices));
}

const Rule rule_channel_shuffle = {.name = "channel-shuffle",
                                   .summary =
                                       "turn a Reshape, Transpose and Reshape that shuffle one axis into a Gather",
                                   .roots = {&op_Reshape},
                                   .apply = gather_shuffle};
