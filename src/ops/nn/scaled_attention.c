/* ScaledAttention(Q, Kt, V, mask) is MatMul(Softmax(scale * MatMul(Q, Kt) + mask), V), with batch axes that broadcast.
 * Under zero_nan, the NaN probabilities of a fully masked row become 0. Under mask_fills, a mask of SWALLOWS_SCORES or
 * less takes the place of the score, even of one that is infinite or NaN. The default scale is 1. */
#include "ops/nn/scaled_attention.h"

#include "ir/walk.h"
#include "ops/math/build.h"
#include "ops/ops.h"

#include <math.h>

enum { Q_IN, K_IN, V_IN, MASK_IN, OPERANDS };

static bool outgrows(Dim mask, Dim scores) { return mask != 1 && dim_conflict(mask, scores); }

static Status scaled_attention_infer(InferCtx *c) {
    const Shape *q = &c->in[Q_IN]->shape, *k = &c->in[K_IN]->shape, *v = &c->in[V_IN]->shape;
    if (q->rank < 2 || k->rank < 2 || v->rank < 2 || dim_conflict(dim_from_end(q, 1), dim_from_end(k, 2)) ||
        dim_conflict(dim_from_end(k, 1), dim_from_end(v, 2)))
        return fail(c->diag, "queries %s, transposed keys %s and values %s cannot be multiplied", shape_text(q).text,
                    shape_text(k).text, shape_text(v).text);
    const Shape *mask = c->in[MASK_IN] ? &c->in[MASK_IN]->shape : &SCALAR_SHAPE;
    const Shape scores = SHAPE(dim_from_end(q, 2), dim_from_end(k, 1));
    if (outgrows(dim_from_end(mask, 2), scores.dims[0]) || outgrows(dim_from_end(mask, 1), scores.dims[1]))
        return fail(c->diag, "a mask of shape %s does not fit scores of shape %s", shape_text(mask).text,
                    shape_text(&scores).text);

    Shape *y = &c->out[0].shape;
    *y = SCALAR_SHAPE;
    for (int i = 0; i < OPERANDS && c->in[i]; i++) {
        Shape batch = c->in[i]->shape;
        batch.rank = (int)max_i64(batch.rank - 2, 0);
        TRY(shape_broadcast(c->diag, c->dims, y, &batch, y));
    }
    return shape_splice(c->diag, y, y->rank, 0, INTS(scores.dims[0], dim_from_end(v, 1)));
}

static void multiply_row(const double *row, const double *matrix, int64_t depth, int64_t width, double *product) {
    memset(product, 0, (size_t)width * sizeof *product);
    for (int64_t d = 0; d < depth; d++)
        for (int64_t i = 0; i < width; i++)
            product[i] += row[d] * matrix[d * width + i];
}

static void softmax(double *scores, int64_t count, bool zeroes_nan) {
    double largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < count; i++)
        if (scores[i] > largest) largest = scores[i];
    for (int64_t i = 0; i < count; i++)
        sum += scores[i] = exp(scores[i] - largest);
    for (int64_t i = 0; i < count; i++)
        scores[i] = zeroes_nan && isnan(sum) ? 0 : scores[i] / sum;
}

static Status scaled_attention_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    const int64_t depth = dim_from_end(&c->in[Q_IN]->shape, 1), keys = dim_from_end(&c->in[K_IN]->shape, 1);
    const int64_t width = dim_from_end(&y->shape, 1);
    const double scale = attr_float(c->attrs, "scale", 1);
    const bool zeroes_nan = attr_int(c->attrs, "zero_nan", 0), mask_fills = attr_int(c->attrs, "mask_fills", 0);

    /* One step of the walk for each query. */
    const double no_mask = 0, *operands[OPERANDS] = {&no_mask, &no_mask, &no_mask, &no_mask};
    Strides strides[OPERANDS] = {0};
    for (int i = 0; i < OPERANDS && c->in[i]; i++) {
        operands[i] = tensor_reals(c->scratch, c->in[i]);
        strides[i] = broadcast_strides(&c->in[i]->shape, y->shape.rank);
    }
    Shape queries = y->shape;
    queries.rank--;
    strides[K_IN].of[queries.rank - 1] = strides[V_IN].of[queries.rank - 1] = 0;
    const int64_t mask_step = strides[MASK_IN].of[queries.rank];
    Walk walk;
    walk_init(&walk, &queries, OPERANDS, strides);

    double *scores = NEW_ARRAY(c->scratch, double, keys), *result = NEW_ARRAY(c->scratch, double, width);
    Cursor cursor = {0};
    for (int64_t row = 0; row < walk.rows; row++, walk_next(&walk, &cursor))
        for (int64_t query = 0; query < walk.length; query++) {
            const double *at[OPERANDS];
            for (int i = 0; i < OPERANDS; i++)
                at[i] = operands[i] + cursor.offset[i] + query * walk.step[i];
            multiply_row(at[Q_IN], at[K_IN], depth, keys, scores);
            for (int64_t key = 0; key < keys; key++) {
                const double mask = at[MASK_IN][key * mask_step];
                scores[key] = mask_fills && mask <= (float)SWALLOWS_SCORES ? mask : scale * scores[key] + mask;
            }
            softmax(scores, keys, zeroes_nan);
            multiply_row(scores, at[V_IN], keys, width, result);
            store_reals(y->dtype, tensor_at(y, (row * walk.length + query) * width), width, result);
        }
    return OK;
}

static Status scaled_attention_decompose(Builder *b, const Node *node, Value **out) {
    const DType dtype = node->in[Q_IN]->type.dtype;
    /* Scaling first keeps half-precision products in range. */
    Value *queries = build_scaled(b, node->in[Q_IN], attr_float(node->attrs, "scale", 1));
    Value *scores = EMIT(b, MatMul, queries, node->in[K_IN]);
    Value *mask = node_input(node, MASK_IN);
    if (mask) scores = EMIT(b, Add, scores, mask);
    if (mask && attr_int(node->attrs, "mask_fills", 0))
        scores = EMIT(b, Where, EMIT(b, LessOrEqual, mask, build_scalar(b, dtype, SWALLOWS_SCORES)), mask, scores);
    Value *weights = EMIT(b, Softmax, scores);
    if (attr_int(node->attrs, "zero_nan", 0))
        weights = EMIT(b, Where, EMIT(b, IsNaN, weights), build_scalar(b, dtype, 0), weights);
    out[0] = EMIT(b, MatMul, weights, node->in[V_IN]);
    return b->status;
}

const OpDef op_ScaledAttention = {.name = "ScaledAttention",
                                  .signature = "T T T T? -> T",
                                  .types = {FLOAT_TYPES},
                                  .attrs = "scale:f zero_nan:i mask_fills:i",
                                  .flags = OP_PRIVATE,
                                  .infer = scaled_attention_infer,
                                  .eval = scaled_attention_eval,
                                  .decompose = scaled_attention_decompose};
