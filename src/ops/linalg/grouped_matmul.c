/* GroupedMatMul multiplies each token by the matrices of the groups, or experts, that it selects. */
#include "ops/linalg/matmul.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

static Status grouped_matmul_infer(InferCtx *c) {
    const Shape *x = &c->in[0]->shape, *weights = &c->in[1]->shape, *indices = &c->in[2]->shape;
    if (x->rank != 2) return fail(c->diag, "the input has rank %d, not 2", x->rank);
    const bool is_transposed = attr_int(c->attrs, "transB", 0);
    Shape expected = shape_unknown(3);
    expected.dims[is_transposed ? 2 : 1] = x->dims[1];
    TRY(check_shape(c, 1, "weights", &expected));
    const Dim columns = weights->dims[is_transposed ? 1 : 2];
    TRY(check_shape(c, 2, "group_indices", &SHAPE(x->dims[0], DIM_UNKNOWN)));
    TRY(check_shape(c, 3, "bias", &SHAPE(weights->dims[0], columns)));
    c->out[0].shape = SHAPE(dim_either(x->dims[0], indices->dims[0]), indices->dims[1], columns);
    return OK;
}

/* Each group's selections form a list, so that only the matrices in use are widened, and each of them once. */
typedef struct {
    int64_t *first, *next; /* positions counted from 1; a 0 ends a list */
} Selections;

static Status list_selections(EvalCtx *c, int64_t groups, Selections *lists) {
    const int64_t count = c->in[2]->count, *indices = tensor_ints(c->scratch, c->in[2]);
    *lists = (Selections){NEW_ARRAY(c->scratch, int64_t, groups), NEW_ARRAY(c->scratch, int64_t, count + 1)};
    for (int64_t i = 0; i < count; i++) {
        if (indices[i] < 0 || indices[i] >= groups)
            return fail(c->diag, "index %" PRId64 " is out of range for %" PRId64 " groups", indices[i], groups);
        lists->next[i + 1] = lists->first[indices[i]];
        lists->first[indices[i]] = i + 1;
    }
    return OK;
}

static Status grouped_matmul_eval(EvalCtx *c) {
    const Tensor *weights = c->in[1], *bias = c->in[3], *y = &c->out[0];
    const int64_t groups = weights->shape.dims[0], k = c->in[0]->shape.dims[1], n = y->shape.dims[2];
    const bool is_transposed = attr_int(c->attrs, "transB", 0);
    Selections lists;
    TRY(list_selections(c, groups, &lists));

    const MatMulBatches product = matmul_batches(&SHAPE(k), &SHAPE(k, n));
    const double *tokens = tensor_reals(c->scratch, c->in[0]), *biases = bias ? tensor_reals(c->scratch, bias) : NULL;
    double *matrix = NEW_ARRAY(c->scratch, double, k *n), *row = NEW_ARRAY(c->scratch, double, n);
    for (int64_t group = 0; group < groups; group++) {
        for (int64_t i = 0; lists.first[group] && i < k; i++)
            load_reals(weights->dtype, tensor_at(weights, group * k * n + (is_transposed ? i : i * n)),
                       is_transposed ? k : 1, n, matrix + i * n);
        for (int64_t position = lists.first[group]; position; position = lists.next[position]) {
            matmul_reals(&product, tokens + (position - 1) / y->shape.dims[1] * k, matrix, row);
            for (int64_t j = 0; biases && j < n; j++)
                row[j] += biases[group * n + j];
            store_reals(y->dtype, tensor_at(y, (position - 1) * n), n, row);
        }
    }
    return OK;
}

const OpDef op_GroupedMatMul = {.name = "GroupedMatMul",
                                .signature = "T T I T? -> T",
                                .types = {FLOAT_TYPES},
                                .attrs = "transB:i",
                                .infer = grouped_matmul_infer,
                                .eval = grouped_matmul_eval};
