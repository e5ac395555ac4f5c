#include "rewrite/layout/permute.h"

#include "ops/math/build.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/transpose.h"

Permutation permutation_of(int rank, const int64_t *to) {
    Permutation order = {rank};
    for (int i = 0; i < rank; i++) {
        order.to[i] = to[i];
        order.from[to[i]] = i;
    }
    return order;
}

Permutation channels_last_order(int rank) {
    int64_t to[MAX_RANK];
    channels_first_perm(rank, to);
    return permutation_of(rank, to);
}

bool same_permutation(const Permutation *a, const Permutation *b) {
    return a->rank == b->rank && !memcmp(a->to, b->to, (size_t)a->rank * sizeof a->to[0]);
}

bool is_transposed(const Value *value, Permutation *order) {
    int64_t perm[MAX_RANK];
    if (!value || !match_transpose(value->producer, perm)) return false;
    *order = permutation_of(value_rank(value), perm);
    return true;
}

bool reorders_freely(const Value *value, const Permutation *order) {
    if (is_const(value)) return true;
    const Shape *shape = &value->type.shape;
    int64_t latest = -1;
    for (int i = 0; i < shape->rank; i++) {
        if (shape->dims[i] == 1) continue;
        const int64_t place = order->to[i + order->rank - shape->rank];
        if (place < latest) return false;
        latest = place;
    }
    return true;
}

Value *build_reordered(Builder *b, Value *value, const Permutation *order) {
    Permutation own;
    if (is_transposed(value, &own) && same_permutation(&own, order)) return value->producer->in[0];
    const int missing = order->rank - value_rank(value);
    if (has_one_element(value)) return value;
    int64_t axes[MAX_RANK];
    for (int i = 0; i < missing; i++)
        axes[i] = i;
    if (missing) value = EMIT(b, Unsqueeze, value, build_ints(b, (Ints){axes, missing}));
    return build_transpose(b, value, (Ints){order->from, order->rank});
}

Value *build_restored(Builder *b, Value *reordered, const Permutation *order) {
    return build_transpose(b, reordered, (Ints){order->to, order->rank});
}

/* A node on its way to another order. */
typedef struct {
    Rewriter *rw;
    const Node *node;
    const Permutation *order;
    Attrs attrs;
    Value *in[MIN_INPUT_SLOTS]; /* the first is reordered */
    uint32_t dropped;           /* the axes that the outputs lack */
} Move;

static int64_t reordered_axis(const Move *m, int64_t axis) {
    return m->order->to[axis < 0 ? axis + m->order->rank : axis];
}

static void set_attr(Move *m, Attr attr) { m->attrs = attrs_with(builder_arena(m->rw->b), m->attrs, attr); }

static int move_axis(Move *m, int64_t fallback) {
    const int axis = node_axis(m->node, fallback);
    set_attr(m, int_attr("axis", reordered_axis(m, axis)));
    return axis;
}

/* An input that lists axes, by default the first `count`. */
static bool move_axes_input(Move *m, int input, Dim count) {
    const Ints given = constant_ints(m->rw, m->in[input]);
    if (m->in[input] ? !given.items : !dim_is_const(count)) return false;
    int64_t axes[MAX_RANK];
    const int length = m->in[input] ? given.count : (int)count;
    for (int i = 0; i < length; i++)
        axes[i] = reordered_axis(m, ints_at(given, i, i));
    m->in[input] = build_ints(m->rw->b, (Ints){axes, length});
    return true;
}

/* An input that has an element for each axis, `repeats` times over. */
static void reorder_vector(Move *m, int input, int repeats) {
    if (!m->in[input] || m->in[input]->type.shape.dims[0] == 0) return;
    const int rank = m->order->rank;
    int64_t indices[2 * MAX_RANK];
    for (int i = 0; i < repeats * rank; i++)
        indices[i] = i / rank * rank + m->order->from[i % rank];
    m->in[input] = EMIT(m->rw->b, Gather, m->in[input], build_ints(m->rw->b, (Ints){indices, repeats * rank}));
}

static bool move_first_axis(Move *m) { return move_axis(m, 0) >= 0; }
static bool move_last_axis(Move *m) { return move_axis(m, -1) >= 0; }

static bool move_slice(Move *m) {
    if (value_rank(m->in[1]) != 1 || !move_axes_input(m, 3, m->in[1]->type.shape.dims[0])) return false;
    m->in[3] = build_cast(m->rw->b, m->in[3], m->in[1]->type.dtype);
    return true;
}

static bool move_pad(Move *m) {
    if (m->in[3]) return move_axes_input(m, 3, 0);
    reorder_vector(m, 1, 2);
    return true;
}

static bool move_tile(Move *m) { return reorder_vector(m, 1, 1), true; }

static bool move_resize(Move *m) {
    /* Other engines resize only the axes that are usually the spatial ones. */
    if (!m->rw->target->channels_last) return false;
    const Ints given = attr_ints(m->attrs, "axes");
    const int count = given.count ? given.count : m->order->rank;
    int64_t *axes = NEW_ARRAY(builder_arena(m->rw->b), int64_t, count);
    for (int i = 0; i < count; i++)
        axes[i] = reordered_axis(m, ints_at(given, i, i));
    set_attr(m, ints_attr("axes", (Ints){axes, count}));
    return true;
}

static bool move_gather(Move *m) {
    const int axis = move_axis(m, 0);
    if (value_rank(m->in[1]) == 0) m->dropped = BIT(axis);
    return value_rank(m->in[1]) == 0 || value_rank(m->in[1]) == 1;
}

static bool move_arg_max(Move *m) {
    const int axis = move_axis(m, 0);
    if (!attr_int(m->attrs, "keepdims", 1)) m->dropped = BIT(axis);
    return true;
}

static bool move_quantization(Move *m) {
    const Shape *scale = &m->in[1]->type.shape;
    if (scale->rank == 0 || (scale->rank == 1 && scale->dims[0] == 1)) return !attr_int(m->attrs, "block_size", 0);
    return scale->rank == 1 && dim_is_const(scale->dims[0]) && move_axis(m, 1) >= 0;
}

static bool move_reduction(Move *m) {
    Reduction reduction;
    if (!reduction_of(m->node, &reduction)) return false;
    if (!reduction.keeps_dims) m->dropped = reduction.axes;
    return !m->in[1] || move_axes_input(m, 1, 0);
}

static const struct {
    const OpDef *op;
    bool (*move)(Move *m);
} movers[] = {
    {&op_Concat, move_first_axis},
    {&op_Split, move_first_axis},
    {&op_Slice, move_slice},
    {&op_Pad, move_pad},
    {&op_Tile, move_tile},
    {&op_Resize, move_resize},
    {&op_Gather, move_gather},
    {&op_Softmax, move_last_axis},
    {&op_LogSoftmax, move_last_axis},
    {&op_LpNormalization, move_last_axis},
    {&op_ArgMax, move_arg_max},
    {&op_ArgMin, move_arg_max},
    {&op_QuantizeLinear, move_quantization},
    {&op_DequantizeLinear, move_quantization},
    {&op_ReduceMean, move_reduction},
    {&op_ReduceSum, move_reduction},
    {&op_ReduceMax, move_reduction},
    {&op_ReduceMin, move_reduction},
    {&op_ReduceL1, move_reduction},
    {&op_ReduceL2, move_reduction},
    {&op_ReduceSumSquare, move_reduction},
};

static int find_mover(const OpDef *op) {
    for (int i = 0; i < COUNT_OF(movers); i++)
        if (movers[i].op == op) return i;
    return -1;
}

int reordered_inputs(const Node *node) {
    if (!node->op || node->failure) return 0;
    const bool is_elementwise = node->op->flags & OP_ELEMENTWISE;
    if (!is_elementwise && find_mover(node->op) < 0) return 0;
    const bool has_parameters = node->op == &op_Clip || (!is_elementwise && node->op != &op_Concat);
    const int count = has_parameters ? 1 : node->in_count;
    for (int i = 0; i < node->in_count; i++)
        if (node->in[i] && !is_ranked(&node->in[i]->type)) return 0;
    return count;
}

/* The order of the axes that are left. */
static Permutation without_axes(const Permutation *order, uint32_t dropped) {
    int64_t to[MAX_RANK];
    int rank = 0;
    for (int i = 0; i < order->rank; i++) {
        if (dropped & BIT(i)) continue;
        to[rank] = order->to[i];
        for (int j = 0; j < order->rank; j++)
            to[rank] -= (dropped & BIT(j)) && order->to[j] < order->to[i];
        rank++;
    }
    return permutation_of(rank, to);
}

bool build_in_order(Rewriter *rw, const Node *node, const Permutation *order, Value **out) {
    Move m = {rw, node, order, node->attrs};
    const int count = reordered_inputs(node), mover = find_mover(node->op);
    const bool is_long = node->in_count > MIN_INPUT_SLOTS;
    Value **in = is_long ? NEW_ARRAY(builder_arena(rw->b), Value *, node->in_count) : m.in;
    for (int i = 0; i < node->in_count; i++)
        in[i] = i < count ? build_reordered(rw->b, node->in[i], order) : node->in[i];
    if (mover >= 0 && !movers[mover].move(&m)) return false;

    Value **reordered = build_like(rw->b, node, m.attrs, (Values){in, is_long ? node->in_count : MIN_INPUT_SLOTS});
    const Permutation left = without_axes(order, m.dropped);
    for (int i = 0; i < node->out_count; i++)
        out[i] = build_restored(rw->b, reordered[i], &left);
    return true;
}
