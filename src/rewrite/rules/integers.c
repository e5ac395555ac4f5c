/* For running, every quantized product takes the form that dynamic quantization gives it: ConvInteger or MatMulInteger,
 * then Cast and Mul. The kernels fuse that one form. */
#include "rewrite/rules/integers.h"

#include "ops/quant/coded_matrix.h"
#include "ops/quant/quantize.h"
#include "rewrite/rules/movers.h"

enum { MAX_MOVERS = 3, MAX_READERS = 16 };
/* The most products of two bytes whose sum is always exact in f32. */
enum { MAX_FLOAT_PRODUCTS = (1 << 24) / (UINT8_MAX * UINT8_MAX) };

/* Bytes behind a DequantizeLinear, and the nodes that move the reals after it, the last one first. */
typedef struct {
    const Node *dequantize, *movers[MAX_MOVERS];
    int mover_count;
    int axis; /* of the moved tensor, along which the parameters vary; -1 if they do not */
} Codes;

static bool match_codes(const Value *reals, Codes *codes) {
    *codes = (Codes){.axis = -1};
    for (; codes->mover_count < MAX_MOVERS && is_mover(reals->producer); reals = reals->producer->in[0])
        codes->movers[codes->mover_count++] = reals->producer;
    const Node *node = codes->dequantize = producer_if(reals, &op_DequantizeLinear);
    if (!node || reals->type.dtype != DT_F32 || !is_ranked(&reals->type) || node->in[1]->type.dtype != DT_F32 ||
        !dtype_in(node->in[0]->type.dtype, BYTE_TYPES) || !is_const(node->in[1]) ||
        (node_input(node, 2) && !is_const(node->in[2])))
        return false;
    if (is_one_constant(node->in[1])) return true;
    codes->axis = node_axis(node, 1);
    for (int i = codes->mover_count - 1; i >= 0; i--) {
        if (codes->movers[i]->op != &op_Transpose) return false;
        codes->axis = moved_axis(NULL, codes->movers[i], codes->axis);
    }
    return !attr_int(node->attrs, "block_size", 0);
}

static Value *build_codes(Builder *b, const Codes *codes) {
    return build_moved(b, codes->movers, codes->mover_count, codes->dequantize->in[0]);
}

/* A Conv or MatMul of bytes with one scale, by constant bytes with at most one for each output channel. */
static bool match_product(const Node *node, Codes *x, Codes *w) {
    if (node->op != &op_Conv && node->op != &op_MatMul) return false;
    if (!match_codes(node->in[0], x) || x->axis >= 0 || !match_codes(node->in[1], w)) return false;
    const Shape *shape = &node->in[1]->type.shape;
    if (!is_const(w->dequantize->in[0]) || !is_ranked(&node->out[0]->type) || !shape_is_static(shape) ||
        (node->op != &op_Conv && shape->rank != 2))
        return false;
    const int outputs = node->op != &op_Conv;
    const int64_t count = w->dequantize->in[0]->type.constant->count;
    return (w->axis < 0 || w->axis == outputs) && count && count / shape->dims[outputs] <= MAX_BYTE_PRODUCTS;
}

static bool reads_table(const Node *node, Codes *table) {
    return node->op == &op_Gather && match_codes(node->in[0], table) && table->axis < 0 && !table->mover_count &&
           is_const(table->dequantize->in[0]);
}

bool stays_quantized(const Node *dequantize) {
    int budget = MAX_READERS;
    for (const Use *first = dequantize->out[0]->uses; first && budget--; first = first->next) {
        const Use *use = first;
        for (int i = 0; i < MAX_MOVERS && is_mover(use->user) && use->user->out[0]->uses; i++)
            use = use->user->out[0]->uses;
        Codes x, w;
        if (use->index == 1 ? match_product(use->user, &x, &w) : reads_table(use->user, &x)) return true;
        if (use->index == 1 && match_coded_matrix(use->user, &(CodedMatrix){0})) return true;
        /* These two are about to be replaced, and then the question comes up again. */
        const Node *reader = first->user;
        if (reader->op == &op_Identity && !is_graph_output(reader->out[0])) return true;
        if (use->index == 1 && use->user->op == &op_Gemm && !use->user->failure) return true;
    }
    return false;
}

/* A parameter as a scalar, or as a vector that `trailing` axes follow. */
static Value *build_parameter(Builder *b, Value *parameter, int trailing) {
    if (!parameter) return NULL;
    int64_t sizes[MAX_RANK] = {-1};
    for (int i = 1; i <= trailing; i++)
        sizes[i] = 1;
    return EMIT(b, Reshape, parameter, build_ints(b, (Ints){sizes, has_one_element(parameter) ? 0 : 1 + trailing}));
}

static bool is_convolution(const Node *node) { return node->op == &op_Conv || node->op == &op_QLinearConv; }

static Value *build_per_channel(Builder *b, const Node *product, Value *vector) {
    const bool is_planar = is_convolution(product) && !is_channels_last(product->attrs);
    return build_parameter(b, vector, is_planar ? value_rank(product->out[0]) - 2 : 0);
}

/* `operands` are x, w and their zero points. The offsets may be NULL. */
static Value *build_scaled_sums(Builder *b, const Node *product, Values operands, Value *offsets, Value *scales) {
    Value *const *in = operands.items;
    Value *sums = build_outputs(b, is_convolution(product) ? &op_ConvInteger : &op_MatMulInteger, product->attrs,
                                VALUES(in[0], in[1], build_parameter(b, in[2], 0), build_parameter(b, in[3], 0)), 1)[0];
    if (offsets) sums = EMIT(b, Add, sums, build_per_channel(b, product, offsets));
    return EMIT(b, Mul, EMIT_WITH(b, Cast, ATTRS(int_attr("to", DT_F32)), sums), build_per_channel(b, product, scales));
}

/* The inputs of QLinearConv and QLinearMatMul. */
enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };

static bool has_plain_parameters(const Node *node) {
    Value *const *in = node->in;
    bool is_plain = is_ranked(&node->out[0]->type) && in[X_SCALE]->type.dtype == DT_F32 &&
                    dtype_in(node->out[0]->type.dtype, BYTE_TYPES);
    for (int i = 0; i < BIAS; i++)
        is_plain &= i == X || i == W                                   ? dtype_in(in[i]->type.dtype, BYTE_TYPES)
                    : (i == W_SCALE || i == W_ZERO) && is_const(in[W]) ? is_const(in[i]) && value_rank(in[i]) <= 1
                                                                       : is_one_constant(in[i]);
    return is_plain;
}

static Outcome lower_qlinear(Rewriter *rw, Node *node) {
    Value *const *in = node->in;
    GUARD(rw, has_plain_parameters(node), "the types are not bytes, or the parameters are computed or vary by row");
    const Shape *x = &in[X]->type.shape, *w = &in[W]->type.shape;
    const bool has_weights = is_convolution(node) || (is_const(in[W]) && w->rank == 2);
    const Dim depth = is_convolution(node) ? shape_product(NULL, w, 1, w->rank) : x->dims[x->rank - 1];
    GUARD(rw, dim_is_const(depth) && depth <= (has_weights ? MAX_BYTE_PRODUCTS : MAX_FLOAT_PRODUCTS),
          "a sum may not be exact");
    GUARD(rw, has_weights || !is_const(in[W]), "the weights are not one matrix");
    Builder *b = rw->b;
    Value *one = build_scalar(b, DT_F32, 1), *y;
    Value *scales = EMIT(b, Div, EMIT(b, Mul, in[X_SCALE], in[W_SCALE]), in[Y_SCALE]);
    if (has_weights) {
        y = build_scaled_sums(b, node, VALUES(in[X], in[W], in[X_ZERO], in[W_ZERO]), node_input(node, BIAS), scales);
    } else {
        Value *left = EMIT(b, DequantizeLinear, in[X], one, build_parameter(b, in[X_ZERO], 0));
        Value *right = EMIT(b, DequantizeLinear, in[W], one, build_parameter(b, in[W_ZERO], 0));
        y = EMIT(b, Mul, EMIT(b, MatMul, left, right), build_parameter(b, scales, 0));
    }
    return rw_replace(rw, node, EMIT(b, QuantizeLinear, y, one, build_parameter(b, in[Y_ZERO], 0)));
}

/* For ONNX Runtime's operators that hold a DequantizeLinear. The folding of constants then stops at a DequantizeLinear
 * that is to stay. */
static Outcome decompose_unfolded(Rewriter *rw, Node *node) {
    Value *y;
    rw->b->folds = false;
    GUARD(rw, node->op->decompose(rw->b, node, &y) == OK, "it cannot be decomposed");
    return rw_replace(rw, node, y);
}

static Outcome use_integers(Rewriter *rw, Node *node) {
    if (!rw->target->runs) return NO_MATCH;
    if (node->op == &op_QLinearConv || node->op == &op_QLinearMatMul) return lower_qlinear(rw, node);
    if (node->op->domain) return decompose_unfolded(rw, node);
    Builder *b = rw->b;
    Codes x, w;
    if (reads_table(node, &x))
        return rw_replace(rw, node,
                          build_with_input(b, x.dequantize, 0, build_with_input(b, node, 0, build_codes(b, &x))));
    if (!match_product(node, &x, &w)) return NO_MATCH;
    Value *y = build_scaled_sums(
        b, node,
        VALUES(build_codes(b, &x), build_codes(b, &w), node_input(x.dequantize, 2), node_input(w.dequantize, 2)), NULL,
        EMIT(b, Mul, x.dequantize->in[1], w.dequantize->in[1]));
    Value *bias = node_input(node, 2);
    return rw_replace(rw, node, bias ? EMIT(b, Add, y, build_per_channel(b, node, bias)) : y);
}

const Rule rule_integer_products = {.name = "integer-products",
                                    .summary = "run quantized convolutions, products and lookups on their bytes",
                                    .roots = {&op_Conv, &op_MatMul, &op_Gather, &op_QLinearConv, &op_QLinearMatMul,
                                              &op_MsMatMulNBits, &op_MsQGemm, &op_MsDequantizeLinear},
                                    .rounds = true,
                                    .serves_kernels = true,
                                    .apply = use_integers};
