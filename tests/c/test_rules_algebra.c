#include "support/rules.h"

static void test_neutral_element(void **state) {
    (void)state;
    EXPECT_FIRES("neutral-element", "(x: f32[N,3]) return Neg(Pow(Div(Mul(f32[3]{1}, Sub(Add(0.0, x), 0.0)), 1.0), 1))",
                 "return Neg(x)");
    EXPECT_FIRES("neutral-element", "(x: bool[3]) return Not(Or(And(x, true), false))", "return Not(x)");
    EXPECT_DECLINES("neutral-element", "(x: f32[3]) return Sub(0.0, x), Div(1.0, x), Mul(x, 0.0)", NULL);
    EXPECT_DECLINES("neutral-element", "(x: f32[3,1]) return Add(x, f32[4]{0})", "enlarges");
}

static void test_applied_twice(void **state) {
    (void)state;
    EXPECT_FIRES("applied-twice", "(x: f32[3]) return Sin(Neg(Neg(x)))", "return Sin(x)");
    EXPECT_FIRES("applied-twice", "(x: f32[3]) return Floor(Floor(x))", "return Floor(x)");
}

static void test_where_condition(void **state) {
    (void)state;
    EXPECT_FIRES("where-condition", "(c: bool[8], x: f32[8]) return Where(Not(c), x, 2.0)", "return Where(c, 2.0, x)");
    EXPECT_FIRES("where-condition", "(x: f32[3], y: f32[3]) return Neg(Where(bool[3]{false}, x, y))", "return Neg(y)");
    EXPECT_FIRES("where-condition", "(c: bool[3], x: f32[3]) return Neg(Where(c, x, x))", "return Neg(x)");
    EXPECT_DECLINES("where-condition", "(x: f32[3], y: f32[2,3]) return Where(true, x, y)", "enlarge");
}

static void test_reciprocal_product(void **state) {
    (void)state;
    EXPECT_FIRES("reciprocal-product", "(x: f32[3], y: f32[3]) return Mul(Div(1.0, x), y)", "return Div(y, x)");
    EXPECT_FIRES("reciprocal-product", "(x: f32[2,1], y: f32[2,3]) return Mul(y, Reciprocal(x))", "return Div(y, x)",
                 .target = WRITING);
    EXPECT_DECLINES("reciprocal-product", "(x: f32[2,1], y: f32[2,3]) return Mul(y, Reciprocal(x))", "more divisions",
                    .target = RUNNING);
    EXPECT_DECLINES("reciprocal-product", "(x: i64[2] = [2,3], y: i64[2] = [6,6]) return Mul(Div(1, x), y)",
                    "truncates");
    EXPECT_DECLINES("reciprocal-product", "(x: f32[3], y: f32[3]) r = Reciprocal(x); return Mul(y, r), r",
                    "others read");
}

static void test_log_softmax(void **state) {
    (void)state;
    EXPECT_FIRES("log-softmax", "(x: f32[2,3]) return Log(Softmax<axis=0>(x))", "return LogSoftmax<axis=0>(x)");
    EXPECT_DECLINES("log-softmax", "(x: f32[2,3]) s = Softmax(x); return Log(s), s", "others read");
}

static void test_implicit_broadcast(void **state) {
    (void)state;
    EXPECT_FIRES("implicit-broadcast", "(x: f32[3,1], y: f32[N,3,4]) return Sub(Expand(x, Shape(y)), y)",
                 "return Sub(x, y)");
    EXPECT_FIRES("implicit-broadcast", "(x: f32[1,4], y: f32[3,4]) return Sub(y, Tile(x, [3,1]))", "return Sub(y, x)");
    EXPECT_FIRES("implicit-broadcast", "(x: f32[N,4]) return Sub(ConstantOfShape<value=[2.5]>(Shape(x)), x)",
                 "return Sub(2.5, x)");
    EXPECT_DECLINES("implicit-broadcast", "(x: f32[3,1], y: f32[3,1]) return Sub(Expand(x, [3,4]), y)",
                    "do not give the result its shape");
    EXPECT_DECLINES("implicit-broadcast", "(x: f32[1], y: f32[4]) return PRelu(Expand(x, [4]), y)",
                    "do not give the result its shape");
    EXPECT_DECLINES("implicit-broadcast", "(x: f32[2,4], y: f32[4,4]) return Sub(y, Tile(x, [2,1]))", NULL);
}

static void test_expand_later(void **state) {
    (void)state;
    EXPECT_DECLINES("expand-later", "(x: f32[3,1]) return Cast<to=bf16>(Expand(x, [3,4]))", "few runtimes",
                    .target = WRITING);
    EXPECT_FIRES("expand-later",
                 "(x: f32[64,1,1]) return Concat<axis=1>(x, Unsqueeze(Expand(random(f32[32]), [64,32]), [-1]))",
                 "return Concat<axis=1>(x, Expand(f32[1,32,1], [64,32,1]))");
    EXPECT_FIRES("expand-later",
                 "(m: i64[N,1,1,T], s: f32[N,2,T,T]) k = Sub(1.0, Cast<to=f32>(Expand(m, Shape(s)))); "
                 "return Add(s, Where(Cast<to=bool>(k), -9.0, k))",
                 "t0 = Sub(1.0, Cast<to=f32>(m)); return Add(s, Where(Cast<to=bool>(t0), -9.0, t0))");
    EXPECT_FIRES("expand-later", "(x: f32[N]) return Mul(ConstantOfShape<value=[2.0]>(Shape(x)), 3.0)",
                 "return Expand(6.0, Shape(x))");
    EXPECT_DECLINES("expand-later", "(x: f32[3,1]) e = Expand(x, [3,4]); return Sin(e), e", "others read");
}

static void test_splat_constant(void **state) {
    (void)state;
    EXPECT_FIRES("splat-constant", "(x: f32[2,3]) return Sub(f32[2,3]{2.5}, x)", "return Sub(2.5, x)");
    EXPECT_DECLINES("splat-constant", "(x: f32[3]) return Sub(f32[2,3]{2.5}, x)", "gives the result its shape");
}

static void test_clamp_chain(void **state) {
    (void)state;
    EXPECT_FIRES("clamp-chain", "(x: f32[8]) return Min(0.5, Relu(x))", "return Clip(x, 0.0, 0.5)");
    EXPECT_FIRES("clamp-chain", "(x: f32[8]) return Clip(Clip(x, -0.5, 0.25), 0.5, 0.75)", "return Clip(x, 0.5, 0.5)");
    EXPECT_FIRES("clamp-chain", "(x: f32[3] = [nan,inf,-1.0]) return Clip(Max(x, 0.0), -0.5)", "return Relu(x)");
    EXPECT_FIRES("clamp-chain", "(x: f32[8]) return Neg(Max(-inf, x))", "return Neg(x)");
    EXPECT_DECLINES("clamp-chain", "(x: f32[8]) return Min(Relu(x), f32[1,1]{0.5})", NULL);
    EXPECT_DECLINES("clamp-chain", "(x: f32[8]) r = Relu(x); return Min(r, 0.5), r", "others read");
    EXPECT_DECLINES("clamp-chain", "(x: f64[8]) return Min(Relu(x), f64[]{0.5})", "may lack Clip", .target = WRITING);
}

static void test_affine_chain(void **state) {
    (void)state;
    EXPECT_FIRES("affine-chain", "(x: f32[8]) return Div(Mul(3.0, x), 2.0)", "return Mul(x, 1.5)");
    EXPECT_FIRES("affine-chain", "(x: f32[8]) return Sub(1.0, Add(x, 3.0))", "return Sub(-2.0, x)");
    EXPECT_FIRES("affine-chain", "(x: f32[N,3]) return Add(Div(Sub(x, random(f32[3])), 0.5), 1.0)",
                 "return Add(Mul(x, 2.0), f32[3])");
    EXPECT_FIRES("affine-chain", "(x: f32[8]) return Mul(Sub(1.0, Mul(x, 3.0)), 2.0)", "return Sub(2.0, Mul(x, 6.0))");
    EXPECT_FIRES("affine-chain", "(x: i64[8]) return Sub(Add(x, 5000), 1)", "return Add(x, 4999)");
    EXPECT_DECLINES("affine-chain", "(x: i64[8]) return Mul(Div(x, 2), 2)", NULL);
    EXPECT_DECLINES("affine-chain", "(x: f32[8]) y = Mul(x, 2.0); return Mul(y, 3.0), y", NULL);
    EXPECT_DECLINES("affine-chain", "(x: f16[8]) return Mul(Mul(x, f16[]{3}), f16[]{0.1})", "lose too much",
                    .target = WRITING);
    EXPECT_DECLINES("affine-chain", "(x: i64[2]) return Div(Mul(Cast<to=f32>(x), 2.0), 3.0)", "compute a size");
    EXPECT_DECLINES("affine-chain", "(x: f32[512]) k = random(f32[512]); return Mul(Mul(x, k), 2.0), Add(x, k)",
                    "large constant");
    EXPECT_DECLINES("affine-chain", "(x: f32[8]) return Sub(Add(x, 12582912.0), 12582912.0)", "large enough to round");
    EXPECT_DECLINES("affine-chain", "(x: f32[1] = [1e-30]) return Mul(Mul(x, 1e30), 1e30)", "overflows");
}

static void test_reduce_keepdims(void **state) {
    (void)state;
    EXPECT_FIRES("reduce-keepdims", "(x: f32[N,3,4]) return Unsqueeze(ReduceMax<keepdims=0>(x, [-1]), [2])",
                 "return ReduceMax<keepdims=1>(x, [2])");
    EXPECT_FIRES("reduce-keepdims", "(x: f32[N,3,4]) return Flatten(ReduceL2(x, [2]))",
                 "return ReduceL2<keepdims=0>(x, [2])");
    EXPECT_DECLINES("reduce-keepdims", "(x: f32[N,3,4]) return Unsqueeze(ReduceMax<keepdims=0>(x, [2]), [1])",
                    "other axes");
    EXPECT_DECLINES("reduce-keepdims", "(x: f32[N,3]) r = ReduceMax(x, [1]); return Squeeze(r, [1]), r", "others read");
}

static void test_reduce_pair(void **state) {
    (void)state;
    EXPECT_FIRES("reduce-pair", "(x: f32[2,3,4,5]) return ReduceMean<keepdims=0>(ReduceMean<keepdims=0>(x, [1]), [1])",
                 "return ReduceMean<keepdims=0>(x, [1,2])");
    EXPECT_DECLINES("reduce-pair", "(x: f32[2,3]) r = ReduceSum(x, [1]); return ReduceSum(r, [0]), r", "others read");
    EXPECT_DECLINES("reduce-pair", "(x: f32[2,3,4]) return ReduceSum(ReduceSum<keepdims=0>(x, [1]), [0])",
                    "only one of them");
    EXPECT_DECLINES("reduce-pair", "(x: i32[2,3]) return ReduceMean(ReduceMean(x, [1]), [0])", "truncates");
}

static void test_matmul_add(void **state) {
    (void)state;
    EXPECT_FIRES("matmul-add", "(x: f32[N,4], c: f32[3]) return Add(c, MatMul(x, random(f32[4,3])))",
                 "return Gemm(x, f32[4,3], c)", .target = WRITING);
    EXPECT_FIRES("matmul-add",
                 "(x: f32[24]) "
                 "return Reshape(Add(MatMul(Reshape(x, [2,3,4]), random(f32[4,5])), random(f32[5])), [30])",
                 "return Reshape(Gemm(Reshape(x, [6,4]), f32[4,5], f32[5]), [30])", .target = WRITING);
    EXPECT_DECLINES("matmul-add", "(x: f32[N,4], c: f32[3]) return Add(c, MatMul(x, random(f32[4,3])))", NULL,
                    .target = RUNNING);
    EXPECT_DECLINES("matmul-add", "(x: f32[2,2], c: f32[2]) p = MatMul(x, x); return Add(p, c), p", "others read",
                    .target = WRITING);
    EXPECT_DECLINES("matmul-add", "(x: i32[2,2], c: i32[2]) return Add(MatMul(x, x), c)", "integer or quantized",
                    .target = WRITING);
    EXPECT_DECLINES("matmul-add", "(x: f32[1,2], w: f32[2,2], c: f32[3,2]) return Add(MatMul(x, w), c)", "enlarges",
                    .target = WRITING);
    EXPECT_DECLINES("matmul-add", "(x: f32[2,3,2], w: f32[2,2], c: f32[2]) return Add(MatMul(x, w), c)", "cost a node",
                    .target = WRITING);
}

static void test_gemm_transpose(void **state) {
    (void)state;
    EXPECT_FIRES("gemm-transpose", "(x: f32[3,2], y: f32[4,3]) return MatMul(Transpose(x), Transpose(y))",
                 "return Gemm<transA=1, transB=1>(x, y)", .target = WRITING);
    EXPECT_FIRES("gemm-transpose", "(x: f32[2,3], y: f32[3,4], c: f32[4]) return Gemm<transB=1>(x, Transpose(y), c)",
                 "return Gemm<transB=0>(x, y, c)", .target = WRITING);
    EXPECT_DECLINES("gemm-transpose", "(x: i32[3,2]) return MatMul(Transpose(x), x)", "integer or quantized",
                    .target = WRITING);
    EXPECT_DECLINES("gemm-transpose", "(x: f32[3,2]) return MatMul(Transpose(x), x)", "needs a bias", .target = WRITING,
                    .opset = 10);
}

static void test_zero_bias(void **state) {
    (void)state;
    EXPECT_FIRES("zero-bias", "(x: f32[1,2,4]) return Conv(x, random(f32[3,2,2]), f32[3]{0})",
                 "return Conv(x, f32[3,2,2])", .target = WRITING);
    EXPECT_DECLINES("zero-bias", "(x: f32[2,2]) return Gemm(x, x, 0.0)", "needs a bias", .target = WRITING,
                    .opset = 10);
}

static void test_einsum_matmul(void **state) {
    (void)state;
    EXPECT_FIRES("einsum-matmul", "(x: f32[2,3,4], y: f32[2,4,5]) return Einsum<equation=\"bij,bjk->bik\">(x, y)",
                 "return MatMul(x, y)", .target = WRITING);
    EXPECT_DECLINES("einsum-matmul", "(x: f32[2,3,4], y: f32[2,5,4]) return Einsum<equation=\"bij,bkj->bik\">(x, y)",
                    "more than a MatMul", .target = WRITING);
    EXPECT_DECLINES("einsum-matmul", "(x: i8[3,3]) return Einsum<equation=\"ij,jk->ik\">(x, x)", "may lack",
                    .target = WRITING);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_neutral_element), cmocka_unit_test(test_applied_twice),
        cmocka_unit_test(test_where_condition), cmocka_unit_test(test_reciprocal_product),
        cmocka_unit_test(test_log_softmax),     cmocka_unit_test(test_implicit_broadcast),
        cmocka_unit_test(test_expand_later),    cmocka_unit_test(test_splat_constant),
        cmocka_unit_test(test_clamp_chain),     cmocka_unit_test(test_affine_chain),
        cmocka_unit_test(test_reduce_keepdims), cmocka_unit_test(test_reduce_pair),
        cmocka_unit_test(test_matmul_add),      cmocka_unit_test(test_gemm_transpose),
        cmocka_unit_test(test_zero_bias),       cmocka_unit_test(test_einsum_matmul),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
