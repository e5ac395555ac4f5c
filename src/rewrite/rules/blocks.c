/* Finds the one operator that a Transpose between two reshapes stands for. */
#include "rewrite/rules/formula.h"

#include "ops/shape/transpose.h"

typedef struct {
    Value *x;
    const Shape *from, *inner, *to; /* before the first reshape, before the Transpose, and at the end */
    int64_t perm[MAX_RANK];
} Shuffle;

static bool match_shuffle(const Node *root, Shuffle *shuffle) {
    const Node *transpose = sole_producer(root->in[0], &op_Transpose);
    const Node *reshape = transpose ? reshaping_producer(transpose->in[0]) : NULL;
    if (!reshape || !match_transpose(transpose, shuffle->perm)) return false;
    shuffle->x = reshape->in[0];
    shuffle->from = &shuffle->x->type.shape;
    shuffle->inner = &transpose->in[0]->type.shape;
    shuffle->to = &root->out[0]->type.shape;
    return is_ranked(&shuffle->x->type);
}

/* If the first reshape only merges axes, the same Transpose on the axes that it merged. */
static bool unmerged_perm(DimPool *pool, const Shuffle *shuffle, int64_t *perm) {
    const Shape *from = shuffle->from, *inner = shuffle->inner;
    int starts[MAX_RANK + 1];
    starts[inner->rank] = from->rank;
    for (int i = inner->rank - 1; i >= 0; i--) {
        int start = i ? starts[i + 1] - 1 : 0;
        while (start >= 0 && !dim_equal(shape_product(pool, from, start, starts[i + 1]), inner->dims[i]))
            start--;
        if (start < 0) return false;
        starts[i] = start;
    }
    for (int i = 0, count = 0; i < inner->rank; i++)
        for (int axis = starts[shuffle->perm[i]]; axis < starts[shuffle->perm[i] + 1]; axis++)
            perm[count++] = axis;
    return inner->rank > 0;
}

static Outcome batched_transpose(Rewriter *rw, Node *root) {
    Shuffle shuffle;
    int64_t perm[MAX_RANK];
    if (!match_shuffle(root, &shuffle) || !unmerged_perm(rw->dims, &shuffle, perm)) return NO_MATCH;
    const Shape permuted = shape_permute(shuffle.from, perm);
    GUARD(rw, shape_equal(&permuted, shuffle.to), "the last reshape does not restore the axes");
    return rw_replace(rw, root, build_transpose(rw->b, shuffle.x, (Ints){perm, permuted.rank}));
}

/* Each has an inner shape of rank 6. */
static const struct {
    const OpDef *op;
    const char *mode;
    int64_t perm[6];
    int blocks[2], depth, height, width; /* axes of the inner shape */
} forms[] = {
    {&op_DepthToSpace, NULL, {0, 3, 4, 1, 5, 2}, {1, 2}, 3, 4, 5},
    {&op_DepthToSpace, "CRD", {0, 1, 4, 2, 5, 3}, {2, 3}, 1, 4, 5},
    {&op_SpaceToDepth, NULL, {0, 3, 5, 1, 2, 4}, {3, 5}, 1, 2, 4},
};

static Outcome pixel_shuffle(Rewriter *rw, Node *root) {
    Shuffle shuffle;
    if (!match_shuffle(root, &shuffle) || shuffle.inner->rank != 6) return NO_MATCH;
    for (int i = 0; i < COUNT_OF(forms); i++) {
        if (memcmp(shuffle.perm, forms[i].perm, sizeof forms[i].perm) != 0) continue;
        const Dim *dims = shuffle.inner->dims, block = dims[forms[i].blocks[0]];
        const Dim depth = dims[forms[i].depth], height = dims[forms[i].height], width = dims[forms[i].width];
        GUARD(rw, dim_is_const(block) && block > 1 && block == dims[forms[i].blocks[1]], "the blocks are not square");
        const Shape deep = SHAPE(dims[0], dim_mul(rw->dims, depth, dim_mul(rw->dims, block, block)), height, width);
        const Shape wide = SHAPE(dims[0], depth, dim_mul(rw->dims, height, block), dim_mul(rw->dims, width, block));
        const bool widens = forms[i].op == &op_DepthToSpace;
        GUARD(rw, shape_equal(shuffle.from, widens ? &deep : &wide) && shape_equal(shuffle.to, widens ? &wide : &deep),
              "the reshapes do more than split and join the blocks");
        const bool has_modes = target_has_opset(rw->target, 11);
        GUARD(rw, can_raise(rw, forms[i].op, shuffle.x->type.dtype) && (has_modes || !forms[i].mode),
              "the target lacks the operator");
        const Attr attrs[] = {int_attr("blocksize", block), string_attr("mode", forms[i].mode)};
        const Attrs given = {attrs, forms[i].mode ? 2 : 1};
        return rw_replace(rw, root, build_outputs(rw->b, forms[i].op, given, VALUES(shuffle.x), 1)[0]);
    }
    return NO_MATCH;
}

const Rule rule_batched_transpose = {.name = "batched-transpose",
                                     .summary =
                                         "drop the Reshapes that merge axes for a Transpose and split them again",
                                     .roots = {&op_Reshape},
                                     .apply = batched_transpose};
const Rule rule_pixel_shuffle = {.name = "pixel-shuffle",
                                 .summary = "raise DepthToSpace and SpaceToDepth",
                                 .roots = {&op_Reshape},
                                 .apply = pixel_shuffle};
