/* Weights change their layout without being decoded, and plain ones without being copied before they are written. */
#include "formats/tflite/write/select.h"

static const Node *decoder_of(const Value *value) {
    const Node *node = value->producer;
    if (!node || !node->in_count || !is_const(node->in[0])) return NULL;
    if (node->op == &op_Cast || node->op == builtin_op(BUILTIN_DEQUANTIZE)) return node;
    const bool has_scales = node->op == &op_DequantizeLinear && is_const(node->in[1]);
    return has_scales && !attr_int(node->attrs, "block_size", 0) ? node : NULL;
}

bool is_stored(const Value *value) { return is_const(value) || decoder_of(value); }

/* Where an axis of the mover's input lies in its output, or -1 if it is divided or joined. */
static int moved_axis(Builder *b, const Node *mover, int axis) {
    const Shape *from = shape_of(mover->in[0]), *to = shape_of(mover->out[0]);
    int64_t perm[MAX_RANK];
    const bool permutes = mover->op == &op_Transpose && transpose_perm(b->diag, mover->attrs, to->rank, perm) == OK;
    for (int i = 0; i < to->rank; i++)
        if (permutes ? perm[i] == axis
                     : to->dims[i] == from->dims[axis] && shape_span(to, 0, i) == shape_span(from, 0, axis))
            return i;
    return -1;
}

Value *build_moved_weights(Builder *b, const Node *mover) {
    if (mover->op != &op_Transpose && !(mover->op->flags & OP_RESHAPES)) return NULL;
    const Node *decoder = decoder_of(mover->in[0]);
    if (!decoder || !shape_is_static(shape_of(mover->out[0]))) return NULL;
    Attrs attrs = decoder->attrs;
    if (decoder->op == &op_DequantizeLinear && decoder->in[1]->type.constant->count > 1) {
        const int64_t given = attr_int(attrs, "axis", 1);
        const int axis = moved_axis(b, mover, (int)(given < 0 ? given + value_rank(mover->in[0]) : given));
        if (axis < 0) return NULL;
        attrs = attrs_with(builder_arena(b), attrs, int_attr("axis", axis));
    }
    Value *stored = build_like(b, mover, mover->attrs, VALUES(decoder->in[0], node_input(mover, 1)))[0];
    if (is_builtin(decoder)) return emit(b, BUILTIN_DEQUANTIZE, NO_OPTIONS, VALUES(stored), DT_F32, shape_of(stored));
    b->folds = false;
    return build_like(b, decoder, attrs, VALUES(stored, node_input(decoder, 1), node_input(decoder, 2)))[0];
}

Value *build_weight_transpose(Choice *c, Value *weights, Ints perm) {
    if (!is_const(weights)) return build_transpose(c->b, weights, perm);
    Node *node = graph_insert(c->b->graph, c->b->before, &op_Transpose, 1, &weights, 1);
    node->attrs = attrs_copy(builder_arena(c->b), ATTRS(ints_attr("perm", perm), int_attr("waits", 1)));
    node->out[0]->type = tensor_type(weights->type.dtype, shape_permute(shape_of(weights), perm.items));
    node->out[0]->name = weights->name;
    return node->out[0];
}

bool moves_no_data(const Shape *shape, Ints perm) {
    int64_t latest = -1;
    for (int i = 0; i < perm.count; i++) {
        if (shape->dims[perm.items[i]] == 1) continue;
        if (perm.items[i] < latest) return false;
        latest = perm.items[i];
    }
    return true;
}

void defer_transposes(Lowered *lowered, Graph *graph) {
    FOR_EACH_NODE (node, graph) {
        if (node->op != &op_Transpose || !attr_find(node->attrs, "waits")) continue;
        const Ints perm = attr_ints(node->attrs, "perm");
        Value *weights = graph_constant(graph, node->in[0]->type.constant);
        weights->type.shape = node->out[0]->type.shape;
        if (!moves_no_data(shape_of(node->in[0]), perm))
            *map_slot_pointer(graph->module->arena, &lowered->permutations, weights) = (void *)perm.items;
        replace_outputs(node, &weights);
    }
    graph_remove_dead(graph);
}
