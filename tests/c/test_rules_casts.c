#include "support/rules.h"

static void test_cast_removal(void **state) {
    (void)state;
    EXPECT_FIRES("cast-removal", "(x: f32[4]) return Neg(Cast<to=f32>(x))", "return Neg(x)");
    EXPECT_FIRES("cast-removal", "(x: f16[4]) return Cast<to=f64>(Cast<to=f32>(x))", "return Cast<to=f64>(x)");
    EXPECT_FIRES("cast-removal", "(x: bool[4]) return Not(Cast<to=bool>(Cast<to=f32>(x)))", "return Not(x)");
    EXPECT_FIRES("cast-removal",
                 "(x: f32[4]) t = Cast<to=i64>(x); return Cast<to=i64>(Cast<to=i64>(Unsqueeze(t, [0])))",
                 "return Unsqueeze(Cast<to=i64>(x), [0])");
    EXPECT_FIRES("cast-removal", "(x: i32[2,3]) return Cast<to=i32>(Transpose(Unsqueeze(Cast<to=i64>(x), [0])))",
                 "return Transpose(Unsqueeze(x, [0]))");
    EXPECT_FIRES("cast-removal",
                 "(x: i32[3]) u = Unsqueeze(Cast<to=i64>(x), [0]); "
                 "return Neg(Cast<to=i32>(u)), Abs(Cast<to=i32>(u)), Neg(u)",
                 "t0 = Unsqueeze(x, [0]); return Neg(t0), Abs(t0), Neg(Unsqueeze(Cast<to=i64>(x), [0]))");
    EXPECT_FIRES("cast-removal",
                 "(x: i32[2,3]) t = Transpose(Cast<to=i64>(x)); return Cast<to=i32>(t), Cast<to=i32>(t)",
                 "t0 = Transpose(x); return t0, t0");
    EXPECT_DECLINES("cast-removal", "(x: f32[4]) return Cast<to=f32>(Cast<to=f16>(x))", "loses information");
    EXPECT_DECLINES("cast-removal", "(x: f16[4]) return Cast<to=f16>(Cast<to=bf16>(x))", "loses information");
    EXPECT_DECLINES("cast-removal", "(x: i32[1] = i32[1]{16777217}) return Cast<to=i32>(Cast<to=f32>(x))",
                    "loses information");
    EXPECT_DECLINES("cast-removal", "(x: i8[1] = i8[1]{-1}) return Cast<to=i64>(Cast<to=u32>(x))", "loses information");
    EXPECT_DECLINES("cast-removal", "(x: u8[1] = u8[1]{200}) return Cast<to=i64>(Cast<to=i8>(x))", "loses information");
    EXPECT_DECLINES("cast-removal", "(x: i8[4]) return Equal(Cast<to=string>(Cast<to=f32>(x)), \"1\")", "text depends");
    EXPECT_DECLINES("cast-removal", "(x: i16[4]) return Cast<to=i8>(Cast<to=f32>(x))", "wraps");
    EXPECT_DECLINES("cast-removal", "(x: i32[2,3]) t = Transpose(Cast<to=i64>(x)); return Cast<to=i32>(t), Neg(t)",
                    "others read");
    EXPECT_DECLINES("cast-removal", "(x: bf16[2,3]) return Cast<to=f64>(Transpose(Cast<to=f32>(x)))", "few runtimes",
                    .target = WRITING);
}

static void test_like_replacement(void **state) {
    (void)state;
    EXPECT_DECLINES("like-replacement",
                    "(x: f32[2], c: bool[] = false) return If(c) { () return CastLike(x, Reshape(x, [3])) } { () "
                    "return x }",
                    "not known");
    EXPECT_FIRES("like-replacement", "(x: i32[4], y: f32[4]) return CastLike(x, Sin(y))", "return Cast<to=f32>(x)");
    EXPECT_FIRES("like-replacement", "(x: f32[2,3]) return RandomUniformLike<seed=1.0>(Sin(x))",
                 "return RandomUniform<seed=1.0, dtype=f32, shape=[2,3]>()");
    EXPECT_FIRES("like-replacement", "(x: f32[N,3]) return ConstantOfShape(Shape(Cast<to=i8>(Softmax(x))))",
                 "return ConstantOfShape(Shape(x))");
    EXPECT_FIRES("like-replacement", "(x: f32[3], y: f32[N,3]) return Expand(x, Shape(Add(x, y)))",
                 "return Expand(x, Shape(y))");
    EXPECT_FIRES("fold-constants", "(x: f32[3], y: f32[2,3]) return Expand(x, Shape(Tanh(y)))",
                 "return Expand(x, [2,3])");
    EXPECT_DECLINES("like-replacement", "(x: f32[N]) return RandomNormalLike<seed=1.0>(x)", "not a list of constants");
    EXPECT_DECLINES("like-replacement", "(x: f32[N]) y = Sin(x); return y, Shape(y)", "computed anyway");
}

static void test_widen_half(void **state) {
    (void)state;
    EXPECT_FIRES("widen-half", "(x: f16[2,4]) return Relu(Transpose(MatMul(x, random(f16[4,3]))))",
                 "return Cast<to=f16>(Relu(Transpose(MatMul(Cast<to=f32>(x), f32[4,3]))))", .target = RUNNING,
                 .tolerance = 1e-3);
    EXPECT_FIRES("widen-half", "(x: bf16[4]) return Cast<to=f32>(Sin(x))", "return Sin(Cast<to=f32>(x))",
                 .target = RUNNING, .tolerance = 1e-2);
    /* What the model rounds stays rounded, and comparisons see rounded values. */
    EXPECT_FIRES("widen-half", "(x: f32[4]) return Neg(Cast<to=f16>(x))",
                 "return Cast<to=f16>(Neg(Cast<to=f32>(Cast<to=f16>(x))))", .target = RUNNING);
    EXPECT_FIRES("widen-half", "(x: f16[4], y: f16[4]) return Equal(Sin(x), y)",
                 "return Equal(Cast<to=f16>(Sin(Cast<to=f32>(x))), y)", .target = RUNNING);
    EXPECT_DECLINES("widen-half", "(x: f16[4]) return Sin(x)", NULL, .target = WRITING);
    EXPECT_DECLINES("widen-half", "(x: f16[4,2]) return Transpose(x)", "moving halves", .target = RUNNING);
    EXPECT_DECLINES("widen-half", "(x: i8[4]) return DequantizeLinear<output_dtype=10>(x, f16[]{0.5})",
                    "attribute fixes", .target = RUNNING);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cast_removal),
        cmocka_unit_test(test_like_replacement),
        cmocka_unit_test(test_widen_half),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
