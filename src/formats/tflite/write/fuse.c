/* Builtin operators that take over their neighbours' work. */
#include "formats/tflite/write/select.h"
#include "rewrite/rules/match.h"

static bool find_activation_field(const Node *node, FlatField *field) {
    switch (builtin_code(node)) {
    case BUILTIN_CONV_2D: return *field = Conv2D_fused_activation_function, true;
    case BUILTIN_CONV_3D: return *field = Conv3D_fused_activation_function, true;
    case BUILTIN_DEPTHWISE_CONV_2D: return *field = DepthwiseConv2D_fused_activation_function, true;
    case BUILTIN_TRANSPOSE_CONV: return *field = TransposeConv_fused_activation_function, true;
    case BUILTIN_FULLY_CONNECTED: return *field = FullyConnected_fused_activation_function, true;
    case BUILTIN_AVERAGE_POOL_2D:
    case BUILTIN_MAX_POOL_2D: return *field = Pool2D_fused_activation_function, true;
    case BUILTIN_ADD: return *field = Add_fused_activation_function, true;
    case BUILTIN_SUB: return *field = Sub_fused_activation_function, true;
    case BUILTIN_MUL: return *field = Mul_fused_activation_function, true;
    case BUILTIN_DIV: return *field = Div_fused_activation_function, true;
    default: return false;
    }
}

/* The producer, if the value has no other reader and no activation has been applied to it. */
static Node *open_producer(const Value *value, FlatField *field) {
    Node *node = value->producer;
    const bool has_field = is_builtin(node) && has_one_use(value) && find_activation_field(node, field);
    return has_field && builtin_option(node, *field) == Activation_NONE ? node : NULL;
}

/* The reader's result, and its name, become those of its operand. */
static void absorb(Node *reader, Value *operand) {
    operand->name = reader->out[0]->name;
    value_replace_uses(reader->out[0], operand);
    graph_remove(reader);
}

static void fuse_activation(Node *node, Activation activation) {
    Value *x = node->in[0];
    Node *stages[4];
    int count = 0;
    for (; count < COUNT_OF(stages) && has_one_use(x) && (made_by(x, BUILTIN_RESHAPE) || made_by(x, BUILTIN_SLICE));
         count++)
        x = (stages[count] = x->producer)->in[0];
    FlatField field;
    Node *producer = open_producer(x, &field);
    if (!producer) return;
    set_builtin_option(producer, field, activation);
    x->name = NULL;
    while (count)
        stages[--count]->out[0]->name = NULL;
    absorb(node, node->in[0]);
}

static void fuse_bias(Node *node) {
    const int side = is_stored(node->in[0]);
    Value *y = node->in[side], *bias = node->in[1 - side];
    FlatField field;
    Node *product = open_producer(y, &field);
    if (!product || builtin_code(product) != BUILTIN_FULLY_CONNECTED || product->in[2] || !is_stored(bias)) return;
    if (!shape_equal(shape_of(bias), &SHAPE(shape_of(product->in[1])->dims[0]))) return;
    /* In the Add's place, since the bias may be decoded after the product. */
    Builder b = builder_before(NULL, node);
    b.origins = product->origins;
    Value *sum = emit(&b, BUILTIN_FULLY_CONNECTED, builtin_options(product),
                      VALUES(product->in[0], product->in[1], bias), y->type.dtype, shape_of(y));
    absorb(node, sum);
}

/* What decompositions add after the rules have folded the model's own constants. */
static void fuse_shift(Node *node) {
    FlatField field;
    Node *layer = open_producer(node->in[0], &field);
    double shift;
    if (!layer || !scalar_value(node->in[1], &shift) || value_rank(node->in[1]) || layer->in_count < 3) return;
    Value *bias = layer->in[layer->in_count - 1];
    if (!is_const(bias)) return;
    Builder b = builder_before(&(Diag){0}, layer);
    node_set_input(layer, layer->in_count - 1, EMIT(&b, Add, bias, node->in[1]));
    absorb(node, node->in[0]);
}

/* A Transpose of a single pixel has become a reshape, which still has to sink to the one that undoes it. */
static void sink_reshape(Node *node) {
    const Node *reshape = made_by(node->in[0], BUILTIN_RESHAPE);
    if (!reshape || !is_const(reshape->in[1]) || value_rank(node->out[0]) != 4) return;
    const Shape *pixel = shape_of(reshape->in[0]);
    if (pixel->rank != 4 || pixel->dims[1] != 1 || pixel->dims[2] != 1) return;
    Value *in[2];
    for (int i = 0; i < node->in_count; i++) {
        const Node *other = made_by(node->in[i], BUILTIN_RESHAPE);
        in[i] = other && shape_equal(shape_of(node->in[i]), shape_of(reshape->out[0])) ? other->in[0] : node->in[i];
        if (in[i] == node->in[i] ? value_rank(in[i]) != 0 : !shape_equal(shape_of(in[i]), pixel)) return;
    }
    Builder b = builder_before(NULL, node->next);
    Value *y = node->out[0],
          *restored = emit(&b, BUILTIN_RESHAPE, NO_OPTIONS, VALUES(NULL, reshape->in[1]), y->type.dtype, shape_of(y));
    replace_outputs(node, &restored);
    node_set_input(restored->producer, 0, y);
    node_set_inputs(node, node->in_count, in);
    y->type.shape = *pixel;
    y->name = NULL;
}

static bool swaps_last_axes(const Node *transpose) {
    const Tensor *perm = transpose->in[1]->type.constant;
    for (int64_t i = 0; i < perm->count - 2; i++)
        if (tensor_int(perm, i) != i) return false;
    return tensor_int(perm, perm->count - 1) == perm->count - 2;
}

static void fuse_transpose(Node *node) {
    const Node *transpose = made_by(node->in[1], BUILTIN_TRANSPOSE);
    if (!transpose || !swaps_last_axes(transpose)) return;
    set_builtin_option(node, BatchMatMul_adj_y, true);
    node_set_input(node, 1, transpose->in[0]);
}

static void fuse_reshapes(Node *node) {
    const Node *first = made_by(node->in[0], BUILTIN_RESHAPE);
    if (first) node_set_input(node, 0, first->in[0]);
    if (!shape_equal(shape_of(node->in[0]), shape_of(node->out[0]))) return;
    replace_outputs(node, node->in);
    graph_remove(node);
}

/* Selections each compute the sizes that they need, so many do the same. */
static void share_sizes(Arena *arena, Map *known, Node *node) {
    if (node->out_count != 1 || node->body_count || value_rank(node->out[0]) > 1 ||
        !dtype_in(node->out[0]->type.dtype, INDEX_TYPES))
        return;
    Text key = text_start(arena);
    text_printf(&key, "%s %d", node->op->name, builtin_options(node).count);
    text_append(&key, builtin_options(node).items, (size_t)builtin_options(node).count * sizeof(int64_t));
    for (int i = 0; i < node->in_count; i++) {
        const Tensor *constant = node->in[i]->type.constant;
        const bool is_small = constant && constant->count <= MAX_CONTENTS;
        text_printf(&key, " %d %d%s", is_small ? -1 : node->in[i]->id, node->in[i]->type.dtype,
                    shape_text(shape_of(node->in[i])).text);
        if (is_small) text_append(&key, constant->data, tensor_bytes(constant));
    }
    Node **first = (Node **)map_slot(arena, known, key.data, key.length);
    if (!*first) *first = node;
    replace_outputs(node, (*first)->out);
}

void fuse_builtins(Graph *graph) {
    for (Node *node = graph->first, *next; node != graph->sink; node = next) {
        next = node->next;
        if (!is_builtin(node)) continue;
        switch (builtin_code(node)) {
        case BUILTIN_RELU: fuse_activation(node, Activation_RELU); break;
        case BUILTIN_RELU6: fuse_activation(node, Activation_RELU6); break;
        case BUILTIN_RELU_N1_TO_1: fuse_activation(node, Activation_RELU_N1_TO_1); break;
        case BUILTIN_ADD: (value_rank(node->in[1]) ? fuse_bias : fuse_shift)(node); break;
        case BUILTIN_LOGISTIC:
        case BUILTIN_HARD_SWISH:
        case BUILTIN_MUL: sink_reshape(node); break;
        case BUILTIN_BATCH_MATMUL: fuse_transpose(node); break;
        case BUILTIN_RESHAPE: fuse_reshapes(node); break;
        default: break;
        }
    }
    Arena *arena = arena_create(graph->module->arena);
    Map known = {0};
    FOR_EACH_NODE (node, graph)
        if (is_builtin(node)) share_sizes(arena, &known, node);
    arena_destroy(arena);
    graph_remove_dead(graph);
}
