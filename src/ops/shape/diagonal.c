/* EyeLike and Trilu. Diagonal k holds the elements whose column is their row plus k. */
#include "ir/walk.h"
#include "ops/nn/heads.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

#include <math.h>

static Status eye_like_infer(InferCtx *c) {
    TRY(attr_dtype(c->diag, c->attrs, "dtype", c->in[0]->dtype, NUMBER_TYPES | BIT(DT_BOOL), &c->out[0].dtype));
    c->out[0].shape = is_ranked(c->in[0]) ? c->in[0]->shape : shape_unknown(2);
    return check_shape(c, 0, "the input", &SHAPE(DIM_UNKNOWN, DIM_UNKNOWN));
}

static Status eye_like_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    const int64_t rows = y->shape.dims[0], columns = y->shape.dims[1];
    const int64_t k = clamp_i64(attr_int(c->attrs, "k", 0), -rows, columns);
    memset(y->data, 0, tensor_bytes(y));
    for (int64_t row = max_i64(-k, 0); row < min_i64(rows, columns - k); row++)
        tensor_set_int(y, row * columns + row + k, 1);
    return OK;
}

const OpDef op_EyeLike = {.name = "EyeLike",
                          .signature = "T -> _",
                          .attrs = "dtype:i k:i",
                          .flags = OP_ANY_RANK,
                          .type_inputs = BIT(0),
                          .infer = eye_like_infer,
                          .eval = eye_like_eval};

static Status trilu_infer(InferCtx *c) {
    if (c->in[0]->shape.rank < 2) return fail(c->diag, "the input has rank %d, not 2 or more", c->in[0]->shape.rank);
    c->out[0].shape = c->in[0]->shape;
    return check_single(c, 1, "k");
}

static Status trilu_eval(EvalCtx *c) {
    const Tensor *x = c->in[0], *y = &c->out[0];
    const int64_t rows = x->shape.dims[x->shape.rank - 2], columns = x->shape.dims[x->shape.rank - 1];
    const int64_t k = clamp_i64(c->in[1] ? tensor_int(c->in[1], 0) : 0, -rows, columns);
    const bool is_upper = attr_int(c->attrs, "upper", 1);
    if (y->dtype == DT_STRING)
        tensor_fill_from(y, zero_element(DT_STRING), (Strides){0});
    else
        memset(y->data, 0, tensor_bytes(y));
    for (int64_t at = 0; at < x->count;)
        for (int64_t row = 0; row < rows; row++, at += columns) {
            const int64_t first = is_upper ? clamp_i64(row + k, 0, columns) : 0;
            const int64_t end = is_upper ? columns : clamp_i64(row + k + 1, 0, columns);
            memcpy(tensor_at(y, at + first), tensor_at(x, at + first), (size_t)(end - first) * tensor_element_size(x));
        }
    return OK;
}

static bool is_small_constant(const Value *k) {
    return is_const(k) && k->type.constant->count == 1 && fabs(tensor_real(k->type.constant, 0)) < 0x1p30;
}

static Status trilu_decompose(Builder *b, const Node *node, Value **out) {
    Value *x = node->in[0], *k = node_input(node, 1), *shape = EMIT(b, Shape, x);
    Value *rows = build_positions(b, EMIT(b, Gather, shape, build_ints(b, INTS(-2))));
    Value *columns = build_positions(b, EMIT(b, Gather, shape, build_ints(b, INTS(-1))));
    Value *diagonal = EMIT(b, Unsqueeze, rows, build_ints(b, INTS(1)));
    if (k && value_rank(k) > 1) k = EMIT(b, Squeeze, k);
    if (is_small_constant(k)) {
        diagonal = EMIT(b, Add, diagonal, k);
    } else if (k) { /* that sum could wrap; the difference cannot, but takes a whole matrix */
        columns = EMIT(b, Sub, columns, diagonal);
        diagonal = k;
    }
    const bool is_upper = attr_int(node->attrs, "upper", 1);
    Value *is_cleared = is_upper ? EMIT(b, Less, columns, diagonal) : EMIT(b, Less, diagonal, columns);
    if (x->type.dtype == DT_BOOL) {
        out[0] = EMIT(b, And, x, EMIT(b, Not, is_cleared));
    } else {
        const Tensor zero = {x->type.dtype, .count = 1, .data = (void *)zero_element(x->type.dtype)};
        out[0] = EMIT(b, Where, is_cleared, graph_constant(b->graph, &zero), x);
    }
    return x->type.dtype ? OK : fail_as(ERROR_UNSUPPORTED, b->diag, "the element type is not known");
}

const OpDef op_Trilu = {.name = "Trilu",
                        .signature = "T i64? -> T",
                        .attrs = "upper:i",
                        .infer = trilu_infer,
                        .eval = trilu_eval,
                        .decompose = trilu_decompose};
