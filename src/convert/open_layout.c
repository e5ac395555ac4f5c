/* An input or output is an image if it has four axes, and its channels can be traced to a convolution or a pool. */
#include "convert/open_steps.h"
#include "ops/ops.h"
#include "ops/shape/transpose.h"

enum { IMAGE_RANK = 4, FIRST = 1, LAST = 3 };

static bool has_image_rank(const Value *value) { return value && !is_const(value) && value_rank(value) == IMAGE_RANK; }

/* The axis of the channels that the node itself demands, or 0. */
static int own_channel_axis(const Node *node) {
    static const OpDef *const channels_first[] = {&op_QLinearConv,   &op_ConvInteger,        &op_GlobalAveragePool,
                                                  &op_GlobalMaxPool, &op_BatchNormalization, &op_DepthToSpace,
                                                  &op_SpaceToDepth,  &op_MsFusedConv};
    if (node->op->flags & OP_HAS_LAYOUT) return is_channels_last(node->attrs) ? LAST : FIRST;
    for (int i = 0; i < COUNT_OF(channels_first); i++)
        if (node->op == channels_first[i]) return FIRST;
    return 0;
}

/* Where the channels are on one side of a node, given their axis on the other; 0 if that is not known. */
static int traced_axis(const Node *node, int axis, bool is_forward) {
    if (own_channel_axis(node)) return own_channel_axis(node);
    if ((node->op->flags & OP_RESHAPES && node->op != &op_Identity) || node->op == &op_MatMul || node->body_count)
        return 0;
    Diag unused;
    int64_t perm[MAX_RANK];
    if (node->op != &op_Transpose || !axis || transpose_perm(&unused, node->attrs, IMAGE_RANK, perm) != OK) return axis;
    int place = 0;
    while (perm[place] != axis)
        place++;
    return is_forward ? place : (int)perm[axis];
}

static void trace(int *axes, const Node *node, bool is_forward) {
    const int in_count = own_channel_axis(node) ? 1 : node->in_count;
    const Values in = {node->in, in_count}, out = {node->out, node->out_count};
    const Values from = is_forward ? in : out, to = is_forward ? out : in;
    int axis = 0;
    for (int i = 0; i < from.count && !axis; i++)
        if (has_image_rank(from.items[i])) axis = axes[from.items[i]->id];
    for (int i = 0; i < to.count; i++)
        if (has_image_rank(to.items[i]) && !axes[to.items[i]->id])
            axes[to.items[i]->id] = traced_axis(node, axis, is_forward);
}

Status change_layout(Diag *diag, Arena *scratch, Graph *graph, Layout layout) {
    int *axes = NEW_ARRAY(scratch, int, graph->value_count);
    for (const Node *node = graph->sink->previous; node; node = node->previous)
        trace(axes, node, false);
    FOR_EACH_NODE (node, graph)
        trace(axes, node, true);

    const int unwanted = layout == LAYOUT_NHWC ? FIRST : LAST;
    const Ints to_last = INTS(0, 2, 3, 1), to_first = INTS(0, 3, 1, 2);
    const Ints there = layout == LAYOUT_NHWC ? to_last : to_first, back = layout == LAYOUT_NHWC ? to_first : to_last;
    Builder b = builder_at_end(diag, graph);
    for (int i = 0; i < graph->sink->in_count; i++) {
        Value *old = graph->sink->in[i];
        if (axes[old->id] != unwanted) continue;
        node_set_input(graph->sink, i, build_transpose(&b, old, there));
        graph->declared_outputs = NULL;
        if (old->producer) old->name = NULL;
    }
    b.before = graph->first;
    for (int i = 0; i < graph->inputs.count; i++) {
        Value *input = graph->inputs.items[i];
        if (axes[input->id] != unwanted || input->default_value) continue;
        input->type.shape = shape_permute(&input->type.shape, there.items);
        Value *restored = build_transpose(&b, input, back);
        value_replace_uses(input, restored);
        node_set_input(restored->producer, 0, input);
    }
    return b.status;
}
