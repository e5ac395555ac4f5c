/* Matrix products. */
#include "formats/paddle/canon.h"

static Value *transposed_if(Canon *c, Value *x, const char *spellings) {
    return foreign_int(c, pd_name(c, spellings), 0) && value_rank(x) != 1 ? layer_swap_axes(c, x, -1, -2) : x;
}

static Value *matmul(Canon *c) {
    Value *x = transposed_if(c, pd_x(c), "transpose_x transpose_X trans_x");
    Value *y = transposed_if(c, pd_y(c), "transpose_y transpose_Y trans_y transpose_weight");
    Value *product = build_scaled(c->b, EMIT(c->b, MatMul, x, y), foreign_real(c, "alpha", 1));
    Value *bias = pd_optional(c, "2");
    return pd_as_declared(c, bias ? EMIT(c->b, Add, product, bias) : product);
}

/* The product of old fully connected layers, which joins x's last axes. */
static Value *flat_matmul(Canon *c) {
    Value *x = pd_x(c);
    const int rank = foreign_rank(c, x), axis = foreign_axis(c, x, foreign_int(c, "x_num_col_dims", 1));
    Value *y = foreign_with_rank(c, pd_y(c), 2);
    if (axis < rank - 1)
        x = build_reshape_to(c->b, x, VALUES(build_sizes(c->b, x, 0, axis), build_extent(c->b, y, 0, 1)));
    return EMIT(c->b, MatMul, x, y);
}

static Value *add_product(Canon *c) {
    Value *product = EMIT(c->b, MatMul, pd_input(c, "1 X"), pd_input(c, "2 Y"));
    return EMIT(c->b, Add, build_scaled(c->b, product, foreign_real(c, pd_name(c, "alpha Alpha"), 1)),
                build_scaled(c->b, pd_input(c, "0 Input"), foreign_real(c, pd_name(c, "beta Beta"), 1)));
}

static Value *dot(Canon *c) {
    return pd_as_declared(c, build_reduce(c->b, &op_ReduceSum, EMIT(c->b, Mul, pd_x(c), pd_y(c)), INTS(-1), false));
}

static Value *einsum(Canon *c) {
    const Attr equation = string_attr("equation", foreign_text(c, "equation", ""));
    return build_outputs(c->b, &op_Einsum, ATTRS(equation), pd_inputs(c, "0 Operands"), 1)[0];
}

const Canonicalizer paddle_products[] = {
    {"matmul matmul_v2 bmm linear_v2", matmul, "head_number=1"},
    {"mul", flat_matmul, "y_num_col_dims=1 scale_x=1 scale_y=1 scale_out=1"},
    {"addmm", add_product},
    {"dot", dot},
    {"einsum", einsum},
    {0},
};
