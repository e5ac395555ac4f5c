#include "ops/linalg/matmul.h"

#include "ops/ops.h"

/* A panel of b stays in the second-level cache while all the rows of a pass over it. */
enum { PANEL_ROWS = 64, PANEL_COLUMNS = 512 };

static Shape batch_shape(const Shape *operand) {
    Shape batch = *operand;
    batch.rank = operand->rank > 2 ? operand->rank - 2 : 0;
    return batch;
}

Status matmul_shape(Diag *diag, DimPool *pool, const Shape *a, const Shape *b, Shape *result) {
    if (a->rank < 1 || b->rank < 1 || dim_conflict(a->dims[a->rank - 1], b->dims[b->rank > 1 ? b->rank - 2 : 0]))
        return fail(diag, "shapes %s and %s cannot be multiplied as matrices", shape_text(a).text, shape_text(b).text);
    const Shape a_batch = batch_shape(a), b_batch = batch_shape(b);
    Shape product;
    TRY_IN(shape_broadcast(diag, pool, &a_batch, &b_batch, &product), diag, "batches of matrices");
    if (a->rank > 1) product.dims[product.rank++] = a->dims[a->rank - 2];
    if (b->rank > 1) product.dims[product.rank++] = b->dims[b->rank - 1];
    *result = product;
    return OK;
}

MatMulBatches matmul_batches(const Shape *a, const Shape *b) {
    MatMulBatches batches = {.m = a->rank > 1 ? a->dims[a->rank - 2] : 1,
                             .n = b->rank > 1 ? b->dims[b->rank - 1] : 1,
                             .k = a->dims[a->rank - 1]};
    const Shape a_batch = batch_shape(a), b_batch = batch_shape(b);
    Shape batch;
    Diag unused;
    shape_broadcast(&unused, NULL, &a_batch, &b_batch, &batch);
    const Strides strides[] = {broadcast_strides(&a_batch, batch.rank), broadcast_strides(&b_batch, batch.rank)};
    walk_init(&batches.walk, &batch, COUNT_OF(strides), strides);
    batches.batches = batches.walk.rows * batches.walk.length;
    return batches;
}

/* Where the three matrices of one product start, in elements. */
typedef struct {
    int64_t a, b, result;
} MatMulOffsets;

static MatMulOffsets matmul_offsets(const MatMulBatches *batches, int64_t batch) {
    const Walk *walk = &batches->walk;
    const int64_t along = batch % walk->length;
    Cursor at;
    walk_seek(walk, batch / walk->length, &at);
    return (MatMulOffsets){(at.offset[0] + along * walk->step[0]) * batches->m * batches->k,
                           (at.offset[1] + along * walk->step[1]) * batches->k * batches->n,
                           batch * batches->m * batches->n};
}

/* y += *factor * x, on elements of 64 bits. */
typedef void AddMultiple(int64_t count, const void *factor, const void *x, void *y);

static ALWAYS_INLINE void add_real_multiple(int64_t count, const void *factor, const void *x, void *y) {
    const double scale = *(const double *)factor;
    for (int64_t i = 0; i < count; i++)
        ((double *)y)[i] += scale * ((const double *)x)[i];
}

static void add_int_multiple(int64_t count, const void *factor, const void *x, void *y) {
    const uint64_t scale = *(const uint64_t *)factor;
    for (int64_t i = 0; i < count; i++)
        ((uint64_t *)y)[i] += scale * ((const uint64_t *)x)[i];
}

static ALWAYS_INLINE void multiply(const MatMulBatches *batches, AddMultiple *add_multiple, const char *a,
                                   const char *b, char *result) {
    const int64_t m = batches->m, n = batches->n, k = batches->k, size = sizeof(int64_t);
    for (int64_t batch = 0; m && n && batch < batches->batches; batch++) {
        const MatMulOffsets at = matmul_offsets(batches, batch);
        memset(result + at.result * size, 0, (size_t)(m * n * size));
        for (int64_t left = 0; left < n; left += PANEL_COLUMNS)
            for (int64_t top = 0; top < k; top += PANEL_ROWS)
                for (int64_t row = 0; row < m; row++)
                    for (int64_t i = top; i < min_i64(top + PANEL_ROWS, k); i++)
                        add_multiple(min_i64(n - left, PANEL_COLUMNS), a + (at.a + row * k + i) * size,
                                     b + (at.b + i * n + left) * size, result + (at.result + row * n + left) * size);
    }
}

VECTORIZED static void multiply_reals(const MatMulBatches *batches, const double *a, const double *b, double *result) {
    multiply(batches, add_real_multiple, (const char *)a, (const char *)b, (char *)result);
}

void matmul_reals(const MatMulBatches *batches, const double *a, const double *b, double *result) {
    multiply_reals(batches, a, b, result);
}

/* They wrap. */
static void matmul_ints(const MatMulBatches *batches, const int64_t *a, const int64_t *b, int64_t *result) {
    multiply(batches, add_int_multiple, (const char *)a, (const char *)b, (char *)result);
}

static Status matmul_infer(InferCtx *c) {
    return matmul_shape(c->diag, c->dims, &c->in[0]->shape, &c->in[1]->shape, &c->out[0].shape);
}

static Status matmul_eval(EvalCtx *c) {
    const Tensor *a = c->in[0], *b = c->in[1], *y = &c->out[0];
    const MatMulBatches batches = matmul_batches(&a->shape, &b->shape);
    void *result = arena_data(c->scratch, (size_t)y->count * sizeof(int64_t));
    if (dtype_is_float(y->dtype)) {
        matmul_reals(&batches, tensor_reals(c->scratch, a), tensor_reals(c->scratch, b), result);
        tensor_set_reals(y, result);
    } else {
        matmul_ints(&batches, tensor_ints(c->scratch, a), tensor_ints(c->scratch, b), result);
        tensor_set_ints(y, result);
    }
    return OK;
}

const OpDef op_MatMul = {
    .name = "MatMul", .signature = "T T -> T", .types = {NUMBER_TYPES}, .infer = matmul_infer, .eval = matmul_eval};
