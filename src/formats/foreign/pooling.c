/* Pools that round up, and adaptive ones. */
#include "formats/foreign/layers.h"

#include <float.h>

static bool may_start_in_padding(const Value *x, Pooling p) {
    for (int i = 0; i < p.kernel.count; i++) {
        const int64_t stride = p.strides.items[i], before = p.pads.items[i];
        const int64_t reach = p.pads.items[p.kernel.count + i] + stride - 1 - p.kernel.items[i];
        const Dim size = i + 2 < value_rank(x) ? x->type.shape.dims[i + 2] : DIM_UNKNOWN;
        if (reach >= 0 && (!dim_is_const(size) || (uint64_t)reach >= ((uint64_t)size + before + reach) % stride))
            return true;
    }
    return false;
}

/* Such a window holds the lowest number, so the padding is made explicit. */
static Value *padded_for_max(Canon *c, Value *x, Pooling p) {
    int64_t pads[2 * MAX_RANK] = {0};
    const int rank = p.kernel.count + 2;
    for (int i = 0; i < p.kernel.count; i++) {
        pads[2 + i] = p.pads.items[i];
        pads[rank + 2 + i] = p.pads.items[p.kernel.count + i] + p.strides.items[i] - 1;
    }
    return EMIT(c->b, Pad, x, build_ints(c->b, (Ints){pads, 2 * rank}), build_scalar_like(c->b, x, -FLT_MAX));
}

static bool all_within(Ints list, int count, int64_t least) {
    for (int i = 0; i < list.count; i++)
        if (list.items[i] < least || list.items[i] > INT32_MAX) return false;
    return list.count == count;
}

Value *layer_pool(Canon *c, Value *x, Pooling p) {
    const int spatial = p.kernel.count;
    if (spatial > MAX_RANK - 2 || !all_within(p.kernel, spatial, 1) || !all_within(p.strides, spatial, 1) ||
        !all_within(p.pads, 2 * spatial, 0))
        return foreign_fail(c, ERROR_MODEL, "its kernel, strides and padding do not make a window");
    Attrs attrs = ATTRS(ints_attr("kernel_shape", p.kernel), ints_attr("strides", p.strides));
    if (p.rounds_up && may_start_in_padding(x, p)) {
        if (p.op == &op_MaxPool) return EMIT_WITH(c->b, MaxPool, attrs, padded_for_max(c, x, p));
        return foreign_refuse(c, "its last window may lie wholly in the padding; --shape may rule that out");
    }
    attrs =
        attrs_with(c->arena, attrs, p.pads_to_same ? string_attr("auto_pad", "SAME_UPPER") : ints_attr("pads", p.pads));
    if (p.rounds_up) attrs = attrs_with(c->arena, attrs, int_attr("ceil_mode", 1));
    if (p.op == &op_LpPool) attrs = attrs_with(c->arena, attrs, int_attr("p", p.power));
    if (p.op == &op_AveragePool && p.counts_padding)
        attrs = attrs_with(c->arena, attrs, int_attr("count_include_pad", 1));
    return build_outputs(c->b, p.op, attrs, VALUES(x), 1)[0];
}

/* Of n windows over m elements, window w holds element e if w * m < (e + 1) * n and e * n < (w + 1) * m. */
static Value *pool_last_axis(Canon *c, Value *x, int64_t count, bool takes_max) {
    Builder *b = c->b;
    const int last = foreign_axis(c, x, -1);
    Value *n = build_ints(b, INTS(count)), *m = build_extent(b, x, last, last + 1);
    Value *windows = EMIT(b, Mul, build_positions(b, n), m);
    Value *elements = build_unsqueeze(b, EMIT(b, Mul, build_positions(b, m), n), INTS(1));
    Value *holds = EMIT(b, And, EMIT(b, Less, windows, EMIT(b, Add, elements, n)),
                        EMIT(b, Less, elements, EMIT(b, Add, windows, m)));
    if (takes_max) {
        Value *spread = EMIT(b, Where, holds, build_unsqueeze(b, x, INTS(last + 1)), build_scalar_like(b, x, -FLT_MAX));
        return build_reduce(b, &op_ReduceMax, spread, INTS(last), false);
    }
    Value *ones = build_cast(b, holds, x->type.dtype);
    return EMIT(b, MatMul, x, EMIT(b, Div, ones, build_reduce(b, &op_ReduceSum, ones, INTS(0), true)));
}

Value *layer_adaptive_pool(Canon *c, Value *x, Ints sizes, bool takes_max) {
    x = foreign_with_rank(c, x, sizes.count + 2);
    if (!all_within(sizes, sizes.count, 1)) foreign_fail(c, ERROR_MODEL, "its output sizes are not positive");
    if (foreign_failed(c)) return x;
    int64_t kernel[MAX_RANK];
    bool is_global = true, is_even = is_ranked(&x->type);
    for (int i = 0; i < sizes.count; i++) {
        const Dim size = x->type.shape.dims[i + 2];
        is_global &= sizes.items[i] == 1;
        is_even &= dim_is_const(size) && size % sizes.items[i] == 0;
        kernel[i] = size / sizes.items[i];
    }
    if (is_global) return takes_max ? EMIT(c->b, GlobalMaxPool, x) : EMIT(c->b, GlobalAveragePool, x);
    const Ints window = {kernel, sizes.count}, none = repeated_ints(c->arena, 0, 2 * sizes.count);
    if (is_even) return layer_pool(c, x, (Pooling){takes_max ? &op_MaxPool : &op_AveragePool, window, window, none});
    for (int i = sizes.count - 1; i >= 0; i--)
        x = layer_swap_axes(c, pool_last_axis(c, layer_swap_axes(c, x, i + 2, -1), sizes.items[i], takes_max), i + 2,
                            -1);
    return x;
}
