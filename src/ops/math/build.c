#include "ops/math/build.h"

#include "ops/ops.h"

Value *build_cast(Builder *b, Value *x, DType dtype) {
    return x->type.dtype == dtype ? x : EMIT_WITH(b, Cast, ATTRS(int_attr("to", dtype)), x);
}

Value *build_widened(Builder *b, Value *x) {
    return dtype_in(x->type.dtype, HALF_TYPES) ? build_cast(b, x, DT_F32) : x;
}

Value *build_scaled(Builder *b, Value *x, double factor) {
    return factor == 1 ? x : EMIT(b, Mul, x, build_scalar(b, x->type.dtype, factor));
}

Value *build_sizes(Builder *b, Value *x, int from, int to) {
    return EMIT_WITH(b, Shape, ATTRS(int_attr("start", from), int_attr("end", to)), x);
}

Value *build_extent(Builder *b, Value *x, int from, int to) {
    const bool is_visible = from == to || to <= value_rank(x);
    const Dim extent = is_visible ? shape_product(NULL, &x->type.shape, from, to) : DIM_UNKNOWN;
    if (dim_is_const(extent)) return build_ints(b, INTS(extent));
    Value *sizes = build_sizes(b, x, from, to);
    return is_visible && to - from == 1 ? sizes : EMIT(b, ReduceProd, sizes);
}

Value *build_size_list(Builder *b, Values sizes) {
    if (sizes.count > 1) return build_outputs(b, &op_Concat, ATTRS(int_attr("axis", 0)), sizes, 1)[0];
    return sizes.count ? sizes.items[0] : build_ints(b, (Ints){0});
}

Value *build_reshape_to(Builder *b, Value *x, Values sizes) {
    Value *reshaped = EMIT_WITH(b, Reshape, ATTRS(int_attr("allowzero", 1)), x, build_size_list(b, sizes));
    return shape_equal(&reshaped->type.shape, &x->type.shape) ? x : reshaped;
}
