#include "support/rules.h"

static void test_reshape_target(void **state) {
    (void)state;
    EXPECT_FIRES("reshape-target", "(x: f32[N,T,8]) return Reshape(x, Concat<axis=0>(Shape<end=2>(x), [2,4]))",
                 "return Reshape(x, [0,0,2,4])", .sizes = "N=0 T=5");
    EXPECT_FIRES("reshape-target",
                 "(x: f32[N,T,8]) return Reshape(x, Concat<axis=0>(ReduceProd(Shape<end=2>(x)), [8]))",
                 "return Reshape(x, [-1,8])");
    EXPECT_FIRES("reshape-target", "(x: f32[N,T,8]) return Reshape(x, Concat<axis=0>(Shape<end=1>(x), [-1,2]))",
                 "return Reshape(x, [0,-1,2])");
    EXPECT_FIRES("reshape-target", "(x: f32[N,T]) return Reshape(x, Concat<axis=0>([1], Shape(x)))",
                 "return Unsqueeze(x, [0])");
    EXPECT_FIRES("reshape-target",
                 "(x: f32[N,T,C]) s = Concat<axis=0>(ReduceProd(Shape<end=2>(x)), Shape<start=2>(x)) return "
                 "Reshape<allowzero=1>(x, s)",
                 "return Flatten<axis=2>(x)");
    EXPECT_DECLINES("reshape-target", "(x: f32[N,T]) return Reshape(x, Shape(Transpose(x)))", "no constant gives",
                    .sizes = "N=2 T=5");
    /* [0,-1] would fail on an empty batch. */
    EXPECT_DECLINES("reshape-target",
                    "(x: f32[N,T,8]) s = Shape(x); "
                    "return Reshape(x, Concat<axis=0>(Gather(s, [0]), Mul(Gather(s, [1]), [4]), [2]))",
                    "no constant gives", .sizes = "N=0");
}

/* The helpers compare the values at the given sizes. */
static void test_a_computed_size_may_be_0_or_minus_1(void **state) {
    (void)state;
    const char *texts[] = {
        "(x: f32[2,3], y: f32[N]) return Shape(Reshape(x, Concat<axis=0>(Shape(y), [3])))",
        "(x: f32[2,3], y: f32[N]) return Shape(Reshape(x, Concat<axis=0>(Shape(y), [-1])))",
        "(x: f32[2,3], y: f32[N]) return Shape(Reshape(x, Concat<axis=0>(Sub(Shape(y), 1), [3])))",
        "(x: f32[N,T,4]) return Shape(Reshape(x, Concat<axis=0>(ReduceProd(Shape<end=2>(x)), [-1])))",
        "(x: f32[N,T]) y = Reshape(x, Shape(Transpose(x))) return Add(y, Transpose(x)), Shape(y)",
    };
    for (int i = 0; i < COUNT_OF(texts); i++)
        EXPECT_DECLINES("literal-sizes", texts[i], NULL, .sizes = i == 3 ? "N=2 T=0" : "N=0 T=0");
}

static void test_literal_sizes(void **state) {
    (void)state;
    const char *rows = "(x: f32[N,T,4]) y = MatMul(Reshape(x, [-1,4]), random(f32[4,4]))"
                       "z = Reshape(y, Concat<axis=0>(Shape<end=2>(x), [4]))";
    const char *residual = format_text("%s return Add(x, z)", rows);
    EXPECT_FIRES("literal-sizes", residual, "return Add(x, MatMul(x, f32[4,4]))");
    EXPECT_DECLINES("literal-sizes", residual, "opset", .target = WRITING, .opset = 13);
    EXPECT_DECLINES("literal-sizes", format_text("%s return z", rows), "may run", .sizes = "N=0 T=0");
}

static void test_reshape_chain(void **state) {
    (void)state;
    EXPECT_FIRES("reshape-chain", "(x: f32[2,18]) return Reshape(Reshape(x, [6,2,3]), [0,-1])",
                 "return Reshape(x, [6,6])");
    EXPECT_FIRES("reshape-chain", "(x: f32[N,4]) return Neg(Squeeze(Unsqueeze(x, [0]), [0]))", "return Neg(x)");
    EXPECT_FIRES("reshape-chain", "(x: f32[N,T]) return Unsqueeze(Unsqueeze(x, [1]), [2])",
                 "return Unsqueeze(x, [1,2])");
    EXPECT_FIRES("reshape-chain", "(x: f32[1,N,1,T]) return Squeeze(Squeeze(x, [0]), [1])", "return Squeeze(x, [0,2])");
    EXPECT_FIRES("reshape-chain", "(x: f32[N,T], s: i64[2] = [9,1]) return Reshape<allowzero=1>(Unsqueeze(x, [0]), s)",
                 "return Reshape<allowzero=1>(x, s)");
    EXPECT_DECLINES("reshape-chain", "(x: f32[N,T], s: i64[2] = [0,9]) return Reshape(Unsqueeze(x, [0]), s)",
                    "value between them");
}

static void test_to_reshape(void **state) {
    (void)state;
    EXPECT_FIRES("to-reshape", "(x: f32[N,4]) return Gather<axis=1>(x, i64[2,2]{0,1,2,3})",
                 "return Reshape(x, [0,2,2])");
    EXPECT_DECLINES("to-reshape", "(x: f32[N,2]) return Gather<axis=1>(x, i64[1,2]{-1})", NULL);
    EXPECT_FIRES("to-reshape", "(x: f32[N,1,4]) return Transpose<perm=[0,2,1]>(x)", "return Reshape(x, [0,4,1])");
    EXPECT_FIRES("to-reshape", "(x: f32[2,1,4]) return Flatten<axis=0>(Gather<axis=1>(x, 0))",
                 "return Reshape(x, [1,8])");
    EXPECT_FIRES("to-reshape", "(x: f32[8]) return ReduceMean<keepdims=0>(Reshape(x, [2,1,4]), [1])",
                 "return Reshape(x, [2,4])");
    EXPECT_FIRES("to-reshape", "(x: f32[8]) return Expand(x, [1,1,8])", "return Reshape(x, [1,1,8])");
    EXPECT_DECLINES("to-reshape", "(x: f32[2,1,4]) return Transpose(x)", NULL);
    EXPECT_DECLINES("to-reshape", "(x: f32[1,N,T,1]) return Transpose<perm=[1,0,3,2]>(x)", "no constant gives");
}

static void test_reshapes_around(void **state) {
    (void)state;
    EXPECT_FIRES("reshapes-around", "(x: f32[2,6]) return Reshape(Sin(Mul(Reshape(x, [3,4]), 2.0)), [2,6])",
                 "return Sin(Mul(x, 2.0))");
    EXPECT_FIRES("reshapes-around", "(x: f32[2,6]) return Reshape(Sin(Reshape(x, [3,4])), [12])",
                 "return Reshape(Sin(x), [12])");
    EXPECT_FIRES("reshapes-around", "(x: f32[N,3,4]) return Reshape(Softmax<axis=1>(Reshape(x, [-1,4])), Shape(x))",
                 "return Softmax<axis=-1>(x)");
    EXPECT_FIRES("reshapes-around",
                 "(x: f32[N,3,4]) "
                 "return Reshape(Gemm<transB=1>(Reshape(x, [-1,4]), random(f32[5,4]), random(f32[5])), [-1,3,5])",
                 "return Add(MatMul(x, f32[4,5]), f32[5])");
    EXPECT_DECLINES("reshapes-around", "(x: f32[2,6]) return Reshape(Add(Reshape(x, [3,4]), random(f32[4])), [2,6])",
                    "changes the rows");
    const char *heads = "(x: f32[N,T,2,3]) y = MatMul(Reshape(x, [-1,6]), random(f32[6,5])); "
                        "return Reshape<allowzero=1>(y, Concat<axis=0>(Shape<end=2>(x), [5]))";
    EXPECT_FIRES("reshapes-around", heads, "return MatMul(Reshape(x, [0,0,6]), f32[6,5])", .target = RUNNING);
    EXPECT_DECLINES("reshapes-around", heads, "changes the rows", .target = WRITING);
    EXPECT_DECLINES("reshapes-around", "(x: f32[2,6]) return Reshape(Softmax<axis=0>(Reshape(x, [1,2,6])), [2,6])",
                    NULL);
    EXPECT_DECLINES("reshapes-around",
                    "(x: f32[2,0]) return Reshape(MatMul(Reshape<allowzero=1>(x, [3,0]), random(f32[0,4])), [12])",
                    NULL);
    EXPECT_DECLINES("reshapes-around", "(x: f32[2,6]) r = Reshape(x, [3,4]); return Reshape(Sin(r), [12]), r",
                    "save no node");
    EXPECT_DECLINES("reshapes-around", "(x: f32[N,T]) return Reshape(Sin(Flatten<axis=0>(x)), Shape(Transpose(x)))",
                    "no constant gives");
}

static void test_transpose_pair(void **state) {
    (void)state;
    EXPECT_FIRES("transpose-pair", "(x: f32[2,3]) return Neg(Transpose(Transpose(x)))", "return Neg(x)");
    EXPECT_FIRES("transpose-pair", "(x: f32[2,3,4]) return Transpose<perm=[0,2,1]>(Transpose<perm=[1,0,2]>(x))",
                 "return Transpose<perm=[1,2,0]>(x)");
}

static void test_channel_shuffle(void **state) {
    (void)state;
    EXPECT_FIRES("channel-shuffle",
                 "(x: f32[N,6,2,2]) return Reshape(Transpose<perm=[0,2,1,3,4]>(Reshape(x, [0,2,3,2,2])), [0,6,2,2])",
                 "return Gather<axis=1>(x, [0,3,1,4,2,5])");
    EXPECT_DECLINES("channel-shuffle",
                    "(x: f32[2,6]) return Reshape(Transpose<perm=[1,0,2]>(Reshape(x, [2,2,3])), [2,6])",
                    "more than one axis");
    EXPECT_DECLINES("channel-shuffle", "(x: f32[N]) return Reshape(Transpose(Reshape(x, [1,-1])), [-1])",
                    "dynamic or long", .skip = "to-reshape");
    EXPECT_DECLINES("channel-shuffle", "(x: f32[6]) t = Transpose(Reshape(x, [2,3])); return Reshape(t, [6]), t",
                    "others read");
}

static void test_expand_target(void **state) {
    (void)state;
    EXPECT_FIRES("expand-target", "(x: f32[N,1]) return Expand(x, Concat<axis=0>([2], Shape<end=1>(x), [4]))",
                 "return Expand(x, [2,1,4])");
    EXPECT_DECLINES("expand-target", "(x: f32[N,1], y: f32[N,T]) return Expand(x, Shape(y))", "dynamic size");
}

static void test_shape_range(void **state) {
    (void)state;
    EXPECT_FIRES("shape-range", "(x: f32[N,T,4]) return Gather(Shape(x), [1,2])", "return Shape<start=1, end=3>(x)");
    EXPECT_DECLINES("shape-range", "(x: f32[N,T,4]) return Gather(Shape(x), [1,0])", NULL);
    EXPECT_DECLINES("shape-range", "(x: f32[N,T,4]) s = Shape(x); return Slice(s, [0], [1]), s", "others read");
    EXPECT_DECLINES("shape-range", "(x: f32[N,T,4]) return Slice(Shape(x), [0], [1])", "this opset", .target = WRITING,
                    .opset = 14);
}

static void test_transposes_around(void **state) {
    (void)state;
    EXPECT_FIRES("transposes-around",
                 "(x: f32[N,5,6]) return Transpose<perm=[0,1,3,2]>(Reshape(Transpose<perm=[0,2,1]>(x), [0,2,3,5]))",
                 "return Transpose<perm=[0,2,1,3]>(Reshape(x, [0,5,2,3]))");
    EXPECT_FIRES("transposes-around",
                 "(x: f32[N,T,4]) return Transpose<perm=[0,1,3,2]>(Unsqueeze(Transpose<perm=[0,2,1]>(x), [1]))",
                 "return Unsqueeze(x, [1])");
    EXPECT_FIRES("transposes-around",
                 "(x: f32[N,2,3,4]) return Transpose<perm=[0,2,1]>(Reshape(Transpose<perm=[0,3,1,2]>(x), [0,4,6]))",
                 "return Reshape(x, [0,6,4])");
    EXPECT_DECLINES("transposes-around", "(x: f32[2,3]) return Transpose(Reshape(Transpose(x), [2,3]))", "mixes axes");
    EXPECT_DECLINES("transposes-around", "(x: f32[5,6]) t = Transpose(x); return Transpose(Reshape(t, [2,3,5])), t",
                    "others read");
}

static void test_size_list(void **state) {
    (void)state;
    EXPECT_FIRES("size-list", "(x: f32[N,T]) return Gather(Gather(Shape(x), [1,0]), 1)", "return Gather(Shape(x), 0)",
                 .sizes = "N=2");
    EXPECT_FIRES("size-list",
                 "(x: f32[N]) return Reshape(Transpose(Reshape(Concat<axis=0>([0], Shape(x), [1,2]), [2,2])), [-1])",
                 "return Concat<axis=0>([0], [1], Shape(x), [2])");
    EXPECT_DECLINES("size-list",
                    "(x: f32[N], s: i64[1]) return Gather(Gather(Concat<axis=0>(Shape(x), s), [1,0]), [0,1,1])",
                    "not known");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_computed_size_may_be_0_or_minus_1),
        cmocka_unit_test(test_literal_sizes),
        cmocka_unit_test(test_reshape_target),
        cmocka_unit_test(test_reshape_chain),
        cmocka_unit_test(test_to_reshape),
        cmocka_unit_test(test_reshapes_around),
        cmocka_unit_test(test_transpose_pair),
        cmocka_unit_test(test_channel_shuffle),
        cmocka_unit_test(test_expand_target),
        cmocka_unit_test(test_shape_range),
        cmocka_unit_test(test_transposes_around),
        cmocka_unit_test(test_size_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
