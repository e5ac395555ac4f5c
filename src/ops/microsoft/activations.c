#include "ops/microsoft/microsoft.h"

static Status gelu_decompose(Builder *b, const Node *node, Value **out) {
    const Attrs attrs = node->op == &op_MsFastGelu ? ATTRS(string_attr("approximate", "tanh")) : NO_ATTRS;
    Value *x = build_plus(b, build_widened(b, node->in[0]), node_input(node, 1));
    out[0] = build_cast(b, EMIT_WITH(b, Gelu, attrs, x), node->in[0]->type.dtype);
    return b->status;
}

MICROSOFT_OP(Gelu, gelu_decompose, .signature = "T -> T", .types = {FLOAT_TYPES});
MICROSOFT_OP(BiasGelu, gelu_decompose, .signature = "T T -> T", .types = {FLOAT_TYPES});
MICROSOFT_OP(FastGelu, gelu_decompose, .signature = "T T? -> T", .types = {FLOAT_TYPES});

static Status quick_gelu_decompose(Builder *b, const Node *node, Value **out) {
    out[0] = EMIT_WITH(b, Swish, ATTRS(float_attr("alpha", attr_float(node->attrs, "alpha", 1.702f))), node->in[0]);
    return b->status;
}

MICROSOFT_OP(QuickGelu, quick_gelu_decompose, .signature = "T -> T", .types = {FLOAT_TYPES}, .attrs = "alpha:f");

/* Both operands are rows, made of the axes from `axis` on. The bias has fewer: each serves a run of the data's rows
 * if the broadcast is inner, and otherwise they repeat in turn. */
static Status bias_softmax_decompose(Builder *b, const Node *node, Value **out) {
    Value *x = node->in[0], *bias = node->in[1];
    int axis;
    TRY(require_rank(b, x, "data", 1, MAX_RANK));
    TRY(checked_axis(b->diag, attr_int(node->attrs, "axis", 1), value_rank(x), &axis));
    Value *width = build_extent(b, x, axis, value_rank(x)), *one = build_ints(b, INTS(1));
    Value *rest = build_ints(b, INTS(-1)), *rows = EMIT(b, Div, EMIT(b, Size, bias), width);
    const bool is_inner = attr_int(node->attrs, "is_inner_broadcast", 0);
    Value *data = build_reshape_to(b, x, is_inner ? VALUES(rows, rest, width) : VALUES(rest, rows, width));
    bias = build_reshape_to(b, bias, is_inner ? VALUES(rows, one, width) : VALUES(rows, width));
    out[0] = build_reshape_to(b, EMIT(b, Softmax, EMIT(b, Add, data, bias)), VALUES(EMIT(b, Shape, x)));
    return b->status;
}

MICROSOFT_OP(BiasSoftmax, bias_softmax_decompose, .signature = "T T -> T", .types = {FLOAT_TYPES},
             .attrs = "axis:i is_inner_broadcast:i!");
