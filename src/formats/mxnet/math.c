/* Elementwise operators, reductions and matrix products. */
#include "formats/mxnet/canon.h"

#include <math.h>

static Value *number(Canon *c, const Value *x, double value) { return build_scalar_like(c->b, x, value); }

static Value *missing_weight(Canon *c) {
    if (c->context)
        return foreign_fail(c, ERROR_MODEL, "%s does not have it; choose other parameters with --weights",
                            (const char *)c->context);
    return foreign_fail(c, ERROR_FILE, "no .params file lies beside the graph; put it there, or give --weights");
}

static Value *truth(Canon *c, Value *is_true, const Value *like) {
    return mx_is_numpy(c) ? is_true : build_cast(c->b, is_true, like->type.dtype);
}

static Value *rsqrt(Canon *c) { return EMIT(c->b, Reciprocal, EMIT(c->b, Sqrt, mx_x(c))); }
static Value *square(Canon *c) { return EMIT(c->b, Mul, mx_x(c), mx_x(c)); }
static Value *scaled(Canon *c) { return build_scaled(c->b, mx_x(c), c->entry->variant); }
static Value *log_to_base(Canon *c) { return build_scaled(c->b, EMIT(c->b, Log, mx_x(c)), 1 / log(c->entry->variant)); }
static Value *is_finite(Canon *c) { return layer_is_finite(c, mx_x(c)); }
static Value *cast(Canon *c) { return build_cast(c->b, mx_x(c), mx_dtype(c, DT_F32)); }
static Value *logical_not(Canon *c) { return truth(c, EMIT(c->b, Not, build_cast(c->b, mx_x(c), DT_BOOL)), mx_x(c)); }
static Value *half_down(Canon *c) { return EMIT(c->b, Ceil, EMIT(c->b, Sub, mx_x(c), number(c, mx_x(c), 0.5))); }

static Value *floor_of_size(Canon *c) {
    Value *x = mx_x(c), *size = EMIT(c->b, Add, EMIT(c->b, Abs, x), number(c, x, c->entry->variant));
    return EMIT(c->b, Mul, EMIT(c->b, Sign, x), EMIT(c->b, Floor, size));
}

static Value *clip(Canon *c) {
    return build_clip(c->b, mx_x(c), foreign_real(c, "a_min", -INFINITY), foreign_real(c, "a_max", INFINITY));
}

static Value *hard_sigmoid(Canon *c) {
    const Attr slope = float_attr("alpha", foreign_real(c, "alpha", 0.2));
    return EMIT_WITH(c->b, HardSigmoid, ATTRS(slope, float_attr("beta", foreign_real(c, "beta", 0.5))), mx_x(c));
}

enum { SCALAR = 1, REVERSED = 2, NEGATED = 4, LOGICAL = 8 };

/* NumPy's operators make floats of integers that meet a float, or are divided. */
static void read_pair(Canon *c, unsigned form, Value **x, Value **y) {
    *x = mx_x(c);
    const double scalar = form & SCALAR ? foreign_real(c, "scalar", 1) : 0;
    const bool is_fraction = (form & SCALAR) && !foreign_int(c, "is_int", scalar == floor(scalar));
    if (mx_is_numpy(c) && !dtype_is_float((*x)->type.dtype) && (is_fraction || c->entry->op == &op_Div))
        *x = build_cast(c->b, *x, DT_F32);
    *y = form & SCALAR ? number(c, *x, scalar) : mx_y(c);
    DType dtype =
        dtype_is_float((*y)->type.dtype) && !dtype_is_float((*x)->type.dtype) ? (*y)->type.dtype : (*x)->type.dtype;
    if (dtype_is_float(dtype) == dtype_is_float((*y)->type.dtype) && dtype_size((*y)->type.dtype) > dtype_size(dtype))
        dtype = (*y)->type.dtype;
    if (form & LOGICAL) dtype = DT_BOOL;
    Value *first = build_cast(c->b, *x, dtype), *second = build_cast(c->b, *y, dtype);
    *x = form & REVERSED ? second : first, *y = form & REVERSED ? first : second;
}

static Value *binary(Canon *c) {
    const unsigned form = (unsigned)c->entry->variant;
    Value *x, *y;
    read_pair(c, form, &x, &y);
    if (c->entry->op == &op_Mod) return build_floor_mod(c->b, x, y);
    Value *result = build_outputs(c->b, c->entry->op, NO_ATTRS, VALUES(x, y), 1)[0];
    if (form & NEGATED) result = EMIT(c->b, Not, result);
    return result->type.dtype == DT_BOOL ? truth(c, result, mx_x(c)) : result;
}

static Value *add_all(Canon *c) {
    Value *total = mx_x(c);
    for (int i = 1; i < c->node->inputs.count; i++)
        total = EMIT(c->b, Add, total, foreign_input(c, i));
    return total;
}

/* The classic one also takes a condition for each row. */
static Value *where(Canon *c) {
    Value *condition = build_cast(c->b, mx_x(c), DT_BOOL);
    if (!mx_is_numpy(c)) condition = layer_aligned(c, condition, 0, foreign_rank(c, mx_y(c)));
    return EMIT(c->b, Where, condition, mx_y(c), foreign_input(c, 2));
}

static Value *where_scalar(Canon *c) {
    Value *scalar = number(c, mx_y(c), foreign_real(c, "scalar", 0)), *condition = build_cast(c->b, mx_x(c), DT_BOOL);
    return c->entry->variant ? EMIT(c->b, Where, condition, scalar, mx_y(c))
                             : EMIT(c->b, Where, condition, mx_y(c), scalar);
}

/* The classic operators have no scalars. */
static Value *at_least_a_vector(Canon *c, Value *x) {
    return value_rank(x) || mx_is_numpy(c) ? x : build_unsqueeze(c->b, x, INTS(0));
}

static Value *reduce_with(Canon *c, const OpDef *op, Value *x) {
    Ints axes = foreign_ints(c, "axis");
    const bool keeps = foreign_int(c, "keepdims", 0), excludes = foreign_int(c, "exclude", 0) && axes.count;
    if (excludes) {
        uint32_t listed = 0;
        for (int i = 0; i < axes.count; i++)
            listed |= BIT(foreign_axis(c, x, axes.items[i]));
        int64_t *others = NEW_ARRAY(c->arena, int64_t, MAX_RANK);
        axes = (Ints){others, 0};
        for (int i = 0; i < foreign_rank(c, x); i++)
            if (!(listed & BIT(i))) others[axes.count++] = i;
    }
    if (axes.items && !axes.count && (excludes || mx_is_numpy(c))) return x;
    return at_least_a_vector(c, build_reduce(c->b, op, x, axes, keeps));
}

static Value *reduce(Canon *c) {
    Value *x = mx_x(c);
    const DType usual =
        c->entry->op == &op_ReduceMean && mx_is_numpy(c) && !dtype_is_float(x->type.dtype) ? DT_F32 : x->type.dtype;
    return reduce_with(c, c->entry->op, build_cast(c->b, x, mx_dtype(c, usual)));
}

static Value *norm(Canon *c) {
    return reduce_with(c, foreign_choice(c, "ord", "2 1") ? &op_ReduceL1 : &op_ReduceL2, mx_x(c));
}

static Value *variance(Canon *c) {
    Value *x = mx_x(c),
          *centred = EMIT(c->b, Sub, x, build_reduce(c->b, &op_ReduceMean, x, foreign_ints(c, "axis"), true));
    Value *result = reduce_with(c, &op_ReduceMean, EMIT(c->b, Mul, centred, centred));
    return c->entry->variant ? EMIT(c->b, Sqrt, result) : result;
}

static Value *cumulative_sum(Canon *c) {
    Value *x = foreign_attr(c, "axis") ? mx_x(c) : build_reshape(c->b, mx_x(c), INTS(-1));
    return EMIT(c->b, CumSum, build_cast(c->b, x, mx_dtype(c, x->type.dtype)),
                build_int(c->b, foreign_int(c, "axis", 0)));
}

static Value *arg_extreme(Canon *c) {
    Value *x = mx_x(c);
    const bool flattens = !foreign_attr(c, "axis"), keeps = foreign_int(c, "keepdims", 0);
    const Attrs attrs = ATTRS(int_attr("axis", foreign_int(c, "axis", 0)), int_attr("keepdims", keeps && !flattens));
    Value *found =
        build_outputs(c->b, c->entry->op, attrs, VALUES(flattens ? build_reshape(c->b, x, INTS(-1)) : x), 1)[0];
    if (flattens && keeps) found = build_reshape(c->b, found, repeated_ints(c->arena, 1, foreign_rank(c, x)));
    return at_least_a_vector(c, truth(c, found, x));
}

static Value *transposed_if(Canon *c, Value *x, const char *name) {
    return foreign_int(c, name, 0) ? layer_swap_axes(c, x, -1, -2) : x;
}

static Value *batch_dot(Canon *c) {
    Value *product =
        EMIT(c->b, MatMul, transposed_if(c, mx_x(c), "transpose_a"), transposed_if(c, mx_y(c), "transpose_b"));
    return build_scaled(c->b, product, foreign_real(c, "alpha", 1));
}

static Value *dot(Canon *c) {
    if (foreign_rank(c, mx_y(c)) > 2 || (foreign_int(c, "transpose_a", 0) && foreign_rank(c, mx_x(c)) > 2))
        return foreign_refuse(c, "operands of this rank are not supported");
    return at_least_a_vector(c, batch_dot(c));
}

static Value *einsum(Canon *c) {
    return build_outputs(c->b, &op_Einsum, ATTRS(string_attr("equation", foreign_text(c, "subscripts", ""))),
                         mx_inputs(c), 1)[0];
}

#define UNARY(names, Op)                                                                                               \
    { names, foreign_direct, NULL, &op_##Op }
#define BINARY(names, Op, form)                                                                                        \
    { names, binary, NULL, &op_##Op, form }
#define REDUCE(names, Op)                                                                                              \
    { names, reduce, NULL, &op_##Op }

const Canonicalizer mxnet_math[] = {
    {MX_MISSING_WEIGHT, missing_weight},
    UNARY("abs _npi_absolute", Abs),
    UNARY("arccos _npi_arccos", Acos),
    UNARY("arccosh _npi_arccosh", Acosh),
    UNARY("arcsin _npi_arcsin", Asin),
    UNARY("arcsinh _npi_arcsinh", Asinh),
    UNARY("arctan _npi_arctan", Atan),
    UNARY("arctanh _npi_arctanh", Atanh),
    UNARY("ceil _npi_ceil", Ceil),
    UNARY("cos _npi_cos", Cos),
    UNARY("cosh _npi_cosh", Cosh),
    UNARY("exp _npi_exp", Exp),
    UNARY("expm1 _npi_expm1", Expm1),
    UNARY("floor _npi_floor", Floor),
    UNARY("log _npi_log", Log),
    UNARY("log1p _npi_log1p", Log1p),
    UNARY("negative _npi_negative", Neg),
    UNARY("reciprocal _npi_reciprocal", Reciprocal),
    UNARY("sign _npi_sign", Sign),
    UNARY("sin _npi_sin", Sin),
    UNARY("sinh _npi_sinh", Sinh),
    UNARY("sqrt _npi_sqrt", Sqrt),
    UNARY("tan _npi_tan", Tan),
    UNARY("tanh _npi_tanh", Tanh),
    UNARY("erf", Erf),
    UNARY("relu _npx_relu", Relu),
    UNARY("sigmoid _npx_sigmoid", Sigmoid),
    UNARY("softsign", Softsign),
    UNARY("_npi_isnan", IsNaN),
    UNARY("_npi_isinf", IsInf),
    UNARY("_npi_matmul", MatMul),
    {"_npi_isfinite", is_finite},
    {"rsqrt", rsqrt},
    {"square _npi_square", square},
    {"degrees _npi_degrees", scaled, .variant = 180 / M_PI},
    {"radians _npi_radians", scaled, .variant = M_PI / 180},
    {"log2 _npi_log2", log_to_base, .variant = 2},
    {"log10 _npi_log10", log_to_base, .variant = 10},
    {"rint _npi_rint", half_down},
    {"round", floor_of_size, .variant = 0.5},
    {"fix trunc _npi_fix _npi_trunc", floor_of_size},
    {"logical_not _npi_logical_not", logical_not},
    {"Cast cast amp_cast", cast},
    {"clip", clip},
    {"hard_sigmoid", hard_sigmoid},
    BINARY("elemwise_add broadcast_add _npi_add _Plus _plus _add broadcast_plus", Add, 0),
    BINARY("elemwise_sub broadcast_sub _npi_subtract _Minus _minus _sub broadcast_minus", Sub, 0),
    BINARY("elemwise_mul broadcast_mul _npi_multiply _Mul _mul", Mul, 0),
    BINARY("elemwise_div broadcast_div _npi_true_divide _Div _div", Div, 0),
    BINARY("_mod broadcast_mod _npi_mod", Mod, 0),
    BINARY("_power broadcast_power _npi_power _Power", Pow, 0),
    BINARY("_maximum broadcast_maximum _npi_maximum _Maximum", Max, 0),
    BINARY("_minimum broadcast_minimum _npi_minimum _Minimum", Min, 0),
    BINARY("_equal broadcast_equal _npi_equal", Equal, 0),
    BINARY("_not_equal broadcast_not_equal _npi_not_equal", Equal, NEGATED),
    BINARY("_greater broadcast_greater _npi_greater", Greater, 0),
    BINARY("_greater_equal broadcast_greater_equal _npi_greater_equal", GreaterOrEqual, 0),
    BINARY("_lesser broadcast_lesser _npi_less", Less, 0),
    BINARY("_lesser_equal broadcast_lesser_equal _npi_less_equal", LessOrEqual, 0),
    BINARY("_logical_and broadcast_logical_and", And, LOGICAL),
    BINARY("_logical_or broadcast_logical_or", Or, LOGICAL),
    BINARY("_logical_xor broadcast_logical_xor", Xor, LOGICAL),
    BINARY("_plus_scalar _npi_add_scalar _PlusScalar", Add, SCALAR),
    BINARY("_minus_scalar _npi_subtract_scalar _MinusScalar", Sub, SCALAR),
    BINARY("_rminus_scalar _npi_rsubtract_scalar _RMinusScalar", Sub, SCALAR | REVERSED),
    BINARY("_mul_scalar _npi_multiply_scalar _MulScalar", Mul, SCALAR),
    BINARY("_div_scalar _npi_true_divide_scalar _DivScalar", Div, SCALAR),
    BINARY("_rdiv_scalar _npi_rtrue_divide_scalar _RDivScalar", Div, SCALAR | REVERSED),
    BINARY("_mod_scalar _npi_mod_scalar", Mod, SCALAR),
    BINARY("_rmod_scalar _npi_rmod_scalar", Mod, SCALAR | REVERSED),
    BINARY("_power_scalar _npi_power_scalar _PowerScalar", Pow, SCALAR),
    BINARY("_rpower_scalar _npi_rpower_scalar _RPowerScalar", Pow, SCALAR | REVERSED),
    BINARY("_maximum_scalar _npi_maximum_scalar _MaximumScalar", Max, SCALAR),
    BINARY("_minimum_scalar _npi_minimum_scalar _MinimumScalar", Min, SCALAR),
    BINARY("_equal_scalar _npi_equal_scalar", Equal, SCALAR),
    BINARY("_not_equal_scalar _npi_not_equal_scalar", Equal, SCALAR | NEGATED),
    BINARY("_greater_scalar _npi_greater_scalar", Greater, SCALAR),
    BINARY("_greater_equal_scalar _npi_greater_equal_scalar", GreaterOrEqual, SCALAR),
    BINARY("_lesser_scalar _npi_less_scalar", Less, SCALAR),
    BINARY("_lesser_equal_scalar _npi_less_equal_scalar", LessOrEqual, SCALAR),
    {"add_n ElementWiseSum", add_all},
    {"where _npi_where", where},
    {"_npi_where_lscalar", where_scalar, .variant = true},
    {"_npi_where_rscalar", where_scalar},
    REDUCE("sum sum_axis _np_sum", ReduceSum),
    REDUCE("mean _npi_mean", ReduceMean),
    REDUCE("prod _np_prod", ReduceProd),
    REDUCE("max max_axis _np_max", ReduceMax),
    REDUCE("min min_axis _np_min", ReduceMin),
    {"norm", norm},
    {"_npi_var", variance, "ddof=0"},
    {"_npi_std", variance, "ddof=0", .variant = true},
    {"_np_cumsum", cumulative_sum},
    {"argmax _npi_argmax", arg_extreme, NULL, &op_ArgMax},
    {"argmin _npi_argmin", arg_extreme, NULL, &op_ArgMin},
    {"batch_dot _linalg_gemm2", batch_dot, "forward_stype axis=-2"},
    {"dot _np_dot", dot, "forward_stype"},
    {"_npi_einsum", einsum, "optimize"},
    {0},
};
