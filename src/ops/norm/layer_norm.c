/* LayerNormalization, and RMSNormalization, which is the same without the mean and the bias.
 * Statistics are always taken in f32 or better, whatever stash_type would settle for. */
#include "ops/math/broadcast.h"
#include "ops/math/build.h"
#include "ops/norm/moments.h"
#include "ops/ops.h"
#include "ops/reduce/reduce.h"

static Status layer_norm_infer(InferCtx *c) {
    const Shape *shape = &c->in[0]->shape;
    DType stash;
    TRY(attr_dtype(c->diag, c->attrs, "stash_type", DT_F32, FLOAT_TYPES, &stash));
    for (int i = 1; i < c->out_count; i++)
        c->out[i].dtype = stash;
    if (!is_ranked(c->in[0])) return OK;

    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", -1), shape->rank, &axis));
    TRY(check_broadcasts_to(c->diag, "the scale", &c->in[1]->shape, shape));
    if (c->in[2]) TRY(check_broadcasts_to(c->diag, "the bias", &c->in[2]->shape, shape));
    c->out[0].shape = *shape;
    for (int i = 1; i < c->out_count; i++)
        c->out[i].shape = reduced_shape(shape, (Reduction){BIT(shape->rank) - BIT(axis), .keeps_dims = true});
    return OK;
}

static Status layer_norm_eval(EvalCtx *c) {
    const Tensor *x = c->in[0], *y = &c->out[0];
    const bool centers = c->op == &op_LayerNormalization;
    const double epsilon = norm_epsilon(c->attrs);
    int axis;
    TRY(checked_axis(c->diag, attr_int(c->attrs, "axis", -1), x->shape.rank, &axis));
    const int64_t rows = shape_span(&x->shape, 0, axis), length = shape_span(&x->shape, axis, x->shape.rank);
    Number *row = NEW_ARRAY(c->scratch, Number, length), *operand = NEW_ARRAY(c->scratch, Number, length);
    Stream scale, bias;
    stream_init(&scale, c->in[1], &x->shape);
    if (c->in[2]) stream_init(&bias, c->in[2], &x->shape);

    for (int64_t r = 0; r < rows; r++) {
        load_numbers(AS_REAL, x->dtype, tensor_at(x, r * length), 1, length, row);
        const Moments moments = standardize(row, length, centers, epsilon);
        stream_read(&scale, AS_REAL, length, operand);
        for (int64_t i = 0; i < length; i++)
            row[i].real *= operand[i].real;
        if (c->in[2]) {
            stream_read(&bias, AS_REAL, length, operand);
            for (int64_t i = 0; i < length; i++)
                row[i].real += operand[i].real;
        }
        store_numbers(AS_REAL, y->dtype, tensor_at(y, r * length), length, row);
        if (c->out_count > 1) tensor_set_real(&c->out[1], r, moments.mean);
        if (c->out_count > 2) tensor_set_real(&c->out[2], r, moments.inverse_deviation);
    }
    return OK;
}

/* Counted from the end, so that a negative axis needs no rank. */
static Status normalized_axes(Builder *b, const Node *node, Ints *axes) {
    const int64_t axis = attr_int(node->attrs, "axis", -1);
    const int64_t count = axis < 0 ? -max_i64(axis, -MAX_RANK - 1) : value_rank(node->in[0]) - axis;
    if (count < 1 || count > MAX_RANK) return fail_as(ERROR_UNSUPPORTED, b->diag, "the input's rank is not known");
    int64_t *items = NEW_ARRAY(builder_arena(b), int64_t, count);
    for (int i = 0; i < count; i++)
        items[i] = i - count;
    *axes = (Ints){items, (int)count};
    return OK;
}

static Status layer_norm_decompose(Builder *b, const Node *node, Value **out) {
    Ints axes;
    TRY(normalized_axes(b, node, &axes));
    const MomentValues moments = build_moments(b, build_widened(b, node->in[0]), axes);
    Value *deviation = build_deviation(b, moments.variance, node->attrs);
    Value *standard = build_cast(b, EMIT(b, Div, moments.centered, deviation), node->out[0]->type.dtype);
    out[0] = EMIT(b, Mul, standard, node->in[1]);
    if (node_input(node, 2)) out[0] = EMIT(b, Add, out[0], node->in[2]);
    if (node->out_count > 1) out[1] = build_cast(b, moments.mean, node->out[1]->type.dtype);
    if (node->out_count > 2) out[2] = build_cast(b, EMIT(b, Reciprocal, deviation), node->out[2]->type.dtype);
    return OK;
}

const OpDef op_LayerNormalization = {.name = "LayerNormalization",
                                     .signature = "T T T? -> T _? _?",
                                     .types = {FLOAT_TYPES},
                                     .attrs = "axis:i epsilon:f stash_type:i",
                                     .flags = OP_ANY_RANK,
                                     .infer = layer_norm_infer,
                                     .eval = layer_norm_eval,
                                     .decompose = layer_norm_decompose};

static Status rms_norm_decompose(Builder *b, const Node *node, Value **out) {
    Ints axes;
    TRY(normalized_axes(b, node, &axes));
    Value *x = build_widened(b, node->in[0]);
    Value *mean_square = build_reduce(b, &op_ReduceMean, EMIT(b, Mul, x, x), axes, true);
    Value *standard = EMIT(b, Div, x, build_deviation(b, mean_square, node->attrs));
    out[0] = EMIT(b, Mul, build_cast(b, standard, node->out[0]->type.dtype), node->in[1]);
    return OK;
}

const OpDef op_RMSNormalization = {.name = "RMSNormalization",
                                   .signature = "T U -> U",
                                   .types = {FLOAT_TYPES, FLOAT_TYPES},
                                   .attrs = "axis:i epsilon:f stash_type:i",
                                   .flags = OP_ANY_RANK,
                                   .infer = layer_norm_infer,
                                   .eval = layer_norm_eval,
                                   .decompose = rms_norm_decompose};
