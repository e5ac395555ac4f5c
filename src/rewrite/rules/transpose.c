/* Transposes that merge with their neighbours. */
#include "ops/shape/transpose.h"
#include "rewrite/layout/sinking.h"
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

/* Finds the axes [first[i], first[i + 1]) of `fine` that make up axis i of `coarse`; none where that has size 1. */
static bool group_axes(DimPool *pool, const Shape *coarse, const Shape *fine, int *first) {
    int at = 0;
    for (int i = 0; i < coarse->rank; i++) {
        first[i] = at;
        while (!dim_equal(shape_product(pool, fine, first[i], at), coarse->dims[i]))
            if (at++ == fine->rank) return false;
    }
    first[coarse->rank] = fine->rank;
    return coarse->rank > 0 && shape_product(pool, fine, at, fine->rank) == 1;
}

/* Lists the fine axes of each coarse one, taking those in the given order. */
static void list_groups(const int *first, const int64_t *order, int count, int64_t *axes) {
    for (int i = 0; i < count; i++)
        for (int axis = first[order[i]]; axis < first[order[i] + 1]; axis++)
            *axes++ = axis;
}

static void invert(const int64_t *perm, int rank, int64_t *inverse) {
    for (int i = 0; i < rank; i++)
        inverse[perm[i]] = i;
}

/* A Reshape between two Transposes goes before them if it only divides axes, and after them if it only joins some. */
static Outcome merge_across_reshape(Rewriter *rw, Node *node) {
    const Node *reshape = reshaping_producer(node->in[0]), *before = reshape ? reshape->in[0]->producer : NULL;
    int64_t inner[MAX_RANK], outer[MAX_RANK], axes[MAX_RANK] = {0}, perm[MAX_RANK];
    if (!match_transpose(before, inner) || !match_transpose(node, outer)) return NO_MATCH;
    GUARD(rw, has_one_use(node->in[0]) && has_one_use(reshape->in[0]), "others read what lies between them");
    GUARD(rw, !rw->target->runs || !will_sink_to_image_op(rw, node), "the second will cancel at a convolution");
    const Shape *from = &reshape->in[0]->type.shape, *to = &node->in[0]->type.shape;
    int first[MAX_RANK + 1];
    Value *y = NULL;
    if (group_axes(rw->dims, from, to, first)) {
        invert(inner, from->rank, perm);
        list_groups(first, perm, from->rank, axes);
        const Shape divided = shape_permute(to, axes);
        int64_t places[MAX_RANK];
        invert(axes, to->rank, places);
        for (int i = 0; i < to->rank; i++)
            perm[i] = places[outer[i]];
        if ((y = build_reshaped(rw, before->in[0], &divided))) y = build_transpose(rw->b, y, (Ints){perm, to->rank});
    } else if (group_axes(rw->dims, to, from, first)) {
        list_groups(first, outer, to->rank, axes);
        for (int i = 0; i < from->rank; i++)
            perm[i] = inner[axes[i]];
        y = build_reshaped_like(rw, build_transpose(rw->b, before->in[0], (Ints){perm, from->rank}), node);
    }
    GUARD(rw, y, "the Reshape mixes axes, or no constant gives the new shape");
    return rw_replace(rw, node, y);
}

const Rule rule_transposes_around = {.name = "transposes-around",
                                     .summary = "merge two Transposes around a Reshape that divides or joins axes",
                                     .roots = {&op_Transpose},
                                     .apply = merge_across_reshape};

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
