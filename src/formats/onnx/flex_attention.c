/* FlexAttention, of ONNX's preview domain. Its graphs run exactly once, so it is inlined like a function. */
#include "formats/onnx/reader.h"
#include "ops/math/build.h"
#include "ops/nn/heads.h"
#include "ops/shape/transpose.h"

enum { HEADS_AXIS = 1, WIDTH_AXIS = 3 };

static const OpDef flex_attention = {.name = "FlexAttention", .attrs = "scale:f softmax_precision:i"};

bool onnx_is_flex_attention(const SourceNode *node) {
    return same_text(node->domain, "ai.onnx.preview") && same_text(node->op_type, flex_attention.name);
}

/* Gives each head of the queries the head of `x` that its group shares. */
static Value *share_heads(Builder *b, Value *x, Value *queries) {
    Value *heads = build_axis_size(b, queries, HEADS_AXIS);
    Value *group = EMIT(b, Div, heads, build_axis_size(b, x, HEADS_AXIS));
    return EMIT_WITH(b, Gather, ATTRS(int_attr("axis", HEADS_AXIS)), x, EMIT(b, Div, build_positions(b, heads), group));
}

static Value *build_scores(Builder *b, Attrs attrs, Value *queries, Value *keys) {
    const DType dtype = queries->type.dtype;
    Value *products = EMIT(b, MatMul, queries, build_transpose(b, share_heads(b, keys, queries), INTS(0, 1, 3, 2)));
    if (attr_find(attrs, "scale")) return build_scaled(b, products, attr_float(attrs, "scale", 1));
    return EMIT(b, Div, products, EMIT(b, Sqrt, build_cast(b, build_axis_size(b, queries, WIDTH_AXIS), dtype)));
}

static Status modify(Reader *r, const Scope *scope, const SourceNode *node, const char *name, Value **x) {
    const Attribute *graph = onnx_find_body(node, name, strlen(name));
    if (graph) TRY_IN(onnx_apply_graph(r, scope, node, graph, x), r->diag, "%s", name);
    return OK;
}

Status onnx_flex_attention(Reader *r, const Scope *scope, const SourceNode *node, Builder *b, Value **out) {
    Value *const *in = node->in.items;
    if (node->in.count != 3 || !in[0] || !in[1] || !in[2] || node->out.count != 1)
        return fail(r->diag, "it must have three inputs and one output");
    Attrs attrs;
    TRY(onnx_attrs(r, node, &attrs));
    TRY(op_check_attrs(r->diag, &flex_attention, attrs));
    const DType dtype = in[0]->type.dtype;
    DType precision;
    TRY(onnx_dtype(r->diag, attr_int(attrs, "softmax_precision", dtype == DT_F64 ? DT_F64 : DT_F32), &precision));

    Value *x = build_scores(b, attrs, build_cast(b, in[0], precision), build_cast(b, in[1], precision));
    TRY(b->status);
    TRY(modify(r, scope, node, "score_mod", &x));
    x = EMIT(b, Softmax, x);
    TRY(b->status);
    TRY(modify(r, scope, node, "prob_mod", &x));
    out[0] = build_cast(b, EMIT(b, MatMul, x, share_heads(b, build_cast(b, in[2], precision), in[0])), dtype);
    return b->status;
}
