/* The operators that draw random numbers. With a `seed`, a node draws the same ones every time it runs. */
#include "ops/ops.h"

#include <math.h>

static uint64_t first_state(const EvalCtx *c) {
    const Attr *seed = attr_find(c->attrs, "seed");
    if (!seed) return random_bits(c->random);
    uint32_t bits;
    memcpy(&bits, &seed->real, sizeof bits);
    return bits;
}

static Status infer_dtype(InferCtx *c, DType fallback, DTypeSet allowed) {
    return attr_dtype(c->diag, c->attrs, "dtype", fallback, allowed, &c->out[0].dtype);
}

static Status shaped_infer(InferCtx *c) {
    const Ints dims = attr_ints(c->attrs, "shape");
    for (int i = 0; i < dims.count; i++)
        if (dims.items[i] < 0) return fail(c->diag, "shape holds the negative size %" PRId64, dims.items[i]);
    c->out[0].shape = SCALAR_SHAPE;
    TRY(shape_splice(c->diag, &c->out[0].shape, 0, 0, dims));
    return infer_dtype(c, DT_F32, FLOAT_TYPES);
}

static Status like_infer(InferCtx *c) {
    c->out[0].shape = c->in[0]->shape;
    return infer_dtype(c, c->in[0]->dtype, FLOAT_TYPES);
}

enum { BLOCK = 256 };

/* Marsaglia's polar method. */
static Status normal_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    const double mean = attr_float(c->attrs, "mean", 0), scale = attr_float(c->attrs, "scale", 1);
    uint64_t state = first_state(c);
    double xs[BLOCK] = {0};
    for (int64_t done = 0; done < y->count; done += BLOCK) {
        const int64_t count = min_i64(y->count - done, BLOCK);
        for (int64_t i = 0; i < count;) {
            const double u = xs[i] = 2 * random_unit(&state) - 1, v = xs[i + 1] = 2 * random_unit(&state) - 1;
            i += (int64_t)((u * u + v * v < 1) & (u != 0)) * 2;
        }
        for (int64_t i = 0; i < count; i += 2) {
            const double square = xs[i] * xs[i] + xs[i + 1] * xs[i + 1];
            const double factor = scale * sqrt(-2 * log(square) / square);
            xs[i] = mean + factor * xs[i];
            xs[i + 1] = mean + factor * xs[i + 1];
        }
        store_reals(y->dtype, tensor_at(y, done), count, xs);
    }
    return OK;
}

/* A draw that rounds up to `high` wraps around to `low`. */
static Status uniform_eval(EvalCtx *c) {
    const Tensor *y = &c->out[0];
    const double low = attr_float(c->attrs, "low", 0), high = attr_float(c->attrs, "high", 1);
    uint64_t state = first_state(c);
    double xs[BLOCK];
    for (int64_t done = 0; done < y->count; done += BLOCK) {
        const int64_t count = min_i64(y->count - done, BLOCK);
        for (int64_t i = 0; i < count; i++)
            xs[i] = low + (high - low) * random_unit(&state);
        store_reals(y->dtype, tensor_at(y, done), count, xs);
        load_reals(y->dtype, tensor_at(y, done), 1, count, xs);
        for (int64_t i = 0; i < count && low < high; i++)
            if (xs[i] >= high) tensor_set_real(y, done + i, low);
    }
    return OK;
}

static Status bernoulli_infer(InferCtx *c) {
    c->out[0].shape = c->in[0]->shape;
    return infer_dtype(c, c->in[0]->dtype, NUMBER_TYPES | BIT(DT_BOOL));
}

static Status bernoulli_eval(EvalCtx *c) {
    uint64_t state = first_state(c);
    for (int64_t i = 0; i < c->out[0].count; i++)
        tensor_set_int(&c->out[0], i, random_unit(&state) < tensor_real(c->in[0], i));
    return OK;
}

static Status multinomial_infer(InferCtx *c) {
    const Shape *logits = &c->in[0]->shape;
    const int64_t samples = attr_int(c->attrs, "sample_size", 1);
    if (samples < 0) return fail(c->diag, "sample_size is negative");
    if (is_ranked(c->in[0]) && logits->rank != 2) return fail(c->diag, "the input has rank %d, not 2", logits->rank);
    c->out[0].shape = SHAPE(is_ranked(c->in[0]) ? logits->dims[0] : DIM_UNKNOWN, samples);
    return infer_dtype(c, DT_I32, INDEX_TYPES);
}

/* Turns logits into the running sums of their weights, and returns the total. */
static double accumulate_weights(double *row, int64_t classes) {
    double largest = -INFINITY, total = 0;
    for (int64_t i = 0; i < classes; i++)
        largest = fmax(largest, row[i]);
    for (int64_t i = 0; i < classes; i++)
        row[i] = total += exp(row[i] - largest);
    return total;
}

static int64_t first_above(const double *sums, int64_t count, double x) {
    int64_t low = 0, high = count - 1;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (sums[middle] > x)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static Status multinomial_eval(EvalCtx *c) {
    const int64_t classes = c->in[0]->shape.dims[1], samples = c->out[0].shape.dims[1];
    double *logits = tensor_reals(c->scratch, c->in[0]);
    uint64_t state = first_state(c);
    for (int64_t row = 0; row < c->out[0].shape.dims[0]; row++) {
        double *sums = logits + row * classes;
        const double total = accumulate_weights(sums, classes);
        if (!(total > 0)) return fail(c->diag, "row %" PRId64 " of the input is no distribution", row);
        for (int64_t i = 0; i < samples; i++)
            tensor_set_int(&c->out[0], row * samples + i, first_above(sums, classes, random_unit(&state) * total));
    }
    return OK;
}

#define RANDOM_OP(Name, more_attrs, ...)                                                                               \
    const OpDef op_##Name = {                                                                                          \
        .name = #Name, .attrs = "dtype:i seed:f" more_attrs, .flags = OP_RANDOM | OP_ANY_RANK, __VA_ARGS__}

RANDOM_OP(RandomNormal, " mean:f scale:f shape:I!", .signature = "-> _", .infer = shaped_infer, .eval = normal_eval);
RANDOM_OP(RandomUniform, " low:f high:f shape:I!", .signature = "-> _", .infer = shaped_infer, .eval = uniform_eval);
RANDOM_OP(RandomNormalLike, " mean:f scale:f", .signature = "T -> _", .type_inputs = BIT(0), .infer = like_infer,
          .eval = normal_eval);
RANDOM_OP(RandomUniformLike, " low:f high:f", .signature = "T -> _", .type_inputs = BIT(0), .infer = like_infer,
          .eval = uniform_eval);
RANDOM_OP(Bernoulli, "", .signature = "T -> _", .types = {FLOAT_TYPES}, .infer = bernoulli_infer,
          .eval = bernoulli_eval);
RANDOM_OP(Multinomial, " sample_size:i", .signature = "T -> _", .types = {FLOAT_TYPES}, .infer = multinomial_infer,
          .eval = multinomial_eval);
