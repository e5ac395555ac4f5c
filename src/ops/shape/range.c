#include "ops/math/number.h"
#include "ops/ops.h"
#include "ops/shape/operands.h"

#include <math.h>

enum { START, LIMIT, DELTA };

static Status zero_delta(Diag *diag) { return fail(diag, "delta is 0"); }
static Status too_long(Diag *diag) { return fail(diag, "the range has no finite length that a tensor could hold"); }

static Status real_length(Diag *diag, double start, double limit, double delta, Dim *length) {
    if (delta == 0) return zero_delta(diag);
    const double steps = ceil((limit - start) / delta);
    if (!(steps < 0x1p62)) return too_long(diag);
    *length = steps > 0 ? (int64_t)steps : 0;
    return OK;
}

/* Unsigned, since the distance between two int64 values may not fit in one. */
static Status integer_length(Diag *diag, int64_t start, int64_t limit, int64_t delta, Dim *length) {
    if (delta == 0) return zero_delta(diag);
    const int64_t low = delta > 0 ? start : limit, high = delta > 0 ? limit : start;
    const uint64_t stride = delta > 0 ? (uint64_t)delta : -(uint64_t)delta;
    const uint64_t steps = low < high ? ((uint64_t)high - (uint64_t)low - 1) / stride + 1 : 0;
    if (steps > INT64_MAX) return too_long(diag);
    *length = (int64_t)steps;
    return OK;
}

static Status symbolic_length(const InferCtx *c, Dim *length) {
    Dim given[3];
    for (int i = START; i <= DELTA; i++) {
        given[i] = ints_at(known_dims(c, i), 0, DIM_UNKNOWN);
        if (c->in[i]->constant && !dim_is_const(given[i])) return OK;
    }
    if (given[DELTA] == 0) return zero_delta(c->diag);
    if (!dim_is_const(given[DELTA]) || given[DELTA] == INT64_MIN) return OK;
    const int64_t sign = given[DELTA] > 0 ? 1 : -1;
    const Dim distance = dim_mul(c->dims, dim_sub(c->dims, given[LIMIT], given[START]), sign);
    *length = dim_max(c->dims, dim_ceil_div(c->dims, distance, given[DELTA] * sign), 0);
    return OK;
}

static Status range_infer(InferCtx *c) {
    TRY(check_single(c, START, "start"));
    TRY(check_single(c, LIMIT, "limit"));
    TRY(check_single(c, DELTA, "delta"));
    c->out[0].shape = shape_unknown(1);
    Dim *length = c->out[0].shape.dims;
    const Tensor *start = c->in[START]->constant, *limit = c->in[LIMIT]->constant, *delta = c->in[DELTA]->constant;
    const bool is_real = dtype_is_float(c->out[0].dtype);
    if (!start || !limit || !delta) return is_real ? OK : symbolic_length(c, length);
    if (is_real)
        return real_length(c->diag, tensor_real(start, 0), tensor_real(limit, 0), tensor_real(delta, 0), length);
    return integer_length(c->diag, tensor_int(start, 0), tensor_int(limit, 0), tensor_int(delta, 0), length);
}

/* Reals are computed in double, which is at least what any stash_type asks for. */
static void count_up(Domain domain, Number start, Number delta, int64_t first, int count, Number *xs) {
    for (int i = 0; i < count && domain == AS_REAL; i++)
        xs[i].real = start.real + ((double)first + i) * delta.real;
    for (int i = 0; i < count && domain != AS_REAL; i++)
        xs[i].bits = start.bits + (uint64_t)(first + i) * delta.bits;
}

static Status range_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    const Domain domain = domain_of(y->dtype);
    Number start, delta, xs[NUMBER_BLOCK];
    load_numbers(domain, y->dtype, c->in[START]->data, 1, 1, &start);
    load_numbers(domain, y->dtype, c->in[DELTA]->data, 1, 1, &delta);
    for (int64_t done = 0; done < y->count; done += NUMBER_BLOCK) {
        const int count = (int)min_i64(y->count - done, NUMBER_BLOCK);
        count_up(domain, start, delta, done, count, xs);
        store_numbers(domain, y->dtype, tensor_at(y, done), count, xs);
    }
    return OK;
}

static Status range_eval_dims(EvalCtx *c) {
    Dim *y = c->out[0].data;
    for (int64_t i = 0; i < c->out[0].count; i++)
        y[i] = i ? dim_add(c->dims, y[i - 1], tensor_int(c->in[DELTA], 0)) : tensor_int(c->in[START], 0);
    return OK;
}

const OpDef op_Range = {.name = "Range",
                        .signature = "T T T -> T",
                        .types = {FLOAT_TYPES | INDEX_TYPES | BIT(DT_I16)},
                        .attrs = "stash_type:i",
                        .flags = OP_ANY_RANK,
                        .shape_inputs = ALL_INPUTS,
                        .dim_inputs = ALL_INPUTS,
                        .infer = range_infer,
                        .eval = range_eval,
                        .eval_dims = range_eval_dims};
