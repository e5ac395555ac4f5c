#include "ops/ops.h"

#include <math.h>

static Status det_infer(InferCtx *c) {
    const Shape *shape = &c->in[0]->shape;
    if (shape->rank < 2 || dim_conflict(shape->dims[shape->rank - 1], shape->dims[shape->rank - 2]))
        return fail(c->diag, "shape %s does not end in a square matrix", shape_text(shape).text);
    c->out[0].shape = *shape;
    c->out[0].shape.rank -= 2;
    return OK;
}

/* Gaussian elimination with partial pivoting, in place. */
static double determinant(double *matrix, int64_t n) {
    double product = 1;
    for (int64_t k = 0; k < n; k++) {
        double *top = matrix + k * n, *pivot = top;
        for (double *row = top + n; row < matrix + n * n; row += n)
            if (fabs(row[k]) > fabs(pivot[k]) || isnan(row[k])) pivot = row;
        if (pivot[k] == 0) return product * 0;
        product *= pivot == top ? pivot[k] : -pivot[k];
        for (int64_t j = k; j < n; j++) {
            const double moved = top[j];
            top[j] = pivot[j];
            pivot[j] = moved;
        }
        for (double *row = top + n; row < matrix + n * n; row += n) {
            const double factor = row[k] / top[k];
            for (int64_t j = k + 1; j < n; j++)
                row[j] -= factor * top[j];
        }
    }
    return product;
}

static Status det_eval(EvalCtx *c) {
    const int64_t n = c->in[0]->shape.dims[c->in[0]->shape.rank - 1];
    double *matrices = tensor_reals(c->scratch, c->in[0]);
    for (int64_t i = 0; i < c->out[0].count; i++)
        tensor_set_real(&c->out[0], i, determinant(matrices + i * n * n, n));
    return OK;
}

const OpDef op_Det = {
    .name = "Det", .signature = "T -> T", .types = {FLOAT_TYPES}, .infer = det_infer, .eval = det_eval};
