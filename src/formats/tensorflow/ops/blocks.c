/* SpaceToBatchND and BatchToSpaceND. Around a convolution, the two are how TensorFlow writes dilation. */
#include "formats/tensorflow/ops/ops.h"

typedef struct {
    Value *x, *pads;
    Ints block;
} BatchSource;

/* Empty after an error. */
static Ints read_block(Canon *c, int rank) {
    const Ints block = foreign_known_ints(c, IN(1), "the block");
    double size = 1;
    for (int i = 0; i < block.count; i++)
        size *= block.items[i] < 1 ? 0 : (double)block.items[i];
    if (size < 1 || size > INT32_MAX || block.count >= rank || rank + block.count > MAX_RANK)
        foreign_fail(c, ERROR_MODEL, "its block does not fit its input");
    return (Ints){block.items, foreign_failed(c) ? 0 : block.count};
}

/* Pads the axes that follow the batch. */
static Value *pad_spatial(Canon *c, Value *x, Value *pairs, int count) {
    Value *all =
        EMIT(c->b, Pad, build_cast(c->b, pairs, DT_I64), build_ints(c->b, INTS(1, 0, value_rank(x) - 1 - count, 0)));
    return tf_pad(c, x, all, NULL, NULL);
}

static Value *crop_spatial(Canon *c, Value *x, Value *pairs, int count) {
    Builder *b = c->b;
    pairs = build_cast(b, pairs, DT_I64);
    Value *starts = EMIT_WITH(b, Gather, ATTRS(int_attr("axis", 1)), pairs, build_int(b, 0));
    Value *after = EMIT_WITH(b, Gather, ATTRS(int_attr("axis", 1)), pairs, build_int(b, 1));
    Value *ends = EMIT(b, Where, EMIT(b, Equal, after, build_int(b, 0)), build_int(b, INT64_MAX), EMIT(b, Neg, after));
    return EMIT(b, Slice, x, starts, ends, build_ints(b, (Ints){counted_ints(c->arena, count + 1).items + 1, count}));
}

static Value *block_size(Builder *b, Ints block) { return EMIT(b, ReduceProd, build_ints(b, block)); }

/* From [batch, rows, block rows, ..., rest] to [block rows, ..., batch, rows, ..., rest]. */
static void block_order(int count, int rank, int64_t *perm) {
    for (int i = 0; i < rank + count; i++)
        perm[i] = i < count ? 2 * i + 2 : i == count ? 0 : i <= 2 * count ? 2 * (i - count) - 1 : i;
}

static Value *space_to_batch(Canon *c) {
    Builder *b = c->b;
    const int rank = foreign_rank(c, IN(0));
    const Ints block = read_block(c, rank);
    if (foreign_failed(c)) return NULL;
    Value *x = pad_spatial(c, IN(0), IN(2), block.count), *steps = build_ints(b, block);
    Value *batch = build_extent(b, x, 0, 1), *rest = build_sizes(c->b, x, block.count + 1, rank);
    Value *rows = EMIT(b, Div, build_sizes(c->b, x, 1, block.count + 1), steps);
    Value *paired = build_reshape(b, layer_stack(c, VALUES(rows, steps), 1), INTS(-1));
    int64_t perm[MAX_RANK];
    block_order(block.count, rank, perm);
    x = build_transpose(b, build_reshape_to(b, x, VALUES(batch, paired, rest)), (Ints){perm, rank + block.count});
    x = build_reshape_to(b, x, VALUES(EMIT(b, Mul, batch, block_size(b, block)), rows, rest));
    const BatchSource source = {IN(0), IN(2), block};
    *map_slot_pointer(c->arena, &((Conversion *)c->context)->batch_sources, x) =
        arena_copy(c->arena, &source, sizeof source);
    return x;
}

static bool all_are(Ints list, int64_t number) {
    for (int i = 0; i < list.count; i++)
        if (list.items[i] != number) return false;
    return true;
}

/* `spread` has each axis's factor, and -1 for the batch. This follows it through a node; false if it cannot. */
static bool follow_spread(Canon *c, const Node *node, Shape *spread) {
    if (!is_ranked(&node->out[0]->type)) return false;
    if (node->op == &op_Transpose) {
        const Ints perm = attr_ints(node->attrs, "perm");
        if (perm.count == spread->rank) *spread = shape_permute(spread, perm.items);
        return perm.count == spread->rank;
    }
    if (node->op == &op_Conv)
        return spread->dims[0] == -1 && spread->dims[1] == 1 && !attr_find(node->attrs, "auto_pad") &&
               all_are(attr_ints(node->attrs, "pads"), 0) && all_are(attr_ints(node->attrs, "strides"), 1) &&
               all_are(attr_ints(node->attrs, "dilations"), 1);
    const bool adds = node->op == &op_Unsqueeze;
    if ((!adds && node->op != &op_Squeeze) || !is_const(node_input(node, 1)) || node->in[1]->type.constant->count != 1)
        return false;
    const int axis = foreign_axis(c, adds ? node->out[0] : node->in[0], tensor_int(node->in[1]->type.constant, 0));
    return (adds || spread->dims[axis] == 1) &&
           shape_splice(&(Diag){0}, spread, axis, !adds, adds ? INTS(1) : (Ints){0}) == OK;
}

/* Does again, with a dilated Conv, what lies between a SpaceToBatchND and this node. NULL if that is anything else. */
static Value *as_dilation(Canon *c, Ints block) {
    enum { LONGEST = 8 };
    Builder *b = c->b;
    const Node *chain[LONGEST];
    const BatchSource *source;
    int count = 0;
    for (const Value *x = IN(0); !(source = map_get_pointer(&((Conversion *)c->context)->batch_sources, x));
         x = x->producer->in[0]) {
        if (count == LONGEST || !x->producer || !node_input(x->producer, 0)) return NULL;
        chain[count++] = x->producer;
    }
    Shape spreads[LONGEST + 1], last = {value_rank(IN(0)), {-1}};
    spreads[count] = (Shape){value_rank(source->x), {-1}};
    for (int i = 1; i < MAX_RANK; i++) {
        spreads[count].dims[i] = ints_at(source->block, i - 1, 1);
        last.dims[i] = ints_at(block, i - 1, 1);
    }
    for (int i = count - 1; i >= 0; i--) {
        spreads[i] = spreads[i + 1];
        if (!follow_spread(c, chain[i], &spreads[i])) return NULL;
    }
    if (!shape_equal(&spreads[0], &last) || block.count != source->block.count || last.rank != spreads[count].rank)
        return NULL;

    /* What is padded only to be cropped again is left out. */
    Value *pads = build_cast(b, source->pads, DT_I64), *crops = build_cast(b, IN(2), DT_I64);
    Value *shared = is_const(pads) && is_const(crops) ? EMIT(b, Min, pads, crops) : build_int(b, 0);
    Value *x = pad_spatial(c, source->x, EMIT(b, Sub, pads, shared), block.count);
    for (int i = count - 1; i >= 0; i--) {
        const Attr dilations = ints_attr("dilations", (Ints){spreads[i].dims + 2, spreads[i].rank - 2});
        const Attrs attrs =
            chain[i]->op == &op_Conv ? attrs_with(c->arena, chain[i]->attrs, dilations) : chain[i]->attrs;
        x = build_like(b, chain[i], attrs, VALUES(x, node_input(chain[i], 1)))[0];
    }
    return crop_spatial(c, x, EMIT(b, Sub, crops, shared), block.count);
}

static Value *batch_to_space(Canon *c) {
    Builder *b = c->b;
    const int rank = foreign_rank(c, IN(0));
    const Ints block = read_block(c, rank);
    if (foreign_failed(c)) return NULL;
    Value *x = as_dilation(c, block), *steps = build_ints(b, block);
    if (x) return x;
    x = IN(0);
    Value *batch = EMIT(b, Div, build_extent(b, x, 0, 1), block_size(b, block));
    Value *rows = build_sizes(c->b, x, 1, block.count + 1), *rest = build_sizes(c->b, x, block.count + 1, rank);
    int64_t perm[MAX_RANK], back[MAX_RANK];
    block_order(block.count, rank, perm);
    for (int i = 0; i < rank + block.count; i++)
        back[perm[i]] = i;
    x = build_transpose(b, build_reshape_to(b, x, VALUES(steps, batch, rows, rest)), (Ints){back, rank + block.count});
    return crop_spatial(c, build_reshape_to(b, x, VALUES(batch, EMIT(b, Mul, rows, steps), rest)), IN(2), block.count);
}

const Canonicalizer tf_blocks[] = {{"BatchToSpaceND", batch_to_space}, {"SpaceToBatchND", space_to_batch}, {0}};
