/* The Reduce operators: one walk over the input, which adds each element to the total that it belongs to. */
#include "ops/reduce/reduce.h"

#include "ir/walk.h"
#include "ops/math/number.h"
#include "ops/ops.h"

Status reduction_resolve(Diag *diag, Attrs attrs, Ints axes, int rank, Reduction *reduction) {
    reduction->keeps_dims = attr_int(attrs, "keepdims", 1);
    TRY(checked_axes(diag, axes, rank, &reduction->axes));
    if (!axes.count && !attr_int(attrs, "noop_with_empty_axes", 0)) reduction->axes = BIT(rank) - 1;
    return OK;
}

bool reduction_of(const Node *node, Reduction *reduction) {
    const Value *given = node_input(node, 1);
    if (!is_ranked(&node->in[0]->type) || (given && !is_const(given))) return false;
    int64_t axes[MAX_RANK];
    const int64_t count = given ? given->type.constant->count : 0;
    if (count > MAX_RANK) return false;
    for (int i = 0; i < count; i++)
        axes[i] = tensor_int(given->type.constant, i);
    Diag ignored;
    return reduction_resolve(&ignored, node->attrs, (Ints){axes, (int)count}, value_rank(node->in[0]), reduction) == OK;
}

Shape reduced_shape(const Shape *shape, Reduction reduction) {
    Shape reduced = {0};
    for (int i = 0; i < shape->rank; i++) {
        const bool is_reduced = reduction.axes & BIT(i);
        if (!is_reduced || reduction.keeps_dims) reduced.dims[reduced.rank++] = is_reduced ? 1 : shape->dims[i];
    }
    return reduced;
}

Value *build_reduce(Builder *b, const OpDef *op, Value *x, Ints axes, bool keeps_dims) {
    Value *listed = axes.count ? build_ints(b, axes) : NULL;
    return build_outputs(b, op, ATTRS(int_attr("keepdims", keeps_dims)), VALUES(x, listed), 1)[0];
}

static Status reduce_infer(InferCtx *c) {
    const Shape *from = &c->in[0]->shape;
    const Ints axes = known_ints(c, 1);
    const Dim count = c->in[1] ? shape_product(c->dims, &c->in[1]->shape, 0, c->in[1]->shape.rank) : 0;
    Reduction reduction;
    TRY(reduction_resolve(c->diag, c->attrs, axes, from->rank, &reduction));
    if (axes.items || count == 0)
        c->out[0].shape = reduced_shape(from, reduction);
    else if (reduction.keeps_dims)
        c->out[0].shape = shape_unknown(from->rank);
    else if (dim_is_const(count) && count <= from->rank)
        c->out[0].shape = shape_unknown(from->rank - (int)count);
    return OK;
}

/* Takes xs[i] into totals[i * step]. */
typedef void Fold(int64_t count, Number *totals, int64_t step, const Number *xs, DimPool *dims);

typedef struct {
    double start;           /* an infinity stands for that end of an integer type's range */
    Fold *in[DOMAIN_COUNT]; /* without one for its domain, an integer is reduced as a real */
    Fold *on_dims;
    double (*finish)(double total);
    bool averages;
} Reducer;

static Number start_value(double start, Domain domain, DType dtype) {
    if (domain == AS_REAL) return (Number){.real = start};
    if (isfinite(start)) return (Number){.integer = (int64_t)start};
    if (dtype == DT_BOOL || dtype == DT_U64) return (Number){.bits = start < 0 ? 0 : dtype == DT_BOOL ? 1 : UINT64_MAX};
    return (Number){.integer = start < 0 ? dtype_int_min(dtype) : dtype_int_max(dtype)};
}

static Number average(Number total, Domain domain, int64_t count) {
    if (domain == AS_REAL) return (Number){.real = total.real / (double)count};
    if (!count) return total;
    return domain == AS_BITS ? (Number){.bits = total.bits / (uint64_t)count}
                             : (Number){.integer = total.integer / count};
}

static void fold_tensor(const EvalCtx *c, Fold *fold, Domain domain, uint32_t axes, Number *totals) {
    const Tensor *x = c->in[0];
    const Shape kept = reduced_shape(&x->shape, (Reduction){axes, .keeps_dims = true});
    const Strides strides = broadcast_strides(&kept, kept.rank);
    Walk walk;
    Cursor at = {0};
    walk_init(&walk, &x->shape, 1, &strides);
    for (int64_t row = 0; row < walk.rows; row++, walk_next(&walk, &at))
        for (int64_t done = 0; done < walk.length; done += NUMBER_BLOCK) {
            const int64_t count = min_i64(walk.length - done, NUMBER_BLOCK);
            Number block[NUMBER_BLOCK];
            load_numbers(domain, x->dtype, tensor_at(x, row * walk.length + done), 1, count, block);
            fold(count, totals + at.offset[0] + done * walk.step[0], walk.step[0], block, c->dims);
        }
}

static Status reduce(EvalCtx *c, bool on_dims) {
    const Reducer *reducer = c->op->params;
    const Tensor *x = c->in[0], *y = &c->out[0];
    const Domain domain = reducer->in[domain_of(x->dtype)] ? domain_of(x->dtype) : AS_REAL;
    Reduction reduction;
    TRY(reduction_resolve(c->diag, c->attrs, input_ints(c, 1), x->shape.rank, &reduction));

    Number *totals = NEW_ARRAY(c->scratch, Number, y->count);
    const Number start = start_value(reducer->start, domain, x->dtype);
    for (int64_t i = 0; i < y->count; i++)
        totals[i] = start;
    fold_tensor(c, on_dims ? reducer->on_dims : reducer->in[domain], domain, reduction.axes, totals);
    for (int64_t i = 0; reducer->averages && i < y->count; i++)
        totals[i] = average(totals[i], domain, x->count / y->count);
    for (int64_t i = 0; reducer->finish && i < y->count; i++)
        totals[i].real = reducer->finish(totals[i].real);
    store_numbers(domain, y->dtype, y->data, y->count, totals);
    return OK;
}

static Status reduce_eval(EvalCtx *c) { return reduce(c, false); }
static Status reduce_eval_dims(EvalCtx *c) { return reduce(c, true); }

/* Defines a Fold from a formula in total and x. */
#define FOLD(name, Element, member, formula)                                                                           \
    static void name(int64_t count, Number *totals, int64_t step, const Number *xs, DimPool *dims) {                   \
        (void)dims;                                                                                                    \
        Element total = totals->member; /* along a reduced axis, it stays in a register */                             \
        for (int64_t i = 0; i < count; i++) {                                                                          \
            const Element x = xs[i].member;                                                                            \
            if (step) total = totals[i * step].member;                                                                 \
            totals[i * step].member = total = (formula);                                                               \
        }                                                                                                              \
    }

FOLD(sum_reals, double, real, total + x)
FOLD(sum_bits, uint64_t, bits, total + x)
FOLD(sum_dims, Dim, integer, dim_add(dims, total, x))
FOLD(product_reals, double, real, (total * x))
FOLD(product_bits, uint64_t, bits, (total * x))
FOLD(product_dims, Dim, integer, dim_mul(dims, total, x))
FOLD(squares_reals, double, real, total + x * x)
FOLD(squares_bits, uint64_t, bits, total + x * x)
FOLD(sizes_reals, double, real, total + fabs(x))
FOLD(sizes_integers, uint64_t, bits, (int64_t)x < 0 ? total - x : total + x)
FOLD(max_reals, double, real, max_real(total, x))
FOLD(max_integers, int64_t, integer, max_i64(total, x))
FOLD(max_bits, uint64_t, bits, total > x ? total : x)
FOLD(min_reals, double, real, min_real(total, x))
FOLD(min_integers, int64_t, integer, min_i64(total, x))
FOLD(min_bits, uint64_t, bits, total < x ? total : x)
FOLD(log_sum_exp_reals, double, real, log_add_exp(total, x))

#define REDUCE_OP(Name, more_types, its_eval_dims, ...)                                                                \
    const OpDef op_##Name = {.name = #Name,                                                                            \
                             .signature = "T i64? -> T",                                                               \
                             .types = {NUMBER_TYPES | (more_types)},                                                   \
                             .attrs = "keepdims:i noop_with_empty_axes:i",                                             \
                             .shape_inputs = BIT(1),                                                                   \
                             .dim_inputs = BIT(0),                                                                     \
                             .infer = reduce_infer,                                                                    \
                             .eval = reduce_eval,                                                                      \
                             .eval_dims = (its_eval_dims),                                                             \
                             .params = &(const Reducer){__VA_ARGS__}}

REDUCE_OP(ReduceSum, 0, reduce_eval_dims, 0, {sum_reals, sum_bits, sum_bits}, sum_dims);
REDUCE_OP(ReduceProd, 0, reduce_eval_dims, 1, {product_reals, product_bits, product_bits}, product_dims);
REDUCE_OP(ReduceMean, 0, NULL, 0, {sum_reals, sum_bits, sum_bits}, .averages = true);
REDUCE_OP(ReduceSumSquare, 0, NULL, 0, {squares_reals, squares_bits, squares_bits});
REDUCE_OP(ReduceL1, 0, NULL, 0, {sizes_reals, sizes_integers, sum_bits});
REDUCE_OP(ReduceL2, 0, NULL, 0, {squares_reals}, .finish = sqrt);
REDUCE_OP(ReduceLogSum, 0, NULL, 0, {sum_reals}, .finish = log);
REDUCE_OP(ReduceLogSumExp, 0, NULL, -INFINITY, {log_sum_exp_reals});
REDUCE_OP(ReduceMax, BIT(DT_BOOL), NULL, -INFINITY, {max_reals, max_integers, max_bits});
REDUCE_OP(ReduceMin, BIT(DT_BOOL), NULL, INFINITY, {min_reals, min_integers, min_bits});
