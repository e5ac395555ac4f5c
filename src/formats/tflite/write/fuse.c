/* Builtin operators that take over their neighbours' work. */
#include "formats/tflite/write/select.h"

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

void fuse_builtins(Graph *graph) {
    for (Node *node = graph->first, *next; node != graph->sink; node = next) {
        next = node->next;
        if (!is_builtin(node)) continue;
        switch (builtin_code(node)) {
        case BUILTIN_RELU: fuse_activation(node, Activation_RELU); break;
        case BUILTIN_RELU6: fuse_activation(node, Activation_RELU6); break;
        case BUILTIN_RELU_N1_TO_1: fuse_activation(node, Activation_RELU_N1_TO_1); break;
        case BUILTIN_ADD: fuse_bias(node); break;
        case BUILTIN_BATCH_MATMUL: fuse_transpose(node); break;
        case BUILTIN_RESHAPE: fuse_reshapes(node); break;
        default: break;
        }
    }
    graph_remove_dead(graph);
}
