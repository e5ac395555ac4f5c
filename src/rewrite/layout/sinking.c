/* Layout assignment. Each convolution and pool goes channels-last between two Transposes, and Transposes sink through
 * the nodes that do not mind the order of axes until they meet and cancel. */
#include "rewrite/layout/sinking.h"

#include "ops/math/build.h"
#include "rewrite/layout/permute.h"

/* How many nodes a look ahead may visit, which keeps the pass linear. */
enum { LOOKAHEAD = 48 };

/* An InstanceNormalization runs well either way. */
static bool wants_channels_last(const Node *node) {
    return node->op && (node->op->flags & OP_HAS_LAYOUT) && node->op != &op_InstanceNormalization &&
           !is_channels_last(node->attrs) && node->out_count == 1 &&
           dtype_in(node->in[0]->type.dtype, BIT(DT_F32) | BYTE_TYPES) && value_rank(node->in[0]) > 2;
}

static bool is_in_channels_last(const Value *value) {
    Permutation order;
    if (!is_transposed(value, &order) || order.rank < 3) return false;
    const Permutation wanted = channels_last_order(order.rank);
    return same_permutation(&order, &wanted);
}

static Outcome go_channels_last(Rewriter *rw, Node *node) {
    if (!rw->target->channels_last || is_channels_last(node->attrs)) return NO_MATCH;
    if (node->op == &op_InstanceNormalization ? !is_in_channels_last(node->in[0]) : !wants_channels_last(node))
        return NO_MATCH;
    const Permutation order = channels_last_order(value_rank(node->in[0]));
    Value *in[] = {build_reordered(rw->b, node->in[0], &order), node_input(node, 1), node_input(node, 2),
                   node_input(node, 3)};
    const Attrs attrs = attrs_with(builder_arena(rw->b), node->attrs, int_attr("channels_last", 1));
    return rw_replace(rw, node,
                      build_restored(rw->b, build_like(rw->b, node, attrs, (Values){in, COUNT_OF(in)})[0], &order));
}

const Rule rule_channels_last = {.name = "channels-last",
                                 .summary = "run convolutions, pools and samplers with the channels as the last axis",
                                 .roots = {&op_Conv, &op_ConvInteger, &op_ConvTranspose, &op_MaxPool, &op_AveragePool,
                                           &op_InstanceNormalization, &op_GridSample, &op_RoiAlign},
                                 .is_late = true,
                                 .serves_kernels = true,
                                 .apply = go_channels_last};

static bool is_in_channels_first(const Value *value) {
    Permutation order;
    if (!is_transposed(value, &order) || order.rank < 3) return false;
    const Permutation other = channels_last_order(order.rank), wanted = permutation_of(order.rank, other.from);
    return same_permutation(&order, &wanted);
}

/* Whether the value is a Transpose out of the layout that the target's convolutions have. An ONNX model has that
 * layout already, so its Transposes are there for a reason. */
static bool leaves_layout(const Rewriter *rw, const Value *value) {
    const Module *module = rw->b->graph->module;
    if (rw->target->channels_last) return is_in_channels_last(value);
    return module->format && !module->record.size && is_in_channels_first(value);
}

static bool enters_layout(const Rewriter *rw, const Node *node) {
    if (rw->target->channels_last) return wants_channels_last(node);
    return node->op == &op_Transpose && is_in_channels_last(node->out[0]);
}

/* Whether a Transpose that sank through this node would come to a convolution or a pool. */
static bool leads_to_image_op(const Rewriter *rw, const Node *start) {
    const Node *found[LOOKAHEAD] = {start};
    for (int next = 0, count = 1, budget = LOOKAHEAD; next < count; next++)
        for (int i = 0; i < found[next]->out_count; i++)
            for (const Use *use = found[next]->out[i]->uses; use; use = use->next) {
                if (use->index == 0 && enters_layout(rw, use->user)) return true;
                if (--budget == 0) return false;
                if (use->index < reordered_inputs(use->user)) found[count++] = use->user;
            }
    return false;
}

bool will_sink_to_image_op(const Rewriter *rw, const Node *transpose) {
    return leaves_layout(rw, transpose->out[0]) && leads_to_image_op(rw, transpose);
}

/* Whether it would come to another Transpose, on a way without branches or operands that cost a Transpose. */
static bool leads_to_transpose(const Node *node, const Permutation *order) {
    for (int budget = LOOKAHEAD; budget && node->out_count == 1 && has_one_use(node->out[0]); budget--) {
        const Use *use = node->out[0]->uses;
        if (use->user->op == &op_Transpose) return true;
        node = use->user;
        const int count = reordered_inputs(node);
        if (use->index >= count || value_rank(node->out[0]) != order->rank) return false;
        for (int i = 0; i < count; i++)
            if (i != use->index && !is_const(node->in[i])) return false;
    }
    return false;
}

/* What moving a node into the order of one of its operands involves. */
typedef struct {
    bool adds_copy, adds_node; /* for some other operand */
    bool keeps_transpose;      /* one that it reads has other readers */
    bool saves_copy;
} Cost;

static Cost cost_of(const Node *node, int count, const Permutation *order) {
    Cost cost = {0};
    for (int i = 0; i < count; i++) {
        const Value *value = node->in[i];
        Permutation own;
        if (is_transposed(value, &own) && same_permutation(&own, order)) {
            cost.keeps_transpose |= !has_one_use(value);
            cost.saves_copy |= !reorders_freely(value, order);
        } else if (!is_const(value) && value_rank(value) > 0) {
            cost.adds_node = true;
            cost.adds_copy |= !reorders_freely(value, order);
        }
    }
    return cost;
}

static bool is_worth_sinking(const Rewriter *rw, const Node *node, const Value *operand, const Permutation *order,
                             Cost cost) {
    if (!cost.adds_node && !cost.keeps_transpose && leads_to_transpose(node, order)) return true;
    if (!leaves_layout(rw, operand)) return false;
    /* Going on costs nothing, and lets the node fuse into the step before it. */
    const bool grows = node->op == &op_Resize || node->op == &op_Tile;
    if (!grows && (!cost.adds_node || (!cost.adds_copy && cost.saves_copy))) return true;
    return leads_to_image_op(rw, node);
}

/* The new sizes from the source's, or NULL if one is not a product of those. */
static Value *build_spatial_size(Rewriter *rw, Value *source, Dim size) {
    if (dim_is_const(size)) return build_ints(rw->b, INTS(size));
    for (int from = 1; from < value_rank(source) - 1; from++)
        for (int to = from + 1; to < value_rank(source); to++)
            if (dim_equal(size, shape_product(rw->dims, &source->type.shape, from, to)))
                return build_extent(rw->b, source, from, to);
    return NULL;
}

/* A reshaping of the spatial axes alone. */
static Outcome sink_through_reshape(Rewriter *rw, Node *node) {
    const Shape *from = &node->in[0]->type.shape, *to = &node->out[0]->type.shape;
    if (!rw->target->channels_last || !is_in_channels_last(node->in[0]) || to->rank < 3 ||
        !dim_equal(from->dims[0], to->dims[0]) || !dim_equal(from->dims[1], to->dims[1]))
        return NO_MATCH;
    Value *source = node->in[0]->producer->in[0], *sizes[MAX_RANK];
    sizes[0] = build_extent(rw->b, source, 0, 1);
    for (int i = 2; i < to->rank; i++)
        GUARD(rw, (sizes[i - 1] = build_spatial_size(rw, source, to->dims[i])),
              "a new size is not a product of the old ones");
    sizes[to->rank - 1] = build_extent(rw->b, source, from->rank - 1, from->rank);
    const Permutation order = channels_last_order(to->rank);
    return rw_replace(rw, node,
                      build_restored(rw->b, build_reshape_to(rw->b, source, (Values){sizes, to->rank}), &order));
}

/* Otherwise reading the shape would keep the Transpose running. */
static Outcome sink_through_shape(Rewriter *rw, Node *node) {
    Permutation order;
    if (!rw->target->channels_last || !is_transposed(node->in[0], &order)) return NO_MATCH;
    const int64_t given = attr_int(node->attrs, "start", 0),
                  start = clamp_i64(given < 0 ? given + order.rank : given, 0, order.rank);
    Value *axes = build_ints(rw->b, (Ints){order.to + start, (int)node->out[0]->type.shape.dims[0]});
    return rw_replace(rw, node, EMIT(rw->b, Gather, EMIT(rw->b, Shape, node->in[0]->producer->in[0]), axes));
}

static Outcome sink_transposes(Rewriter *rw, Node *node) {
    int first = 0;
    while (first < node->in_count && !producer_if(node->in[first], &op_Transpose))
        first++;
    if (first == node->in_count) return NO_MATCH;
    if (node->op == &op_Shape) return sink_through_shape(rw, node);
    if (node->op->flags & OP_RESHAPES) return sink_through_reshape(rw, node);

    const int count = reordered_inputs(node);
    if (first >= count) return NO_MATCH;
    const int rank = value_rank(node->op->flags & OP_ELEMENTWISE ? node->out[0] : node->in[0]);
    /* Two tries find the order that is worth it, if one is; a long Concat must not try each of its operands. */
    for (int i = first, tries = 0; i < count && tries < 2; i++) {
        Permutation order;
        if (!is_transposed(node->in[i], &order) || order.rank != rank) continue;
        tries++;
        if (!is_worth_sinking(rw, node, node->in[i], &order, cost_of(node, count, &order))) continue;
        Value **out = NEW_ARRAY(builder_arena(rw->b), Value *, node->out_count);
        GUARD(rw, build_in_order(rw, node, &order, out), "the node's axes are not known, or must stay where they are");
        return rw_replace_all(rw, node, out);
    }
    return NO_MATCH;
}

const Rule rule_sink_transposes = {
    .name = "sink-transposes",
    .summary = "move a Transpose past nodes that do not mind it, toward another that cancels it",
    .is_late = true,
    .serves_kernels = true,
    .apply = sink_transposes};
