/* ConvInteger, QLinearConv, MatMulInteger and QLinearMatMul. Their sums are exact in doubles. */
#include "ops/quant/integer_products.h"

#include "ops/linalg/matmul.h"
#include "ops/math/broadcast.h"
#include "ops/math/build.h"
#include "ops/nn/conv.h"
#include "ops/ops.h"
#include "ops/quant/quantize.h"
#include "ops/shape/operands.h"

/* Where an operator has its inputs, so that the one with scales and the one without share their code. */
typedef struct {
    int data, scale, zero_point;
} Operand;

typedef struct {
    Operand left, right, result;
    int bias;
} Inputs;

enum { NONE = MIN_INPUT_SLOTS - 1 }; /* a slot that is always empty */
static const Inputs integer_inputs = {{0, NONE, 2}, {1, NONE, 3}, {NONE, NONE, NONE}, NONE};
static const Inputs qlinear_inputs = {{0, 1, 2}, {3, 4, 5}, {NONE, 6, 7}, 8};

static Status check_per_tensor(const InferCtx *c, Operand operand) {
    TRY(check_single(c, operand.scale, "a scale"));
    return check_single(c, operand.zero_point, "a zero point");
}

/* A scale or a zero point as it broadcasts. A vector lies along the axis that `trailing` others follow. */
static Shape parameter_shape(const Shape *given, int trailing) {
    Shape shape = *given;
    while (given->rank == 1 && shape.rank <= trailing)
        shape.dims[shape.rank++] = 1;
    return shape;
}

/* Replaces each value v by v * p, or by v - p. */
static void apply_parameter(EvalCtx *c, int input, int trailing, bool multiplies, const Shape *whole, double *values) {
    if (!c->in[input]) return;
    const Shape shape = c->in[input]->count == 1 ? SCALAR_SHAPE : parameter_shape(&c->in[input]->shape, trailing);
    const double *parameters = tensor_reals(c->scratch, c->in[input]);
    const Strides strides = broadcast_strides(&shape, whole->rank);
    Walk walk;
    walk_init(&walk, whole, 1, &strides);
    Cursor cursor = {0};
    for (int64_t row = 0; row < walk.rows; row++, values += walk.length, walk_next(&walk, &cursor))
        for (int64_t i = 0; i < walk.length; i++) {
            const double p = parameters[cursor.offset[0] + i * walk.step[0]];
            values[i] = multiplies ? values[i] * p : values[i] - p;
        }
}

static const double *centered(EvalCtx *c, Operand operand, int trailing, const Shape *shape) {
    double *values = tensor_reals(c->scratch, c->in[operand.data]);
    apply_parameter(c, operand.zero_point, trailing, false, shape, values);
    return values;
}

/* Requantizes, if there are scales, with the f32 steps that integer kernels take: one multiplier for each sum. */
static void store_sums(EvalCtx *c, const Shape *shape, int left_trailing, int right_trailing, const double *sums) {
    const Inputs *in = c->op->params;
    const Tensor *y = &c->out[0];
    if (!c->in[in->result.scale]) {
        tensor_set_reals(y, sums);
        return;
    }
    double *scaled = NEW_ARRAY(c->scratch, double, y->count);
    for (int64_t i = 0; i < y->count; i++)
        scaled[i] = 1;
    apply_parameter(c, in->left.scale, left_trailing, true, shape, scaled);
    apply_parameter(c, in->right.scale, right_trailing, true, shape, scaled);
    const float divisor = (float)tensor_real(c->in[in->result.scale], 0);
    for (int64_t i = 0; i < y->count; i++)
        scaled[i] = (float)sums[i] * ((float)scaled[i] / divisor);
    store_quantized(y->dtype, y->data, y->count, scaled, &(double){tensor_real(c->in[in->result.zero_point], 0)}, 0,
                    true);
}

Value *build_dequantized(Builder *b, Value *x, Value *scale, Value *zero_point, int axis) {
    const bool folds = b->folds;
    b->folds = false;
    Value *y = EMIT_WITH(b, DequantizeLinear, ATTRS(int_attr("axis", axis)), x, scale, zero_point);
    b->folds = folds;
    return y;
}

/* Either parameter may be single where the other is not. */
static Value *build_operand(Builder *b, const Node *node, Operand operand, int axis) {
    Value *scale = build_cast(b, node->in[operand.scale], DT_F32), *zero_point = node->in[operand.zero_point];
    scale = EMIT(b, Expand, scale, EMIT(b, Shape, zero_point));
    return build_dequantized(b, node->in[operand.data], scale, EMIT(b, Expand, zero_point, EMIT(b, Shape, scale)),
                             axis);
}

/* The float operator between DequantizeLinear and QuantizeLinear. */
static Status qlinear_decompose(Builder *b, const Node *node, Value **out) {
    const Inputs *in = &qlinear_inputs;
    const bool is_conv = node->op == &op_QLinearConv;
    if (value_rank(node->in[in->left.scale]) > 1 || value_rank(node->in[in->right.scale]) > 1)
        return fail_as(ERROR_UNSUPPORTED, b->diag, "a scale has several axes");
    Value *x = build_operand(b, node, in->left, -2), *weights = build_operand(b, node, in->right, is_conv ? 0 : -1);
    Value *bias = node_input(node, in->bias);
    if (bias)
        bias = build_dequantized(b, bias, EMIT(b, Mul, node->in[in->left.scale], node->in[in->right.scale]), NULL, 0);
    Value *y = is_conv ? EMIT_WITH(b, Conv, node->attrs, x, weights, bias) : EMIT(b, MatMul, x, weights);
    out[0] =
        EMIT(b, QuantizeLinear, y, build_cast(b, node->in[in->result.scale], DT_F32), node->in[in->result.zero_point]);
    return b->status;
}

static Status check_per_filter(const InferCtx *c, int input, const char *name, Dim filters) {
    const Type *type = c->in[input];
    if (!type || !type->shape.rank || (type->shape.rank == 1 && !dim_conflict(type->shape.dims[0], 1))) return OK;
    return check_shape(c, input, name, &SHAPE(filters));
}

static Status integer_conv_infer(InferCtx *c) {
    const Inputs *in = c->op->params;
    TRY(conv_infer_shape(c, c->in[in->right.data], c->in[in->bias], false));
    TRY(check_per_tensor(c, in->left));
    TRY(check_per_tensor(c, in->result));
    TRY(check_per_filter(c, in->right.scale, "w_scale", c->out[0].shape.dims[1]));
    return check_per_filter(c, in->right.zero_point, "w_zero_point", c->out[0].shape.dims[1]);
}

static Status integer_conv_eval(EvalCtx *c) {
    const Inputs *in = c->op->params;
    const Shape *x = &c->in[in->left.data]->shape, *w = &c->in[in->right.data]->shape;
    const ConvOperand image = {x, centered(c, in->left, 0, x)}, weights = {w, centered(c, in->right, w->rank - 1, w)};
    double *sums;
    TRY(conv_compute(c, image, weights, c->in[in->bias], false, &sums));
    store_sums(c, &c->out[0].shape, 0, w->rank - 2, sums);
    return OK;
}

const OpDef op_ConvInteger = {.name = "ConvInteger",
                              .signature = "T U T? U? -> i32",
                              .types = {BYTE_TYPES, BYTE_TYPES},
                              .attrs = CONV_ATTRS,
                              .flags = OP_HAS_LAYOUT,
                              .infer = integer_conv_infer,
                              .eval = integer_conv_eval,
                              .params = &integer_inputs};

const OpDef op_QLinearConv = {.name = "QLinearConv",
                              .signature = "T f32 T U f32 U f32 V i32? -> V",
                              .types = {BYTE_TYPES, BYTE_TYPES, BYTE_TYPES},
                              .attrs = CONV_ATTRS,
                              .infer = integer_conv_infer,
                              .eval = integer_conv_eval,
                              .decompose = qlinear_decompose,
                              .params = &qlinear_inputs};

enum { PER_COLUMN, PER_ROW }; /* as counts of trailing axes */
enum {
    MATRIX_TYPES = BYTE_TYPES | BIT(DT_F8E4M3FN) | BIT(DT_F8E4M3FNUZ) | BIT(DT_F8E5M2) | BIT(DT_F8E5M2FNUZ),
};

/* A vector is a row on the left, and a column on the right. */
static Shape as_matrices(const Shape *shape, int trailing) {
    return shape->rank > 1 ? *shape : trailing == PER_ROW ? SHAPE(1, shape->dims[0]) : SHAPE(shape->dims[0], 1);
}

/* The parameters must not vary along the axis that is summed. */
static Status check_per_line(const InferCtx *c, Operand operand, int trailing) {
    Shape lines = as_matrices(&c->in[operand.data]->shape, trailing);
    lines.dims[lines.rank - 2 + trailing] = 1;
    const int inputs[] = {operand.scale, operand.zero_point};
    for (int i = 0; i < COUNT_OF(inputs); i++) {
        if (!c->in[inputs[i]]) continue;
        const Shape shape = parameter_shape(&c->in[inputs[i]]->shape, trailing);
        TRY(check_broadcasts_to(c->diag, i ? "a zero point" : "a scale", &shape, &lines));
    }
    return OK;
}

static Status integer_matmul_infer(InferCtx *c) {
    const Inputs *in = c->op->params;
    const Type *zero_point = c->in[in->result.zero_point];
    if (zero_point && (!is_plain_tensor(zero_point) || !dtype_in(zero_point->dtype, MATRIX_TYPES)))
        return fail(c->diag, "y_zero_point is %s, but must be a tensor of an 8-bit type",
                    dtype_name(zero_point->dtype));
    if (zero_point) c->out[0].dtype = zero_point->dtype;
    TRY(matmul_shape(c->diag, c->dims, &c->in[in->left.data]->shape, &c->in[in->right.data]->shape, &c->out[0].shape));
    TRY(check_per_line(c, in->left, PER_ROW));
    TRY(check_per_line(c, in->right, PER_COLUMN));
    return check_per_tensor(c, in->result);
}

static Status integer_matmul_eval(EvalCtx *c) {
    const Inputs *in = c->op->params;
    const Shape a = as_matrices(&c->in[in->left.data]->shape, PER_ROW);
    const Shape b = as_matrices(&c->in[in->right.data]->shape, PER_COLUMN);
    Shape product;
    TRY(matmul_shape(c->diag, NULL, &a, &b, &product));
    const MatMulBatches batches = matmul_batches(&a, &b);
    double *sums = NEW_ARRAY(c->scratch, double, c->out[0].count);
    matmul_reals(&batches, centered(c, in->left, PER_ROW, &a), centered(c, in->right, PER_COLUMN, &b), sums);
    store_sums(c, &product, PER_ROW, PER_COLUMN, sums);
    return OK;
}

const OpDef op_MatMulInteger = {.name = "MatMulInteger",
                                .signature = "T U T? U? -> i32",
                                .types = {BYTE_TYPES, BYTE_TYPES},
                                .infer = integer_matmul_infer,
                                .eval = integer_matmul_eval,
                                .params = &integer_inputs};

const OpDef op_QLinearMatMul = {.name = "QLinearMatMul",
                                .signature = "T V T U V U V _ -> _",
                                .types = {MATRIX_TYPES, MATRIX_TYPES, FLOAT_TYPES & ~BIT(DT_F64)},
                                .infer = integer_matmul_infer,
                                .eval = integer_matmul_eval,
                                .decompose = qlinear_decompose,
                                .params = &qlinear_inputs};
