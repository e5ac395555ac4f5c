/* A float operator between DequantizeLinear and QuantizeLinear becomes the integer one, wherever TFLite has a kernel
 * that rounds only where they do. Going forward, each such node takes the integers and is followed by a DEQUANTIZE,
 * which sinks through the nodes that only move elements until a QuantizeLinear cancels it. */
#include "formats/tflite/write/quantize.h"
#include "rewrite/rules/match.h"

#include <math.h>

enum { MAX_MOVERS = 8, I8 = BIT(DT_I8), I16 = BIT(DT_I16), ANY = BYTE_TYPES | I16 };

typedef enum {
    MOVES,       /* input and outputs share their parameters, and no value changes */
    RESCALES,    /* any parameters will do */
    WEIGHTED,    /* the same, with weights and a bias */
    KEEPS_SCALE, /* the inputs must have the output's parameters */
    JOINS,       /* the same, but they may be given them first */
    UNIT_RANGE,  /* the output must span [0, 1) */
    SIGNED_UNIT, /* or [-1, 1) */
} Kind;

typedef struct {
    Builtin code;
    Kind kind;
    DTypeSet types;
    uint32_t data; /* the inputs that hold activations */
} Kernel;

static const Kernel kernels[] = {
    {BUILTIN_RESHAPE, MOVES, ANY, BIT(0)},
    {BUILTIN_TRANSPOSE, MOVES, ANY, BIT(0)},
    {BUILTIN_SLICE, MOVES, ANY, BIT(0)},
    {BUILTIN_STRIDED_SLICE, MOVES, ANY, BIT(0)},
    {BUILTIN_GATHER, MOVES, ANY, BIT(0)},
    {BUILTIN_PAD, MOVES, ANY, BIT(0)},
    {BUILTIN_PADV2, MOVES, BYTE_TYPES, BIT(0)},
    {BUILTIN_MIRROR_PAD, MOVES, ANY, BIT(0)},
    {BUILTIN_MAX_POOL_2D, MOVES, ANY, BIT(0)},
    {BUILTIN_RESIZE_NEAREST_NEIGHBOR, MOVES, ANY, BIT(0)},
    {BUILTIN_DEPTH_TO_SPACE, MOVES, BYTE_TYPES, BIT(0)},
    {BUILTIN_SPACE_TO_DEPTH, MOVES, BYTE_TYPES, BIT(0)},
    {BUILTIN_SPLIT, MOVES, ANY, BIT(1)},
    {BUILTIN_SPLIT_V, MOVES, ANY, BIT(0)},
    {BUILTIN_REDUCE_MAX, MOVES, ANY, BIT(0)},
    {BUILTIN_REDUCE_MIN, MOVES, ANY, BIT(0)},
    {BUILTIN_CONV_2D, WEIGHTED, ANY, BIT(0)},
    {BUILTIN_DEPTHWISE_CONV_2D, WEIGHTED, ANY, BIT(0)},
    {BUILTIN_FULLY_CONNECTED, WEIGHTED, ANY, BIT(0)},
    {BUILTIN_TRANSPOSE_CONV, WEIGHTED, ANY, BIT(2)},
    {BUILTIN_ADD, RESCALES, ANY, ALL_INPUTS},
    {BUILTIN_SUB, RESCALES, ANY, ALL_INPUTS},
    {BUILTIN_MUL, RESCALES, ANY, ALL_INPUTS},
    {BUILTIN_BATCH_MATMUL, RESCALES, I8 | I16, ALL_INPUTS},
    {BUILTIN_PRELU, RESCALES, BYTE_TYPES, ALL_INPUTS},
    {BUILTIN_MEAN, RESCALES, ANY, BIT(0)},
    {BUILTIN_SUM, RESCALES, I8, BIT(0)},
    {BUILTIN_RELU, RESCALES, ANY, BIT(0)},
    {BUILTIN_LEAKY_RELU, RESCALES, ANY, BIT(0)},
    {BUILTIN_HARD_SWISH, RESCALES, BYTE_TYPES, BIT(0)},
    {BUILTIN_GELU, RESCALES, BYTE_TYPES, BIT(0)},
    {BUILTIN_RELU6, KEEPS_SCALE, ANY, BIT(0)},
    {BUILTIN_AVERAGE_POOL_2D, KEEPS_SCALE, ANY, BIT(0)},
    {BUILTIN_RESIZE_BILINEAR, KEEPS_SCALE, ANY, BIT(0)},
    {BUILTIN_CONCATENATION, JOINS, ANY, ALL_INPUTS},
    {BUILTIN_MAXIMUM, KEEPS_SCALE, ANY, ALL_INPUTS},
    {BUILTIN_MINIMUM, KEEPS_SCALE, ANY, ALL_INPUTS},
    {BUILTIN_LOGISTIC, UNIT_RANGE, BYTE_TYPES, BIT(0)},
    {BUILTIN_SOFTMAX, UNIT_RANGE, BYTE_TYPES, BIT(0)},
    {BUILTIN_TANH, SIGNED_UNIT, BYTE_TYPES, BIT(0)},
};

/* A tensor's integers and what they stand for. */
typedef struct {
    DType dtype;
    const Quantization *quantization;
} Grid;

static const Kernel *kernel_of(const Node *node) {
    for (int i = 0; is_builtin(node) && i < COUNT_OF(kernels); i++)
        if (kernels[i].code == builtin_code(node)) return &kernels[i];
    return NULL;
}

/* NULL unless the node only moves elements. */
static Value *moved_operand(const Node *node) {
    const Kernel *kernel = kernel_of(node);
    if (!kernel || kernel->kind != MOVES) return NULL;
    if (kernel->code == BUILTIN_MAX_POOL_2D && builtin_option(node, Pool2D_fused_activation_function)) return NULL;
    return node->in[__builtin_ctz(kernel->data)];
}

static Grid grid_of(const Quantizer *q, const Value *value) {
    return (Grid){value->type.dtype, quantization_of(q->lowered, value)};
}
static DType final_type(const Quantizer *q, DType dtype) { return dtype == DT_I16 ? dtype : q->bytes; }
static int64_t steps_to_zero(Grid grid) { return grid.quantization->zero_points[0] - dtype_int_min(grid.dtype); }

/* Apart from the bytes' signedness. */
static bool same_grid(Grid a, Grid b) {
    return dtype_size(a.dtype) == dtype_size(b.dtype) && a.quantization->scales[0] == b.quantization->scales[0] &&
           steps_to_zero(a) == steps_to_zero(b);
}

/* The integers behind a real value, if they have one scale. */
static Value *integers_of(const Quantizer *q, const Value *value) {
    const Node *decoder = made_by(value, BUILTIN_DEQUANTIZE);
    const Quantization *own = decoder ? quantization_of(q->lowered, decoder->in[0]) : NULL;
    return own && own->count == 1 ? decoder->in[0] : NULL;
}

/* Gives a tensor its parameters, and all from which it was moved; false if it has others already. */
static bool claim(Quantizer *q, Value *value, const Quantization *quantization) {
    Value *root = value;
    while (!quantization_of(q->lowered, root) && moved_operand(root->producer))
        root = moved_operand(root->producer);
    const Grid own = grid_of(q, root);
    if (root->producer && !is_builtin(root->producer)) return false; /* it will be spelled out, as other tensors */
    if (is_const(root) || (own.quantization && !same_grid(own, (Grid){own.dtype, quantization}))) return false;
    for (; value != root; value = moved_operand(value->producer))
        set_quantization(q, value, quantization);
    set_quantization(q, root, quantization);
    return true;
}

static Value *build_own_constant(Quantizer *q, Graph *graph, const Value *constant, const Quantization *quantization) {
    Value *own = graph_constant(graph, constant->type.constant);
    own->name = constant->name;
    set_quantization(q, own, quantization);
    return own;
}

static void adopt_dequantize(Quantizer *q, Node *node, const Quantization *quantization) {
    Value *x = node->in[0];
    if (is_const(x))
        x = build_own_constant(q, node->graph, x, quantization);
    else if (!claim(q, x, quantization))
        return;
    node->op = builtin_op(BUILTIN_DEQUANTIZE);
    node_set_inputs(node, 1, &x);
    mark_aware(q, node);
}

static void adopt_quantize(Quantizer *q, Node *node, Grid grid) {
    Value *x = integers_of(q, node->in[0]);
    if (!x || x->type.dtype != grid.dtype || !same_grid(grid_of(q, x), grid))
        x = build_quantized(q, node, x ? x : node->in[0], grid.dtype, grid.quantization);
    replace_outputs(node, &x);
}

/* Makes the node give integers, which a DEQUANTIZE turns into what it gave before. */
static void give_integers(Quantizer *q, Node *node, Grid grid) {
    Builder b = builder_before(q->diag, node->next);
    mark_aware(q, node);
    for (int i = 0; i < node->out_count; i++) {
        Value *y = node->out[i], *reals = emit(&b, BUILTIN_DEQUANTIZE, NO_OPTIONS, VALUES(NULL), DT_F32, shape_of(y));
        value_replace_uses(y, reals);
        node_set_input(reals->producer, 0, y);
        mark_aware(q, reals->producer);
        y->type.dtype = grid.dtype;
        y->name = NULL;
        set_quantization(q, y, grid.quantization);
    }
}

/* The grid onto which a result is rounded, perhaps after it has been moved. */
static Grid later_grid(const Quantizer *q, const Value *y) {
    for (int i = 0; i < MAX_MOVERS && has_one_use(y) && moved_operand(y->uses->user) == y; i++) {
        const Node *mover = y->uses->user;
        if (mover->out_count > 1 || builtin_code(mover) == BUILTIN_PADV2) break;
        y = mover->out[0];
    }
    const Node *reader = sole_reader(y, &op_QuantizeLinear);
    return reader ? (Grid){reader->out[0]->type.dtype, read_quantization(q->arena, reader)} : (Grid){0};
}

static void move_integers(Quantizer *q, Node *node, const Kernel *kernel) {
    Value *x = integers_of(q, moved_operand(node));
    if (!x || !dtype_in(final_type(q, x->type.dtype), kernel->types)) return;
    if (kernel->code == BUILTIN_PADV2) {
        /* Only what no window's maximum can be. */
        if (!is_filled_with(node->in[2], -INFINITY) || !sole_reader(node->out[0], builtin_op(BUILTIN_MAX_POOL_2D)))
            return;
        Builder b = builder_before(q->diag, node);
        node_set_input(node, 2, number(&b, x, (double)dtype_int_min(x->type.dtype)));
    }
    node_set_input(node, __builtin_ctz(kernel->data), x);
    give_integers(q, node, grid_of(q, x));
}

/* The reals of a stored bias, or NULL. */
static double *bias_reals(const Quantizer *q, const Value *bias) {
    if (is_const(bias)) return tensor_reals(q->arena, bias->type.constant);
    const Node *decoder = producer_if(bias, &op_DequantizeLinear);
    if (!decoder || !is_stored(bias) || (node_input(decoder, 2) && !is_filled_with(decoder->in[2], 0))) return NULL;
    const Tensor *integers = decoder->in[0]->type.constant, *scales = decoder->in[1]->type.constant;
    double *reals = tensor_reals(q->arena, integers);
    for (int64_t i = 0; i < integers->count; i++)
        reals[i] *= tensor_real(scales, i % scales->count);
    return reals;
}

/* In the units of the sums. NULL if it is not stored, or does not fit. */
static Value *build_integer_bias(Quantizer *q, Node *node, const Value *bias, Grid input, const Quantization *weights) {
    double *reals = bias_reals(q, bias);
    if (!reals) return NULL;
    const DType dtype = input.dtype == DT_I16 ? DT_I64 : DT_I32;
    float *scales = NEW_ARRAY(q->arena, float, weights->count);
    for (int i = 0; i < weights->count; i++)
        scales[i] = input.quantization->scales[0] * weights->scales[i];
    for (int64_t i = 0; i < shape_of(bias)->dims[0]; i++) {
        reals[i] = round(reals[i] / scales[i % weights->count]);
        if (!(fabs(reals[i]) <= (double)dtype_int_max(dtype))) return NULL;
    }
    Builder b = builder_before(q->diag, node);
    Value *integers = build_reals(&b, dtype, *shape_of(bias), reals);
    const Quantization own = {weights->count, 0, scales, NEW_ARRAY(q->arena, int64_t, weights->count)};
    set_quantization(q, integers, arena_copy(q->arena, &own, sizeof own));
    return integers;
}

static bool take_weights(Quantizer *q, Node *node, Grid input) {
    const Builtin code = builtin_code(node);
    const Node *decoder = made_by(node->in[1], BUILTIN_DEQUANTIZE);
    if (!decoder || !is_const(decoder->in[0]) || !dtype_in(decoder->in[0]->type.dtype, BYTE_TYPES)) return false;
    const Grid grid = grid_of(q, decoder->in[0]);
    const Quantization *weights = grid.quantization;
    if (q->bytes == DT_U8 ? weights->count > 1 || input.dtype == DT_I16 : !is_symmetric(weights, grid.dtype))
        return false;
    if (weights->count > 1 && weights->axis != (code == BUILTIN_DEPTHWISE_CONV_2D ? 3 : 0)) return false;
    const int last = node->in_count - 1;
    Value *bias = node->in[last] ? build_integer_bias(q, node, node->in[last], input, weights) : NULL;
    if (node->in[last] && !bias) return false;
    node_set_input(node, 1, decoder->in[0]);
    node_set_input(node, last, bias);
    return true;
}

/* Such a kernel quantizes its input as it runs, which is faster but less exact: so only if the source asked for it. */
static void take_hybrid_weights(Quantizer *q, Node *node) {
    const Builtin code = builtin_code(node);
    const Node *decoder = made_by(node->in[1], BUILTIN_DEQUANTIZE);
    if (!decoder || !is_const(decoder->in[0]) || decoder->in[0]->type.dtype != DT_I8 || code == BUILTIN_TRANSPOSE_CONV)
        return;
    const Quantization *weights = quantization_of(q->lowered, decoder->in[0]);
    const bool is_depthwise = code == BUILTIN_DEPTHWISE_CONV_2D;
    if (!is_symmetric(weights, DT_I8) || (is_depthwise ? weights->axis != 3 : weights->axis != 0)) return;
    if (code == BUILTIN_CONV_2D && dim_conflict(shape_of(node->in[0])->dims[3], shape_of(node->in[1])->dims[3])) return;
    if (code == BUILTIN_FULLY_CONNECTED) set_builtin_option(node, FullyConnected_asymmetric_quantize_inputs, true);
    node_set_input(node, 1, decoder->in[0]);
}

static bool suits(const Kernel *kernel, Grid input, Grid output) {
    const float scale = output.quantization->scales[0];
    if (dtype_size(input.dtype) != dtype_size(output.dtype)) return false;
    switch (kernel->kind) {
    case KEEPS_SCALE: return same_grid(input, output);
    case UNIT_RANGE: return scale == 0x1p-8f && steps_to_zero(output) == 0;
    case SIGNED_UNIT: return scale == 0x1p-7f && is_symmetric(output.quantization, output.dtype);
    default: return true;
    }
}

static void compute_in_integers(Quantizer *q, Node *node, const Kernel *kernel) {
    const Grid output = later_grid(q, node->out[0]);
    if (!output.quantization || !dtype_in(final_type(q, output.dtype), kernel->types)) return;
    Grid input = {0};
    for (int i = 0; i < node->in_count; i++) {
        if (!input_in(kernel->data, i)) continue;
        const Value *x = integers_of(q, node->in[i]);
        if (!x || !suits(kernel, input = grid_of(q, x), output)) return;
    }
    if (!input.quantization || (kernel->kind == WEIGHTED && !take_weights(q, node, input))) return;
    for (int i = 0; i < node->in_count; i++) {
        if (!input_in(kernel->data, i)) continue;
        Value *x = integers_of(q, node->in[i]);
        if (kernel->kind == JOINS && !same_grid(grid_of(q, x), output))
            x = build_quantized(q, node, x, output.dtype, output.quantization);
        node_set_input(node, i, x);
    }
    if (output.dtype == DT_I16 && (kernel->code == BUILTIN_ADD || kernel->code == BUILTIN_SUB))
        set_builtin_option(node, Add_pot_scale_int16, false);
    give_integers(q, node, output);
}

/* What is moved from a quantized tensor is one too. */
static void pass_parameters_on(Quantizer *q, Node *node) {
    const Value *x = moved_operand(node);
    const Quantization *quantization = x ? quantization_of(q->lowered, x) : NULL;
    if (!quantization) return;
    mark_aware(q, node);
    for (int i = 0; i < node->out_count; i++)
        set_quantization(q, node->out[i], quantization);
    if (builtin_code(node) != BUILTIN_PADV2) return;
    Builder b = builder_before(q->diag, node);
    Value *fill = node->in[2];
    fill = is_const(fill) ? graph_constant(node->graph, fill->type.constant) : build_copy(&b, fill);
    set_quantization(q, fill, quantization);
    node_set_input(node, 2, fill);
}

void quantize_builtins(Diag *diag, Lowered *lowered, Graph *graph) {
    Arena *arena = graph->module->arena;
    Quantizer q = {diag, arena, lowered, choose_bytes(arena, graph)};
    FOR_EACH_NODE (node, graph) {
        const Kernel *kernel = kernel_of(node);
        const Quantization *quantization = read_quantization(arena, node);
        if (kernel)
            (kernel->kind == MOVES ? move_integers : compute_in_integers)(&q, node, kernel);
        else if (quantization && node->op == &op_DequantizeLinear)
            adopt_dequantize(&q, node, quantization);
        else if (quantization)
            adopt_quantize(&q, node, (Grid){node->out[0]->type.dtype, quantization});
    }
    FOR_EACH_NODE (node, graph)
        if (graph->module->has_hybrid_layers && kernel_of(node) && kernel_of(node)->kind == WEIGHTED)
            take_hybrid_weights(&q, node);
    graph_remove_dead(graph);
    FOR_EACH_NODE (node, graph)
        pass_parameters_on(&q, node);
    unify_bytes(&q, graph);
}
