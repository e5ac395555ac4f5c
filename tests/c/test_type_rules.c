/* Pure shape inference: an operator's type rule, called with no graph, gives the shapes that running gives. */
#include "support/dims.h"
#include "support/support.h"

/* Each is the inputs, the number of outputs, and one call. The text only spells out operands and attributes. */
static const struct {
    const char *inputs;
    int outputs;
    const char *call;
} cases[] = {
    {"x: f32[A,1,C], y: f32[B,1]", 1, "Add(x, y)"},
    {"x: i32[A,B], y: i32[B]", 1, "Less(x, y)"},
    {"c: bool[A,1,1], x: f32[B,1], y: f32[C]", 1, "Where(c, x, y)"},
    {"x: f32[A,B]", 1, "Cast<to=u8>(x)"},
    {"x: f32[A,B]", 2, "Dropout(x)"},
    {"x: f32[A,B]", 1, "CumSum(x, 1)"},
    {"x: f32[A,B,C]", 1, "Softmax<axis=1>(x)"},
    {"x: f32[A,B,C]", 1, "ReduceSum<keepdims=0>(x, [0,-1])"},
    {"x: f32[A,B,C]", 1, "ReduceMax(x)"},
    {"x: f32[A,B,C]", 1, "ArgMax<axis=1>(x)"},
    {"x: f32[A,B,C]", 2, "TopK<axis=1>(x, [2])"},
    {"x: f32[A,1,B,C], y: f32[3,C,2]", 1, "MatMul(x, y)"},
    {"x: f32[C], y: f32[A,C,B]", 1, "MatMul(x, y)"},
    {"x: f32[B,A], y: f32[C,B]", 1, "Gemm<transA=1, transB=1>(x, y)"},
    {"x: f32[A,2,B], y: f32[B,C]", 1, "Einsum<equation=\"...j,jk->k...\">(x, y)"},
    {"x: f32[A,3,3]", 1, "Det(x)"},
    {"x: f32[A,4,B,C], w: f32[6,2,3,2]", 1, "Conv<group=2, strides=[2,3], dilations=[1,2], pads=[1,0,2,1]>(x, w)"},
    {"x: f32[A,2,B], w: f32[3,2,4]", 1, "Conv<auto_pad=\"SAME_LOWER\", strides=[3]>(x, w)"},
    {"x: f32[A,B,C,2], w: f32[3,2,3,3]", 1, "Conv<channels_last=1>(x, w)"},
    {"x: f32[A,2,B,C], w: f32[2,3,3,3]", 1, "ConvTranspose<strides=[2,3], output_padding=[1,0], pads=[1,1,1,1]>(x, w)"},
    {"x: u8[A,2,B], w: u8[3,2,2]", 1, "ConvInteger(x, w)"},
    {"x: f32[A,2,B,C]", 2, "MaxPool<kernel_shape=[3,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)"},
    {"x: f32[A,2,B]", 1, "AveragePool<kernel_shape=[2], strides=[3], ceil_mode=1>(x)"},
    {"x: f32[A,2,B,C]", 1, "GlobalAveragePool(x)"},
    {"x: f32[A,2,B,C]", 1, "Resize(x, _, [1.0, 1.0, 2.0, 0.5])"},
    {"x: f32[A,2,B,C]", 1, "Resize<axes=[2,3]>(x, _, _, [4,5])"},
    {"x: f32[A,2,4,4], grid: f32[A,B,C,2]", 1, "GridSample(x, grid)"},
    {"x: f32[1,2,B,C], boxes: f32[2,4]", 1, "RoiAlign<output_height=2, output_width=3>(x, boxes, [0,0])"},
    {"x: f32[A,B,C], s: f32[B,C]", 3, "LayerNormalization<axis=1>(x, s)"},
    {"x: f32[A,2,B], s: f32[2]", 1, "BatchNormalization(x, s, s, s, s)"},
    {"x: f32[A,4,B], s: f32[4]", 1, "GroupNormalization<num_groups=2>(x, s, s)"},
    {"x: f32[B,A,3], w: f32[2,8,3], r: f32[2,8,2]", 3, "LSTM<direction=\"bidirectional\">(x, w, r)"},
    {"x: f32[A,B,3], w: f32[1,6,3], r: f32[1,6,2]", 2, "GRU<layout=1>(x, w, r)"},
    {"q: f32[A,B,8], k: f32[A,B,4], past: f32[A,1,C,4]", 4,
     "Attention<q_num_heads=2, kv_num_heads=1>(q, k, k, _, past, past)"},
    {"x: f32[A,2,B,4], c: f32[A,B,2]", 1, "RotaryEmbedding(x, c, c)"},
    {"x: f32[A,B,6]", 1, "Reshape(x, [0,-1,3])"},
    {"x: f32[A,B,C]", 1, "Flatten<axis=2>(x)"},
    {"x: f32[A,1,B]", 1, "Squeeze(x, [1])"},
    {"x: f32[A,B]", 1, "Unsqueeze(x, [-1,0])"},
    {"x: f32[A,B,C]", 1, "Transpose<perm=[2,0,1]>(x)"},
    {"x: f32[A,B], y: f32[A,C]", 1, "Concat<axis=1>(x, y, x)"},
    {"x: f32[A,B]", 2, "Split<axis=1, num_outputs=2>(x)"},
    {"x: f32[A,B,C]", 1, "Slice(x, [1,-2,-1], [9223372036854775807,5,-100], [0,1,2], [2,1,-3])"},
    {"x: f32[A,B]", 1, "Pad(x, [1,-1,2,3])"},
    {"x: f32[A,1]", 1, "Expand(x, [2,1,4])"},
    {"x: f32[A,B]", 1, "Tile(x, [2,3])"},
    {"x: f32[A,8,B,C]", 1, "DepthToSpace<blocksize=2>(x)"},
    {"x: f32[A,B,4,6]", 1, "SpaceToDepth<blocksize=2>(x)"},
    {"x: f32[A,B,C]", 1, "CenterCropPad<axes=[1,2]>(x, [4,4])"},
    {"x: f32[A,B,C]", 1, "Trilu(x)"},
    {"x: f32[A,B,C]", 1, "Shape<start=1>(x)"},
    {"", 1, "ConstantOfShape([2,0,3])"},
    {"", 1, "Range(10, 3, -3)"},
    {"x: f32[A,3,2], i: i64[B,C]", 1, "Gather<axis=1>(x, i)"},
    {"x: f32[A,3], i: i32[A,B]", 1, "GatherElements<axis=1>(x, i)"},
    {"x: f32[A,3,C], i: i64[A,B,1]", 1, "GatherND<batch_dims=1>(x, i)"},
    {"x: f32[3,C], i: i64[B,1], u: f32[B,C]", 1, "ScatterND(x, i, u)"},
    {"i: i64[A,B]", 1, "OneHot<axis=1>(i, 4, [0.0, 1.0])"},
    {"x: f32[A,B]", 1, "QuantizeLinear(x, 0.5, i8[]{0})"},
    {"x: f32[A,B]", 3, "DynamicQuantizeLinear(x)"},
    {"x: u8[A,B], y: i8[B,C]", 1, "MatMulInteger(x, y)"},
    {"x: f32[A,B,1]", 1, "DFT<onesided=1>(x)"},
    {"x: f32[A,B,1]", 1, "STFT(x, 2, _, 3)"},
    {"x: f32[A,B]", 1, "RandomNormalLike<dtype=f64>(x)"},
    {"x: f32[A,3,B], t: i64[A,B]", 2, "SoftmaxCrossEntropyLoss<reduction=\"none\">(x, t)"},
    {"x: f32[A,B,4], w: f32[4,12], b: f32[12]", 2, "com.microsoft.Attention<num_heads=2>(x, w, b)"},
};

static const int64_t sizes[][3] = {{1, 3, 3}, {2, 8, 5}, {5, 7, 12}};

/* With a pool the inputs keep their symbols. Without one they take the sizes, as at run time. */
static const Type *call_type_rule(const Node *node, DimPool *pool, const int64_t *concrete) {
    const Type *in[MIN_INPUT_SLOTS] = {NULL};
    for (int i = 0; i < node->in_count; i++) {
        if (!node->in[i]) continue;
        Type *type = arena_copy(test_arena(), &node->in[i]->type, sizeof *type);
        for (int axis = 0; !pool && axis < type->shape.rank; axis++)
            type->shape.dims[axis] = evaluate_dim(node->graph->module->dims, type->shape.dims[axis], concrete);
        in[i] = type;
    }
    Type *out = NEW_ARRAY(test_arena(), Type, node->out_count);
    expect_ok(op_infer(
        &(InferCtx){node->op, node->attrs, node->in_count, node->out_count, in, out, pool, test_arena(), &test_diag}));
    return out;
}

static void expect_types_of(const RunResult *run, const Type *types, DimPool *pool, const int64_t *at,
                            const char *text) {
    for (int i = 0; i < run->output_count; i++) {
        Shape shape = types[i].shape;
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = evaluate_dim(pool, shape.dims[axis], at);
        const Tensor *y = &run->outputs[i];
        if (types[i].dtype != y->dtype || !shape_equal(&shape, &y->shape))
            fail_msg("output %d is %s%s, not %s%s: %s", i, dtype_name(y->dtype), shape_text(&y->shape).text,
                     dtype_name(types[i].dtype), shape_text(&shape).text, text);
    }
}

static void rules_foretell_the_shapes_of_a_run(void **state) {
    (void)state;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *outputs = format_text("%.*s", 3 * cases[i].outputs - 1, "y0,y1,y2,y3");
        const char *text = format_text("(%s) %s = %s return %s", cases[i].inputs, outputs, cases[i].call, outputs);
        const Module *module = parse_text(text);
        const Type *symbolic = call_type_rule(module->graph->first, module->dims, NULL);
        for (int s = 0; s < COUNT_OF(sizes); s++) {
            const int64_t *at = sizes[s];
            const char *named = format_text("A=%" PRId64 " B=%" PRId64 " C=%" PRId64, at[0], at[1], at[2]);
            const RunResult run = run_module(parse_text(text), (RunOptions){named, .backend = "reference"});
            expect_types_of(&run, symbolic, module->dims, at, text);
            expect_types_of(&run, call_type_rule(module->graph->first, NULL, at), NULL, at, text);
        }
    }
}

/* Nothing but types, written out by hand. */
static void a_rule_needs_only_its_context(void **state) {
    (void)state;
    DimPool *pool = dim_pool_create(test_arena());
    const Dim batch = dim_symbol(pool, "N"), height = dim_symbol(pool, "H");
    const Type x = tensor_type(DT_F32, SHAPE(batch, 3, height, 224)), w = tensor_type(DT_F32, SHAPE(64, 3, 7, 7));
    const Type *in[MIN_INPUT_SLOTS] = {&x, &w};
    Type y;
    const Attrs attrs = ATTRS(ints_attr("strides", INTS(2, 2)), ints_attr("pads", INTS(3, 3, 3, 3)));
    InferCtx c = {&op_Conv, attrs, 2, 1, in, &y, pool, test_arena(), &test_diag};
    expect_ok(op_infer(&c));
    assert_true(shape_equal(&y.shape, &SHAPE(batch, 64, dim_ceil_div(pool, height, 2), 112)));

    in[0] = &(Type){DT_F32, .shape = SHAPE(batch, 4, height, 224)};
    assert_int_equal(op_infer(&c), ERROR_MODEL);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(rules_foretell_the_shapes_of_a_run),
                                       cmocka_unit_test(a_rule_needs_only_its_context)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
