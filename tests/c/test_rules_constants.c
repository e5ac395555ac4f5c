#include "support/rules.h"

static void test_fold_constants(void **state) {
    (void)state;
    EXPECT_FIRES("fold-constants", "(x: f32[2]) return Mul(x, Add(1.0, 2.0))", "return Mul(x, 3.0)");
    EXPECT_FIRES("fold-constants", "(x: f32[N,4]) return Gather(Shape(x), 1)", "return 4");
    EXPECT_FIRES("fold-constants", "(x: f32[2,64]) return MatMul(x, Transpose(random(f32[64,64])))",
                 "return MatMul(x, f32[64,64])");
    EXPECT_FIRES("fold-constants",
                 "(x: f32[2,32]) w = random(f32[64,32]); "
                 "return MatMul(MatMul(x, Slice(w, [0], [32])), Slice(w, [32], [64]))",
                 "return MatMul(MatMul(x, f32[32,32]), f32[32,32])");
    EXPECT_DECLINES("fold-constants", "(x: f32[2], gain: f32[] = 2.0) return Mul(x, Neg(gain))", NULL);
    EXPECT_DECLINES("fold-constants", "(x: f32[4]) return Add(x, DequantizeLinear(i32[4]{1,2,3,4}, 0.5))",
                    "undo quantization", .target = WRITING);
    EXPECT_FIRES("fold-constants", "(x: f32[4]) return Add(x, DequantizeLinear(i32[4]{1,2,3,4}, 0.5))",
                 "return Add(x, f32[4])", .target = RUNNING);
    EXPECT_DECLINES("fold-constants", "(i: i64[2]) w = random(f32[64,64]); return MatMul(Gather(w, i), Transpose(w))",
                    "hold both", .target = WRITING);
    EXPECT_DECLINES("fold-constants", "(x: f32[1,64]) return Add(x, Tile(random(f32[8,8]), [8,8]))", NULL,
                    .target = WRITING);
    EXPECT_DECLINES("fold-constants", "(c: bool[] = false) return If(c) { () return Div(1, 0) } { () return 1 }",
                    "evaluating it fails");
}

static void test_share_constants(void **state) {
    (void)state;
    EXPECT_FIRES("share-constants", "(x: f32[2]) return Mul(Sin(Mul(x, [1.0,2.0])), [1.0,2.0])",
                 "return Mul(Sin(Mul(x, f32[2])), f32[2])");
    EXPECT_FIRES("share-constants", "(x: f32[2,32]) return MatMul(Sin(MatMul(x, f32[32,32]{0.5})), f32[32,32]{0.5})",
                 "return MatMul(Sin(MatMul(x, f32[32,32])), f32[32,32])", .target = WRITING);
    EXPECT_DECLINES("share-constants", "(x: f32[2,32]) return MatMul(Sin(MatMul(x, f32[32,32]{0.5})), f32[32,32]{0.5})",
                    NULL, .target = RUNNING);
    EXPECT_DECLINES("share-constants", "(x: f32[2]) return Mul(Sin(Mul(x, [1.0,2.0])), f32[2,1]{1,2})", NULL);
    /* Equal ends are not enough. */
    EXPECT_DECLINES("share-constants", "(x: f32[41]) return Mul(Sin(Mul(x, Pad([1.0], [20,20]))), Pad([2.0], [20,20]))",
                    NULL, .skip = "common-subexpression");
}

static void test_common_subexpression(void **state) {
    (void)state;
    EXPECT_FIRES("common-subexpression",
                 "(x: f32[4]) "
                 "return Sum(Sin(x), Sin(x), Sin(x), Sin(x), Sin(x), Sin(x), Sin(x), Sin(x), Sin(x), Sin(x))",
                 "t0 = Sin(x); return Sum(t0, t0, t0, t0, t0, t0, t0, t0, t0, t0)");
    EXPECT_FIRES("common-subexpression", "(x: f32[4], y: f32[4]) return Sub(Sin(Add(x, y)), Sin(Add(y, x)))",
                 "t0 = Sin(Add(x, y)); return Sub(t0, t0)");
    EXPECT_FIRES("common-subexpression", "(x: f32[4]) return Sub(Pow(x, 2.0), Pow(x, 2.0))",
                 "t0 = Pow(x, 2.0); return Sub(t0, t0)");
    EXPECT_FIRES("common-subexpression", "(x: f32[N,4], y: f32[2,N]) return Gather(Shape(x), 0), Gather(Shape(y), 1)",
                 "t0 = Gather(Shape(x), 0); return t0, t0");
    EXPECT_DECLINES("common-subexpression",
                    "(x: f32[N,4], y: f32[2,M]) return Gather(Shape(x), 0), Gather(Shape(y), 1)", NULL,
                    .sizes = "N=2 M=5");
    EXPECT_DECLINES("common-subexpression", "(x: f32[4], y: f32[4]) return Sub(x, y), Sub(y, x)", NULL);
    EXPECT_DECLINES("common-subexpression", "(x: f32[4]) return Elu<alpha=0.5>(x), Elu<alpha=2.0>(x)", NULL);
    EXPECT_DECLINES("common-subexpression",
                    "(x: f32[N]) return RandomUniformLike<seed=1.0>(x), RandomUniformLike<seed=1.0>(x)",
                    "a draw of its own");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_fold_constants),
        cmocka_unit_test(test_share_constants),
        cmocka_unit_test(test_common_subexpression),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
